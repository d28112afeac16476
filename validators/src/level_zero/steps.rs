//! A command as a list keeps it, and how it takes its place in the order of commands when it runs.
//!
//! Commands start in their list's order, so one that waits for events holds back all that follow. They may end in any
//! order, unless a barrier is between them or the list is in order.

use super::events::{Use, flag};
use super::is_blind;
use crate::model::{Command, Cx, Fence, Obj, Point};
use offtrace_core::finding::Origin;
use std::sync::atomic::{AtomicBool, Ordering};

/// One command of a list.
pub struct Step {
    /// The command, with no queue yet.
    pub command: Command<'static>,
    pub what: &'static str,
    /// The events that it waits for; `None` for one that is unknown.
    pub waits: Vec<Option<Obj>>,
    pub signals: Option<Obj>,
    pub resets: Option<Obj>,
    /// Whether it waits for something that is no event, or sends such a signal.
    pub has_hidden_order: bool,
    /// The call that appended it.
    pub origin: Origin,
}

/// What a queue or an immediate list knows of its own commands.
#[derive(Default)]
pub struct Lane {
    /// Whether a command has waited for something that we can't see, which may hold every later one back.
    is_held: AtomicBool,
}

/// A queue or an immediate list, as it runs the steps of one list.
pub struct Runner<'a> {
    pub queue: &'a Obj,
    pub lane: &'a Lane,
    pub is_in_order: bool,
    pub blocks: bool,
}

impl Step {
    pub fn new(cx: &Cx, what: &'static str) -> Step {
        let (command, origin) = (Command::new(None, what), cx.origin());
        Step {
            command,
            what,
            waits: Vec::new(),
            signals: None,
            resets: None,
            has_hidden_order: false,
            origin,
        }
    }

    /// A step that follows all earlier ones, and that all later ones follow.
    pub fn barrier(cx: &Cx, what: &'static str) -> Step {
        let mut step = Step::new(cx, what);
        step.command.fence = Fence::Barrier;
        step
    }
}

impl Runner<'_> {
    /// Forwards the call, if that is still to do, and runs `step`. Returns the step's end, unless the call has failed.
    pub fn run(&self, cx: &Cx, step: &Step) -> Option<Point> {
        let used = |point: &Point| Some(Use { point: point.clone(), what: step.what, origin: step.origin });
        let mut command = step.command.again(Some(self.queue));
        command.blocking = self.blocks;
        command.accesses.retain(|access| access.span.object.as_ref().is_none_or(|memory| !memory.is_dead()));
        let is_plain = !self.is_in_order && command.fence == Fence::None;
        if step.has_hidden_order {
            self.hold(cx);
        }
        for event in &step.waits {
            let is_armed = event.as_deref().and_then(flag).is_some_and(|mut flag| {
                flag.has_early_waiter |= !flag.is_armed;
                flag.is_armed
            });
            if !is_armed {
                self.hold(cx);
            }
            command.after_event(event.as_ref().filter(|_| is_armed));
        }
        // A barrier with a wait list follows only that list.
        if self.is_in_order {
            command.fence = Fence::Barrier;
            cx.last_of(self.queue).into_iter().for_each(|earlier| command.after_point(earlier));
        }
        let point = cx.submit(command)?;
        if is_plain && !step.waits.is_empty() {
            let mut start = Command::new(Some(self.queue), "wait for events");
            start.fence = Fence::Barrier;
            step.waits.iter().for_each(|event| start.after_event(event.as_ref()));
            cx.submit(start);
        }
        step.waits
            .iter()
            .flatten()
            .filter_map(|event| flag(event))
            .for_each(|mut flag| flag.waiter = used(&point));
        if let Some(mut flag) = step.resets.as_deref().and_then(flag) {
            (flag.is_armed, flag.signal) = (false, None);
        }
        let mut frees_unseen = step.has_hidden_order;
        if let Some(event) = &step.signals {
            cx.record(event, point.clone());
            frees_unseen |= flag(event).is_none_or(|mut flag| {
                (flag.is_armed, flag.signal) = (!self.lane.is_held.load(Ordering::Relaxed), used(&point));
                std::mem::take(&mut flag.has_early_waiter)
            });
        }
        // Whoever waits for this step already follows all that comes before it.
        if frees_unseen || is_blind(cx) {
            cx.assume_idle();
        }
        Some(point)
    }

    fn hold(&self, cx: &Cx) {
        self.lane.is_held.store(true, Ordering::Relaxed);
        cx.expose(self.queue);
    }
}
