//! Contexts. A request for a new object goes on to that object's module.

use crate::device::{device_handle, is_released_on_drop, takes_spirv};
use crate::device_info::has_extension;
use crate::driver::Driver;
use crate::event::Event;
use crate::kernel::Kernel;
use crate::memory::{Buffer, Image, Sampler};
use crate::native::{EVENT, KERNEL, Kind, MEMORY, Native, PROGRAM, QUEUE, SAMPLER, object};
use crate::program::{self, Program};
use crate::queue::Queue;
use crate::usm::{self, Usm};
use offtrace_api::{Handle, cl};
use offtrace_hal::{
    self as hal, Allocation, Code, Error, ImageDesc, Metadata, Ownership, Result, SamplerDesc, UsmKind, ur,
};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub struct Context {
    native: Native,
    driver: &'static Driver,
    usm: Arc<Usm>,
    /// Whether dropping the context must wait until ours is its last reference.
    must_go_last: bool,
    /// The names of its devices, if none of them takes SPIR-V.
    without_spirv: Option<String>,
}
object!(Context);

/// PoCL's contexts don't retain their sub-devices, and PoCL's threads use a context and its device for
/// a moment after a command has ended. So wait for those threads before the sub-device can be released.
impl Drop for Context {
    fn drop(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(1);
        let start = Instant::now();
        while self.must_go_last && start.elapsed() < PATIENCE {
            match self.native.number(cl::CL_CONTEXT_REFERENCE_COUNT) {
                Ok(2..) => std::thread::sleep(PATIENCE / 1000),
                answer => return hal::defer(answer.map(drop)),
            }
        }
    }
}

impl Context {
    pub fn new(driver: &'static Driver, native: Native, devices: &[&dyn hal::Device]) -> Context {
        let is_intel = devices.iter().any(|device| has_extension(device.properties(), usm::INTEL_EXTENSION));
        let must_go_last = driver.is_pocl && devices.iter().any(|device| is_released_on_drop(*device));
        let usm = Arc::new(if is_intel { Usm::Intel(driver) } else { Usm::Svm(Default::default()) });
        let names = || devices.iter().map(|device| &*device.properties().name).collect::<Vec<_>>().join(", ");
        let without_spirv = (!devices.iter().any(|device| takes_spirv(*device))).then(names);
        Context { native, driver, usm, must_go_last, without_spirv }
    }

    /// Borrows a native object, after checking with `query` that it belongs to this context.
    fn member(&self, kind: &'static Kind, native: usize, query: u32) -> Result<Native> {
        let object = Native::borrowed(kind, native);
        if object.related(query)? != self.native.handle {
            let message = format!("the native object {native:#x} belongs to another context");
            return Err(Error::explained(ur::UR_RESULT_ERROR_INVALID_CONTEXT, message));
        }
        Ok(object)
    }

    fn program(&self, native: Native) -> Box<dyn hal::Program> {
        Box::new(Program::new(self.driver, self.usm.clone(), native))
    }
}

impl hal::Context for Context {
    fn create_queue(&self, device: &dyn hal::Device, flags: u32) -> Result<Box<dyn hal::Queue>> {
        Ok(Box::new(Queue::create(self.driver, &self.native, &self.usm, device, flags)?))
    }

    unsafe fn create_buffer(&self, flags: u32, size: usize, host: *mut u8) -> Result<Box<dyn hal::Buffer>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { Buffer::create(&self.native, flags, size, host) }?))
    }

    fn allocate(
        &self,
        kind: UsmKind,
        device: Option<&dyn hal::Device>,
        size: usize,
        align: usize,
    ) -> Result<usize> {
        let device = device.map_or(Ok(Handle::NULL), device_handle)?;
        self.usm.allocate(&self.native, kind, device, size, align as u32)
    }

    unsafe fn free(&self, allocation: &Allocation) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.usm.free(&self.native, allocation.base) }
    }

    fn find_allocation(&self, address: usize) -> Result<Option<Allocation>> {
        self.usm.find(&self.native, address)
    }

    unsafe fn create_program(&self, code: Code, _: &[Metadata]) -> Result<Box<dyn hal::Program>> {
        if let (Code::Spirv(_), Some(names)) = (code, &self.without_spirv) {
            let message =
                format!("the device {names} can't take SPIR-V; choose another with ONEAPI_DEVICE_SELECTOR");
            return Err(Error::explained(ur::UR_RESULT_ERROR_UNSUPPORTED_FEATURE, message));
        }
        Ok(self.program(program::create(self.driver, &self.native, code)?))
    }

    fn link(
        &self,
        devices: &[&dyn hal::Device],
        programs: &[&dyn hal::Program],
        options: &str,
    ) -> Result<Box<dyn hal::Program>> {
        Ok(self.program(program::link(self.driver, &self.native, devices, programs, options)?))
    }

    unsafe fn create_image(
        &self,
        flags: u32,
        desc: &ImageDesc,
        host: *mut u8,
    ) -> Result<Box<dyn hal::Image>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { Image::create(&self.native, flags, desc, host) }?))
    }

    fn create_sampler(&self, desc: SamplerDesc) -> Result<Box<dyn hal::Sampler>> {
        Ok(Box::new(Sampler::create(&self.native, desc)?))
    }

    unsafe fn import_queue(
        &self,
        native: usize,
        _: Option<&dyn hal::Device>,
        ownership: Ownership,
    ) -> Result<Box<dyn hal::Queue>> {
        let native = self.member(QUEUE, native, cl::CL_QUEUE_CONTEXT)?;
        Ok(Box::new(Queue::import(self.driver, &self.usm, native, ownership)?))
    }

    unsafe fn import_event(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Event>> {
        let native = self.member(EVENT, native, cl::CL_EVENT_CONTEXT)?.with(ownership);
        Ok(Box::new(Event { native, first: None }))
    }

    unsafe fn import_buffer(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Buffer>> {
        let native = self.member(MEMORY, native, cl::CL_MEM_CONTEXT)?;
        Ok(Box::new(Buffer {
            size: native.number(cl::CL_MEM_SIZE)? as usize,
            native: native.with(ownership),
        }))
    }

    unsafe fn import_image(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Image>> {
        Ok(Box::new(Image { native: self.member(MEMORY, native, cl::CL_MEM_CONTEXT)?.with(ownership) }))
    }

    unsafe fn import_sampler(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Sampler>> {
        Ok(Box::new(Sampler::import(self.member(SAMPLER, native, cl::CL_SAMPLER_CONTEXT)?, ownership)?))
    }

    unsafe fn import_program(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Program>> {
        Ok(self.program(self.member(PROGRAM, native, cl::CL_PROGRAM_CONTEXT)?.with(ownership)))
    }

    unsafe fn import_kernel(&self, native: usize, ownership: Ownership) -> Result<Box<dyn hal::Kernel>> {
        let native = self.member(KERNEL, native, cl::CL_KERNEL_CONTEXT)?;
        let mut kernel = Kernel::new(native.text(cl::CL_KERNEL_FUNCTION_NAME)?, native, self.usm.clone())?;
        kernel.native.ownership = ownership;
        Ok(Box::new(kernel))
    }
}
