//! Frees that are commands, and that a user event holds back. Until the event is set the memory is alive,
//! and other queues may use it.

use super::current::Current;
use crate::model::{Checked, Command, Cx, Obj, Point, Submitted};
use offtrace_api::Handle;
use offtrace_core::Rule;
use parking_lot::Mutex;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

struct HeldFree {
    allocation: Obj,
    point: Point,
    command: Submitted,
}

/// One API's frees that are held back. Its lock is taken after the lock of the order, never before.
#[derive(Default)]
pub(in crate::model) struct HeldFrees {
    frees: Mutex<Vec<HeldFree>>,
    /// Whether there are any, as a flag that every command can read without a lock.
    has_any: AtomicBool,
}

impl HeldFrees {
    #[inline]
    pub(super) fn has_any(&self) -> bool {
        self.has_any.load(Ordering::Relaxed)
    }
}

impl Cx<'_> {
    /// Takes the frees out of `command` if a user event may hold the command back.
    pub(super) fn take_held_frees(&self, command: &mut Command) -> Vec<Obj> {
        let is_held = !command.frees.is_empty() && (command.waits_for_unknown || self.is_held_back(command));
        if is_held { std::mem::take(&mut command.frees) } else { Vec::new() }
    }

    /// Refuses a command that uses memory, and follows a free of that memory which is held back.
    pub(super) fn check_before_held_frees(&self, command: &Command) -> Checked {
        if !self.model.held_frees.has_any() {
            return Ok(());
        }
        let mut order = self.model.order.lock();
        let mut before = command.waits.clone();
        before.extend(command.queue.map(|queue| order.last_of(queue)));
        drop(order);
        let is_used = |free: &HeldFree| {
            let mut used = command.accesses.iter().flat_map(|access| &access.span.object);
            used.any(|object| Arc::ptr_eq(object, &free.allocation))
                && before.iter().any(|point| point.follows(free.point.stamp))
        };
        let frees = self.model.held_frees.frees.lock();
        let freed = frees.iter().find(|free| is_used(free)).map(|free| free.allocation.clone());
        drop(frees);
        freed.map_or(Ok(()), |allocation| Err(self.refuse_dead(&allocation, Rule::UseAfterRelease)))
    }

    /// Refuses a call that frees `allocation` while an earlier free of it is held back.
    pub fn check_no_held_free(&self, allocation: &Obj) -> Checked {
        let is_held = self.model.held_frees.has_any() && allocation.released().is_some();
        if is_held { Err(self.refuse_dead(allocation, Rule::DoubleRelease)) } else { Ok(()) }
    }

    /// `command`, which ends at `point`, frees `allocations` once its user events are set.
    pub(super) fn hold_frees(&self, allocations: Vec<Obj>, command: &Command, point: &Point) {
        for allocation in allocations {
            let order = self.model.order.lock();
            let Some(queue) = command.queue.filter(|_| order.graph.is_gated(point)) else {
                // We won't see when the free is let go.
                drop(order);
                self.forget_addresses(allocation.handle.0 as u64, 1);
                continue;
            };
            let (origin, held) = (self.origin(), &self.model.held_frees);
            allocation.set_released(&mut allocation.life.lock(), Some(origin));
            let command = Submitted { origin, ..self.submitted_as(queue, command.what, None) };
            held.frees.lock().push(HeldFree { allocation, point: point.clone(), command });
            held.has_any.store(true, Ordering::Relaxed);
        }
    }

    /// Ends the lives of the allocations whose frees no user event holds back any more.
    pub(super) fn let_frees_go(&self) {
        let held = &self.model.held_frees;
        if !held.has_any.load(Ordering::Relaxed) {
            return;
        }
        let order = self.model.order.lock();
        let mut frees = held.frees.lock();
        let due: Vec<_> = frees.extract_if(.., |free| !order.graph.is_gated(&free.point)).collect();
        held.has_any.store(!frees.is_empty(), Ordering::Relaxed);
        let race = |HeldFree { allocation, point, command }: &HeldFree| {
            let current =
                Current { remedy: self.model.conventions.remedy, point, command, queue: Handle::NULL };
            Some(order.races.free(&order.graph, Some(&current), allocation)?.at(command.origin))
        };
        let faults = due.iter().filter_map(race).collect();
        drop((frees, order));
        self.raise_earlier(faults, "the user event is set");
        due.iter().for_each(|free| self.destroy(&free.allocation));
    }

    /// The call sets `event`, a user event, to an error. The frees behind the event may or may not run.
    pub fn doubt_frees_behind(&self, event: &Obj) {
        let Some(gate) = event.point() else { return };
        let mut frees = self.model.held_frees.frees.lock();
        let doubted: Vec<_> = frees.extract_if(.., |free| free.point.follows(gate.stamp)).collect();
        drop(frees);
        doubted.iter().for_each(|free| self.forget_addresses(free.allocation.handle.0 as u64, 1));
    }
}
