//! A queue of our own, to fill and read the guard bytes after a program's memory.

use super::{OpenCl, Subject};
use offtrace_api::{Args, Handle, Ptr, Status, cl};
use offtrace_core::query::poll;
use offtrace_core::unseen;
use std::ffi::{CStr, c_void};
use std::time::Duration;

/// A driver may put our command behind one of the program's that waits for the program itself.
const PATIENCE: Duration = Duration::from_secs(10);

/// How long a driver may take to clean up after a command.
const CLEAN_UP: Duration = Duration::from_millis(50);

/// Where some bytes start.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// At an offset in a buffer.
    Buffer(Handle, usize),
    /// At an address in shared virtual memory.
    Svm(usize),
    /// At an address in Intel's unified shared memory.
    Usm(usize),
}

/// An in-order queue that the program never sees. The places given to it must be allocated.
pub struct SideQueue {
    driver: OpenCl,
    context: Handle,
    device: Handle,
    queue: Handle,
}

/// A command of `$function` with these fields, an empty wait list and no event.
macro_rules! command {
    ($queue:expr, $function:ident { $($field:ident $(: $value:expr)?),* }) => {
        cl::$function {
            command_queue: $queue,
            $($field $(: $value)?,)*
            num_events_in_wait_list: 0,
            event_wait_list: Ptr::NULL,
            event: Ptr::NULL,
        }
    };
}

impl SideQueue {
    /// A new queue for `device` of `context`.
    pub fn new(driver: OpenCl, context: Handle, device: Handle) -> Result<SideQueue, Status> {
        // SAFETY: the function's only pointer is `errcode_ret`.
        let queue = unsafe {
            driver.create(|errcode_ret| cl::clCreateCommandQueue {
                context,
                device,
                properties: 0,
                errcode_ret,
            })
        }?;
        Ok(SideQueue { driver, context, device, queue })
    }

    /// Repeats `pattern` through `size` bytes at `place`.
    pub fn fill(&self, place: Place, size: usize, pattern: &[u8]) -> Result<(), Status> {
        let (driver, queue) = (self.driver, self.queue);
        let references = || match place {
            Place::Buffer(buffer, _) => {
                driver.value::<u32>(Subject::Memory(buffer), cl::CL_MEM_REFERENCE_COUNT)
            }
            Place::Svm(_) | Place::Usm(_) => Ok(0),
        };
        let before = references()?;
        // SAFETY: drivers copy the pattern before they return.
        unsafe {
            let (pattern, pattern_size) = (Ptr::new(pattern.as_ptr()).cast(), pattern.len());
            match place {
                Place::Buffer(buffer, offset) => driver.0.try_call(command!(
                    queue,
                    clEnqueueFillBuffer { buffer, pattern, pattern_size, offset, size }
                )),
                Place::Svm(address) => driver.0.try_call(command!(
                    queue,
                    clEnqueueSVMMemFill { svm_ptr: at(address), pattern, pattern_size, size }
                )),
                Place::Usm(address) => self.extension(
                    c"clEnqueueMemFillINTEL",
                    command!(
                        queue,
                        clEnqueueMemFillINTEL { dst_ptr: at(address), pattern, pattern_size, size }
                    ),
                ),
            }?;
        }
        self.finish()?;
        // A driver may drop the command's reference just after its end, and the program may ask for the count.
        poll::until(CLEAN_UP, || Ok(references()? <= before)).map(drop)
    }

    /// The `size` bytes at `place`.
    pub fn read(&self, place: Place, size: usize) -> Result<Vec<u8>, Status> {
        let mut bytes = std::mem::ManuallyDrop::new(vec![0u8; size]);
        // SAFETY: the bytes are freed only once the copy is known to have finished.
        unsafe {
            let dst_ptr = Ptr::new(bytes.as_mut_ptr()).cast();
            match place {
                Place::Buffer(buffer, offset) => self.read_buffer(buffer, offset, size, dst_ptr),
                Place::Svm(address) => self.driver.0.try_call(command!(
                    self.queue,
                    clEnqueueSVMMemcpy { blocking_copy: 0, dst_ptr, src_ptr: at(address), size }
                )),
                Place::Usm(address) => self.extension(
                    c"clEnqueueMemcpyINTEL",
                    command!(
                        self.queue,
                        clEnqueueMemcpyINTEL { blocking: 0, dst_ptr, src_ptr: at(address), size }
                    ),
                ),
            }?;
        }
        self.finish().map(|()| std::mem::ManuallyDrop::into_inner(bytes))
    }

