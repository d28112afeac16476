//! The commands of one stripe that the order has yet to take in. A lease has shown each of them to be without fault.
//!
//! No event stands for any of them, so no other work can come between two commands of one queue here. Of the commands that
//! use the same bytes in the same way, only the latest can matter to a race. A loop of launches therefore only overwrites
//! a few entries, and reaches the order when the host waits.

use super::Order;
use super::graph::REMEMBERED;
use crate::model::{Access, Command, Obj, Submitted};
use std::ops::Range;

/// A backlog is emptied when it has this many patterns.
const MAX_PATTERNS: usize = 64;

/// A command, and its number in the backlog.
#[derive(Clone, Copy)]
struct Entry {
    number: u64,
    submitted: Submitted,
}

/// The commands of one queue that the graph will remember: the first few, and then a ring of the latest.
struct Ends {
    queue: Obj,
    count: usize,
    entries: [Option<Entry>; 2 * REMEMBERED],
}

/// What some commands of one queue do to memory, and the latest of those commands.
struct Pattern {
    /// An index of `Backlog::ends`.
    queue: usize,
    /// Indices of `Backlog::accesses`.
    accesses: Range<usize>,
    has_hidden_pointers: bool,
    latest: Entry,
}

#[derive(Default)]
pub(super) struct Backlog {
    count: u64,
    ends: Vec<Ends>,
    patterns: Vec<Pattern>,
    /// A hash of each pattern, so that a search reads few cache lines.
    hashes: Vec<u32>,
    accesses: Vec<Access>,
}

fn object_of(access: &Access) -> usize {
    access.span.object.as_ref().map_or(0, |object| Obj::as_ptr(object).addr())
}

#[inline]
fn is_same(a: &Access, b: &Access) -> bool {
    (object_of(a), a.span.region, a.mode, a.is_certain) == (object_of(b), b.span.region, b.mode, b.is_certain)
}

#[inline]
fn hash(queue: usize, accesses: &[Access]) -> u32 {
    let add = |hash: u64, access: &Access| {
        (hash ^ object_of(access) as u64)
            .wrapping_add(access.span.region.start())
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
    };
    (accesses.iter().fold((queue as u64) << 32, add) >> 32) as u32
}

impl Backlog {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// Adds `command`. Returns whether the backlog is now full.
    #[inline(always)]
    pub fn push(&mut self, queue: &Obj, command: &Command, submitted: Submitted) -> bool {
        self.count += 1;
        let entry = Entry { number: self.count, submitted };
        let known = self.ends.iter().rposition(|ends| Obj::ptr_eq(&ends.queue, queue));
        let queue = known.unwrap_or_else(|| self.add_queue(queue));
        let ends = &mut self.ends[queue];
        ends.entries[ends.count.min(REMEMBERED + ends.count % REMEMBERED)] = Some(entry);
        ends.count += 1;

        let own = hash(queue, &command.accesses);
        let is_repeated = |pattern: &&mut Pattern| {
            let accesses = &self.accesses[pattern.accesses.clone()];
            (pattern.queue, pattern.has_hidden_pointers) == (queue, command.has_hidden_pointers)
                && accesses.len() == command.accesses.len()
                && accesses.iter().zip(&command.accesses).all(|(old, new)| is_same(old, new))
        };
        let alike = self.hashes.iter().zip(&mut self.patterns).filter(|(hash, _)| **hash == own);
        match alike.map(|(_, pattern)| pattern).find(is_repeated) {
            Some(pattern) => pattern.latest = entry,
            None => self.add_pattern(queue, command, own, &entry),
        }
        self.patterns.len() >= MAX_PATTERNS
    }

    #[inline(never)]
    fn add_queue(&mut self, queue: &Obj) -> usize {
        self.ends.push(Ends { queue: queue.clone(), count: 0, entries: [None; _] });
        self.ends.len() - 1
    }

    #[inline]
    fn add_pattern(&mut self, queue: usize, command: &Command, hash: u32, latest: &Entry) {
        let accesses = self.accesses.len()..self.accesses.len() + command.accesses.len();
        self.accesses.extend_from_slice(&command.accesses);
        self.hashes.push(hash);
        let has_hidden_pointers = command.has_hidden_pointers;
        self.patterns.push(Pattern { queue, accesses, has_hidden_pointers, latest: *latest });
    }

    /// Gives the commands that still matter to `order`, oldest first.
    pub fn empty_into(&mut self, order: &mut Order) {
        let mut commands = Vec::from_iter(self.patterns.iter().map(|it| (&it.latest, it.queue, Some(it))));
        for (queue, ends) in self.ends.iter().enumerate() {
            commands.extend(ends.entries.iter().flatten().map(|entry| (entry, queue, None)));
        }
        commands.sort_by_key(|(entry, ..)| entry.number);
        commands.dedup_by_key(|(entry, ..)| entry.number);
        for (entry, queue, pattern) in commands {
            let accesses = pattern.map_or(&[][..], |pattern| &self.accesses[pattern.accesses.clone()]);
            let has_hidden_pointers = pattern.is_some_and(|pattern| pattern.has_hidden_pointers);
            order.add_faultless(&self.ends[queue].queue, &entry.submitted, accesses, has_hidden_pointers);
        }
        self.count = 0;
        self.ends.clear();
        self.patterns.clear();
        self.hashes.clear();
        self.accesses.clear();
    }
}
