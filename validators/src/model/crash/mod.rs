//! Words the finding of a fatal signal: `crash`, or `wrong-side-pointer` where the host has faulted on device memory.
//!
//! The other threads are stopped meanwhile, and the models are read only as far as the crash's [`Trust`] allows.

mod address;
mod kernel;

use super::{Model, Submitted};
use address::Explained;
use kernel::Kernel;
use offtrace_api::Status;
use offtrace_core::crash::{Cause, Crash, Explain, Trust, signal_name};
use offtrace_core::finding::Origin;
use offtrace_core::site::{Frame, demangle};
use offtrace_core::{Process, Report, Rule, Severity, Site};
use std::any::Any;

/// How many pending commands a finding lists.
const MAX_PENDING: usize = 6;

/// Has `models` explain a fatal signal of `process`.
pub(crate) fn explain_with(process: &'static Process, models: Vec<&'static Model>) {
    let with_state: Explain = |crash, state| {
        let state: &dyn Any = state;
        let models = state.downcast_ref::<Vec<&Model>>().filter(|_| crash.trust >= Trust::Layers);
        explain(crash, models.map_or(&[], Vec::as_slice))
    };
    offtrace_core::crash::explain_with(process, with_state, Box::leak(Box::new(models)));
}

fn explain(crash: &Crash, models: &[&'static Model]) -> Report {
    let are_readable = crash.trust >= Trust::Layers && settle(crash, models);
    let models = if are_readable { models } else { &[] };
    let kernel = Kernel::of(crash, models);
    let address = crash.cause.address().map(|address| Explained::of(crash, address, models, kernel.as_ref()));
    let is_wrong_side = kernel.is_none() && address.as_ref().is_some_and(|address| address.is_device_memory);

    let mut lines = vec![headline(crash, kernel.as_ref(), address.as_ref())];
    if crash.first_signal != crash.signal {
        lines.push(format!("the program's handler of that signal ends it with {}", name(crash.signal)));
    }
    if crash.call.is_some() && crash.inner_depth == 0 {
        lines.push(
            "the fault came while offtrace read the call's arguments, before or after the driver".into(),
        );
    }
    if !are_readable {
        lines.push("objects and commands can't be named: the heap is damaged, or stays locked".into());
    }
    let (rule, help) = match is_wrong_side {
        true => (
            Rule::WrongSidePointer,
            "copy the data to the host or map it, or use memory that both sides can reach",
        ),
        false => (Rule::Crash, help(crash, kernel.is_some(), are_readable)),
    };
    let message = lines.join("\n");
    let launch = kernel.as_ref().and_then(|kernel| kernel.launches.first().copied());
    let inner = |depth: usize| crash.stack[..depth].iter().flat_map(|code| code.frames.clone()).collect();
    let mut report = match (&kernel, launch, crash.call) {
        (Some(kernel), Some(launch), _) => Report::at(rule, Severity::Error, launch, message)
            .inside(inner(kernel.depth))
            .related("the launch", launch),
        (None, _, Some(call)) => {
            Report::at(rule, Severity::Error, call, message).inside(inner(crash.inner_depth))
        }
        _ => {
            let depth = kernel.as_ref().map_or(crash.stack.len(), |kernel| kernel.depth);
            let api = address.as_ref().and_then(|address| address.api).or_else(|| {
                models
                    .iter()
                    .filter(|model| model.is_used())
                    .map(|model| model.api)
                    .max_by_key(|api| api.has_adapters())
            });
            Report::at_site(rule, Severity::Error, api, Site::empty(), message).inside(inner(depth))
        }
    };
    let others = kernel.iter().flat_map(|kernel| kernel.launches.iter().skip(1));
    let mut related = Vec::from_iter(others.map(|&launch| ("or this earlier launch".to_owned(), launch)));
    related.extend(address.into_iter().flat_map(|address| address.related));
    if launch.is_none() && !is_wrong_side {
        let circumstances = circumstances(models, &related, crash.call);
        related.extend(circumstances);
    }
    for (role, origin) in related {
        report = report.related(role, origin);
    }
    report.help(help)
}

/// Whether no stopped thread holds a model's lock, if need be after the threads have run a little.
fn settle(crash: &Crash, models: &[&Model]) -> bool {
    loop {
        let is_locked = |model: &&Model| {
            model.order.is_locked() || model.addresses.is_locked() || model.objects.is_locked()
        };
        if !models.iter().any(is_locked) {
            return true;
        }
        if !crash.let_threads_run() {
            return false;
        }
    }
}

fn name(signal: i32) -> &'static str {
    signal_name(signal).unwrap_or("a signal")
}

