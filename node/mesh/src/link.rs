//! An open connection to a member, which either side uses to start conversations.

use std::sync::{Arc, Weak};
use std::time::Duration;

use construct_base::{FaultKind, Result, codec, fault};
use parking_lot::Mutex;
use quinn::{Connection, VarInt};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::handshake::Hello;
use crate::stream::lost;
use crate::{Hints, Mesh, NodeKey, Service, Stream, gossip};

/// Conversations that a member may have open towards this node.
const MAX_STREAMS: u32 = 1024;
/// Calls can last for hours. Any more wait, so that Raft and pings always find a stream.
const MAX_CALLS: usize = 768;
const MAX_GOSSIP_STREAMS: u32 = 16;
/// Two missed keep-alives: time to look for the peer elsewhere.
const SILENT_AFTER: Duration = Duration::from_millis(1200);
/// The longest that a dial and its greeting take, and so the furthest apart that two crossed dials end.
const LONGEST_DIAL: Duration = Duration::from_secs(6);
/// How long a replaced link stays, for streams that the peer opened before it learnt of the new one.
const RETIREMENT: Duration = Duration::from_secs(2);

pub(crate) struct Link {
    pub connection: Connection,
    pub peer: NodeKey,
    /// Which of the peer's starts this link reaches.
    pub boot: u64,
    dialled_by: NodeKey,
    opened: Instant,
    /// This node's addresses and the peer's, as they told each other.
    addresses: [String; 2],
    calls: Arc<Semaphore>,
    activity: Mutex<Activity>,
}

struct Activity {
    datagrams: u64,
    heard: Instant,
    used: Instant,
    /// A peer that retries is refused the same way many times a second, which is logged once.
    last_refusal: Option<FaultKind>,
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close("no longer needed");
    }
}

impl Link {
    /// Wraps a connection whose peer has been checked, and starts to serve it.
    pub fn start(
        mesh: &Mesh,
        connection: Connection,
        peer: NodeKey,
        dialled_by: NodeKey,
        [ours, theirs]: [&Hello; 2],
    ) -> Arc<Self> {
        connection.set_max_concurrent_bi_streams(VarInt::from_u32(MAX_STREAMS));
        connection.set_max_concurrent_uni_streams(VarInt::from_u32(MAX_GOSSIP_STREAMS));
        let activity =
            Mutex::new(Activity { datagrams: 0, heard: Instant::now(), used: Instant::now(), last_refusal: None });
        let calls = Arc::new(Semaphore::new(MAX_CALLS));
        let (boot, opened) = (theirs.boot.unwrap_or_default(), Instant::now());
        let addresses = [ours, theirs].map(|hello| hello.hints.get(Hints::ADDRESSES).to_owned());
        let link = Arc::new(Self {
            connection: connection.clone(),
            peer,
            boot,
            dialled_by,
            opened,
            addresses,
            calls,
            activity,
        });
        tokio::spawn(serve(mesh.clone(), connection, Arc::downgrade(&link)));
        link
    }

    pub async fn open(self: &Arc<Self>, service: Service) -> Result<Stream> {
        self.activity.lock().used = Instant::now();
        let place = if service == Service::Call { self.calls.clone().acquire_owned().await.ok() } else { None };
        let halves = self.connection.open_bi().await.map_err(|error| fault!(Unavailable, "{}", lost(error)))?;
        Ok(Stream::opened(service, halves, Some((self.clone(), place))))
    }

    pub fn close(&self, reason: &str) {
        self.connection.close(VarInt::from_u32(0), reason.as_bytes());
    }

    pub fn is_silent(&self) -> bool {
        let datagrams = self.connection.stats().udp_rx.datagrams;
        let mut activity = self.activity.lock();
        if datagrams != activity.datagrams {
            (activity.datagrams, activity.heard) = (datagrams, Instant::now());
        }
        activity.heard.elapsed() > SILENT_AFTER
    }

    /// When two nodes dial each other at once, both must keep the same connection. Otherwise a
    /// node dials because it has given up on the link, so the newer one is kept.
    pub fn outranks(&self, newer: &Self) -> bool {
        let crossed = self.opened.elapsed() < LONGEST_DIAL && self.addresses == newer.addresses && !self.is_silent();
        crossed && self.dialled_by < newer.dialled_by
    }

    /// Lets the link's conversations finish. If either end has moved they may never do so, and are
    /// cut short once it is silent.
    pub fn retire(self: Arc<Self>, successor: &Self) {
        let (moved, began) = (self.addresses != successor.addresses, Instant::now());
        tokio::spawn(async move {
            while began.elapsed() < RETIREMENT {
                if moved && self.is_silent() {
                    return self.close("an address changed");
                }
                tokio::time::sleep(gossip::INTERVAL / 2).await;
            }
        });
    }

    pub fn unused_for(&self) -> Duration {
        self.activity.lock().used.elapsed()
    }
}

/// Holds the link weakly, so that it closes once the table and every stream have let go.
async fn serve(mesh: Mesh, connection: Connection, weak: Weak<Link>) {
    let mut rosters = mesh.rosters();
    loop {
        tokio::select! {
            // The peer table does not hold links that were replaced, or that a command opened.
            _ = rosters.changed() => {
                if let Some(link) = weak.upgrade().filter(|link| mesh.roster().by_key(link.peer).is_none()) {
                    link.close("not a member of this cluster");
                }
            }
            halves = connection.accept_bi() => {
                let (Ok(halves), Some(link)) = (halves, weak.upgrade()) else { break };
                link.activity.lock().used = Instant::now();
                let (mesh, peer) = (mesh.clone(), link.peer);
                tokio::spawn(async move {
                    let mut stream = Stream::accepted(halves, codec::MAX_MESSAGE, Some((link.clone(), None)));
                    let outcome = dispatch(&mesh, peer, &mut stream).await;
                    if let Err(fault) = &outcome
                        && !matches!(fault.kind, FaultKind::Interrupted | FaultKind::Unavailable)
                        && link.activity.lock().last_refusal.replace(fault.kind) != Some(fault.kind)
                    {
                        tracing::warn!("refused a request from key {peer:?}: {fault}");
                    }
                    stream.conclude(outcome).await;
                });
            }
            gossip = connection.accept_uni() => {
                let (Ok(gossip), Some(link)) = (gossip, weak.upgrade()) else { break };
                tokio::spawn(crate::gossip::receive(mesh.clone(), link.peer, gossip));
            }
        }
    }
    if let Some(link) = weak.upgrade() {
        mesh.0.peers.drop_link(&link);
    }
}

/// Every stream is checked against the roster as it is now, not as it was at the handshake.
async fn dispatch(mesh: &Mesh, peer: NodeKey, stream: &mut Stream) -> Result<()> {
    let service = stream.read_service().await?;
    let roster = mesh.roster();
    let member = roster.by_key(peer).ok_or_else(|| fault!(Denied, "this key is not a member of the cluster"))?;
    if service == Service::Store && !member.is_server() {
        return Err(fault!(Denied, "{member} is an edge, and only servers take part in the store"));
    }
    if service == Service::Ping {
        return stream.answer(&()).await;
    }
    let handler = mesh.0.handlers.read().get(&service).cloned();
    match handler {
        Some(handler) => handler.serve(member, stream).await,
        None => Err(fault!(Unavailable, "node `{}` does not offer {service:?} now", mesh.name())),
    }
}
