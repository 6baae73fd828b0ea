//! The actor of a run: it commits what the machine decides, and then makes the calls.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use construct_base::time::now_ms;
use construct_base::{Fault, FaultKind, Result, codec, fault};
use construct_store::{Command, Replica};
use construct_supervise::{Address, Flow, Worker};
use construct_tool::{CALL_CANCEL, Call, Caller, CancelArgs, CancellationToken, Durable, Lease, Reply, Target};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::machine::MAX_RUNNING;
use super::{Event, Machine, RunResult, RunStatus};
use crate::Workflows;
use crate::language::{Action, Placement};
use crate::tables::{self, Begin, Claim, Cursor, Entry, Record};
use crate::withdrawn::{self, Withdrawal};

/// How far a run has come, for those who wait on it.
#[derive(Debug, Clone)]
pub(crate) enum Phase {
    Submitting,
    /// The store neither took nor refused it, and the submitter has been told that it failed.
    InDoubt(Fault),
    Running,
    /// It was never stored, or is no longer this node's.
    Lost(Fault),
    Ended(Arc<RunResult>),
}

pub(crate) enum Message {
    Finished(usize, Result<Reply>),
    /// See whether the run has to end, or there is more to decide.
    Review,
}

pub(crate) struct RunActor {
    pub id: String,
    pub workflows: Workflows,
    pub replica: Replica,
    /// Taken by the first life of a run that is not yet stored. Any other life claims it from the store.
    pub new: Mutex<Option<(Machine, Begin)>>,
    pub phase: watch::Sender<Phase>,
    /// Not a message, so that it outlasts a restart and is seen before any call is made.
    pub cancel_wanted: CancellationToken,
}

pub(crate) struct Active {
    name: String,
    machine: Machine,
    cursor: Cursor,
    deadline: Instant,
    /// Dropping these only stops waiting: a durable call runs on, and the next life attaches to it.
    waiting: JoinSet<()>,
    cancel: CancellationToken,
}

impl Drop for RunActor {
    fn drop(&mut self) {
        self.workflows.forget(&self.id, &self.phase);
    }
}

impl Worker for RunActor {
    type Message = Message;
    /// `None` once there is nothing to run.
    type State = Option<Active>;
    const MAILBOX: usize = 2 * MAX_RUNNING;

    async fn start(&self, me: &Address<Self>) -> Result<Option<Active>> {
        let new = self.new.lock().take();
        let opened = match new {
            Some((machine, begin)) => self.begin(machine, begin, me).await,
            None => self.resume(me).await,
        };
        me.send(Message::Review)?;
        let submitting = matches!(*self.phase.borrow(), Phase::Submitting);
        let mut run = match opened {
            Ok(run) => run,
            // The write may yet land: the next life finds out.
            Err(fault) if submitting && fault.kind == FaultKind::Interrupted => {
                self.phase.send_replace(Phase::InDoubt(fault.clone()));
                return Err(fault);
            }
            Err(fault) if submitting || matches!(fault.kind, FaultKind::NotFound | FaultKind::Conflict) => {
                self.phase.send_replace(Phase::Lost(fault));
                return Ok(None);
            }
            Err(fault) => return Err(fault),
        };
        self.phase.send_replace(Phase::Running);
        let (deadline, cancel_wanted, me) = (run.deadline, self.cancel_wanted.clone(), me.clone());
        run.waiting.spawn(async move {
            tokio::time::timeout_at(deadline, cancel_wanted.cancelled()).await.ok();
            deliver(&me, Message::Review);
        });
        Ok(Some(run))
    }

