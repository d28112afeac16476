//! Virtual memory: ranges of addresses that are reserved first, and given memory later.

use crate::{Device, Object, Result, ur};

/// Device memory that has no address until it is mapped. It lasts for as long as it is mapped.
pub trait Physical: Object {}

/// A context's virtual memory. Addresses and sizes are multiples of the granularity, and an access is one of
/// `UR_VIRTUAL_MEM_ACCESS_FLAG_*`.
pub trait VirtualMemory: Send + Sync {
    /// Answers a `UR_VIRTUAL_MEM_GRANULARITY_INFO_*`.
    fn granularity(&self, device: &dyn Device, query: ur::ur_virtual_mem_granularity_info_t)
    -> Result<usize>;

    /// Reserves a range, at `hint` if that is possible and not zero, and returns its start.
    fn reserve(&self, hint: usize, size: usize) -> Result<usize>;

    /// Ends a reservation that has no mapping left.
    fn unreserve(&self, start: usize, size: usize) -> Result<()>;

    /// Allocates memory for mappings.
    fn create_physical(&self, device: &dyn Device, size: usize) -> Result<Box<dyn Physical>>;

    /// Puts `memory`, from `offset` on, behind a part of a reservation.
    fn map(&self, start: usize, size: usize, memory: &dyn Physical, offset: usize, access: u32)
    -> Result<()>;

    /// Ends the mappings of a range.
    ///
    /// # Safety
    /// No pending command may use the range.
    unsafe fn unmap(&self, start: usize, size: usize) -> Result<()>;

    /// Changes what devices may do with a mapped range.
    fn set_access(&self, start: usize, size: usize, access: u32) -> Result<()>;

    /// What devices may do at a mapped address.
    fn access(&self, address: usize) -> Result<u32>;
}
