//! Running workflows.

use construct_rig::{Model, Node, Reply, assert_has, until};
use serde_json::json;

use crate::{edge, hub, is_alive, save};

/// Starts a grandchild, to show that the whole process group ends.
const SLEEPER: &str = "\nsteps:\n  - {id: a, type: shell, shell: {command: 'sleep 100 & echo $! > HOME/pid; wait'}}";

#[test]
fn inputs_flow_through_steps_to_outputs_with_no_daemon() {
    let model = Model::saying([Reply::text("Sure.\n```json\n{\"mood\": \"glad\"}\n```")]);
    let node = Node::new("solo").with_model(&model);
    let file = save(
        &node,
        "greet",
        r#"
inputs:
  - {name: who}
  - {name: times, type: number, default: 2}
steps:
  - {id: say, type: shell, shell: {command: "printf '%s:' ${inputs.who} \"${inputs.who}\" $((${inputs.times} + 1))"}}
  - {id: miss, type: shell, shell: {command: "exit 3", allow_failure: true}}
  - {id: ask, agent: {agent_type: native, prompt: how}}
  - id: all
    type: output
    depends_on: [say, miss, ask]
    output: {template: "${say} ${miss.output_data.exit_code} ${ask.output_data.mood}${ask.output_data.absent}"}
outputs: [{name: text, source: "${all.output}"}]
"#,
    );
    let run = node.json(&format!("workflow run {file} -i 'who=a; touch x $(id) ${{ask}}'"));
    assert_eq!(run["outputs"]["text"], "a; touch x $(id) ${ask}:a; touch x $(id) ${ask}:3: 3 glad");
    assert!(model.requests()[0].get("tools").is_none(), "a step's agent has no tools unless it is given them");

    node.fails("workflow run greet", "input `who` is required");
    node.fails("workflow run greet -i who=x -i times=many", "input `times` must be a number, not `many`");
    node.fails("workflow run gret", "did you mean `greet`?");
    assert_eq!(node.json("workflow runs").as_array().unwrap().len(), 1, "a refused run is not stored");
}

#[test]
fn ready_steps_run_together() {
    let hub = hub();
    let meet = |me, other| {
        format!(
            "{{id: {me}, type: shell, shell: {{command: 'touch HOME/{me}; until [ -e HOME/{other} ]; do sleep 0.01; done'}}}}"
        )
    };
    save(&hub, "meet", &format!("\ndefault_timeout: 30\nsteps: [{}, {}]", meet("a", "b"), meet("b", "a")));
    assert_eq!(hub.json("workflow run meet")["status"], "completed");
}

#[test]
fn a_failure_is_retried_and_then_stops_what_depends_on_it() {
    let hub = hub();
    let steps = r#"
steps:
  - {id: a, type: shell, retry: 2, retry_delay: 0, shell: {command: "echo try >> HOME/tries; echo broken >&2; exit 7"}}
  - {id: b, type: shell, depends_on: [a], shell: {command: "touch HOME/reached"}}
"#;
    save(&hub, "fail", steps);
    let output = hub.run("workflow run fail --json");
    let run: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &run["status"]), (Some(1), &json!("failed")));
    assert_eq!(run["error"], "step `a` failed: the command exited with code 7: broken");
    assert_eq!(hub.finished(run["run_id"].as_str().unwrap())["steps"][1]["status"], "skipped");
    assert_eq!((hub.read("tries").lines().count(), hub.path("reached").exists()), (3, false));
}

#[test]
fn steps_run_where_they_are_placed_or_else_where_they_were_submitted() {
    let named = |name: &str| {
        let mut node = Node::new(name);
        node.environment.push(("HERE", name.to_owned()));
        node
    };
    let hub = named("hub").started();
    let (_big, shed) = (
        named("big").with_config("[node]\nlabels = [\"gpu\", \"x86\"]").joined(&hub, ""),
        named("shed").joined(&hub, ""),
    );
    let steps = r#"
inputs: [{name: where, default: hub}]
steps:
  - {id: a, type: shell, shell: {command: "printf ${HERE}"}}
  - {id: b, type: shell, node: {labels: [gpu, x86]}, shell: {command: "printf ${HERE}"}}
  - {id: c, type: shell, node: "${inputs.where}", shell: {command: "printf ${HERE}"}}
outputs: [{name: nodes, source: "${a} ${b} ${c}"}]
"#;
    save(&hub, "place", steps);
    assert_eq!(shed.ok("workflow run place"), "nodes: shed big hub");
    hub.fails("workflow run place -i where=moon", "there is no node named `moon`");
    save(&hub, "place", &steps.replace("x86", "arm"));
    hub.fails("workflow run place", "no node is known to have the labels gpu, arm");
}

#[test]
fn a_timeout_kills_the_whole_process_group() {
    let hub = hub();
    for (limit, cause) in
        [("default_timeout", "did not finish within 1.5 s"), ("max_total_time", "max_total_time of 1.5 s")]
    {
        save(&hub, "slow", &format!("\n{limit}: 1.5{SLEEPER}"));
        hub.fails("workflow run slow", cause);
        until("the grandchild is gone", || !is_alive(&hub, "pid"));
    }
}

