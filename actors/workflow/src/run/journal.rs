//! What a run writes down. Its state is these events, applied in order. They are stored by
//! position: only append variants.

use std::collections::BTreeMap;

use construct_mesh::NodeKey;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::language::Inputs;

/// Fixed when the run is submitted.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Setup {
    pub inputs: Inputs,
    pub cwd: Option<String>,
    /// Where shell and tool steps run unless they say otherwise.
    pub submitted_on: NodeKey,
    /// A saved workflow has the cluster's rights. Any other has those of the node that sent it.
    pub saved: bool,
    pub time: u64,
}

/// A step's call. It is fixed before it is made, and recovery makes the same one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Planned {
    /// `None` is the run's owner, whichever server that is.
    pub node: Option<NodeKey>,
    pub tool: String,
    /// JSON.
    pub args: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Event {
    Started {
        step: usize,
        call: Planned,
    },
    /// `data` is a JSON object, or empty.
    Completed {
        step: usize,
        node: String,
        output: String,
        data: String,
    },
    Failed {
        step: usize,
        error: String,
        will_retry: bool,
    },
    /// Nobody can tell whether the step's effect happened.
    Unknown {
        step: usize,
        error: String,
    },
    Ended(Ending),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub status: RunStatus,
    pub error: Option<String>,
    pub outputs: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    /// Stored, and about to take its first step.
    Pending,
    Running,
    Paused,
    Completed,
    Failed,
    Cancelled,
}

impl RunStatus {
    pub fn name(self) -> &'static str {
        ["pending", "running", "paused", "completed", "failed", "cancelled"][self as usize]
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct RunResult {
    pub run_id: String,
    pub workflow: String,
    pub status: RunStatus,
    pub outputs: BTreeMap<String, String>,
    /// Why it did not complete.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl RunResult {
    pub(crate) fn new(run_id: &str, workflow: &str, Ending { status, error, outputs }: Ending) -> Self {
        Self { run_id: run_id.to_owned(), workflow: workflow.to_owned(), status, outputs, error }
    }
}

impl Ending {
    pub fn of(status: RunStatus, error: Option<String>) -> Self {
        Self { status, error, outputs: BTreeMap::new() }
    }
}
