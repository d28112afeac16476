//! A context: the maker of queues, memory and programs.

use crate::buffer::Buffer;
use crate::event::Event;
use crate::graph::Graph;
use crate::kernel::Kernel;
use crate::pool::Pool;
use crate::program::Program;
use crate::queue::Queue;
use crate::scope::Scopes;
use crate::texture::Textures;
use crate::usm::{self, Usm};
use crate::virtual_memory::VirtualMemory;
use offtrace_api::Handle;
use offtrace_hal::{
    self as hal, Allocation, Code, Metadata, Node, Object, Ownership, Result, UsmKind, downcast, ur,
};
use std::sync::Arc;

pub struct Context {
    scopes: Arc<Scopes>,
    usm: Usm,
    virtual_memory: VirtualMemory,
    textures: Arc<Textures>,
}

impl Context {
    pub fn new(scopes: Scopes) -> Context {
        let scopes = Arc::new(scopes);
        let (virtual_memory, textures) = (VirtualMemory::new(&scopes), Arc::new(Textures::new(&scopes)));
        Context { scopes, usm: Usm::default(), virtual_memory, textures }
    }
}

impl Object for Context {
    fn native(&self) -> Result<usize> {
        let scope = self.scopes.first()?;
        scope.driver().require_cuda("native contexts").map(|()| scope.handle.0)
    }
}

impl hal::Context for Context {
    fn create_queue(
        &self,
        device: &dyn hal::Device,
        flags: ur::ur_queue_flags_t,
    ) -> Result<Box<dyn hal::Queue>> {
        Ok(Box::new(Queue::new(self.scopes.of(device)?, &self.textures, flags)?))
    }

    unsafe fn create_buffer(
        &self,
        flags: ur::ur_mem_flags_t,
        size: usize,
        host: *mut u8,
    ) -> Result<Box<dyn hal::Buffer>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { Buffer::new(&self.scopes, flags, size, host) }?))
    }

    fn allocate(
        &self,
        kind: UsmKind,
        device: Option<&dyn hal::Device>,
        size: usize,
        align: usize,
    ) -> Result<usize> {
        let scope = device.map_or_else(|| self.scopes.any(), |device| self.scopes.of(device))?;
        self.usm.allocate(scope, kind, size, align)
    }

    unsafe fn free(&self, allocation: &Allocation) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.usm.free(&self.scopes, allocation) }
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation>> {
        usm::find(self.scopes.any()?, address)
    }

    unsafe fn create_program(&self, code: Code, metadata: &[Metadata]) -> Result<Box<dyn hal::Program>> {
        Ok(Box::new(Program::new(&self.scopes, code, metadata)?))
    }

    fn link(
        &self,
        devices: &[&dyn hal::Device],
        programs: &[&dyn hal::Program],
        options: &str,
    ) -> Result<Box<dyn hal::Program>> {
        let parts = programs.iter().map(|&program| downcast(program)).collect::<Result<Vec<&Program>>>()?;
        Ok(Box::new(Program::link(&self.scopes, devices, &parts, options)?))
    }

    unsafe fn create_graph(&self, device: &dyn hal::Device, nodes: &[Node]) -> Result<Box<dyn hal::Graph>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { Graph::new(self.scopes.of(device)?, nodes) }?))
    }

    fn create_pool(&self, device: &dyn hal::Device, limit: usize) -> Result<Box<dyn hal::Pool>> {
        Ok(Box::new(Pool::new(self.scopes.of(device)?, limit)?))
    }

    fn virtual_memory(&self) -> Result<&dyn hal::VirtualMemory> {
        Ok(&self.virtual_memory)
    }

    fn textures(&self) -> Result<&dyn hal::Textures> {
        self.scopes.any()?.driver().require_cuda("bindless images")?;
        Ok(&*self.textures)
    }

    unsafe fn import_queue(
        &self,
        native: usize,
        device: Option<&dyn hal::Device>,
        ownership: Ownership,
    ) -> Result<Box<dyn hal::Queue>> {
        let scope = device.map_or_else(|| self.scopes.first(), |device| self.scopes.of(device))?;
        Ok(Box::new(Queue::imported(scope, &self.textures, Handle(native), ownership)))
    }

    unsafe fn import_event(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Event>> {
        Ok(Box::new(Event::imported(self.scopes.any()?, Handle(native), ownership)))
    }

    unsafe fn import_buffer(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Buffer>> {
        Ok(Box::new(Buffer::imported(&self.scopes, native as u64, ownership)?))
    }

    unsafe fn import_program(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Program>> {
        Ok(Box::new(Program::imported(&self.scopes, Handle(native), ownership)?))
    }

    unsafe fn import_kernel(&self, native: usize, _: Ownership) -> Result<Box<dyn hal::Kernel>> {
        // A function belongs to its module: there is nothing to release.
        // SAFETY: the caller promises a live function.
        Ok(Box::new(unsafe { Kernel::imported(self.scopes.first()?, Handle(native)) }?))
    }
}