fn headline(crash: &Crash, kernel: Option<&Kernel>, address: Option<&Explained>) -> String {
    let signal = name(crash.first_signal);
    let death = match (kernel, crash.call) {
        (Some(kernel), _) => format!("kernel `{}` dies of {signal}", demangle(&kernel.name)),
        (None, Some(_)) => format!("the program dies of {signal} in this call"),
        (None, None) => format!("the program dies of {signal}"),
    };
    let is_in_file = crash.call.is_some() && crash.inner_depth == 0
        || crash.stack.first().is_some_and(|code| code.frames.iter().any(|frame| frame.module.is_some()));
    let who = match (kernel, crash.cause) {
        (Some(_), _) => "it",
        (None, Cause::Access { verb, .. }) if !is_in_file && verb != "jumps to" => {
            "code in no file, such as a kernel,"
        }
        (None, _) => "the host",
    };
    let place = address.map_or("", |address| &address.text);
    match crash.cause {
        Cause::Access { address, verb } => format!("{death}: {who} {verb} {address:#x}, {place}"),
        Cause::Misaligned { address, size } => {
            format!("{death}: {who} uses {size} bytes at the misaligned address {address:#x}, {place}")
        }
        Cause::StackOverflow => format!("{death}: its thread's stack overflows"),
        Cause::Arithmetic { is_division: true } => {
            format!("{death}: an integer division by zero, or one that overflows")
        }
        Cause::Arithmetic { is_division: false } => format!("{death}: a floating-point exception"),
        Cause::Instruction => {
            format!("{death}: {who} reaches a trap, or an instruction that this processor lacks")
        }
        Cause::Raised if signal == "SIGABRT" => format!("{death}: it aborts"),
        Cause::Raised => format!("{death}, which it has raised itself"),
        Cause::Sent(sender) => format!("{death}, which process {sender} has sent"),
        Cause::Unknown => death,
    }
}

fn help(crash: &Crash, is_in_kernel: bool, are_models_readable: bool) -> &'static str {
    match (crash.cause, is_in_kernel) {
        (Cause::Sent(_), _) => "",
        (Cause::Misaligned { .. }, _) => {
            "cast a pointer to a vector type only where it is aligned to that type's size"
        }
        (Cause::StackOverflow, true) => {
            "a work-group's private arrays share one stack: shrink them, or the work-group"
        }
        (Cause::StackOverflow, false) => "look for endless recursion, or move large arrays to the heap",
        (_, true) if crash.stack.iter().flat_map(|code| &code.frames).any(Frame::is_users) => {
            "check the kernel's indices and arguments"
        }
        (_, true) => {
            "check the kernel's indices and arguments; build it with -g, and a driver may tell its line"
        }
        (Cause::Access { .. }, false) if crash.call.is_some() => "check the call's pointers and sizes",
        _ if !are_models_readable => "look for an earlier overrun; the `memory` layer finds those of kernels",
        _ => "look first at any earlier finding; the `memory` layer finds kernels that overrun the heap",
    }
}

/// The pending commands and the last failed call, without those that are `shown` already.
fn circumstances(
    models: &[&'static Model],
    shown: &[(String, Origin)],
    call: Option<Origin>,
) -> Vec<(String, Origin)> {
    let is_shown = |id| shown.iter().map(|(_, origin)| origin).chain(&call).any(|origin| origin.call == id);
    let mut commands = pending(models);
    commands.retain(|command| !is_shown(command.origin.call));
    let describe = |command: &Submitted| (format!("{command} was not seen to finish"), command.origin);
    let mut related = Vec::from_iter(commands.iter().take(MAX_PENDING).map(describe));
    let failure = models.first().and_then(|model| *model.shared.last_failure.try_lock()?);
    related.extend(failure.map(|(origin, status): (Origin, Status)| {
        (format!("the last failed call returned {}", status.name(origin.function.api())), origin)
    }));
    related
}

/// The commands that were not seen to finish, newest first, and one for each place in the program.
fn pending(models: &[&'static Model]) -> Vec<Submitted> {
    let mut commands = Vec::new();
    for model in models {
        // An adapter's native command is also the runtime's command above it.
        commands
            .extend(model.pending().into_iter().filter(|command| command.origin.function.api() == model.api));
    }
    let mut seen = rustc_hash::FxHashSet::default();
    commands.retain(|command| seen.insert((command.origin.site.id(), command.name)));
    commands
}

impl Model {
    fn is_used(&self) -> bool {
        self.objects.all().iter().any(|object| !object.is_internal)
    }
}
