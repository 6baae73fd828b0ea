//! Workflows, their revisions and their runs, in the replicated store.

use construct_base::{codec, fault, text};
use construct_mesh::{MemberId, NodeKey};
use construct_store::{Change, Db, DbResult, Module};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::run::{Ending, Setup};

pub(crate) const MODULE: &str = "workflow";

/// Of a workflow's source.
pub(crate) type Hash = [u8; 32];

pub fn module() -> Module {
    // A run's row is rewritten at every step, so what is large or fixed lives in `run_journal`,
    // whose position 0 is the setup.
    const TABLES: &str = "
        CREATE TABLE workflow_sources (hash BLOB PRIMARY KEY, source TEXT NOT NULL);
        CREATE TABLE workflow_revisions (name TEXT, revision INT, hash BLOB, PRIMARY KEY (name, revision)) WITHOUT ROWID;
        CREATE TABLE workflow_files (server BLOB, name TEXT, hash BLOB NOT NULL, PRIMARY KEY (server, name)) WITHOUT ROWID;
        CREATE TABLE runs (
            seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, workflow TEXT NOT NULL, revision INT, hash BLOB NOT NULL,
            owner INT NOT NULL, epoch INT NOT NULL, entries INT NOT NULL,
            steps_completed INT NOT NULL, steps_total INT NOT NULL, started INT NOT NULL, ended INT, ending BLOB);
        CREATE INDEX runs_by_workflow ON runs (workflow);
        CREATE INDEX runs_under_way ON runs (owner) WHERE ended IS NULL;
        CREATE TABLE run_journal (
            run INT, position INT, time INT NOT NULL, entry BLOB NOT NULL, PRIMARY KEY (run, position)) WITHOUT ROWID;";
    let module = Module::new(MODULE, &[TABLES]).user_data("SELECT 1 FROM runs LIMIT 1");
    module.change::<SyncFile>().change::<Begin>().change::<RecordFirst>().change::<Record>().change::<Claim>()
}

fn keep_source(db: Db<'_>, source: &str) -> DbResult<Hash> {
    let hash = construct_base::ids::sha256(source.as_bytes());
    db.run("INSERT OR IGNORE INTO workflow_sources VALUES (?, ?)", (hash, source)).map(|_| hash)
}

pub(crate) fn source(db: Db<'_>, hash: Hash) -> DbResult<String> {
    let source = db.value("SELECT source FROM workflow_sources WHERE hash = ?", [hash])?;
    Ok(source.ok_or_else(|| fault!(Storage, "a workflow's source is missing from the store"))?)
}

/// The latest revision, whose hash is `None` if it withdrew the workflow.
pub(crate) fn head(db: Db<'_>, name: &str) -> DbResult<Option<(u64, Option<Hash>)>> {
    db.row("SELECT revision, hash FROM workflow_revisions WHERE name = ? ORDER BY revision DESC LIMIT 1", [name])
}

/// What a server's file held when it last looked.
pub(crate) fn last_seen(db: Db<'_>, server: NodeKey, name: &str) -> DbResult<Option<Hash>> {
    db.value("SELECT hash FROM workflow_files WHERE server = ? AND name = ?", (server.0, name))
}

/// A server's file has changed, or is gone. Only a change publishes, so a stale copy on one
/// server never overwrites a newer revision from another.
#[derive(Serialize, Deserialize)]
pub(crate) struct SyncFile {
    /// Its key, which unlike its id stays the same if it leaves and joins again.
    pub server: NodeKey,
    pub name: String,
    pub source: Option<String>,
}

impl Change for SyncFile {
    const KIND: &'static str = "workflow.sync_file";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        let Self { server, name, source } = self;
        let (before, now) = (last_seen(db, server, &name)?, source.map(|source| keep_source(db, &source)).transpose()?);
        match now {
            Some(hash) => db.run("INSERT OR REPLACE INTO workflow_files VALUES (?, ?, ?)", (server.0, &name, hash))?,
            None => db.run("DELETE FROM workflow_files WHERE server = ? AND name = ?", (server.0, &name))?,
        };
        let (revision, current) = head(db, &name)?.unwrap_or_default();
        if now != before && now != current && (now.is_some() || before == current) {
            db.run("INSERT INTO workflow_revisions VALUES (?, ?, ?)", (name, revision + 1, now))?;
        }
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Definition {
    Saved {
        revision: u64,
        hash: Hash,
    },
    /// Sent with the run.
    Source(String),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Begin {
    pub run: String,
    pub workflow: String,
    pub definition: Definition,
    pub owner: MemberId,
    pub steps_total: usize,
    pub setup: Setup,
}

impl Change for Begin {
    const KIND: &'static str = "workflow.begin";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        let (revision, hash) = match &self.definition {
            Definition::Saved { revision, hash } => (Some(*revision), *hash),
            Definition::Source(source) => (None, keep_source(db, source)?),
        };
        let sql = "INSERT INTO runs (id, workflow, revision, hash, owner, epoch, entries, steps_completed, steps_total, started)
                   VALUES (?, ?, ?, ?, ?, 1, 1, 0, ?, ?)";
        db.run(sql, (&self.run, self.workflow, revision, hash, self.owner, self.steps_total, self.setup.time))?;
        db.run(ADD_TO_JOURNAL, (cursor(db, &self.run)?.run, 0, self.setup.time, codec::encode(&self.setup)?)).map(drop)
    }
}

