//! Restarts, back-off and mailbox bounds, on a paused clock.
#![cfg(test)]

use std::sync::Arc;
use std::time::Duration;

use construct_base::{FaultKind, Result, fault};
use construct_supervise::{ActorState, Address, Flow, GroupReport, Tree, Worker};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::Instant;

#[derive(Default)]
struct Counter {
    starts: Arc<Mutex<Vec<Instant>>>,
    failing_starts: usize,
}

enum Order {
    Count(oneshot::Sender<Result<u32>>),
    Panic,
    Hang,
    Finish,
}

impl Worker for Counter {
    type Message = Order;
    type State = u32;
    const MAILBOX: usize = 3;
    const MAX_FAILURES: u32 = 9;

    async fn start(&self, _: &Address<Self>) -> Result<u32> {
        let mut starts = self.starts.lock();
        starts.push(Instant::now());
        if starts.len() <= self.failing_starts { Err(fault!(Unavailable, "unplugged")) } else { Ok(0) }
    }

    async fn handle(&self, count: &mut u32, order: Order, _: &Address<Self>) -> Result<Flow> {
        match order {
            Order::Count(reply) => {
                *count += 1;
                reply.send(Ok(*count)).unwrap();
            }
            Order::Panic => panic!("boom"),
            Order::Hang => std::future::pending().await,
            Order::Finish => return Ok(Flow::Finish),
        }
        Ok(Flow::Continue)
    }
}

async fn spawn(counter: Counter) -> (Tree, Address<Counter>) {
    let tree = Tree::default();
    let address = tree.supervisor("counters").await.unwrap().spawn("counter".into(), counter).unwrap();
    (tree, address)
}

async fn until(tree: &Tree, wanted: impl Fn(&GroupReport) -> bool) {
    let mut changes = tree.changes();
    let waiting = changes.wait_for(|()| wanted(&tree.report()[0]));
    tokio::time::timeout(Duration::from_secs(60), waiting).await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_panic_restarts_the_worker_at_the_same_address() {
    let (tree, address) = spawn(Counter::default()).await;
    assert_eq!(address.ask(Order::Count).await.unwrap(), 1);
    address.send(Order::Panic).unwrap();
    until(&tree, |group| group.actors[0].restarts == 1 && group.actors[0].state == ActorState::Running).await;
    assert!(tree.report()[0].actors[0].last_error.as_ref().unwrap().contains("boom"));
    assert_eq!(address.ask(Order::Count).await.unwrap(), 1);
}

#[tokio::test(start_paused = true)]
async fn delays_double_up_to_a_ceiling_and_callers_are_told_why() {
    let starts = Arc::default();
    let (tree, address) = spawn(Counter { starts: Arc::clone(&starts), failing_starts: 7 }).await;
    assert_eq!(address.ask(Order::Count).await.unwrap_err().message, "counter is unavailable: unplugged");
    until(&tree, |group| group.actors[0].state == ActorState::Running).await;
    let gaps: Vec<u128> = starts.lock().windows(2).map(|pair| (pair[1] - pair[0]).as_millis()).collect();
    assert_eq!(gaps, [100, 200, 400, 800, 1600, 2000, 2000]);
}

#[tokio::test(start_paused = true)]
async fn a_worker_that_keeps_failing_is_given_up() {
    let starts = Arc::default();
    let (tree, address) = spawn(Counter { starts: Arc::clone(&starts), failing_starts: 99 }).await;
    until(&tree, |group| group.count == 0).await;
    assert_eq!((starts.lock().len(), address.health().0), (9, ActorState::Stopped));
}

#[tokio::test(start_paused = true)]
async fn a_full_mailbox_refuses_at_once() {
    let (tree, address) = spawn(Counter::default()).await;
    for _ in 0..3 {
        address.send(Order::Hang).unwrap();
    }
    assert_eq!(address.send(Order::Hang).unwrap_err().kind, FaultKind::Busy);
    assert_eq!(tree.report()[0].actors[0].mailbox, 3);
}

#[tokio::test(start_paused = true)]
async fn workers_that_finish_or_are_stopped_leave_the_tree() {
    let tree = Tree::default();
    let supervisor = tree.supervisor("counters").await.unwrap();
    let [finished, hung, unborn] =
        ["a", "b", "c"].map(|name| supervisor.spawn(name.into(), Counter::default()).unwrap());
    unborn.stop();
    finished.send(Order::Finish).unwrap();
    hung.ask(Order::Count).await.unwrap();
    hung.send(Order::Hang).unwrap();
    hung.stop_and_wait().await;
    until(&tree, |group| group.count == 0).await;
    assert_eq!(hung.send(Order::Finish).unwrap_err().kind, FaultKind::Unavailable);
}