#[test]
fn ctrl_c_cancels_a_run_and_its_step_on_another_node() {
    let hub = hub();
    let _shed = edge("shed", &hub);
    save(&hub, "slow", &SLEEPER.replace("type: shell", "type: shell, node: shed"));
    let command = hub.spawn("workflow run slow --json");
    until("the step has begun", || hub.read("pid").ends_with('\n'));
    assert_has(&hub.json("status")["supervisors"][2]["actors"][0]["name"], "run ");
    command.interrupt();
    let run = command.json();
    assert_eq!(run["status"], "cancelled");
    until("the grandchild is gone", || !is_alive(&hub, "pid"));
    hub.fails(&format!("workflow cancel {}", run["run_id"].as_str().unwrap()), "already ended");
}

#[test]
fn a_plain_call_ends_with_its_deadline_or_its_caller() {
    let hub = hub();
    let shed = edge("shed", &hub);
    let call = r#"node invoke shed shell '{"command": "sleep 100 & echo $! > pid; wait"}'"#;
    let command = hub.spawn(call);
    until("the command has begun", || shed.read("workspace/pid").ends_with('\n'));
    command.interrupt();
    assert!(!command.finish().status.success());
    until("the command is gone", || !is_alive(&shed, "workspace/pid"));

    hub.fails(&format!("{call} --timeout 1"), "on node `shed`: `shell` did not finish within 1 s");
    until("the command is gone", || !is_alive(&shed, "workspace/pid"));
}

#[test]
fn a_large_output_is_kept_whole_or_fails_by_name() {
    let hub = hub();
    let _shed = edge("shed", &hub);
    let steps =
        "\nsteps: [{id: big, type: shell, node: shed, retry: 1, shell: {command: 'yes é | head -c ${inputs.size}'}}]";
    save(&hub, "big", &format!("{steps}\ninputs: [{{name: size}}]\noutputs: [{{name: all, source: '${{big}}'}}]"));
    assert!(hub.json("workflow run big -i size=900000")["outputs"]["all"] == "é\n".repeat(300_000));
    hub.fails(
        "workflow run big -i size=20000000",
        "step `big` failed: on node `shed`: the command printed over 1048576 bytes",
    );
}

#[test]
fn the_routes_keep_construct_oss_shapes() {
    let hub = hub();
    save(
        &hub,
        "echo",
        "\ninputs: [{name: x, default: 1}]\nsteps: [{id: a, type: output, output: {template: '${inputs.x}'}}]\noutputs: [{name: x, source: '${a}'}]",
    );
    let first = hub.start_run("echo");
    hub.finished(&first);
    for _ in 0..2 {
        let (_, run) =
            hub.http("POST /api/workflows/run/echo?wait=true", json!({"inputs": {"x": [true]}, "run_id": "mine"}));
        assert_eq!(
            run,
            json!({"run_id": "mine", "workflow": "echo", "status": "completed", "outputs": {"x": "[true]"}})
        );
    }
    let (_, list) = hub.http("GET /api/workflows/runs?workflow=echo", "");
    assert_eq!((&list["count"], &list["runs"][1]["run_id"]), (&json!(2), &json!(first)));
    assert!(list["runs"][0].as_object().unwrap().values().all(serde_json::Value::is_string));
    let (_, shown) = hub.http("GET /api/workflows/runs/mine", "");
    assert_eq!([&shown["run"]["steps_completed"], &shown["run"]["steps"][0]["step_id"]], ["1", "a"]);

    assert_eq!(hub.http("POST /api/workflows/run", json!({"source": "name: other", "run_id": "mine"})).0, 409);
    assert_eq!(hub.http("GET /api/workflows/runs/nope", "").0, 404);
    hub.write("secret.yaml", hub.read("workflows/echo.yaml"));
    for unknown in ["nope", "..%2Fsecret"] {
        let (status, refusal) = hub.http(&format!("POST /api/workflows/run/{unknown}"), "");
        assert_eq!((status, &refusal["valid"]), (400, &json!(false)));
        assert_has(&refusal["errors"][0]["message"], "there is no saved workflow");
    }
}

#[test]
fn a_default_is_used_as_written_and_never_in_place_of_a_misspelt_input() {
    let node = Node::new("solo");
    let steps = "
description: café ☕
inputs: [{name: pin, default: 007}, {name: b, default: 1.10}, {name: c, default: no}, {name: d, type: boolean, default: no}]
steps: [{id: a, type: output, output: {template: '${inputs.pin} ${inputs.b} ${inputs.c} ${inputs.d}'}}]
outputs: [{name: all, source: '${a}'}]";
    save(&node, "w", steps);
    assert_eq!(node.ok("workflow run w -i other=1"), "all: 007 1.10 no false");
    node.fails("workflow run w -i pni=4", "there is no input `pni`; did you mean `pin`?");
}