const ADD_TO_JOURNAL: &str = "INSERT INTO run_journal VALUES (?, ?, ?, ?)";

/// An owner's right to write a run's next entry.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Cursor {
    run: u64,
    pub epoch: u64,
    position: u64,
}

pub(crate) fn no_such_run(id: &str) -> construct_base::Fault {
    fault!(NotFound, "there is no run `{}`; `construct workflow runs` lists them", text::shorten(id, 80))
}

fn cursor(db: Db<'_>, id: &str) -> DbResult<Cursor> {
    let row = db.row("SELECT seq, epoch, entries FROM runs WHERE id = ?", [id])?;
    Ok(row.map(|(run, epoch, position)| Cursor { run, epoch, position }).ok_or_else(|| no_such_run(id))?)
}

/// The events of one commit, and what they mean for the list of runs.
#[derive(Serialize, Deserialize)]
pub(crate) struct Entry {
    pub events: ByteBuf,
    pub time: u64,
    pub steps_completed: usize,
    pub ending: Option<Ending>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub cursor: Cursor,
    pub entry: Entry,
}

impl Change for Record {
    const KIND: &'static str = "workflow.record";
    type Reply = Cursor;

    fn apply(self, db: Db<'_>) -> DbResult<Cursor> {
        let (Cursor { run, epoch, position }, Entry { events, time, steps_completed, ending }) =
            (self.cursor, self.entry);
        let sql =
            "UPDATE runs SET entries = entries + 1, steps_completed = ? WHERE seq = ? AND epoch = ? AND entries = ?";
        if db.run(sql, (steps_completed, run, epoch, position))? == 0 {
            return Err(fault!(Conflict, "the run has a newer owner").into());
        }
        db.run(ADD_TO_JOURNAL, (run, position, time, events.as_slice()))?;
        if let Some(ending) = ending {
            db.run("UPDATE runs SET ended = ?, ending = ? WHERE seq = ?", (time, codec::encode(&ending)?, run))?;
        }
        Ok(Cursor { position: position + 1, ..self.cursor })
    }
}

/// The [`Record`] that shares a log entry with [`Begin`], before its owner has a cursor.
#[derive(Serialize, Deserialize)]
pub(crate) struct RecordFirst {
    pub run: String,
    pub entry: Entry,
}

impl Change for RecordFirst {
    const KIND: &'static str = "workflow.record_first";
    type Reply = Cursor;

    fn apply(self, db: Db<'_>) -> DbResult<Cursor> {
        Record { cursor: Cursor { epoch: 1, position: 1, ..cursor(db, &self.run)? }, entry: self.entry }.apply(db)
    }
}

/// Starts a new epoch under `owner`, unless the run has left `from` meanwhile. After it, no earlier life of the run can write.
#[derive(Serialize, Deserialize)]
pub(crate) struct Claim {
    pub run: String,
    pub from: MemberId,
    pub owner: MemberId,
}

impl Change for Claim {
    const KIND: &'static str = "workflow.claim";
    type Reply = Cursor;

    fn apply(self, db: Db<'_>) -> DbResult<Cursor> {
        let sql = "UPDATE runs SET epoch = epoch + 1, owner = ? WHERE id = ? AND owner = ?";
        let claimed = db.run(sql, (self.owner, &self.run, self.from))?;
        let cursor = cursor(db, &self.run)?;
        if claimed == 0 { Err(fault!(Conflict, "the run belongs to another server").into()) } else { Ok(cursor) }
    }
}

pub(crate) struct StoredRun {
    pub seq: u64,
    pub id: String,
    pub workflow: String,
    pub revision: Option<u64>,
    pub hash: Hash,
    pub owner: MemberId,
    pub steps_completed: usize,
    pub steps_total: usize,
    pub started: u64,
    pub ended: Option<u64>,
    pub ending: Option<Ending>,
}

/// `clauses` is one of our own, and takes two parameters.
pub(crate) fn runs(db: Db<'_>, clauses: &'static str, text: &str, limit: u32) -> DbResult<Vec<StoredRun>> {
    let columns = "seq, id, workflow, revision, hash, owner, steps_completed, steps_total, started, ended, ending";
    let rows = db.rows(&format!("SELECT {columns} FROM runs {clauses} ORDER BY seq DESC LIMIT ?2"), (text, limit))?;
    let stored = |(seq, id, workflow, revision, hash, owner, steps_completed, steps_total, started, ended, ending)| {
        let ending = Option::map(ending, |bytes: Vec<u8>| codec::decode(&bytes)).transpose()?;
        Ok(StoredRun { seq, id, workflow, revision, hash, owner, steps_completed, steps_total, started, ended, ending })
    };
    rows.into_iter().map(stored).collect()
}

pub(crate) fn run(db: Db<'_>, id: &str) -> DbResult<Option<StoredRun>> {
    Ok(runs(db, "WHERE id = ?1", id, 1)?.pop())
}
