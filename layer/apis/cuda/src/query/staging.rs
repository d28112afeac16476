//! Takes a table to the device before a launch, and brings it back afterwards, all in the launch's own stream.
//!
//! A plain allocation may wait for the device, where a kernel may be waiting for the program's next call. So page-locked
//! memory is allocated once, and device memory comes from a stream-ordered pool of our own.

use super::Cuda;
use offtrace_api::{Handle, Ptr, Status, cuda};
use offtrace_core::query::poll;
use std::time::Duration;

/// How many launches can be under way.
const SLOTS: usize = 64;
/// The most words that a table may have.
pub const SLOT_WORDS: usize = 8 << 10;
/// How much the pool keeps between launches.
const KEPT_BYTES: u64 = 256 << 20;

/// Room for one launch's table on the host. It is valid as long as its context lives; the context frees it.
pub struct Slot {
    driver: Cuda,
    /// The address of [`SLOT_WORDS`] words of page-locked memory.
    words: usize,
    event: Handle,
    pool: Handle,
}

/// A launch's memory on the device.
#[derive(Clone, Copy)]
pub struct Sent {
    /// The address of the table.
    pub table: u64,
    /// The address of the scratch memory.
    pub scratch: u64,
}

impl Cuda {
    /// Makes the slots of the current context. The driver may wait for all of the context's work.
    pub fn slots(self) -> Result<Vec<Slot>, Status> {
        let pool = self.pool()?;
        let bytesize = SLOTS * SLOT_WORDS * size_of::<u64>();
        // SAFETY: the one pointer is `get`'s.
        let memory = unsafe { self.0.get(|pp| cuda::cuMemHostAlloc { pp, bytesize, Flags: 0 }) }?.address();
        let slot = |index| {
            Ok(Slot { driver: self, words: memory + index * bytesize / SLOTS, event: self.event()?, pool })
        };
        (0..SLOTS).map(slot).collect()
    }

    /// A pool of the current device that never makes one stream wait for another.
    fn pool(self) -> Result<Handle, Status> {
        let mut properties = cuda::CUmemPoolProps::zeroed();
        properties.allocType = cuda::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.location.type_ = cuda::CU_MEM_LOCATION_TYPE_DEVICE;
        properties.location.__bindgen_anon_1.id = self.current_device()?;
        let settings = [
            (cuda::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, KEPT_BYTES),
            (cuda::CU_MEMPOOL_ATTR_REUSE_ALLOW_INTERNAL_DEPENDENCIES, 0),
        ];
        // SAFETY: the pointers are `get`'s and those of locals. No attribute has more than eight bytes.
        unsafe {
            let pool = self
                .0
                .get(|pool| cuda::cuMemPoolCreate { pool, poolProps: Ptr::new(&raw mut properties) })?;
            for (attr, mut value) in settings {
                self.0.try_call(cuda::cuMemPoolSetAttribute {
                    pool,
                    attr,
                    value: Ptr::new(&raw mut value).cast(),
                })?;
            }
            Ok(pool)
        }
    }

    fn event(self) -> Result<Handle, Status> {
        // SAFETY: the one pointer is `get`'s.
        unsafe {
            self.0.get(|event| cuda::cuEventCreate { phEvent: event, Flags: cuda::CU_EVENT_DISABLE_TIMING })
        }
    }

    fn has_happened(self, event: Handle, patience: Duration) -> Result<bool, Status> {
        // SAFETY: the call has no pointer among its arguments.
        poll::until(patience, || match unsafe { self.0.try_call(cuda::cuEventQuery { hEvent: event }) } {
            Err(cuda::CUDA_ERROR_NOT_READY) => Ok(false),
            answer => answer.map(|()| true),
        })
    }

