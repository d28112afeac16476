//! Programs and kernels of our own, which stand in for the program's in a launch.

use super::{OpenCl, Subject};
use offtrace_api::{Args, Callback, Handle, Ptr, Status, cl};
use offtrace_core::message;
use offtrace_core::query::poll;
use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::time::Duration;

/// A module in an intermediate language, and how the program has built it.
pub struct Module<'a> {
    /// The module.
    pub code: &'a [u8],
    /// The options of its build or compilation.
    pub options: &'a CStr,
    /// Its specialisation constants, by id.
    pub constants: &'a [(u32, Vec<u8>)],
}

/// A failed build's status and log.
pub type BuildFailure = (Status, String);

/// How the program has set one of a kernel's arguments.
#[derive(Clone)]
pub enum Setting {
    /// With `clSetKernelArg`, to these bytes.
    Value(Vec<u8>),
    /// With `clSetKernelArg`, to this size and no value.
    Size(usize),
    /// To an address in shared virtual memory.
    Svm(usize),
    /// To an address in Intel's unified shared memory, with this driver's extension.
    Usm(OpenCl, usize),
}

/// One reference of ours, which is released when it is dropped.
struct Owned {
    driver: OpenCl,
    handle: Handle,
    release: unsafe fn(OpenCl, Handle) -> Result<(), Status>,
}

/// A program of our own.
pub struct OwnProgram(Owned);

/// A kernel of our own.
pub struct OwnKernel(Owned);

/// A launch of an [`OwnKernel`], and the read of its table's first words.
pub struct Flight {
    launch: Owned,
    /// The read's event, or the status with which the driver refused the read.
    read: Result<Owned, Status>,
    /// Freed only once the read is known to have ended.
    output: ManuallyDrop<Vec<u64>>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and the function is the one for its kind.
        if let Err(status) = unsafe { (self.release)(self.driver, self.handle) } {
            message::say(format!(
                "cannot release an object of our own: {}",
                status.name(offtrace_api::Api::OpenCl)
            ));
        }
    }
}

impl OpenCl {
    fn own_program(self, handle: Handle) -> OwnProgram {
        // SAFETY: `Owned` gives the function its own handle, once.
        let release =
            |driver: OpenCl, program| unsafe { driver.0.try_call(cl::clReleaseProgram { program }) };
        OwnProgram(Owned { driver: self, handle, release })
    }

    fn own_buffer(self, handle: Handle) -> Owned {
        Owned { driver: self, handle, release: OpenCl::release_memory }
    }

    fn own_event(self, handle: Handle) -> Owned {
        // SAFETY: `Owned` gives the function its own handle, once.
        let release = |driver: OpenCl, event| unsafe { driver.0.try_call(cl::clReleaseEvent { event }) };
        Owned { driver: self, handle, release }
    }

    /// Builds `code`, a binary, for `device`.
    pub fn build_binary(
        self,
        context: Handle,
        device: Handle,
        code: &[u8],
        options: &CStr,
    ) -> Result<OwnProgram, BuildFailure> {
        let (start, length) = (code.as_ptr(), code.len());
        // SAFETY: each list has one element, and outlives the call.
        let program = unsafe {
            self.create(|errcode_ret| cl::clCreateProgramWithBinary {
                context,
                num_devices: 1,
                device_list: Ptr::new(&raw const device),
                lengths: Ptr::new(&raw const length),
                binaries: Ptr::new(&raw const start).cast(),
                binary_status: Ptr::NULL,
                errcode_ret,
            })
        };
        self.own_program(program.map_err(without_log)?).build(device, options)
    }

