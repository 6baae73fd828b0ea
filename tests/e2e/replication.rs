//! The store across several servers.

use construct_rig::{Node, until};
use serde_json::json;

use crate::{edge, hub, save};

const HELLO: &str =
    "\nsteps: [{id: a, type: output, output: {template: hello}}]\noutputs: [{name: said, source: '${a}'}]";

fn server(name: &str, first: &Node) -> Node {
    Node::new(name).joined(first, "--role server")
}

fn run_count(node: &Node) -> usize {
    node.json("workflow runs --limit 1000").as_array().unwrap().len()
}

fn raft_log(node: &Node) -> rusqlite::Connection {
    rusqlite::Connection::open(node.path("cluster").read_dir().unwrap().next().unwrap().unwrap().path().join("log.db"))
        .unwrap()
}

#[test]
fn three_servers_keep_workflows_and_runs_when_the_leader_dies() {
    let mut first = hub();
    let (second, mut third) = (server("second", &first), server("third", &first));
    let shed = edge("shed", &second);
    save(&first, "hello", HELLO);
    first.ok("workflow run hello");
    until("all three vote", || first.log().contains("3 servers now vote"));
    assert_eq!(third.ok("workflow run hello"), "said: hello");

    first.kill();
    until("another leads", || [second.sees("second"), second.sees("third")].iter().any(|node| node["leader"] == true));
    shed.wait_for("hub", "down");
    assert_eq!(shed.ok("workflow run hello"), "said: hello");
    first.start();
    until("the old leader has caught up", || run_count(&first) == 3);

    // With one of three there is no majority: writes fail and say why, but pins go on.
    third.kill();
    first.kill();
    second.wait_for("third", "down");
    second.fails("node invite", "a majority of the servers is out of reach");
    shed.ok("peripheral add virtual");
    assert_eq!(second.ok("gpio write shed/virtual:1 1"), "done");
}

#[test]
fn a_run_that_was_refused_for_want_of_a_majority_does_not_start_later() {
    let first = hub();
    let mut others = [server("second", &first), server("third", &first)];
    until("all three vote", || first.log().contains("3 servers now vote"));
    save(&first, "touch", "\nsteps: [{id: a, type: shell, shell: {command: 'touch HOME/touched'}}]");
    first.ok("workflow list");
    others.iter_mut().for_each(Node::kill);
    first.fails("workflow run touch", "a majority of the servers is out of reach");
    others.iter_mut().for_each(Node::start);
    until("the run is settled", || first.json("status")["supervisors"][2]["count"] == 0);
    assert!(!first.path("touched").exists());
    assert!(first.json("workflow runs").as_array().unwrap().iter().all(|run| run["status"] == "cancelled"));
}

#[test]
fn a_refused_run_whose_write_lands_later_is_cancelled_even_if_its_server_restarts() {
    for restart in [false, true] {
        let mut first = hub();
        let mut others = [server("second", &first), server("third", &first)];
        until("all three vote", || first.log().contains("3 servers now vote"));
        save(&first, "touch", "\nsteps: [{id: a, type: shell, shell: {command: 'touch HOME/touched'}}]");
        first.ok("workflow list");
        others.iter().for_each(|other| drop(other.ok("workflow list")));

        // The others still confirm the leader, but cannot store the run: it reaches one log only.
        let locks = others.each_ref().map(raft_log);
        locks.iter().for_each(|log| log.execute_batch("BEGIN IMMEDIATE").unwrap());
        first.fails("workflow run touch", "the run is being withdrawn");
        others.iter_mut().for_each(Node::kill);
        drop(locks);
        assert!(others[0].log().matches("refused a request").count() <= 1, "the leader's retries flood the log");
        if restart {
            first.kill();
            first.start();
        }
        // With the third away, only the longer log can win.
        others[0].start();
        let status = || first.json("workflow runs")[0]["status"].clone();
        until("the run has ended", || status() == "cancelled" || status() == "completed");
        assert_eq!(status(), "cancelled");
        assert!(!first.path("touched").exists());
    }
}

