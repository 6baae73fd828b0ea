//! The `construct` binary: the doors to a node, and the one place where a node is assembled.

mod cli;
mod daemon;
mod dev;
mod gateway;
mod node;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::main()
}
