//! Boards and pins, with our firmware in the simulator.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;

use construct_rig::{Node, Uno, assert_has, until};
use serde_json::{Value, json};

use crate::{edge, hub};

fn board(node: &Node) -> Value {
    node.json("peripheral list")[0].clone()
}

#[test]
fn a_board_added_from_afar_is_usable_at_once_and_a_read_leaves_an_output_driving() {
    let hub = hub();
    let (mut shed, mut uno) = (edge("shed", &hub), Uno::plug_in());
    hub.ok(&format!("peripheral add arduino-uno {} --name uno --node shed", uno.port));
    hub.ok("gpio write shed/uno:13 1");
    assert_eq!(hub.ok("gpio read shed/uno:13"), "1");
    uno.drive(14, 1);
    let (status, reply) = hub
        .http("POST /api/nodes/shed/invoke", json!({"capability": "gpio_read", "args": {"board": "uno", "pin": 14}}));
    assert_eq!(
        (status, [&reply["output"], &reply["node"]], &reply["success"]),
        (200, [&json!("1"), &json!("shed")], &json!(true))
    );

    for (command, cause) in [
        ("write shed/uno:40 1", "board `uno` has no usable pin 40; its pins are 2-19"),
        ("write shed/uno:269 0", "no usable pin 269"),
        ("write shed/uno:1 1", "no usable pin 1;"),
        ("write shed/uno:13 2", "`value` is 1 or 0, not `2`"),
        ("write shed/uno:13 'Yes, 0'", "`value` is 1 or 0"),
        ("read shed/uno:x", "`pin` is a number"),
        ("read shed/una:2", "did you mean `uno`?"),
        ("read barn/uno:2", "there is no node named `barn`; the choices are hub, shed"),
        ("read uno:2", "this node has no board"),
    ] {
        hub.fails(&format!("gpio {command}"), cause);
    }
    hub.fails(r#"node invoke shed gpio_write '{"pin": 13}'"#, "missing field `value`");
    assert_eq!(uno.trace(13), [1]);

    shed.stop();
    shed.start();
    assert_eq!(shed.ok("gpio read uno:13"), "1");
    hub.ok("peripheral remove shed/uno");
    assert_eq!(hub.json("peripheral list"), json!([]));
    shed.ok(&format!("peripheral add serial {}", uno.port));
}

#[test]
fn a_board_that_cannot_be_used_is_not_added() {
    let (hub, uno) = (hub(), Uno::plug_in());
    hub.ok(&format!("peripheral add arduino-uno {} --name uno", uno.port));
    symlink(&uno.port, hub.path("alias")).unwrap();
    for (arguments, cause) in [
        ("arduino-uno /dev/ttyNOPE", "cannot open /dev/ttyNOPE"),
        ("arduino-uno /dev/ptmx", "no board answers; flash Construct's firmware"),
        ("arduino-uno", "needs the path of its serial port"),
        ("arduino-una x", "did you mean `arduino-uno`?"),
        ("virtual --name uno", "already has a board named `uno`"),
        ("virtual --name a:b", "not a valid board name"),
        (&format!("serial {}", hub.path("alias").display()), "already attached, as board `uno`"),
    ] {
        hub.fails(&format!("peripheral add {arguments}"), cause);
    }
    if !std::path::Path::new("/proc/device-tree/model").exists() {
        hub.fails("peripheral add rpi", "this machine is not a Raspberry Pi");
    }
    assert_eq!(hub.json("peripheral list").as_array().unwrap().len(), 1);
    until("only its actor is left", || hub.json("status")["supervisors"][0]["count"] == 1);
}

#[test]
fn an_unplugged_board_is_offline_and_comes_back_without_old_writes() {
    let (hub, uno) = (hub(), Uno::plug_in());
    let port = hub.path("usb-uno");
    symlink(&uno.port, &port).unwrap();
    hub.ok(&format!("peripheral add arduino-uno {} --name uno", port.display()));
    hub.ok("gpio write uno:13 1");
    // The link goes first: another test's simulator may be given this one's terminal.
    std::fs::remove_file(&port).unwrap();
    drop(uno);
    until("it shows as offline", || board(&hub)["status"] == "offline");
    hub.fails("gpio write uno:12 1", "board `uno` is unavailable");
    assert_eq!(hub.http_with("GET /health", &[], "").1["runtime"]["components"]["peripherals"]["status"], "error");

    let mut uno = Uno::plug_in();
    symlink(&uno.port, &port).unwrap();
    until("it is online again", || board(&hub)["status"] == "online");
    assert!(hub.json("status")["supervisors"][0]["actors"][0]["restarts"].as_u64().unwrap() > 0);
    hub.ok("gpio write uno:11 1");
    assert_eq!([13, 12, 11].map(|pin| uno.trace(pin).len()), [0, 0, 1]);
}

#[test]
fn a_reset_of_the_board_is_reported() {
    let (hub, mut uno) = (hub(), Uno::plug_in());
    hub.ok(&format!("peripheral add arduino-uno {} --name uno", uno.port));
    hub.ok("gpio write uno:2 1");
    assert_eq!(board(&hub)["pins"][0], json!({"pin": 2, "mode": "output", "value": 1}));
    uno.reset();
    until("the pin is no longer shown as driven", || board(&hub)["pins"][0]["mode"] == "unused");
    assert_has(hub.log(), "board `uno` was reset");
}

#[test]
fn the_firmware_moves_no_pin_for_a_line_that_is_not_a_whole_request() {
    let mut uno = Uno::plug_in();
    let port = std::fs::File::options().read(true).write(true).open(&uno.port).unwrap();
    let mut replies = BufReader::new(&port).lines().map(Result::unwrap).filter(|line| line.contains("\"ok\""));
    let mut ask = |line: &str| {
        writeln!(&port, "{line}").unwrap();
        serde_json::from_str::<Value>(&replies.next().unwrap()).unwrap()
    };
    assert_eq!(ask(r#"{"id":"7","cmd":"ping"}"#), json!({"id": "7", "ok": true, "result": "pong"}));
    let write = r#"{"id":"8","cmd":"gpio_write","args":{"pin":13,"value":1}}"#;
    for (line, error) in [
        (write.replace(",\"value\":1", ""), "Invalid value"),
        (write.replace(":1}", ":10}"), "Invalid value"),
        (write.replace(":1}", ":1.5}"), "Invalid value"),
        (write.replace("13", "65549"), "Invalid pin"),
        (write.replace("13", "0"), "Invalid pin"),
        (write.replace("}}", "}"), "Malformed request"),
        (format!("{write}{write}"), "Malformed request"),
        (format!("é{write}"), "Malformed request"),
        (format!("{write}{}", " ".repeat(300)), "Line too long"),
        (write.replace("gpio_write", "gpio_wrote"), "Unknown command"),
    ] {
        assert_eq!(ask(&line)["error"], error, "{line}");
    }
    assert!(uno.trace(13).is_empty());
    assert_eq!(ask(r#"{"args": {"value": 1, "pin": 13}, "cmd": "gpio_write", "id": "pin"}"#)["result"], "done");
    assert_eq!(uno.trace(13), [1]);
}

#[test]
fn boards_work_with_no_daemon_and_from_config() {
    let mut uno = Uno::plug_in();
    let boards = format!(
        "[peripherals]\nenabled = true\n[[peripherals.boards]]\nboard = \"arduino-uno\"\ntransport = \"serial\"\npath = \"{}\"",
        uno.port
    );
    let node = Node::new("solo").with_config(&boards);
    node.ok("gpio write 13 high");
    assert_eq!(uno.trace(13), [1]);
    node.fails("peripheral remove arduino-uno", "comes from config.toml");

    node.ok("peripheral add virtual --name bench");
    node.ok("gpio write bench:4 1");
    assert_eq!(node.ok("gpio read bench:4"), "1");
    node.fails("gpio read 4", "say which `board`: arduino-uno, bench");
}

#[test]
fn noise_and_a_lost_line_are_survived_and_an_older_boards_output_is_never_read() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let port = ptsname(&master, []).unwrap().into_string().unwrap();
    let hub = hub();
    let adding = hub.spawn(&format!("peripheral add serial {port}"));
    let board = std::thread::spawn(move || {
        let (line, mut commands) = (std::fs::File::from(master), Vec::new());
        for request in BufReader::new(&line).lines().map_while(Result::ok) {
            let request: Value = serde_json::from_str(&request).unwrap();
            let result = if request["cmd"] == "capabilities" { r#"{"gpio":[12,13]}"# } else { "done" };
            commands.extend(Some(request["cmd"].clone()).filter(|command| command != "capabilities"));
            (&line)
                .write_all(
                    &[b"\xff\x00{{".repeat(500), b"\n{\"id\":\"x\",\"ok\":true,\"result\":\"0\"}\n".into()].concat(),
                )
                .unwrap();
            if commands.len() != 1 {
                write!(&line, "{}\r\n", json!({"id": request["id"], "ok": true, "result": result})).unwrap();
            }
        }
        commands
    });
    assert!(adding.finish().status.success());
    hub.ok("gpio write 13 1");
    assert_eq!(hub.ok("gpio read 13"), "1");
    drop(hub);
    assert_eq!(board.join().unwrap(), ["gpio_write", "gpio_write"]);
}
