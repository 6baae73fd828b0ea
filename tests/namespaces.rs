//! The main job with each node on a host of its own, using the default mesh port. Needs root.
//! `tests/run` starts these; `tests/run --real-model` also fetches the model for the last.
#![cfg(test)]

use std::process::Stdio;

use construct_rig::{Host, Network, Node, Process, Uno, project, until};
use serde_json::{Value, json};

const MODEL_PORT: &str = "18089";

struct Cluster {
    hub: Node,
    shed: Node,
    porch: Node,
    uno: Uno,
    _network: Network,
}

fn cluster(provider: &str) -> Cluster {
    let mut network = Network::create();
    let mut node = |name: &str, number| {
        let mut node = Node::new(name);
        (node.host, node.listen) = (Some(network.host(number)), "0.0.0.0:42618".into());
        node
    };
    let model = format!("default_provider = \"{provider}:http://127.0.0.1:{MODEL_PORT}\"\ndefault_model = \"m\"");
    let hub = node("hub", 1).with_config(&model).with_config("default_temperature = 0").started();
    let (shed, porch, uno) = (node("shed", 2).joined(&hub, ""), node("porch", 3).joined(&hub, ""), Uno::plug_in());
    shed.ok(&format!("peripheral add arduino-uno {} --name uno", uno.port));
    Cluster { hub, shed, porch, uno, _network: network }
}

fn host(node: &Node) -> &Host {
    node.host.as_ref().unwrap()
}

/// Starts a model server on the hub's loopback, and waits until it is ready.
fn serve_model(hub: &Node, program: &str, arguments: &[&str]) -> Process {
    let process = Process(host(hub).command(program).args(arguments).stderr(Stdio::null()).spawn().unwrap());
    let url = format!("http://127.0.0.1:{MODEL_PORT}/v1/models");
    until("the model is ready", || {
        host(hub).command("curl").args(["-sf", "--noproxy", "*", &url]).output().unwrap().status.success()
    });
    process
}

/// Runs on the hub: reads pin 2 in the shed, and then takes `steps`.
fn read_then(hub: &Node, steps: &[Value]) -> Value {
    let read =
        json!({"id": "frost", "type": "tool", "node": "shed", "tool": {"name": "gpio_read", "args": {"pin": 2}}});
    hub.write("workflows/job.yaml", json!({"name": "job", "steps": ([&[read], steps].concat())}).to_string());
    hub.json("workflow run job")
}

#[test]
fn scripted_model_and_addresses_that_change_under_running_nodes() {
    let Cluster { hub, shed, porch, uno, .. } = &mut cluster("custom");
    let _model = serve_model(hub, "python3", &[project("tests/bench/fake_llm.py").to_str().unwrap(), MODEL_PORT]);
    let write = json!({"name": "gpio_write", "args": {"board": "uno", "pin": 13, "value": "${decide}"}});
    let steps = [
        json!({"id": "decide", "depends_on": ["frost"], "agent": {"agent_type": "native", "prompt": "SAY ${frost}"}}),
        json!({"id": "heater", "type": "tool", "node": "shed", "depends_on": ["decide"], "tool": write}),
    ];
    uno.drive(2, 1);
    assert_eq!(read_then(hub, &steps)["status"], "completed");
    assert_eq!(uno.trace(13), [1]);
    assert_eq!(porch.ok("gpio read shed/uno:13"), "1");

    for (moved, number) in [(&*shed, 12), (hub, 11)] {
        host(moved).move_to(number);
        let began = std::time::Instant::now();
        // These go down links that are dead and do not yet look it.
        std::thread::scope(|scope| {
            for from in [&*hub, porch] {
                scope.spawn(|| assert_eq!(from.ok("gpio read shed/uno:13"), "1"));
            }
            scope.spawn(|| porch.ok("workflow list"));
        });
        println!("calls made as {} moved were answered in {:.2?}", moved.name, began.elapsed());
        let address = json!([format!("10.77.0.{number}:42618")]);
        until("the other edge knows the new address", || porch.sees(&moved.name)["addresses"] == address);
    }
    uno.drive(2, 0);
    porch.ok("workflow run job");
    assert_eq!(uno.trace(13), [1, 0]);
}

#[test]
fn real_model_raises_the_pin_by_a_tool_call() {
    let [server, model] =
        ["LLAMA_SERVER", "LLAMA_MODEL"].map(|name| std::env::var(name).expect("use tests/run --real-model"));
    let template = project("tests/rigs/tools.jinja").display().to_string();
    for provider in ["custom", "anthropic-custom"] {
        let Cluster { hub, uno, .. } = &mut cluster(provider);
        let arguments = [
            "-m",
            &model,
            "--port",
            MODEL_PORT,
            "-c",
            "4096",
            "-np",
            "1",
            "--jinja",
            "--chat-template-file",
            &template,
        ];
        let _model = serve_model(hub, &server, &arguments);
        // A model this small has to be shown the call. What is tested is the wire, not its wits.
        let call = r#"{"name": "gpio_write", "arguments": {"pin": 13, "value": ${frost}, "node": "shed"}}"#;
        let prompt = format!("Repeat this:\n<tool_call>\n{call}\n</tool_call>");
        let agent = json!({"agent_type": "native", "tools": ["gpio_write"], "prompt": prompt});
        uno.drive(2, 1);
        let run = read_then(hub, &[json!({"id": "heater", "depends_on": ["frost"], "agent": agent})]);
        assert_eq!((&run["status"], uno.trace(13)), (&json!("completed"), vec![1]));
    }
}
