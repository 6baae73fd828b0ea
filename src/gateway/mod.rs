//! The HTTP API and the dashboard. Handlers only translate: the work is done by tool calls.
//!
//! To add a route, write its handler with `#[utoipa::path]` and list it in [`guarded`].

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
mod tokens;
mod webhook;
mod workflows;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::DefaultBodyLimit;
use axum::{Extension, Json, Router, middleware};
use construct_base::Result;
use serde::Deserialize;
use utoipa::openapi::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa_axum::router::{OpenApiRouter, UtoipaMethodRouterExt};
use utoipa_axum::routes;

pub use agent::AgentEvent;
pub use health::ThisNode;
pub use http::ErrorBody;
pub use nodes::{Invoked, NodeList};
pub use pairing::PairingCode;
pub use peripherals::BoardList;
pub use tokens::{NewToken, TokenList, module as own_module};
pub use workflows::{RunList, RunReply, WorkflowList};

use crate::node::Node;

pub const DEFAULT_PORT: u16 = 42617;
const MAX_BODY: usize = 64 << 10;
/// For the routes that carry a file or a long message.
const MAX_LARGE_BODY: usize = 4 << 20;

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

/// The only routes, besides the dashboard's files, that need no token.
fn open() -> OpenApiRouter<Arc<Gateway>> {
    OpenApiRouter::default().routes(routes!(health::health)).routes(routes!(pairing::pair))
}

fn guarded() -> OpenApiRouter<Arc<Gateway>> {
    let large = DefaultBodyLimit::max(MAX_LARGE_BODY);
    OpenApiRouter::default()
        .routes(routes!(describe_api))
        .routes(routes!(agent::turn).layer(large))
        .routes(routes!(audit::records))
        .routes(routes!(audit::verify))
        .routes(routes!(fleet::watch))
        .routes(routes!(health::this_node))
        .routes(routes!(nodes::list))
        .routes(routes!(nodes::invoke))
        .routes(routes!(nodes::grant))
        .routes(routes!(nodes::remove))
        .routes(routes!(nodes::invite))
        .routes(routes!(nodes::join))
        .routes(routes!(pairing::new_code))
        .routes(routes!(peripherals::list, peripherals::add))
        .routes(routes!(peripherals::remove))
        .routes(routes!(tokens::list, tokens::create))
        .routes(routes!(tokens::revoke))
        .routes(routes!(webhook::webhook))
        .routes(routes!(workflows::list))
        .routes(routes!(workflows::validate).layer(large))
        .routes(routes!(workflows::run_saved).layer(large))
        .routes(routes!(workflows::run_source).layer(large))
        .routes(routes!(workflows::runs))
        .routes(routes!(workflows::show))
        .routes(routes!(workflows::cancel))
}

pub fn app(gateway: Arc<Gateway>) -> Router {
    let guarded = Router::from(guarded()).route_layer(middleware::from_fn_with_state(gateway.clone(), auth::check));
    let all = guarded.merge(open()).fallback(assets::serve).method_not_allowed_fallback(http::wrong_method);
    all.layer(DefaultBodyLimit::max(MAX_BODY)).with_state(gateway)
}

/// The same API for the private socket, where being able to connect is the proof of ownership.
pub fn for_owner(app: Router) -> Router {
    Router::new().fallback_service(app).layer(Extension(auth::Owner))
}

/// This document.
#[utoipa::path(get, path = "/api/openapi.json", responses((status = OK, body = Object)))]
async fn describe_api() -> Json<OpenApi> {
    let mut api = guarded().merge(open()).into_openapi();
    api.info = utoipa::openapi::Info::new("Construct", env!("CARGO_PKG_VERSION"));
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    api.components.get_or_insert_default().add_security_scheme("token", bearer);
    api.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    Json(api)
}
