//! A board on a serial port that speaks the protocol in `firmware/protocol`.
//!
//! The port is opened once and kept, because opening it resets an Arduino.

use std::collections::BTreeMap;
use std::time::Duration;

use construct_base::{Fault, Result, fault, text};
use construct_mesh::async_trait;
use construct_protocol::{Capabilities, Command, Event, Line, MAX_LINE, Reply, Request};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, ReadHalf, WriteHalf};
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_serial::{SerialPortBuilderExt, SerialStream};
use tokio_util::task::AbortOnDropHandle;

use super::{Driver, Notice};

const REPLY_TIMEOUT: Duration = Duration::from_secs(1);
/// Noise may eat a line, and every command is safe to repeat.
const TRIES: u32 = 3;
/// An Uno sits in its bootloader for up to two seconds after the port opens.
const HANDSHAKE_TRIES: u32 = 5;

type Reader = BufReader<ReadHalf<SerialStream>>;

pub(super) struct Serial {
    writer: WriteHalf<SerialStream>,
    replies: mpsc::Receiver<Reply>,
    last_id: u32,
    capabilities: Capabilities,
    /// What was written to a board on which a read would release the pin.
    written: BTreeMap<u8, bool>,
    _listener: AbortOnDropHandle<()>,
}

fn unplugged(error: impl std::fmt::Display) -> Fault {
    fault!(Unavailable, "the serial port closed ({error}); check the cable")
}

impl Serial {
    pub async fn open(path: &str, baud: u32, notify: impl Fn(Notice) + Send + 'static) -> Result<Self> {
        let port = tokio_serial::new(path, baud).open_native_async().map_err(|error| {
            let fix = match error.kind() {
                tokio_serial::ErrorKind::Io(std::io::ErrorKind::PermissionDenied) => "add this user to group dialout",
                _ => "check the path, the cable, and that no other program has the port",
            };
            fault!(Unavailable, "cannot open {path}: {error}; {fix}")
        })?;
        let (reader, mut writer) = tokio::io::split(port);
        let mut reader = BufReader::new(reader);
        // Ids start anywhere, so that a reply left over from an earlier session matches none.
        let last_id = u16::from_le_bytes(construct_base::ids::random()).into();
        let capabilities = handshake(&mut reader, &mut writer, last_id).await.map_err(|fault| fault.within(path))?;
        let (sender, replies) = mpsc::channel(8);
        let _listener = AbortOnDropHandle::new(tokio::spawn(listen(reader, sender, notify)));
        Ok(Self { writer, replies, last_id, capabilities, written: BTreeMap::new(), _listener })
    }

    async fn ask(&mut self, command: Command) -> Result<String> {
        self.last_id = self.last_id.wrapping_add(1);
        let (request, id) = (Request { id: self.last_id, command }, self.last_id.to_string());
        while self.replies.try_recv().is_ok() {}
        for _ in 0..TRIES {
            let exchange = async {
                send(&mut self.writer, request).await?;
                loop {
                    match self.replies.recv().await.ok_or_else(|| unplugged("end of input"))? {
                        reply if reply.id == id => return result_of(reply),
                        _stale => {}
                    }
                }
            };
            if let Ok(result) = timeout(REPLY_TIMEOUT, exchange).await {
                return result;
            }
        }
        Err(fault!(Unavailable, "the board has stopped answering; check its cable and power"))
    }
}

#[async_trait]
impl Driver for Serial {
    fn pins(&self) -> Vec<u8> {
        self.capabilities.gpio.clone()
    }

    async fn read(&mut self, pin: u8) -> Result<bool> {
        if let Some(high) = self.written.get(&pin) {
            return Ok(*high);
        }
        match self.ask(Command::Read { pin }).await?.as_str() {
            "0" => Ok(false),
            "1" => Ok(true),
            other => Err(fault!(Failed, "the board answered a read with `{other}`")),
        }
    }

    async fn write(&mut self, pin: u8, high: bool) -> Result<()> {
        self.ask(Command::Write { pin, high }).await.map_err(|fault| match fault.kind {
            construct_base::FaultKind::Unavailable => fault!(Unknown, "{fault}; pin {pin} may or may not have changed"),
            _ => fault,
        })?;
        if self.capabilities.protocol == 0 {
            self.written.insert(pin, high);
        }
        Ok(())
    }
}

fn result_of(reply: Reply) -> Result<String> {
    if reply.ok {
        Ok(reply.result)
    } else {
        Err(fault!(Failed, "the board refused: {}", reply.error.unwrap_or_default()))
    }
}

async fn send(writer: &mut WriteHalf<SerialStream>, request: Request) -> Result<()> {
    writer.write_all(format!("{request}\n").as_bytes()).await.map_err(unplugged)
}

/// The next line that makes sense. Noise and over-long lines are passed over.
async fn next_line(reader: &mut Reader) -> Result<Line> {
    let mut bytes = Vec::new();
    loop {
        bytes.clear();
        if reader.take(4 * MAX_LINE as u64).read_until(b'\n', &mut bytes).await.map_err(unplugged)? == 0 {
            return Err(unplugged("end of input"));
        }
        if let Ok(line) = serde_json::from_slice(&bytes) {
            return Ok(line);
        }
    }
}

async fn handshake(reader: &mut Reader, writer: &mut WriteHalf<SerialStream>, id: u32) -> Result<Capabilities> {
    let request = Request { id, command: Command::Capabilities };
    for _ in 0..HANDSHAKE_TRIES {
        let exchange = async {
            send(writer, request).await?;
            loop {
                match next_line(reader).await? {
                    Line::Reply(reply) if reply.id == id.to_string() => return result_of(reply),
                    Line::Reply(_) => {}
                    Line::Event { event: Event::Boot } => send(writer, request).await?,
                }
            }
        };
        if let Ok(result) = timeout(REPLY_TIMEOUT, exchange).await {
            let json = result?;
            let unreadable = |_| fault!(Unavailable, "the board lists no pins: {}", text::shorten(&json, 80));
            return serde_json::from_str(&json).map_err(unreadable);
        }
    }
    Err(fault!(Unavailable, "no board answers; flash Construct's firmware (docs/hardware.md) and check the baud rate"))
}

async fn listen(mut reader: Reader, replies: mpsc::Sender<Reply>, notify: impl Fn(Notice)) {
    loop {
        match next_line(&mut reader).await {
            // The queue fills only with replies that nobody is waiting for.
            Ok(Line::Reply(reply)) => drop(replies.try_send(reply)),
            Ok(Line::Event { event: Event::Boot }) => notify(Notice::Reset),
            Err(fault) => return notify(Notice::Lost(fault)),
        }
    }
}
