//! A call as a rule sees it: how to forward the call to the driver, and how to report a fault.

use super::{Fault, Group, Model};
use offtrace_api::{Args, Status};
use offtrace_core::apis::Meaning;
use offtrace_core::finding::Origin;
use offtrace_core::{Call, Native, Next, Outcome, Process, Report, Rule, Severity};
use std::any::Any;
use std::cell::Cell;
use std::sync::atomic::Ordering;

/// What a check returns. `?` on an error ends the handler, and the call never reaches the driver.
pub type Checked<T = ()> = Result<T, Refusal>;

pub(crate) type Handler = &'static (dyn Fn(&Cx) -> Checked + Send + Sync);

/// The verdict of [`Cx::refuse`] on a call that would crash. If the finding was not raised, the handler
/// still ends but the call is forwarded.
#[derive(Clone, Copy, Debug)]
pub struct Refusal(pub(super) Option<Status>);

impl Refusal {
    pub(crate) fn with_status(self, status: Option<Status>) -> Refusal {
        Refusal(self.0.map(|own| status.unwrap_or(own)))
    }
}

/// One call in progress, and its API's model.
pub struct Cx<'a> {
    /// The call.
    pub call: &'a Call<'a>,
    pub(crate) model: &'static Model,
    handlers: Cell<&'a [Handler]>,
    next: Cell<Option<Next<'a>>>,
    outcome: Cell<Option<Outcome>>,
    has_error: Cell<bool>,
    /// See [`Cx::report_if_failing`].
    suspicion: Cell<Option<Box<Fault>>>,
}

impl<'a> Cx<'a> {
    #[inline]
    pub(crate) fn new(
        model: &'static Model,
        call: &'a Call<'a>,
        handlers: &'a [Handler],
        next: Next<'a>,
    ) -> Self {
        let (handlers, next) = (Cell::new(handlers), Cell::new(Some(next)));
        Cx {
            call,
            model,
            handlers,
            next,
            outcome: Cell::new(None),
            has_error: Cell::new(false),
            suspicion: Cell::new(None),
        }
    }

    /// A call that has already ended with `outcome`.
    pub(crate) fn ended(model: &'static Model, call: &'a Call<'a>, outcome: Outcome) -> Self {
        let (handlers, next) = (Cell::new(&[][..]), Cell::new(None));
        Cx {
            call,
            model,
            handlers,
            next,
            outcome: Cell::new(Some(outcome)),
            has_error: Cell::new(false),
            suspicion: Cell::new(None),
        }
    }

    /// Goes on with the call: the function's later handlers, then the driver. Hold no lock meanwhile. The
    /// call is forwarded once; asking again gives the same outcome.
    #[inline]
    pub fn forward(&self) -> Outcome {
        self.outcome.get().unwrap_or_else(|| self.forward_apart())
    }

    #[inline(never)]
    fn forward_apart(&self) -> Outcome {
        self.forward_inline()
    }

    /// [`Cx::forward`] in the caller's own frame. A driver's deep stack makes the processor mispredict the return from
    /// each frame above it.
    #[inline(always)]
    pub(crate) fn forward_inline(&self) -> Outcome {
        loop {
            if let Some(outcome) = self.outcome.get() {
                return outcome;
            }
            let Some((handler, later)) = self.handlers.get().split_first() else {
                return self.finish(
                    #[inline(always)]
                    |next| next.run(),
                );
            };
            self.handlers.set(later);
            self.settle(handler(self));
        }
    }

    /// Gives the driver other arguments, which start from [`Cx::forwarded_args`]. The function's
    /// later handlers don't run.
    pub fn forward_with<A: Args>(&self, args: &A) -> Outcome {
        self.outcome.get().unwrap_or_else(|| self.finish(|next| next.run_with(args)))
    }

    /// The arguments that the driver is to get, with outer layers' changes. `None` once the call is
    /// forwarded.
    pub fn forwarded_args<A: Args>(&self) -> Option<A> {
        let next = self.next.take()?;
        let args = next.args();
        self.next.set(Some(next));
        args
    }

    /// Ends the call with `status` and no finding. The driver never sees the call.
    pub fn answer(&self, status: Status) {
        self.settle(Err(Refusal(Some(status))));
    }

    /// Forwards the call, and says whether it succeeded.
    #[inline]
    pub fn succeeds(&self) -> bool {
        self.forward().is_success()
    }

    /// Whether the call has been forwarded or answered.
    pub(super) fn has_outcome(&self) -> bool {
        self.outcome.get().is_some()
    }

