//! Commands that no event stands for. Most of them can't be at fault, and go to their thread's backlog.

use super::Order;
use super::current::Current;
use crate::model::lease::Lease;
use crate::model::object::OrderPart;
use crate::model::{Access, Command, Cx, Fence, Group, Object, QueueOrder, Submitted};
use offtrace_core::sync::Stripe;
use std::sync::atomic::Ordering::Relaxed;

impl Cx<'_> {
    /// [`Cx::submit`] for a caller that has no use for the command's end, which makes most commands much cheaper. Says
    /// whether the call succeeded, and leaves `command` spent.
    #[inline(always)]
    pub fn submit_unawaited(&self, command: &mut Command) -> bool {
        let Some(queue) = command.queue.filter(|_| self.can_only_race(command)) else {
            return self.submit_in_place(command).is_some();
        };
        self.attend_to(queue, command);
        if !self.forward_inline().is_success() {
            return false;
        }
        self.count_command(command);
        let submitted = self.submitted_as(queue, command.what, command.name);
        if self.follows_blocks() || !self.model.order.defer(self.call.stripe(), queue, command, submitted) {
            self.add_and_report(queue, command);
        }
        true
    }

    /// Whether a race is the only fault that [`Cx::submit`] could find in `command`, which follows just its queue.
    #[inline(always)]
    fn can_only_race(&self, command: &Command) -> bool {
        let is_plain = |access: &Access| {
            let memory = access.span.located().0.and_then(|whole| whole.memory.as_ref());
            memory.is_some_and(|it| it.mapped.load(Relaxed) == 0 && !(access.is_certain && it.host.is_some()))
        };
        let is_special = command.blocking
            | command.has_wait_list
            | command.is_mapping
            | command.runs_host_code
            | command.writes_host_memory;
        !is_special
            && command.fence == Fence::None
            && command.waits.is_empty()
            && command.unreachable.is_empty()
            && command.frees.is_empty()
            && command.read_only.is_empty()
            && self.checks(Group::Order)
            && !self.checks(Group::Memory)
            && !self.is_beneath()
            && !self.model.held_frees.has_any()
            && !self.model.pools.has_declared()
            && command.accesses.iter().all(is_plain)
    }

    #[inline(never)]
    fn add_and_report(&self, queue: &Object, command: &Command) {
        let mut faults = Vec::new();
        self.add(queue, command, &mut faults);
        self.report_surest(faults);
    }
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

    /// Takes in a command from a backlog.
    pub(super) fn add_faultless(
        &mut self,
        queue: &Object,
        submitted: &Submitted,
        accesses: &[Access],
        has_hidden_pointers: bool,
    ) {
        let point = self.enqueue(queue, &Command::new(None, submitted.what), *submitted);
        if has_hidden_pointers {
            self.transfers.note_hidden_writes(&self.graph, point.stamp, true);
        }
        self.transfers.note_accesses(&self.graph, accesses, point.stamp);
        let remedy = |_: &Submitted, _: &Submitted| String::new();
        let current = Current { remedy, point: &point, command: submitted, queue: queue.handle };
        for access in accesses.iter().filter(|_| !self.gates.is_blind()) {
            let noted = self.races.access(&self.graph, &current, access);
            debug_assert!(noted.fault.is_none(), "a leased access is at fault");
        }
        if queue.is_exposed() {
            self.graph.quieten(&point);
        }
    }
}
