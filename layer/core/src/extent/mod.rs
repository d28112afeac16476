//! Where the program's own block of memory ends: a heap block, a variable, a stack frame or a mapping.
//!
//! An answer is a proof, never a likeness: data can look like any allocator's header. Proofs are slow, so a cheap
//! look comes first, and each kind of slow look has a [`Credit`].

mod credit;
mod glibc;
mod mappings;
mod neighbours;
mod stack;
mod variables;

use crate::query::{host, maps};
use credit::Credit;
use parking_lot::Mutex;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// Beside a transfer of this size, a system call costs nothing.
const LARGE_BYTES: u64 = 64 << 10;
/// A smaller range is looked at this many times in a row, and then once in `REPEATS_SKIPPED`.
const REPEATS_CHECKED: u64 = 8;
const REPEATS_SKIPPED: u64 = 256;
const REPEAT_BITS: u32 = 9;
/// How many blocks are remembered, so that a pointer into the middle of one needs no search.
const MAX_KNOWN: usize = 16;
/// What reading the list of mappings costs, in reads of memory.
const COST_OF_MAPS: u64 = 64;

/// What kind of block an [`Extent`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A block of `malloc`'s, with the slack at its end.
    HeapBlock,
    /// Memory in which the allocator has a free block, where the extent ends. The program's own block ends there
    /// or earlier.
    BeforeFreeBlock,
    /// A global or static variable, with its symbol.
    Variable(String),
    /// The frame of a function on the calling thread's stack.
    StackFrame,
    /// A mapping, after which lies nothing or a loaded library.
    Mapping,
    /// A mapping, after which the host may not read. A handler of the program's could still allow that.
    Readable,
}

/// One block of the program's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// The block's addresses.
    pub addresses: Range<u64>,
    /// What the block is.
    pub kind: Kind,
}

/// Finds the blocks that ranges of addresses overrun.
pub struct Extents {
    /// By a hash of a range: the rest of that hash, and how often the range has been asked about.
    repeats: Box<[AtomicU64]>,
    search: Mutex<Search>,
}

struct Search {
    heap: glibc::Heap,
    variables: variables::Variables,
    /// The blocks that the latest ranges lay in, newest first. They may be gone, and are only hints.
    known: VecDeque<Extent>,
    /// For proving an overrun that a hint suggests, in reads of memory.
    proofs: Credit,
    /// For searches with no hint, in reads of memory.
    searches: Credit,
    unwinds: Credit,
    /// For asking an allocator without headers for blocks, in KiB.
    probes: Credit,
}

impl Default for Extents {
    fn default() -> Extents {
        let search = Search {
            heap: glibc::Heap::default(),
            variables: variables::Variables::default(),
            known: VecDeque::with_capacity(MAX_KNOWN),
            proofs: Credit::new(1 << 16, 16),
            searches: Credit::new(1 << 12, 64),
            unwinds: Credit::new(256, 256),
            probes: Credit::new(1 << 16, 1),
        };
        let repeats = std::iter::repeat_with(AtomicU64::default).take(1 << REPEAT_BITS).collect();
        Extents { repeats, search: Mutex::new(search) }
    }
}

