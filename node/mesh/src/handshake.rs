//! How a connection opens: members exchange a hello, and a stranger may only present a ticket.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use construct_base::{FaultKind, Result, fault};
use quinn::Connection;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::link::Link;
use crate::stream::lost;
use crate::{Hints, Member, Mesh, NodeKey, Service, Stream, tls};

/// Nodes work together when their versions are at most one apart.
const PROTOCOL: u16 = 1;
const MAX_OPENING_MESSAGE: usize = 32 << 10;
/// A join includes a write to the store, which may have to wait for an election.
const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
const HELLO_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_OPENING: usize = 256;

/// Frozen, so that any two versions can tell each other that they do not fit.
#[derive(Serialize, Deserialize)]
pub(crate) struct Hello {
    protocol: u16,
    cluster: String,
    /// `None` for a command that runs with no daemon: it calls out, but the node is not up.
    pub boot: Option<u64>,
    pub hints: Hints,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Welcome(Hello),
    NotAMember { roster_version: u64 },
}

impl Hello {
    fn of(mesh: &Mesh) -> Self {
        Self { protocol: PROTOCOL, cluster: mesh.roster().cluster.clone(), boot: mesh.boot(), hints: mesh.own_hints() }
    }

    fn check(&self, mesh: &Mesh) -> Result<()> {
        if self.protocol.abs_diff(PROTOCOL) > 1 {
            let theirs = self.protocol;
            return Err(fault!(Denied, "protocol versions {PROTOCOL} and {theirs} do not fit; upgrade the older node"));
        }
        if self.cluster != mesh.roster().cluster {
            return Err(fault!(Denied, "the two nodes belong to different clusters"));
        }
        Ok(())
    }
}

pub(crate) async fn dial(mesh: &Mesh, member: &Member, addresses: &[SocketAddr]) -> Result<()> {
    let (connection, mut stream) = connect(mesh, member.key, addresses, Service::Hello).await?;
    let ours = Hello::of(mesh);
    let answer = timeout(HELLO_TIMEOUT, stream.ask(&ours)).await;
    match answer.map_err(|_| fault!(Unavailable, "it did not answer a greeting"))?? {
        Answer::Welcome(hello) => {
            hello.check(mesh)?;
            let link = Link::start(mesh, connection, member.key, mesh.key(), [&ours, &hello]);
            mesh.0.peers.add_link(link, hello.hints);
            Ok(())
        }
        // A peer with an older roster may simply not have heard of this node yet.
        Answer::NotAMember { roster_version } => {
            if member.is_server() && roster_version > mesh.roster().version {
                mesh.note_removed();
            }
            Err(fault!(Denied, "it does not know this node's key"))
        }
    }
}

pub(crate) async fn connect(
    mesh: &Mesh,
    key: NodeKey,
    addresses: &[SocketAddr],
    service: Service,
) -> Result<(Connection, Stream)> {
    let connection = mesh.endpoint()?.connect(key, addresses).await?;
    let halves = connection.open_bi().await.map_err(lost)?;
    Ok((connection, Stream::opened(service, halves, None)))
}

pub(crate) async fn accept_all(mesh: Mesh, endpoint: quinn::Endpoint) {
    let opening = Arc::new(Semaphore::new(MAX_OPENING));
    while let Some(incoming) = endpoint.accept().await {
        let Ok(permit) = opening.clone().try_acquire_owned() else {
            incoming.refuse();
            continue;
        };
        let mesh = mesh.clone();
        tokio::spawn(async move {
            // A handshake that breaks off or stalls is the dialler's to report.
            timeout(OPENING_TIMEOUT, accept(&mesh, incoming)).await.ok();
            drop(permit);
        });
    }
}

async fn accept(mesh: &Mesh, incoming: quinn::Incoming) -> Option<()> {
    let connection = incoming.await.ok()?;
    let key = tls::peer_key(&connection)?;
    let mut stream = Stream::accepted(connection.accept_bi().await.ok()?, MAX_OPENING_MESSAGE, None);
    let outcome = match stream.read_service().await {
        Ok(Service::Hello) => greet(mesh, &connection, key, &mut stream).await,
        Ok(Service::Join) => match mesh.0.doorman.get() {
            Some(doorman) => doorman.admit(key, &mut stream).await,
            None => Err(fault!(Unavailable, "the inviting node is still starting; try again")),
        },
        Ok(_) => Err(fault!(Denied, "a connection must open with a greeting or a ticket")),
        Err(fault) => Err(fault),
    };
    if let Err(fault) = &outcome
        && fault.kind != FaultKind::Interrupted
    {
        tracing::warn!("refused key {key:?} at {}: {fault}", connection.remote_address());
    }
    stream.conclude(outcome).await;
    Some(())
}

async fn greet(mesh: &Mesh, connection: &Connection, key: NodeKey, stream: &mut Stream) -> Result<()> {
    let hello: Hello = stream.receive().await?;
    hello.check(mesh)?;
    let roster = mesh.roster();
    if roster.by_key(key).is_none() {
        tracing::warn!("refused key {key:?} at {}: it is not a member", connection.remote_address());
        return stream.answer(&Answer::NotAMember { roster_version: roster.version }).await;
    }
    let ours = Hello::of(mesh);
    // The link comes first: it raises the stream limits that the peer uses as soon as it is welcome.
    let link = Link::start(mesh, connection.clone(), key, key, [&ours, &hello]);
    match hello.boot {
        Some(_) => mesh.0.peers.add_link(link, hello.hints),
        None => drop(tokio::spawn(async move { link.connection.closed().await })),
    }
    stream.answer(&Answer::Welcome(ours)).await
}
