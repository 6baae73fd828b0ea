//! Bearer tokens. Each belongs to one node and carries that node's rights; only its hash is stored.

use std::collections::HashMap;

use axum::Json;
use axum::extract::State;
use construct_base::time::{now_ms, rfc3339};
use construct_base::{Result, ids, text};
use construct_store::{Change, Db, DbResult, Module, OwnStore};
use construct_tool::Empty;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::http::{Answer, Body, Path, to_the_end};
use super::{App, ErrorBody};

pub fn module() -> Module {
    const TABLES: &str = "CREATE TABLE tokens (hash TEXT PRIMARY KEY, name TEXT NOT NULL, created INT NOT NULL);";
    Module::new("tokens", &[TABLES]).change::<Add>().change::<Revoke>()
}

#[derive(Serialize, Deserialize)]
struct Add {
    hash: String,
    name: String,
    created: u64,
}

impl Change for Add {
    const KIND: &'static str = "tokens.add";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("INSERT INTO tokens VALUES (?, ?, ?)", (self.hash, self.name, self.created)).map(drop)
    }
}

#[derive(Serialize, Deserialize)]
struct Revoke(String);

impl Change for Revoke {
    const KIND: &'static str = "tokens.revoke";
    type Reply = Vec<(String,)>;

    fn apply(self, db: Db<'_>) -> DbResult<Self::Reply> {
        db.rows("DELETE FROM tokens WHERE name = ? RETURNING hash", [self.0])
    }
}

pub struct Tokens {
    store: OwnStore,
    /// Names by hash.
    known: RwLock<HashMap<String, String>>,
}

impl Tokens {
    pub fn load(store: &OwnStore, configured: &[String]) -> Result<Self> {
        let stored: Vec<(String, String)> = store.read(|db| db.rows("SELECT hash, name FROM tokens", []))?;
        let configured = configured.iter().filter(|token| !token.is_empty()).map(|token| {
            let is_hash = token.len() == 64 && token.chars().all(|c| c.is_ascii_hexdigit());
            (if is_hash { token.to_ascii_lowercase() } else { ids::sha256_hex(token.as_bytes()) }, "config".to_owned())
        });
        Ok(Self { store: store.clone(), known: RwLock::new(configured.chain(stored).collect()) })
    }

    pub fn name_of(&self, hash: &str) -> Option<String> {
        self.known.read().get(hash).cloned()
    }

    pub fn any(&self) -> bool {
        !self.known.read().is_empty()
    }

    pub async fn create(&self, name: &str) -> Result<String> {
        text::check_name("token name", name)?;
        let token = format!("zc_{}", ids::hex(&ids::random::<32>()));
        let add = Add { hash: ids::sha256_hex(token.as_bytes()), name: name.to_owned(), created: now_ms() };
        self.store.write(&add).await?;
        self.known.write().insert(add.hash, add.name);
        Ok(token)
    }
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TokenRequest {
    name: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct NewToken {
    pub token: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenList {
    pub tokens: Vec<TokenView>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct TokenView {
    pub name: String,
    pub created_at: String,
}

/// Make a token for this node. It is shown only this once.
#[utoipa::path(post, path = "/api/tokens", operation_id = "create_token", request_body = TokenRequest,
    responses((status = OK, body = NewToken), (status = "default", body = ErrorBody)))]
pub async fn create(State(gateway): App, Body(TokenRequest { name }): Body<TokenRequest>) -> Answer<NewToken> {
    Ok(Json(NewToken { token: gateway.tokens.create(&name).await? }))
}

/// List this node's tokens.
#[utoipa::path(get, path = "/api/tokens", operation_id = "list_tokens",
    responses((status = OK, body = TokenList), (status = "default", body = ErrorBody)))]
pub async fn list(State(gateway): App) -> Answer<TokenList> {
    let rows = gateway.tokens.store.read(|db| db.rows("SELECT name, created FROM tokens ORDER BY created", []))?;
    let tokens = rows.into_iter().map(|(name, created)| TokenView { name, created_at: rfc3339(created) }).collect();
    Ok(Json(TokenList { tokens }))
}

/// Revoke every token of this name.
#[utoipa::path(delete, path = "/api/tokens/{name}", operation_id = "revoke_token", params(("name" = String, Path)),
    responses((status = OK, body = Empty), (status = "default", body = ErrorBody)))]
pub async fn revoke(State(gateway): App, Path(name): Path) -> Answer<Empty> {
    let revoking = to_the_end(async move {
        let revoked = gateway.tokens.store.write(&Revoke(name.clone())).await?;
        gateway.tokens.known.write().retain(|hash, _| revoked.iter().all(|(revoked,)| revoked != hash));
        if revoked.is_empty() { Err(text::unknown("token", &name, [])) } else { Ok(Json(Empty {})) }
    });
    Ok(revoking.await?)
}
