//! Boards and their pins. Each board is an actor, so its requests keep their order, and one that
//! is unplugged comes back by itself.

mod actor;
mod boards;
mod driver;
mod gpio;
mod spec;

pub use actor::{PinMode, PinView};
pub use boards::{
    AddArgs, BoardStatus, BoardView, Boards, PERIPHERAL_ADD, PERIPHERAL_LIST, PERIPHERAL_REMOVE, RemoveArgs,
};
pub use gpio::{GPIO_READ, GPIO_WRITE};
pub use spec::{PeripheralSettings, module as own_module};
