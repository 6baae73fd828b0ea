//! Stands in for a model, so that `construct dev` needs no key. It speaks OpenAI's streaming
//! protocol and follows one rule: heat if the frost switch reads 1.

use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::post;
use construct_base::{Result, fault};
use serde_json::json;
use tokio::net::TcpListener;

const OTHERWISE: &str = "I only stand in for a model. For a real one, run `construct dev --provider NAME`.";

/// Returns its address.
pub async fn start() -> Result<String> {
    let failed = |error| fault!(Failed, "cannot start the stand-in model: {error}");
    let listener = TcpListener::bind("127.0.0.1:0").await.map_err(failed)?;
    let address = listener.local_addr().map_err(failed)?;
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/chat/completions", post(answer))).into_future());
    Ok(format!("http://{address}/v1"))
}

async fn answer(request: String) -> impl IntoResponse {
    let reply = ["1", "0"].into_iter().find(|level| request.contains(&format!("frost switch reads {level}")));
    let chunk = json!({"choices": [{"delta": {"content": reply.unwrap_or(OTHERWISE)}, "finish_reason": "stop"}]});
    ([(header::CONTENT_TYPE, "text/event-stream")], format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}
