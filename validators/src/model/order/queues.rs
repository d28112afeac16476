//! What each kind of queue makes a command follow, and what a wait covers.

use super::graph::Owner;
use super::{Order, Points};
use crate::model::class::Name;
use crate::model::object::OrderPart;
use crate::model::{Command, Cx, Fence, Object, Point, QueueOrder, Submitted, Wait};
use rustc_hash::FxHashMap;

pub(super) struct Queue {
    pub order: QueueOrder,
    /// The command that the queue's next command follows: the last command, or on an out-of-order queue the
    /// last barrier.
    last: Point,
    /// Commands up to this number have been flushed.
    pub flushed: u64,
}

/// The queues that have been used, by name.
#[derive(Default)]
pub(super) struct Queues(pub FxHashMap<Name, Queue>);

impl Queues {
    #[inline]
    fn of(&mut self, queue: &Object) -> &mut Queue {
        let order = if let OrderPart::Queue(order) = queue.order_part { order } else { QueueOrder::InOrder };
        self.0.entry(queue.name).or_insert_with(|| Queue { order, last: Point::default(), flushed: 0 })
    }
}

impl Order {
    pub(super) fn queue(&mut self, queue: &Object) -> &mut Queue {
        self.queues.of(queue)
    }

    /// Adds `command` to the graph, with every edge that its queue and its wait list give.
    pub(super) fn enqueue(&mut self, queue: &Object, command: &Command, submitted: Submitted) -> Point {
        let state = self.queues.of(queue);
        let owner = owner(queue, state.order);
        if owner.order == QueueOrder::InOrder && command.waits.is_empty() {
            state.last = self.graph.add(owner, std::slice::from_ref(&state.last), submitted);
            return state.last.clone();
        }
        let mut after = Points::new();
        command.waits.iter().chain([&state.last]).for_each(|point| after.push(point.clone()));
        let is_in_order = owner.order != QueueOrder::OutOfOrder;
        if !is_in_order && command.fence != Fence::None && !command.has_wait_list {
            after.extend(self.graph.tips(|other| other.queue == owner.queue));
        }
        after.extend(self.partners(owner));
        let point = self.graph.add(owner, &after, submitted);
        if is_in_order || command.fence == Fence::Barrier {
            self.queue(queue).last = point.clone();
        }
        point
    }

    /// The last commands of the queues that `owner` synchronises with implicitly, as a legacy stream does.
    fn partners(&self, owner: Owner) -> impl Iterator<Item = Point> {
        let partner = match owner.order {
            QueueOrder::Legacy => Some(QueueOrder::Blocking),
            QueueOrder::Blocking => Some(QueueOrder::Legacy),
            QueueOrder::InOrder | QueueOrder::OutOfOrder => None,
        };
        let tips =
            move |order| self.graph.tips(move |other| (other.order, other.context) == (order, owner.context));
        partner.into_iter().flat_map(tips)
    }

    /// The command that the next command of `queue` follows, whatever its wait list.
    pub(super) fn last_of(&mut self, queue: &Object) -> Point {
        self.queue(queue).last.clone()
    }

    /// Everything that a wait for `queue` waits for.
    pub(super) fn ends(&mut self, queue: &Object) -> Points {
        let state = self.queue(queue);
        let (owner, mut ends) = (owner(queue, state.order), Points::from_elem(state.last.clone(), 1));
        match owner.order {
            QueueOrder::OutOfOrder => ends.extend(self.graph.tips(|other| other.queue == owner.queue)),
            QueueOrder::Legacy => ends.extend(self.partners(owner)),
            QueueOrder::InOrder | QueueOrder::Blocking => {}
        }
        ends
    }
}

fn owner(queue: &Object, order: QueueOrder) -> Owner {
    Owner { queue: queue.name, context: queue.context.as_ref().map(|context| context.name), order }
}

/// The commands that a wait covers, as they stand before the wait begins.
#[derive(Default)]
pub(super) struct Awaited {
    pub points: Points,
    /// Whether the wait also covers an unknown queue or event, which may stand for any command.
    pub has_unknown: bool,
}

impl Cx<'_> {
    /// Changes how `queue` orders its later commands, all of which follow its earlier commands.
    pub fn set_queue_order(&self, queue: &Object, to: QueueOrder) {
        let mut order = self.model.order.lock_revoking(queue);
        order.ends(queue).iter().for_each(|end| order.graph.quieten(end));
        order.queue(queue).order = to;
    }

    pub(super) fn awaited(&self, wait: Wait) -> Awaited {
        let mut awaited = Awaited::default();
        match wait {
            Wait::Queue(Some(queue)) => awaited.points = self.model.order.lock_for_queue(queue).ends(queue),
            Wait::Queue(None) => awaited.has_unknown = true,
            Wait::Events(events) => {
                for &event in events {
                    let point = self
                        .find(event)
                        .inspect(|event| self.note_awaited(event))
                        .and_then(|event| event.point());
                    awaited.has_unknown |= point.is_none();
                    awaited.points.extend(point);
                }
            }
            Wait::Context(context) => {
                let name = context.map(|context| context.name);
                let is_covered =
                    |owner: &Owner| name.is_none() || owner.context.is_none() || owner.context == name;
                awaited.points.extend(self.model.order.lock_for_graph().graph.tips(is_covered));
            }
            Wait::Point(point) => awaited.points.push(point.clone()),
        }
        awaited
    }
}
