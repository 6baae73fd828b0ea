//! The dashboard's files, which `web/build.rs` embeds.

use axum::http::{HeaderMap, Method, Uri, header};
use axum::response::{IntoResponse, Response};
use construct_base::{fault, text};

use super::http::Error;

/// (path, bytes). Each file is there plain and, with `.gz` added, compressed.
const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The page holds a token, so it may run no script but its own, and sit in no frame.
const POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'";

fn find(path: &str) -> Option<&'static [u8]> {
    FILES.iter().find(|(known, _)| *known == path).map(|(_, bytes)| *bytes)
}

pub async fn serve(method: Method, uri: Uri, headers: HeaderMap) -> Result<Response, Error> {
    let path = if uri.path() == "/" { "/index.html" } else { uri.path() };
    let plain = find(path).filter(|_| method == Method::GET || method == Method::HEAD).ok_or_else(|| {
        fault!(NotFound, "there is no route {method} {}; see /api/openapi.json", text::shorten(uri.path(), 200))
    })?;
    let accepted = headers.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let compressed = find(&format!("{path}.gz")).filter(|_| accepted.split(',').any(|coding| coding.trim() == "gzip"));
    let content_type = match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "application/octet-stream",
    };
    // The names under /assets hold a hash of their contents.
    let caching = if path.starts_with("/assets/") { "max-age=31536000, immutable" } else { "no-cache" };
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, caching),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::VARY, "accept-encoding"),
    ];
    Ok((headers, compressed.map(|_| [(header::CONTENT_ENCODING, "gzip")]), compressed.unwrap_or(plain)).into_response())
}
