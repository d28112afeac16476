//! The backlogs whose routines the graph has, and whose accesses no rule has asked about yet.

use super::Order;
use super::backlog::Backlog;
use offtrace_core::sync::Stripe;

#[derive(Default)]
pub(super) struct Unread {
    /// Oldest first.
    backlogs: Vec<(Stripe, Backlog)>,
    /// Emptied backlogs, for their memory.
    spares: Vec<(Stripe, Backlog)>,
}

/// With more unread backlogs than this, all are read.
const MAX_UNREAD: usize = 32;

impl Order {
    /// Moves the routines of `backlog`, which is that of `stripe`, into the graph, and keeps their accesses unread.
    pub(super) fn take_in(&mut self, stripe: Stripe, backlog: &mut Backlog) {
        if self.unread.backlogs.len() == MAX_UNREAD {
            self.read_backlogs();
        }
        backlog.enter(self);
        let Unread { backlogs, spares } = &mut self.unread;
        // The stripe's own spare is still in its processor's cache.
        let spare = spares.iter().rposition(|(user, _)| *user == stripe).or(spares.len().checked_sub(1));
        let empty = spare.map(|at| spares.swap_remove(at).1).unwrap_or_default();
        backlogs.push((stripe, std::mem::replace(backlog, empty)));
    }

    /// Brings `races` and `transfers` up to date with the graph.
    #[inline]
    pub(super) fn read_backlogs(&mut self) {
        if !self.unread.backlogs.is_empty() {
            self.drop_backlogs(|backlog, order| {
                backlog.read(order);
                true
            });
        }
    }

    /// Drops the unread backlogs whose routines have all finished.
    #[inline]
    pub(super) fn drop_finished_backlogs(&mut self) {
        if !self.unread.backlogs.is_empty() {
            self.drop_backlogs(|backlog, order| !backlog.is_pending(order));
        }
    }

    #[inline(never)]
    fn drop_backlogs(&mut self, is_done: fn(&Backlog, &mut Order) -> bool) {
        let mut unread = std::mem::take(&mut self.unread);
        for (stripe, mut backlog) in unread.backlogs.extract_if(.., |(_, backlog)| is_done(backlog, self)) {
            backlog.clear();
            unread.spares.push((stripe, backlog));
        }
        self.unread = unread;
    }
}
