//! What every Construct crate shares: faults, the codec, ids, time and files.

pub mod codec;
mod fault;
pub mod files;
pub mod ids;
pub mod text;
pub mod time;

pub use fault::{Fault, FaultKind, Result};
