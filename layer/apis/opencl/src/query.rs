//! The OpenCL calls that layers make for themselves.
//!
//! Handles go to the driver as they are, so pass only those that the program holds alive.

mod callback;
mod drain;
mod own_kernel;
mod side_queue;

pub use callback::relay_event_callback;
pub use own_kernel::{BuildFailure, Flight, Module, OwnKernel, OwnProgram, Setting};
pub use side_queue::{Place, SideQueue};

use offtrace_api::{Args, Handle, Pod, Ptr, Status, cl};
use offtrace_core::Driver;
use offtrace_core::query::{host, property};
use std::ffi::CStr;

/// What one of the `clGet*Info` functions is asked about.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    /// A platform.
    Platform(Handle),
    /// A device.
    Device(Handle),
    /// A context.
    Context(Handle),
    /// A command queue.
    Queue(Handle),
    /// A buffer, image or pipe.
    Memory(Handle),
    /// An image.
    Image(Handle),
    /// A program.
    Program(Handle),
    /// A program's build for a device.
    Build(Handle, Handle),
    /// A kernel.
    Kernel(Handle),
    /// A kernel's argument, by index.
    Argument(Handle, u32),
    /// A kernel on a device.
    WorkGroup(Handle, Handle),
    /// An event.
    Event(Handle),
    /// The times of an event's command.
    Times(Handle),
}

