//! The ranges that a program has begun through a marking library, and not ended yet.
//!
//! A program that never ends its ranges must not fill the memory, so the oldest ones are dropped.

use crate::clock::monotonic_ns;
use crate::{Event, lifecycle};
use parking_lot::{Mutex, MutexGuard};
use std::collections::BTreeMap;
use std::time::Duration;

/// The most open ranges in one table, or on one thread's stack.
const MAX_OPEN: usize = 1 << 16;

/// A range that has begun.
pub struct OpenRange {
    name: String,
    start_ns: u64,
}

impl OpenRange {
    /// A range that begins now.
    pub fn new(name: String) -> OpenRange {
        OpenRange { name, start_ns: monotonic_ns() }
    }

    /// Ends the range now, and adds it to the timeline.
    pub fn close(self, category: &str) {
        let (name, start_ns) = (&*self.name, self.start_ns);
        emit(Event::Range { category, name, start_ns, end_ns: monotonic_ns() });
    }
}

/// The ranges that any thread may end, by ids that grow with time.
#[derive(Default)]
pub struct StartedRanges(Mutex<BTreeMap<u64, OpenRange>>);

impl StartedRanges {
    /// An empty table.
    pub const fn new() -> StartedRanges {
        StartedRanges(Mutex::new(BTreeMap::new()))
    }

    /// Keeps `range` under `id`. A full table drops its oldest range.
    pub fn insert(&self, id: u64, range: OpenRange) {
        if let Some(mut started) = lock_unless_lost(&self.0) {
            started.insert(id, range);
            if started.len() > MAX_OPEN {
                started.pop_first();
            }
        }
    }

    /// Takes the range with this id out of the table.
    pub fn remove(&self, id: u64) -> Option<OpenRange> {
        lock_unless_lost(&self.0)?.remove(&id)
    }
}

/// Adds `range` to a thread's stack of nested ranges. A full stack drops its older half.
pub fn push<T>(stack: &mut Vec<T>, range: T) {
    if stack.len() == MAX_OPEN {
        stack.drain(..MAX_OPEN / 2);
    }
    stack.push(range);
}

/// Adds a mark to the timeline, now.
pub fn mark(category: &str, name: &str) {
    emit(Event::Instant { category, name });
}

/// Locks `table`, unless that takes so long that its holder must have been lost in a fork.
pub fn lock_unless_lost<T>(table: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    table.try_lock_for(Duration::from_millis(100))
}

fn emit(event: Event) {
    if let Some(process) = lifecycle::process() {
        process.emit(event);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_ranges_make_room_for_new_ones() {
        let (started, mut stack, last) = (StartedRanges::new(), Vec::new(), MAX_OPEN as u64);
        for id in 0..=last {
            started.insert(id, OpenRange::new(String::new()));
            push(&mut stack, id);
        }
        assert_eq!([0, 1, last].map(|id| started.remove(id).is_some()), [false, true, true]);
        assert_eq!((stack.len(), stack.last()), (MAX_OPEN / 2 + 1, Some(&last)));
    }

    #[test]
    fn a_lock_whose_holder_is_lost_is_not_awaited_for_ever() {
        let started = StartedRanges::new();
        std::mem::forget(started.0.lock());
        started.insert(1, OpenRange::new(String::new()));
        assert!(started.remove(1).is_none());
    }
}
