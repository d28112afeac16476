//! The UR calls that layers make for themselves.
//!
//! Handles go to the driver as they are, so pass only those that the program holds alive.

use offtrace_api::{Handle, Pod, Ptr, Status, ur};
use offtrace_core::Driver;
use offtrace_core::query::poll;
use offtrace_core::query::property;
use std::ffi::{c_char, c_void};
use std::time::Duration;

/// What one of the `ur*GetInfo` functions is asked about.
#[derive(Clone, Copy, Debug)]
pub enum Subject {
    /// A platform.
    Platform(Handle),
    /// A device.
    Device(Handle),
    /// A context.
    Context(Handle),
    /// A queue.
    Queue(Handle),
    /// A buffer or image.
    Memory(Handle),
    /// An image.
    Image(Handle),
    /// An address in a context.
    Allocation(Handle, usize),
    /// A program.
    Program(Handle),
    /// A program's build for a device.
    Build(Handle, Handle),
    /// A kernel.
    Kernel(Handle),
    /// A kernel on a device.
    Group(Handle, Handle),
    /// A kernel's sub-groups on a device.
    SubGroup(Handle, Handle),
    /// An event.
    Event(Handle),
    /// The times of an event's command.
    Times(Handle),
}

/// Memory that a layer reads or writes for itself.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// An address in a USM allocation.
    Address(usize),
    /// An offset in a buffer.
    Buffer(Handle, usize),
}

