//! chitchat over the mesh's links, one unidirectional stream for each message.
//!
//! chitchat names a node by one address. It is given a made-up one that holds the member's id, so
//! a node that moves is still the same node.

use std::net::{Ipv6Addr, SocketAddr};
use std::time::Duration;

use async_trait::async_trait;
use chitchat::transport::{Socket, Transport};
use chitchat::{
    ChitchatConfig, ChitchatHandle, ChitchatId, ChitchatMessage, Deserializable, FailureDetectorConfig, Serializable,
};
use futures_util::FutureExt;
use rand::seq::IteratorRandom;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use crate::{Hints, Member, MemberId, Mesh, NodeKey, Roster};

pub(crate) const INTERVAL: Duration = Duration::from_millis(250);
/// chitchat fits its messages into one UDP datagram.
const MAX_MESSAGE: usize = 65_507;
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the state of a start that has ended is still passed around.
const GRACE: Duration = Duration::from_secs(120);

pub(crate) type Inbox = mpsc::Sender<(SocketAddr, ChitchatMessage)>;

fn address_of(id: MemberId) -> SocketAddr {
    (Ipv6Addr::from_bits(id.into()), 1).into()
}

fn id_at(address: SocketAddr) -> Option<MemberId> {
    match address {
        SocketAddr::V6(address) => address.ip().to_bits().try_into().ok(),
        SocketAddr::V4(_) => None,
    }
}

pub(crate) struct Gossip {
    handle: ChitchatHandle,
    cluster: String,
}

impl Gossip {
    pub async fn start(mesh: &Mesh, roster: &Roster, me: &Member) -> Option<Self> {
        let config = ChitchatConfig {
            chitchat_id: ChitchatId::new(me.id.to_string(), mesh.boot()?, address_of(me.id)),
            cluster_id: roster.cluster.clone(),
            gossip_interval: INTERVAL,
            listen_addr: address_of(me.id),
            seed_nodes: Vec::new(),
            // Sees a silent death in about 1.5 s.
            failure_detector_config: FailureDetectorConfig::new(8.0, 100, Duration::from_secs(2), INTERVAL, GRACE),
            marked_for_deletion_grace_period: GRACE,
            catchup_callback: None,
            extra_liveness_predicate: None,
        };
        let handle = chitchat::spawn_chitchat(config, mesh.own_hints().0.into_iter().collect(), mesh).await;
        let handle = handle.inspect_err(|error| tracing::error!("cannot start gossip: {error}")).ok()?;
        Some(Self { handle, cluster: roster.cluster.clone() })
    }

    /// False once the node has joined anew, or chitchat has stopped.
    pub fn is_for(&self, roster: &Roster, me: &Member) -> bool {
        self.cluster == roster.cluster
            && self.handle.chitchat_id().gossip_advertise_addr == address_of(me.id)
            && self.handle.termination_watcher().now_or_never().is_none()
    }

    /// Hands this node's hints to chitchat, and takes the others' from it.
    pub async fn exchange(&self, mesh: &Mesh, roster: &Roster) {
        let chitchat = self.handle.chitchat();
        let mut chitchat = chitchat.lock().await;
        for (hint, value) in &mesh.0.hints.read().0 {
            chitchat.self_node_state().set(hint, value);
        }
        let alive: Vec<MemberId> = chitchat.live_nodes().filter_map(|id| id_at(id.gossip_advertise_addr)).collect();
        let mut table = mesh.0.peers.table.lock();
        let mut changed = false;
        for (id, state) in chitchat.node_states() {
            let member = id_at(id.gossip_advertise_addr).and_then(|id| roster.by_id(id));
            let Some(peer) = member.and_then(|member| table.get_mut(&member.key)) else { continue };
            // Each start of a node is a separate member to chitchat; the latest speaks for it.
            let from = (id.generation_id, state.max_version());
            if from > peer.hints_from && state.max_version() > 0 {
                let hints = state.key_values().map(|(hint, value)| (hint.to_owned(), value.to_owned())).collect();
                (peer.hints, peer.hints_from, changed) = (Hints(hints), from, true);
            }
        }
        for member in &roster.members {
            let Some(peer) = table.get_mut(&member.key) else { continue };
            let is_alive = alive.contains(&member.id);
            changed |= std::mem::replace(&mut peer.alive_by_gossip, is_alive) != is_alive;
            // Links take the place of seeds. If chitchat has stopped, the keeper starts it again.
            if !is_alive && peer.link.is_some() {
                self.handle.gossip(address_of(member.id)).ok();
            }
        }
        drop(table);
        if changed {
            mesh.0.peers.notify();
        }
    }
}

/// Gossip may be lost, so whatever goes wrong here only drops the message.
pub(crate) async fn receive(mesh: Mesh, from: NodeKey, mut stream: quinn::RecvStream) -> Option<()> {
    let bytes = timeout(TRANSFER_TIMEOUT, stream.read_to_end(MAX_MESSAGE)).await.ok()?.ok()?;
    let message = ChitchatMessage::deserialize(&mut bytes.as_slice()).ok()?;
    let from = address_of(mesh.roster().by_key(from)?.id);
    mesh.0.gossip_inbox.lock().as_ref()?.try_send((from, message)).ok()
}

struct LinkSocket {
    mesh: Mesh,
    inbox: mpsc::Receiver<(SocketAddr, ChitchatMessage)>,
    last_round: Instant,
}

#[async_trait]
impl Transport for Mesh {
    async fn open(&self, _: SocketAddr) -> anyhow::Result<Box<dyn Socket>> {
        let (sender, inbox) = mpsc::channel(256);
        *self.0.gossip_inbox.lock() = Some(sender);
        Ok(Box::new(LinkSocket { mesh: self.clone(), inbox, last_round: Instant::now() }))
    }
}

#[async_trait]
impl Socket for LinkSocket {
    /// Runs inside chitchat's loop, so it neither dials nor waits.
    async fn send(&mut self, to: SocketAddr, message: ChitchatMessage) -> anyhow::Result<()> {
        let (roster, peers) = (self.mesh.roster(), &self.mesh.0.peers);
        let mut link = id_at(to).and_then(|id| roster.by_id(id)).and_then(|member| peers.link(member.key));
        if matches!(message, ChitchatMessage::Syn { .. }) {
            // An edge has links to few of the nodes that chitchat picks; a server stands in, once a round.
            if link.is_none() && self.last_round.elapsed() > INTERVAL / 2 {
                link = roster.servers().filter_map(|server| peers.link(server.key)).choose(&mut rand::rng());
            }
            if link.is_some() {
                self.last_round = Instant::now();
            }
        }
        if let Some(link) = link {
            let (connection, bytes) = (link.connection.clone(), message.serialize_to_vec());
            tokio::spawn(timeout(TRANSFER_TIMEOUT, async move {
                connection.open_uni().await.ok()?.write_all(&bytes).await.ok()
            }));
        }
        Ok(())
    }

    async fn recv(&mut self) -> anyhow::Result<(SocketAddr, ChitchatMessage)> {
        match self.inbox.recv().await {
            Some(received) => Ok(received),
            // Replaced by a newer gossip, and about to be dropped.
            None => std::future::pending().await,
        }
    }
}
