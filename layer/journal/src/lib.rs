//! The journal: its format, writer and reader, the exports, and the trace layer.

use offtrace_core::{Layer, Process};

/// The layers that `trace` stands for, outermost first.
pub fn layers(_process: &'static Process) -> Vec<Box<dyn Layer>> {
    Vec::new()
}
