//! A node's supervisors, and the report of them that the dashboard shows.

use std::sync::Arc;

use construct_base::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use utoipa::ToSchema;

use crate::Supervisor;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActorState {
    Starting,
    Running,
    /// It failed, and waits for its next start.
    Restarting,
    Stopped,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ActorReport {
    pub name: String,
    pub state: ActorState,
    pub restarts: u32,
    pub last_error: Option<String>,
    /// Messages waiting.
    pub mailbox: usize,
}

/// One supervisor and its workers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct GroupReport {
    pub name: String,
    /// All of its workers; `actors` lists at most fifty.
    pub count: usize,
    pub actors: Vec<ActorReport>,
}

#[derive(Clone, Default)]
pub(crate) struct Changes(watch::Sender<()>);

impl Changes {
    pub fn notify(&self) {
        // An error only says that nobody is watching.
        self.0.send(()).ok();
    }
}

#[derive(Clone, Default)]
pub struct Tree {
    supervisors: Arc<Mutex<Vec<Supervisor>>>,
    changes: Changes,
}

impl Tree {
    pub async fn supervisor(&self, name: &'static str) -> Result<Supervisor> {
        let supervisor = Supervisor::start(name, self.changes.clone()).await?;
        self.supervisors.lock().push(supervisor.clone());
        Ok(supervisor)
    }

    pub fn report(&self) -> Vec<GroupReport> {
        self.supervisors.lock().iter().map(Supervisor::report).collect()
    }

    /// Wakes when a worker starts, fails or ends.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.0.subscribe()
    }

    /// Ends every worker, the newest kind first.
    pub fn stop(&self) {
        self.supervisors.lock().iter().rev().for_each(Supervisor::stop_all);
    }
}
