//! Virtual memory. A mapping is open to its memory's device, and to each device of the context that can reach it.

use crate::device::Device;
use crate::driver::both;
use crate::scope::{Scope, Scopes};
use offtrace_api::Ptr;
use offtrace_api::cuda::*;
use offtrace_hal::{self as hal, Error, Object, Result, defer, downcast, ur};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

/// UR's access flags with the driver's, from the most access to the least.
const ACCESSES: [(u32, CUmemAccess_flags); 3] = [
    (ur::UR_VIRTUAL_MEM_ACCESS_FLAG_READ_WRITE, CU_MEM_ACCESS_FLAGS_PROT_READWRITE),
    (ur::UR_VIRTUAL_MEM_ACCESS_FLAG_READ_ONLY, CU_MEM_ACCESS_FLAGS_PROT_READ),
    (ur::UR_VIRTUAL_MEM_ACCESS_FLAG_NONE, CU_MEM_ACCESS_FLAGS_PROT_NONE),
];

pub struct VirtualMemory {
    scopes: Arc<Scopes>,
    /// The size of each mapping and the scope of its memory, by its start.
    mappings: Mutex<BTreeMap<usize, (usize, Arc<Scope>)>>,
}

struct Physical {
    scope: Arc<Scope>,
    handle: CUmemGenericAllocationHandle,
}

impl Object for Physical {}
impl hal::Physical for Physical {}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: the reference is ours; each mapping has its own.
        defer(
            self.scope.release(|| unsafe { self.scope.driver().call(cuMemRelease { handle: self.handle }) }),
        );
    }
}

fn properties(device: &Device) -> CUmemAllocationProp {
    let type_ = CU_MEM_ALLOCATION_TYPE_PINNED;
    CUmemAllocationProp { type_, location: device.location(), ..CUmemAllocationProp::zeroed() }
}

impl VirtualMemory {
    pub fn new(scopes: &Arc<Scopes>) -> VirtualMemory {
        VirtualMemory { scopes: scopes.clone(), mappings: Mutex::default() }
    }

    /// The scope of the memory that is mapped at `address`.
    fn owner(&self, address: usize) -> Result<Arc<Scope>> {
        let mappings = self.mappings.lock();
        let mapping =
            mappings.range(..=address).next_back().filter(|(start, (size, _))| address - **start < *size);
        let unmapped =
            || Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, format!("nothing is mapped at {address:#x}"));
        mapping.map(|(_, (_, scope))| scope.clone()).ok_or_else(unmapped)
    }

    fn open(&self, owner: &Scope, start: usize, size: usize, access: u32) -> Result<()> {
        let flags = ACCESSES
            .iter()
            .find(|row| access & row.0 != 0)
            .map_or(CU_MEM_ACCESS_FLAGS_PROT_NONE, |row| row.1);
        let mut list = Vec::new();
        for device in self.scopes.devices() {
            list.extend(
                device
                    .reaches(&owner.device)?
                    .then(|| CUmemAccessDesc { location: device.location(), flags }),
            );
        }
        // SAFETY: the list outlives the call.
        unsafe {
            owner.call(cuMemSetAccess {
                ptr: start as u64,
                size,
                desc: Ptr::new(list.as_ptr()),
                count: list.len(),
            })
        }
    }
}

impl hal::VirtualMemory for VirtualMemory {
    fn granularity(&self, device: &dyn hal::Device, query: u32) -> Result<usize> {
        let option = match query {
            ur::UR_VIRTUAL_MEM_GRANULARITY_INFO_MINIMUM => CU_MEM_ALLOC_GRANULARITY_MINIMUM,
            ur::UR_VIRTUAL_MEM_GRANULARITY_INFO_RECOMMENDED => CU_MEM_ALLOC_GRANULARITY_RECOMMENDED,
            _ => return Err(Error::unknown_query(query)),
        };
        let (scope, properties) = (self.scopes.any()?, properties(crate::device::of(device)?));
        // SAFETY: the properties outlive the call.
        unsafe {
            scope.get(|out| cuMemGetAllocationGranularity {
                granularity: out,
                prop: Ptr::new(&properties),
                option,
            })
        }
    }

    fn reserve(&self, hint: usize, size: usize) -> Result<usize> {
        let reserve = |out| cuMemAddressReserve { ptr: out, size, alignment: 0, addr: hint as u64, flags: 0 };
        // SAFETY: the call takes only numbers and its output.
        unsafe { self.scopes.any()?.get(reserve) }.map(|start| start as usize)
    }

    fn unreserve(&self, start: usize, size: usize) -> Result<()> {
        let scope = self.scopes.any()?;
        // SAFETY: the call takes only numbers, which the driver checks.
        scope.release(|| unsafe { scope.driver().call(cuMemAddressFree { ptr: start as u64, size }) })
    }

    fn create_physical(&self, device: &dyn hal::Device, size: usize) -> Result<Box<dyn hal::Physical>> {
        let scope = self.scopes.of(device)?.clone();
        let properties = properties(&scope.device);
        // SAFETY: the properties outlive the call.
        let handle = unsafe {
            scope.get(|out| cuMemCreate { handle: out, size, prop: Ptr::new(&properties), flags: 0 })
        }?;
        Ok(Box::new(Physical { scope, handle }))
    }

    fn map(
        &self,
        start: usize,
        size: usize,
        memory: &dyn hal::Physical,
        offset: usize,
        access: u32,
    ) -> Result<()> {
        let (Physical { scope, handle }, ptr) = (downcast(memory)?, start as u64);
        // SAFETY: the memory is alive, and a mapping that can't be opened has no user.
        scope.enter(|| unsafe {
            scope.driver().call(cuMemMap { ptr, size, offset, handle: *handle, flags: 0 })?;
            self.open(scope, start, size, access)
                .or_else(|error| both(Err(error), scope.driver().call(cuMemUnmap { ptr, size })))
        })?;
        self.mappings.lock().insert(start, (size, scope.clone()));
        Ok(())
    }

    unsafe fn unmap(&self, start: usize, size: usize) -> Result<()> {
        let scope = self.owner(start)?;
        // SAFETY: the caller's promise.
        scope.release(|| unsafe { scope.driver().call(cuMemUnmap { ptr: start as u64, size }) })?;
        self.mappings.lock().extract_if(start..start.saturating_add(size), |_, _| true).for_each(drop);
        Ok(())
    }

    fn set_access(&self, start: usize, size: usize, access: u32) -> Result<()> {
        self.open(&*self.owner(start)?, start, size, access)
    }

    fn access(&self, address: usize) -> Result<u32> {
        let scope = self.owner(address)?;
        let location = scope.device.location();
        // SAFETY: the location outlives the call.
        let flags = unsafe {
            scope.get(|out| cuMemGetAccess { flags: out, location: Ptr::new(&location), ptr: address as u64 })
        }?;
        Ok(ACCESSES.iter().find(|row| u64::from(row.1) == flags).map_or(0, |row| row.0))
    }
}
