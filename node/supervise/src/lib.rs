//! Supervised actors on ractor, which reports failures but neither restarts nor bounds a mailbox.
//!
//! A [`Tree`] has one [`Supervisor`] for each kind of [`Worker`]. A worker that returns a fault or
//! panics is started again after a growing delay. A restart keeps the worker value and its
//! [`Address`]; it loses the state and the mailbox, so that no stale order is carried out later.

mod address;
mod shell;
mod supervisor;
mod tree;

use construct_base::Result;

pub use address::Address;
pub use supervisor::Supervisor;
pub use tree::{ActorReport, ActorState, GroupReport, Tree};

/// What a worker does after a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continue,
    /// The work is done: stop, and leave the tree.
    Finish,
}

pub trait Worker: Send + Sync + Sized + 'static {
    type Message: Send + 'static;
    type State: Send + 'static;

    /// How many messages may wait.
    const MAILBOX: usize;
    /// How many failures in a row end the worker for good.
    const MAX_FAILURES: u32 = u32::MAX;

    /// Builds the state from what is stored. Messages wait until this returns.
    fn start(&self, me: &Address<Self>) -> impl Future<Output = Result<Self::State>> + Send;

    fn handle(
        &self,
        state: &mut Self::State,
        message: Self::Message,
        me: &Address<Self>,
    ) -> impl Future<Output = Result<Flow>> + Send;
}