impl Extents {
    /// The block in which `bytes` start, if they are certain to run past its end.
    #[inline]
    pub fn overrun_by(&self, bytes: Range<u64>) -> Option<Extent> {
        let hash = (bytes.start ^ bytes.end.rotate_left(32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let (entry, tag) = (&self.repeats[(hash >> (64 - REPEAT_BITS)) as usize], hash & !0xffff);
        let seen = entry.load(Ordering::Relaxed);
        let count = if seen & !0xffff == tag { seen & 0xffff } else { 0 };
        entry.store(tag | ((count + 1) & 0xffff), Ordering::Relaxed);
        let is_repeat = count >= REPEATS_CHECKED && !count.is_multiple_of(REPEATS_SKIPPED);
        if bytes.is_empty() || (is_repeat && bytes.end - bytes.start < LARGE_BYTES) {
            return None;
        }
        let overrun = self.search.lock().overrun_by(&bytes)?;
        entry.store(0, Ordering::Relaxed);
        Some(overrun)
    }
}

impl Search {
    #[inline(never)]
    fn overrun_by(&mut self, bytes: &Range<u64>) -> Option<Extent> {
        [&mut self.proofs, &mut self.searches, &mut self.unwinds, &mut self.probes]
            .into_iter()
            .for_each(Credit::earn);
        let is_overrun = |extent: &Extent| extent.addresses.end < bytes.end;
        if host::is_on_own_stack(bytes.start) {
            return self.unwinds.spend(1).then(|| stack::frame_at(bytes.start))?.filter(is_overrun);
        }
        let seeming = glibc::seeming_block_at(bytes.start);
        if let Some(block) = seeming.clone().filter(|block| !is_overrun(block)) {
            self.remember(block);
            return None;
        }
        if !host::has_headers()
            && let Some(extent) = neighbours::free_block_in(bytes, &mut self.probes)
        {
            return Some(extent);
        }
        let known = self.known.iter().find(|known| known.addresses.contains(&bytes.start));
        // A header that lies inside a known block is data, unless that block is gone.
        let refutes = |known: &Extent| glibc::seeming_block_at(known.addresses.start).as_ref() == Some(known);
        if known.is_some_and(|known| !is_overrun(known) && (seeming.is_none() || refutes(known))) {
            return None;
        }
        let ends_unreadable = || bytes.end - bytes.start >= host::PAGE && !host::is_readable(bytes.end - 1);
        let is_suspect = seeming.is_some() || known.is_some() || ends_unreadable();
        let mut credit = if is_suspect { self.proofs } else { self.searches };
        let extent = self
            .find(bytes, seeming.as_ref(), &mut credit)
            // Another thread may have changed the heap during the search, so an overrun must be found twice.
            .filter(|found| {
                !is_overrun(found) || self.find(bytes, seeming.as_ref(), &mut credit).as_ref() == Some(found)
            });
        if extent.as_ref().is_some_and(is_overrun) {
            return extent;
        }
        *if is_suspect { &mut self.proofs } else { &mut self.searches } = credit;
        self.remember(extent?);
        None
    }

    /// The smallest block that is proven to hold the first of `bytes`.
    fn find(&mut self, bytes: &Range<u64>, seeming: Option<&Extent>, credit: &mut Credit) -> Option<Extent> {
        if !credit.spend(2) {
            return None;
        }
        if let Some(arena) = self.heap.arena_at(bytes.start) {
            return glibc::block_in_arena(arena, bytes.start, credit);
        }
        if let Some(variable) = self.variables.at(bytes.start) {
            return Some(variable);
        }
        if !credit.spend(COST_OF_MAPS) || !host::is_readable(bytes.start) {
            return None;
        }
        let all = maps::all();
        let first = all.iter().position(|mapped| mapped.addresses.contains(&bytes.start))?;
        glibc::mapped_block_in(&all[first], bytes.start, seeming, credit)
            .or_else(|| mappings::extent(&all[first..], bytes))
    }

    fn remember(&mut self, extent: Extent) {
        if self.known.front() != Some(&extent) {
            let Range { start, end } = extent.addresses;
            self.known.retain(|old| old.addresses.end <= start || end <= old.addresses.start);
            self.known.truncate(MAX_KNOWN - 1);
            self.known.push_front(extent);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Allocates and frees blocks that are full of headers, and asks about ranges in them. Returns how many of the
    /// ranges that end past a block were found.
    fn churn(extents: &Extents, mut seed: u64) -> usize {
        let mut random = |below: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % below
        };
        let (mut blocks, mut found) = (vec![Vec::new(); 32], 0);
        for round in 0..1000 {
            let most = [64, 4096, 40_000][round % 3];
            let block = &mut blocks[random(32) as usize];
            *block = vec![0x21 + 16 * random(4); 8 + random(most) as usize];
            let (start, size) =
                (std::hint::black_box(&*block).as_ptr().addr() as u64, 8 * block.len() as u64);
            let offset = 16 * random(size / 16);
            assert_eq!(extents.overrun_by(start + offset..start + size), None);
            assert_eq!(extents.overrun_by(start..start + size), None);
            if round % 50 == 0 {
                let overrun = extents.overrun_by(start..start + size + host::PAGE + 32);
                found += usize::from(overrun.is_some_and(|extent| extent.addresses.start == start));
            }
        }
        found
    }

    #[test]
    fn no_range_inside_a_block_is_an_overrun_while_threads_change_the_heap() {
        let extents = &Extents::default();
        let found = std::thread::scope(|scope| {
            [1, 2, 3]
                .map(|seed| scope.spawn(move || churn(extents, seed)))
                .map(|thread| thread.join().unwrap())
        });
        assert!(found.iter().all(|&found| found >= 10), "{found:?} of 20");
    }
}
