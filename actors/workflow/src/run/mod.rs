//! One run of a workflow.

mod actor;
mod journal;
mod machine;
mod plan;
#[cfg(test)]
mod tests;

pub(crate) use actor::{Phase, RunActor};
pub(crate) use journal::{Ending, Event, Setup};
pub use journal::{RunResult, RunStatus};
pub(crate) use machine::{Machine, StepState, StepStatus};
