//! The HTTP API and the dashboard. Handlers only translate: the work is done by tool calls.
//!
//! To add a route, write its handler with `#[utoipa::path]` and list it in `routes`.

mod agent;
mod assets;
mod audit;
mod auth;
mod fleet;
mod health;
mod http;
mod nodes;
mod pairing;
mod peripherals;
mod routes;
mod tokens;
mod webhook;
mod workflows;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::{Extension, Router};
use construct_base::Result;
use serde::Deserialize;

pub use agent::AgentEvent;
pub use health::ThisNode;
pub use http::ErrorBody;
pub use nodes::{Invoked, NodeList};
pub use pairing::PairingCode;
pub use peripherals::BoardList;
pub use routes::app;
pub use tokens::{NewToken, TokenList, module as own_module};
pub use workflows::{RunList, RunReply, WorkflowList};

use crate::node::Node;

pub const DEFAULT_PORT: u16 = 42617;

/// `[gateway]` in config.toml.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GatewaySettings {
    pub host: Option<String>,
    pub port: Option<u16>,
    pub allow_public_bind: bool,
    /// Tokens, or their SHA-256 in hex.
    paired_tokens: Vec<String>,
    /// For each token. Zero is no limit.
    webhook_rate_limit_per_minute: u32,
    idempotency_ttl_secs: u64,
}

impl Default for GatewaySettings {
    fn default() -> Self {
        Self {
            host: None,
            port: None,
            allow_public_bind: false,
            paired_tokens: Vec::new(),
            webhook_rate_limit_per_minute: 60,
            idempotency_ttl_secs: 300,
        }
    }
}

pub struct Gateway {
    node: Arc<Node>,
    /// `None` in a command that runs with no daemon.
    address: Option<SocketAddr>,
    started: Instant,
    tokens: tokens::Tokens,
    pairing: pairing::Pairing,
    webhook: webhook::Limits,
}

type App = axum::extract::State<Arc<Gateway>>;

impl Gateway {
    pub fn new(node: Arc<Node>, settings: GatewaySettings, address: Option<SocketAddr>) -> Result<Arc<Self>> {
        let (tokens, webhook) =
            (tokens::Tokens::load(&node.own, &settings.paired_tokens)?, webhook::Limits::new(&settings));
        Ok(Arc::new(Self { node, address, started: Instant::now(), tokens, pairing: Default::default(), webhook }))
    }
}

/// The same API for the private socket, where being able to connect is the proof of ownership.
pub fn for_owner(app: Router) -> Router {
    Router::new().fallback_service(app).layer(Extension(auth::Owner))
}
