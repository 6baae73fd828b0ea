//! The one interface to every kind of board.

#[cfg(target_os = "linux")]
mod pi;
mod serial;
mod virtual_board;

use construct_base::{Fault, Result};
use construct_mesh::async_trait;
use construct_store::OwnStore;

use crate::spec::{BoardSpec, Connection};

/// What a board says without being asked.
pub(crate) enum Notice {
    /// It has restarted, and drives no pin.
    Reset,
    Lost(Fault),
}

/// A fault of kind `Invalid` or `Failed` is about the request. Any other means that the board is lost.
#[async_trait]
pub(crate) trait Driver: Send {
    fn pins(&self) -> Vec<u8>;

    /// The pins that it was already driving when it was opened, as far as it can tell.
    fn outputs(&self) -> Vec<(u8, bool)> {
        Vec::new()
    }

    /// Must leave an output driving.
    async fn read(&mut self, pin: u8) -> Result<bool>;

    /// Sets the level before the direction, so that the pin never shows the other level.
    async fn write(&mut self, pin: u8, high: bool) -> Result<()>;
}

pub(crate) async fn open(
    spec: &BoardSpec,
    store: &OwnStore,
    notify: impl Fn(Notice) + Send + 'static,
) -> Result<Box<dyn Driver>> {
    Ok(match &spec.connection {
        Connection::Serial { path, baud } => Box::new(serial::Serial::open(path, *baud, notify).await?),
        Connection::Virtual => Box::new(virtual_board::Virtual::open(&spec.name, store)?),
        #[cfg(target_os = "linux")]
        Connection::Pi => Box::new(pi::Pi::open()?),
        #[cfg(not(target_os = "linux"))]
        Connection::Pi => return Err(construct_base::fault!(Unavailable, "a Raspberry Pi's pins need Linux")),
    })
}
