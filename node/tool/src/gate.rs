//! Whether this node allows a call.

use construct_base::{Result, fault};
use construct_mesh::{Member, NodeKey};
use serde::Deserialize;

use crate::{ModelUse, Spec};

/// `[autonomy]` in config.toml: what a model may do on this node.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Autonomy {
    pub level: AutonomyLevel,
    /// Tools that a supervised model may use although they are unconfined.
    pub auto_approve: Vec<String>,
    /// Tools that a model may never use unasked.
    pub always_ask: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AutonomyLevel {
    #[serde(alias = "read_only")]
    ReadOnly,
    #[default]
    Supervised,
    Full,
}

impl Autonomy {
    fn check(&self, spec: &Spec) -> Result<()> {
        let listed = |tools: &[String]| tools.iter().any(|tool| tool == spec.name || tool == "*");
        let why = match (spec.model_use, self.level) {
            (ModelUse::Never, _) => "it is not a tool for models",
            _ if listed(&self.always_ask) => "it is in autonomy.always_ask, and there is nobody to ask",
            (ModelUse::Acts | ModelUse::Unconfined, AutonomyLevel::ReadOnly) => "autonomy.level is readonly",
            (ModelUse::Unconfined, AutonomyLevel::Supervised) if !listed(&self.auto_approve) => {
                "to allow it, add it to autonomy.auto_approve in that node's config.toml"
            }
            _ => return Ok(()),
        };
        Err(fault!(Denied, "a model may not use `{}` on this node: {why}", spec.name))
    }
}

pub(crate) fn check(spec: &Spec, here: NodeKey, origin: &Member, by_model: bool, autonomy: &Autonomy) -> Result<()> {
    if origin.key != here && !origin.is_server() {
        let (tool, name) = (spec.name, &origin.name);
        match spec.grant {
            Some(grant) if origin.may(grant) => {}
            Some(grant) => {
                let fix = format!("on a server, run `construct node grant {name} {}`", grant.name());
                return Err(fault!(Denied, "edge `{name}` may not use `{tool}` on other nodes; {fix}"));
            }
            None => return Err(fault!(Denied, "edge `{name}` may not use `{tool}`; do this on a server")),
        }
    }
    if by_model { autonomy.check(spec) } else { Ok(()) }
}