    /// Builds one module for `device`; or, with `link_options`, compiles the modules and links them.
    pub fn build_modules(
        self,
        context: Handle,
        device: Handle,
        modules: &[Module],
        link_options: Option<&CStr>,
    ) -> Result<OwnProgram, BuildFailure> {
        let mut parts = Vec::new();
        for module in modules {
            let program = self.load(context, module).map_err(without_log)?;
            if link_options.is_none() {
                return program.build(device, module.options);
            }
            parts.push(program.compile(device, module.options)?);
        }
        let inputs = Vec::from_iter(parts.iter().map(|part| part.0.handle));
        let mut code = 0;
        // SAFETY: the lists have their counts, and outlive the call. A failed link may return a program for its log.
        let linked = unsafe {
            self.0.call(cl::clLinkProgram {
                context,
                num_devices: 1,
                device_list: Ptr::new(&raw const device),
                options: Ptr::new(link_options.unwrap_or_default().as_ptr()),
                num_input_programs: inputs.len() as u32,
                input_programs: Ptr::new(inputs.as_ptr()),
                pfn_notify: Default::default(),
                user_data: Ptr::NULL,
                errcode_ret: Ptr::new(&raw mut code),
            })
        };
        match linked {
            None => Err(without_log(cl::CL_INVALID_OPERATION)),
            Some(Handle::NULL) => Err(without_log(Status(code))),
            Some(linked) => {
                self.own_program(linked).unless(device, if code == 0 { Ok(()) } else { Err(Status(code)) })
            }
        }
    }

    fn load(self, context: Handle, module: &Module) -> Result<OwnProgram, Status> {
        let (il, length) = (module.code.as_ptr(), module.code.len());
        // SAFETY: each pointer has as many bytes as the call is told, and outlives the call.
        unsafe {
            let made = self.create(|errcode_ret| cl::clCreateProgramWithIL {
                context,
                il: Ptr::new(il).cast(),
                length,
                errcode_ret,
            });
            let program = self.own_program(made?);
            for (id, value) in module.constants {
                let set = self.0.try_call(cl::clSetProgramSpecializationConstant {
                    program: program.0.handle,
                    spec_id: *id,
                    spec_size: value.len(),
                    spec_value: Ptr::new(value.as_ptr()).cast(),
                });
                // A copy has only the constants that its kernel uses.
                set.or_else(|status| if status == cl::CL_INVALID_SPEC_ID { Ok(()) } else { Err(status) })?;
            }
            Ok(program)
        }
    }

    /// A buffer of `bytes` zeros. They are fresh pages, which cost nothing until a kernel touches them.
    fn zeros(self, context: Handle, bytes: usize) -> Result<Owned, Status> {
        extern "C" fn unmap(_: Handle, pages: *mut c_void) {
            // SAFETY: the pointer is the box from below, and the driver calls back once.
            drop(unsafe { Box::from_raw(pages.cast::<memmap2::MmapMut>()) });
        }
        let pages = memmap2::MmapOptions::new().len(bytes).no_reserve_swap().map_anon();
        let mut pages = Box::new(pages.or(Err(cl::CL_OUT_OF_HOST_MEMORY))?);
        // SAFETY: the pages have `bytes` bytes, and stay mapped until the driver has destroyed the buffer.
        unsafe {
            let (flags, host_ptr) = (cl::CL_MEM_USE_HOST_PTR, Ptr::new(pages.as_mut_ptr()).cast());
            let made = self.create(|errcode_ret| cl::clCreateBuffer {
                context,
                flags,
                size: bytes,
                host_ptr,
                errcode_ret,
            });
            let buffer = self.own_buffer(made?);
            self.0.try_call(cl::clSetMemObjectDestructorCallback {
                memobj: buffer.handle,
                pfn_notify: Callback(unmap as *const () as usize),
                user_data: Ptr::new(Box::into_raw(pages)).cast(),
            })?;
            Ok(buffer)
        }
    }
}

fn without_log(status: Status) -> BuildFailure {
    (status, String::new())
}

impl OwnProgram {
    fn build(self, device: Handle, options: &CStr) -> Result<OwnProgram, BuildFailure> {
        // SAFETY: the list has one device, and both pointers outlive the call.
        let built = unsafe {
            self.0.driver.0.try_call(cl::clBuildProgram {
                program: self.0.handle,
                num_devices: 1,
                device_list: Ptr::new(&raw const device),
                options: Ptr::new(options.as_ptr()),
                pfn_notify: Default::default(),
                user_data: Ptr::NULL,
            })
        };
        self.unless(device, built)
    }

