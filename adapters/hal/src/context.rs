//! A context: the owner of memory, programs and queues.

use crate::{Allocation, Buffer, Code, Device, Error, Event, Image, ImageDesc, Kernel, Metadata, Object};
use crate::{Graph, Node, Pool, Textures, VirtualMemory};
use crate::{Ownership, Program, Queue, Result, Sampler, SamplerDesc, UsmKind, ur};

/// A context. Dropping it releases the native context.
///
/// Each `import_*` wraps a native handle, which must be live and belong to this context.
pub trait Context: Object {
    /// A queue with these `UR_QUEUE_FLAG_*`.
    fn create_queue(&self, device: &dyn Device, flags: ur::ur_queue_flags_t) -> Result<Box<dyn Queue>>;

    /// A buffer with these `UR_MEM_FLAG_*`.
    ///
    /// # Safety
    /// With `USE_HOST_POINTER`, `host` must have `size` bytes for the buffer's life; with
    /// `ALLOC_COPY_HOST_POINTER`, during the call. Otherwise it is null.
    unsafe fn create_buffer(
        &self,
        flags: ur::ur_mem_flags_t,
        size: usize,
        host: *mut u8,
    ) -> Result<Box<dyn Buffer>>;

    /// Allocates unified shared memory and returns its address. Only host memory has no device.
    /// `align` is zero or a power of two. The runtime remembers the allocation, and frees what is
    /// left before it drops a context whose native handle the program never had.
    fn allocate(
        &self,
        kind: UsmKind,
        device: Option<&dyn Device>,
        size: usize,
        align: usize,
    ) -> Result<usize>;

    /// Frees an allocation, once the commands that use it have ended.
    ///
    /// # Safety
    /// `allocation` must be live and belong to this context, and nothing may use it afterwards.
    unsafe fn free(&self, allocation: &Allocation) -> Result<()>;

    /// The allocation that holds an address which the runtime didn't allocate: the program may have
    /// allocated it natively.
    fn find_allocation(&self, _address: usize) -> Result<Option<Allocation>> {
        Ok(None)
    }

    /// A program that is not yet built.
    ///
    /// # Safety
    /// The code is trusted: its kernels can do anything.
    unsafe fn create_program(&self, code: Code, metadata: &[Metadata]) -> Result<Box<dyn Program>>;

    /// Links compiled programs into an executable program. A failure carries the linker's log.
    fn link(
        &self,
        _devices: &[&dyn Device],
        _programs: &[&dyn Program],
        _options: &str,
    ) -> Result<Box<dyn Program>> {
        Err(Error::unsupported("linking"))
    }

    /// An image.
    ///
    /// # Safety
    /// As for [`Context::create_buffer`].
    unsafe fn create_image(
        &self,
        _flags: ur::ur_mem_flags_t,
        _desc: &ImageDesc,
        _host: *mut u8,
    ) -> Result<Box<dyn Image>> {
        Err(Error::unsupported("images"))
    }

    /// A sampler.
    fn create_sampler(&self, _desc: SamplerDesc) -> Result<Box<dyn Sampler>> {
        Err(Error::unsupported("samplers"))
    }

    /// A graph of these nodes. Where this is unsupported, the runtime submits the nodes at each launch.
    ///
    /// # Safety
    /// As for [`Queue::submit`], at each launch of the graph.
    unsafe fn create_graph(&self, _device: &dyn Device, _nodes: &[Node]) -> Result<Box<dyn Graph>> {
        Err(Error::unsupported("graphs"))
    }

    /// A pool of device memory, of at most `limit` bytes unless that is zero. Where this is unsupported, the
    /// runtime allocates at once, and waits before it frees.
    fn create_pool(&self, _device: &dyn Device, _limit: usize) -> Result<Box<dyn Pool>> {
        Err(Error::unsupported("pools of device memory"))
    }

    /// The context's virtual memory.
    fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        Err(Error::unsupported("virtual memory"))
    }

    /// The context's bindless images.
    fn textures(&self) -> Result<&dyn Textures> {
        Err(Error::unsupported("bindless images"))
    }

    /// Wraps a native queue. `device` is `None` where the program didn't say.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn import_queue(
        &self,
        _native: usize,
        _device: Option<&dyn Device>,
        _ownership: Ownership,
    ) -> Result<Box<dyn Queue>> {
        Err(Error::unsupported("native queues"))
    }

    /// Wraps a native event.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn import_event(&self, _native: usize, _ownership: Ownership) -> Result<Box<dyn Event>> {
        Err(Error::unsupported("native events"))
    }

    /// Wraps a native buffer.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn import_buffer(&self, _native: usize, _ownership: Ownership) -> Result<Box<dyn Buffer>> {
        Err(Error::unsupported("native buffers"))
    }

    /// Wraps a native image.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn import_image(&self, _native: usize, _ownership: Ownership) -> Result<Box<dyn Image>> {
        Err(Error::unsupported("native images"))
    }

    /// Wraps a native sampler.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn import_sampler(&self, _native: usize, _ownership: Ownership) -> Result<Box<dyn Sampler>> {
        Err(Error::unsupported("native samplers"))
    }

    /// Wraps a native program.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn import_program(&self, _native: usize, _ownership: Ownership) -> Result<Box<dyn Program>> {
        Err(Error::unsupported("native programs"))
    }

    /// Wraps a native kernel.
    ///
    /// # Safety
    /// See the trait.
    unsafe fn import_kernel(&self, _native: usize, _ownership: Ownership) -> Result<Box<dyn Kernel>> {
        Err(Error::unsupported("native kernels"))
    }
}
