//! The actor that owns one board.

use std::sync::Arc;

use construct_base::{Fault, FaultKind, Result, fault};
use construct_store::OwnStore;
use construct_supervise::{Address, Flow, Worker};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{oneshot, watch};
use utoipa::ToSchema;

use crate::driver::{self, Driver, Notice};
use crate::spec::BoardSpec;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PinMode {
    /// Neither read nor written since the board was opened.
    Unused,
    Input,
    Output,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PinView {
    pub pin: u8,
    pub mode: PinMode,
    /// What an output drives, or what an input showed when it was last read.
    pub value: Option<u8>,
}

pub(crate) enum Message {
    /// Answered once the board is open.
    Check(oneshot::Sender<Result<()>>),
    /// Writes `Some` level, or reads. Answered with the pin's level.
    Pin(u32, Option<bool>, oneshot::Sender<Result<bool>>),
    Notice(Notice),
}

pub(crate) struct Board {
    pub spec: BoardSpec,
    pub store: OwnStore,
    pub pins: Arc<Mutex<Vec<PinView>>>,
    pub changes: watch::Sender<()>,
}

impl Board {
    fn show(&self, driver: &dyn Driver, outputs: &[(u8, bool)]) {
        let view = |pin| match outputs.iter().find(|(output, _)| *output == pin) {
            Some((_, high)) => PinView { pin, mode: PinMode::Output, value: Some((*high).into()) },
            None => PinView { pin, mode: PinMode::Unused, value: None },
        };
        *self.pins.lock() = driver.pins().into_iter().map(view).collect();
        self.changes.send_replace(());
    }

    async fn use_pin(&self, driver: &mut dyn Driver, number: u32, write: Option<bool>) -> Result<bool> {
        let known = self.pins.lock().iter().map(|view| view.pin).find(|pin| u32::from(*pin) == number);
        let pin = known.ok_or_else(|| self.no_such_pin(number, &driver.pins()))?;
        let high = match write {
            Some(high) => driver.write(pin, high).await.map(|()| high)?,
            None => driver.read(pin).await?,
        };
        if let Some(view) = self.pins.lock().iter_mut().find(|view| view.pin == pin) {
            view.mode = if write.is_some() || view.mode == PinMode::Output { PinMode::Output } else { PinMode::Input };
            view.value = Some(high.into());
        }
        self.changes.send_replace(());
        Ok(high)
    }

    fn no_such_pin(&self, number: u32, pins: &[u8]) -> Fault {
        let runs = pins.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run.iter().map(u8::to_string).collect(),
        });
        let (name, pins) = (&self.spec.name, runs.collect::<Vec<_>>().join(", "));
        fault!(Invalid, "board `{name}` has no usable pin {number}; its pins are {pins}")
    }
}

impl Worker for Board {
    type Message = Message;
    type State = Box<dyn Driver>;
    const MAILBOX: usize = 256;

    async fn start(&self, me: &Address<Self>) -> Result<Box<dyn Driver>> {
        let me = me.clone();
        // If the mailbox is full of requests, the next of them finds out what happened.
        let driver =
            driver::open(&self.spec, &self.store, move |notice| drop(me.send(Message::Notice(notice)))).await?;
        self.show(&*driver, &driver.outputs());
        Ok(driver)
    }

    async fn handle(&self, driver: &mut Box<dyn Driver>, message: Message, _: &Address<Self>) -> Result<Flow> {
        match message {
            Message::Check(reply) => drop(reply.send(Ok(()))),
            // Its caller has been told of a timeout or has cancelled, so the pin must not move now.
            Message::Pin(.., reply) if reply.is_closed() => {}
            Message::Pin(number, write, reply) => {
                let result = self.use_pin(&mut **driver, number, write).await;
                reply.send(result.clone()).ok();
                if let Err(fault) = result
                    && !matches!(fault.kind, FaultKind::Invalid | FaultKind::Failed)
                {
                    return Err(fault);
                }
            }
            Message::Notice(Notice::Reset) => {
                tracing::warn!("board `{}` was reset, and its outputs are off", self.spec.name);
                self.show(&**driver, &[]);
            }
            Message::Notice(Notice::Lost(fault)) => return Err(fault),
        }
        Ok(Flow::Continue)
    }
}
