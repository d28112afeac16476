//! How far commands have come, for the parts of the model that keep stamps of their own.

use super::Points;
use super::lock::OrderGuard;
use crate::model::point::Stamp;
use crate::model::{Cx, Model, Obj, Object, Point, Region, Submitted};
use std::ops::Range;

/// A look at one API's order, which stays locked meanwhile.
pub(in crate::model) struct Progress<'a>(OrderGuard<'a>);

impl Progress<'_> {
    /// Whether the host has seen `point` finish.
    pub fn has_finished(&self, point: &Point) -> bool {
        !self.0.graph.is_pending(point.stamp)
    }

    /// Whether the host is sure not to know that the command has finished.
    pub fn is_in_flight(&self, stamp: Stamp) -> bool {
        self.0.graph.is_live(stamp)
    }
}

impl Model {
    pub(in crate::model) fn progress(&self) -> Progress<'_> {
        Progress(self.order.lock())
    }

    /// `heir`, if there is one, has got bytes of the freed block `old`; all that were left, if `old` `is_gone`.
    pub(in crate::model) fn pass_on_users(&self, old: &Obj, heir: Option<&Obj>, is_gone: bool) {
        let order = &mut *self.order.lock();
        order.races.pass_on(&order.graph, old, heir, is_gone);
    }

    /// A pending copy that writes `region` of `object`, or reads it if the host `is_writing`; and that copy's verb.
    pub(in crate::model) fn copy_using(
        &self,
        object: &Object,
        region: Region,
        is_writing: bool,
    ) -> Option<(Submitted, &'static str)> {
        let order = self.order.lock();
        order.races.copy_using(&order.graph, object.name, region, is_writing)
    }

    /// Stops looking for changes to `addresses` under the copies that use them.
    pub(in crate::model) fn forget_transfers(&self, addresses: &Range<u64>) {
        self.order.lock().transfers.cancel(addresses);
    }
}

impl Cx<'_> {
    /// The number of the latest command, if no other queue of the context of `queue` has a pending one.
    pub(in crate::model) fn latest_if_alone(&self, queue: &Object) -> Option<u64> {
        let (graph, context) = (&self.model.order.lock().graph, queue.context.as_ref().map(|own| own.name));
        let mut others = graph
            .tips(|owner| owner.queue != queue.name && (owner.context == context || owner.context.is_none()));
        others.next().is_none().then(|| graph.latest().serial)
    }

    /// Everything that a wait for `queue` waits for; `None` if a user event may hold any of it back.
    pub(in crate::model) fn ungated_ends(&self, queue: &Object) -> Option<Points> {
        let mut order = self.model.order.lock();
        let ends = order.ends(queue);
        (!order.gates.is_blind() && !ends.iter().any(|end| order.graph.is_gated(end))).then_some(ends)
    }
}
