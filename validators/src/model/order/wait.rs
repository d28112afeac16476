//! How the host learns that commands have finished: waits, queries and callbacks.
//!
//! The program's mutexes are invisible, so what one thread has seen counts for all threads.

use super::queues::Awaited;
use crate::model::object::Memory;
use crate::model::{Cx, Fault, Group, Model, Obj, Point, Region, Submitted, Wait};
use offtrace_core::Outcome;

/// The commands that a callback runs after. Call [`Completion::observe`] as the callback begins. Drop the
/// value once the callback has returned, since until then the callback may set a user event.
pub struct Completion {
    model: &'static Model,
    id: u64,
    awaited: Awaited,
}

impl Completion {
    /// The commands have finished.
    pub fn observe(&self) {
        self.model.finish(&self.awaited).into_iter().for_each(|fault| self.model.raise(fault, None));
        self.model.settle_watches(false);
    }
}

impl Drop for Completion {
    fn drop(&mut self) {
        self.model.order.lock().gates.remove_callback(self.id);
    }
}

impl Model {
    /// [`Cx::pending`], of all contexts.
    pub(in crate::model) fn pending(&self) -> Vec<Submitted> {
        let ends = Vec::from_iter(self.order.lock().graph.tips(|_| true));
        self.pending_up_to(&ends)
    }

    fn pending_up_to(&self, ends: &[Point]) -> Vec<Submitted> {
        let order = self.order.lock();
        let mut commands: Vec<_> = ends.iter().flat_map(|end| order.graph.commands(end.stamp)).collect();
        commands.sort_by_key(|(serial, _)| std::cmp::Reverse(*serial));
        commands.into_iter().map(|(_, command)| *command).collect()
    }

    /// The pending command that was given the host's memory at `address`, with all of those bytes.
    pub(in crate::model) fn transfer_at(&self, address: u64) -> Option<(Region, Submitted)> {
        let order = self.order.lock();
        order.races.host_user(&order.graph, address)
    }

    /// Notes that `awaited` has finished. Host memory is checked under the lock, since any other thread
    /// that learns of the same end is free to change that memory.
    fn finish(&self, awaited: &Awaited) -> Vec<Fault> {
        self.growth.note_wait();
        let mut faults = Vec::new();
        let order = &mut *if awaited.has_unknown { self.order.lock() } else { self.order.lock_for_wait() };
        order.transfers.check_finished(&order.graph, &awaited.points, &mut faults);
        awaited.points.iter().for_each(|point| order.graph.finish(point));
        if awaited.has_unknown {
            order.graph.quieten_all();
        }
        order.drop_finished_backlogs();
        faults
    }
}

impl Cx<'_> {
    /// Forwards a call that blocks until `wait` has finished. The call flushes the queues that it waits
    /// for, and is watched for a `hang`.
    pub fn wait(&self, wait: Wait) -> Outcome {
        if self.follows_order() { self.block(self.awaited(wait), wait) } else { self.forward() }
    }

    /// Forwards a query. `saw_completion` says whether the query's answer is that `wait` has finished.
    pub fn poll(&self, wait: Wait, saw_completion: impl FnOnce(Outcome) -> bool) -> Outcome {
        let awaited = self.follows_order().then(|| self.awaited(wait));
        let outcome = self.forward();
        if let Some(awaited) = awaited.filter(|_| saw_completion(outcome)) {
            self.raise_earlier(self.model.finish(&awaited), "the host learns that the command has finished");
        }
        outcome
    }

    /// The call has shown the program that `wait` has finished.
    pub fn observe(&self, wait: Wait) {
        if self.follows_order() {
            self.raise_earlier(
                self.model.finish(&self.awaited(wait)),
                "the host learns that the command has finished",
            );
        }
    }

    /// Whether the host has seen `point` finish.
    pub fn is_complete(&self, point: &Point) -> bool {
        !self.model.order.lock().graph.is_pending(point.stamp)
    }

    /// Whether the host is sure not to know that `point` has finished.
    pub fn is_in_flight(&self, point: &Point) -> bool {
        self.model.order.lock().graph.is_live(point.stamp)
    }

    /// The call registers a callback that runs after `wait`. The API's module wraps the callback to observe
    /// the result.
    pub fn completion(&self, wait: Wait) -> Completion {
        let (awaited, id) = (self.awaited(wait), self.call.id());
        self.model.order.lock().gates.add_callback(id, awaited.points.clone());
        Completion { model: self.model, id, awaited }
    }

    /// The call registers a callback that runs after `wait`, and that we won't see run. The program
    /// may know from now on that `wait` has finished.
    pub fn unseen_callback(&self, wait: Wait) {
        let awaited = self.awaited(wait);
        let mut order = self.model.order.lock();
        awaited.points.iter().for_each(|point| order.graph.quieten(point));
        if awaited.has_unknown {
            order.graph.quieten_all();
        }
        order.gates.add_callback(self.call.id(), awaited.points);
    }

    /// The driver calls the program's destructor callback of `object`, which has just died, once the commands
    /// that use the object have finished. The program may know from now on that they have.
    pub(super) fn await_destructor(&self, object: &Obj) {
        let whole = Memory::locate(object, 0).0;
        let points = if whole.memory.is_some() && !whole.is_exposed() {
            self.model.order.lock().races.users(whole.name).cloned().collect()
        } else {
            self.awaited(Wait::Context(Some(object.context.as_ref().unwrap_or(object)))).points
        };
        let mut faults = Vec::new();
        let mut guard = self.model.order.lock();
        let order = &mut *guard;
        if points.iter().any(|point| order.graph.is_pending(point.stamp)) {
            order.transfers.check_finished(&order.graph, &points, &mut faults);
            points.iter().for_each(|point| order.graph.quieten(point));
            order.gates.add_callback(self.call.id(), points);
        }
        drop(guard);
        self.raise_earlier(faults, "the last release");
    }

    /// The commands of `context`, or of all contexts, that have not been seen to finish, newest first. Of a
    /// long queue only the oldest and the newest few are kept.
    pub fn pending(&self, context: Option<&Obj>) -> Vec<Submitted> {
        self.model.pending_up_to(&self.awaited(Wait::Context(context)).points)
    }

    pub(super) fn block(&self, awaited: Awaited, wait: Wait) -> Outcome {
        let mut faults = Vec::new();
        let mut guard = self.model.order.lock_for_wait();
        let order = &mut *guard;
        order.transfers.check_targets(&order.graph, &mut faults);
        order.check_flushed(&awaited.points, &mut faults);
        let is_gated = awaited.points.iter().any(|point| order.graph.is_gated(point));
        drop(guard);
        self.raise_earlier(faults, "the wait");
        let watch = self.checks(Group::Order).then(|| self.watch(&awaited.points, wait, is_gated));
        let outcome = self.forward();
        drop(watch);
        if outcome.is_success() {
            self.raise_earlier(self.model.finish(&awaited), "the wait");
        } else if !self.call.is_explained() {
            // A wait can also fail after it has waited, because a command failed. The commands may then
            // have finished.
            let mut order = self.model.order.lock();
            awaited.points.iter().for_each(|point| order.graph.quieten(point));
        }
        outcome
    }

    /// Raises faults of earlier commands that the call in progress has brought to light. Each finding
    /// labels this call with `role`.
    pub(super) fn raise_earlier(&self, faults: Vec<Fault>, role: &str) {
        for fault in faults {
            let is_this_call = fault.origin.is_some_and(|origin| origin.call == self.call.outermost().id());
            self.model.raise(if is_this_call { fault } else { fault.related(role, self.origin()) }, None);
        }
    }
}
