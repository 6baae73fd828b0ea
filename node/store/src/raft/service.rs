//! Answers other servers, and proposes writes where this one leads.

use construct_base::{Fault, Result, fault};
use construct_mesh::{Handler, Member, Stream, async_trait};
use openraft::errors::{ClientWriteError, RaftError};

use super::Raft;
use super::network::{Appended, Request};
use super::snapshot::{Image, Scratch};
use crate::command::{Batch, Outcome};

pub struct Service {
    pub raft: Raft,
    pub scratch: Scratch,
}

pub fn halted(error: impl std::fmt::Display) -> Fault {
    fault!(Storage, "the replica has stopped: {error}")
}

/// The entry's place in the log and its outcome. `Unavailable` means that this node does not lead.
pub(crate) async fn propose(raft: &Raft, batch: Batch) -> Result<(u64, Outcome)> {
    match raft.client_write(batch).await {
        Ok(written) => Ok((written.log_id.index, written.data)),
        Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_))) => Err(fault!(Unavailable, "not the leader")),
        Err(RaftError::APIError(_)) => Err(fault!(Interrupted, "the leader changed during a write; try again")),
        Err(RaftError::Fatal(fatal)) => Err(halted(fatal)),
    }
}

/// `Unavailable` means that this node does not lead, or cannot show that it still does.
pub(crate) async fn read_index(raft: &Raft) -> Result<u64> {
    match raft.get_read_log_id(openraft::ReadPolicy::ReadIndex).await {
        Ok((read, _)) => Ok(read.index()),
        Err(RaftError::APIError(_)) => Err(fault!(Unavailable, "not the leader")),
        Err(RaftError::Fatal(fatal)) => Err(halted(fatal)),
    }
}

#[async_trait]
impl Handler for Service {
    async fn serve(&self, _: &Member, stream: &mut Stream) -> Result<()> {
        let raft = &self.raft;
        match stream.receive().await? {
            Request::Append(rpc) => {
                let appended: Appended = raft.append_entries(rpc).await.map_err(halted)?.map_err(Into::into);
                stream.answer(&appended).await
            }
            Request::Vote(rpc) => stream.answer(&raft.vote(rpc).await.map_err(halted)?).await,
            Request::PreVote(rpc) => stream.answer(&raft.pre_vote(rpc).await.map_err(halted)?).await,
            Request::Snapshot(vote, meta) => {
                let snapshot = openraft::Snapshot { meta, snapshot: Image::receive(&self.scratch, stream).await? };
                stream.answer(&raft.install_full_snapshot(vote, snapshot).await.map_err(halted)?).await
            }
            // Not leading is an ordinary answer here, and no reason to log a refusal.
            Request::ReadIndex => stream.send(&read_index(raft).await).await,
            Request::Propose(batch) => stream.send(&propose(raft, batch).await).await,
        }
    }
}
