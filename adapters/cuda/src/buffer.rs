//! Buffers: device memory, mapped by copying to and from the host.

use crate::driver;
use crate::scope::Scope;
use crate::usm;
use offtrace_api::{Handle, Ptr, cuda};
use offtrace_hal::{self as hal, Error, Object, Ownership, Result, UsmKind, defer, ur};
use parking_lot::Mutex;
use std::sync::Arc;

/// A buffer or a part of one.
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
    scope: Arc<Scope>,
    address: u64,
    size: usize,
    ownership: Ownership,
    /// The program's own memory, where it asked for mappings to lie there.
    given: Option<usize>,
    /// Otherwise they lie in pinned memory of the same size, made at the first.
    pinned: Mutex<Option<usize>>,
    mappings: Mutex<Vec<Mapping>>,
}

impl Buffer {
    /// `host` is null, or has `size` bytes as the flags say.
    pub unsafe fn new(
        scope: &Arc<Scope>,
        flags: ur::ur_mem_flags_t,
        size: usize,
        host: *mut u8,
    ) -> Result<Buffer> {
        let given = (flags & ur::UR_MEM_FLAG_USE_HOST_POINTER != 0).then(|| host.expose_provenance());
        let address = usm::allocate(scope, UsmKind::Device, size)? as u64;
        let buffer = Buffer::whole(scope, address, size, Ownership::Owned, given);
        if !host.is_null() {
            // SAFETY: the caller's promise.
            scope.enter(|| unsafe {
                driver::call(cuda::cuMemcpyHtoD_v2 {
                    dstDevice: address,
                    srcHost: Ptr::new(host.cast()),
                    ByteCount: size,
                })?;
                // From pageable memory that returns before the device has the data.
                driver::call(cuda::cuStreamSynchronize { hStream: Handle::NULL })
            })?;
        }
        Ok(buffer)
    }

    /// A buffer from `address` to the end of its allocation.
    pub fn imported(scope: &Arc<Scope>, address: u64, ownership: Ownership) -> Result<Buffer> {
        let mut base = 0;
        // SAFETY: both outputs outlive the call.
        let size = unsafe {
            scope.get(|out| cuda::cuMemGetAddressRange_v2 {
                pbase: Ptr::new(&raw mut base),
                psize: out,
                dptr: address,
            })
        }?;
        Ok(Buffer::whole(scope, address, size - (address - base) as usize, ownership, None))
    }

    fn whole(
        scope: &Arc<Scope>,
        address: u64,
        size: usize,
        ownership: Ownership,
        given: Option<usize>,
    ) -> Buffer {
        let (pinned, mappings) = Default::default();
        let storage = Storage { scope: scope.clone(), address, size, ownership, given, pinned, mappings };
        Buffer { storage: Arc::new(storage), offset: 0, size }
    }

    /// Its device pointer.
    pub fn address(&self) -> u64 {
        self.storage.address + self.offset as u64
    }

    /// Maps a range, if `fetch` can submit what brings it to the host.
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

    /// Ends the mapping at `host`, if `store` can submit what takes it back to the device.
    pub fn unmap(&self, host: usize, store: impl FnOnce(Mapping) -> Result<()>) -> Result<()> {
        let mut mappings = self.storage.mappings.lock();
        let unknown = || {
            Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, format!("the buffer has no mapping at {host:#x}"))
        };
        let index = mappings.iter().rposition(|mapping| mapping.host == host as u64).ok_or_else(unknown)?;
        if mappings[index].written {
            store(mappings[index])?;
        }
        mappings.remove(index);
        Ok(())
    }
}

impl Storage {
    fn host(&self) -> Result<usize> {
        let mut pinned = self.pinned.lock();
        match self.given.or(*pinned) {
            Some(address) => Ok(address),
            None => Ok(*pinned.insert(usm::allocate(&self.scope, UsmKind::Host, self.size)?)),
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        let device = (self.ownership == Ownership::Owned).then_some((UsmKind::Device, self.address as usize));
        for (kind, address) in
            device.into_iter().chain(self.pinned.get_mut().map(|address| (UsmKind::Host, address)))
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