    /// Waits for all work of `context`, the current one. Returns false if that takes longer than `patience`.
    pub fn drain_context(self, context: Handle, patience: Duration) -> Result<bool, Status> {
        let event = self.event()?;
        // SAFETY: the calls have no pointer among their arguments.
        unsafe {
            let recorded = self.0.try_call(cuda::cuCtxRecordEvent { hCtx: context, hEvent: event });
            let is_drained = recorded.and_then(|()| self.has_happened(event, patience));
            self.0.try_call(cuda::cuEventDestroy_v2 { hEvent: event }).and(is_drained)
        }
    }

    /// Copies device memory in `stream`.
    pub fn copy_on_device(self, to: u64, from: u64, size: usize, stream: Handle) -> Result<(), Status> {
        let copy =
            cuda::cuMemcpyDtoDAsync_v2 { dstDevice: to, srcDevice: from, ByteCount: size, hStream: stream };
        // SAFETY: the call follows no host pointer.
        unsafe { self.0.try_call(copy) }
    }
}

impl Slot {
    fn memory(&self) -> *mut u64 {
        std::ptr::with_exposed_provenance_mut(self.words)
    }

    /// Has `stream` allocate `table` and that many bytes of zeros. The slot must not be under way. If this fails, the
    /// stream doesn't use the slot.
    pub fn send(&mut self, table: &[u64], scratch_bytes: usize, stream: Handle) -> Result<Sent, Status> {
        if table.len() > SLOT_WORDS {
            return Err(cuda::CUDA_ERROR_INVALID_VALUE);
        }
        let (driver, pool, table_bytes) = (self.driver, self.pool, size_of_val(table));
        let scratch_offset = table_bytes.next_multiple_of(256);
        // SAFETY: the slot has room for the table, and stays until its context has ended.
        unsafe {
            self.memory().copy_from_nonoverlapping(table.as_ptr(), table.len());
            let bytesize = scratch_offset + scratch_bytes;
            let start = driver.0.get(|dptr| cuda::cuMemAllocFromPoolAsync {
                dptr,
                bytesize,
                pool,
                hStream: stream,
            })?;
            let sent = Sent { table: start, scratch: start + scratch_offset as u64 };
            let clear =
                cuda::cuMemsetD8Async { dstDevice: sent.scratch, uc: 0, N: scratch_bytes, hStream: stream };
            let upload = cuda::cuMemcpyHtoDAsync_v2 {
                dstDevice: start,
                srcHost: Ptr::new(self.memory()).cast(),
                ByteCount: table_bytes,
                hStream: stream,
            };
            let cleared = if scratch_bytes > 0 { driver.0.try_call(clear) } else { Ok(()) };
            match cleared.and_then(|()| driver.0.try_call(upload)) {
                Ok(()) => Ok(sent),
                Err(status) => {
                    driver.0.try_call(cuda::cuMemFreeAsync { dptr: start, hStream: stream }).and(Err(status))
                }
            }
        }
    }

    /// Has `stream` bring the table's first `words` back, and free the device's memory.
    pub fn fetch(&mut self, sent: Sent, words: usize, stream: Handle) -> Result<(), Status> {
        // SAFETY: the slot has room for the words, and stays until its context has ended.
        unsafe {
            self.driver.0.try_call(cuda::cuMemcpyDtoHAsync_v2 {
                dstHost: Ptr::new(self.memory()).cast(),
                srcDevice: sent.table,
                ByteCount: words.min(SLOT_WORDS) * size_of::<u64>(),
                hStream: stream,
            })?;
            self.driver.0.try_call(cuda::cuMemFreeAsync { dptr: sent.table, hStream: stream })?;
            self.driver.0.try_call(cuda::cuEventRecord { hEvent: self.event, hStream: stream })
        }
    }

    /// The first `words` that [`Slot::fetch`] has brought back; `None` if they take longer than `patience`.
    pub fn arrived(&self, words: usize, patience: Duration) -> Result<Option<Vec<u64>>, Status> {
        // SAFETY: the slot has that many words, and the device has finished with them.
        let read = || unsafe { std::slice::from_raw_parts(self.memory(), words.min(SLOT_WORDS)) }.to_vec();
        Ok(self.driver.has_happened(self.event, patience)?.then(read))
    }
}