    fn compile(self, device: Handle, options: &CStr) -> Result<OwnProgram, BuildFailure> {
        // SAFETY: the list has one device, and both pointers outlive the call.
        let compiled = unsafe {
            self.0.driver.0.try_call(cl::clCompileProgram {
                program: self.0.handle,
                num_devices: 1,
                device_list: Ptr::new(&raw const device),
                options: Ptr::new(options.as_ptr()),
                num_input_headers: 0,
                input_headers: Ptr::NULL,
                header_include_names: Ptr::NULL,
                pfn_notify: Default::default(),
                user_data: Ptr::NULL,
            })
        };
        self.unless(device, compiled)
    }

    fn unless(self, device: Handle, outcome: Result<(), Status>) -> Result<OwnProgram, BuildFailure> {
        let log = || self.0.driver.text(Subject::Build(self.0.handle, device), cl::CL_PROGRAM_BUILD_LOG);
        outcome.map_err(|status| (status, log().unwrap_or_default())).map(|()| self)
    }

    /// A new kernel, with no argument set.
    pub fn kernel(&self, name: &CStr) -> Result<OwnKernel, Status> {
        let Owned { driver, handle: program, .. } = self.0;
        // SAFETY: the name outlives the call, and `Owned` gives the release its own handle, once.
        unsafe {
            let kernel_name = Ptr::new(name.as_ptr());
            let handle =
                driver.create(|errcode_ret| cl::clCreateKernel { program, kernel_name, errcode_ret })?;
            let release = |driver: OpenCl, kernel| driver.0.try_call(cl::clReleaseKernel { kernel });
            Ok(OwnKernel(Owned { driver, handle, release }))
        }
    }
}

impl OwnKernel {
    /// The kernel's handle, for queries.
    pub fn handle(&self) -> Handle {
        self.0.handle
    }

    /// Sets an argument as the program has set its own kernel's.
    pub fn set(&self, arg_index: u32, setting: &Setting) -> Result<(), Status> {
        let Owned { driver, handle: kernel, .. } = self.0;
        // SAFETY: a value has its length, and an address only goes to the driver that has already taken it.
        unsafe {
            let at = |address| Ptr::new(std::ptr::with_exposed_provenance(address));
            match *setting {
                Setting::Value(ref bytes) => {
                    let (arg_size, arg_value) = (bytes.len(), Ptr::new(bytes.as_ptr()).cast());
                    driver.0.try_call(cl::clSetKernelArg { kernel, arg_index, arg_size, arg_value })
                }
                Setting::Size(arg_size) => driver.0.try_call(cl::clSetKernelArg {
                    kernel,
                    arg_index,
                    arg_size,
                    arg_value: Ptr::NULL,
                }),
                Setting::Svm(address) => driver.0.try_call(cl::clSetKernelArgSVMPointer {
                    kernel,
                    arg_index,
                    arg_value: at(address),
                }),
                Setting::Usm(driver, address) => driver.0.try_call(cl::clSetKernelArgMemPointerINTEL {
                    kernel,
                    arg_index,
                    arg_value: at(address),
                }),
            }
        }
    }

    /// Makes a call of `clSetKernelExecInfo`.
    pub fn set_exec_info(&self, param_name: u32, value: &[u8]) -> Result<(), Status> {
        // SAFETY: the value has its length, and outlives the call.
        unsafe {
            let (kernel, param_value_size, param_value) =
                (self.0.handle, value.len(), Ptr::new(value.as_ptr()).cast());
            self.0.driver.0.try_call(cl::clSetKernelExecInfo {
                kernel,
                param_name,
                param_value_size,
                param_value,
            })
        }
    }

    /// Gives the kernel `table` and `scratch_bytes` zeros as its arguments from `index` on. Returns the table's buffer
    /// and the scratch buffer, which must live until the launch is submitted.
    fn attach(
        &self,
        context: Handle,
        index: u32,
        table: &[u64],
        scratch_bytes: usize,
    ) -> Result<[Owned; 2], Status> {
        let driver = self.0.driver;
        let copy_of = |words: &[u64]| {
            // SAFETY: the driver copies the words before it returns.
            let made = unsafe {
                let (flags, size, host_ptr) =
                    (cl::CL_MEM_COPY_HOST_PTR, size_of_val(words), Ptr::new(words.as_ptr()).cast());
                driver.create(|errcode_ret| cl::clCreateBuffer {
                    context,
                    flags,
                    size,
                    host_ptr,
                    errcode_ret,
                })
            };
            made.map(|handle| driver.own_buffer(handle))
        };
        let scratch = match scratch_bytes {
            ..=65536 => copy_of(&vec![0; scratch_bytes.div_ceil(8).max(2)]),
            _ => driver.zeros(context, scratch_bytes),
        };
        let buffers = [copy_of(table)?, scratch?];
        for (index, buffer) in (index..).zip(&buffers) {
            self.set(index, &Setting::Value(buffer.handle.0.to_ne_bytes().into()))?;
        }
        Ok(buffers)
    }

