//! The node's audit chain: each record's hash covers the one before it.

use std::sync::Arc;
use std::time::Duration;

use construct_base::{FaultKind, Result, fault, ids};
use construct_store::{Change, Command, Db, DbResult, Module, OwnStore};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Records that nothing waits for share one sync.
const SYNC_WITHIN: Duration = Duration::from_millis(500);
/// Keeps a batch far below the store's size limit.
const MAX_PENDING: usize = 500;
const PAGE: u64 = 1000;

pub(crate) fn module() -> Module {
    const TABLES: &str = "
        CREATE TABLE audit (seq INTEGER PRIMARY KEY, record TEXT NOT NULL, hash BLOB NOT NULL);
        CREATE TABLE audit_head (seq INT NOT NULL, hash BLOB NOT NULL);
        INSERT INTO audit_head VALUES (0, zeroblob(32));";
    Module::new("audit", &[TABLES]).change::<Append>()
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct AuditRecord {
    /// Milliseconds since 1970.
    pub time: u64,
    pub tool: String,
    /// The node whose rights the call carried.
    pub origin: String,
    pub who: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_model: bool,
    /// Ties the start of a call to its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
    /// JSON, shortened if long.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub args: Option<String>,
    /// How long it took. Absent from the record that a call is about to start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<FaultKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct AuditVerdict {
    pub records: u64,
    /// The newest hash. Keep it elsewhere, and a chain that was rewritten whole can be told apart.
    pub head: String,
}

/// Records, as JSON.
#[derive(Serialize, Deserialize)]
struct Append(Vec<String>);

fn link(previous: &[u8; 32], record: &str) -> [u8; 32] {
    ids::sha256(&[previous, record.as_bytes()].concat())
}

fn head(db: Db<'_>) -> DbResult<(u64, [u8; 32])> {
    Ok(db.row("SELECT seq, hash FROM audit_head", [])?.ok_or_else(|| fault!(Storage, "the audit chain has no head"))?)
}

impl Change for Append {
    const KIND: &'static str = "audit.append";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        let (mut seq, mut hash) = head(db)?;
        for record in self.0 {
            (seq, hash) = (seq + 1, link(&hash, &record));
            db.run("INSERT INTO audit (seq, record, hash) VALUES (?, ?, ?)", (seq, record, hash))?;
        }
        db.run("UPDATE audit_head SET seq = ?, hash = ?", (seq, hash)).map(drop)
    }
}

#[derive(Clone)]
pub(crate) struct Audit {
    store: OwnStore,
    pending: Arc<Mutex<Vec<String>>>,
}

fn json(record: &AuditRecord) -> String {
    // Strings and numbers always encode.
    serde_json::to_string(record).unwrap_or_default()
}

impl Audit {
    pub fn new(store: OwnStore) -> Self {
        Self { store, pending: Arc::default() }
    }

    /// Adds a record that reaches the disk within a second. The store logs a write that fails.
    pub fn note(&self, record: &AuditRecord) {
        let (record, mut pending) = (json(record), self.pending.lock());
        pending.push(record);
        if pending.len() >= MAX_PENDING {
            drop(self.store.write_after(Vec::new(), &Append(std::mem::take(&mut pending))));
        } else if pending.len() == 1 {
            let audit = self.clone();
            tokio::spawn(async move {
                tokio::time::sleep(SYNC_WITHIN).await;
                audit.flush().await
            });
        }
    }

    /// Adds a record, and returns once it is on disk together with `with`.
    pub async fn commit(&self, record: &AuditRecord, with: Vec<Command>) -> Result<()> {
        let written = {
            let mut pending = self.pending.lock();
            pending.push(json(record));
            self.store.write_after(with, &Append(std::mem::take(&mut pending)))
        };
        written.await
    }

    /// Adds a record and `change` to the same sync. The record stands even if the change is refused.
    pub async fn commit_before<C: Change>(&self, record: &AuditRecord, change: &C) -> Result<C::Reply> {
        let (recorded, reply) = tokio::join!(self.commit(record, Vec::new()), self.store.write(change));
        recorded.and(reply)
    }

    pub async fn flush(&self) -> Result<()> {
        let written = {
            let mut pending = self.pending.lock();
            if pending.is_empty() {
                return Ok(());
            }
            self.store.write_after(Vec::new(), &Append(std::mem::take(&mut pending)))
        };
        written.await
    }

    /// The newest records first.
    pub async fn latest(&self, limit: u32) -> Result<Vec<AuditRecord>> {
        self.flush().await?;
        let rows = self.store.read(|db| db.rows("SELECT seq, record FROM audit ORDER BY seq DESC LIMIT ?", [limit]))?;
        let parse =
            |(seq, record): (u64, String)| serde_json::from_str(&record).map_err(|_| broken(seq, "is unreadable"));
        rows.into_iter().map(parse).collect()
    }

    pub async fn verify(&self) -> Result<AuditVerdict> {
        self.flush().await?;
        let store = self.store.clone();
        let verdict = tokio::task::spawn_blocking(move || store.read(walk)).await;
        verdict.map_err(|error| fault!(Failed, "verifying stopped: {error}"))?
    }
}

fn broken(seq: u64, how: &str) -> construct_base::Fault {
    fault!(Conflict, "the audit chain is broken: record {seq} {how}")
}

fn walk(db: Db<'_>) -> DbResult<AuditVerdict> {
    let (mut seq, mut hash) = (0, [0; 32]);
    loop {
        let sql = "SELECT seq, record, hash FROM audit WHERE seq > ? ORDER BY seq LIMIT ?";
        let page: Vec<(u64, String, Vec<u8>)> = db.rows(sql, (seq, PAGE))?;
        if page.is_empty() {
            break;
        }
        for (stored_seq, record, stored_hash) in page {
            (seq, hash) = (seq + 1, link(&hash, &record));
            if stored_seq != seq {
                return Err(broken(seq, "is missing").into());
            }
            if stored_hash != hash {
                return Err(broken(seq, "was changed").into());
            }
        }
    }
    if head(db)? != (seq, hash) {
        return Err(broken(seq, "is not the last that was written").into());
    }
    Ok(AuditVerdict { records: seq, head: ids::hex(&hash) })
}
