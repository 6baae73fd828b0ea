//! `construct agent`

use construct_agent::{AgentArgs, ModelChoice};
use construct_base::{Fault, Result, fault, text};

use super::api::Api;
use super::output::{Output, note, print};
use crate::gateway::AgentEvent;

#[derive(clap::Args)]
pub struct Options {
    /// What to ask
    #[arg(long, short, allow_hyphen_values = true)]
    message: String,
    /// anthropic, openai, openrouter, ollama, custom:URL or anthropic-custom:URL
    #[arg(long, short)]
    provider: Option<String>,
    #[arg(long)]
    model: Option<String>,
    #[arg(long, short)]
    temperature: Option<f64>,
}

pub async fn run(api: &Api, Options { message, provider, model, temperature }: Options, output: Output) -> Result<()> {
    let args = AgentArgs { message, using: ModelChoice { provider, model, temperature }, ..AgentArgs::default() };
    let (mut line_open, mut end) = (false, None);
    let on_event = |event| {
        if let AgentEvent::Chunk { content } = &event {
            line_open = !output.json && !content.ends_with('\n');
            return if output.json { Ok(()) } else { print(content) };
        }
        if std::mem::take(&mut line_open) {
            print("\n")?;
        }
        match event {
            AgentEvent::ToolCall { name, args } => note(format_args!("→ {name} {args}")),
            AgentEvent::ToolResult { output, .. } => note(format_args!("← {}", text::shorten(output.trim(), 200))),
            AgentEvent::Done(reply) => end = Some(Ok(reply)),
            AgentEvent::Error { error, kind } => end = Some(Err(Fault::new(kind, error))),
            AgentEvent::Chunk { .. } => {}
        }
        Ok(())
    };
    api.post_for_lines("/api/agent", &args, on_event).await?;
    let reply = end.unwrap_or_else(|| Err(fault!(Interrupted, "the daemon stopped before the reply was complete")))?;
    output.show(&reply, String::new)
}
