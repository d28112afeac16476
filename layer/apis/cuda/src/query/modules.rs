//! The calls that load a module of our own, and that ask where the program's kernels and variables come from.

use super::Cuda;
use offtrace_api::{Handle, Ptr, Status, cuda};
use std::ffi::CString;

/// Text with a zero inside is no name and no PTX.
fn c_string(text: impl Into<Vec<u8>>) -> Result<CString, Status> {
    CString::new(text).or(Err(cuda::CUDA_ERROR_INVALID_VALUE))
}

impl Cuda {
    /// A number that no other context has had, even one with the same handle. A dead context has none.
    pub fn context_id(self, ctx: Handle) -> Result<u64, Status> {
        // SAFETY: the one pointer is `get`'s, and the driver rejects a dead context.
        unsafe { self.0.get(|id| cuda::cuCtxGetId { ctx, ctxId: id }) }
    }

    /// The context of a live stream.
    pub fn context_of(self, stream: Handle) -> Result<Handle, Status> {
        // SAFETY: the one pointer is `get`'s, and the handle the program's.
        unsafe { self.0.get(|pctx| cuda::cuStreamGetCtx { hStream: stream, pctx }) }
    }

    /// The library of a `CUkernel`.
    pub fn library_of(self, kernel: Handle) -> Result<Handle, Status> {
        // SAFETY: the one pointer is `get`'s, and the handle the program's.
        unsafe { self.0.get(|library| cuda::cuKernelGetLibrary { pLib: library, kernel }) }
    }

    /// The function of a `CUkernel` in the current context.
    pub fn function_of(self, kernel: Handle) -> Result<Handle, Status> {
        // SAFETY: the one pointer is `get`'s, and the handle the program's.
        unsafe { self.0.get(|function| cuda::cuKernelGetFunction { pFunc: function, kernel }) }
    }

    /// The module of a `CUfunction`.
    pub fn module_of(self, hfunc: Handle) -> Result<Handle, Status> {
        // SAFETY: the one pointer is `get`'s, and the handle the program's.
        unsafe { self.0.get(|hmod| cuda::cuFuncGetModule { hmod, hfunc }) }
    }

    /// The address and the size of a module's variable.
    pub fn variable(self, hmod: Handle, name: &str) -> Result<(u64, usize), Status> {
        let (name, mut size) = (c_string(name)?, 0);
        // SAFETY: the pointers are `get`'s and those of locals.
        let address = unsafe {
            let (bytes, name) = (Ptr::new(&raw mut size), Ptr::new(name.as_ptr()));
            self.0.get(|dptr| cuda::cuModuleGetGlobal_v2 { dptr, bytes, hmod, name })
        }?;
        Ok((address, size))
    }

    /// Builds `ptx` in the current context, with at most this many registers for a thread. The driver may wait for
    /// all of the context's work. A failure comes with the compiler's log.
    pub fn load_module(self, ptx: &[u8], registers: u32) -> Result<Handle, (Status, String)> {
        let (text, mut log) = (c_string(ptx).map_err(|status| (status, String::new()))?, vec![0u8; 4096]);
        let mut names = [
            cuda::CU_JIT_MAX_REGISTERS,
            cuda::CU_JIT_ERROR_LOG_BUFFER,
            cuda::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [registers as usize, log.as_mut_ptr().expose_provenance(), log.len()];
        // SAFETY: the pointers are `get`'s and those of locals, and both lists have three elements.
        let module = unsafe {
            self.0.get(|module| cuda::cuModuleLoadDataEx {
                module,
                image: Ptr::new(text.as_ptr()).cast(),
                numOptions: 3,
                options: Ptr::new(names.as_mut_ptr()),
                optionValues: Ptr::new(values.as_mut_ptr()).cast(),
            })
        };
        module.map_err(|status| (status, String::from_utf8_lossy(&log).trim_end_matches('\0').to_owned()))
    }

    /// Unloads what [`Cuda::load_module`] gave.
    pub fn unload_module(self, hmod: Handle) -> Result<(), Status> {
        // SAFETY: the call has no pointer among its arguments.
        unsafe { self.0.try_call(cuda::cuModuleUnload { hmod }) }
    }

    /// A module's kernel.
    pub fn function(self, hmod: Handle, name: &str) -> Result<Handle, Status> {
        let name = c_string(name)?;
        // SAFETY: the pointers are `get`'s and a local's.
        unsafe {
            self.0.get(|hfunc| cuda::cuModuleGetFunction { hfunc, hmod, name: Ptr::new(name.as_ptr()) })
        }
    }

    /// Sets one of the `CU_FUNC_ATTRIBUTE_*` of a function of ours.
    pub fn set_function_attribute(self, hfunc: Handle, attrib: u32, value: i32) -> Result<(), Status> {
        // SAFETY: the call has no pointer among its arguments.
        unsafe { self.0.try_call(cuda::cuFuncSetAttribute { hfunc, attrib, value }) }
    }

    /// How many blocks of `func` the current device can run at once.
    pub fn resident_blocks(self, func: Handle, threads: u32, shared_bytes: u32) -> Result<u64, Status> {
        // SAFETY: the one pointer is `get`'s.
        let each = unsafe {
            self.0.get(|count| cuda::cuOccupancyMaxActiveBlocksPerMultiprocessor {
                numBlocks: count,
                func,
                blockSize: threads as i32,
                dynamicSMemSize: shared_bytes as usize,
            })
        }?;
        Ok(each as u64 * self.device_attribute(cuda::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as u64)
    }
}
