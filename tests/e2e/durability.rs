//! kill -9 at awkward moments: nothing finished is repeated, and nothing doubtful is hidden.

use construct_rig::{Model, Node, Reply, assert_has, until};
use serde_json::json;

use crate::{edge, hub, is_alive, save};

/// Notes that it has begun, and then waits to be released.
const HOLD: &str =
    "echo begun >> HOME/held; while [ -d HOME/run -a ! -e HOME/release ]; do sleep 0.02; done; echo released";

fn is_held(node: &Node) {
    until("the step has begun", || !node.read("held").is_empty());
}

#[test]
fn a_run_resumes_with_its_own_revision_and_repeats_no_finished_step() {
    let model = Model::saying([Reply::text("first"), Reply::Stall, Reply::text("second")]);
    let mut hub = Node::new("hub").with_model(&model).started();
    let steps = r#"
steps:
  - {id: a, type: shell, shell: {command: "echo a >> HOME/effects"}}
  - {id: b, depends_on: [a], agent: {agent_type: native, prompt: one}}
  - {id: c, depends_on: [b], agent: {agent_type: native, prompt: "after ${b}"}}
  - {id: d, type: shell, depends_on: [c], shell: {command: "echo ${b} ${c} >> HOME/effects"}}
"#;
    save(&hub, "chain", steps);
    let run = hub.start_run("chain");
    until("the second model call hangs", || model.requests().len() == 2);
    hub.kill();
    save(&hub, "chain", &steps.replace("echo", "echo edited"));
    hub.start();
    assert_eq!(hub.finished(&run)["status"], "completed");
    assert_eq!(hub.read("effects"), "a\nfirst second\n");
    let prompts: Vec<_> = model.requests().iter().map(|request| request["messages"][0]["content"].clone()).collect();
    assert_eq!(prompts, ["one", "after first", "after first"]);
}

#[test]
fn a_restarted_server_attaches_to_a_step_that_is_still_running_on_an_edge() {
    let mut hub = hub();
    let _shed = edge("shed", &hub);
    save(&hub, "slow", &format!("\nsteps: [{{id: a, type: shell, node: shed, shell: {{command: '{HOLD}'}}}}]"));
    let run = hub.start_run("slow");
    is_held(&hub);
    hub.kill();
    hub.start();
    until("the run is resumed", || hub.log().contains("resuming run"));
    hub.write("release", "");
    assert_eq!(hub.finished(&run)["steps"][0]["output_preview"], "released\n");
    assert_eq!(hub.read("held"), "begun\n");
}

#[test]
fn a_result_that_came_while_the_server_was_dead_is_collected() {
    let mut hub = hub();
    let shed = edge("shed", &hub);
    save(&hub, "slow", &format!("\nsteps: [{{id: a, type: shell, node: shed, shell: {{command: '{HOLD}'}}}}]"));
    let run = hub.start_run("slow");
    is_held(&hub);
    hub.kill();
    shed.wait_for("hub", "down");
    hub.write("release", "");
    until("the edge has recorded the end", || !shed.json("audit list")[0]["ms"].is_null());
    hub.start();
    assert_eq!(hub.finished(&run)["steps"][0]["output_preview"], "released\n");
    assert_eq!(hub.read("held"), "begun\n");
}

#[test]
fn an_effect_cut_short_pauses_the_run_unless_it_is_idempotent() {
    for idempotent in [false, true] {
        let mut hub = hub();
        let first = format!("{{id: a, type: shell, retry: 2, idempotent: {idempotent}, shell: {{command: '{HOLD}'}}}}");
        save(
            &hub,
            "pump",
            &format!("\nsteps: [{first}, {{id: b, type: output, depends_on: [a], output: {{template: x}}}}]"),
        );
        let id = hub.start_run("pump");
        is_held(&hub);
        hub.kill();
        hub.write("release", "");
        hub.start();
        let run = hub.finished(&id);
        if idempotent {
            assert_eq!((&run["status"], hub.read("held").lines().count()), (&json!("completed"), 2));
            continue;
        }
        assert_eq!(
            [&run["status"], &run["steps"][0]["status"], &run["steps"][1]["status"]],
            ["paused", "unknown", "pending"]
        );
        assert_has(&run["error"], "its outcome is unknown");
        hub.kill();
        hub.start();
        assert_eq!(hub.json(&format!("workflow cancel {id}"))["status"], "cancelled");
        assert_eq!(hub.read("held"), "begun\n", "neither `retry` nor a restart runs it again");
    }
}

#[test]
fn an_edge_that_stays_away_past_the_timeout_leaves_the_outcome_unknown() {
    let hub = hub();
    let mut shed = edge("shed", &hub);
    save(
        &hub,
        "slow",
        &format!("\nsteps: [{{id: a, type: shell, node: shed, timeout: 5, shell: {{command: '{HOLD}'}}}}]"),
    );
    let command = hub.spawn("workflow run slow --json");
    is_held(&hub);
    shed.kill();
    let run = command.json();
    assert_eq!(run["status"], "paused");
    assert_has(&run["error"], "lost contact with node `shed`");
}

#[test]
fn a_step_for_a_node_that_has_only_just_died_fails_without_waiting_for_its_timeout() {
    let hub = hub();
    let mut shed = edge("shed", &hub);
    save(&hub, "late", "\nsteps: [{id: a, type: shell, node: shed, shell: {command: 'true'}}]");
    shed.kill();
    assert_has(&hub.spawn("workflow run late --json").json()["error"], "step `a` failed: node `shed` is down");
}

