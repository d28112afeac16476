//! Happens-before over queues, events and the host, and the rules that rest on it.
//!
//! `graph` knows which command precedes which. `queues` turns each kind of queue into the graph's edges.
//! `races`, `reuse`, `transfers`, `flush`, `hang` and `strays` each keep what one rule needs to know about the pending
//! commands. `submit`, `unawaited` and `wait` have the methods that an API's rules call. A routine whose lease shows
//! that it races with nothing waits in a `backlog`, and so goes round the `lock`.

mod backlog;
mod current;
mod digest;
mod flush;
mod gates;
mod graph;
mod hang;
mod held;
mod hidden;
mod lock;
mod progress;
mod queues;
mod races;
mod reuse;
mod strays;
mod submit;
mod transfers;
mod unawaited;
mod unread;
mod wait;

pub(crate) use hang::Watchdog;
pub(super) use held::HeldFrees;
pub(super) use lock::OrderLock;
pub use transfers::HostRun;
pub use wait::Completion;

use super::object::OrderPart;
use super::{Cx, Group, Obj, Object, Point};
use smallvec::SmallVec;
use std::sync::atomic::Ordering;

/// The commands that a command, callback or wait waits for.
type Points = SmallVec<[Point; 2]>;

/// One API's pending commands.
#[derive(Default)]
pub(super) struct Order {
    graph: graph::Graph,
    queues: queues::Queues,
    races: races::Races,
    transfers: transfers::Transfers,
    unflushed: flush::Unflushed,
    gates: gates::Gates,
    strays: strays::Strays,
    unread: unread::Unread,
    latest_lease: super::lease::Lease,
}

impl Object {
    /// The command that this event stands for. `None` if the object is no event, or stands for work that
    /// the model has not seen.
    pub fn point(&self) -> Option<Point> {
        let OrderPart::Event(point) = &self.order_part else { return None };
        Some(point.lock().clone()).filter(|point| point.is_command() || !self.is_exposed())
    }

    pub(super) fn is_exposed(&self) -> bool {
        self.block().map_or(self, |block| &block.allocation).exposed.load(Ordering::Relaxed)
    }
}

impl Cx<'_> {
    /// Whether the order of commands is followed at all. Besides `order`, the `memory` layer needs to know
    /// when kernels end, and an API's `device-fault` may need to know which kernels are pending.
    fn follows_order(&self) -> bool {
        self.checks(Group::Order)
            || self.checks(Group::Memory)
            || (self.checks(Group::Errors) && self.model.conventions.failures_name_pending_commands)
    }

    /// The program has released its last reference to `object`.
    pub(super) fn let_go(&self, object: &Object) {
        match &object.order_part {
            OrderPart::Queue(_) => self.flush(object),
            OrderPart::Event(_) if object.is_gate.load(Ordering::Relaxed) => {
                self.model.order.lock().gates.abandon(object.name, self.origin());
            }
            _ => {}
        }
    }

    /// Drops what is kept about a dead object.
    pub(super) fn bury_in_order(&self, object: &Obj) {
        if object.has_destructor.load(Ordering::Relaxed) {
            self.await_destructor(object);
        }
        if matches!(object.order_part, OrderPart::Queue(_)) {
            self.model.order.lock().queues.0.remove(&object.name);
        } else if let Some(memory) = object.memory.as_ref().filter(|memory| memory.whole.is_none()) {
            let mut order = self.model.order.lock();
            order.races.forget(object.name);
            if let (Some(address), Some(_)) = (memory.host, memory.address) {
                order.transfers.cancel(&(address..address.saturating_add(memory.size)));
            }
        }
    }
}
