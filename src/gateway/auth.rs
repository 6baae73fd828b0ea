//! Who is asking. Loopback is no proof: any web page can reach it.

use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use construct_base::{fault, ids};
use construct_tool::Caller;

use super::App;
use super::http::Error;

/// Marks a request that came over the private socket.
#[derive(Clone)]
pub struct Owner;

/// The hash of the token that a request came with, for streams that outlast its revocation.
#[derive(Clone)]
pub struct Presented(pub Option<String>);

pub type Asker = axum::Extension<Caller>;

pub async fn check(State(gateway): App, mut request: Request, next: Next) -> Result<Response, Error> {
    let (who, hash) = if request.extensions().get::<Owner>().is_some() {
        ("cli".to_owned(), None)
    } else {
        let credentials =
            request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let token =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
        let hash = ids::sha256_hex(
            token.ok_or_else(|| unauthorized("this route needs `Authorization: Bearer TOKEN`"))?.as_bytes(),
        );
        let name = gateway.tokens.name_of(&hash).ok_or_else(|| unauthorized("this node does not know that token"))?;
        (format!("token:{name}"), Some(hash))
    };
    request.extensions_mut().insert(gateway.node.router.caller(who));
    request.extensions_mut().insert(Presented(hash));
    Ok(next.run(request).await)
}

fn unauthorized(why: &str) -> Error {
    let fault = fault!(Denied, "{why}; make one with `construct token create NAME`");
    Error { status: StatusCode::UNAUTHORIZED, ..fault.into() }
}
