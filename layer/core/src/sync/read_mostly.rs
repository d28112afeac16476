//! A lock for a table that every launch reads, and that seldom changes.

use super::brief::poll;
use super::{BriefMutex, BriefMutexGuard, Stripe, Striped};
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};

/// A readers-writer lock whose readers write only to their own stripe. A thread must not read it twice at once.
#[derive(Default)]
pub struct ReadMostly<T> {
    readers: Striped<BriefMutex<()>>,
    writer: BriefMutex<()>,
    value: UnsafeCell<T>,
}

// SAFETY: a reader and a writer each take their own lock and then look at the other's, so one of them sees the other
// and waits.
unsafe impl<T: Send + Sync> Sync for ReadMostly<T> {}

/// The value, and the lock under which it may be used.
struct Held<'a, T> {
    value: &'a UnsafeCell<T>,
    _lock: BriefMutexGuard<'a, ()>,
}

impl<T> ReadMostly<T> {
    /// The value, to read.
    #[inline]
    pub fn read(&self) -> impl Deref<Target = T> {
        let own = &self.readers[Stripe::own()];
        loop {
            let lock = own.lock();
            if !self.writer.is_locked() {
                return Held { value: &self.value, _lock: lock };
            }
            drop(lock);
            poll(&|| !self.writer.is_locked());
        }
    }

    /// The value, to change.
    pub fn write(&self) -> impl DerefMut<Target = T> {
        let lock = self.writer.lock();
        for reader in self.readers.iter().filter(|reader| reader.is_locked()) {
            poll(&|| !reader.is_locked());
        }
        Held { value: &self.value, _lock: lock }
    }

    /// Whether some thread reads or changes the value.
    pub fn is_locked(&self) -> bool {
        self.writer.is_locked() || self.readers.iter().any(BriefMutex::is_locked)
    }
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: either lock keeps every other writer out.
        unsafe { &*self.value.get() }
    }
}

impl<T> DerefMut for Held<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: only `write` shows this trait, and it has waited for all readers to leave.
        unsafe { &mut *self.value.get() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reader_sees_half_a_change_even_with_more_threads_than_stripes() {
        let pair = ReadMostly::<[u32; 2]>::default();
        let change = || {
            let mut pair = pair.write();
            pair[0] += 1;
            std::thread::yield_now();
            pair[1] += 1;
        };
        let look = || {
            let pair = pair.read();
            let first = pair[0];
            std::thread::yield_now();
            assert_eq!(first, pair[1]);
        };
        let work = || (0..40).for_each(|round| if round % 4 == 0 { change() } else { look() });
        std::thread::scope(|scope| (0..Stripe::COUNT + 6).for_each(|_| _ = scope.spawn(work)));
        assert_eq!(*pair.read(), [700; 2]);
        assert!(!pair.is_locked());
    }
}
