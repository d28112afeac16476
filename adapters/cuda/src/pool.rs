//! The driver's pools, for allocation in a stream's order.

use crate::scope::Scope;
use offtrace_api::cuda::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Error, Object, Result, defer, ur};
use std::sync::Arc;

pub struct Pool {
    scope: Arc<Scope>,
    handle: Handle,
}

impl Pool {
    pub fn new(scope: &Arc<Scope>, limit: usize) -> Result<Pool> {
        if scope.device.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? == 0 {
            return Err(Error::unsupported("pools on this device"));
        }
        let properties = CUmemPoolProps {
            allocType: CU_MEM_ALLOCATION_TYPE_PINNED,
            location: scope.device.location(),
            maxSize: limit,
            ..CUmemPoolProps::zeroed()
        };
        // SAFETY: the properties outlive the call.
        let handle =
            unsafe { scope.get(|out| cuMemPoolCreate { pool: out, poolProps: Ptr::new(&properties) }) }?;
        Ok(Pool { scope: scope.clone(), handle })
    }

    /// Allocates on a live stream, with the context current.
    pub unsafe fn allocate(&self, bytesize: usize, stream: Handle) -> Result<usize> {
        let allocate =
            |out| cuMemAllocFromPoolAsync { dptr: out, bytesize, pool: self.handle, hStream: stream };
        // SAFETY: the caller's promise.
        unsafe { self.scope.driver().get(allocate) }.map(|address| address as usize)
    }
}

fn attribute(query: ur::ur_usm_pool_info_t) -> Result<CUmemPool_attribute> {
    match query {
        ur::UR_USM_POOL_INFO_RELEASE_THRESHOLD_EXP => Ok(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD),
        ur::UR_USM_POOL_INFO_RESERVED_CURRENT_EXP => Ok(CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
        ur::UR_USM_POOL_INFO_RESERVED_HIGH_EXP => Ok(CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH),
        ur::UR_USM_POOL_INFO_USED_CURRENT_EXP => Ok(CU_MEMPOOL_ATTR_USED_MEM_CURRENT),
        ur::UR_USM_POOL_INFO_USED_HIGH_EXP => Ok(CU_MEMPOOL_ATTR_USED_MEM_HIGH),
        _ => Err(Error::unknown_query(query)),
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        // SAFETY: the pool is ours. The driver keeps it until its last allocation is freed.
        defer(
            self.scope
                .release(|| unsafe { self.scope.driver().call(cuMemPoolDestroy { pool: self.handle }) }),
        );
    }
}

impl Object for Pool {}

impl hal::Pool for Pool {
    fn size(&self, query: ur::ur_usm_pool_info_t) -> Result<usize> {
        let attr = attribute(query)?;
        // SAFETY: each of these attributes has 64 bits.
        unsafe {
            self.scope.get(|out: Ptr<usize>| cuMemPoolGetAttribute {
                pool: self.handle,
                attr,
                value: out.cast(),
            })
        }
    }

    fn set_size(&self, query: ur::ur_usm_pool_info_t, bytes: usize) -> Result<()> {
        let attr = attribute(query)?;
        // SAFETY: as in `size`.
        unsafe {
            self.scope.call(cuMemPoolSetAttribute { pool: self.handle, attr, value: Ptr::new(&bytes).cast() })
        }
    }

    fn trim(&self, keep: usize) -> Result<()> {
        // SAFETY: the pool is alive.
        unsafe { self.scope.call(cuMemPoolTrimTo { pool: self.handle, minBytesToKeep: keep }) }
    }
}
