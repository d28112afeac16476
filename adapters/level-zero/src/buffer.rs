//! Buffers: shared memory, which the driver moves to whoever uses it, and which the host maps where it lies.

use crate::driver::pointer;
use crate::scope::Scope;
use offtrace_api::{Handle, ze};
use offtrace_hal::{self as hal, Error, Object, Ownership, Result, UsmKind, ur};
use parking_lot::Mutex;
use std::sync::Arc;

/// A buffer or a sub-buffer.
pub struct Buffer {
    pub storage: Arc<Storage>,
    offset: usize,
    size: usize,
}

/// The memory of a buffer. A pending command holds it.
pub struct Storage {
    context: Arc<Scope>,
    address: usize,
    ownership: Ownership,
    /// The program's host pointer, if the program asked for mappings to use that memory.
    given: Option<usize>,
    /// Whether the host can't touch the memory, as it can't an imported allocation of a device.
    is_foreign: bool,
    mappings: Mutex<Vec<Mapping>>,
}

/// A range that the host has mapped.
#[derive(Clone, Copy)]
pub struct Mapping {
    pub host: usize,
    pub own: usize,
    pub size: usize,
    pub is_written: bool,
}

impl Buffer {
    /// # Safety
    /// As for `hal::Context::create_buffer`.
    pub unsafe fn new(
        context: &Arc<Scope>,
        flags: ur::ur_mem_flags_t,
        size: usize,
        host: *mut u8,
    ) -> Result<Buffer> {
        let device = if let [only] = &context.devices[..] { only.handle } else { Handle::NULL };
        let address = context.allocate(UsmKind::Shared, device, size, 0)?;
        if !host.is_null() {
            // SAFETY: the caller's promise, and the new memory has that size.
            unsafe { pointer(address).cast::<u8>().raw().copy_from_nonoverlapping(host, size) };
        }
        let given = (flags & ur::UR_MEM_FLAG_USE_HOST_POINTER != 0).then(|| host.expose_provenance());
        let (context, mappings) = (context.clone(), Mutex::default());
        let storage =
            Storage { context, address, ownership: Ownership::Owned, given, is_foreign: false, mappings };
        Ok(Buffer { storage: Arc::new(storage), offset: 0, size })
    }

    /// A buffer from `address` to the end of its allocation.
    pub fn imported(context: &Arc<Scope>, address: usize, ownership: Ownership) -> Result<Buffer> {
        let (start, size) = context.range(address)?;
        let storage = Storage {
            context: context.clone(),
            address,
            ownership,
            given: None,
            is_foreign: true,
            mappings: Mutex::default(),
        };
        Ok(Buffer { storage: Arc::new(storage), offset: 0, size: size - (address - start) })
    }

    pub fn address(&self) -> usize {
        self.storage.address + self.offset
    }

    pub fn map(&self, offset: usize, size: usize, flags: u32) -> Result<Mapping> {
        if self.storage.is_foreign {
            return Err(Error::unsupported("mapping a native buffer"));
        }
        let host = self.storage.given.unwrap_or(self.storage.address) + self.offset + offset;
        let mapping =
            Mapping { host, own: self.address() + offset, size, is_written: flags != ur::UR_MAP_FLAG_READ };
        self.storage.mappings.lock().push(mapping);
        Ok(mapping)
    }

    /// Ends the latest mapping at `host`.
    pub fn unmap(&self, host: usize) -> Result<Mapping> {
        let mut mappings = self.storage.mappings.lock();
        let unknown = || {
            Error::new(ur::UR_RESULT_ERROR_INVALID_VALUE, format!("the buffer has no mapping at {host:#x}"))
        };
        let index = mappings.iter().rposition(|mapping| mapping.host == host).ok_or_else(unknown)?;
        Ok(mappings.remove(index))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: no buffer and no pending command holds the memory.
        unsafe {
            self.context.driver.destroy(
                self.ownership,
                ze::zeMemFree { hContext: self.context.handle, ptr: pointer(self.address) },
            )
        }
    }
}

impl Object for Buffer {
    fn native(&self) -> Result<usize> {
        Ok(self.address())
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
