//! A mutex for data that is held for a fraction of a microsecond.

use parking_lot::lock_api::{self, GuardNoSend, RawMutex};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// How often a waiter looks before it sleeps: for about as long as sleeping and waking would take.
const SPINS: u32 = 256;
/// A waiter's sleeps double from a microsecond this many times.
const MAX_DOUBLINGS: u32 = 10;

/// A mutex that is unlocked by a plain store. That wakes nobody, so a waiter polls: at once, and then between sleeps.
pub type BriefMutex<T> = lock_api::Mutex<BriefLock, T>;
/// The guard of a [`BriefMutex`].
pub type BriefMutexGuard<'a, T> = lock_api::MutexGuard<'a, BriefLock, T>;

/// The lock of a [`BriefMutex`]. Taking it is sequentially consistent with looking at it.
pub struct BriefLock(AtomicBool);

// SAFETY: only one swap can find the flag clear, and that swap sees all that preceded the last unlock.
unsafe impl RawMutex for BriefLock {
    const INIT: BriefLock = BriefLock(AtomicBool::new(false));
    type GuardMarker = GuardNoSend;

    #[inline]
    fn lock(&self) {
        if !self.try_lock() {
            poll(&|| !self.is_locked() && self.try_lock());
        }
    }

    #[inline]
    fn try_lock(&self) -> bool {
        !self.0.swap(true, Ordering::SeqCst)
    }

    #[inline]
    unsafe fn unlock(&self) {
        self.0.store(false, Ordering::Release);
    }

    #[inline]
    fn is_locked(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

/// Returns once `is_done`. It sleeps and doesn't yield, since a thread of real-time priority yields to no other.
#[cold]
pub(super) fn poll(is_done: &dyn Fn() -> bool) {
    let mut looks = 0u32;
    while !is_done() {
        match looks.checked_sub(SPINS) {
            None => std::hint::spin_loop(),
            Some(sleeps) => std::thread::sleep(Duration::from_micros(1 << sleeps.min(MAX_DOUBLINGS))),
        }
        looks = looks.saturating_add(1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_lose_no_update_even_behind_a_holder_that_sleeps() {
        let count = BriefMutex::new(0);
        let add = |round: u32| {
            let mut count = count.lock();
            let before = *count;
            std::thread::sleep(Duration::from_millis(round.is_multiple_of(5000).into()));
            *count = before + 1;
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(|| (0..20_000).for_each(add))));
        assert_eq!(count.into_inner(), 80_000);
    }
}
