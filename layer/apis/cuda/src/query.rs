//! The CUDA calls that layers make for themselves.
//!
//! Handles go to the driver as they are, so pass only those that the program's own call passes.

mod modules;
mod staging;

pub use staging::{SLOT_WORDS, Sent, Slot};

use offtrace_api::{Handle, Ptr, Status, cuda};
use offtrace_core::Driver;
use offtrace_core::query::poll;
use std::ffi::c_char;
use std::ops::Range;
use std::time::Duration;

/// Something that can be launched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launchable {
    /// A `CUfunction`, which belongs to one context.
    Function(Handle),
    /// A `CUkernel`, which serves them all.
    Kernel(Handle),
}

/// A kernel's parameters, as the driver has described them.
#[derive(PartialEq, Eq, Hash)]
pub struct Layout {
    kernel: Handle,
    parameters: Vec<(usize, usize)>,
}

impl Layout {
    /// The kernel.
    pub fn kernel(&self) -> Handle {
        self.kernel
    }

    /// The offset and the size of each parameter.
    pub fn parameters(&self) -> &[(usize, usize)] {
        &self.parameters
    }
}

/// One driver's functions, called unseen.
#[derive(Clone, Copy)]
pub struct Cuda(pub &'static Driver);

impl Cuda {
    /// The calling thread's context; null if it has none.
    #[inline]
    pub fn current_context(self) -> Result<Handle, Status> {
        // SAFETY: the one pointer is `get`'s.
        unsafe { self.0.get(|pctx| cuda::cuCtxGetCurrent { pctx }) }
    }

    /// The device of the calling thread's context.
    pub fn current_device(self) -> Result<i32, Status> {
        // SAFETY: the one pointer is `get`'s.
        unsafe { self.0.get(|device| cuda::cuCtxGetDevice { device }) }
    }

    /// Whether the primary context of `dev` exists.
    pub fn is_primary_active(self, dev: i32) -> Result<bool, Status> {
        let mut flags = 0;
        // SAFETY: the pointers are `get`'s and a local's.
        let active = unsafe {
            self.0.get(|active| cuda::cuDevicePrimaryCtxGetState {
                dev,
                flags: Ptr::new(&raw mut flags),
                active,
            })
        }?;
        Ok(active != 0)
    }

    /// One of the `CU_DEVICE_ATTRIBUTE_*` of the current device.
    pub fn device_attribute(self, attrib: u32) -> Result<i32, Status> {
        let dev = self.current_device()?;
        // SAFETY: the one pointer is `get`'s.
        unsafe { self.0.get(|pi| cuda::cuDeviceGetAttribute { pi, attrib, dev }) }
    }

    /// One of the `CU_FUNC_ATTRIBUTE_*`, on the current device.
    pub fn kernel_attribute(self, kernel: Launchable, attrib: u32) -> Result<i32, Status> {
        let dev = self.current_device()?;
        // SAFETY: the one pointer is `get`'s, and the handle the program's.
        unsafe {
            match kernel {
                Launchable::Function(hfunc) => {
                    self.0.get(|pi| cuda::cuFuncGetAttribute { pi, attrib, hfunc })
                }
                Launchable::Kernel(kernel) => {
                    self.0.get(|pi| cuda::cuKernelGetAttribute { pi, attrib, kernel, dev })
                }
            }
        }
    }

    /// A kernel's symbol, mangled as the compiler left it.
    pub fn kernel_name(self, kernel: Launchable) -> Result<String, Status> {
        // SAFETY: the one pointer is `get`'s, and the handle the program's.
        let name: Ptr<c_char> = unsafe {
            match kernel {
                Launchable::Function(hfunc) => self.0.get(|name| cuda::cuFuncGetName { name, hfunc }),
                Launchable::Kernel(hfunc) => self.0.get(|name| cuda::cuKernelGetName { name, hfunc }),
            }
        }?;
        // SAFETY: the driver has given a C string that lasts as long as the kernel.
        Ok(unsafe { name.trusted() }.text().unwrap_or_default())
    }

    /// A kernel's parameters.
    pub fn layout(self, kernel: Launchable) -> Result<Layout, Status> {
        let (Launchable::Function(handle) | Launchable::Kernel(handle)) = kernel;
        let mut all = Vec::new();
        loop {
            match self.parameter(kernel, all.len()) {
                Ok(parameter) => all.push(parameter),
                // That is how the driver says that there is no more.
                Err(cuda::CUDA_ERROR_INVALID_VALUE) => return Ok(Layout { kernel: handle, parameters: all }),
                Err(status) => return Err(status),
            }
        }
    }

    #[allow(non_snake_case)]
    fn parameter(self, kernel: Launchable, paramIndex: usize) -> Result<(usize, usize), Status> {
        let mut size = 0;
        // SAFETY: the pointers are `get`'s and a local's, and the handle is the program's.
        let offset = unsafe {
            let paramSize = Ptr::new(&raw mut size);
            match kernel {
                Launchable::Function(func) => self.0.get(|paramOffset| cuda::cuFuncGetParamInfo {
                    func,
                    paramIndex,
                    paramOffset,
                    paramSize,
                }),
                Launchable::Kernel(kernel) => self.0.get(|paramOffset| cuda::cuKernelGetParamInfo {
                    kernel,
                    paramIndex,
                    paramOffset,
                    paramSize,
                }),
            }
        }?;
        Ok((offset, size))
    }

    /// The `CU_MEMORYTYPE_*` of `address`; zero if the driver doesn't know it.
    pub fn memory_type(self, address: u64) -> Result<u32, Status> {
        self.pointer_attribute(cuda::CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address).map(|answer| answer as u32)
    }

    /// The addresses of the allocation that `address` is in; none if the driver doesn't know it.
    pub fn range(self, address: u64) -> Result<Range<u64>, Status> {
        let start = self.pointer_attribute(cuda::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, address)?;
        let size = self.pointer_attribute(cuda::CU_POINTER_ATTRIBUTE_RANGE_SIZE, address)?;
        Ok(start..start.saturating_add(size))
    }

    /// Asks about a graph, executable graph, module or context, by its C type. For these types the driver
    /// rejects a dead handle. It crashes on a dead stream or event.
    pub fn check_handle(self, ty: &str, handle: Handle) -> Result<(), Status> {
        // SAFETY: the pointers are `get`'s or null, and the handle is the program's.
        unsafe {
            match ty {
                "CUgraph" => self
                    .0
                    .get(|count| cuda::cuGraphGetNodes { hGraph: handle, nodes: Ptr::NULL, numNodes: count })
                    .map(drop),
                "CUgraphExec" => {
                    self.0.get(|flags| cuda::cuGraphExecGetFlags { hGraphExec: handle, flags }).map(drop)
                }
                "CUmodule" => {
                    self.0.get(|count| cuda::cuModuleGetFunctionCount { count, mod_: handle }).map(drop)
                }
                "CUcontext" => {
                    self.0.get(|version| cuda::cuCtxGetApiVersion { ctx: handle, version }).map(drop)
                }
                _ => Err(cuda::CUDA_ERROR_NOT_SUPPORTED),
            }
        }
    }

    /// One of the `CU_POINTER_ATTRIBUTE_*` whose answer has at most eight bytes.
    fn pointer_attribute(self, mut attribute: u32, address: u64) -> Result<u64, Status> {
        let mut answer = 0u64;
        // SAFETY: both lists have one element, and this module's attributes have answers that fit.
        unsafe {
            let mut place = Ptr::new(&raw mut answer).cast();
            let (attributes, data) = (Ptr::new(&raw mut attribute), Ptr::new(&raw mut place));
            self.0.try_call(cuda::cuPointerGetAttributes {
                numAttributes: 1,
                attributes,
                data,
                ptr: address,
            })?;
        }
        Ok(answer)
    }

    /// Whether `stream` is capturing, or has a capture that is spoilt.
    pub fn is_capturing(self, stream: Handle) -> Result<bool, Status> {
        // SAFETY: the one pointer is `get`'s, and the handle the program's.
        let status = unsafe {
            self.0.get(|status| cuda::cuStreamIsCapturing { hStream: stream, captureStatus: status })
        }?;
        Ok(status != cuda::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    /// Waits for all work of the calling thread's context.
    pub fn synchronize(self) -> Result<(), Status> {
        // SAFETY: the call has no argument.
        unsafe { self.0.try_call(cuda::cuCtxSynchronize {}) }
    }

    /// Waits for a stream's commands. Returns false if that takes longer than `patience`.
    #[allow(non_snake_case)]
    pub fn drain(self, hStream: Handle, patience: Duration) -> Result<bool, Status> {
        // SAFETY: the call has no pointer among its arguments.
        poll::until(patience, || match unsafe { self.0.try_call(cuda::cuStreamQuery { hStream }) } {
            Err(cuda::CUDA_ERROR_NOT_READY) => Ok(false),
            answer => answer.map(|()| true),
        })
    }

    /// Sets `size` bytes of device memory that no command of the program uses, and waits.
    pub fn fill(self, context: Handle, address: u64, size: usize, byte: u8) -> Result<(), Status> {
        // SAFETY: the call follows no host pointer.
        self.on_own_stream(context, |stream| unsafe {
            self.0.try_call(cuda::cuMemsetD8Async { dstDevice: address, uc: byte, N: size, hStream: stream })
        })
    }

    /// Reads `size` bytes of device memory, without waiting for the program's streams.
    pub fn download(self, context: Handle, address: u64, size: usize) -> Result<Vec<u8>, Status> {
        let mut bytes = vec![0; size];
        // SAFETY: `bytes` has `size` bytes, and a copy to pageable memory is over when the call returns.
        self.on_own_stream(context, |stream| unsafe {
            let to = Ptr::new(bytes.as_mut_ptr()).cast();
            self.0.try_call(cuda::cuMemcpyDtoHAsync_v2 {
                dstHost: to,
                srcDevice: address,
                ByteCount: size,
                hStream: stream,
            })
        })?;
        Ok(bytes)
    }

    fn on_own_stream(
        self,
        ctx: Handle,
        work: impl FnOnce(Handle) -> Result<(), Status>,
    ) -> Result<(), Status> {
        // SAFETY: the pointers are `get`'s; the context is the program's, and the stream ours.
        unsafe {
            self.0.try_call(cuda::cuCtxPushCurrent_v2 { ctx })?;
            let created =
                self.0.get(|out| cuda::cuStreamCreate { phStream: out, Flags: cuda::CU_STREAM_NON_BLOCKING });
            let done = created.and_then(|stream| {
                let done = work(stream)
                    .and_then(|()| self.0.try_call(cuda::cuStreamSynchronize { hStream: stream }));
                done.and(self.0.try_call(cuda::cuStreamDestroy_v2 { hStream: stream }))
            });
            done.and(self.0.get(|pctx| cuda::cuCtxPopCurrent_v2 { pctx }).map(drop))
        }
    }
}