    async fn handle(&self, state: &mut Option<Active>, message: Message, me: &Address<Self>) -> Result<Flow> {
        let Some(run) = state else { return Ok(Flow::Finish) };
        let (machine, mut events) = (&mut run.machine, Vec::new());
        if let Message::Finished(step, result) = message {
            machine.settle(step, result, &mut events)?;
        }
        if let Some((status, why)) = self.reason_to_end(run) {
            run.machine.end(status, why, &mut events)?;
        }
        loop {
            run.machine.advance(self.workflows.mesh(), &mut events)?;
            if events.is_empty() {
                break;
            }
            let record = Record { cursor: run.cursor, entry: entry(&run.machine, &events)? };
            run.cursor = self.replica.write(&record).await?;
            self.act(run, &std::mem::take(&mut events), me)?;
        }
        let Some(ending) = run.machine.ending.clone() else { return Ok(Flow::Continue) };
        run.cancel.cancel();
        self.phase.send_replace(Phase::Ended(Arc::new(RunResult::new(&self.id, &run.name, ending))));
        Ok(Flow::Finish)
    }
}

/// The mailbox has room for every call's result, so this fails only if the actor is between
/// lives, and the next life asks again.
fn deliver(me: &Address<RunActor>, message: Message) {
    me.send(message).ok();
}

fn entry(machine: &Machine, events: &[Event]) -> Result<Entry> {
    let (events, ending) = (codec::encode(events)?.into(), machine.ending.clone());
    Ok(Entry { events, time: now_ms(), steps_completed: machine.completed, ending })
}

impl Active {
    /// The calls stop as soon as a cancel is wanted, without waiting for the store.
    fn new(name: String, machine: Machine, cursor: Cursor, cancel_wanted: &CancellationToken) -> Self {
        let age = Duration::from_millis(now_ms().saturating_sub(machine.setup.time));
        let deadline = Instant::now() + machine.workflow.max_total_time.saturating_sub(age);
        Self { name, machine, cursor, deadline, waiting: JoinSet::new(), cancel: cancel_wanted.child_token() }
    }
}

impl RunActor {
    fn reason_to_end(&self, Active { machine, deadline, .. }: &Active) -> Option<(RunStatus, String)> {
        match machine.ending.as_ref().map(|ending| ending.status) {
            None | Some(RunStatus::Paused) if self.cancel_wanted.is_cancelled() => {
                Some((RunStatus::Cancelled, "the run was cancelled".to_owned()))
            }
            None if Instant::now() >= *deadline => {
                let seconds = machine.workflow.max_total_time.as_secs_f64();
                Some((RunStatus::Failed, format!("the run took longer than its max_total_time of {seconds} s")))
            }
            _ => None,
        }
    }

    /// Stops what an earlier life left running. A node that is out of reach stops it at its deadline.
    async fn cancel_earlier_calls(&self, machine: &Machine) {
        let (router, args) = (self.workflows.router(), &CancelArgs { prefix: format!("{}/", self.id) });
        let nodes: BTreeSet<_> = machine.steps.iter().filter_map(|step| Some(step.call.as_ref()?.node)).collect();
        let cancelling = nodes.into_iter().map(|node| async move {
            let (target, caller) = (node.map_or(Target::Here, Target::Key), router.caller(format!("run:{}", self.id)));
            if let Err(fault) = router.ask(&target, &CALL_CANCEL, args, caller).await {
                tracing::warn!("run {} has ended, but a step of it may still be running: {fault}", self.id);
            }
        });
        futures_util::future::join_all(cancelling.collect::<Vec<_>>()).await;
    }

    /// Stores the run and the start of its first steps as one log entry.
    async fn begin(&self, mut machine: Machine, begin: Begin, me: &Address<Self>) -> Result<Active> {
        let mut events = Vec::new();
        machine.advance(self.workflows.mesh(), &mut events)?;
        let first = tables::RecordFirst { run: self.id.clone(), entry: entry(&machine, &events)? };
        let cursor = match self.replica.write_after(vec![Command::of(&begin)?], &first).await {
            Err(fault) if fault.kind == FaultKind::Interrupted => return Err(self.withdraw(&machine, fault).await),
            written => written?,
        };
        let mut run = Active::new(begin.workflow, machine, cursor, &self.cancel_wanted);
        self.act(&mut run, &events, me).map(|()| run)
    }