#[test]
fn a_standby_is_not_needed_for_writes_and_can_be_removed() {
    let primary = hub();
    let mut standby = server("standby", &primary);
    save(&primary, "hello", HELLO);
    primary.ok("workflow list");
    standby.ok("workflow run hello");
    standby.fails("node remove hub", "could not keep the store");
    standby.stop();
    standby.fails("workflow runs", "start `construct daemon` first");
    primary.ok("workflow run hello");
    primary.ok("node remove standby");
    assert_eq!(run_count(&primary), 2);
}

#[test]
fn a_server_that_joins_after_the_log_was_purged_gets_a_snapshot() {
    let mut first = hub();
    let step = |n: usize| json!({"id": format!("s{n}"), "type": "tool", "tool": {"name": "peripheral_list"}});
    first.write(
        "workflows/wide.yaml",
        json!({"name": "wide", "steps": (0..1800).map(step).collect::<Vec<_>>()}).to_string(),
    );
    let oldest_entry =
        || raft_log(&first).query_row("SELECT min(position) FROM log", [], |row| row.get::<_, i64>(0)).unwrap();
    let mut runs = 0;
    while oldest_entry() == 0 {
        assert!(runs < 50, "the log is never purged");
        first.ok("workflow run wide");
        runs += 1;
    }
    first.kill();
    first.start();
    assert_eq!(run_count(&first), runs);

    let mut second = server("second", &first);
    assert_eq!(second.json("workflow runs"), first.json("workflow runs"));
    second.kill();
    second.start();
    assert_eq!(second.json("workflow list")[0]["steps"], 1800);
}

#[test]
fn an_unchanged_file_never_overwrites_a_newer_revision() {
    let first = hub();
    let mut second = server("second", &first);
    save(&second, "hello", HELLO);
    assert_eq!(second.ok("workflow run hello"), "said: hello");
    save(&first, "hello", &HELLO.replace("template: hello", "template: newer"));
    assert_eq!(first.ok("workflow run hello"), "said: newer");
    second.kill();
    second.start();
    assert_eq!(second.ok("workflow run hello"), "said: newer");

    std::fs::remove_file(second.path("workflows/hello.yaml")).unwrap();
    assert_eq!(second.json("workflow list")[0]["revision"], 2, "deleting the stale copy withdraws nothing");
    std::fs::remove_file(first.path("workflows/hello.yaml")).unwrap();
    first.fails("workflow run hello", "there is no saved workflow named `hello`");
}

#[test]
fn a_server_that_lost_its_replica_says_so_and_its_runs_can_be_cancelled_once_it_is_removed() {
    let first = hub();
    let mut second = server("second", &first);
    save(
        &second,
        "slow",
        "\nsteps: [{id: a, type: shell, node: hub, shell: {command: 'echo $$ > HOME/pid; exec sleep 100'}}]",
    );
    let run = second.start_run("slow");
    until("the step has begun", || second.read("pid").ends_with('\n'));
    second.kill();
    std::fs::remove_dir_all(second.path("cluster")).unwrap();
    second.start();
    second.fails("workflow runs", "is missing; restore it, or remove this node");

    first.ok("node remove second");
    until("it knows", || second.log().contains("was removed"));
    second.fails("status", "was removed from its cluster");
    assert_eq!(first.json(&format!("workflow cancel {run}"))["status"], "cancelled");
    until("the step is gone", || !crate::is_alive(&second, "pid"));
    second.ok(&format!("node join {}", first.ok("node invite --role server")));
    assert_eq!(run_count(&second), 1);
}

#[test]
fn a_standby_restored_from_an_older_copy_catches_up() {
    let first = hub();
    let mut second = server("second", &first);
    save(&first, "hello", HELLO);
    first.ok("workflow run hello");
    assert_eq!(run_count(&second), 1);
    let copy = |second: &mut Node, from: &str, to: &str| {
        second.stop();
        std::fs::remove_dir_all(second.path(to)).ok();
        assert!(
            std::process::Command::new("cp")
                .arg("-a")
                .args([from, to].map(|path| second.path(path)))
                .status()
                .unwrap()
                .success()
        );
        second.start();
    };
    copy(&mut second, "cluster", "backup");
    second.ok("workflow run hello");
    copy(&mut second, "backup", "cluster");
    assert_eq!(run_count(&second), 2);
}
