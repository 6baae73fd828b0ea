//! A handle to a worker that stays valid across its restarts.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use construct_base::{Fault, Result, fault};
use parking_lot::Mutex;
use ractor::ActorRef;
use tokio::sync::oneshot;

use crate::supervisor::Review;
use crate::{ActorState, Worker};

/// The part of a worker that its supervisor and the tree look at.
pub(crate) struct Vitals {
    pub name: String,
    pub waiting: AtomicUsize,
    pub status: Mutex<Status>,
    supervisor: ActorRef<Review>,
}

pub(crate) struct Status {
    pub state: ActorState,
    pub restarts: u32,
    pub last_error: Option<String>,
    pub actor: Option<ActorRef<Envelope>>,
}

/// A message and its place in the mailbox, which is given back however the message ends.
pub(crate) struct Envelope {
    pub message: Box<dyn std::any::Any + Send>,
    pub place: Place,
}

pub(crate) struct Place(Arc<Vitals>);

impl Drop for Place {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Ordering::Relaxed);
    }
}

pub struct Address<W> {
    pub(crate) vitals: Arc<Vitals>,
    worker: std::marker::PhantomData<fn(W)>,
}

impl<W> Clone for Address<W> {
    fn clone(&self) -> Self {
        Self { vitals: self.vitals.clone(), worker: self.worker }
    }
}

impl<W: Worker> Address<W> {
    pub(crate) fn new(name: String, supervisor: ActorRef<Review>) -> Self {
        let status = Status { state: ActorState::Starting, restarts: 0, last_error: None, actor: None };
        let vitals = Vitals { name, waiting: AtomicUsize::new(0), status: Mutex::new(status), supervisor };
        Self { vitals: Arc::new(vitals), worker: std::marker::PhantomData }
    }

    /// Queues a message. It never waits: a full mailbox or a worker that is down is a fault.
    pub fn send(&self, message: W::Message) -> Result<()> {
        let ahead = self.vitals.waiting.fetch_add(1, Ordering::Relaxed);
        let place = Place(self.vitals.clone());
        if ahead >= W::MAILBOX {
            return Err(fault!(Busy, "{} has {ahead} requests waiting; try again shortly", self.vitals.name));
        }
        let actor = self.vitals.status.lock().actor.clone();
        match actor.map(|actor| actor.send_message(Envelope { message: Box::new(message), place })) {
            Some(Ok(())) => Ok(()),
            _ => Err(self.down()),
        }
    }

    /// Sends a message that carries its reply channel, and waits for the reply.
    pub async fn ask<T>(&self, message: impl FnOnce(oneshot::Sender<Result<T>>) -> W::Message) -> Result<T> {
        let (reply, replied) = oneshot::channel();
        self.send(message(reply))?;
        replied.await.map_err(|_| self.down())?
    }

    /// Ends the worker at its next await, for good.
    pub fn stop(&self) {
        self.vitals.stop();
    }

    /// Ends the worker, and waits until it has let go of what it held.
    pub async fn stop_and_wait(&self) {
        if let Some(actor) = self.vitals.stop() {
            // Waiting fails only on a timeout, and there is none.
            actor.wait(None).await.ok();
        }
    }

    /// The worker's state, and the error that last brought it down.
    pub fn health(&self) -> (ActorState, Option<String>) {
        let status = self.vitals.status.lock();
        (status.state, status.last_error.clone())
    }

    fn down(&self) -> Fault {
        match self.health() {
            (_, Some(error)) => fault!(Unavailable, "{} is unavailable: {error}", self.vitals.name),
            (_, None) => fault!(Unavailable, "{} has stopped", self.vitals.name),
        }
    }
}

impl Vitals {
    pub fn stop(&self) -> Option<ActorRef<Envelope>> {
        let mut status = self.status.lock();
        let was = std::mem::replace(&mut status.state, ActorState::Stopped);
        let actor = status.actor.take()?;
        actor.kill();
        if was == ActorState::Starting {
            // ractor does not report an actor that is killed before it has been linked.
            self.supervisor.send_message(Review(actor.get_id())).ok();
        }
        Some(actor)
    }
}
