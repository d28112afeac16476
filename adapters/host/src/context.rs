//! Contexts and their unified shared memory.

use crate::kernel::Program;
use crate::memory::{Block, Buffer};
use crate::queue::Queue;
use crate::task::{self, Pending};
use offtrace_hal::{self as hal, Allocation, Code, Error, Metadata, Result, UsmKind, ur};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Context {
    allocations: Arc<Mutex<BTreeMap<usize, Arc<Block>>>>,
    /// The commands of all its queues.
    pub pending: Arc<Mutex<Pending>>,
}

impl Context {
    /// The memory from `address` to the end of its allocation; empty if it is in none.
    pub fn memory_at(&self, address: usize) -> Buffer {
        let before = self.allocations.lock().range(..=address).next_back().map(|(_, block)| block.clone());
        let size = before.as_ref().map_or(0, |block| (block.address + block.size()).saturating_sub(address));
        Buffer { address, size, block: before.filter(|_| size > 0) }
    }
}

impl hal::Object for Context {}

impl hal::Context for Context {
    fn create_queue(&self, _: &dyn hal::Device, flags: ur::ur_queue_flags_t) -> Result<Box<dyn hal::Queue>> {
        Ok(Box::new(Queue::new(self.clone(), flags)))
    }

    unsafe fn create_buffer(
        &self,
        flags: ur::ur_mem_flags_t,
        size: usize,
        host: *mut u8,
    ) -> Result<Box<dyn hal::Buffer>> {
        Ok(Box::new(if flags & ur::UR_MEM_FLAG_USE_HOST_POINTER != 0 {
            Buffer { address: host.expose_provenance(), size, block: None }
        } else if host.is_null() {
            Buffer::new(size)?
        } else {
            // SAFETY: the caller's promise.
            Buffer::holding(unsafe { std::slice::from_raw_parts(host, size) })?
        }))
    }

    fn allocate(&self, _: UsmKind, _: Option<&dyn hal::Device>, size: usize, align: usize) -> Result<usize> {
        let block = Block::new(size, align)?;
        let address = block.address;
        self.allocations.lock().insert(address, Arc::new(block));
        Ok(address)
    }

    unsafe fn free(&self, allocation: &Allocation) -> Result<()> {
        // Any pending kernel may reach it through a pointer that we have not seen.
        let block = self.allocations.lock().remove(&allocation.base);
        let pending = self.pending.lock().tasks();
        task::after(&pending, move || drop(block));
        Ok(())
    }

    unsafe fn create_program(&self, code: Code, _: &[Metadata]) -> Result<Box<dyn hal::Program>> {
        let Code::Binaries([(_, binary), ..]) = code else {
            let message = "the host device runs Rust closures and C functions, not SPIR-V or source text";
            return Err(Error::explained(ur::UR_RESULT_ERROR_INVALID_BINARY, message));
        };
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { Program::new(binary) }?))
    }
}
