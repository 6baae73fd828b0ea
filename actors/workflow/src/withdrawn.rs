//! Runs whose submitter was told that they failed to start, though their write may yet land.
//! They are noted in the node's own store, which needs no majority and outlasts a restart.

use construct_base::Result;
use construct_store::{Change, Db, DbResult, Module, OwnStore};
use serde::{Deserialize, Serialize};

pub fn module() -> Module {
    const TABLES: &str = "CREATE TABLE withdrawn_runs (run TEXT, submitted INT, PRIMARY KEY (run, submitted));";
    Module::new("withdrawn", &[TABLES]).change::<Withdrawal>().change::<Forget>()
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Withdrawal {
    pub run: String,
    /// Tells it from a later run that its caller gave the same id.
    pub submitted: u64,
}

impl Change for Withdrawal {
    const KIND: &'static str = "withdrawn.add";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("INSERT OR IGNORE INTO withdrawn_runs VALUES (?, ?)", (self.run, self.submitted)).map(drop)
    }
}

/// For a run that has ended, or whose write can no longer land.
#[derive(Serialize, Deserialize)]
pub(crate) struct Forget(pub Withdrawal);

impl Change for Forget {
    const KIND: &'static str = "withdrawn.forget";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("DELETE FROM withdrawn_runs WHERE run = ? AND submitted = ?", (self.0.run, self.0.submitted)).map(drop)
    }
}

pub(crate) fn all(own: &OwnStore) -> Result<Vec<Withdrawal>> {
    let rows = own.read(|db| db.rows("SELECT run, submitted FROM withdrawn_runs", []))?;
    Ok(rows.into_iter().map(|(run, submitted)| Withdrawal { run, submitted }).collect())
}
