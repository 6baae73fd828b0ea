//! Workflows and their runs. On an edge, these calls go to a server.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use construct_base::{FaultKind, ids};
use construct_tool::{Call, Caller, Empty, Target};
use construct_workflow::{RunArgs, RunDetail, RunQuery, RunResult, RunSummary, RunsQuery, Submitted, Validation};
use construct_workflow::{WORKFLOW_CANCEL, WORKFLOW_LIST, WORKFLOW_RUN, WORKFLOW_RUNS, WORKFLOW_SHOW, WorkflowView};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::auth::Asker;
use super::http::{Answer, Body, Error, Path, Query};
use super::{App, ErrorBody, Gateway};

#[derive(Serialize, Deserialize, ToSchema)]
pub struct WorkflowList {
    pub workflows: Vec<WorkflowView>,
}

/// List the saved workflows.
#[utoipa::path(get, path = "/api/workflows", operation_id = "list_workflows",
    responses((status = OK, body = WorkflowList), (status = "default", body = ErrorBody)))]
pub async fn list(State(gateway): App, Extension(caller): Asker) -> Answer<WorkflowList> {
    Ok(Json(WorkflowList {
        workflows: gateway.node.router.ask(&Target::Server, &WORKFLOW_LIST, &Empty {}, caller).await?,
    }))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Source {
    /// The text of a workflow file.
    source: String,
}

/// Check a workflow file without running it.
#[utoipa::path(post, path = "/api/workflows/validate", operation_id = "validate_workflow", request_body = Source,
    responses((status = OK, body = Validation), (status = "default", body = ErrorBody)))]
pub async fn validate(State(gateway): App, Body(Source { source }): Body<Source>) -> Json<Validation> {
    Json(gateway.node.workflows.validate(&source))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Wait {
    /// Reply when the run ends or pauses, and not as soon as it is stored.
    #[serde(default)]
    wait: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    /// The text of a workflow file, when no saved one is named.
    source: Option<String>,
    inputs: Option<BTreeMap<String, Value>>,
    /// Where shell steps run on this node.
    cwd: Option<String>,
    /// Choose the run's id, and a request that is sent twice starts only one run.
    run_id: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct Refusal {
    error: String,
    kind: FaultKind,
    #[serde(flatten)]
    validation: Validation,
}

/// Run a saved workflow.
#[utoipa::path(post, path = "/api/workflows/run/{name}", operation_id = "run_workflow",
    params(("name" = String, Path), Wait), request_body = Option<RunRequest>,
    responses((status = OK, body = RunResult), (status = BAD_REQUEST, body = Refusal), (status = "default", body = ErrorBody)))]
pub async fn run_saved(
    State(gateway): App,
    Extension(caller): Asker,
    Path(name): Path,
    Query(wait): Query<Wait>,
    Body(request): Body<RunRequest>,
) -> Result<Response, Error> {
    run(&gateway, caller, Some(name), wait, request).await
}

/// Run the workflow in `source` without saving it. It has this node's rights, and no more.
#[utoipa::path(post, path = "/api/workflows/run", operation_id = "run_workflow_source", params(Wait), request_body = RunRequest,
    responses((status = OK, body = RunResult), (status = BAD_REQUEST, body = Refusal), (status = "default", body = ErrorBody)))]
pub async fn run_source(
    State(gateway): App,
    Extension(caller): Asker,
    Query(wait): Query<Wait>,
    Body(request): Body<RunRequest>,
) -> Result<Response, Error> {
    run(&gateway, caller, None, wait, request).await
}

async fn run(
    gateway: &Gateway,
    caller: Caller,
    workflow: Option<String>,
    Wait { wait }: Wait,
    RunRequest { source, inputs, cwd, run_id }: RunRequest,
) -> Result<Response, Error> {
    let (run_id, inputs) = (run_id.unwrap_or_else(ids::new_id), inputs.unwrap_or_default());
    let args = RunArgs { run_id, workflow, source, inputs, cwd, wait };
    // The run's own `max_total_time` bounds the wait.
    let call = Call { timeout: Duration::MAX, ..WORKFLOW_RUN.call(&args, caller)? };
    Ok(match gateway.node.router.call(&Target::Server, call).await?.parse()? {
        Submitted::Run(result) => Json(result).into_response(),
        Submitted::Refused(validation) => {
            let refusal = Refusal { error: validation.summary(), kind: FaultKind::Invalid, validation };
            (StatusCode::BAD_REQUEST, Json(refusal)).into_response()
        }
    })
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunList {
    pub runs: Vec<RunSummary>,
    count: usize,
}

/// List runs, newest first.
#[utoipa::path(get, path = "/api/workflows/runs", operation_id = "list_runs", params(RunsQuery),
    responses((status = OK, body = RunList), (status = "default", body = ErrorBody)))]
pub async fn runs(State(gateway): App, Extension(caller): Asker, Query(query): Query<RunsQuery>) -> Answer<RunList> {
    let runs = gateway.node.router.ask(&Target::Server, &WORKFLOW_RUNS, &query, caller).await?;
    Ok(Json(RunList { count: runs.len(), runs }))
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct RunReply {
    pub run: RunDetail,
}

/// Show a run and its steps.
#[utoipa::path(get, path = "/api/workflows/runs/{id}", operation_id = "show_run", params(("id" = String, Path)),
    responses((status = OK, body = RunReply), (status = "default", body = ErrorBody)))]
pub async fn show(State(gateway): App, Extension(caller): Asker, Path(run_id): Path) -> Answer<RunReply> {
    Ok(Json(RunReply {
        run: gateway.node.router.ask(&Target::Server, &WORKFLOW_SHOW, &RunQuery { run_id }, caller).await?,
    }))
}

/// Cancel a run that is running or paused.
#[utoipa::path(post, path = "/api/workflows/runs/{id}/cancel", operation_id = "cancel_run", params(("id" = String, Path)),
    responses((status = OK, body = RunResult), (status = "default", body = ErrorBody)))]
pub async fn cancel(State(gateway): App, Extension(caller): Asker, Path(run_id): Path) -> Answer<RunResult> {
    Ok(Json(gateway.node.router.ask(&Target::Server, &WORKFLOW_CANCEL, &RunQuery { run_id }, caller).await?))
}
