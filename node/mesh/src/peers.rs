//! What this node knows of each other member: its link, its addresses and its hints.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use construct_base::Fault;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::NodeKey;
use crate::endpoint::MAX_ADDRESSES;
use crate::link::Link;

/// Where each member was last reached. Only a hint: TLS decides who answered.
pub type AddressBook = BTreeMap<NodeKey, Vec<SocketAddr>>;

/// Small facts that a node spreads about itself. Any member can forge them, so they grant nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Hints(pub(crate) BTreeMap<String, String>);

impl Hints {
    pub const ADDRESSES: &str = "addresses";
    pub const BOARDS: &str = "boards";
    pub const LABELS: &str = "labels";
    /// The Raft term, from the node that leads it.
    pub const LEADS: &str = "leads";
    /// A hash of the node's tool list.
    pub const TOOLS: &str = "tools";
    pub const VERSION: &str = "version";

    pub fn get(&self, hint: &str) -> &str {
        self.0.get(hint).map_or("", String::as_str)
    }

    pub fn list(&self, hint: &str) -> impl Iterator<Item = &str> {
        self.get(hint).split(',').filter(|item| !item.is_empty())
    }

    fn addresses(&self) -> impl Iterator<Item = SocketAddr> {
        self.list(Self::ADDRESSES).filter_map(|address| address.parse().ok()).take(MAX_ADDRESSES)
    }
}

/// A member as seen from this node.
#[derive(Debug, Clone, Default)]
pub struct Presence {
    pub up: bool,
    pub hints: Hints,
    /// The round trip, where there is a link.
    pub latency: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct Peer {
    pub link: Option<Arc<Link>>,
    pub silent: bool,
    pub alive_by_gossip: bool,
    pub hints: Hints,
    /// The peer's start, and the gossip version within it, that `hints` came from.
    pub hints_from: (u64, u64),
    addresses: Vec<SocketAddr>,
    /// The addresses of the latest dial, while it is under way.
    pub dialling: Option<Vec<SocketAddr>>,
    /// The latest dial that failed, and how many have in a row.
    pub failure: Option<(Fault, Instant, u32)>,
}

impl Peer {
    /// Nothing new is sent down a silent link: its fate would be unknown if the peer is dead.
    pub fn live_link(&self) -> Option<&Arc<Link>> {
        self.link.as_ref().filter(|_| !self.silent)
    }

    /// Addresses from gossip are tried too, but never displace those that were seen to work.
    pub fn candidates(&self) -> Vec<SocketAddr> {
        distinct(self.addresses.iter().copied().chain(self.hints.addresses()))
    }
}

fn distinct(addresses: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
    addresses.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

#[derive(Default)]
pub(crate) struct Peers {
    pub table: Mutex<HashMap<NodeKey, Peer>>,
    pub changes: watch::Sender<()>,
}

impl Peers {
    pub fn notify(&self) {
        self.changes.send_replace(());
    }

    pub fn link(&self, key: NodeKey) -> Option<Arc<Link>> {
        self.table.lock().get(&key)?.live_link().cloned()
    }

    pub fn add_link(&self, link: Arc<Link>, hints: Hints) {
        let mut table = self.table.lock();
        let peer = table.entry(link.peer).or_default();
        let seen = link.connection.remote_address();
        peer.addresses = distinct(hints.addresses().chain([SocketAddr::new(seen.ip().to_canonical(), seen.port())]));
        (peer.hints, peer.hints_from) = (hints, (link.boot, 0));
        (peer.failure, peer.silent) = (None, false);
        match peer.link.replace(link.clone()) {
            Some(old) if old.boot != link.boot => old.close("the node restarted"),
            Some(old) if old.outranks(&link) => link.retire(peer.link.insert(old)),
            Some(old) => old.retire(&link),
            None => {}
        }
        drop(table);
        self.notify();
    }

    pub fn drop_link(&self, link: &Arc<Link>) {
        if let Some(peer) = self.table.lock().get_mut(&link.peer) {
            peer.link.take_if(|current| Arc::ptr_eq(current, link));
        }
        self.notify();
    }

    /// Forgets the peers that `keep` rejects, and cuts their conversations short.
    pub fn retain(&self, keep: impl Fn(NodeKey) -> bool) {
        for (_, peer) in self.table.lock().extract_if(|key, _| !keep(*key)) {
            peer.link.inspect(|link| link.close("not a member of this cluster"));
        }
        self.notify();
    }

    pub fn address_book(&self) -> AddressBook {
        let table = self.table.lock();
        let known = table.iter().filter(|(_, peer)| !peer.addresses.is_empty());
        known.map(|(key, peer)| (*key, peer.addresses.clone())).collect()
    }

    pub fn learn_addresses(&self, book: AddressBook) {
        let mut table = self.table.lock();
        for (key, addresses) in book {
            table.entry(key).or_default().addresses = addresses;
        }
    }
}
