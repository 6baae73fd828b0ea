//! What Construct is for: a workflow reads a pin on one machine, asks a model, and drives a pin.

use construct_rig::{Model, Node, Reply, Uno, assert_has};
use serde_json::json;

use crate::{edge, save};

#[test]
fn a_workflow_on_the_server_reads_a_pin_asks_a_model_and_raises_pin_13() {
    let model = Model::new(|_, prompt| Reply::text(if prompt.contains("reads 1") { "1\n" } else { "0\n" }));
    let hub = Node::new("hub").with_model(&model).started();
    let (shed, porch, mut uno) = (edge("shed", &hub), edge("porch", &hub), Uno::plug_in());
    shed.ok(&format!("peripheral add arduino-uno {} --name uno", uno.port));
    save(
        &hub,
        "frost-guard",
        r#"
steps:
  - {id: frost, type: tool, node: shed, tool: {name: gpio_read, args: {board: uno, pin: 2}}}
  - id: decide
    depends_on: [frost]
    agent: {agent_type: native, prompt: "The frost switch reads ${frost.output}. Heat? Answer 1 or 0."}
  - id: heater
    type: tool
    node: shed
    depends_on: [decide]
    tool: {name: gpio_write, args: {board: uno, pin: 13, value: "${decide.output}"}}
outputs: [{name: frost, source: "${frost.output}"}]
"#,
    );

    uno.drive(2, 1);
    let run = hub.json("workflow run frost-guard");
    assert_eq!((&run["status"], &run["outputs"]), (&json!("completed"), &json!({"frost": "1"})));
    assert_eq!(uno.trace(13), [1]);
    assert_has(&model.requests()[0]["messages"], "The frost switch reads 1.");
    let steps = hub.finished(run["run_id"].as_str().unwrap())["steps"].clone();
    assert_eq!([0, 1, 2].map(|step| steps[step]["node"].clone()), ["shed", "hub", "shed"]);

    // The other edge sees the same pin, and starts the same workflow.
    assert_eq!(porch.ok("gpio read shed/uno:13"), "1");
    uno.drive(2, 0);
    assert_eq!(porch.ok("workflow run frost-guard"), "frost: 0");
    assert_eq!(uno.trace(13), [1, 0]);
}
