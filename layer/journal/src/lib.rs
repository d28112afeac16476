//! The journal: its format, writer and reader, the exports, and the trace layer.
//!
//! The `trace` layer ([`layers`]) writes a journal in each process's folder. [`read`] streams the
//! journals of a run back, and [`export`] turns them into a file that Perfetto opens.

mod catalogue;
pub mod export;
mod format;
mod host;
pub mod read;
mod signature;
pub mod synthetic;
mod trace;
mod write;

pub use trace::count_again;

use offtrace_core::{Layer, Process};

/// The layers that `trace` stands for, outermost first. None where there is nowhere to write.
pub fn layers(process: &'static Process) -> Vec<Box<dyn Layer>> {
    trace::Trace::new(process).into_iter().map(|layer| Box::new(layer) as Box<dyn Layer>).collect()
}
