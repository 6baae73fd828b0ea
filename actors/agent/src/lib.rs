//! The agent loop and the model providers.
//!
//! A turn is an actor around the state machine in `turn`. Its model requests and its tool calls
//! both go through the router, so the tools may be on any node.

mod actor;
mod agents;
mod journal;
mod model;
mod provider;
mod toolbox;
mod turn;

pub use agents::{AGENT, AgentArgs, AgentOutput, Agents};
pub use journal::module;
pub use model::Usage;
pub use provider::{ModelChoice, ModelSettings};
