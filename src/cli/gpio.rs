//! `construct gpio`

use construct_base::Result;
use construct_peripheral::{GPIO_READ, GPIO_WRITE};
use serde_json::json;

use super::api::Api;
use super::output::Output;
use super::peripheral::split_node;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print a pin's level, 0 or 1
    Read {
        #[arg(value_name = "[NODE/]BOARD:PIN")]
        pin: String,
    },
    /// Set a pin's level
    Write {
        #[arg(value_name = "[NODE/]BOARD:PIN")]
        pin: String,
        /// 0 or 1
        value: String,
    },
}

pub async fn run(api: &Api, command: Command, output: Output) -> Result<()> {
    let (tool, place, mut args) = match &command {
        Command::Read { pin } => (GPIO_READ.spec.name, pin, json!({})),
        Command::Write { pin, value } => (GPIO_WRITE.spec.name, pin, json!({"value": value})),
    };
    let (node, rest) = split_node(place);
    let (board, pin) = rest.split_once(':').map_or((None, rest), |(board, pin)| (Some(board), pin));
    (args["board"], args["pin"]) = (board.into(), pin.parse::<u32>().map_or_else(|_| pin.into(), Into::into));
    let invoked = api.invoke(node, tool, args, None).await?;
    output.show(&invoked, || invoked.output.clone())
}
