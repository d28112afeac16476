//! A command that waits for another queue, which was never flushed: `missing-flush`. The rule applies to an
//! API that sets `Conventions::needs_flush`.

use super::Order;
use crate::model::class::Name;
use crate::model::point::Stamp;
use crate::model::{Cx, Fault, Object, Point, Submitted};
use offtrace_core::{Rule, thread_id};

const MAX_EDGES: usize = 64;

/// A command that waits for a command on another queue, where that other queue has not been flushed since.
struct Edge {
    waiter: (Stamp, Submitted),
    source: (Stamp, Submitted),
}

#[derive(Default)]
pub(super) struct Unflushed(Vec<Edge>);

impl Order {
    /// Notes that `waiter`, which is the command `stamp`, waits for `sources`.
    pub(super) fn note_unflushed(&mut self, stamp: Stamp, waiter: &Submitted, sources: &[Point]) {
        for source in sources.iter().map(|point| point.stamp) {
            let Some(owner) = self.graph.owner(source).filter(|owner| owner.queue != waiter.queue) else {
                continue;
            };
            if self.queues.0.get(&owner.queue).is_none_or(|queue| queue.flushed >= source.serial) {
                continue;
            }
            let edges = &mut self.unflushed.0;
            edges.retain(|edge| self.graph.is_live(edge.source.0));
            let is_known =
                |edge: &Edge| (edge.waiter.1.queue, edge.source.1.queue) == (waiter.queue, owner.queue);
            if edges.len() < MAX_EDGES
                && !edges.iter().any(is_known)
                && let Some((_, command)) = self.graph.commands(source).next_back()
            {
                edges.push(Edge { waiter: (stamp, *waiter), source: (source, *command) });
            }
        }
    }

    fn flush(&mut self, queue: Name) {
        if let Some(state) = self.queues.0.get_mut(&queue) {
            state.flushed = self.graph.latest().serial;
        }
        self.unflushed.0.retain(|edge| edge.source.1.queue != queue);
    }

    /// The host is about to block on `points`. Blocking flushes the queues of those commands, and no other
    /// queue.
    pub(super) fn check_flushed(&mut self, points: &[Point], faults: &mut Vec<Fault>) {
        for point in points {
            if let Some(owner) = self.graph.owner(point.stamp) {
                self.flush(owner.queue);
            }
        }
        // A command that another thread submitted is left alone, since that thread may yet flush its queue.
        let blocks = |edge: &mut Edge| {
            self.graph.is_live(edge.source.0)
                && edge.source.1.origin.thread == thread_id()
                && points.iter().any(|point| point.follows(edge.waiter.0))
        };
        for Edge { waiter: (_, waiter), source: (_, source) } in self.unflushed.0.extract_if(.., blocks) {
            let message = format!(
                "makes {} wait for {source}, and the host blocks on it with {} never flushed",
                waiter.queue, source.queue
            );
            faults.push(
                Fault::warning(Rule::MissingFlush, message)
                    .help(format!(
                        "flush {} first: a driver need not start its commands until then",
                        source.queue
                    ))
                    .related(source.title(), source.origin)
                    .at(waiter.origin),
            );
        }
    }
}

impl Cx<'_> {
    /// The call flushes `queue`.
    pub fn flush(&self, queue: &Object) {
        self.model.order.lock().flush(queue.name);
    }
}
