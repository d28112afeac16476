//! The rules: one model of objects, memory and order, and the per-API checks that feed it.

use offtrace_core::{Layer, Process};

/// The layers that check whichever of `params`, `lifetime`, `order`, `errors` and `memory` are on.
pub fn layers(_process: &'static Process) -> Vec<Box<dyn Layer>> {
    Vec::new()
}
