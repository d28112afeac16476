//! User events, which hold commands back until the host sets them, and the callbacks that may set them.

use super::Points;
use super::graph::Graph;
use crate::model::class::Name;
use crate::model::point::Stamp;
use crate::model::{Cx, New, Obj, Object, Point, Submitted};
use offtrace_core::Outcome;
use offtrace_core::finding::Origin;
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering;

/// How many unset user events are tracked. While there are more, no race is reported.
const MAX_GATES: usize = 512;
const MAX_CALLBACKS: usize = 4096;

/// A user event that is not set yet.
pub(super) struct Gate {
    pub name: Name,
    pub stamp: Stamp,
    pub made: Origin,
    /// The first command that waited for the event.
    pub waiter: Option<Submitted>,
    /// The release that left the program no way to set the event.
    pub abandoned: Option<Origin>,
}

#[derive(Default)]
pub(super) struct Gates {
    open: Vec<Gate>,
    /// How many unset user events are not in `open`.
    untracked: usize,
    /// The commands that each unfinished callback waits for, by the id of the call that registered the
    /// callback.
    callbacks: FxHashMap<u64, Points>,
    /// Whether there are more callbacks than `callbacks` has room for.
    has_other_callbacks: bool,
}

impl Gates {
    pub fn get(&self, stamp: Stamp) -> Option<&Gate> {
        self.open.iter().find(|gate| gate.stamp == stamp)
    }

    /// Whether user events that the graph doesn't track may be holding commands back.
    pub fn is_blind(&self) -> bool {
        self.untracked > 0
    }

    pub fn note_waiter(&mut self, waits: &[Point], waiter: &Submitted) {
        for gate in self.open.iter_mut().filter(|gate| gate.waiter.is_none()) {
            gate.waiter = waits.iter().any(|point| point.stamp == gate.stamp).then_some(*waiter);
        }
    }

    pub fn abandon(&mut self, event: Name, release: Origin) {
        if let Some(gate) = self.open.iter_mut().find(|gate| gate.name == event) {
            gate.abandoned = Some(release);
        }
    }

    pub fn add_callback(&mut self, id: u64, after: Points) {
        if self.callbacks.len() < MAX_CALLBACKS {
            self.callbacks.insert(id, after);
        } else {
            self.has_other_callbacks = true;
        }
    }

    pub fn remove_callback(&mut self, id: u64) {
        self.callbacks.remove(&id);
    }

    /// Whether the driver may yet run one of the program's callbacks, without any user event being set
    /// first.
    pub fn may_call_back(&self, graph: &Graph) -> bool {
        let is_free = |after: &Points| !after.iter().any(|point| graph.is_gated(point));
        self.has_other_callbacks || self.callbacks.values().any(is_free)
    }
}

impl Cx<'_> {
    /// [`Cx::create`] for an event that the host will set.
    pub fn create_user_event(&self, new: New) -> Obj {
        let mut order = self.model.order.lock();
        let is_tracked = self.follows_order() && order.gates.open.len() < MAX_GATES;
        let point = if is_tracked { order.graph.add_gate() } else { Point::default() };
        order.gates.untracked += usize::from(!is_tracked);
        drop(order);
        let (stamp, event) = (point.stamp, self.create(new.event(point)));
        event.is_gate.store(true, Ordering::Relaxed);
        if is_tracked {
            let gate = Gate { name: event.name, stamp, made: event.origin, waiter: None, abandoned: None };
            self.model.order.lock().gates.open.push(gate);
        }
        event
    }

    /// Forwards a call that sets a user event. The model notes that before the driver does, since the
    /// waiting commands start at once.
    pub fn set_user_event(&self, event: Option<&Obj>) -> Outcome {
        if let Some(event) = event.filter(|_| !self.call.is_explained()) {
            self.open_gate(event);
        }
        let outcome = self.forward();
        if let Some(event) = event.filter(|_| outcome.is_success()) {
            self.open_gate(event);
        }
        outcome
    }

    fn open_gate(&self, event: &Object) {
        if !event.is_gate.swap(false, Ordering::Relaxed) {
            return;
        }
        let mut faults = Vec::new();
        let mut guard = self.model.order.lock();
        let order = &mut *guard;
        match order.gates.open.iter().position(|gate| gate.name == event.name) {
            Some(index) => {
                let stamp = order.gates.open.swap_remove(index).stamp;
                order.transfers.check_held(&order.graph, stamp, &mut faults);
                faults.extend(order.races.set_gate(&mut order.graph, stamp));
            }
            None => order.gates.untracked -= 1,
        }
        drop(guard);
        self.raise_earlier(faults, "the user event is set");
        self.let_frees_go();
    }

    /// Whether a user event may hold back the command at `point`.
    pub(in crate::model) fn may_be_gated(&self, point: &Point) -> bool {
        let order = self.model.order.lock();
        order.gates.is_blind() || order.graph.is_gated(point)
    }

    /// Whether any user event is not set yet.
    pub fn has_open_gates(&self) -> bool {
        let gates = &self.model.order.lock().gates;
        !gates.open.is_empty() || gates.is_blind()
    }
}
