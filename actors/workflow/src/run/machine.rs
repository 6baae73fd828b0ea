//! A run as a state machine. [`Machine::apply`] is the only way that it changes, live or on replay;
//! the other methods decide which events to apply, and hand them back to be committed.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use construct_base::{Fault, FaultKind, Result, fault, text};
use construct_tool::Reply;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::journal::{Ending, Event, Planned, RunStatus, Setup};
use super::plan::{self, Nodes, Plan};
use crate::language::{Action, Field, MAX_VALUE, Reference, Step, Workflow};

/// Steps of one run that may be under way at once.
pub(crate) const MAX_RUNNING: usize = 64;
const MAX_ERROR: usize = 20_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    #[default]
    Pending,
    Running,
    Completed,
    Failed,
    /// Its effect may or may not have happened.
    Unknown,
    /// The run ended first.
    Skipped,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct StepState {
    pub status: StepStatus,
    pub attempts: u32,
    /// While it runs.
    pub call: Option<Planned>,
    /// Where its latest call went, once it has made one.
    pub sent_to: Option<Option<construct_mesh::NodeKey>>,
    pub node: String,
    pub output: String,
    pub data: String,
    pub error: String,
    waiting_for: usize,
}

pub(crate) struct Machine {
    pub id: String,
    pub workflow: Arc<Workflow>,
    pub setup: Setup,
    pub steps: Vec<StepState>,
    pub completed: usize,
    pub ending: Option<Ending>,
    ready: BTreeSet<usize>,
    running: usize,
    /// The step that keeps the run from going on. It ends once the steps under way have.
    blocked_by: Option<usize>,
}

impl Machine {
    pub fn new(id: String, workflow: Arc<Workflow>, setup: Setup) -> Self {
        let state = |waiting_for| StepState { waiting_for, ..StepState::default() };
        let steps: Vec<_> = workflow.steps.iter().map(|step| state(step.depends_on.len())).collect();
        let ready = (0..steps.len()).filter(|step| steps[*step].waiting_for == 0).collect();
        Self { id, workflow, setup, steps, completed: 0, ending: None, ready, running: 0, blocked_by: None }
    }

    pub fn apply(&mut self, event: &Event) -> Result<()> {
        use StepStatus::{Completed, Failed, Pending, Running, Skipped, Unknown};
        let (index, status) = match event {
            Event::Started { step, .. } => (*step, Running),
            Event::Completed { step, .. } => (*step, Completed),
            Event::Failed { step, will_retry, .. } => (*step, if *will_retry { Pending } else { Failed }),
            Event::Unknown { step, .. } => (*step, Unknown),
            Event::Ended(ending) => {
                for step in self.steps.iter_mut().filter(|_| ending.status != RunStatus::Paused) {
                    match step.status {
                        Pending => step.status = Skipped,
                        Running => {
                            (step.status, step.error) =
                                (Failed, "the run ended while it was under way; it may have taken effect".to_owned())
                        }
                        _ => {}
                    }
                }
                self.ending = Some(ending.clone());
                return Ok(());
            }
        };
        let was_ready = self.ready.remove(&index);
        let step = self.steps.get_mut(index).filter(|step| was_ready || step.status == Running && status != Running);
        let step = step.ok_or_else(|| fault!(Storage, "run {}: step {index} cannot become {status:?} now", self.id))?;
        self.running = self.running + usize::from(status == Running) - usize::from(!was_ready);
        step.attempts += u32::from(was_ready);
        (step.status, step.call) = (status, None);
        match event {
            Event::Started { call, .. } => (step.sent_to, step.call) = (Some(call.node), Some(call.clone())),
            Event::Completed { node, output, data, .. } => {
                (step.node, step.output, step.data) = (node.clone(), output.clone(), data.clone());
                step.error.clear();
                self.completed += 1;
                for dependent in &self.workflow.steps[index].dependents {
                    self.steps[*dependent].waiting_for -= 1;
                    self.ready.extend((self.steps[*dependent].waiting_for == 0).then_some(dependent));
                }
            }
            Event::Failed { error, .. } | Event::Unknown { error, .. } => {
                step.error.clone_from(error);
                match status {
                    Pending => drop(self.ready.insert(index)),
                    // An unknown outcome needs a person more than a failure does.
                    Unknown => self.blocked_by = Some(index),
                    _ => drop(self.blocked_by.get_or_insert(index)),
                }
            }
            Event::Ended(_) => {}
        }
        Ok(())
    }

    fn emit(&mut self, event: Event, events: &mut Vec<Event>) -> Result<()> {
        self.apply(&event).map(|()| events.push(event))
    }

