//! The layer that runs every API's rules, and the rules that are the same for all: `call-failed`,
//! `use-after-fork` and `use-after-teardown`.

mod commands;
mod completeness;
mod described;
mod handles;
mod table;

pub use commands::Commands;
pub use completeness::unmodelled;
pub use described::described;
pub use table::{Condition, Judge, Table};

use crate::model::{Cx, Death, Fault, Group, Groups, Handler, Model, Object, Shared};
use handles::{Dead, Handles};
use offtrace_api::{Api, FunctionId, Status};
use offtrace_core::apis::{Action, Meaning};
use offtrace_core::framework::Notice;
use offtrace_core::{Call, Layer, Native, Next, Outcome, Process, Rule, Severity};
use std::sync::atomic::{AtomicBool, Ordering};

/// Fills a table with one API's rules.
pub type Register = fn(&mut Table);

/// One API's model, and the API's answers for the rules that are the same for all APIs.
struct Rules {
    model: Model,
    is_forked: bool,
    /// For each severity, whether this forked child has reported a `use-after-fork`.
    told_of_fork: [AtomicBool; 3],
    failures: fn(&Cx, Status) -> Option<Severity>,
    deaths: fn(&Cx, &Object) -> Death,
    after_fork: Judge,
    after_teardown: Judge,
}

/// What runs for one function.
struct Entry {
    rules: &'static Rules,
    handles: Handles,
    handlers: Vec<Handler>,
    condition: Option<Condition>,
}

/// The `params`, `lifetime`, `order`, `errors` and `memory` layers, as one.
pub struct Validator {
    /// By the function's index; `None` for a function that is not checked.
    entries: Box<[Option<Entry>]>,
    shared: &'static Shared,
}

impl Validator {
    /// A layer that raises the findings of `groups`, with the rules that each API's `register` gives.
    /// The calls of any other API pass unchecked.
    pub fn new(process: &'static Process, groups: Groups, registers: &[(Api, Register)]) -> Validator {
        let shared: &'static Shared = Box::leak(Box::new(Shared::new()));
        let mut entries: Box<[Option<Entry>]> = FunctionId::all().map(|_| None).collect();
        let mut models = Vec::new();
        for &(api, register) in registers {
            let mut table = Table::new(api, groups);
            register(&mut table);
            let handles: Vec<Handles> =
                api.functions().map(|function| Handles::of(function, &table)).collect();
            let rules: &'static Rules = Box::leak(Box::new(Rules {
                model: Model::new(api, process, groups, shared, table.conventions, table.state),
                is_forked: process.inherited(api),
                told_of_fork: Default::default(),
                failures: table.failures,
                deaths: table.deaths,
                after_fork: table.after_fork,
                after_teardown: table.after_teardown,
            }));
            table.handlers.sort_by_key(|(function, _)| *function);
            for (function, handles) in api.functions().zip(handles) {
                let base = function.base();
                let first = table.handlers.partition_point(|(other, _)| *other < base);
                let own = table.handlers[first..].iter().take_while(|(other, _)| *other == base);
                let handlers = own.map(|(_, handler)| *handler).collect();
                let condition = table
                    .conditions
                    .iter()
                    .find(|(other, _)| *other == base)
                    .map(|(_, condition)| *condition);
                if !table.ignored.contains(&base) {
                    entries[function.index()] = Some(Entry { rules, handles, handlers, condition });
                }
            }
            models.push(&rules.model);
        }
        shared.models.get_or_init(|| models);
        Validator { entries, shared }
    }

    /// Has these models explain a fatal signal of `process`.
    pub fn explain_crashes(&self, process: &'static Process) {
        crate::model::crash::explain_with(process, self.shared.models().collect());
    }

    /// Gives every fault to `sink` instead of to the process, without folding repeats. For tests of rules.
    pub fn divert(&self, sink: fn(Fault)) {
        self.shared.diversion.get_or_init(|| sink);
    }
}

impl Layer for Validator {
    fn name(&self) -> &str {
        "validate"
    }

    fn wants(&self, function: FunctionId) -> bool {
        self.entries[function.index()].is_some()
    }

    #[inline]
    fn around(&self, call: &Call, next: Next) -> Outcome {
        let Some(entry) = &self.entries[call.function().index()] else { return next.run() };
        let rules = entry.rules;
        let is_idle = entry.handlers.is_empty() || entry.condition.is_some_and(|holds| !holds(call.words()));
        let may_have_dead = entry.handles.may_have_dead(&rules.model, call.words());
        let outcome = if !may_have_dead && is_idle && !rules.is_forked_or_torn_down() {
            next.run()
        } else {
            entry.run(call, next, may_have_dead)
        };
        if !outcome.is_success() {
            rules.failed(call, outcome);
        } else if entry.handles.has_outputs() {
            entry.handles.revive(&rules.model, call, outcome);
        }
        outcome
    }

