//! Commands that no event stands for. Most of them can't be at fault, and go to their thread's backlog.

use super::Order;
use crate::model::lease::Lease;
use crate::model::object::{Memory, OrderPart};
use crate::model::{Command, Cx, Group, Object, QueueOrder, Routine, Touch, Touches};
use offtrace_core::sync::Stripe;
use std::sync::atomic::Ordering::Relaxed;

impl Cx<'_> {
    /// [`Cx::submit`] for a caller that has no use for the command's end, which makes most commands much cheaper. Says
    /// whether the call succeeded, and leaves `command` spent.
    #[inline(always)]
    pub fn submit_unawaited(&self, command: &mut Command) -> bool {
        if self.takes_routines()
            && let Some(routine) = command.routine()
        {
            return self.submit_routine(&routine);
        }
        self.submit_in_place(command).is_some()
    }

    /// Whether the rules that are on need no more of a command than a [`Routine`] has.
    #[inline(always)]
    pub fn takes_routines(&self) -> bool {
        self.checks(Group::Order)
            && !self.checks(Group::Memory)
            && !self.is_beneath()
            && !self.follows_blocks()
            && !self.model.held_frees.has_any()
            && !self.model.pools.has_declared()
    }

    /// [`Cx::submit_unawaited`] for a routine, where the model [takes](Cx::takes_routines) those.
    #[inline(always)]
    pub fn submit_routine<'a>(&self, routine: &Routine<'a, impl Touches<'a>>) -> bool {
        for touch in routine.touches.clone() {
            if !can_only_race(touch) {
                return self.submit_whole(routine);
            }
        }
        self.attend_to_queue(routine.queue, || false);
        if !self.forward_inline().is_success() {
            return false;
        }
        self.count_routine(routine);
        let submitted = self.submitted_as(routine.queue, routine.what, routine.name);
        if self.follows_blocks() || !self.model.order.defer(self.call.stripe(), routine, submitted) {
            self.add_and_report(routine);
        }
        true
    }

    #[cold]
    fn submit_whole<'a>(&self, routine: &Routine<'a, impl Touches<'a>>) -> bool {
        self.submit(routine.command()).is_some()
    }

    #[inline(never)]
    fn add_and_report<'a>(&self, routine: &Routine<'a, impl Touches<'a>>) {
        let mut faults = Vec::new();
        self.add(routine.queue, &routine.command(), &mut faults);
        self.report_surest(faults);
    }
}

/// Whether a race is the only fault that `touch` can have: its memory is not mapped, nor the host's side of a copy.
#[inline(always)]
fn can_only_race(touch: Touch) -> bool {
    let memory = Memory::locate(touch.object, 0).0.memory.as_ref();
    memory.is_some_and(|it| it.mapped.load(Relaxed) == 0 && !(touch.run.is_certain && it.host.is_some()))
}

impl Order {
    /// Leases `queue` to `stripe`, if each of its commands follows the one before.
    #[inline]
    pub(super) fn lease(&mut self, queue: &Object, stripe: Stripe) -> Lease {
        let OrderPart::Queue(made) = queue.order_part else { return Lease::NONE };
        if made == QueueOrder::OutOfOrder || self.queue(queue).order != made {
            return Lease::NONE;
        }
        self.latest_lease = self.latest_lease.next(stripe);
        queue.leased.set(self.latest_lease);
        self.latest_lease
    }
}
