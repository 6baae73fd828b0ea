//! The one call path. Everything that acts is a [`Tool`], and every use of one is a
//! [`Router::call`]: a function call on this node, or a stream to another.
//!
//! The node that runs a call decides whether to allow it, and records it in its audit chain.

mod audit;
mod call;
mod cancel;
mod execute;
mod gate;
mod ledger;
mod remote;
mod router;
mod tool;

pub use audit::{AuditRecord, AuditVerdict};
pub use call::{Call, Caller, Context, Durable, Lease, Progress, Reply, Target};
pub use cancel::{CALL_CANCEL, CancelArgs};
pub use gate::{Autonomy, AutonomyLevel};
pub use router::Router;
pub use tokio_util::sync::CancellationToken;
pub use tool::{Empty, ModelUse, Spec, Tool, ToolInfo, text_of};

/// The tables that the call path keeps in a node's own store.
pub fn own_modules() -> [construct_store::Module; 2] {
    [audit::module(), ledger::module()]
}
