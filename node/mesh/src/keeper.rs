//! Keeps the links that this node should have, and copies what gossip says into the peer table.
//!
//! Every pair that includes a server stays linked, and either side dials, so one of the two may
//! restart, move or sit behind NAT. Two edges link only while they have something to say.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior};

use crate::gossip::{self, Gossip};
use crate::{Hints, Member, Mesh, Roster, handshake};

const LONGEST_REDIAL: Duration = Duration::from_secs(2);
const SPARE_LINK_LIFE: Duration = Duration::from_secs(60);

pub(crate) async fn run(mesh: Mesh) {
    let mut rosters = mesh.rosters();
    let mut gossip: Option<Gossip> = None;
    let mut addresses = None;
    let mut tick = tokio::time::interval(gossip::INTERVAL);
    tick.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let roster = rosters.borrow_and_update().clone();
        let me = mesh.me();
        gossip.take_if(|gossip| !gossip.is_for(&roster, &me));
        // A node that has never had company runs no timer at all.
        let active = (roster.members.len() > 1 || gossip.is_some()) && !mesh.was_removed();
        if active {
            let now = mesh.own_hints().get(Hints::ADDRESSES).to_owned();
            let moved = addresses.replace(now.clone()).is_some_and(|before| before != now);
            match &gossip {
                Some(gossip) => gossip.exchange(&mesh, &roster).await,
                None => gossip = Gossip::start(&mesh, &roster, &me).await,
            }
            tend_links(&mesh, &roster, &me, moved);
        }
        tokio::select! {
            _ = tick.tick(), if active => {}
            _ = rosters.changed() => {}
        }
    }
}

fn tend_links(mesh: &Mesh, roster: &Roster, me: &Member, moved: bool) {
    let mut changed = false;
    for member in roster.members.iter().filter(|member| member.key != me.key) {
        let mut table = mesh.0.peers.table.lock();
        let peer = table.entry(member.key).or_default();
        let silent = peer.link.as_ref().is_some_and(|link| link.is_silent());
        changed |= std::mem::replace(&mut peer.silent, silent) != silent;
        let kept = me.is_server() || member.is_server();
        if !kept {
            peer.link.take_if(|link| Arc::strong_count(link) == 1 && link.unused_for() > SPARE_LINK_LIFE);
        }
        let rested = peer.failure.as_ref().is_none_or(|(_, at, failures)| {
            at.elapsed() >= gossip::INTERVAL.saturating_mul(*failures).min(LONGEST_REDIAL)
        });
        let due = match peer.live_link() {
            // Only this node knows at once that it has moved.
            Some(_) => moved,
            None => peer.dialling.is_some() || rested && (silent || kept),
        };
        drop(table);
        if due {
            start_dial(mesh, member);
        }
    }
    if changed {
        mesh.0.peers.notify();
    }
}

/// Dials in the background, unless the same addresses are being dialled. The peer table shows how it ends.
pub(crate) fn start_dial(mesh: &Mesh, member: &Member) {
    let mut table = mesh.0.peers.table.lock();
    let peer = table.entry(member.key).or_default();
    let addresses = peer.candidates();
    if peer.dialling.replace(addresses.clone()).as_ref() == Some(&addresses) {
        return;
    }
    let (mesh, member) = (mesh.clone(), member.clone());
    tokio::spawn(async move {
        let outcome = handshake::dial(&mesh, &member, &addresses).await;
        if let Some(peer) = mesh.0.peers.table.lock().get_mut(&member.key)
            && peer.dialling.take_if(|latest| *latest == addresses).is_some()
        {
            let failures = peer.failure.as_ref().map_or(0, |(.., failures)| *failures);
            peer.failure = outcome.err().map(|fault| (fault, Instant::now(), failures.saturating_add(1)));
        }
        mesh.0.peers.notify();
    });
}
