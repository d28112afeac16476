//! A context: the maker of queues, memory and programs.

use crate::buffer::Buffer;
use crate::device::{self, Device};
use crate::driver::{Driver, pointer};
use crate::event::Event;
use crate::kernel::Kernel;
use crate::program::Program;
use crate::queue::{Lane, Queue};
use crate::scope::Scope;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{
    self as hal, Allocation, Code, Metadata, Object, Ownership, Result, UsmKind, defer, downcast, ur,
};
use parking_lot::Mutex;
use std::sync::{Arc, Weak};

/// The native context, and the queues that a free must wait for.
pub struct Context(Arc<Scope>, Mutex<Vec<Weak<Lane>>>);

impl Context {
    pub fn new(driver: Driver, handle: Handle, devices: Vec<Device>, ownership: Ownership) -> Context {
        Context(
            Arc::new(Scope { driver, handle, devices, events: Mutex::default(), ownership }),
            Mutex::default(),
        )
    }

    fn adopt(&self, queue: Queue) -> Box<dyn hal::Queue> {
        let mut lanes = self.1.lock();
        lanes.retain(|lane| lane.strong_count() > 0);
        lanes.push(Arc::downgrade(&queue.0));
        Box::new(queue)
    }
}

impl Object for Context {
    fn native(&self) -> Result<usize> {
        Ok(self.0.handle.0)
    }
}

impl hal::Context for Context {
    fn create_queue(
        &self,
        device: &dyn hal::Device,
        flags: ur::ur_queue_flags_t,
    ) -> Result<Box<dyn hal::Queue>> {
        Ok(self.adopt(Queue::new(&self.0, device::of(device)?, flags)?))
    }

    unsafe fn create_buffer(
        &self,
        flags: ur::ur_mem_flags_t,
        size: usize,
        host: *mut u8,
    ) -> Result<Box<dyn hal::Buffer>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { Buffer::new(&self.0, flags, size, host) }?))
    }

    fn allocate(
        &self,
        kind: UsmKind,
        device: Option<&dyn hal::Device>,
        size: usize,
        align: usize,
    ) -> Result<usize> {
        self.0.allocate(
            kind,
            device.map(device::of).transpose()?.map_or(Handle::NULL, |it| it.handle),
            size,
            align,
        )
    }

    unsafe fn free(&self, allocation: &Allocation) -> Result<()> {
        let lanes = Vec::from_iter(self.1.lock().iter().filter_map(Weak::upgrade));
        lanes.iter().for_each(|lane| defer(lane.finish()));
        // SAFETY: the caller's promise, and no command is pending.
        unsafe { self.0.driver.call(zeMemFree { hContext: self.0.handle, ptr: pointer(allocation.base) }) }
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation>> {
        let (hContext, ptr, mut device) = (self.0.handle, pointer(address), Handle::NULL);
        // SAFETY: both outputs outlive the call.
        let found = unsafe {
            let phDevice = Ptr::new(&raw mut device);
            let ask = |pMemAllocProperties| zeMemGetAllocProperties {
                hContext,
                ptr,
                pMemAllocProperties,
                phDevice,
            };
            self.0.driver.properties(ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, ask)
        }?;
        let kind = match found.type_ {
            ZE_MEMORY_TYPE_HOST => UsmKind::Host,
            ZE_MEMORY_TYPE_DEVICE => UsmKind::Device,
            ZE_MEMORY_TYPE_SHARED => UsmKind::Shared,
            _ => return Ok(None),
        };
        let (base, size) = self.0.range(address)?;
        Ok(Some(Allocation { base, size, kind, native_device: (!device.is_null()).then_some(device.0) }))
    }

    unsafe fn create_program(&self, code: Code, _: &[Metadata]) -> Result<Box<dyn hal::Program>> {
        Ok(Box::new(Program::new(&self.0, code)?))
    }

    fn link(
        &self,
        _: &[&dyn hal::Device],
        programs: &[&dyn hal::Program],
        options: &str,
    ) -> Result<Box<dyn hal::Program>> {
        let inputs = programs.iter().map(|&program| downcast(program)).collect::<Result<Vec<_>>>()?;
        Ok(Box::new(Program::link(&self.0, &inputs, options)?))
    }

    unsafe fn import_queue(
        &self,
        native: usize,
        device: Option<&dyn hal::Device>,
        ownership: Ownership,
    ) -> Result<Box<dyn hal::Queue>> {
        let device = device.map_or(Ok(&self.0.devices[0]), device::of)?;
        Ok(self.adopt(Queue::of_list(&self.0, device, 0, Handle(native), ownership)))
    }

    unsafe fn import_event(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Event>> {
        Ok(Box::new(Event::imported(&self.0, Handle(native), ownership)))
    }

    unsafe fn import_buffer(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Buffer>> {
        Ok(Box::new(Buffer::imported(&self.0, native, ownership)?))
    }

    unsafe fn import_program(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Program>> {
        Ok(Box::new(Program::imported(&self.0, Handle(native), ownership)))
    }

    unsafe fn import_kernel(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Kernel>> {
        Ok(Box::new(Kernel::imported(&self.0, Handle(native), ownership)?))
    }
}
