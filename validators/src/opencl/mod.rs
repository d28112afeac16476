//! The OpenCL rules: a file for each part of the specification's runtime chapter.
//!
//! A handler checks its call against the specification's error conditions, and then describes the
//! call's effects to the model. What drivers or extensions may allow is checked only after the
//! driver has failed the call, in functions named `explain_*`. See [`check`] for how a handler ends.

mod argument;
mod argument_info;
mod buffer;
mod build;
mod check;
mod checked;
mod classes;
mod command;
mod command_buffer;
mod contents;
mod context;
mod crash;
mod device;
mod event;
mod failure;
mod flags;
mod guard;
mod image;
mod image_transfer;
mod kernel;
mod launch;
mod map;
mod memory;
mod pointer;
mod program;
mod query;
mod queue;
mod recipe;
mod sampler;
mod signature;
pub mod source;
mod transfer;
mod unfollowed;
mod watch;
mod work_size;

use crate::layer::Table;
use check::Rules;
use offtrace_api::{FunctionId, Handle, cl};
use offtrace_core::Severity;
use offtrace_core::apis::{self, Action};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::sync::atomic::AtomicBool;

/// What the rules keep besides the model's objects.
#[derive(Default)]
struct State {
    /// The handles that queries have returned. The program may use such a handle with no reference of its
    /// own.
    lent: Mutex<FxHashSet<Handle>>,
    /// Whether a fill or read of a guard has failed. No guard is read after that, since each failure
    /// may first wait for seconds.
    has_side_queue_failed: AtomicBool,
    checks: checked::Checks,
}

/// Adds the rules to `table`.
pub fn register(table: &mut Table) {
    table.state(State::default());
    table.conventions.needs_flush = true;
    table.conventions.wrong_size = cl::CL_INVALID_VALUE;
    table.conventions.remedy = |earlier, _| {
        let (what, queue) = (earlier.what, earlier.queue());
        format!("pass the {what}'s event in this call's wait list, or finish {queue} first")
    };
    crash::register(table);
    table.failures(failure::judge);
    table.after_fork(after_fork);
    table.starts_threads(&[
        cl::id::clGetPlatformIDs,
        cl::id::clGetDeviceIDs,
        cl::id::clCreateContext,
        cl::id::clCreateContextFromType,
        cl::id::clCreateCommandQueue,
        cl::id::clCreateCommandQueueWithProperties,
    ]);
    let rules = &mut Rules::new(table);
    // The handlers of guards and maps come first, since they wrap the other handlers of the same functions.
    checked::register_outermost(rules);
    guard::register(rules);
    map::register(rules);
    contents::register(rules);
    watch::register(rules);
    classes::register(rules);
    context::register(rules);
    queue::register(rules);
    buffer::register(rules);
    image::register(rules);
    sampler::register(rules);
    transfer::register(rules);
    image_transfer::register(rules);
    pointer::register(rules);
    program::register(rules);
    kernel::register(rules);
    argument::register(rules);
    launch::register(rules);
    event::register(rules);
    command_buffer::register(rules);
    query::register(rules);
    argument_info::register(rules);
    command::register(rules);
    checked::register(rules);
    // These handlers come last, since they take every command that has no handler yet.
    unfollowed::register(rules);
}

/// A forked child has none of the driver's threads, so commands that the child submits or waits for never
/// run.
fn after_fork(function: FunctionId) -> Option<Severity> {
    let action = apis::effect(function).action;
    if check::is_command(function) || action == Action::Waits {
        Some(Severity::Error)
    } else if action.asks() || matches!(action, Action::Retains | Action::Releases) {
        None
    } else {
        Some(Severity::Warning)
    }
}