    /// Begins to map `buffer`, and returns the mapping's address: on a driver for CPUs, that of the buffer's own bytes.
    /// It waits for nothing, and neither the mapping nor the queue is ever released.
    pub fn leave_mapping(self, buffer: Handle) -> Result<usize, Status> {
        let SideQueue { driver, queue, .. } = *std::mem::ManuallyDrop::new(self);
        let is_write_only =
            driver.value::<u64>(Subject::Memory(buffer), cl::CL_MEM_FLAGS)? & cl::CL_MEM_HOST_WRITE_ONLY != 0;
        let map_flags = if is_write_only { cl::CL_MAP_WRITE } else { cl::CL_MAP_READ };
        // SAFETY: the call's only pointer is `errcode_ret`.
        let mapped = unsafe {
            driver.create(|errcode_ret| {
                command!(
                    queue,
                    clEnqueueMapBuffer {
                        buffer,
                        blocking_map: 0,
                        map_flags,
                        offset: 0,
                        size: 1,
                        errcode_ret
                    }
                )
            })
        };
        mapped.map(|pointer| pointer.address())
    }

    /// Reads through a second buffer if the flags of the first shut the host out.
    unsafe fn read_buffer(
        &self,
        src_buffer: Handle,
        src_offset: usize,
        size: usize,
        ptr: Ptr<c_void>,
    ) -> Result<(), Status> {
        let SideQueue { driver, context, queue, .. } = *self;
        // SAFETY: the caller keeps `size` bytes at `ptr` until the queue has finished.
        unsafe {
            let read = |buffer, offset| {
                driver.0.try_call(command!(
                    queue,
                    clEnqueueReadBuffer { buffer, blocking_read: 0, offset, size, ptr }
                ))
            };
            let flags: u64 = driver.value(Subject::Memory(src_buffer), cl::CL_MEM_FLAGS)?;
            if flags & (cl::CL_MEM_HOST_WRITE_ONLY | cl::CL_MEM_HOST_NO_ACCESS) == 0 {
                return read(src_buffer, src_offset);
            }
            let buffer = driver.create(|errcode_ret| cl::clCreateBuffer {
                context,
                flags: 0,
                size,
                host_ptr: Ptr::NULL,
                errcode_ret,
            })?;
            let copy = command!(
                queue,
                clEnqueueCopyBuffer { src_buffer, dst_buffer: buffer, src_offset, dst_offset: 0, size }
            );
            let submitted = driver.0.try_call(copy).and_then(|()| read(buffer, 0));
            submitted.and(driver.0.try_call(cl::clReleaseMemObject { memobj: buffer }))
        }
    }

    /// Calls an extension's function, which the program itself may never have asked for.
    unsafe fn extension<A: Args<Returns = Status>>(&self, name: &CStr, args: A) -> Result<(), Status> {
        let platform = self.driver.value(Subject::Device(self.device), cl::CL_DEVICE_PLATFORM)?;
        // SAFETY: `name` is that of `A`'s function, and the caller vouches for the arguments.
        let status = unsafe {
            let lookup =
                cl::clGetExtensionFunctionAddressForPlatform { platform, func_name: Ptr::new(name.as_ptr()) };
            let function = self.driver.0.call(lookup).filter(|function| !function.is_null());
            function.map_or(cl::CL_INVALID_OPERATION, |function| unseen(|| args.call_at(function.address())))
        };
        if status.is_success() { Ok(()) } else { Err(status) }
    }

    fn finish(&self) -> Result<(), Status> {
        self.driver.drain(self.queue, PATIENCE)?.then_some(()).ok_or(cl::CL_DEVICE_NOT_AVAILABLE)
    }
}

impl Drop for SideQueue {
    fn drop(&mut self) {
        // SAFETY: the queue is ours.
        let released =
            unsafe { self.driver.0.try_call(cl::clReleaseCommandQueue { command_queue: self.queue }) };
        if let Err(status) = released {
            offtrace_core::message::say(format!(
                "cannot release our own queue: {}",
                status.name(offtrace_api::Api::OpenCl)
            ));
        }
    }
}

/// # Safety
/// The result may only be given to a driver that knows the address.
unsafe fn at(address: usize) -> Ptr<c_void> {
    // SAFETY: the caller's promise.
    unsafe { Ptr::new(std::ptr::with_exposed_provenance(address)) }
}
