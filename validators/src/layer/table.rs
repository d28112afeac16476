//! The table in which an API's module says what runs for each function.

use crate::model::{Checked, Class, Conventions, Cx, Death, Group, Groups, Handler, Object};
use offtrace_api::{Api, Args, FunctionId, Handle, Status, Word};
use offtrace_core::apis::{self, Action};
use offtrace_core::{Severity, message};
use std::any::Any;
use std::sync::Once;

/// Gives the severity of calling a function in some state, such as after a fork; `None` if the call is
/// harmless.
pub type Judge = fn(FunctionId) -> Option<Severity>;

/// Says, from a call's arguments, whether the function's handlers have anything to do.
pub type Condition = fn(&[Word]) -> bool;

/// One API's rules.
///
/// A function may have several handlers. They nest in the order of registration: [`Cx::forward`] runs the
/// later handlers and then the driver. If a handler returns without forwarding, the call is forwarded for
/// it. A variant of a function has the handlers of its [`FunctionId::base`].
pub struct Table {
    /// What the model has to be told about the API.
    pub conventions: Conventions,
    api: Api,
    groups: Groups,
    pub(super) handlers: Vec<(FunctionId, Handler)>,
    pub(super) classes: Vec<&'static Class>,
    pub(super) refusals: Vec<(&'static str, Status)>,
    pub(super) output_lists: Vec<&'static str>,
    pub(super) conditions: Vec<(FunctionId, Condition)>,
    pub(super) ignored: Vec<FunctionId>,
    pub(super) needing_no_rule: Vec<FunctionId>,
    pub(super) state: Box<dyn Any + Send + Sync>,
    pub(super) failures: fn(&Cx, Status) -> Option<Severity>,
    pub(super) deaths: fn(&Cx, &Object) -> Death,
    pub(super) after_fork: Judge,
    pub(super) after_teardown: Judge,
}

impl Table {
    pub(super) fn new(api: Api, groups: Groups) -> Table {
        Table {
            conventions: Conventions::default(),
            api,
            groups,
            handlers: Vec::new(),
            classes: Vec::new(),
            refusals: Vec::new(),
            output_lists: Vec::new(),
            conditions: Vec::new(),
            ignored: Vec::new(),
            needing_no_rule: Vec::new(),
            state: Box::new(()),
            failures: |_, _| Some(Severity::Error),
            deaths: |_, _| Death::Confirmed,
            after_fork: |_| None,
            after_teardown: |_| Some(Severity::Error),
        }
    }

    /// The API that the table is for.
    pub fn api(&self) -> Api {
        self.api
    }

    /// Whether `group` is on.
    pub fn checks(&self, group: Group) -> bool {
        self.groups.has(group)
    }

    /// Runs `handler` for the calls of `A`'s function.
    pub fn on<A: Args>(&mut self, handler: impl Fn(&Cx, A) -> Checked + Send + Sync + 'static) {
        self.on_function(A::FUNCTION, move |cx| cx.call.args().map_or(Ok(()), |args| handler(cx, args)));
    }

    /// Runs `handler`, which reads `cx.call.words()`, for the calls of `function`.
    pub fn on_function(
        &mut self,
        function: FunctionId,
        handler: impl Fn(&Cx) -> Checked + Send + Sync + 'static,
    ) {
        self.handlers.push((function.base(), Box::leak(Box::new(handler))));
    }

    /// Runs `handler`, which reads `cx.call.words()`, for the calls of each of `functions`.
    pub fn on_functions(
        &mut self,
        functions: &[FunctionId],
        handler: impl Fn(&Cx) -> Checked + Copy + Send + Sync + 'static,
    ) {
        functions.iter().for_each(|&function| self.on_function(function, handler));
    }

    /// Asks `choose` once about each function of the API. The handler that `choose` returns, if any, runs
    /// for that function's calls.
    pub fn on_each<H>(&mut self, choose: impl Fn(FunctionId) -> Option<H>)
    where
        H: Fn(&Cx) -> Checked + Send + Sync + 'static,
    {
        for function in self.api.functions().filter(|&function| function.base() == function) {
            if let Some(handler) = choose(function) {
                self.on_function(function, handler);
            }
        }
    }

