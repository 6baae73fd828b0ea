//! Trading a six-digit code for a token, which is easier to carry to a phone.

use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use construct_base::{fault, ids};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::http::{Answer, Error};
use super::{App, ErrorBody};

const CODE_LIFE: Duration = Duration::from_secs(600);
const MAX_MISSES: u32 = 5;
const LOCK_OUT: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Pairing(Mutex<Option<Offer>>);

struct Offer {
    code: String,
    made: Instant,
    misses: u32,
    locked: Option<Instant>,
}

impl Pairing {
    fn redeem(&self, code: &str) -> Result<(), Error> {
        let wrong =
            || fault!(Denied, "that code is wrong, used or expired; get a new one with `construct pair`").into();
        let mut slot = self.0.lock();
        let offer = slot.as_mut().filter(|offer| offer.made.elapsed() < CODE_LIFE).ok_or_else(wrong)?;
        if let Some(left) = offer.locked.and_then(|since| LOCK_OUT.checked_sub(since.elapsed())) {
            return Err(Error::too_soon("too many wrong codes", left));
        }
        if offer.code != code {
            offer.misses += 1;
            offer.locked = offer.misses.is_multiple_of(MAX_MISSES).then(Instant::now);
            return Err(wrong());
        }
        *slot = None;
        Ok(())
    }
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PairingCode {
    pub code: String,
    /// Where the dashboard is.
    pub url: String,
}

#[derive(Serialize, ToSchema)]
pub struct Paired {
    paired: bool,
    persisted: bool,
    token: String,
    message: &'static str,
}

/// Make a pairing code. It works once, within ten minutes, and replaces any earlier one.
#[utoipa::path(post, path = "/api/pairing", operation_id = "create_pairing_code",
    responses((status = OK, body = PairingCode), (status = "default", body = ErrorBody)))]
pub async fn new_code(State(gateway): App) -> Answer<PairingCode> {
    let address =
        gateway.address.ok_or_else(|| fault!(Unavailable, "pairing needs `construct daemon` to be running"))?;
    let code = format!("{:06}", u64::from_le_bytes(ids::random()) % 1_000_000);
    *gateway.pairing.0.lock() = Some(Offer { code: code.clone(), made: Instant::now(), misses: 0, locked: None });
    Ok(Json(PairingCode { code, url: format!("http://{address}/") }))
}

/// Trade a pairing code for a token. Five misses lock pairing for five minutes.
#[utoipa::path(post, path = "/pair", security(()), params(("X-Pairing-Code" = String, Header)),
    responses((status = OK, body = Paired), (status = "default", body = ErrorBody)))]
pub async fn pair(State(gateway): App, headers: HeaderMap) -> Answer<Paired> {
    // A web page cannot set this header, and so cannot use up the tries.
    let code = headers.get("x-pairing-code").and_then(|code| code.to_str().ok());
    gateway.pairing.redeem(code.ok_or_else(|| fault!(Denied, "send the code in the header X-Pairing-Code"))?.trim())?;
    let token = gateway.tokens.create(&format!("paired-{}", ids::hex(&ids::random::<3>()))).await?;
    Ok(Json(Paired { paired: true, persisted: true, token, message: "Send it as `Authorization: Bearer TOKEN`." }))
}