    /// Submits the launch that `command` makes of this kernel and a place for its event. The kernel's last two arguments,
    /// from `index` on, are a copy of `table` and `scratch_bytes` zeros. The launch's event also goes to `event`, the
    /// place that the call in progress has for it. On an error nothing has been submitted.
    pub fn launch<A: Args<Returns = Status>>(
        &self,
        [context, command_queue]: [Handle; 2],
        (index, table, scratch_bytes): (u32, &[u64], usize),
        output_words: usize,
        event: Ptr<Handle>,
        command: impl FnOnce(Handle, Ptr<Handle>) -> A,
    ) -> Result<Flight, Status> {
        let driver = self.0.driver;
        let [table, _scratch] = self.attach(context, index, table, scratch_bytes)?;
        let (mut launched, mut read) = (Handle::NULL, Handle::NULL);
        let mut output = ManuallyDrop::new(vec![0; output_words]);
        // SAFETY: the launch's other arguments and `event` are the call's own. `output` outlives the read.
        unsafe {
            driver.0.try_call(command(self.0.handle, Ptr::new(&raw mut launched)))?;
            let launch = driver.own_event(launched);
            if !event.is_null() && driver.0.try_call(cl::clRetainEvent { event: launched }).is_ok() {
                event.trusted().write(launched);
            }
            let submitted = driver.0.try_call(cl::clEnqueueReadBuffer {
                command_queue,
                buffer: table.handle,
                blocking_read: cl::CL_FALSE,
                offset: 0,
                size: 8 * output_words,
                ptr: Ptr::new(output.as_mut_ptr()).cast(),
                num_events_in_wait_list: 1,
                event_wait_list: Ptr::new(&raw const launched),
                event: Ptr::new(&raw mut read),
            });
            Ok(Flight { launch, read: submitted.map(|()| driver.own_event(read)), output })
        }
    }
}

impl Owned {
    /// Whether this event's command has ended. An error is the command's own, or the query's.
    fn has_ended(&self) -> Result<bool, Status> {
        match self.driver.value(Subject::Event(self.handle), cl::CL_EVENT_COMMAND_EXECUTION_STATUS)? {
            error @ ..0 => Err(Status(error)),
            status => Ok(status == cl::CL_COMPLETE),
        }
    }
}

impl Flight {
    /// The table's first words, once the kernel has ended. Waits up to `for_kernel` for that, and then up to
    /// `for_read` for the read. With `None`, ask again later.
    pub fn output(&mut self, for_kernel: Duration, for_read: Duration) -> Result<Option<Vec<u64>>, Status> {
        let read = self.read.as_ref().map_err(|&status| status)?;
        let has_ended = poll::until(for_kernel, || self.launch.has_ended())?
            && poll::until(for_read, || read.has_ended())?;
        Ok(has_ended.then(|| std::mem::take(&mut *self.output)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use offtrace_core::Driver;

    static EMPTY: Driver = Driver::new();

    #[test]
    fn a_driver_with_no_linker_fails_the_link_with_a_status() {
        let linked = OpenCl(&EMPTY).build_modules(Handle::NULL, Handle::NULL, &[], Some(c""));
        assert_eq!(linked.err(), Some(without_log(cl::CL_INVALID_OPERATION)));
    }

    #[test]
    fn a_refused_read_keeps_its_status() {
        let launch = Owned { driver: OpenCl(&EMPTY), handle: Handle::NULL, release: |_, _| Ok(()) };
        let mut flight =
            Flight { launch, read: Err(cl::CL_INVALID_MEM_OBJECT), output: ManuallyDrop::default() };
        assert_eq!(flight.output(Duration::ZERO, Duration::ZERO), Err(cl::CL_INVALID_MEM_OBJECT));
    }
}