    /// Has every parameter of `class`'s C type, in every function, checked for a dead handle before any
    /// handler runs. That covers lists whose length is the parameter before them. The check takes no lock,
    /// so a cheap query needs no handler. A dead handle that a function hands out again is forgotten.
    pub fn class(&mut self, class: &'static Class) {
        self.classes.push(class);
    }

    /// `judge` says whether an argument that [`Table::class`] finds dead really is. By default all are.
    pub fn deaths(&mut self, judge: fn(&Cx, &Object) -> Death) {
        self.deaths = judge;
    }

    /// A dead handle in any parameter of this name is refused with `status`, not with its class's.
    pub fn refuses(&mut self, parameter: &'static str, status: Status) {
        self.refusals.push((parameter, status));
    }

    /// Output parameters with these names are arrays, of which a call may fill any number of entries or none.
    pub fn output_lists(&mut self, parameters: &[&'static str]) {
        self.output_lists.extend(parameters);
    }

    /// As [`Table::class`], and follows every function whose effect retains, releases or destroys a handle
    /// of `class`'s C type.
    pub fn counted_class(&mut self, class: &'static Class) {
        self.class(class);
        self.on_each(|function| {
            let effect = apis::effect(function);
            let at = effect.subject.filter(|&at| function.info().params[at].ty == class.ty)?;
            let retains = effect.action == Action::Retains;
            (retains || effect.action.gives_up()).then_some(move |cx: &Cx| {
                let handle = Handle(cx.call.words()[at] as usize);
                if retains { cx.retain(handle, class) } else { cx.release(handle, class).map(drop) }
            })
        });
    }

    /// The driver may start its worker threads in these functions. `hang` needs to tell those threads from
    /// the program's, since only the program's threads can set a user event.
    pub fn starts_threads(&mut self, functions: &[FunctionId]) {
        for &function in functions {
            self.on_function(function, |cx| {
                cx.forward_noting_threads();
                Ok(())
            });
        }
    }

    /// The handlers of `function` run only for the calls whose arguments `condition` accepts. That keeps
    /// the other calls of a cheap query cheap.
    pub fn only_when(&mut self, function: FunctionId, condition: Condition) {
        self.conditions.push((function.base(), condition));
    }

    /// The layer never sees these functions, not even their failures, and so adds nothing to their cost.
    pub fn ignores(&mut self, functions: impl IntoIterator<Item = FunctionId>) {
        self.ignored.extend(functions);
    }

    /// These functions change nothing that the model keeps, although their effects suggest that they do.
    /// [`super::unmodelled`] leaves them out.
    pub fn needs_no_rule(&mut self, functions: &[FunctionId]) {
        self.needing_no_rule.extend(functions);
    }

    /// The `kernels` layer can't look inside this API's kernels, and says so at the program's first launch.
    pub fn leaves_kernels_unchecked(&mut self) {
        let (told, is_on): (&Once, _) = (Box::leak(Box::new(Once::new())), self.checks(Group::Kernels));
        let tell = move |cx: &Cx| {
            if !cx.is_beneath() {
                let title = cx.call.api().title();
                told.call_once(|| {
                    message::say(format!("the `kernels` layer doesn't check the kernels of {title}"))
                });
            }
            Ok(())
        };
        self.on_each(|function| (is_on && apis::effect(function).action == Action::Launches).then_some(tell));
    }

    /// Keeps the API module's own state, for [`Cx::state`].
    pub fn state(&mut self, state: impl Any + Send + Sync) {
        self.state = Box::new(state);
    }

    /// `judge` gives the severity of `call-failed` for a status that no finding explains: a note for a
    /// probe, `None` for a status that is no failure. It may also attach the driver's message to the call.
    pub fn failures(&mut self, judge: fn(&Cx, Status) -> Option<Severity>) {
        self.failures = judge;
    }

    /// Says which functions are a `use-after-fork` in the child of a process that had used the API. By
    /// default no function is. Only the first such call of each severity is reported, before the call is
    /// forwarded.
    pub fn after_fork(&mut self, judge: Judge) {
        self.after_fork = judge;
    }

    /// Says which functions are a `use-after-teardown` after [`Cx::tear_down`]. By default all are.
    pub fn after_teardown(&mut self, judge: Judge) {
        self.after_teardown = judge;
    }
}
