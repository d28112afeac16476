//! The Level Zero rules.
//!
//! A driver checks next to nothing, so the rules follow the specification. A list keeps [`steps`], which join the
//! model's order when they run: at once in an immediate list, and otherwise with each execution.

mod checked;
mod commands;
mod events;
mod failures;
mod guards;
mod kernels;
mod lists;
mod memory;
mod steps;

use crate::callers::{self, Callers};
use crate::layer::Table;
use crate::model::{Checked, Class, Cx, Death, Leak, New, Obj};
use offtrace_api::ze::{self, id};
use offtrace_api::{FunctionId, Handle, Status};
use offtrace_api_level_zero::arguments::handle;
use offtrace_core::Severity;
use offtrace_core::apis::{self, Action};
use std::sync::atomic::{AtomicBool, Ordering};

/// The status of a call that is refused for its memory, its arguments or a dead handle.
const REFUSAL: Status = ze::ZE_RESULT_ERROR_INVALID_ARGUMENT;

const fn class(noun: &'static str, ty: &'static str, release: &'static str) -> Class {
    Class::new(noun, ty, REFUSAL, release, Leak::Repeated)
}

static CONTEXT: Class = class("context", "ze_context_handle_t", "zeContextDestroy");
static IMAGE: Class = class("image", "ze_image_handle_t", "zeImageDestroy");
static SAMPLER: Class = class("sampler", "ze_sampler_handle_t", "zeSamplerDestroy");

/// What the rules know besides the model's objects.
#[derive(Default)]
struct State {
    callers: Callers,
    is_blind: AtomicBool,
    has_faulted: AtomicBool,
    checks: checked::Checks,
}

fn state(cx: &Cx) -> &'static State {
    cx.state()
}

fn is_library(cx: &Cx) -> bool {
    state(cx).callers.is_library(cx, &[])
}

/// Whether work may be ordered, and objects made, by means that we don't see. No race is reported then.
fn is_blind(cx: &Cx) -> bool {
    state(cx).is_blind.load(Ordering::Relaxed) || offtrace_api_level_zero::has_unseen_functions()
}

fn go_blind(cx: &Cx) -> Checked {
    state(cx).is_blind.store(true, Ordering::Relaxed);
    cx.assume_idle();
    Ok(())
}

/// Adds the rules to `table`.
pub fn register(table: &mut Table) {
    table.state(State::default());
    table.deaths(|cx, _| if is_blind(cx) { Death::Refuted } else { Death::Confirmed });
    table.conventions.failures_name_pending_commands = true;
    table.conventions.wrong_size = ze::ZE_RESULT_ERROR_INVALID_SIZE;
    table.conventions.remedy = |earlier, _| {
        format!(
            "append a barrier after the {}, or let it signal an event that this command waits for",
            earlier.what
        )
    };
    table.after_fork(after_fork);
    table.starts_threads(&[id::zeInit, id::zeInitDrivers]);
    // The guards' handlers come first, so that they read memory after the other handlers have seen a wait end.
    guards::register(table);
    checked::register_outermost(table);
    table.on_functions(&[id::zeContextCreate, id::zeContextCreateEx], |cx| {
        // A runtime's adapter shares its lists and its memory with the program, and has its own rules above it.
        if cx.is_beneath() {
            go_blind(cx)?;
        }
        create(cx, &CONTEXT, None, |new| new).map(drop)
    });
    table.on_functions(&[id::zeImageCreate, id::zeImageViewCreateExp, id::zeImageViewCreateExt], |cx| {
        create(cx, &IMAGE, context(cx)?.as_ref(), |new| new).map(drop)
    });
    table.on_function(id::zeSamplerCreate, |cx| {
        create(cx, &SAMPLER, context(cx)?.as_ref(), |new| new).map(drop)
    });
    memory::register(table);
    events::register(table);
    lists::register(table);
    commands::register(table);
    kernels::register(table);
    checked::register(table);
    [&CONTEXT, &IMAGE, &SAMPLER].into_iter().for_each(|class| table.counted_class(class));
    table.failures(failures::judge);
}

/// The call's `hContext`, if that is known.
fn context(cx: &Cx) -> Checked<Option<Obj>> {
    cx.get(handle(cx.call, "hContext"), &CONTEXT)
}

/// Forwards a call that makes an object of `class` in `context`, which `complete` describes further.
fn create(
    cx: &Cx,
    class: &'static Class,
    context: Option<&Obj>,
    complete: impl FnOnce(New) -> New,
) -> Checked<Option<Obj>> {
    let new =
        |made| New::object(class, Handle(made as usize)).context(context).leak(callers::leak(is_library(cx)));
    Ok(cx.call.made(cx.forward()).map(|made| cx.create(complete(new(made)))))
}

/// A forked child has none of the driver's threads or queues. It does run its parent's destructors.
fn after_fork(function: FunctionId) -> Option<Severity> {
    let effect = apis::effect(function);
    (effect.queue.is_some() || matches!(effect.action, Action::Waits | Action::Allocates))
        .then_some(Severity::Error)
}
