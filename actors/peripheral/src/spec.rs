//! Which boards a node has: those that were added, in its own store, and those in config.toml.

use std::collections::BTreeMap;

use construct_base::{Result, codec, fault, text};
use construct_store::{Change, Db, DbResult, Module};
use serde::{Deserialize, Serialize};

/// Stored by position: only append.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Connection {
    Serial { path: String, baud: u32 },
    Pi,
    Virtual,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct BoardSpec {
    pub name: String,
    /// The kind of board, as the user wrote it.
    pub board: String,
    pub connection: Connection,
}

const SERIAL_BOARDS: [&str; 2] = ["arduino-uno", "serial"];
const PI_BOARDS: [&str; 3] = ["rpi", "rpi-gpio", "raspberry-pi"];

impl BoardSpec {
    pub fn new(board: &str, name: Option<&str>, path: Option<&str>, baud: Option<u32>) -> Result<Self> {
        let board = board.to_ascii_lowercase();
        let connection = match (board.as_str(), path.filter(|path| *path != "native")) {
            (kind, Some(path)) if SERIAL_BOARDS.contains(&kind) => {
                Connection::Serial { path: path.to_owned(), baud: baud.unwrap_or(construct_protocol::BAUD) }
            }
            (kind, None) if SERIAL_BOARDS.contains(&kind) => {
                return Err(fault!(Invalid, "`{board}` needs the path of its serial port, such as /dev/ttyACM0"));
            }
            (kind, None) if PI_BOARDS.contains(&kind) => Connection::Pi,
            ("virtual", None) => Connection::Virtual,
            (kind, Some(_)) if kind == "virtual" || PI_BOARDS.contains(&kind) => {
                return Err(fault!(Invalid, "`{board}` takes no path"));
            }
            _ => {
                return Err(text::unknown(
                    "kind of board",
                    &board,
                    SERIAL_BOARDS.into_iter().chain(["rpi", "virtual"]),
                ));
            }
        };
        let name = name.unwrap_or(&board).to_owned();
        text::check_name("board name", &name)?;
        Ok(Self { name, board, connection })
    }

    pub fn path(&self) -> Option<&str> {
        match &self.connection {
            Connection::Serial { path, .. } => Some(path),
            Connection::Pi | Connection::Virtual => None,
        }
    }
}

/// `[peripherals]` in config.toml.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PeripheralSettings {
    /// Whether `boards` are used. Boards added by command are used regardless.
    enabled: bool,
    boards: Vec<Configured>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "BoardSettings")]
struct Configured(BoardSpec);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BoardSettings {
    board: String,
    name: Option<String>,
    path: Option<String>,
    baud: Option<u32>,
    /// Follows from `board`.
    #[serde(rename = "transport")]
    _transport: Option<Transport>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Transport {
    Serial,
    Native,
}

impl TryFrom<BoardSettings> for Configured {
    type Error = construct_base::Fault;

    fn try_from(BoardSettings { board, name, path, baud, .. }: BoardSettings) -> Result<Self> {
        BoardSpec::new(&board, name.as_deref(), path.as_deref(), baud).map(Self)
    }
}

impl PeripheralSettings {
    pub(crate) fn specs(&self) -> impl Iterator<Item = BoardSpec> {
        if !self.enabled && !self.boards.is_empty() {
            tracing::warn!("the boards in config.toml are not used without `enabled = true` under [peripherals]");
        }
        self.boards.iter().filter(|_| self.enabled).map(|board| board.0.clone())
    }
}

pub fn module() -> Module {
    const TABLES: &str = "
        CREATE TABLE boards (name TEXT PRIMARY KEY, spec BLOB NOT NULL) WITHOUT ROWID;
        CREATE TABLE virtual_pins (board TEXT, pin INT, high INT NOT NULL, PRIMARY KEY (board, pin)) WITHOUT ROWID;";
    Module::new("peripheral", &[TABLES]).change::<AddBoard>().change::<RemoveBoard>().change::<SetVirtualPin>()
}

pub(crate) fn stored(db: Db<'_>) -> DbResult<Vec<BoardSpec>> {
    let rows: Vec<(Vec<u8>,)> = db.rows("SELECT spec FROM boards ORDER BY name", [])?;
    Ok(rows.iter().map(|(spec,)| codec::decode(spec)).collect::<Result<_>>()?)
}

pub(crate) fn virtual_pins(db: Db<'_>, board: &str) -> DbResult<BTreeMap<u8, bool>> {
    Ok(db.rows("SELECT pin, high FROM virtual_pins WHERE board = ?", [board])?.into_iter().collect())
}

#[derive(Serialize, Deserialize)]
pub(crate) struct AddBoard(pub BoardSpec);

impl Change for AddBoard {
    const KIND: &'static str = "peripheral.add";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("INSERT INTO boards VALUES (?, ?)", (&self.0.name, codec::encode(&self.0)?)).map(drop)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RemoveBoard(pub String);

impl Change for RemoveBoard {
    const KIND: &'static str = "peripheral.remove";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("DELETE FROM virtual_pins WHERE board = ?", [&self.0])?;
        db.run("DELETE FROM boards WHERE name = ?", [&self.0]).map(drop)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct SetVirtualPin {
    pub board: String,
    pub pin: u8,
    pub high: bool,
}

impl Change for SetVirtualPin {
    const KIND: &'static str = "peripheral.set_virtual_pin";
    type Reply = ();

    fn apply(self, db: Db<'_>) -> DbResult<()> {
        db.run("INSERT OR REPLACE INTO virtual_pins VALUES (?, ?, ?)", (self.board, self.pin, self.high)).map(drop)
    }
}

#[test]
fn a_stored_board_is_frozen() {
    let stored = |board, path| {
        let spec = BoardSpec::new(board, Some("a"), path, Some(9)).unwrap();
        construct_store::Command::of(&AddBoard(spec)).unwrap().to_string()
    };
    assert_eq!(stored("serial", Some("p")), "peripheral.add/1/01610673657269616c00017009");
    assert_eq!(stored("rpi", None), "peripheral.add/1/01610372706901");
    assert_eq!(stored("virtual", None), "peripheral.add/1/0161077669727475616c02");
}
