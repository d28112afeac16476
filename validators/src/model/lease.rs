//! Leases: the proof, which a thread can check without the order's lock, that a command races with nothing.
//!
//! An in-order queue is leased to the stripe of the thread that gave it its latest command. Memory has the lease of a queue
//! for as long as that queue's next command follows every pending access to the memory. Leases change only under the
//! order's lock.

use offtrace_core::sync::Stripe;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// One queue's time with one stripe. No number comes twice, so a queue that loses its lease loses its memory's too.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Lease(u64);

impl Lease {
    pub const NONE: Lease = Lease(0);

    /// The lease for `stripe` that is given out after this one.
    pub fn next(self, stripe: Stripe) -> Lease {
        let count = Stripe::COUNT as u64;
        Lease((self.0 / count + 1) * count + stripe.index() as u64)
    }

    /// The bit of the lease's stripe; no bit for [`Lease::NONE`].
    #[inline]
    pub fn stripe_bit(self) -> u64 {
        u64::from(self != Lease::NONE) << (self.0 % Stripe::COUNT as u64)
    }

    #[inline]
    pub fn is_of(self, stripe: Stripe) -> bool {
        self.stripe_bit() == 1 << stripe.index()
    }
}

/// The lease that a queue, or some whole memory, has now.
#[derive(Default)]
pub(super) struct Leased(AtomicU64);

impl Leased {
    #[inline]
    pub fn get(&self) -> Lease {
        Lease(self.0.load(SeqCst))
    }

    #[inline]
    pub fn set(&self, lease: Lease) {
        if self.get() != lease {
            self.0.store(lease.0, SeqCst);
        }
    }

    /// Ends the lease unless it is `kept`. Returns the bit of the stripe whose backlog may have relied on the lease.
    #[inline]
    pub fn revoke_unless(&self, kept: Lease) -> u64 {
        let lease = self.get();
        if lease == kept {
            return 0;
        }
        self.set(Lease::NONE);
        lease.stripe_bit()
    }
}
