//! `construct audit`

use construct_base::time::rfc3339;
use construct_base::{Result, text};
use construct_tool::{AuditRecord, AuditVerdict};

use super::api::Api;
use super::output::{Output, word};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the calls that this node ran or refused, newest first
    List {
        #[arg(long, default_value_t = 50)]
        limit: u32,
    },
    /// Check that no record was changed or removed
    Verify,
}

pub async fn run(api: &Api, command: Command, output: Output) -> Result<()> {
    match command {
        Command::List { limit } => {
            let records: Vec<AuditRecord> = api.get(&format!("/api/audit?limit={limit}")).await?;
            output.list(&records, ["TIME", "FROM", "WHO", "TOOL", "OUTCOME", "DETAIL"], row, "No calls yet.")
        }
        Command::Verify => {
            let verdict: AuditVerdict = api.get("/api/audit/verify").await?;
            output.show(&verdict, || {
                format!("{} records are intact; the newest hash is {}", verdict.records, verdict.head)
            })
        }
    }
}

fn row(record: &AuditRecord) -> [String; 6] {
    let outcome = match (record.fault, record.ms) {
        (Some(kind), _) => word(&kind),
        (None, Some(_)) => "ok".to_owned(),
        (None, None) => "started".to_owned(),
    };
    let who = format!("{}{}", record.who, if record.by_model { " (model)" } else { "" });
    let detail = text::shorten(record.error.as_ref().or(record.args.as_ref()).map_or("", String::as_str), 100).into();
    [rfc3339(record.time), record.origin.clone(), who, record.tool.clone(), outcome, detail]
}
