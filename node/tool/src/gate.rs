//! Whether this node allows a call.

use construct_base::{Result, fault};
use construct_mesh::Mesh;
use serde::Deserialize;

use crate::{Caller, ModelUse, Spec};

/// `[autonomy]` in config.toml: what a model may do on this node.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Autonomy {
    #[serde(deserialize_with = "construct_base::text::any_case")]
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

pub(crate) fn check(spec: &Spec, mesh: &Mesh, caller: &Caller, autonomy: &Autonomy) -> Result<()> {
    let roster = mesh.roster();
    for key in caller.on_behalf_of.iter().chain([&caller.origin]).filter(|key| **key != mesh.key()) {
        let asker =
            roster.by_key(*key).ok_or_else(|| fault!(Denied, "the node that this call comes from has been removed"))?;
        let (tool, name) = (spec.name, &asker.name);
        match spec.grant {
            _ if asker.is_server() => {}
            Some(grant) if asker.may(grant) => {}
            Some(grant) => {
                let fix = format!("on a server, run `construct node grant {name} {}`", grant.name());
                return Err(fault!(Denied, "edge `{name}` may not use `{tool}` on other nodes; {fix}"));
            }
            None => return Err(fault!(Denied, "edge `{name}` may not use `{tool}`; do this on a server")),
        }
    }
    if caller.by_model { autonomy.check(spec) } else { Ok(()) }
}