/// One driver's functions, called unseen.
#[derive(Clone, Copy)]
pub struct OpenCl(pub &'static Driver);

impl OpenCl {
    /// A property that is one value.
    #[inline(always)]
    pub fn value<T: Pod>(self, subject: Subject, name: u32) -> Result<T, Status> {
        property::value(|value| self.info(subject, name, value))
    }

    /// A property's size in bytes.
    pub fn size(self, subject: Subject, name: u32) -> Result<usize, Status> {
        self.info::<u8>(subject, name, &mut [])
    }

    /// A property that is an array.
    pub fn list<T: Pod>(self, subject: Subject, name: u32) -> Result<Vec<T>, Status> {
        property::list(|values| self.info(subject, name, values))
    }

    /// A property that is a string.
    pub fn text(self, subject: Subject, name: u32) -> Result<String, Status> {
        property::text(|bytes| self.info(subject, name, bytes))
    }

    /// Fills `values`, unless empty, and returns the property's size in bytes.
    #[inline(always)]
    fn info<T: Pod>(self, subject: Subject, param_name: u32, values: &mut [T]) -> Result<usize, Status> {
        let mut size = 0;
        let param_value_size = size_of_val(values);
        // SAFETY: both pointers outlive the call, and the driver writes at most `param_value_size` bytes.
        unsafe {
            let param_value =
                if values.is_empty() { Ptr::NULL } else { Ptr::new(values.as_mut_ptr()).cast() };
            let param_value_size_ret = Ptr::new(&raw mut size);
            macro_rules! ask {
                ($function:ident { $($field:ident),* }) => {
                    self.0.try_call(cl::$function {
                        $($field,)* param_name, param_value_size, param_value, param_value_size_ret
                    })
                };
            }
            match subject {
                Subject::Platform(platform) => ask!(clGetPlatformInfo { platform }),
                Subject::Device(device) => ask!(clGetDeviceInfo { device }),
                Subject::Context(context) => ask!(clGetContextInfo { context }),
                Subject::Queue(command_queue) => ask!(clGetCommandQueueInfo { command_queue }),
                Subject::Memory(memobj) => ask!(clGetMemObjectInfo { memobj }),
                Subject::Image(image) => ask!(clGetImageInfo { image }),
                Subject::Program(program) => ask!(clGetProgramInfo { program }),
                Subject::Build(program, device) => ask!(clGetProgramBuildInfo { program, device }),
                Subject::Kernel(kernel) => ask!(clGetKernelInfo { kernel }),
                Subject::Argument(kernel, arg_indx) => ask!(clGetKernelArgInfo { kernel, arg_indx }),
                Subject::WorkGroup(kernel, device) => ask!(clGetKernelWorkGroupInfo { kernel, device }),
                Subject::Event(event) => ask!(clGetEventInfo { event }),
                Subject::Times(event) => ask!(clGetEventProfilingInfo { event }),
            }?;
        }
        Ok(size)
    }

    /// Whether the driver describes the arguments of kernels that are built from source with
    /// `options`. It builds a tiny program to find out.
    pub fn describes_arguments(self, context: Handle, options: Option<&CStr>) -> Result<bool, Status> {
        let source = c"kernel void probe(global int *a) {}".as_ptr();
        // SAFETY: the strings end in a null and outlive the calls; what is released was made here.
        unsafe {
            let strings = Ptr::new(&raw const source).cast();
            let program = self.create(|errcode_ret| cl::clCreateProgramWithSource {
                context,
                count: 1,
                strings,
                lengths: Ptr::NULL,
                errcode_ret,
            })?;
            let kernel = self
                .0
                .try_call(cl::clBuildProgram {
                    program,
                    num_devices: 0,
                    device_list: Ptr::NULL,
                    options: options.map_or(Ptr::NULL, |options| Ptr::new(options.as_ptr())),
                    pfn_notify: Default::default(),
                    user_data: Ptr::NULL,
                })
                .and_then(|()| {
                    let kernel_name = Ptr::new(c"probe".as_ptr());
                    self.create(|errcode_ret| cl::clCreateKernel { program, kernel_name, errcode_ret })
                });
            self.0.try_call(cl::clReleaseProgram { program })?;
            let kernel = kernel?;
            let described = self.text(Subject::Argument(kernel, 0), cl::CL_KERNEL_ARG_NAME).is_ok();
            self.0.try_call(cl::clReleaseKernel { kernel })?;
            Ok(described)
        }
    }

    /// Takes a reference to a memory object.
    pub fn keep(self, memobj: Handle) -> Result<(), Status> {
        // SAFETY: the function has no pointer among its arguments.
        unsafe { self.0.try_call(cl::clRetainMemObject { memobj }) }
    }

    /// Releases a reference that [`OpenCl::keep`] took.
    pub fn release_memory(self, memobj: Handle) -> Result<(), Status> {
        // SAFETY: the function has no pointer among its arguments.
        unsafe { self.0.try_call(cl::clReleaseMemObject { memobj }) }
    }

    /// Takes a reference to a context.
    pub fn retain_context(self, context: Handle) -> Result<(), Status> {
        // SAFETY: the function has no pointer among its arguments.
        unsafe { self.0.try_call(cl::clRetainContext { context }) }
    }

    /// Releases a reference that [`OpenCl::retain_context`] took.
    pub fn release_context(self, context: Handle) -> Result<(), Status> {
        // SAFETY: the function has no pointer among its arguments.
        unsafe { self.0.try_call(cl::clReleaseContext { context }) }
    }

    /// Frees shared virtual memory that the program has asked to free.
    pub fn free_svm(self, context: Handle, address: usize) -> Result<(), Status> {
        // SAFETY: the pointer only goes to the driver that allocated it.
        let freed = unsafe {
            self.0.call(cl::clSVMFree {
                context,
                svm_pointer: Ptr::new(std::ptr::with_exposed_provenance(address)),
            })
        };
        freed.ok_or(cl::CL_INVALID_OPERATION)
    }

    /// Frees Intel's unified shared memory that the program has asked to free.
    pub fn free_usm(self, context: Handle, address: usize) -> Result<(), Status> {
        // SAFETY: the pointer only goes to the driver that allocated it.
        unsafe {
            self.0.try_call(cl::clMemFreeINTEL {
                context,
                ptr: Ptr::new(std::ptr::with_exposed_provenance(address)),
            })
        }
    }

    /// Calls a function that returns an object and has an `errcode_ret`.
    ///
    /// # Safety
    /// As for [`Driver::call`].
    unsafe fn create<A: Args>(self, args: impl FnOnce(Ptr<i32>) -> A) -> Result<A::Returns, Status> {
        let mut code = 0;
        // SAFETY: `code` outlives the call; the rest is the caller's promise.
        let object = unsafe { self.0.call(args(Ptr::new(&raw mut code))) }.ok_or(cl::CL_INVALID_OPERATION)?;
        if code == 0 { Ok(object) } else { Err(Status(code)) }
    }
}

/// Runs `call`, which passes `bytes` to a driver that only reads them, and only until it returns.
pub fn lend<T, R>(bytes: &[u8], call: impl FnOnce(Ptr<T>) -> R) -> R {
    // SAFETY: the bytes outlive `call`.
    call(unsafe { Ptr::new(bytes.as_ptr()) }.cast())
}

/// Whether `handle` can be an object of the driver that made `known`. An installable driver's
/// objects all begin with the address of its dispatch table.
pub fn is_like(handle: Handle, known: Handle) -> bool {
    let table = |handle: Handle| {
        let is_word = handle.0.is_multiple_of(align_of::<usize>()) && host::is_readable(handle.0 as u64);
        // SAFETY: the word is aligned, so it lies in the page that was found readable.
        is_word.then(|| unsafe { std::ptr::with_exposed_provenance::<usize>(handle.0).read_volatile() })
    };
    table(handle) == table(known)
}
