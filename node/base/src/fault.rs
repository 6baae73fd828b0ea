//! The error that crosses crates, nodes and doors.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// What went wrong, as far as a caller can act on it. Stored and sent by position: only append.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// The request is wrong, and will be wrong again.
    Invalid,
    NotFound,
    Denied,
    /// The request clashes with what exists.
    Conflict,
    TooLarge,
    /// A queue is full or a rate is exceeded. Nothing was done.
    Busy,
    /// A node, board or quorum is out of reach. Nothing was done.
    Unavailable,
    /// Contact was lost after the request left. Asking again with the same id settles it.
    Interrupted,
    /// The effect may or may not have happened, and nobody can tell.
    Unknown,
    Timeout,
    Cancelled,
    /// The work ran, and failed.
    Failed,
    Storage,
}

/// A kind for programs to match on, and a sentence that gives people the cause and the fix.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    /// Says where the fault happened, keeping its kind.
    #[must_use]
    pub fn within(self, context: impl std::fmt::Display) -> Self {
        Self::new(self.kind, format!("{context}: {}", self.message))
    }
}

/// `fault!(NotFound, "no node named {name}")`
#[macro_export]
macro_rules! fault {
    ($kind:ident, $($message:tt)+) => {
        $crate::Fault::new($crate::FaultKind::$kind, format!($($message)+))
    };
}
