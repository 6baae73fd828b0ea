//! What a node remembers of its cluster in its own store, so that it can start with no quorum.

use construct_base::codec;
use construct_mesh::{AddressBook, Roster};
use construct_store::{Change, Db, DbResult, Module};
use serde::{Deserialize, Serialize};

pub fn module() -> Module {
    const TABLES: &str = "
        CREATE TABLE membership (boots INT NOT NULL, remembered BLOB, replica TEXT);
        INSERT INTO membership VALUES (0, NULL, NULL);";
    Module::new("membership", &[TABLES]).change::<Remembered>().change::<CountBoot>().change::<NoteReplica>()
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Remembered {
    pub roster: Roster,
    pub addresses: AddressBook,
}

pub(crate) fn load(db: Db<'_>) -> DbResult<Option<Remembered>> {
    let bytes = db.value::<Option<Vec<u8>>>("SELECT remembered FROM membership", [])?.flatten();
    Ok(bytes.map(|bytes| codec::decode(&bytes)).transpose()?)
}

impl Change for Remembered {
    const KIND: &'static str = "membership.remember";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("UPDATE membership SET remembered = ?", [codec::encode(&self)?]).map(drop)
    }
}

/// Numbers the daemon's starts. The clock cannot: a Pi may boot in 1970.
#[derive(Serialize, Deserialize)]
pub(crate) struct CountBoot;

impl Change for CountBoot {
    const KIND: &'static str = "membership.boot";
    type Reply = u64;

    fn apply(self, db: Db<'_>) -> DbResult<u64> {
        Ok(db.value("UPDATE membership SET boots = boots + 1 RETURNING boots", [])?.unwrap_or_default())
    }
}

/// The name of the replica that this node has made, so that its loss is noticed.
#[derive(Serialize, Deserialize)]
pub(crate) struct NoteReplica(pub String);

impl Change for NoteReplica {
    const KIND: &'static str = "membership.replica";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("UPDATE membership SET replica = ?", [self.0]).map(drop)
    }
}

pub(crate) fn has_made(db: Db<'_>, replica: &str) -> DbResult<bool> {
    Ok(db.value::<u8>("SELECT 1 FROM membership WHERE replica = ?", [replica])?.is_some())
}

#[test]
fn what_is_remembered_is_frozen() {
    let roster = Roster { cluster: "c".into(), version: 2, members: Vec::new() };
    let addresses = [(construct_mesh::NodeKey([0xaa; 32]), vec![([10, 0, 0, 1], 7).into()])].into();
    let frozen = construct_store::Command::of(&Remembered { roster, addresses }).unwrap().to_string();
    assert_eq!(frozen.replace(&"aa".repeat(32), "K"), "membership.remember/1/0163020001K01000a00000107");
}
