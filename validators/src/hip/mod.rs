//! The HIP rules. Streams, events, capture and graphs follow the shared rules of `streams`.
//!
//! A call that succeeds only has its effects described, and `failures` works out what was wrong with one that fails.
//! Where releases differ in whether the host waits for a command, the rules take it to wait.

mod copies;
mod devices;
mod failures;
mod graphs;
mod guards;
mod kernels;
mod memory;
mod streams;

use crate::callers::{self, Callers};
use crate::layer::Table;
use crate::model::{Cx, Leak, Obj};
use crate::streams::{Captures, NodeEdits};
use offtrace_api::{FunctionId, Returns, Status, hip};
use offtrace_core::Severity;
use offtrace_core::apis::{self, Object};
use std::sync::OnceLock;

/// The status of a call that is refused for its memory or its arguments.
const REFUSAL: Status = hip::hipErrorInvalidValue;

/// What the rules know besides the model's objects.
#[derive(Default)]
struct State {
    callers: Callers,
    captures: Captures,
    declarations: kernels::Declarations,
    devices: devices::Devices,
    node_edits: NodeEdits,
    unknown_stream: OnceLock<Obj>,
}

fn state(cx: &Cx) -> &'static State {
    cx.state()
}

fn is_library(cx: &Cx) -> bool {
    state(cx).callers.is_library(cx, &[])
}

fn leak(cx: &Cx) -> Leak {
    callers::leak(is_library(cx))
}

/// Adds the rules to `table`.
pub fn register(table: &mut Table) {
    table.state(State::default());
    table.conventions.failures_name_pending_commands = true;
    table.conventions.is_recording =
        |state| state.downcast_ref().is_some_and(|state: &State| state.captures.any());
    table.conventions.wrong_size = REFUSAL;
    table.conventions.remedy = crate::streams::remedy;
    table.after_fork(after_fork);
    table.leaves_kernels_unchecked();
    // The guards' handlers come first, so that they read memory after the other handlers have seen a wait end.
    guards::register(table);
    devices::register(table);
    streams::register(table);
    memory::register(table);
    copies::register(table);
    kernels::register(table);
    graphs::register(table);
    table.failures(failures::judge);
}

/// A forked child has neither the runtime's threads nor its queues. It does run its parent's destructors.
fn after_fork(function: FunctionId) -> Option<Severity> {
    let effect = apis::effect(function);
    let is_harmless = effect.action.asks()
        || effect.action.gives_up()
        || effect.object == Object::Other
        || function.info().returns != Returns::Status;
    (!is_harmless && offtrace_api_hip::was_started_by_ancestor()).then_some(Severity::Error)
}
