//! One API's order behind its lock, and the backlogs in which commands go round that lock.
//!
//! Whoever takes the lock first empties those backlogs that could matter to the work at hand, and in doubt all. A wait
//! leaves their accesses unread.

use super::Order;
use super::backlog::Backlog;
use crate::model::lease::Lease;
use crate::model::object::{Memory, OrderPart};
use crate::model::{Access, Command, Object, QueueOrder, Routine, Submitted, Touch, Touches};
use offtrace_core::sync::{Apart, BriefMutex, BriefMutexGuard, Stripe, Striped};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};

/// The bits of all stripes.
const ALL: u64 = u64::MAX;

pub(super) type OrderGuard<'a> = BriefMutexGuard<'a, Order>;

#[derive(Default)]
pub(in crate::model) struct OrderLock {
    order: Apart<BriefMutex<Order>>,
    backlogs: Striped<BriefMutex<Backlog>>,
    /// The bit of each stripe whose backlog may have commands.
    behind: AtomicU64,
    /// Whether backlogs take the commands of legacy queues, or else those of blocking queues. Each kind follows the
    /// other, so their commands must reach the order in turn.
    takes_legacy: AtomicBool,
}

impl OrderLock {
    /// The order, with every command that has been submitted.
    #[inline]
    pub fn lock(&self) -> OrderGuard<'_> {
        let mut order = self.lock_for_graph();
        order.read_backlogs();
        order
    }

    /// The order, with every command in its graph, but perhaps without their accesses.
    #[inline]
    pub(super) fn lock_for_graph(&self) -> OrderGuard<'_> {
        let mut order = self.order.0.lock();
        self.catch_up(&mut order, ALL);
        order
    }

    /// The order, for a wait on commands that are in it. Other queues' backlogs matter only for the host memory that
    /// they may write.
    #[inline]
    pub(super) fn lock_for_wait(&self) -> OrderGuard<'_> {
        let mut order = self.order.0.lock();
        if order.transfers.is_watching() {
            self.catch_up(&mut order, ALL);
            order.read_backlogs();
        }
        order
    }

    /// The order, whose graph has every command that a wait for `queue` waits for.
    pub(super) fn lock_for_queue(&self, queue: &Object) -> OrderGuard<'_> {
        let mut order = self.order.0.lock();
        let is_legacy = matches!(queue.order_part, OrderPart::Queue(QueueOrder::Legacy));
        self.catch_up(&mut order, if is_legacy { ALL } else { queue.leased.get().stripe_bit() });
        order
    }

    /// The order, with every command that `command` may follow or race with, and the lease that its `queue` has from
    /// now on. A thread of `stripe` submits it, and it has these `accesses`.
    #[inline]
    pub(super) fn lock_for_command(
        &self,
        stripe: Stripe,
        queue: &Object,
        command: &Command,
        accesses: &[Access],
    ) -> (OrderGuard<'_>, Lease) {
        let mut order = self.order.0.lock();
        let kept = Some(queue.leased.get()).filter(|lease| lease.is_of(stripe)).unwrap_or(Lease::NONE);
        let mut stripes = 1 << stripe.index() | queue.leased.revoke_unless(kept);
        for whole in accesses.iter().filter_map(|access| access.span.located().0) {
            stripes |= whole.leased.revoke_unless(kept);
        }
        if !self.takes(queue) {
            self.takes_legacy.fetch_not(SeqCst);
            stripes = ALL;
        }
        let concerns_all =
            command.waits_for_unknown || !command.frees.is_empty() || order.transfers.is_watching();
        self.catch_up(&mut order, if concerns_all { ALL } else { stripes });
        order.read_backlogs();
        let lease = if kept == Lease::NONE { order.lease(queue, stripe) } else { kept };
        (order, lease)
    }

    /// The order, with every command, and with `queue` no longer leased.
    pub(super) fn lock_revoking(&self, queue: &Object) -> OrderGuard<'_> {
        let mut order = self.order.0.lock();
        queue.leased.set(Lease::NONE);
        self.catch_up(&mut order, ALL);
        order.read_backlogs();
        order
    }

    /// Puts `routine` in the backlog of `stripe`, if its queue and all its memory have one lease of that stripe.
    ///
    /// The stripe's bit is set before the leases are read, and a lease is revoked before the bits are read. So either
    /// the command finds its lease gone, or the revoking thread finds the command.
    #[inline(always)]
    pub(super) fn defer<'a>(
        &self,
        stripe: Stripe,
        routine: &Routine<'a, impl Touches<'a>>,
        submitted: Submitted,
    ) -> bool {
        let (mut backlog, bit) = (self.backlogs[stripe].lock(), 1 << stripe.index());
        if backlog.is_empty() && self.behind.load(SeqCst) & bit == 0 {
            self.behind.fetch_or(bit, SeqCst);
        }
        let lease = routine.queue.leased.get();
        let has_lease = |touch: Touch| Memory::locate(touch.object, 0).0.leased.get() == lease;
        if !(lease.is_of(stripe) && self.takes(routine.queue) && routine.touches.clone().all(has_lease)) {
            return false;
        }
        backlog.push(routine, submitted);
        if backlog.is_full() {
            drop(backlog);
            self.empty_backlogs(&mut self.order.0.lock(), bit);
        }
        true
    }

    /// Whether some thread holds a lock of the order.
    pub fn is_locked(&self) -> bool {
        self.order.0.is_locked() || self.backlogs.iter().any(BriefMutex::is_locked)
    }

    /// Whether backlogs now take the commands of such a queue.
    #[inline]
    fn takes(&self, queue: &Object) -> bool {
        match queue.order_part {
            OrderPart::Queue(QueueOrder::Legacy) => self.takes_legacy.load(SeqCst),
            OrderPart::Queue(QueueOrder::Blocking) => !self.takes_legacy.load(SeqCst),
            _ => true,
        }
    }

    /// Empties the backlogs of the `stripes` into `order`.
    #[inline]
    fn catch_up(&self, order: &mut Order, stripes: u64) {
        let stripes = stripes & self.behind.load(SeqCst);
        if stripes != 0 {
            self.empty_backlogs(order, stripes);
        }
    }

    #[inline(never)]
    fn empty_backlogs(&self, order: &mut Order, stripes: u64) {
        for stripe in Stripe::all().filter(|stripe| stripes >> stripe.index() & 1 == 1) {
            let mut backlog = self.backlogs[stripe].lock();
            self.behind.fetch_and(!(1 << stripe.index()), SeqCst);
            if !backlog.is_empty() {
                order.take_in(stripe, &mut backlog);
            }
        }
    }
}
