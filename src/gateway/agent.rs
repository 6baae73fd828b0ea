//! One turn of this node's agent, streamed.

use std::time::Duration;

use axum::Extension;
use axum::extract::State;
use axum::response::Response;
use construct_agent::{AGENT, AgentArgs, AgentOutput};
use construct_base::{FaultKind, Result};
use construct_tool::{Call, Caller, Progress, Router, Target};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::auth::Asker;
use super::http::{Body, json_lines};
use super::{App, ErrorBody};

/// A stalled model or tool is caught much sooner by its own deadline.
const TURN_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AgentEvent {
    Chunk { content: String },
    ToolCall { name: String, args: Value },
    ToolResult { name: String, output: String },
    Done(AgentOutput),
    Error { error: String, kind: FaultKind },
}

pub(super) async fn ask(router: &Router, args: &AgentArgs, caller: Caller, progress: Progress) -> Result<AgentOutput> {
    router.call(&Target::Here, Call { progress, timeout: TURN_TIMEOUT, ..AGENT.call(args, caller)? }).await?.parse()
}

/// Ask the agent. Each line of the reply is one event, and the last is `done` or `error`.
/// Hanging up cancels the turn.
#[utoipa::path(post, path = "/api/agent", operation_id = "ask_agent", request_body = AgentArgs, responses(
    (status = OK, body = AgentEvent, content_type = "application/x-ndjson"), (status = "default", body = ErrorBody)))]
pub async fn turn(State(gateway): App, Extension(caller): Asker, Body(args): Body<AgentArgs>) -> Response {
    json_lines(|events| async move {
        let (progress, mut reports) = Progress::channel();
        let relay = async {
            while let Some(report) = reports.recv().await {
                if let Ok(event) = serde_json::from_value(report) {
                    events.send(event).await.ok();
                }
            }
        };
        let end = match tokio::join!(ask(&gateway.node.router, &args, caller, progress), relay).0 {
            Ok(output) => AgentEvent::Done(output),
            Err(fault) => AgentEvent::Error { error: fault.message, kind: fault.kind },
        };
        events.send(end).await.ok()
    })
}