    fn withdrawal(&self, machine: &Machine) -> Withdrawal {
        Withdrawal { run: self.id.clone(), submitted: machine.setup.time }
    }

    /// Sees to it that a run which is reported as failed never acts.
    async fn withdraw(&self, machine: &Machine, why: Fault) -> Fault {
        self.cancel_wanted.cancel();
        match self.workflows.own().write(&self.withdrawal(machine)).await {
            Ok(()) => why.within("the run is being withdrawn"),
            Err(fault) => why.within(format!("run {} may yet start if this server restarts ({fault})", self.id)),
        }
    }

    /// A new epoch fences off every earlier life, and orders this one after all that they wrote.
    async fn resume(&self, me: &Address<Self>) -> Result<Active> {
        let mesh = self.workflows.mesh();
        let owner = mesh.me().id;
        let cursor = self.replica.write(&Claim { run: self.id.clone(), from: owner, owner }).await?;
        let (stored, machine) = self.workflows.replay(&self.replica, &self.id)?;
        if withdrawn::all(self.workflows.own())?.contains(&self.withdrawal(&machine)) {
            self.cancel_wanted.cancel();
        }
        let mut run = Active::new(stored.workflow, machine, cursor, &self.cancel_wanted);
        // A run that is over, cancelled or long overdue must not switch anything now.
        if run.machine.ending.is_some() || self.reason_to_end(&run).is_some() {
            self.cancel_earlier_calls(&run.machine).await;
            return Ok(run);
        }
        // Just after a start, no other node's labels are known yet.
        if run.machine.workflow.steps.iter().any(|step| matches!(step.placement, Placement::Labelled(_))) {
            let roster = mesh.roster();
            let others = roster.members.iter().filter(|member| member.key != mesh.key());
            futures_util::future::join_all(others.map(|member| mesh.reach(member))).await;
        }
        for step in 0..run.machine.steps.len() {
            self.call(&mut run, step, true, me)?;
        }
        Ok(run)
    }

    fn act(&self, run: &mut Active, committed: &[Event], me: &Address<Self>) -> Result<()> {
        while run.waiting.try_join_next().is_some() {}
        for event in committed {
            if let Event::Started { step, .. } = event {
                self.call(run, *step, false, me)?;
            }
        }
        Ok(())
    }

    /// Makes the call of a step that is running, and of no other.
    fn call(&self, run: &mut Active, index: usize, resumed: bool, me: &Address<Self>) -> Result<()> {
        let Machine { workflow, steps, setup, .. } = &run.machine;
        let (step, attempt, router) = (&workflow.steps[index], steps[index].attempts, self.workflows.router().clone());
        let Some(planned) = &steps[index].call else { return Ok(()) };
        let args = serde_json::from_str(&planned.args).map_err(|error| fault!(Storage, "stored arguments: {error}"))?;
        let who = format!("run:{}", self.id);
        let durable = Durable {
            id: format!("{}/{}/{attempt}", self.id, step.id),
            lease: Some(Lease { actor: who.clone(), epoch: run.cursor.epoch }),
            resumed,
            idempotent: step.idempotent
                || matches!(&step.action, Action::Agent { tools: Some(tools), .. } if tools.is_empty()),
        };
        let origin = if setup.saved { router.mesh().key() } else { setup.submitted_on };
        let call = Call::new(&planned.tool, args, Caller { origin, ..router.caller(who) });
        let call = Call { timeout: step.timeout, durable: Some(durable), cancel: run.cancel.clone(), ..call };
        let (target, me) = (planned.node.map_or(Target::Here, Target::Key), me.clone());
        let delay = (attempt > 1).then_some(step.retry_delay);
        run.waiting.spawn(async move {
            if let Some(delay) = delay {
                tokio::time::sleep(delay).await;
            }
            deliver(&me, Message::Finished(index, router.call(&target, call).await));
        });
        Ok(())
    }
}