    #[inline(always)]
    fn finish(&self, run: impl FnOnce(Next<'a>) -> Outcome) -> Outcome {
        let outcome = run(self.next.take().expect("a call with no outcome has not been forwarded"));
        self.outcome.set(Some(outcome));
        if !outcome.is_success() {
            self.confirm_suspicion(outcome.status);
        }
        outcome
    }

    /// Raises `fault` only if the driver, which has yet to get the call, fails it.
    pub(super) fn report_if_failing(&self, fault: Fault) {
        self.suspicion.set(Some(Box::new(fault)));
    }

    #[cold]
    fn confirm_suspicion(&self, status: Status) {
        if let Some(fault) = self.suspicion.take()
            && self.call.native().meaning(self.call.function(), status) != Meaning::NotYet
        {
            self.report(fault.native(Native::of(self.call, status)));
        }
    }

    /// Ends the call with a refusal's status, unless the call has been forwarded.
    #[inline]
    pub(crate) fn settle(&self, checked: Checked) {
        if let (Err(Refusal(Some(status))), None) = (checked, self.outcome.get()) {
            self.outcome.set(Some(Outcome::of(status)));
        }
    }

    /// Whether an adapter makes this call, beneath a call of an API that has adapters. Describe the call's
    /// effects as always; costly checks may be skipped.
    #[inline]
    pub fn is_beneath(&self) -> bool {
        self.call.is_beneath()
    }

    /// Whether `group` is on. Only needed to skip work: a finding of a group that is off is dropped.
    #[inline]
    pub fn checks(&self, group: Group) -> bool {
        self.model.groups.has(group)
    }

    /// The process, for its settings.
    pub fn process(&self) -> &'static Process {
        self.model.process
    }

    /// The state that the API's module gave to its table.
    ///
    /// # Panics
    /// If that state is no `T`.
    pub fn state<T: Any>(&self) -> &'static T {
        self.model.state.downcast_ref().expect("the type given to `Table::state`")
    }

    /// The program's own call, to keep for later findings. The first use unwinds the stack.
    #[inline]
    pub fn origin(&self) -> Origin {
        Origin::of(self.call)
    }

    /// Raises a finding, and lets the call go on. After a call's first error, its other findings are
    /// dropped. In an adapter's native call the first error is only kept, and is raised if the runtime call
    /// above fails with no finding of its own.
    #[cold]
    pub fn report(&self, mut fault: Fault) {
        fault.awaits_native =
            self.outcome.get().is_none() && fault.origin.is_none() && fault.severity > Severity::Note;
        self.raise(fault);
    }

    fn raise(&self, mut fault: Fault) {
        if !self.checks(Group::of(fault.rule)) || (self.has_error.get() && fault.origin.is_none()) {
            return;
        }
        if self.is_beneath() {
            if fault.severity == Severity::Error && fault.origin.is_none() {
                self.keep_fault(fault);
            }
            return;
        }
        if matches!(fault.rule, Rule::CallFailed | Rule::BuildFailed) {
            fault = self.with_native_failure(fault);
        }
        if fault.rule == Rule::CallFailed && self.has_outcome() {
            fault = self.with_holders(fault);
        }
        if fault.severity == Severity::Error && fault.origin.is_none() {
            self.has_error.set(true);
        }
        self.model.raise(fault, Some(self.call));
    }

    /// `fault` with the failure of the adapter's native call, if there was one, in place of its own.
    pub(super) fn with_native_failure(&self, mut fault: Fault) -> Fault {
        let Some(mut failure) = self.native_failure() else { return fault };
        if let (true, Some(own)) = (failure.message.is_empty(), fault.native.take()) {
            failure.message = own.message;
        }
        fault.native(failure)
    }

    /// Raises a finding about a call that would crash or corrupt memory: `return Err(cx.refuse(..))`.
    /// The program gets `status`.
    #[cold]
    pub fn refuse(&self, fault: Fault, status: Status) -> Refusal {
        // Guard bytes would hide an overrun from the driver, so the call is refused even with `params` off.
        let is_guarded = fault.rule == Rule::OutOfBounds && self.checks(Group::Memory);
        let is_raised = (self.checks(Group::of(fault.rule)) || is_guarded) && !self.is_beneath();
        self.raise(fault);
        Refusal(is_raised.then_some(status))
    }

    /// The runtime is shut down: later calls are a `use-after-teardown`, until [`Cx::start_up`].
    pub fn tear_down(&self) {
        *self.model.teardown.lock() = Some(self.origin());
        self.model.torn_down.store(true, Ordering::Relaxed);
    }

    /// The runtime is initialised again.
    pub fn start_up(&self) {
        self.model.torn_down.store(false, Ordering::Relaxed);
    }
}

impl Model {
    /// Raises `fault` at its own origin or else at `call`, if the fault's group is on.
    pub fn raise(&self, fault: Fault, call: Option<&Call>) {
        if !self.groups.has(Group::of(fault.rule)) {
            return;
        }
        let diverted = self.shared.diversion.get().map(|divert| (divert, fault.clone()));
        let mut report = match (fault.origin, call) {
            (Some(origin), _) => Report::at(fault.rule, fault.severity, origin, fault.message),
            (None, Some(call)) => Report::new(fault.rule, fault.severity, call, fault.message),
            (None, None) => return,
        };
        for (role, origin) in fault.related {
            report = report.related(role, origin);
        }
        if let Some(native) = fault.native {
            report = report.native(*native);
        } else if fault.awaits_native {
            report = report.awaiting_native();
        }
        match diverted {
            Some((divert, fault)) => divert(Fault { origin: fault.origin.or(call.map(Origin::of)), ..fault }),
            None => self.process.report(report.help(fault.help).times(fault.count)),
        }
    }
}