    fn notice(&self, notice: &Notice) {
        self.shared.models().rev().any(|model| model.notice(notice));
    }

    fn forked(&self) {
        offtrace_core::watch::forked();
    }

    fn exiting(&self) {
        self.shared.close_watches();
        self.shared.models().for_each(|model| model.exiting());
    }

    fn finished(&self) {
        self.shared.models().for_each(|model| model.report_unhandled_builds());
        self.shared.models().for_each(|model| model.report_growth());
        self.shared.models().for_each(|model| model.report_leaks());
    }
}

impl Entry {
    #[inline(always)]
    fn run(&self, call: &Call, next: Next, may_have_dead: bool) -> Outcome {
        let cx = Cx::new(&self.rules.model, call, &self.handlers, next);
        if may_have_dead || self.rules.is_forked_or_torn_down() {
            self.check_arguments(&cx);
        }
        if cx.checks(Group::Memory) { self.run_watched(&cx) } else { cx.forward_inline() }
    }

    /// Checks that the API and the call's handles are alive.
    #[inline(never)]
    fn check_arguments(&self, cx: &Cx) {
        if self.rules.is_forked_or_torn_down() {
            self.rules.check_time(cx);
        }
        while let Some(Dead { object, refusal }) = self.handles.find_dead(&self.rules.model, cx.call) {
            if let Err(refused) =
                cx.settle_death(&object, (self.rules.deaths)(cx, &object), self.handles.rule)
            {
                return cx.settle(Err(refused.with_status(refusal)));
            }
        }
    }

    #[inline(never)]
    fn run_watched(&self, cx: &Cx) -> Outcome {
        let call = cx.call;
        cx.lift_for_arguments();
        let outcome = cx.forward();
        self.rules.model.settle_watches(false);
        if call.api().has_adapters() && (call.blocks() || call.effect().action == Action::Waits) {
            self.rules.model.shared.models().for_each(|model| model.runtime_has_waited());
        }
        outcome
    }
}

impl Rules {
    #[inline]
    fn is_forked_or_torn_down(&self) -> bool {
        self.is_forked | self.model.torn_down.load(Ordering::Relaxed)
    }

    #[cold]
    fn check_time(&self, cx: &Cx) {
        let (function, title) = (cx.call.function().base(), self.model.api.title());
        if self.is_forked
            && !cx.is_beneath()
            && let Some(severity) = (self.after_fork)(function)
            && !self.told_of_fork[severity as usize].swap(true, Ordering::Relaxed)
        {
            let message = format!("is called in a forked child of a process that had already used {title}");
            let help = format!(
                "fork before the first {title} call, or exec in the child: the driver's threads are gone"
            );
            cx.report(Fault::new(Rule::UseAfterFork, severity, message).help(help));
        }
        let teardown = *self.model.teardown.lock();
        if let (true, Some(teardown)) = (self.model.torn_down.load(Ordering::Relaxed), teardown)
            && let Some(severity) = (self.after_teardown)(function)
        {
            cx.report(
                Fault::new(
                    Rule::UseAfterTeardown,
                    severity,
                    format!("is called after {title} was shut down"),
                )
                .help("release everything before the shutdown; static destructors and exit handlers run late")
                .related("shut down", teardown),
            );
        }
    }

    #[cold]
    fn failed(&'static self, call: &Call, outcome: Outcome) {
        let cx = Cx::ended(&self.model, call, outcome);
        let is_failure = call.native().meaning(call.function(), outcome.status) == Meaning::Failure;
        if is_failure && !cx.is_beneath() && !call.effect().action.asks() {
            *self.model.shared.last_failure.lock() = Some((cx.origin(), outcome.status));
        }
        if call.is_explained() {
            let native = cx.native_failure().unwrap_or_else(|| Native::of(call, outcome.status));
            return if cx.is_beneath() {
                cx.keep_failure(native)
            } else {
                cx.process().add_native(call, native)
            };
        }
        let Some(severity) = (self.failures)(&cx, outcome.status) else { return };
        let native = Native::of(call, outcome.status);
        if cx.is_beneath() {
            return cx.keep_failure(native);
        }
        let beneath = cx.native_failure();
        let cause =
            cx.native_fault().filter(|fault| severity > Severity::Note && cx.checks(Group::of(fault.rule)));
        if let Some(fault) = cause {
            return cx.report(fault.native(beneath.unwrap_or(native)));
        }
        let mut message = format!("failed with {}", native.name);
        if let Some(beneath) = beneath {
            message += &format!(", after {} failed with {}", beneath.call, beneath.name);
        }
        let help = format!("see when {} returns {}, and check its status", native.call, native.name);
        cx.report(Fault::new(Rule::CallFailed, severity, message).help(help).native(native));
    }
}
