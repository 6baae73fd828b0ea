//! What an edge may do on other nodes, through every door.

use construct_rig::{Model, Node, Reply, assert_has, until};
use serde_json::json;

use crate::{edge, hub, save};

const ECHO: &str = r#"shell '{"command": "echo hi"}'"#;

#[test]
fn an_edge_has_pins_but_needs_a_grant_for_a_shell_elsewhere() {
    let hub = hub();
    let (shed, porch) = (edge("shed", &hub), edge("porch", &hub));
    shed.wait_for("porch", "up");
    assert_eq!(hub.ok(&format!("node invoke shed {ECHO}")), "hi");
    assert_eq!(shed.ok(&format!("node invoke shed {ECHO}")), "hi");
    for target in ["hub", "porch"] {
        shed.fails(&format!("node invoke {target} {ECHO}"), "on a server, run `construct node grant shed shell`");
    }
    let (status, _) =
        shed.http("POST /api/nodes/hub/invoke", json!({"capability": "shell", "args": {"command": "id"}}));
    assert_eq!(status, 403, "its tokens are capped too");
    shed.fails("peripheral add virtual --node porch", "node grant shed settings");
    for command in ["node invite", "node grant shed shell", "node remove porch"] {
        shed.fails(command, "do this on a server");
    }

    hub.ok("node grant shed shell");
    until("the grant reaches the other edge", || porch.sees("shed")["grants"].to_string().contains("shell"));
    assert_eq!(shed.ok(&format!("node invoke porch {ECHO}")), "hi");
    hub.ok("node grant shed shell --revoke");
    shed.fails(&format!("node invoke hub {ECHO}"), "may not use `shell`");
}

#[test]
fn a_restricted_edge_has_only_its_own_tools() {
    let hub = hub();
    let guest = Node::new("guest").joined(&hub, "--restricted");
    for node in [&hub, &guest] {
        node.ok("peripheral add virtual");
    }
    hub.ok("gpio write guest/virtual:1 1");
    assert_eq!(guest.ok("gpio read virtual:1"), "1");
    guest.fails("gpio read hub/virtual:1", "node grant guest pins");
    guest.fails("workflow runs", "node grant guest workflows");
    assert!(guest.sees("hub").is_null());
}

#[test]
fn a_saved_workflow_has_the_clusters_rights_and_a_sent_one_only_the_edges() {
    let hub = hub();
    let shed = edge("shed", &hub);
    let file =
        save(&hub, "touch", "\nsteps: [{id: a, type: shell, node: hub, shell: {command: 'echo x >> HOME/touched'}}]");
    shed.fails(&format!("workflow run {file}"), "edge `shed` may not use `shell` on other nodes");
    assert_eq!(hub.read("touched"), "");
    shed.ok("workflow run touch");
    assert_eq!(hub.read("touched"), "x\n");
}

#[test]
fn an_edge_gains_nothing_by_asking_a_servers_agent() {
    let model = Model::saying([Reply::call("shell", json!({"command": "echo hi"}))]);
    let hub = Node::new("hub").with_model(&model).with_config("[autonomy]\nlevel = \"full\"").started();
    let shed = edge("shed", &hub);
    let ask = r#"node invoke hub agent '{"message": "go"}'"#;
    shed.fails(ask, "node grant shed agents");
    hub.ok("node grant shed agents");
    assert_has(shed.ok(ask), "edge `shed` may not use `shell`");
}

#[test]
fn an_edge_borrows_neither_the_grants_nor_the_network_of_another_edge() {
    let model = Model::saying([Reply::call("gpio_write", json!({"node": "hub", "pin": 1, "value": 1}))]);
    let hub = hub();
    hub.ok("peripheral add virtual");
    let (guest, shed) =
        (Node::new("guest").joined(&hub, "--restricted"), Node::new("shed").with_model(&model).joined(&hub, ""));
    hub.ok("node grant guest agents");
    until("the grant has spread", || shed.sees("guest")["grants"] == json!(["agents"]));
    let ask = |using| format!("node invoke shed agent '{}'", json!({"message": "go", "using": using}));
    until("the guest can find the shed", || guest.run(&ask(json!({}))).status.success());
    assert_has(&model.requests()[1]["messages"], "edge `guest` may not use `gpio_write`");
    assert_eq!(hub.ok("gpio read 1"), "0");
    guest.fails(&ask(json!({"provider": format!("custom:{}/", model.url), "model": "m"})), "this node's own provider");
}
