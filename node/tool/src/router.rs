//! The node's tools, and the choice between running a call here and sending it away.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use construct_base::{Result, fault, ids, text};
use construct_mesh::{Hints, Member, Mesh, Service};
use construct_store::OwnStore;
use futures_util::future::{self, BoxFuture, FutureExt};
use parking_lot::{Mutex, RwLock};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use utoipa::PartialSchema;
use utoipa::openapi::{RefOr, Schema};

use crate::audit::Audit;
use crate::cancel::{CALL_CANCEL, cancel_calls};
use crate::execute::Running;
use crate::{AuditRecord, AuditVerdict, Autonomy, Call, Caller, Context, Reply, Spec, Target, Tool, ToolInfo};

/// How long a node that is stopping lets effects finish, so that their outcome stays known.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) struct Registered {
    pub spec: Spec,
    parameters: fn() -> RefOr<Schema>,
    pub run: Arc<dyn Fn(Value, Context) -> BoxFuture<'static, Result<Value>> + Send + Sync>,
}

#[derive(Clone)]
pub struct Router(pub(crate) Arc<Inner>);

pub(crate) struct Inner {
    mesh: Mesh,
    tools: RwLock<BTreeMap<&'static str, Registered>>,
    pub autonomy: Autonomy,
    pub audit: Audit,
    closing: AtomicBool,
    pub running: Mutex<HashMap<String, Running>>,
}

impl Router {
    pub fn new(mesh: Mesh, store: OwnStore, autonomy: Autonomy) -> Self {
        let (tools, closing, running) = Default::default();
        let router = Self(Arc::new(Inner { mesh, tools, autonomy, audit: Audit::new(store), closing, running }));
        router.register(&CALL_CANCEL, &(), cancel_calls);
        router
    }

    /// Makes `run(state, args, context)` the body of `tool` on this node.
    pub fn register<State, Args, Output, Work>(
        &self,
        tool: &Tool<Args, Output>,
        state: &State,
        run: fn(State, Args, Context) -> Work,
    ) where
        State: Clone + Send + Sync + 'static,
        Args: DeserializeOwned + PartialSchema + Send + 'static,
        Output: Serialize,
        Work: Future<Output = Result<Output>> + Send + 'static,
    {
        let (spec, state) = (tool.spec, state.clone());
        let run = move |args: Value, context| {
            let state = state.clone();
            let work = async move {
                let args = serde_json::from_value(args).map_err(|error| bad_arguments(spec.name, &error))?;
                let output = run(state, args, context).await?;
                serde_json::to_value(output).map_err(|error| fault!(Failed, "{}: {error}", spec.name))
            };
            work.boxed()
        };
        self.0.tools.write().insert(spec.name, Registered { spec, parameters: Args::schema, run: Arc::new(run) });
    }

    /// A misspelt tool in `always_ask` would leave the real one allowed. Names that resemble none
    /// of ours may be construct-os's, and do no harm.
    pub fn check_autonomy(&self) -> Result<()> {
        let (Autonomy { auto_approve, always_ask, .. }, tools) = (&self.0.autonomy, self.0.tools.read());
        for name in always_ask.iter().chain(auto_approve).filter(|name| !tools.contains_key(name.as_str())) {
            if let Some(meant) = tools.keys().find(|tool| text::is_slip_for(name, tool)) {
                return Err(fault!(
                    Invalid,
                    "[autonomy] in config.toml names the tool `{name}`; did you mean `{meant}`?"
                ));
            }
        }
        Ok(())
    }

    /// Starts to take calls from other nodes, once every tool is registered.
    pub fn serve(&self) {
        let tools = self.0.tools.read();
        let list: String = tools.values().flat_map(|tool| [tool.spec.name, tool.spec.description]).collect();
        self.mesh().set_hint(Hints::TOOLS, [ids::hex(&ids::sha256(list.as_bytes())[..8])]);
        self.mesh().serve(Service::Call, Arc::new(self.clone()));
    }

    /// The first step in stopping a node.
    pub fn stop_serving(&self) {
        self.0.closing.store(true, Ordering::Relaxed);
        self.mesh().stop_serving(Service::Call);
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.0.closing.load(Ordering::Relaxed)
    }

