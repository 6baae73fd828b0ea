//! The fleet as this node sees it. It needs no quorum.

use std::collections::BTreeSet;

use construct_base::{Result, fault};
use construct_mesh::{Grant, Hints, Member, Role};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Cluster;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NodeStatus {
    Up,
    Down,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NodeView {
    pub name: String,
    pub role: Role,
    pub status: NodeStatus,
    pub leader: bool,
    /// This is the node that answered.
    pub this: bool,
    pub labels: Vec<String>,
    pub boards: Vec<String>,
    /// What an edge may do on other nodes.
    pub grants: BTreeSet<Grant>,
    pub addresses: Vec<String>,
    pub version: String,
    /// The round trip from this node, if the two are linked.
    pub latency_ms: Option<f64>,
    pub key: String,
}

impl Cluster {
    /// The members that `viewer` may see, oldest first.
    pub fn visible_to(&self, viewer: &Member) -> Vec<Member> {
        let roster = self.mesh().roster();
        roster.members.iter().filter(|member| viewer.may(Grant::Fleet) || member.key == viewer.key).cloned().collect()
    }

    pub async fn fleet(&self) -> Result<Vec<NodeView>> {
        let mesh = self.mesh();
        let members = self.visible_to(&mesh.me());
        // With no daemon there are no standing links, so each node is tried now.
        if mesh.listening().is_none() {
            let others = members.iter().filter(|member| member.key != mesh.key());
            futures_util::future::join_all(others.map(|member| mesh.reach(member))).await;
        }
        if mesh.was_removed() {
            return Err(fault!(Denied, "this node was removed from its cluster; join again with a new ticket"));
        }
        let mut views: Vec<NodeView> = members.iter().map(|member| self.view(member)).collect();
        // A deposed leader may not know it yet: the highest term wins.
        let term =
            |member| Some(mesh.presence(member)).filter(|seen| seen.up)?.hints.get(Hints::LEADS).parse::<u64>().ok();
        let claims = members.iter().zip(&mut views).filter(|(member, _)| member.is_server());
        if let Some((_, view)) =
            claims.filter_map(|(member, view)| Some((term(member)?, view))).max_by_key(|claim| claim.0)
        {
            view.leader = true;
        }
        Ok(views)
    }

    pub(crate) fn view(&self, member: &Member) -> NodeView {
        let (mesh, this) = (self.mesh(), member.key == self.mesh().key());
        let presence = mesh.presence(member);
        let list = |hint| presence.hints.list(hint).map(str::to_owned).collect();
        let up = if this { mesh.listening().is_some() } else { presence.up };
        NodeView {
            name: member.name.clone(),
            role: member.role,
            status: if up { NodeStatus::Up } else { NodeStatus::Down },
            leader: false,
            this,
            labels: list(Hints::LABELS),
            boards: list(Hints::BOARDS),
            grants: member.grants.clone(),
            addresses: if this {
                mesh.addresses().iter().map(ToString::to_string).collect()
            } else {
                list(Hints::ADDRESSES)
            },
            version: presence.hints.get(Hints::VERSION).to_owned(),
            latency_ms: presence.latency.map(|latency| (latency.as_secs_f64() * 10_000.0).round() / 10.0),
            key: member.key.to_string(),
        }
    }
}
