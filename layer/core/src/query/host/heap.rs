//! Recognises the blocks of glibc's `malloc` by their headers, and tells whether a block has been freed.

use super::memory::{PAGE, Unreadable, words};

/// A block that glibc's `malloc` has handed out, known by the size word before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapBlock {
    address: u64,
    /// The block's size, with its header.
    size: u64,
}

impl HeapBlock {
    const PREVIOUS_IN_USE: u64 = 1;
    const OWN_MAPPING: u64 = 2;
    const FLAGS: u64 = 7;
    /// Ordinary data too often looks like the header of a smaller block.
    const MIN_LENGTH: u64 = 16;
    /// How many headers are read in search of free space.
    const MAX_WALK: u32 = 64;
    /// How many sound headers must follow a free block.
    const WITNESSES: u32 = 4;

    /// The block that `malloc(length)` would be at `address`, if that is what lies there.
    pub fn of(address: u64, length: u64) -> Option<HeapBlock> {
        if length < Self::MIN_LENGTH {
            return None;
        }
        HeapBlock::at(address).filter(|block| (8..48).contains(&block.size.wrapping_sub(length)))
    }

    fn at(address: u64) -> Option<HeapBlock> {
        if !address.is_multiple_of(16) || !has_headers() {
            return None;
        }
        let [header, _, second] = words(address.checked_sub(8)?).ok()?;
        let size = header & !Self::FLAGS;
        if size < 32 || !size.is_multiple_of(16) || Some(second) == cache_mark() {
            return None;
        }
        let is_used = match header & Self::OWN_MAPPING {
            0 => words::<1>(address.checked_add(size - 8)?).ok()?[0] & Self::PREVIOUS_IN_USE != 0,
            _ => address % PAGE == 16 && size.is_multiple_of(PAGE),
        };
        is_used.then_some(HeapBlock { address, size })
    }

    /// Whether the block has been freed since it was found. The middle of an array can look like a block, and
    /// then stop looking like one, so a changed header alone proves nothing.
    pub fn is_freed(&self) -> bool {
        if HeapBlock::at(self.address) == Some(*self) {
            return false;
        }
        match words::<3>(self.address - 8) {
            Ok(_) => is_cached_block(self.address) || self.precedes_free_space(),
            Err(unreadable) => unreadable == Unreadable::Unmapped,
        }
    }

    /// Whether the headers from the block's on form a heap with free space in it: a free block, which has
    /// its size at both ends and more headers after it, or the top of the heap.
    fn precedes_free_space(&self) -> bool {
        let (mut chunk, mut proof_ends) = (self.address - 16, None);
        for step in 0..Self::MAX_WALK {
            let Ok([previous_size, header]) = words(chunk) else { return false };
            let size = header & !Self::FLAGS;
            if size < 32 || !size.is_multiple_of(16) || header & Self::OWN_MAPPING != 0 {
                return false;
            }
            if step > 0 && header & Self::PREVIOUS_IN_USE == 0 {
                let start = words(chunk.wrapping_sub(previous_size).wrapping_add(8));
                if !previous_size.is_multiple_of(16) || start != Ok([previous_size | Self::PREVIOUS_IN_USE]) {
                    return false;
                }
                proof_ends.get_or_insert(step + Self::WITNESSES);
            }
            chunk = chunk.saturating_add(size);
            let is_top =
                chunk.is_multiple_of(PAGE) && words::<2>(chunk).ok().is_none_or(|next| next == [0; 2]);
            if proof_ends == Some(step) || (is_top && (proof_ends.is_some() || size > self.size)) {
                return true;
            }
        }
        false
    }

    /// Takes a freed block off the heap for good, if the allocator hands it out next, so that a device's
    /// late write to it damages nothing.
    pub fn quarantine(&self) {
        // SAFETY: the block is never used, and freed only if it is another one.
        unsafe {
            let block = std::hint::black_box(libc::malloc(self.size as usize - 8));
            if block.addr() as u64 != self.address {
                libc::free(block);
            }
        }
    }
}

/// Whether `malloc` is glibc's, which puts a header before each block. Other allocators put blocks side by
/// side.
pub fn has_headers() -> bool {
    static HAS_HEADERS: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    let has_header = |length: usize| {
        let block = std::hint::black_box(Vec::<u8>::with_capacity(length));
        let header = words::<1>(block.as_ptr().addr() as u64 - 8);
        header
            .is_ok_and(|[header]| (8..48).contains(&(header & !HeapBlock::FLAGS).wrapping_sub(length as u64)))
    };
    *HAS_HEADERS.get_or_init(|| has_header(200) && has_header(1000))
}

/// The word by which the allocator marks the small blocks in its per-thread caches.
fn cache_mark() -> Option<u64> {
    static MARK: std::sync::OnceLock<Option<u64>> = std::sync::OnceLock::new();
    *MARK.get_or_init(|| {
        let probe = || {
            let block = std::hint::black_box(Box::new([0u64; 100]));
            let address = (&raw const *block).addr() as u64;
            drop(block);
            words::<2>(address).ok().map(|[_, mark]| mark)
        };
        probe().filter(|&mark| mark != 0)
    })
}

/// Whether `address` is the start of a small block that lies freed in one of `malloc`'s per-thread caches.
pub fn is_cached_block(address: u64) -> bool {
    has_headers() && words(address).is_ok_and(|[_, second]| Some(second) == cache_mark())
}

/// Whether `address` looks like the start of a block that `malloc` has handed out.
pub fn is_heap_block(address: u64) -> bool {
    HeapBlock::at(address).is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_that_look_like_a_header_are_never_a_freed_block() {
        let mut numbers = vec![0u64; 4096];
        let (start, mut seed, mut lookalikes) = (numbers.as_ptr().addr() as u64, 1u64, 0);
        let mut scramble = |numbers: &mut [u64]| {
            for number in numbers.iter_mut() {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                *number = (seed >> 33) % 400;
            }
            std::hint::black_box(numbers);
        };
        for _ in 0..20 {
            scramble(&mut numbers);
            let blocks: Vec<_> = (1..1900).filter_map(|at| HeapBlock::of(start + 16 * at, 256)).collect();
            scramble(&mut numbers);
            assert!(!blocks.iter().any(HeapBlock::is_freed));
            lookalikes += blocks.len();
        }
        assert!(lookalikes > 100);
    }

    #[test]
    fn a_heap_block_is_known_until_it_is_freed() {
        for length in [200, 4096, 50_000] {
            let bytes = std::hint::black_box(vec![1u8; length]);
            let start = bytes.as_ptr().addr() as u64;
            let block = HeapBlock::of(start, length as u64).unwrap();
            assert_eq!(HeapBlock::of(start + 16, length as u64 - 16), None);
            assert!(!block.is_freed());
            drop(bytes);
            assert!(block.is_freed(), "{length}");
        }
    }
}
