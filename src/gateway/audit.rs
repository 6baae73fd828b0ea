//! This node's audit chain.

use axum::Json;
use axum::extract::State;
use construct_tool::{AuditRecord, AuditVerdict};
use serde::Deserialize;
use utoipa::IntoParams;

use super::http::{Answer, Query};
use super::{App, ErrorBody};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Page {
    /// Fifty unless given, and at most ten thousand.
    limit: Option<u32>,
}

/// The calls that this node ran or refused, newest first.
#[utoipa::path(get, path = "/api/audit", operation_id = "list_audit", params(Page),
    responses((status = OK, body = Vec<AuditRecord>), (status = "default", body = ErrorBody)))]
pub async fn records(State(gateway): App, Query(Page { limit }): Query<Page>) -> Answer<Vec<AuditRecord>> {
    Ok(Json(gateway.node.router.audit_records(limit.unwrap_or(50).min(10_000)).await?))
}

/// Check every link of the chain. A broken one gives 409, and names the record.
#[utoipa::path(get, path = "/api/audit/verify", operation_id = "verify_audit",
    responses((status = OK, body = AuditVerdict), (status = "default", body = ErrorBody)))]
pub async fn verify(State(gateway): App) -> Answer<AuditVerdict> {
    Ok(Json(gateway.node.router.verify_audit().await?))
}
