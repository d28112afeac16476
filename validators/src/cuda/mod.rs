//! The CUDA rules, over the driver API.
//!
//! The driver rejects most wrong arguments itself, with a bare status. So a call that succeeds only has its
//! effects described, and the `failures` module works out what was wrong with a call that fails. That costs
//! a correct program nothing, and can't raise a false alarm. Only what the driver misses, or would crash
//! on, is checked beforehand.

mod caller;
mod capture;
mod contexts;
mod deaths;
mod events;
mod failures;
mod graphs;
mod green;
mod kernels;
mod memory;
mod streams;

use crate::callers::Callers;
use crate::layer::Table;
use crate::model::{Cx, Obj};
use crate::streams::{Captures, NodeEdits};
use offtrace_api_cuda::query::Cuda;
use parking_lot::Mutex;
use std::sync::OnceLock;

/// What the rules know besides the model's objects.
#[derive(Default)]
struct State {
    callers: Callers,
    captures: Captures,
    copies: kernels::copies::Copies,
    failures: failures::Seen,
    images: Mutex<kernels::images::Images>,
    kernels: kernels::Kernels,
    node_edits: NodeEdits,
    contexts: contexts::Contexts,
    pools: memory::pools::Pools,
    tables: memory::tables::Tables,
    unknown_stream: OnceLock<Obj>,
}

fn state(cx: &Cx) -> &'static State {
    cx.state()
}

fn driver(cx: &Cx) -> Cuda {
    Cuda(cx.call.driver())
}

/// Adds the rules to `table`.
pub fn register(table: &mut Table) {
    table.state(State::default());
    table.deaths(deaths::judge);
    table.conventions.failures_name_pending_commands = true;
    table.conventions.is_recording =
        |state| state.downcast_ref().is_some_and(|state: &State| state.captures.any());
    table.conventions.wrong_size = offtrace_api::cuda::CUDA_ERROR_INVALID_VALUE;
    table.conventions.remedy = crate::streams::remedy;
    // The guards' handlers come first, so that they read memory after the other handlers have seen a wait
    // end.
    memory::guards::register(table);
    kernels::images::register(table);
    kernels::copies::register_first(table);
    contexts::register(table);
    green::register(table);
    streams::register(table);
    events::register(table);
    memory::register(table);
    kernels::register(table);
    capture::register(table);
    graphs::register(table);
    failures::register(table);
    kernels::copies::register_last(table);
}
