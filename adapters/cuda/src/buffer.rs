//! Buffers: device memory, mapped by copying to and from the host. In a context of several devices they are
//! managed memory, which the driver moves to the device that uses it.

use crate::scope::{Scope, Scopes};
use crate::usm;
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_hal::{self as hal, Error, Object, Ownership, Result, UsmKind, defer, ur};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};

/// A buffer or a sub-buffer.
pub struct Buffer {
    storage: Arc<Storage>,
    offset: usize,
    size: usize,
}

/// A range that the host has mapped.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub host: u64,
    pub device: u64,
    pub size: usize,
    pub written: bool,
}

struct Storage {
    scopes: Arc<Scopes>,
    /// The scope that allocates and frees the memory.
    scope: Arc<Scope>,
    address: u64,
    size: usize,
    ownership: Ownership,
    /// The program's host pointer, if the program asked for mappings to use that memory.
    given: Option<usize>,
    /// Without `given`, mappings use this pinned memory of `size` bytes, allocated at the first map.
    pinned: OnceLock<usize>,
    mappings: Mutex<Vec<Mapping>>,
}

impl Buffer {
    /// # Safety
    /// As for `hal::Context::create_buffer`.
    pub unsafe fn new(
        scopes: &Arc<Scopes>,
        flags: ur::ur_mem_flags_t,
        size: usize,
        host: *mut u8,
    ) -> Result<Buffer> {
        let given = (flags & ur::UR_MEM_FLAG_USE_HOST_POINTER != 0).then(|| host.expose_provenance());
        let (scope, kind) =
            (scopes.any()?, if scopes.has_several() { UsmKind::Shared } else { UsmKind::Device });
        let address = usm::allocate(scope, kind, size)? as u64;
        let buffer = Buffer::whole((scopes, scope), address, size, Ownership::Owned, given);
        if !host.is_null() {
            // SAFETY: the caller's promise.
            scope.enter(|| unsafe {
                scope.driver().call(cuda::cuMemcpyHtoD_v2 {
                    dstDevice: address,
                    srcHost: Ptr::new(host.cast()),
                    ByteCount: size,
                })?;
                // A copy from pageable memory returns before the device has the data.
                scope.driver().call(cuda::cuStreamSynchronize { hStream: Handle::NULL })
            })?;
        }
        Ok(buffer)
    }

    /// A buffer from `address` to the end of its allocation.
    pub fn imported(scopes: &Arc<Scopes>, address: u64, ownership: Ownership) -> Result<Buffer> {
        let (scope, mut base) = (scopes.any()?, 0);
        // SAFETY: both outputs outlive the call.
        let size = unsafe {
            scope.get(|out| cuda::cuMemGetAddressRange_v2 {
                pbase: Ptr::new(&raw mut base),
                psize: out,
                dptr: address,
            })
        }?;
        Ok(Buffer::whole((scopes, scope), address, size - (address - base) as usize, ownership, None))
    }

    fn whole(
        (scopes, scope): (&Arc<Scopes>, &Arc<Scope>),
        address: u64,
        size: usize,
        ownership: Ownership,
        given: Option<usize>,
    ) -> Buffer {
        let (pinned, mappings) = Default::default();
        let (scopes, scope) = (scopes.clone(), scope.clone());
        let storage = Storage { scopes, scope, address, size, ownership, given, pinned, mappings };
        Buffer { storage: Arc::new(storage), offset: 0, size }
    }

    /// The buffer's device pointer.
    pub fn address(&self) -> u64 {
        self.storage.address + self.offset as u64
    }

    /// Maps a range. `fetch` submits the copy to the host; if that fails, nothing is mapped.
    pub fn map(
        &self,
        offset: usize,
        size: usize,
        flags: u32,
        fetch: impl FnOnce(Mapping) -> Result<()>,
    ) -> Result<usize> {
        let host = self.storage.host()? + self.offset + offset;
        let written = flags & (ur::UR_MAP_FLAG_WRITE | ur::UR_MAP_FLAG_WRITE_INVALIDATE_REGION) != 0;
        let mapping = Mapping { host: host as u64, device: self.address() + offset as u64, size, written };
        if flags & ur::UR_MAP_FLAG_WRITE_INVALIDATE_REGION == 0 {
            fetch(mapping)?;
        }
        self.storage.mappings.lock().push(mapping);
        Ok(host)
    }

    /// Ends the mapping at `host`. `store` submits the copy back to the device.
    pub fn unmap(&self, host: usize, store: impl FnOnce(Mapping) -> Result<()>) -> Result<()> {
        let mapping = self.storage.take_mapping(host)?;
        if mapping.written {
            // After a failure the range is still mapped.
            store(mapping).inspect_err(|_| self.storage.mappings.lock().push(mapping))?;
        }
        Ok(())
    }
}

impl Storage {
    /// The host memory in which the whole storage is mapped.
    fn host(&self) -> Result<usize> {
        if let Some(&address) = self.given.as_ref().or(self.pinned.get()) {
            return Ok(address);
        }
        // Pinning can take long, so no lock is held: if two threads get here, one frees its allocation.
        let ours = usm::allocate(&self.scope, UsmKind::Host, self.size)?;
        let kept = *self.pinned.get_or_init(|| ours);
        if kept != ours {
            // SAFETY: the allocation was just made, and nothing has its address.
            unsafe { usm::free(&self.scope, UsmKind::Host, ours) }?;
        }
        Ok(kept)
    }

    /// Removes the latest mapping at `host` from the list.
    fn take_mapping(&self, host: usize) -> Result<Mapping> {
        let mut mappings = self.mappings.lock();
        let unknown = || {
            Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, format!("the buffer has no mapping at {host:#x}"))
        };
        let index = mappings.iter().rposition(|mapping| mapping.host == host as u64).ok_or_else(unknown)?;
        Ok(mappings.remove(index))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.scopes.finish_others(&self.scope);
        let device = (self.ownership == Ownership::Owned).then_some((UsmKind::Device, self.address as usize));
        for (kind, address) in
            device.into_iter().chain(self.pinned.take().map(|address| (UsmKind::Host, address)))
        {
            // SAFETY: the memory is ours, and no buffer refers to it any more.
            defer(unsafe { usm::free(&self.scope, kind, address) });
        }
    }
}

impl Object for Buffer {
    fn native(&self) -> Result<usize> {
        Ok(self.address() as usize)
    }
}

impl hal::Buffer for Buffer {
    fn size(&self) -> usize {
        self.size
    }

    fn sub_buffer(&self, _: ur::ur_mem_flags_t, offset: usize, size: usize) -> Result<Box<dyn hal::Buffer>> {
        Ok(Box::new(Buffer { storage: self.storage.clone(), offset: self.offset + offset, size }))
    }
}