    /// Takes the result of a step's call.
    pub fn settle(&mut self, step: usize, result: Result<Reply>, events: &mut Vec<Event>) -> Result<()> {
        let event = match result.and_then(|reply| completion(step, reply)) {
            Ok(event) => event,
            Err(Fault { kind, message }) => {
                let error = text::shorten(&message, MAX_ERROR).into_owned();
                // The same request would be refused again, and a large output would be large again.
                let hopeless = matches!(kind, FaultKind::Invalid | FaultKind::TooLarge);
                let Step { retry, idempotent, .. } = self.workflow.steps[step];
                // An idempotent step gets one more try than it asks for, where the last is in doubt.
                let in_doubt = idempotent && matches!(kind, FaultKind::Unknown | FaultKind::Interrupted);
                let will_retry = self.steps[step].attempts <= retry + u32::from(in_doubt) && !hopeless;
                match kind {
                    FaultKind::Unknown if !(idempotent && will_retry) => Event::Unknown { step, error },
                    _ => Event::Failed { step, error, will_retry },
                }
            }
        };
        self.emit(event, events)
    }

    /// Ends the run from outside.
    pub fn end(&mut self, status: RunStatus, why: String, events: &mut Vec<Event>) -> Result<()> {
        self.emit(Event::Ended(Ending::of(status, Some(why))), events)
    }

    /// Starts what can start, or ends the run. It stops once it has about [`MAX_VALUE`] bytes to
    /// commit, so call it until it adds nothing.
    pub fn advance(&mut self, nodes: &dyn Nodes, events: &mut Vec<Event>) -> Result<()> {
        let mut size = 0;
        while self.ending.is_none() && size < MAX_VALUE {
            let next = self.ready.first().filter(|_| self.blocked_by.is_none() && self.running < MAX_RUNNING);
            let event = match next.map(|step| (*step, plan::plan(self, *step, nodes))) {
                Some((step, Ok(Plan::Call(call)))) => {
                    size += call.args.len();
                    Event::Started { step, call }
                }
                Some((step, Ok(Plan::Output(output)))) => {
                    size += output.len();
                    Event::Completed { step, node: String::new(), output, data: String::new() }
                }
                Some((step, Err(fault))) => Event::Failed { step, error: fault.message, will_retry: false },
                None if self.running == 0 => Event::Ended(self.conclusion()),
                None => break,
            };
            self.emit(event, events)?;
        }
        Ok(())
    }

    fn conclusion(&self) -> Ending {
        if let Some(index) = self.blocked_by {
            let (step, state) = (&self.workflow.steps[index].id, &self.steps[index]);
            return match state.status {
                StepStatus::Unknown => {
                    let fix = format!("Check what it did, then `construct workflow cancel {}`", self.id);
                    Ending::of(RunStatus::Paused, Some(format!("step `{step}`: {}. {fix}", state.error)))
                }
                _ => Ending::of(RunStatus::Failed, Some(format!("step `{step}` failed: {}", state.error))),
            };
        }
        let mut budget = MAX_VALUE;
        let outputs = self.workflow.outputs.iter().map(|(name, source)| {
            let value = source.render(&|reference| self.value(reference), &mut budget);
            Ok((name.clone(), value.map_err(|fault| fault.within(format_args!("output `{name}`")))?))
        });
        match outputs.collect::<Result<_>>() {
            Ok(outputs) => Ending { status: RunStatus::Completed, error: None, outputs },
            Err(fault) => Ending::of(RunStatus::Failed, Some(fault.message)),
        }
    }

    /// A missing key is empty. A step that has not completed has no values.
    pub fn value(&self, reference: &Reference) -> Option<Cow<'_, str>> {
        let (index, field) = match reference {
            Reference::RunId => return Some(self.id.as_str().into()),
            Reference::Input(name) => return Some(self.setup.inputs.get(name).map_or("", String::as_str).into()),
            Reference::Step(index, field) => (*index, field),
        };
        let step = Some(&self.steps[index]).filter(|step| step.status == StepStatus::Completed)?;
        Some(match field {
            Field::Output => step.output.as_str().into(),
            Field::Status => "completed".into(),
            Field::Error => step.error.as_str().into(),
            Field::Data(key) => {
                let is_agent = matches!(self.workflow.steps[index].action, Action::Agent { .. });
                let in_reply = || json_key(&step.output, key).or_else(|| json_key(last_json_fence(&step.output)?, key));
                json_key(&step.data, key).or_else(|| in_reply().filter(|_| is_agent)).unwrap_or_default().into()
            }
        })
    }
}

fn json_key(object: &str, key: &str) -> Option<String> {
    match serde_json::from_str::<Value>(object).ok()?.get_mut(key)?.take() {
        Value::String(text) => Some(text),
        other => Some(other.to_string()),
    }
}

fn last_json_fence(reply: &str) -> Option<&str> {
    Some(reply.rsplit_once("```json")?.1.split_once("```")?.0)
}

fn completion(step: usize, Reply { node, output: mut value }: Reply) -> Result<Event> {
    let output = construct_tool::text_of(&value);
    let data = value.as_object_mut().map(|data| data.remove("output")).map(|_| value.to_string()).unwrap_or_default();
    if output.len().max(data.len()) > MAX_VALUE {
        return Err(fault!(TooLarge, "its output is over the limit of {MAX_VALUE} bytes"));
    }
    Ok(Event::Completed { step, node, output, data })
}