/// One driver's functions, called unseen.
#[derive(Clone, Copy)]
pub struct Ur(pub &'static Driver);

impl Ur {
    /// A property that is one value.
    pub fn value<T: Pod>(self, subject: Subject, name: u32) -> Result<T, Status> {
        property::value(|value| self.info(subject, name, value))
    }

    /// A property that is an array.
    pub fn list<T: Pod>(self, subject: Subject, name: u32) -> Result<Vec<T>, Status> {
        property::list(|values| self.info(subject, name, values))
    }

    /// A property that is a string.
    pub fn text(self, subject: Subject, name: u32) -> Result<String, Status> {
        property::text(|bytes| self.info(subject, name, bytes))
    }

    /// The code and message of the adapter's last failure on this thread.
    pub fn last_error(self, adapter: Handle) -> Option<(i32, String)> {
        let (mut message, mut code) = (Ptr::<c_char>::NULL, 0);
        // SAFETY: both pointers outlive the call. Its status is no failure: it may be the last error's.
        unsafe {
            let (text, error) = (Ptr::new(&raw mut message), Ptr::new(&raw mut code));
            self.0.call(ur::urAdapterGetLastError { hAdapter: adapter, ppMessage: text, pError: error })?;
        }
        // SAFETY: the adapter has given null or a C string, which lasts until its next failure on this thread.
        Some((code, unsafe { message.trusted() }.text()?))
    }

    /// Takes a reference to a buffer.
    pub fn retain_memory(self, memory: Handle) -> Result<(), Status> {
        // SAFETY: the function has no pointer among its arguments.
        unsafe { self.0.try_call(ur::urMemRetain { hMem: memory }) }
    }

    /// Releases a reference that [`Ur::retain_memory`] took.
    pub fn release_memory(self, memory: Handle) -> Result<(), Status> {
        // SAFETY: the function has no pointer among its arguments.
        unsafe { self.0.try_call(ur::urMemRelease { hMem: memory }) }
    }

    /// The backend of a device's platform.
    pub(crate) fn backend_of(self, device: Handle) -> Result<u32, Status> {
        let platform = self.value(Subject::Device(device), ur::UR_DEVICE_INFO_PLATFORM)?;
        self.value(Subject::Platform(platform), ur::UR_PLATFORM_INFO_BACKEND)
    }

    /// Flushes a queue and waits for its commands. Returns false if that takes longer than `patience`.
    #[allow(non_snake_case)]
    pub fn drain(self, hQueue: Handle, patience: Duration) -> Result<bool, Status> {
        let mut hEvent = Handle::NULL;
        // Intel's v2 adapter spreads an out-of-order queue over several lists, and a marker follows only one of them.
        let device = self.value(Subject::Queue(hQueue), ur::UR_QUEUE_INFO_DEVICE);
        let needs_barrier =
            device.and_then(|device| self.backend_of(device)) == Ok(ur::UR_BACKEND_LEVEL_ZERO);
        // SAFETY: `hEvent` outlives the calls, and is released once.
        unsafe {
            let (phEventWaitList, phEvent) = (Ptr::NULL, Ptr::new(&raw mut hEvent));
            let numEventsInWaitList = 0;
            if needs_barrier {
                self.0.try_call(ur::urEnqueueEventsWaitWithBarrier {
                    hQueue,
                    numEventsInWaitList,
                    phEventWaitList,
                    phEvent,
                })
            } else {
                self.0.try_call(ur::urEnqueueEventsWait {
                    hQueue,
                    numEventsInWaitList,
                    phEventWaitList,
                    phEvent,
                })
            }?;
            let has_ended = || {
                let status =
                    self.value(Subject::Event(hEvent), ur::UR_EVENT_INFO_COMMAND_EXECUTION_STATUS)?;
                Ok([ur::UR_EVENT_STATUS_COMPLETE, ur::UR_EVENT_STATUS_ERROR].contains(&status))
            };
            let ended =
                self.0.try_call(ur::urQueueFlush { hQueue }).and_then(|()| poll::until(patience, has_ended));
            self.0.try_call(ur::urEventRelease { hEvent }).and(ended)
        }
    }

    /// Copies from `place`, which must have that many bytes, on a queue of our own.
    pub fn read(self, context: Handle, device: Handle, place: Place, bytes: &mut [u8]) -> Result<(), Status> {
        // SAFETY: the copy blocks, and writes `bytes` only.
        unsafe { self.copy(context, device, place, Ptr::new(bytes.as_mut_ptr()).cast(), bytes.len(), false) }
    }

    /// Copies to `place`, which must be bytes that the layer has added, on a queue of our own.
    pub fn write(self, context: Handle, device: Handle, place: Place, bytes: &[u8]) -> Result<(), Status> {
        // SAFETY: the copy blocks, and only reads `bytes`.
        unsafe { self.copy(context, device, place, Ptr::new(bytes.as_ptr()).cast(), bytes.len(), true) }
    }

    /// # Safety
    /// `host` must have `size` bytes.
    #[allow(non_snake_case)]
    unsafe fn copy(
        self,
        hContext: Handle,
        hDevice: Handle,
        place: Place,
        host: Ptr<c_void>,
        size: usize,
        to_place: bool,
    ) -> Result<(), Status> {
        let mut hQueue = Handle::NULL;
        let (numEventsInWaitList, phEventWaitList, phEvent) = (0, Ptr::NULL, Ptr::NULL);
        macro_rules! enqueue {
            ($function:ident { $($fields:tt)* }) => {
                self.0.try_call(ur::$function { hQueue, size, numEventsInWaitList, phEventWaitList, phEvent, $($fields)* })
            };
        }
        // SAFETY: the caller's promise; the queue that is released was made here.
        unsafe {
            let phQueue = Ptr::new(&raw mut hQueue);
            self.0.try_call(ur::urQueueCreate { hContext, hDevice, pProperties: Ptr::NULL, phQueue })?;
            let copied = match place {
                Place::Address(address) => {
                    let there = Ptr::new(std::ptr::with_exposed_provenance(address));
                    let (pDst, pSrc) = if to_place { (there, host) } else { (host, there) };
                    enqueue!(urEnqueueUSMMemcpy { blocking: true, pDst, pSrc })
                }
                Place::Buffer(hBuffer, offset) if to_place => {
                    enqueue!(urEnqueueMemBufferWrite { hBuffer, blockingWrite: true, offset, pSrc: host })
                }
                Place::Buffer(hBuffer, offset) => {
                    enqueue!(urEnqueueMemBufferRead { hBuffer, blockingRead: true, offset, pDst: host })
                }
            };
            copied.and(self.0.try_call(ur::urQueueRelease { hQueue }))
        }
    }

    /// Fills `values`, or if that is empty returns the property's size in bytes.
    #[allow(non_snake_case)]
    fn info<T: Pod>(self, subject: Subject, propName: u32, values: &mut [T]) -> Result<usize, Status> {
        let mut size = 0;
        let propSize = size_of_val(values);
        // SAFETY: both pointers outlive the call, and the driver writes at most `propSize` bytes.
        // An address that is asked about is never followed.
        unsafe {
            let pPropValue = if values.is_empty() { Ptr::NULL } else { Ptr::new(values.as_mut_ptr()).cast() };
            let pPropSizeRet = Ptr::new(&raw mut size);
            macro_rules! ask {
                ($function:ident { $($field:ident),* }) => {
                    self.0.try_call(ur::$function { $($field,)* propName, propSize, pPropValue, pPropSizeRet })
                };
            }
            match subject {
                Subject::Platform(hPlatform) => ask!(urPlatformGetInfo { hPlatform }),
                Subject::Device(hDevice) => ask!(urDeviceGetInfo { hDevice }),
                Subject::Context(hContext) => ask!(urContextGetInfo { hContext }),
                Subject::Queue(hQueue) => ask!(urQueueGetInfo { hQueue }),
                Subject::Memory(hMemory) => ask!(urMemGetInfo { hMemory }),
                Subject::Image(hMemory) => ask!(urMemImageGetInfo { hMemory }),
                Subject::Allocation(hContext, address) => {
                    let pMem = Ptr::new(std::ptr::with_exposed_provenance(address));
                    ask!(urUSMGetMemAllocInfo { hContext, pMem })
                }
                Subject::Program(hProgram) => ask!(urProgramGetInfo { hProgram }),
                Subject::Build(hProgram, hDevice) => ask!(urProgramGetBuildInfo { hProgram, hDevice }),
                Subject::Kernel(hKernel) => ask!(urKernelGetInfo { hKernel }),
                Subject::Group(hKernel, hDevice) => ask!(urKernelGetGroupInfo { hKernel, hDevice }),
                Subject::SubGroup(hKernel, hDevice) => ask!(urKernelGetSubGroupInfo { hKernel, hDevice }),
                Subject::Event(hEvent) => ask!(urEventGetInfo { hEvent }),
                Subject::Times(hEvent) => ask!(urEventGetProfilingInfo { hEvent }),
            }?;
        }
        Ok(size)
    }
}
