//! A thread that takes all the writes that are waiting and commits them with one sync.

use std::sync::mpsc;

use construct_base::{Result, fault};

use crate::command::storage;

/// Callers wait for their write, so the queue is no longer than the number of callers.
pub(crate) struct GroupCommit<Job>(mpsc::Sender<Job>);

impl<Job> Clone for GroupCommit<Job> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Job: Send + 'static> GroupCommit<Job> {
    /// The thread ends when the last handle is dropped.
    pub fn start(name: &str, mut commit: impl FnMut(Vec<Job>) + Send + 'static) -> Result<Self> {
        let (sender, jobs) = mpsc::channel();
        let work = move || {
            while let Ok(first) = jobs.recv() {
                commit(std::iter::once(first).chain(jobs.try_iter()).collect());
            }
        };
        std::thread::Builder::new().name(name.to_owned()).spawn(work).map_err(storage)?;
        Ok(Self(sender))
    }

    pub fn submit(&self, job: Job) -> Result<()> {
        self.0.send(job).map_err(|_| writer_gone())
    }
}

pub(crate) fn writer_gone() -> construct_base::Fault {
    fault!(Storage, "the store's writer has stopped; restart the node")
}
