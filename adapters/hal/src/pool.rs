//! Pools of device memory, which a queue allocates from in its own order.

use crate::{Object, Result, ur};

/// A driver's pool, for [`crate::Work::Allocate`]. Memory that is left in it stays valid when it is dropped.
pub trait Pool: Object {
    /// Answers a `UR_USM_POOL_INFO_*_EXP` other than the maximum size, in bytes.
    fn size(&self, query: ur::ur_usm_pool_info_t) -> Result<usize>;

    /// Sets the release threshold, or resets a high-water mark.
    fn set_size(&self, query: ur::ur_usm_pool_info_t, bytes: usize) -> Result<()>;

    /// Gives unused memory back to the driver, down to `keep` bytes.
    fn trim(&self, keep: usize) -> Result<()>;
}
