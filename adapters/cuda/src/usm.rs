//! Unified shared memory: device, pinned and managed allocations.

use crate::scope::{Scope, Scopes};
use offtrace_api::Ptr;
use offtrace_api::cuda::*;
use offtrace_hal::{Allocation, Error, Result, UsmKind, ur};
use parking_lot::Mutex;
use std::collections::HashMap;

/// Every allocation of the driver is aligned to this.
const NATIVE_ALIGNMENT: usize = 256;

/// A context's allocations.
#[derive(Default)]
pub struct Usm {
    /// For each allocation that was padded to a larger alignment: the driver's address, by aligned address.
    padded: Mutex<HashMap<usize, usize>>,
}

impl Usm {
    pub fn allocate(&self, scope: &Scope, kind: UsmKind, size: usize, align: usize) -> Result<usize> {
        let too_large = || {
            Error::new(
                ur::UR_RESULT_ERROR_INVALID_USM_SIZE,
                format!("{size} bytes can't be aligned to {align}"),
            )
        };
        let bytesize = size.checked_add(align.saturating_sub(NATIVE_ALIGNMENT)).ok_or_else(too_large)?;
        let native = allocate(scope, kind, bytesize)?;
        let address = native.next_multiple_of(align.max(1));
        if address != native {
            self.padded.lock().insert(address, native);
        } else {
            // A free that reported a failure may still have taken effect, and left an entry for this address.
            self.padded.lock().remove(&address);
        }
        Ok(address)
    }

    /// Frees a live allocation, once the context's commands have ended.
    pub unsafe fn free(&self, scopes: &Scopes, allocation: &Allocation) -> Result<()> {
        let scope =
            allocation.native_device.map_or_else(|| scopes.any(), |device| scopes.numbered(device as i32))?;
        scopes.finish_others(scope);
        // Remove the entry before the free, since another thread can be given the same address at once.
        let native = self.padded.lock().remove(&allocation.base);
        // SAFETY: the caller's promise.
        unsafe { free(scope, allocation.kind, native.unwrap_or(allocation.base)) }
            .inspect_err(|_| self.padded.lock().extend(native.map(|native| (allocation.base, native))))
    }
}

/// Allocates with the driver's own alignment.
pub fn allocate(scope: &Scope, kind: UsmKind, bytesize: usize) -> Result<usize> {
    let pinning = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    // SAFETY: each call takes only numbers and its output, which is an address.
    unsafe {
        match kind {
            UsmKind::Device => scope.get(|out: Ptr<usize>| cuMemAlloc_v2 { dptr: out.cast(), bytesize }),
            UsmKind::Shared => scope.get(|out: Ptr<usize>| cuMemAllocManaged {
                dptr: out.cast(),
                bytesize,
                flags: CU_MEM_ATTACH_GLOBAL,
            }),
            UsmKind::Host => {
                scope.get(|out: Ptr<usize>| cuMemHostAlloc { pp: out.cast(), bytesize, Flags: pinning })
            }
        }
    }
}

/// Frees what [`allocate`] returned, once the context's commands have ended.
pub unsafe fn free(scope: &Scope, kind: UsmKind, address: usize) -> Result<()> {
    // SAFETY: the caller promises a live allocation of this kind.
    unsafe {
        match kind {
            UsmKind::Host => {
                scope.free(cuMemFreeHost { p: Ptr::new(std::ptr::with_exposed_provenance(address)) })
            }
            UsmKind::Device | UsmKind::Shared => scope.free(cuMemFree_v2 { dptr: address as u64 }),
        }
    }
}

/// The allocation that holds `address`, whoever made it.
pub fn find(scope: &Scope, address: usize) -> Result<Option<Allocation>> {
    let mut attributes = [
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
        CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
        CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE,
    ];
    let (mut memory, mut managed, mut device, mut base, mut size) = (0u32, 0u32, 0i32, 0usize, 0usize);
    let mut places: [*mut u32; 5] = [
        &raw mut memory,
        &raw mut managed,
        (&raw mut device).cast(),
        (&raw mut base).cast(),
        (&raw mut size).cast(),
    ];
    // SAFETY: each output has its attribute's type. For an unknown address the driver writes zeros.
    unsafe {
        let (attributes, data) = (Ptr::new(attributes.as_mut_ptr()), Ptr::new(places.as_mut_ptr()).cast());
        scope.call(cuPointerGetAttributes { numAttributes: 5, attributes, data, ptr: address as u64 })?;
    }
    let kind = match memory {
        _ if managed != 0 => UsmKind::Shared,
        CU_MEMORYTYPE_DEVICE => UsmKind::Device,
        CU_MEMORYTYPE_HOST => UsmKind::Host,
        _ => return Ok(None),
    };
    Ok(Some(Allocation {
        base,
        size,
        kind,
        native_device: (kind != UsmKind::Host).then_some(device as usize),
    }))
}
