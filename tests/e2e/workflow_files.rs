//! Workflow files: mistakes in them, and the ways in which people save them.

use construct_rig::{assert_has, project};
use serde_json::json;

use crate::{hub, save};

const GOOD: &str = "name: w
steps:
  - id: first
    type: shell
    shell:
      command: |
        echo é
        echo b
  - id: second
    type: output
    depends_on: [first]
    output: {template: '${first.output}'}
outputs: [{name: text, source: '${second}'}]
";

#[test]
fn each_mistake_is_named_with_its_line_and_nothing_runs() {
    let hub = hub();
    let tool = |block: &str| format!("type: tool\n    depends_on: [first]\n    tool: {block}\n    #");
    let second = "type: output\n    depends_on: [first]\n    output:";
    for (from, to, cause) in [
        ("depends_on", "depend_on", "line 11, column 5: unknown key `depend_on`; did you mean `depends_on`?"),
        ("command", "comand", "line 6, column 7: unknown key `comand`; did you mean `command`?"),
        ("type: shell", "type: shel", "line 4, column 5: unknown value `shel`; did you mean `shell`?"),
        ("type: shell", "type: python", "line 4, column 5: `python` is not supported by this version"),
        (
            "type: shell",
            "type: tool",
            "line 3, column 9: step `first`: its `type` is tool, so it needs a block named `tool`",
        ),
        (
            "[first]",
            "[frist]",
            "line 11, column 18: step `second`: depends_on: there is no step named `frist`; did you mean",
        ),
        ("id: second", "id: first", "line 9, column 9: there are two steps with the id `first`"),
        ("id: second", "id: ../x", "line 9, column 9: `../x` is not a valid step id"),
        ("type: shell", "type: shell\n    depends_on: [second]", "wait for each other: first → second → first"),
        ("type: shell", "type: shell\n    timeout: -1", "line 5, column 14: step `first`: a time is in seconds"),
        (
            "type: shell",
            "type: shell\n    node: moon",
            "line 5, column 11: step `first`: there is no node named `moon`",
        ),
        (
            "type: shell",
            "type: shell\n    node: {lables: [a]}",
            "line 5, column 11: step `first`: `node` is a node's name",
        ),
        ("type: shell", "type: shell\n    type: shell", "line 5"),
        ("first.output", "first.outptu", "did you mean `output`?"),
        ("first.output", "env.SECRET", "could leak a secret"),
        (
            second,
            &tool("{name: gpio_red}"),
            "line 12, column 18: step `second`: there is no tool named `gpio_red`; did you",
        ),
        (
            second,
            &tool("{name: gpio_read, args: {pinn: 2}}"),
            "no argument of `gpio_read` named `pinn`; did you mean `pin`?",
        ),
        (second, &tool("{name: shell, args: {command: 'echo ${first}'}}"), "would be run as code"),
        ("steps:", "steps: [", "line "),
    ] {
        hub.fails(&format!("workflow run {}", hub.write("bad.yaml", GOOD.replacen(from, to, 1))), cause);
    }
    assert_eq!(hub.json("workflow runs"), json!([]));
}

#[test]
fn validation_lists_every_error_and_warning_at_once() {
    let hub = hub();
    let broken = GOOD.replace("[first]", "[a, b]").replace("${second}", "${nosuch.x}");
    let (_, found) = hub.http("POST /api/workflows/validate", json!({"source": broken}));
    assert_eq!((&found["valid"], found["errors"].as_array().unwrap().len()), (&json!(false), 2));
    assert_has(&found["warnings"], "`first`, which may not have run yet");
    assert_has(&found["warnings"], "`${nosuch.x}` stays as written");

    let good = hub.json(&format!("workflow validate {}", hub.write("good.yaml", GOOD)));
    assert_eq!(good, json!({"valid": true, "errors": [], "warnings": [], "execution_order": ["first", "second"]}));
    for example in project("docs/examples").read_dir().unwrap() {
        hub.ok(&format!("workflow validate {}", example.unwrap().path().display()));
    }
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let hub = hub();
    let windows = format!(
        "\u{feff}\r\n{}\r\n\r\n",
        GOOD.replace("type: shell", "type: Shell\n    timeout: '30'").replace('\n', "\r\n")
    );
    for (file, text) in [("a.yaml", GOOD), ("b.YML", &windows), ("c.yml", &format!("---\n{}", GOOD.trim_end()))] {
        hub.write(&format!("workflows/{file}"), text);
        assert_eq!(hub.json(&format!("workflow run {}", file.split('.').next().unwrap()))["outputs"]["text"], "é\nb\n");
    }
    hub.write("workflows/d.yaml", "\u{feff}name: d".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    hub.fails("workflow run d", "is not UTF-8 text; save it again as UTF-8");
    for skipped in ["_draft.yaml", ".hidden.yaml", "a.r1.yaml", "notes.txt"] {
        hub.write(&format!("workflows/{skipped}"), GOOD);
    }
    let listed = hub.json("workflow list");
    assert_eq!(listed.as_array().unwrap().iter().map(|saved| &saved["name"]).collect::<Vec<_>>(), ["a", "b", "c", "d"]);
}

#[test]
fn a_saved_file_that_is_broken_by_an_edit_does_not_run_its_old_self() {
    let hub = hub();
    hub.write("workflows/w.yaml", GOOD);
    hub.ok("workflow run w");
    hub.write("workflows/w.yaml", GOOD.replace("depends_on", "depend_on"));
    hub.fails("workflow run w", "line 11, column 5: unknown key `depend_on`");
    assert_has(&hub.json("workflow list")[0]["error"], "depend_on");
}

#[test]
fn files_past_the_limits_are_refused() {
    let hub = hub();
    let arguments = |yaml: String| {
        format!("\nsteps:\n  - id: a\n    type: tool\n    tool:\n      name: shell\n      args:\n{yaml}")
    };
    let level = |n: usize| format!("        l{n}: &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", "));
    let laughs = arguments(format!("        l0: &l0 x\n{}", (1..12).map(level).collect::<String>()));
    let deep = arguments(format!("        deep: {}{}", "[".repeat(5000), "]".repeat(5000)));
    let many = format!("\nsteps: [{}]", (0..5001).map(|n| format!("{{id: s{n}}}")).collect::<Vec<_>>().join(","));
    for (rest, cause) in
        [(laughs, "limit"), (deep, "limit"), (many, "1 to 5000 steps"), (" ".repeat(2 << 20), "over the limit")]
    {
        hub.fails(&format!("workflow validate {}", save(&hub, "big", &rest)), cause);
    }
}
