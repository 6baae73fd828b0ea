//! The serial protocol that hosts and boards share: one JSON object a line, one request at a time.
//!
//! ```text
//! > {"id":"7","cmd":"gpio_read","args":{"pin":4}}
//! < {"id":"7","ok":true,"result":"1"}
//! < {"id":"8","ok":false,"result":"","error":"Invalid pin 40"}
//! < {"event":"boot"}
//! ```
#![no_std]

extern crate alloc;

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::Deserialize;

pub const BAUD: u32 = 115_200;
/// The longest line in either direction, in bytes.
pub const MAX_LINE: usize = 255;

/// Every command is safe to repeat: a write sets a level, and never toggles one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    /// Answered with [`Capabilities`], as JSON text.
    Capabilities,
    /// Answered with `0` or `1`.
    Read { pin: u8 },
    /// Answered with `done`.
    Write { pin: u8, high: bool },
}

/// Displays as its line, without the line's end. It has no spaces, which some boards cannot take.
#[derive(Debug, Clone, Copy)]
pub struct Request {
    pub id: u32,
    pub command: Command,
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r#"{{"id":"{}","cmd":"#, self.id)?;
        match self.command {
            Command::Capabilities => f.write_str(r#""capabilities","args":{}}"#),
            Command::Read { pin } => write!(f, r#""gpio_read","args":{{"pin":{pin}}}}}"#),
            Command::Write { pin, high } => {
                write!(f, r#""gpio_write","args":{{"pin":{pin},"value":{}}}}}"#, u8::from(high))
            }
        }
    }
}

/// A line from a board.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(untagged)]
pub enum Line {
    Reply(Reply),
    Event { event: Event },
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Reply {
    pub id: String,
    pub ok: bool,
    pub result: String,
    pub error: Option<String>,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// The board has started, and every pin is an input.
    Boot,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Capabilities {
    /// The pins that may be read and written.
    pub gpio: Vec<u8>,
    /// From 1, reading an output leaves it driving. Boards that predate the field release the pin.
    #[serde(default)]
    pub protocol: u8,
}

#[cfg(test)]
mod tests {
    use alloc::string::ToString;

    use super::*;

    #[test]
    fn requests_are_compact_json() {
        let line = |command| Request { id: 7, command }.to_string();
        assert_eq!(line(Command::Capabilities), r#"{"id":"7","cmd":"capabilities","args":{}}"#);
        assert_eq!(line(Command::Read { pin: 4 }), r#"{"id":"7","cmd":"gpio_read","args":{"pin":4}}"#);
        assert_eq!(
            line(Command::Write { pin: 13, high: true }),
            r#"{"id":"7","cmd":"gpio_write","args":{"pin":13,"value":1}}"#
        );
    }

    #[test]
    fn events_and_replies_are_told_apart() {
        let parse = |line| serde_json::from_str::<Line>(line).ok();
        assert_eq!(parse("{\"event\":\"boot\"}\r\n"), Some(Line::Event { event: Event::Boot }));
        let reply = Reply { id: "7".into(), ok: true, result: "1".into(), error: None };
        assert_eq!(parse(r#"{"id":"7","ok":true,"result":"1"}"#), Some(Line::Reply(reply)));
        assert_eq!(parse(r#"{"id":"7"}"#), None);
    }
}
