//! `construct dev`: three daemons on loopback, joined by ticket and driven through their own APIs.

mod model;

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use construct_base::{Result, fault, files};
use construct_cluster::Invitation;
use construct_workflow::{RunResult, RunStatus};
use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::api::Api;
use crate::cli::output::{Output, note};
use crate::gateway::{DEFAULT_PORT, NewToken, RunReply, ThisNode};
use crate::node::folder::Folder;

const EXAMPLE: &str = include_str!("../../docs/examples/frost-guard.yaml");
const START_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Options {
    /// The dashboard's port [default: 42617, or any that is free]
    #[arg(long)]
    port: Option<u16>,
    /// Ask a real model, with the key from the environment, and not the built-in stand-in
    #[arg(long)]
    provider: Option<String>,
    #[arg(long, requires = "provider")]
    model: Option<String>,
}

struct DevNode {
    api: Api,
    daemon: Child,
}

pub async fn run(options: Options, output: Output) -> Result<()> {
    let stop = crate::daemon::stop_signal()?;
    let mut hangup =
        signal(SignalKind::hangup()).map_err(|error| fault!(Failed, "cannot listen for signals: {error}"))?;
    let root = tempfile::Builder::new().prefix("construct-dev-").tempdir();
    let (root, mut nodes) = (root.map_err(files::failed("make a folder in", &std::env::temp_dir()))?, Vec::new());
    let result = tokio::select! {
        Err(fault) = demonstrate(root.path(), options, output, &mut nodes) => Err(fault),
        () = stop => Ok(()),
        _ = hangup.recv() => Ok(()),
    };
    // Waiting closes a daemon's input, which stops it. Only then can its folder go.
    futures_util::future::join_all(nodes.iter_mut().map(|node| node.daemon.wait())).await;
    result
}

async fn demonstrate(root: &Path, options: Options, output: Output, nodes: &mut Vec<DevNode>) -> Result<()> {
    let uses_stand_in = options.provider.is_none();
    let model = match options.provider {
        Some(provider) => [provider, options.model.unwrap_or_default()],
        None => [format!("custom:{}", model::start().await?), "stand-in".to_owned()],
    };
    let is_free = |port: &u16| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok();
    let port = options.port.or(Some(DEFAULT_PORT).filter(is_free)).unwrap_or(0);
    let (hub_folder, workflows) = (root.join("hub"), root.join("hub/workflows"));
    files::create_private_dir(&workflows)?;
    files::write_private(&workflows.join("frost-guard.yaml"), EXAMPLE.as_bytes())?;

    nodes.push(start(root, "hub", port, &model).await?);
    for (name, board) in [("shed", "uno"), ("greenhouse", "relays")] {
        let invitation: Invitation = nodes[0].api.post("/api/cluster/invite", &json!({})).await?;
        let edge = start(root, name, 0, &model).await?;
        edge.api.post::<Value>("/api/cluster/join", &json!({"ticket": invitation.ticket})).await?;
        edge.api.post::<Value>("/api/peripherals", &json!({"board": "virtual", "name": board})).await?;
        note(format_args!("`{name}` joined `hub`, with the virtual board `{board}`"));
        nodes.push(edge);
    }

    let hub = &nodes[0].api;
    hub.invoke(Some("shed"), "gpio_write", json!({"pin": 2, "value": 1}), None).await?;
    let asking = if uses_stand_in { "a rule stands in for the model; --provider asks a real one" } else { &model[0] };
    note(format_args!("\nFrost! Running the workflow frost-guard ({asking}):"));
    let result: RunResult = hub.post("/api/workflows/run/frost-guard?wait=true", &json!({})).await?;
    let RunReply { run } = hub.get(&format!("/api/workflows/runs/{}", result.run_id)).await?;
    for step in run.steps {
        note(format_args!("  {:<7} on {:<11} {}{}", step.step_id, step.node, step.output_preview.trim(), step.error));
    }
    if result.status != RunStatus::Completed {
        return Err(fault!(Failed, "the example {}: {}", result.status.name(), result.error.unwrap_or_default()));
    }
    let heater = hub.invoke(Some("greenhouse"), "gpio_read", json!({"pin": 13}), None).await?.output;
    note(format_args!("The run completed, and greenhouse/relays:13 reads {heater}.\n"));

    let (token, this) = (
        hub.post::<NewToken>("/api/tokens", &json!({"name": "dev"})).await?,
        hub.get::<ThisNode>("/api/status").await?,
    );
    note(format_args!("Try, in another terminal:\n  export CONSTRUCT_CONFIG_DIR={}", hub_folder.display()));
    let program = std::env::args().next().unwrap_or_default();
    for command in ["node list", "gpio write shed/uno:2 0", "workflow run frost-guard"] {
        note(format_args!("  {program} {command}"));
    }
    note("\nCtrl-C stops the nodes and deletes their folders. The dashboard:");
    // A fragment is never sent to a server, so the token reaches no log.
    let link = format!("{}/#token={}", this.url.unwrap_or_default(), token.token);
    output.show(&json!({"link": link, "config_dir": hub_folder.to_string_lossy()}), || link.clone())
}

async fn start(root: &Path, name: &str, port: u16, [provider, model]: &[String; 2]) -> Result<DevNode> {
    let (folder, log) = (Folder::new(Some(root.join(name)))?, root.join(format!("{name}.log")));
    let failed = |why: &dyn std::fmt::Display| fault!(Failed, "node `{name}` did not start: {why}");
    let mut command = Command::new(std::env::current_exe().map_err(|error| failed(&error))?);
    command.args(["daemon", "--stop-with-stdin", "--host", "127.0.0.1", "--listen", "127.0.0.1:0", "--name", name]);
    command.args(["--port", &port.to_string()]).env("CONSTRUCT_CONFIG_DIR", folder.path());
    command.env("CONSTRUCT_PROVIDER", provider).env("CONSTRUCT_MODEL", model).env_remove("CONSTRUCT_WORKSPACE");
    command.stdin(Stdio::piped()).stderr(std::fs::File::create(&log).map_err(files::failed("create", &log))?);
    let mut daemon = command.process_group(0).spawn().map_err(|error| failed(&error))?;
    let began = tokio::time::Instant::now();
    while !folder.has_daemon().await {
        if began.elapsed() > START_TIMEOUT || daemon.try_wait().map_err(|error| failed(&error))?.is_some() {
            return Err(failed(&files::read_text(&log, 1 << 20)?.trim().trim_start_matches("error: ")));
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(DevNode { api: Api::Daemon(folder.socket()), daemon })
}
