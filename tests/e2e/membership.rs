//! Joining, leaving, restarting and moving.

use construct_rig::{Node, assert_has, until};
use serde_json::json;

use crate::{edge, hub, save};

fn names(node: &Node) -> Vec<String> {
    node.json("node list").as_array().unwrap().iter().map(|node| node["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_node_sees_the_whole_fleet_with_its_labels_and_leader() {
    let hub = hub();
    let shed = Node::new("shed").with_config("[node]\nlabels = [\"outdoor\", \"pi\"]").joined(&hub, "");
    let porch = edge("porch", &hub);
    porch.wait_for("shed", "up");
    for viewer in [&hub, &shed, &porch] {
        until("the hints have spread", || viewer.sees("shed")["labels"] == json!(["outdoor", "pi"]));
        until("the leader is known", || viewer.sees("hub")["leader"] == true);
        assert_eq!(names(viewer), ["hub", "shed", "porch"]);
        assert_eq!((&viewer.sees("shed")["role"], &viewer.sees("shed")["leader"]), (&json!("edge"), &json!(false)));
    }
    assert!(porch.sees("shed")["latency_ms"].is_null(), "edges that have not talked hold no connection");
    assert!(!shed.path("cluster").read_dir().unwrap().any(|_| true), "an edge holds no replica");
}

#[test]
fn a_node_joins_and_calls_out_with_no_daemon() {
    let (hub, mut shed) = (hub(), Node::new("shed"));
    hub.ok("peripheral add virtual");
    assert_eq!(shed.ok(&format!("node join {} --name shed", hub.ok("node invite"))), "joined as edge `shed`");
    shed.ok("gpio write hub/virtual:3 1");
    assert_eq!(hub.ok("gpio read virtual:3"), "1");
    assert_eq!((&shed.sees("hub")["status"], &hub.sees("shed")["status"]), (&json!("up"), &json!("down")));
    shed.start();
    hub.wait_for("shed", "up");
}

#[test]
fn a_bad_ticket_is_refused_by_cause_and_changes_nothing() {
    let (hub, shed, late) = (hub(), Node::new("shed").started(), Node::new("late").started());
    let (ticket, short_lived) = (hub.ok("node invite"), hub.ok("node invite --valid-for 1"));
    let issued = std::time::Instant::now();
    shed.fails("node join hello", "that is not a ticket");
    shed.fails(&format!("node join {}", ticket.strip_suffix(|_| true).unwrap()), "damaged or cut short");
    shed.fails(&format!("node join {ticket} --name HUB"), "the name `HUB` is taken");
    shed.fails(&format!("node join {ticket} --name a/b"), "not a valid node name");
    hub.fails(&format!("node join {ticket}"), "this node issued that ticket");
    assert_eq!((names(&hub), names(&shed)), (vec!["hub".into()], vec!["shed".into()]));

    shed.ok(&format!("node join {ticket}"));
    shed.fails(&format!("node join {ticket}"), "already a member of that cluster, as `shed`");
    shed.fails(&format!("node join {}", hub.ok("node invite")), "already a member");
    late.fails(&format!("node join {ticket}"), "already been used");
    until("the ticket's second has passed", || issued.elapsed().as_millis() > 1000);
    late.fails(&format!("node join {short_lived}"), "has expired");
    assert_eq!((names(&hub), names(&late)), (vec!["hub".into(), "shed".into()], vec!["late".into()]));
}

#[test]
fn a_ticket_leads_only_to_the_node_that_issued_it() {
    let (mut hub, shed) = (hub(), Node::new("shed"));
    let ticket = hub.ok("node invite");
    hub.kill();
    shed.fails(&format!("node join {ticket}"), "cannot reach the inviting node: no answer at 127.0.0.1");
    let mut other = Node::new("other");
    other.listen.clone_from(&hub.listen);
    other.start();
    shed.fails(&format!("node join {ticket}"), "a different node answers at 127.0.0.1");
}

#[test]
fn joining_leaves_no_data_behind_unasked() {
    let (hub, shed) = (hub(), Node::new("shed").started());
    save(&shed, "own", "\nsteps: [{id: a, type: output, output: {template: x}}]");
    shed.ok("workflow run own");
    shed.ok("peripheral add virtual");
    let ticket = hub.ok("node invite");
    shed.fails(&format!("node join {ticket}"), "holds workflow data that the cluster lacks; pass --discard");
    shed.ok(&format!("node join {ticket} --discard"));
    assert_eq!(shed.json("workflow runs"), json!([]));
    assert!(shed.path("archive").read_dir().unwrap().next().unwrap().unwrap().path().join("tables.db").exists());
    assert_eq!(hub.ok("gpio read shed/virtual:1"), "0", "its boards come along");

    let elsewhere = Node::new("elsewhere").started();
    shed.fails(&format!("node join {}", elsewhere.ok("node invite")), "belongs to a cluster with 1 more");
}

#[test]
fn a_node_that_restarts_or_moves_is_back_by_itself() {
    let mut hub = hub();
    let (mut shed, porch) = (edge("shed", &hub), edge("porch", &hub));
    shed.ok("peripheral add virtual");
    let reachable_from =
        |from: &Node| until("the pin answers", || from.run("gpio read shed/virtual:1").status.success());
    reachable_from(&porch);

    shed.kill();
    porch.wait_for("shed", "down");
    hub.wait_for("shed", "down");
    hub.fails("gpio write shed/virtual:1 1", "node `shed` is down or out of reach");
    shed.listen = "127.0.0.2:0".into();
    shed.start();
    porch.wait_for("shed", "up");
    reachable_from(&porch);
    assert_eq!(hub.ok("gpio read shed/virtual:1"), "0", "the refused write was not kept for later");

    hub.kill();
    assert_eq!(porch.ok("gpio write shed/virtual:1 1"), "done", "pins need no server");
    hub.listen = "127.0.0.3:0".into();
    hub.start();
    reachable_from(&hub);
    until("the edge knows the new address", || shed.sees("hub")["addresses"] == json!([hub.listen]));

    // The edge has remembered it, so it finds the server although it has moved again itself.
    shed.stop();
    shed.listen = "127.0.0.4:0".into();
    shed.start();
    reachable_from(&hub);
    assert_eq!(names(&hub), ["hub", "shed", "porch"]);
}

#[test]
fn a_removed_node_is_cut_off_and_may_join_again() {
    let hub = hub();
    let (shed, porch) = (edge("shed", &hub), edge("porch", &hub));
    porch.ok("peripheral add virtual");
    shed.wait_for("porch", "up");
    shed.ok("gpio read porch/virtual:1");

    hub.fails("node remove hub", "could not keep the store");
    hub.fails("node remove shedd", "did you mean `shed`?");
    hub.ok("node remove shed");
    until("the other edge knows", || porch.sees("shed").is_null());
    until("the removed node knows", || shed.log().contains("was removed from its cluster"));
    shed.fails("gpio write porch/virtual:1 1", "this node was removed");
    assert_has(hub.log(), "it is not a member");

    shed.ok(&format!("node join {}", hub.ok("node invite")));
    porch.wait_for("shed", "up");
    assert_eq!(shed.ok("gpio read porch/virtual:1"), "0");
}

#[test]
fn only_a_node_that_is_alone_can_be_renamed() {
    let mut hub = Node::new("first");
    hub.ok("workflow list");
    hub.start();
    let _shed = edge("shed", &hub);
    assert_eq!(names(&hub), ["first", "shed"]);
    hub.fails("daemon --port 0", "a daemon is already running");
    hub.stop();
    hub.fails("daemon --port 0 --listen 127.0.0.1:0 --name second", "this node is `first` in its cluster");
}

#[test]
fn an_idle_cluster_writes_nothing() {
    let hub = hub();
    let nodes = [Node::new("standby").joined(&hub, "--role server"), edge("shed", &hub), hub];
    let files = |node: &Node| {
        let mut folders = vec![node.path("")];
        folders.extend(node.path("cluster").read_dir().unwrap().map(|entry| entry.unwrap().path()));
        let entries = folders.into_iter().flat_map(|folder| folder.read_dir().unwrap());
        entries.map(|entry| entry.unwrap().metadata().unwrap().modified().unwrap()).max().unwrap()
    };
    // Three seconds hold a dozen rounds of gossip and of Raft's heartbeat.
    until("no file has changed for three seconds", || {
        nodes.iter().all(|node| files(node).elapsed().unwrap().as_secs() >= 3)
    });
    assert_eq!(nodes[2].sees("standby")["status"], "up");
}
