//! Starts workers, and starts them again when they fail.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use construct_base::{Result, fault};
use parking_lot::Mutex;
use ractor::{Actor, ActorCell, ActorId, ActorProcessingErr, ActorRef, ActorRuntime, SupervisionEvent};
use tokio::time::Instant;

use crate::address::{Envelope, Vitals};
use crate::shell::Shell;
use crate::tree::Changes;
use crate::{ActorReport, ActorState, Address, GroupReport, Worker};

const FIRST_DELAY: Duration = Duration::from_millis(100);
/// Short enough that a board which is plugged back in seems to return at once.
const LONGEST_DELAY: Duration = Duration::from_secs(2);
/// A life this long wipes the slate.
const STABLE_AFTER: Duration = Duration::from_secs(30);
/// A report lists this many workers of a kind, and counts the rest.
const MAX_REPORTED: usize = 50;

type Launch = Box<dyn Fn(ActorCell) -> Result<ActorRef<Envelope>> + Send>;

struct Child {
    vitals: Arc<Vitals>,
    launch: Launch,
    launched: Instant,
    failures: u32,
    max_failures: u32,
}

/// Children by the id of their latest life. One that waits to restart keeps its old id.
type Children = Arc<Mutex<HashMap<ActorId, Child>>>;

#[derive(Clone)]
pub struct Supervisor {
    name: &'static str,
    actor: ActorRef<Review>,
    children: Children,
    changes: Changes,
}

impl Supervisor {
    pub(crate) async fn start(name: &'static str, changes: Changes) -> Result<Self> {
        let children = Children::default();
        let overseer = Overseer { children: children.clone(), changes: changes.clone() };
        // ractor's names are process-wide, so no actor is given one.
        let (actor, _) = Actor::spawn(None, overseer, ())
            .await
            .map_err(|error| fault!(Failed, "cannot start the supervisor of {name}: {error}"))?;
        Ok(Self { name, actor, children, changes })
    }

    /// Starts a worker. Its address takes messages at once.
    pub fn spawn<W: Worker>(&self, name: String, worker: W) -> Result<Address<W>> {
        let address = Address::new(name, self.actor.clone());
        let (worker, theirs, changes) = (Arc::new(worker), address.clone(), self.changes.clone());
        let launch = Box::new(move |supervisor| {
            let shell = Shell { worker: worker.clone(), address: theirs.clone(), changes: changes.clone() };
            match ActorRuntime::spawn_linked_instant(None, shell, (), supervisor) {
                Ok((actor, _)) => Ok(actor),
                Err(error) => Err(fault!(Failed, "cannot start {}: {error}", theirs.vitals.name)),
            }
        });
        let vitals = address.vitals.clone();
        let child = Child { vitals, launch, launched: Instant::now(), failures: 0, max_failures: W::MAX_FAILURES };
        launch_child(&mut self.children.lock(), child, self.actor.get_cell())?;
        self.changes.notify();
        Ok(address)
    }

    /// Ends every worker for good.
    pub fn stop_all(&self) {
        for child in self.children.lock().values() {
            child.vitals.stop();
        }
    }

    pub(crate) fn report(&self) -> GroupReport {
        let children = self.children.lock();
        let mut actors: Vec<ActorReport> = children.values().map(Child::report).collect();
        // The troubled ones first, so that the cut never hides them.
        actors.sort_by(|a, b| b.restarts.cmp(&a.restarts).then_with(|| a.name.cmp(&b.name)));
        actors.truncate(MAX_REPORTED);
        GroupReport { name: self.name.to_owned(), count: children.len(), actors }
    }
}

impl Child {
    fn report(&self) -> ActorReport {
        let status = self.vitals.status.lock();
        ActorReport {
            name: self.vitals.name.clone(),
            state: status.state,
            restarts: status.restarts,
            last_error: status.last_error.clone(),
            mailbox: self.vitals.waiting.load(Ordering::Relaxed),
        }
    }
}

/// Both locks are held throughout, so the new life can neither fail nor send before it is known.
fn launch_child(children: &mut HashMap<ActorId, Child>, mut child: Child, supervisor: ActorCell) -> Result<()> {
    let mut status = child.vitals.status.lock();
    if status.state == ActorState::Stopped {
        return Ok(());
    }
    let actor = (child.launch)(supervisor)?;
    let id = actor.get_id();
    (status.state, status.actor) = (ActorState::Starting, Some(actor));
    drop(status);
    child.launched = Instant::now();
    children.insert(id, child);
    Ok(())
}

/// Starts the next life of a child, or forgets it if it was stopped.
pub(crate) struct Review(pub ActorId);

/// The supervising actor. It never waits on a child.
struct Overseer {
    children: Children,
    changes: Changes,
}

impl Overseer {
    /// How long to wait before the next life, if there is to be one.
    fn note_failure(&self, id: ActorId, error: String) -> Option<Duration> {
        let mut children = self.children.lock();
        let child = children.get_mut(&id)?;
        child.failures = if child.launched.elapsed() > STABLE_AFTER { 1 } else { child.failures.saturating_add(1) };
        let mut status = child.vitals.status.lock();
        // An unplugged board fails every few seconds for days: say so once.
        if child.failures == 1 {
            tracing::warn!("{} stopped, and will be started again: {error}", child.vitals.name);
        }
        (status.last_error, status.actor) = (Some(error), None);
        if status.state == ActorState::Stopped || child.failures >= child.max_failures {
            return None;
        }
        status.state = ActorState::Restarting;
        status.restarts = status.restarts.saturating_add(1);
        Some(FIRST_DELAY.saturating_mul(2u32.saturating_pow(child.failures - 1)).min(LONGEST_DELAY))
    }

    fn forget(&self, id: ActorId) {
        let child = self.children.lock().remove(&id);
        if let Some(child) = child {
            child.vitals.stop();
        }
    }
}

impl Actor for Overseer {
    type Msg = Review;
    type State = ();
    type Arguments = ();

    async fn pre_start(&self, _: ActorRef<Review>, (): ()) -> Result<(), ActorProcessingErr> {
        Ok(())
    }

    async fn handle(&self, me: ActorRef<Review>, Review(id): Review, (): &mut ()) -> Result<(), ActorProcessingErr> {
        let mut children = self.children.lock();
        if let Some(child) = children.remove(&id)
            && let Err(fault) = launch_child(&mut children, child, me.get_cell())
        {
            tracing::error!("{fault}");
        }
        self.changes.notify();
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        me: ActorRef<Review>,
        event: SupervisionEvent,
        (): &mut (),
    ) -> Result<(), ActorProcessingErr> {
        match event {
            SupervisionEvent::ActorFailed(cell, error) => {
                let id = cell.get_id();
                match self.note_failure(id, error.to_string()) {
                    Some(delay) => drop(me.send_after(delay, move || Review(id))),
                    None => self.forget(id),
                }
            }
            SupervisionEvent::ActorTerminated(cell, ..) => self.forget(cell.get_id()),
            _ => return Ok(()),
        }
        self.changes.notify();
        Ok(())
    }
}
