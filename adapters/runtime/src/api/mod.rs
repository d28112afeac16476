//! The safe Rust API. Its objects are cheap to clone, and release their handle with the last clone.

pub(crate) mod call;
pub(crate) mod context;
mod device;
mod event;
mod memory;
mod program;
pub(crate) mod queue;
mod transfer;

pub use context::Context;
pub use device::{Device, Runtime, Survey};
pub use event::Event;
pub use memory::{Memory, Region};
pub use program::{Arg, Grid, Kernel, Program};
pub use queue::{Queue, QueueOptions};