#[test]
fn an_agent_resumes_in_the_middle_of_its_turn() {
    let append = json!({"command": "echo once >> effects; echo appended"});
    let model = Model::saying([Reply::call("shell", append), Reply::Stall]);
    let mut hub = Node::new("hub").with_model(&model).with_config("[autonomy]\nlevel = \"full\"").started();
    save(&hub, "act", "\nsteps: [{id: a, agent: {agent_type: native, tools: all, prompt: go}}]");
    let run = hub.start_run("act");
    until("the model is asked again", || model.requests().len() == 2);
    hub.kill();
    hub.start();
    assert_eq!(hub.finished(&run)["steps"][0]["output_preview"], "appended\n");
    assert_eq!((hub.read("workspace/effects").as_str(), model.requests().len()), ("once\n", 3));
}

#[test]
fn a_clean_stop_lets_an_effect_finish() {
    let mut hub = hub();
    let command = "echo $$ > HOME/held; until grep -q stopping HOME/daemon.log; do sleep 0.02; done; echo done";
    save(&hub, "slow", &format!("\nsteps: [{{id: a, type: shell, shell: {{command: '{command}'}}}}]"));
    let run = hub.start_run("slow");
    is_held(&hub);
    hub.stop();
    assert!(!is_alive(&hub, "held"));
    assert_eq!(hub.json(&format!("workflow show {run}"))["status"], "running", "a command resumes nothing");
    hub.start();
    assert_eq!(hub.finished(&run)["steps"][0]["output_preview"], "done\n");
}

#[test]
fn many_runs_survive_repeated_kills_with_every_effect_done_at_most_once() {
    let mut hub = hub();
    let _shed = edge("shed", &hub);
    let effects = hub.path("effects").display().to_string();
    let step = |n: usize| {
        let (after, command) =
            (Vec::from_iter(n.checked_sub(1).map(|n| format!("s{n}"))), format!("echo ${{run_id}} {n} >> {effects}"));
        json!({"id": format!("s{n}"), "type": "shell", "node": "shed", "depends_on": after, "shell": {"command": command}})
    };
    hub.write(
        "workflows/count.yaml",
        json!({"name": "count", "steps": (0..40).map(step).collect::<Vec<_>>()}).to_string(),
    );
    let mut runs = Vec::new();
    for _ in 0..5 {
        runs.extend([hub.start_run("count"), hub.start_run("count")]);
        let so_far = hub.read("effects").len();
        until("the runs have moved on", || hub.read("effects").len() > so_far);
        hub.kill();
        hub.start();
    }
    for run in &runs {
        assert_eq!(hub.finished(run)["status"], "completed");
        let done: Vec<usize> = hub
            .read("effects")
            .lines()
            .filter_map(|line| line.strip_prefix(run.as_str())?.trim().parse().ok())
            .collect();
        assert_eq!(done, Vec::from_iter(0..40));
    }
}

#[test]
fn a_resumed_agent_does_not_carry_out_a_call_that_it_was_told_had_failed() {
    let write = |value: u8| Reply::call("gpio_write", json!({"node": "shed", "pin": 1, "value": value}));
    let model = Model::saying([write(1), Reply::Stall]);
    let mut hub = Node::new("hub").with_model(&model).started();
    let mut shed = edge("shed", &hub);
    shed.ok("peripheral add virtual");
    shed.stop();
    save(&hub, "act", "\nsteps: [{id: a, agent: {agent_type: native, tools: all, prompt: go}}]");
    let run = hub.start_run("act");
    until("the model has heard of the failure", || model.requests().len() == 2);
    hub.kill();
    shed.start();
    hub.start();
    assert_has(&hub.finished(&run)["steps"][0]["output_preview"], "node `shed` is down");
    assert_eq!(shed.ok("gpio read 1"), "0");
}

#[test]
fn an_agent_step_outlasts_a_clean_restart_of_its_node_and_pauses_if_the_node_stays_away() {
    let model = Model::saying([Reply::Stall, Reply::text("back"), Reply::Stall]);
    let hub = hub();
    let mut shed = Node::new("shed").with_model(&model).joined(&hub, "");
    let steps = "\nsteps: [{id: a, node: shed, timeout: 60, agent: {agent_type: native, tools: all, prompt: go}}]";
    save(&hub, "far", steps);
    let run = hub.start_run("far");
    until("the turn is under way", || model.requests().len() == 1);
    shed.stop();
    shed.start();
    assert_eq!(hub.finished(&run)["steps"][0]["output_preview"], "back");

    save(&hub, "far", &steps.replace("timeout: 60", "timeout: 5, retry: 1"));
    let run = hub.start_run("far");
    until("the turn is under way", || model.requests().len() == 3);
    shed.kill();
    assert_eq!(hub.finished(&run)["status"], "paused", "it may have used a tool, so `retry` does not cover it");
}

#[test]
fn cancelling_after_a_crash_stops_what_was_left_running_and_starts_nothing() {
    let mut hub = hub();
    let _shed = edge("shed", &hub);
    let steps = "
steps:
  - {id: far, type: shell, node: shed, shell: {command: 'echo $$ > HOME/pid; exec sleep 100'}}
  - {id: near, type: shell, idempotent: true, shell: {command: 'HOLD'}}";
    save(&hub, "both", &steps.replace("HOLD", HOLD));
    let run = hub.start_run("both");
    is_held(&hub);
    until("the far step has begun", || hub.read("pid").ends_with('\n'));
    hub.kill();
    assert_eq!(hub.json(&format!("workflow cancel {run}"))["status"], "cancelled");
    until("the far step is gone", || !is_alive(&hub, "pid"));
    assert_eq!(hub.read("held"), "begun\n");
}
