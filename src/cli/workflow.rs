//! `construct workflow`

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use construct_base::{FaultKind, Result, fault, files, ids, text};
use construct_workflow::{MAX_SOURCE, RunResult, RunStatus, Validation};
use serde_json::json;

use super::api::{Api, escaped};
use super::output::{Output, note, table, word};
use crate::gateway::{RunList, RunReply, WorkflowList};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Check a file without running it
    Validate { file: PathBuf },
    /// Run a workflow and wait for it; succeeds only if it completes
    Run(RunOptions),
    /// List the saved workflows: the files in workflows/ of a server's state folder
    List,
    /// List runs, newest first
    Runs {
        /// Only this workflow's
        #[arg(long)]
        workflow: Option<String>,
        #[arg(long, default_value_t = 20)]
        limit: u32,
    },
    /// Show a run and its steps
    Show { run_id: String },
    /// Cancel a run that is running or paused
    Cancel { run_id: String },
}

#[derive(clap::Args)]
pub struct RunOptions {
    #[arg(value_name = "FILE|NAME")]
    workflow: String,
    /// An input; may be repeated
    #[arg(long = "input", short, value_name = "KEY=VALUE", value_parser = key_and_value)]
    inputs: Vec<(String, String)>,
    /// Where shell steps run on this node [default: the workflow's default_cwd, or /tmp]
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
}

fn key_and_value(pair: &str) -> Result<(String, String), &'static str> {
    pair.split_once('=').map(|(key, value)| (key.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

/// Returns the file's text if it is valid. Warnings go to stderr.
async fn check(api: &Api, file: &Path, output: Output) -> Result<(String, Validation)> {
    let source = files::read_text(file, MAX_SOURCE)?;
    let validation: Validation = api.post("/api/workflows/validate", &json!({"source": source})).await?;
    for warning in &validation.warnings {
        note(format_args!("warning: {}, {warning}", file.display()));
    }
    if validation.valid {
        return Ok((source, validation));
    }
    output.show(&validation, String::new)?;
    let errors: Vec<String> = validation.errors.iter().map(|error| format!("{}, {error}", file.display())).collect();
    Err(fault!(Invalid, "{}", errors.join("\nerror: ")))
}

async fn cancel(api: &Api, run_id: &str) -> Result<RunResult> {
    api.post(&format!("/api/workflows/runs/{}/cancel", escaped(run_id)), &json!({})).await
}

async fn cancel_unless_interrupted(api: &Api, run_id: &str) -> Result<RunResult> {
    note("Cancelling the run. Ctrl-C again stops waiting for that.");
    tokio::select! {
        result = cancel(api, run_id) => result,
        () = crate::daemon::stop_signal()? => Err(fault!(Interrupted, "the cancellation is not confirmed")),
    }
}

/// Cancels the run if `stop` resolves first.
pub async fn run(api: &Api, options: RunOptions, output: Output, stop: impl Future<Output = ()>) -> Result<()> {
    let RunOptions { workflow, inputs, cwd } = options;
    let file = Path::new(&workflow);
    let looks_like_a_file =
        workflow.contains('/') || file.extension().is_some_and(|ending| ending == "yaml" || ending == "yml");
    let (path, source) = if file.is_file() || looks_like_a_file {
        ("/api/workflows/run?wait=true".to_owned(), Some(check(api, file, output).await?.0))
    } else {
        (format!("/api/workflows/run/{}?wait=true", escaped(&workflow)), None)
    };
    let cwd = cwd.map(|cwd| cwd.canonicalize().map_err(files::failed("find", &cwd))).transpose()?;
    let (run_id, inputs, cwd) = (ids::new_id(), BTreeMap::from_iter(inputs), cwd.map(|cwd| cwd.display().to_string()));
    let request = json!({"run_id": run_id, "source": source, "inputs": inputs, "cwd": cwd});
    let result: Result<RunResult> = tokio::select! {
        result = api.post(&path, &request) => result,
        () = stop => cancel_unless_interrupted(api, &run_id).await,
    };
    let result = result.map_err(|fault| match fault.kind {
        FaultKind::Interrupted => {
            fault!(Interrupted, "{fault}; check with `construct workflow show {run_id}`")
        }
        _ => fault,
    })?;
    output.show(&result, || outputs(&result.outputs))?;
    match (result.status, result.error) {
        (RunStatus::Completed, _) if output.json => {}
        (RunStatus::Completed, _) => note(format_args!("run {run_id} completed")),
        (status, error) => return Err(fault!(Failed, "run {run_id} {}: {}", status.name(), error.unwrap_or_default())),
    }
    Ok(())
}

fn outputs(outputs: &BTreeMap<String, String>) -> String {
    outputs.iter().map(|(name, value)| format!("{name}: {}\n", value.trim_end())).collect()
}

pub async fn request(api: &Api, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Run(options) => run(api, options, output, std::future::pending()).await,
        Command::Validate { file } => {
            let (_, validation) = check(api, &file, output).await?;
            output.show(&validation, || {
                format!(
                    "valid; its steps run in the order {}",
                    text::shorten(&validation.execution_order.join(", "), 400)
                )
            })
        }
        Command::List => output.list(
            &api.get::<WorkflowList>("/api/workflows").await?.workflows,
            ["NAME", "REVISION", "STEPS", "DESCRIPTION"],
            |saved| {
                let about =
                    saved.error.as_ref().map_or_else(|| saved.description.clone(), |error| format!("INVALID: {error}"));
                [
                    saved.name.clone(),
                    saved.revision.to_string(),
                    saved.steps.to_string(),
                    text::shorten(&about, 200).into(),
                ]
            },
            "No saved workflows. Put YAML files in workflows/ of a server's state folder.",
        ),
        Command::Runs { workflow, limit } => {
            let filter = workflow.map(|name| format!("&workflow={}", escaped(&name))).unwrap_or_default();
            output.list(
                &api.get::<RunList>(&format!("/api/workflows/runs?limit={limit}{filter}")).await?.runs,
                ["RUN", "WORKFLOW", "STATUS", "STEPS", "STARTED", "ERROR"],
                |run| {
                    let (steps, error) =
                        (format!("{}/{}", run.steps_completed, run.steps_total), text::shorten(&run.error, 80));
                    [&run.run_id, &run.workflow_name, run.status.name(), &steps, &run.started_at, &error]
                        .map(str::to_owned)
                },
                "No runs.",
            )
        }
        Command::Show { run_id } => {
            let RunReply { run } = api.get(&format!("/api/workflows/runs/{}", escaped(&run_id))).await?;
            output.show(&run, || {
                let rows = run.steps.iter().map(|step| {
                    let result = if step.error.is_empty() { &step.output_preview } else { &step.error };
                    [step.step_id.clone(), word(&step.status), step.node.clone(), text::shorten(result, 200).into()]
                });
                let (summary, steps) = (&run.summary, table(["STEP", "STATUS", "NODE", "RESULT"], rows));
                let title =
                    format!("run {run_id} of {}: {}\n{}", summary.workflow_name, summary.status.name(), summary.error);
                format!("{}\n\n{steps}\n{}", title.trim_end(), outputs(&run.outputs)).trim_end().to_owned()
            })
        }
        Command::Cancel { run_id } => {
            let result = cancel(api, &run_id).await?;
            output.show(&result, || format!("run {run_id} {}", result.status.name()))
        }
    }
}
