//! Keeps Raft's membership in step with the roster's servers.

use std::collections::BTreeSet;
use std::time::Duration;

use construct_mesh::{Hints, MemberId, Mesh};
use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, EmptyNode};

use super::Raft;

/// How far behind a standby may be and still become a voter.
const CAUGHT_UP: u64 = 200;
const RECHECK: Duration = Duration::from_millis(250);

/// An even number survives no more losses than the odd one below it, and has more ways to stall.
fn voters_for(servers: usize) -> usize {
    match servers {
        0..=2 => 1,
        3..=4 => 3,
        _ => 5,
    }
}

/// The leader stays, then the present voters, then standbys that have caught up.
fn choose(
    leader: MemberId,
    servers: &BTreeSet<MemberId>,
    voters: &BTreeSet<MemberId>,
    caught_up: impl Fn(MemberId) -> bool,
) -> BTreeSet<MemberId> {
    let others = || servers.iter().copied().filter(|id| *id != leader);
    let present = others().filter(|id| voters.contains(id));
    let standbys = others().filter(|id| !voters.contains(id) && caught_up(*id));
    let able: Vec<MemberId> = [leader].into_iter().chain(present).chain(standbys).collect();
    able.iter().copied().take(voters_for(able.len())).collect()
}

/// Runs until Raft stops.
pub async fn keep(raft: Raft, mesh: Mesh) {
    let (mut rosters, mut state) = (mesh.rosters(), raft.server_metrics());
    loop {
        let servers = rosters.borrow_and_update().servers().map(|server| server.id).collect();
        let term = state.borrow_watched().vote.leader_id.term;
        let leads = raft.is_leader();
        mesh.set_hint(Hints::LEADS, leads.then_some(term));
        let settled = !leads || step(&raft, &servers).await;
        tokio::select! {
            _ = rosters.changed() => {}
            changed = state.changed() => if changed.is_err() { break },
            () = tokio::time::sleep(RECHECK), if !settled => {}
        }
    }
    mesh.set_hint(Hints::LEADS, None::<u64>);
    match raft.metrics().borrow_watched().running_state.clone() {
        Ok(()) | Err(openraft::errors::Fatal::Stopped) => {}
        Err(fatal) => tracing::error!("{}", super::service::halted(fatal)),
    }
}

/// Makes one change if one is due, and says whether the membership is as it should be.
async fn step(raft: &Raft, servers: &BTreeSet<MemberId>) -> bool {
    let metrics = raft.metrics().borrow_watched().clone();
    let membership = metrics.membership_config.membership();
    let voters: BTreeSet<_> = membership.voter_ids().collect();
    let known: BTreeSet<_> = membership.nodes().map(|(id, _)| *id).collect();
    let caught_up = |id| {
        let matched = metrics.replication.as_ref().and_then(|progress| *progress.get(&id)?);
        matched.is_some_and(|matched| matched.index + CAUGHT_UP >= metrics.last_log_index.unwrap_or(0))
    };
    let wanted = choose(metrics.id, servers, &voters, caught_up);
    let gone: BTreeSet<_> = known.difference(servers).copied().filter(|id| *id != metrics.id).collect();
    let change = if !servers.is_subset(&known) {
        ChangeMembers::AddNodes(servers.difference(&known).map(|id| (*id, EmptyNode::default())).collect())
    } else if wanted != voters || membership.get_joint_config().len() > 1 {
        ChangeMembers::ReplaceAllVoters(wanted)
    } else if !gone.is_empty() {
        ChangeMembers::RemoveNodes(gone)
    } else {
        return voters.len() >= voters_for(servers.len());
    };
    match raft.change_membership(change, true).await.map(|changed| changed.membership) {
        Ok(Some(now)) if now.voter_ids().count() != voters.len() => {
            tracing::info!("{} servers now vote", now.voter_ids().count());
        }
        Ok(_) => {}
        Err(error) => tracing::debug!("the voters could not be changed yet: {error}"),
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(servers: &[u64], voters: &[u64], behind: &[u64]) -> Vec<u64> {
        let set = |ids: &[u64]| ids.iter().copied().collect();
        choose(2, &set(servers), &set(voters), |id| !behind.contains(&id)).into_iter().collect()
    }

    #[test]
    fn voters_grow_only_to_odd_numbers_of_servers_that_have_caught_up() {
        assert_eq!(chosen(&[1, 2], &[2], &[]), [2]);
        assert_eq!(chosen(&[1, 2, 3], &[2], &[3]), [2]);
        assert_eq!(chosen(&[1, 2, 3], &[2], &[]), [1, 2, 3]);
        assert_eq!(chosen(&[1, 2, 3, 4, 5, 6], &[2, 5, 6], &[]), [1, 2, 3, 5, 6]);
    }

    #[test]
    fn a_dead_voter_stays_and_a_removed_one_is_replaced() {
        assert_eq!(chosen(&[1, 2, 3, 4], &[2, 3, 4], &[4]), [2, 3, 4]);
        assert_eq!(chosen(&[1, 2, 3], &[2, 3, 4], &[]), [1, 2, 3]);
        assert_eq!(chosen(&[2, 3], &[2, 3, 4], &[]), [2]);
    }
}
