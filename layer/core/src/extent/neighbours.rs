//! A bound on a block of any allocator: memory that `malloc` gives to us is no part of the program's block.
//!
//! Allocators without headers keep blocks of one size side by side, and hand them out in order. None of them can
//! safely be asked about an address that may lie inside a block, or in no block.

use super::credit::Credit;
use super::{Extent, Kind};
use std::ops::Range;

/// No larger block is asked for.
const MAX_BYTES: u64 = 4 << 20;
/// The sizes that are asked for, in 24ths of the range. A wrong element type or channel count gives such sizes.
const FRACTIONS: [u64; 8] = [3, 6, 8, 12, 16, 18, 21, 23];
const TRIES: usize = 4;
/// Blocks up to this size are cached when they are freed, and offered before any neighbour, so they get more tries.
const CACHED_BYTES: u64 = 64 << 10;
const CACHED_TRIES: usize = 16;
/// What one search costs at least, in KiB.
const MIN_COST: u64 = 64;

/// The start of `bytes`, up to the first free block that the heap offers among them.
pub fn free_block_in(bytes: &Range<u64>, credit: &mut Credit) -> Option<Extent> {
    let length = bytes.end - bytes.start;
    let sizes = FRACTIONS.map(|fraction| (length.saturating_mul(fraction) / 24).clamp(1, MAX_BYTES));
    if !credit.spend(MIN_COST.max(sizes.iter().sum::<u64>() >> 10)) {
        return None;
    }
    let first_offered = |size: u64| {
        let mut blocks = [const { Vec::<u8>::new() }; CACHED_TRIES];
        let tries = if size <= CACHED_BYTES { CACHED_TRIES } else { TRIES };
        let starts = blocks[..tries].iter_mut().filter_map(|block| {
            block.try_reserve_exact(size as usize).ok()?;
            Some(std::hint::black_box(block).as_ptr().addr() as u64)
        });
        starts.filter(|&start| bytes.start < start && start < bytes.end).min()
    };
    let end = sizes.into_iter().filter_map(first_offered).min()?;
    Some(Extent { addresses: bytes.start..end, kind: Kind::BeforeFreeBlock })
}
