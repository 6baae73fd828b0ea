//! What a turn stores: each reply that asks for tools, before they run, and how a chat's turn ended.

use construct_base::{Result, fault};
use construct_store::{Change, Db, DbResult, Module, Store};
use serde::{Deserialize, Serialize};

use crate::Usage;
use crate::model::ModelReply;

/// In the replica for a run's turns on a server, and in the node's own store for all others.
pub fn module() -> Module {
    const TABLES: &str = "
        CREATE TABLE turn_replies (turn TEXT, round INT, reply TEXT NOT NULL, PRIMARY KEY (turn, round));
        CREATE TABLE turns (
            id TEXT NOT NULL, time INT NOT NULL, who TEXT NOT NULL, message TEXT NOT NULL, reply TEXT NOT NULL,
            model TEXT NOT NULL, input_tokens INT NOT NULL, output_tokens INT NOT NULL);";
    Module::new("agent", &[TABLES]).change::<KeepReply>().change::<RecordTurn>()
}

const FIND_REPLY: &str = "SELECT reply FROM turn_replies WHERE turn = ? AND round = ?";

/// The first reply to a round stands. If two lives of a turn overlap, both then make the same calls.
#[derive(Serialize, Deserialize)]
struct KeepReply {
    turn: String,
    round: u32,
    reply: String,
}

impl Change for KeepReply {
    const KIND: &'static str = "agent.keep_reply";
    type Reply = String;

    fn apply(self, db: Db<'_>) -> DbResult<String> {
        if let Some(first) = db.value(FIND_REPLY, (&self.turn, self.round))? {
            return Ok(first);
        }
        db.run("INSERT INTO turn_replies VALUES (?, ?, ?)", (self.turn, self.round, &self.reply))?;
        Ok(self.reply)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RecordTurn {
    pub id: String,
    pub time: u64,
    pub who: String,
    pub message: String,
    pub reply: String,
    pub model: String,
    pub usage: Usage,
}

impl Change for RecordTurn {
    const KIND: &'static str = "agent.record_turn";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        let Self { id, time, who, message, reply, model, usage } = self;
        let row = (id, time, who, message, reply, model, usage.input_tokens, usage.output_tokens);
        db.run("INSERT INTO turns VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row).map(drop)
    }
}

fn unreadable(error: serde_json::Error) -> construct_base::Fault {
    fault!(Storage, "a model's reply cannot be stored or read: {error}")
}

pub(crate) fn find(store: &Store, turn: &str, round: u32) -> Result<Option<ModelReply>> {
    let stored: Option<String> = store.read(|db| db.value(FIND_REPLY, (turn, round)))?;
    stored.map(|reply| serde_json::from_str(&reply).map_err(unreadable)).transpose()
}

/// Returns the reply that stands, which is an earlier one if there was one.
pub(crate) async fn keep(store: &Store, turn: &str, round: u32, reply: &ModelReply) -> Result<ModelReply> {
    let keep = KeepReply { turn: turn.to_owned(), round, reply: serde_json::to_string(reply).map_err(unreadable)? };
    serde_json::from_str(&store.write(&keep).await?).map_err(unreadable)
}
