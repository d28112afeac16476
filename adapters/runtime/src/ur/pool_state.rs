//! A pool of USM: the driver's own, or else blocks that the runtime keeps for reuse. `pool` has its entry points.

use super::handles::{Id, handled};
use offtrace_api::{Handle, ur};
use offtrace_hal::{self as hal, Allocation, Error, Result, UsmKind};
use parking_lot::Mutex;
use std::any::Any;
use std::sync::Arc;

pub struct Pool {
    pub id: Id,
    /// The driver's pool, which serves the allocations of device memory on a queue.
    pub native: Option<Box<dyn hal::Pool>>,
    pub flags: ur::ur_usm_pool_flags_t,
    /// The most bytes in use, or zero.
    pub limit: usize,
    pub books: Mutex<Books>,
    pub context: Handle,
    /// Keeps the context alive, unless the context holds this pool.
    pub _owner: Option<Arc<dyn Any + Send + Sync>>,
}
handled!(Pool, "pool", ur::UR_RESULT_ERROR_INVALID_ARGUMENT);

impl Pool {
    /// Whether the driver's pool serves allocations of `kind`. The [`Books`] count all other allocations.
    pub fn is_native_for(&self, kind: UsmKind) -> bool {
        self.native.is_some() && kind == UsmKind::Device
    }
}

/// A device's default pool, and the pool that its queues use when they are given none.
pub struct DevicePools {
    pub device: Handle,
    pub default: Arc<Pool>,
    pub current: std::sync::Weak<Pool>,
}

/// The bytes of a pool that the runtime serves, and its free blocks.
#[derive(Default)]
pub struct Books {
    /// The most bytes of free blocks to keep.
    pub threshold: usize,
    used: usize,
    spare_bytes: usize,
    /// The high-water marks of the bytes in use, and of all bytes.
    highs: [usize; 2],
    spare: Vec<Allocation>,
}

impl Books {
    /// Takes a free block that fits: it has `size` bytes, and fewer than twice as many.
    pub fn reuse(
        &mut self,
        kind: UsmKind,
        device: Option<usize>,
        size: usize,
        align: usize,
    ) -> Option<Allocation> {
        let fits = |block: &Allocation| {
            (block.kind, block.native_device) == (kind, device)
                && (size..size.saturating_mul(2)).contains(&block.size)
                && block.base.is_multiple_of(align.max(1))
        };
        let block = self.spare.swap_remove(self.spare.iter().rposition(fits)?);
        self.spare_bytes -= block.size;
        self.lend(block.size);
        Some(block)
    }

    pub fn lend(&mut self, bytes: usize) {
        self.used += bytes;
        self.highs = [self.highs[0].max(self.used), self.highs[1].max(self.used + self.spare_bytes)];
    }

    /// Takes a block back. Returns false if the pool has no room, so that the block must be freed.
    pub fn take_back(&mut self, block: Allocation) -> bool {
        /// A reuse searches all free blocks.
        const MAX_BLOCKS: usize = 1024;
        self.used = self.used.saturating_sub(block.size);
        let has_room = self.spare.len() < MAX_BLOCKS && self.spare_bytes + block.size <= self.threshold;
        if has_room {
            self.spare_bytes += block.size;
            self.spare.push(block);
        }
        has_room
    }

    /// Takes free blocks away until the pool has at most `keep` bytes.
    pub fn trim(&mut self, keep: usize) -> Vec<Allocation> {
        let mut excess = Vec::new();
        while self.used + self.spare_bytes > keep
            && let Some(block) = self.spare.pop()
        {
            self.spare_bytes -= block.size;
            excess.push(block);
        }
        excess
    }

    pub fn size(&self, query: ur::ur_usm_pool_info_t) -> Result<usize> {
        match query {
            ur::UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => Ok(self.threshold),
            ur::UR_USM_POOL_INFO_USED_CURRENT_EXP => Ok(self.used),
            ur::UR_USM_POOL_INFO_USED_HIGH_EXP => Ok(self.highs[0]),
            ur::UR_USM_POOL_INFO_RESERVED_CURRENT_EXP => Ok(self.used + self.spare_bytes),
            ur::UR_USM_POOL_INFO_RESERVED_HIGH_EXP => Ok(self.highs[1]),
            _ => Err(Error::unknown_query(query)),
        }
    }

    pub fn set_size(&mut self, query: ur::ur_usm_pool_info_t, bytes: usize) -> Result<()> {
        match query {
            ur::UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => self.threshold = bytes,
            ur::UR_USM_POOL_INFO_USED_HIGH_EXP => self.highs[0] = self.used,
            ur::UR_USM_POOL_INFO_RESERVED_HIGH_EXP => self.highs[1] = self.used + self.spare_bytes,
            _ => return Err(Error::unknown_query(query)),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_kept_below_the_threshold_and_reused_only_where_it_fits() {
        let block = |base, size| Allocation { base, size, kind: UsmKind::Host, native_device: None };
        let mut books = Books { threshold: 100, ..Books::default() };
        books.lend(160);
        assert_eq!([books.take_back(block(64, 80)), books.take_back(block(256, 80))], [true, false]);
        let mut reuse = |kind, size, align| books.reuse(kind, None, size, align);
        let misfits =
            [reuse(UsmKind::Shared, 80, 0), reuse(UsmKind::Host, 40, 0), reuse(UsmKind::Host, 80, 128)];
        assert_eq!((misfits, reuse(UsmKind::Host, 41, 64)), ([None; 3], Some(block(64, 80))));
        let sizes = [ur::UR_USM_POOL_INFO_USED_CURRENT_EXP, ur::UR_USM_POOL_INFO_USED_HIGH_EXP];
        assert_eq!(sizes.map(|query| books.size(query)), [Ok(80), Ok(160)]);
    }
}