    /// Lets running effects finish, and puts the audit chain on disk.
    pub async fn close(&self) -> Result<()> {
        let running: Vec<_> = self.0.running.lock().values().map(|running| running.result.clone()).collect();
        if tokio::time::timeout(DRAIN, future::join_all(running)).await.is_err() {
            tracing::warn!("stopping with calls unfinished; their outcome will be unknown");
        }
        self.0.audit.flush().await
    }

    pub fn mesh(&self) -> &Mesh {
        &self.0.mesh
    }

    /// A caller with this node's own rights.
    pub fn caller(&self, who: impl Into<String>) -> Caller {
        Caller { origin: self.mesh().key(), on_behalf_of: Vec::new(), who: who.into(), by_model: false }
    }

    pub(crate) fn find(&self, name: &str) -> Result<Registered> {
        let tools = self.0.tools.read();
        tools.get(name).cloned().ok_or_else(|| text::unknown("tool", name, tools.keys().copied()))
    }

    pub fn spec(&self, tool: &str) -> Result<Spec> {
        self.find(tool).map(|tool| tool.spec)
    }

    pub fn describe(&self, wanted: impl Fn(&Spec) -> bool) -> Vec<ToolInfo> {
        let describe = |tool: &Registered| ToolInfo {
            name: tool.spec.name.to_owned(),
            description: tool.spec.description.to_owned(),
            parameters: serde_json::to_value((tool.parameters)()).unwrap_or_default(),
        };
        self.0.tools.read().values().filter(|tool| wanted(&tool.spec)).map(describe).collect()
    }

    /// Runs `call` on `target` or fails; it is never run anywhere else.
    pub async fn call(&self, target: &Target, call: Call) -> Result<Reply> {
        let resumed = call.durable.as_ref().is_some_and(|durable| durable.resumed);
        let resolved = self.resolve(target).await.map_err(|fault| match target {
            Target::Key(_) if resumed => fault!(Unknown, "{fault}, so its outcome is unknown"),
            _ => fault,
        });
        let Some(node) = resolved? else {
            return Ok(Reply { output: self.execute(call).await?, node: self.mesh().name() });
        };
        match Box::pin(self.call_remote(&node, call)).await? {
            Ok(output) => Ok(Reply { node: node.name, output }),
            Err(fault) if *target == Target::Server => Err(fault),
            Err(fault) => Err(fault.within(format_args!("on {node}"))),
        }
    }

    /// [`Router::call`] for a tool whose types are known, on the default terms.
    pub async fn ask<Args: Serialize, Output: DeserializeOwned>(
        &self,
        target: &Target,
        tool: &Tool<Args, Output>,
        args: &Args,
        caller: Caller,
    ) -> Result<Output> {
        self.call(target, tool.call(args, caller)?).await?.parse()
    }

    /// `None` is this node.
    async fn resolve(&self, target: &Target) -> Result<Option<Member>> {
        let (mesh, roster) = (self.mesh(), self.mesh().roster());
        let member = match target {
            Target::Here => return Ok(None),
            Target::Named(name) => roster.by_name(name)?,
            Target::Key(key) => roster.by_key(*key).ok_or_else(|| fault!(NotFound, "its node has left the cluster"))?,
            Target::Server if mesh.me().is_server() => return Ok(None),
            Target::Server if roster.servers().next().is_none() => {
                return Err(fault!(Unavailable, "there is no server"));
            }
            Target::Server => {
                let reaching =
                    roster.servers().map(|server| mesh.reach(server).map(move |up| up.map(|()| server)).boxed());
                future::select_ok(reaching).await.map_err(|fault| fault.within("this needs a server"))?.0
            }
        };
        Ok((member.key != mesh.key()).then(|| member.clone()))
    }

    pub async fn audit_records(&self, limit: u32) -> Result<Vec<AuditRecord>> {
        self.0.audit.latest(limit).await
    }

    pub async fn verify_audit(&self) -> Result<AuditVerdict> {
        self.0.audit.verify().await
    }
}

fn bad_arguments(tool: &str, error: &serde_json::Error) -> construct_base::Fault {
    fault!(Invalid, "bad arguments for `{tool}`: {}", text::shorten(&text::explain_serde(&error.to_string()), 400))
}
