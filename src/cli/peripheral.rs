//! `construct peripheral`

use construct_base::{Result, files};
use construct_peripheral::{AddArgs, BoardView};

use super::api::{Api, escaped};
use super::output::{Output, note, word};
use crate::gateway::BoardList;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Attach a board
    Add {
        /// arduino-uno, serial (any board with Construct's firmware), rpi or virtual
        board: String,
        /// Its serial port, such as /dev/ttyACM0
        path: Option<String>,
        /// What to call it [default: the kind of board]
        #[arg(long)]
        name: Option<String>,
        /// [default: 115200]
        #[arg(long)]
        baud: Option<u32>,
        /// The node that it is plugged into [default: this one]
        #[arg(long)]
        node: Option<String>,
    },
    /// List the boards of every node
    List {
        /// Only this node's
        #[arg(long)]
        node: Option<String>,
    },
    /// Detach a board
    Remove {
        #[arg(value_name = "[NODE/]NAME")]
        board: String,
    },
}

fn on(node: Option<&str>) -> String {
    node.map(|node| format!("?node={}", escaped(node))).unwrap_or_default()
}

/// Splits `[NODE/]REST`.
pub fn split_node(place: &str) -> (Option<&str>, &str) {
    place.split_once('/').map_or((None, place), |(node, rest)| (Some(node), rest))
}

pub async fn run(api: &Api, command: Command, output: Output) -> Result<()> {
    match command {
        Command::Add { board, mut path, name, baud, node } => {
            // The daemon has another working folder.
            if let Some(path) = path.as_mut().filter(|path| node.is_none() && std::path::Path::new(path).exists()) {
                *path = std::path::absolute(&path).map_err(files::failed("find", path.as_ref()))?.display().to_string();
            }
            let args = AddArgs { board, path, name, baud };
            let board: BoardView = api.post(&format!("/api/peripherals{}", on(node.as_deref())), &args).await?;
            output.show(&board, || format!("added `{}`, with {} pins", board.name, board.pins.len()))
        }
        Command::List { node } => {
            let BoardList { boards, unreachable } =
                api.get(&format!("/api/peripherals{}", on(node.as_deref()))).await?;
            if !unreachable.is_empty() {
                note(format_args!("Out of reach, and so not shown: {}", unreachable.join(", ")));
            }
            output.list(
                &boards,
                ["NODE", "NAME", "BOARD", "PATH", "STATUS", "ERROR"],
                |listed| {
                    let BoardView { name, board, path, status, error, .. } = listed.board.clone();
                    [
                        listed.node.clone(),
                        name,
                        board,
                        path.unwrap_or_default(),
                        word(&status),
                        error.unwrap_or_default(),
                    ]
                },
                "No boards. Attach one with `construct peripheral add`.",
            )
        }
        Command::Remove { board } => {
            let (node, name) = split_node(&board);
            let removed = api.delete(&format!("/api/peripherals/{}{}", escaped(name), on(node))).await?;
            output.show(&removed, || format!("removed `{board}`"))
        }
    }
}
