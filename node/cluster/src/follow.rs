//! Carries each new roster from the store to every node's mesh, and from there to its disk.

use std::time::Duration;

use construct_base::Result;
use construct_mesh::{Handler, Member, Mesh, Roster, Service, Stream, async_trait};
use construct_store::Replica;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::{Cluster, roster};

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(250);

/// On a server: from the replica's table.
pub(crate) async fn table(mesh: Mesh, replica: Replica, mut changes: watch::Receiver<()>) {
    while changes.changed().await.is_ok() {
        match replica.peek(roster::stored) {
            Ok(Some(roster)) => mesh.update_roster(roster),
            Ok(None) => {}
            Err(fault) => tracing::error!("cannot read the roster: {fault}"),
        }
    }
}

/// On every node: from each server. Servers need it too, or one that was away would not know the
/// key of a leader that joined meanwhile.
pub(crate) async fn servers(mesh: Mesh) {
    let mut rosters = mesh.rosters();
    loop {
        let roster = rosters.borrow_and_update().clone();
        let mut asking = JoinSet::new();
        for server in roster.servers().filter(|server| server.key != mesh.key()) {
            asking.spawn(ask_for_newer(mesh.clone(), server.clone(), roster.version));
        }
        if rosters.changed().await.is_err() {
            return;
        }
    }
}

async fn ask_for_newer(mesh: Mesh, server: Member, version: u64) {
    let mut changes = mesh.changes();
    while changes.wait_for(|()| mesh.presence(&server).up).await.map(drop).is_ok() {
        match mesh.ask(&server, Service::Roster, &version).await {
            Ok(roster) => return mesh.update_roster(roster),
            Err(_) => tokio::time::sleep(ASK_AGAIN_AFTER).await,
        }
    }
}

/// Answers as soon as the roster is newer than the asker's, however long that takes.
pub(crate) struct Herald(pub Mesh);

#[async_trait]
impl Handler for Herald {
    async fn serve(&self, _: &Member, stream: &mut Stream) -> Result<()> {
        let version: u64 = stream.receive().await?;
        let mut rosters = self.0.rosters();
        let newer =
            async { rosters.wait_for(|roster| roster.version > version).await.map(|newer| Roster::clone(&newer)) };
        tokio::select! {
            Ok(roster) = newer => stream.answer(&roster).await,
            _ = stream.abandoned() => Ok(()),
        }
    }
}

pub(crate) async fn keep_remembering(cluster: Cluster) {
    let mut changes = cluster.mesh().changes();
    while changes.changed().await.is_ok() {
        if let Err(fault) = cluster.remember().await {
            tracing::error!("cannot save the roster: {fault}");
        }
    }
}
