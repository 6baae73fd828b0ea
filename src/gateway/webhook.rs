//! `POST /webhook`: a message in, the agent's reply out.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::HeaderMap;
use axum::{Extension, Json};
use construct_agent::AgentArgs;
use construct_base::{fault, ids};
use construct_tool::Progress;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::auth::Asker;
use super::http::{Answer, Body, Error, to_the_end};
use super::{App, ErrorBody, GatewaySettings};

const WINDOW: Duration = Duration::from_secs(60);
const MAX_KEYS: usize = 10_000;

/// Both limits guard the owner's tokens against a sender that loops or retries.
pub struct Limits {
    per_minute: u32,
    /// By caller: when its window opened, and its requests since.
    windows: Mutex<HashMap<String, (Instant, u32)>>,
    key_life: Duration,
    keys: Mutex<HashMap<[u8; 32], Instant>>,
}

impl Limits {
    pub fn new(settings: &GatewaySettings) -> Self {
        let (per_minute, key_life) = (settings.webhook_rate_limit_per_minute, settings.idempotency_ttl_secs);
        Self { per_minute, windows: Mutex::default(), key_life: Duration::from_secs(key_life), keys: Mutex::default() }
    }

    fn count(&self, who: &str) -> Result<(), Error> {
        let mut windows = self.windows.lock();
        let (opened, requests) = windows.entry(who.to_owned()).or_insert((Instant::now(), 0));
        if opened.elapsed() >= WINDOW {
            (*opened, *requests) = (Instant::now(), 0);
        }
        if self.per_minute > 0 && *requests >= self.per_minute {
            let why = format!("over gateway.webhook_rate_limit_per_minute, which is {}", self.per_minute);
            return Err(Error::too_soon(&why, WINDOW.saturating_sub(opened.elapsed())));
        }
        *requests = requests.saturating_add(1);
        Ok(())
    }

    fn is_new(&self, key: [u8; 32]) -> Result<bool, Error> {
        let mut keys = self.keys.lock();
        if keys.get(&key).is_some_and(|seen| seen.elapsed() < self.key_life) {
            return Ok(false);
        }
        if keys.len() >= MAX_KEYS {
            keys.retain(|_, seen| seen.elapsed() < self.key_life);
        }
        if keys.len() >= MAX_KEYS {
            return Err(
                fault!(Busy, "{MAX_KEYS} idempotency keys are in use; lower gateway.idempotency_ttl_secs").into()
            );
        }
        keys.insert(key, Instant::now());
        Ok(true)
    }
}

/// Senders often add fields of their own, so others are let through.
#[derive(Deserialize, ToSchema)]
pub struct WebhookMessage {
    message: String,
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum WebhookReply {
    Answered { response: String, model: String },
    Duplicate { status: &'static str, idempotent: bool, message: &'static str },
}

/// Ask the agent, and wait for its reply.
#[utoipa::path(post, path = "/webhook", params(("X-Idempotency-Key" = Option<String>, Header)), request_body = WebhookMessage,
    responses((status = OK, body = WebhookReply), (status = "default", body = ErrorBody)))]
pub async fn webhook(
    State(gateway): App,
    Extension(caller): Asker,
    headers: HeaderMap,
    Body(WebhookMessage { message }): Body<WebhookMessage>,
) -> Answer<WebhookReply> {
    gateway.webhook.count(&caller.who)?;
    let key = headers.get("x-idempotency-key").filter(|key| !key.is_empty());
    let key = key.map(|key| ids::sha256(&[caller.who.as_bytes(), b" ", key.as_bytes()].concat()));
    if let Some(key) = key
        && !gateway.webhook.is_new(key)?
    {
        let message = "A request with this idempotency key was already taken.";
        return Ok(Json(WebhookReply::Duplicate { status: "duplicate", idempotent: true, message }));
    }
    // A sender that times out and retries is told "duplicate", so its first request has to finish.
    let turn = to_the_end(async move {
        let args = AgentArgs { message, ..AgentArgs::default() };
        let (progress, mut events) = Progress::channel();
        let progress = key.map(|_| progress).unwrap_or_default();
        let used_a_tool = async {
            let mut used = false;
            while let Some(event) = events.recv().await {
                used |= event["type"] == "tool_call";
            }
            used
        };
        let (reply, used_a_tool) =
            tokio::join!(super::agent::ask(&gateway.node.router, &args, caller, progress), used_a_tool);
        // A failed request may be sent again, unless that could repeat an effect.
        if let (Some(key), Err(_), false) = (key, &reply, used_a_tool) {
            gateway.webhook.keys.lock().remove(&key);
        }
        reply
    });
    let reply = turn.await?;
    Ok(Json(WebhookReply::Answered { response: reply.output, model: reply.model }))
}
