//! Who belongs to the cluster: the roster, tickets and joining, and the replica that servers hold.

mod admin;
mod cluster;
mod fleet;
mod follow;
mod join;
mod memory;
mod roster;
mod ticket;

pub use admin::{GrantArgs, Invitation, InviteArgs, NODE_GRANT, NODE_INVITE, NODE_REMOVE, RemoveArgs};
pub use cluster::{Cluster, Listen};
pub use fleet::{NodeStatus, NodeView};
pub use join::JoinArgs;
pub use memory::module as own_module;
pub use roster::module as replica_module;
