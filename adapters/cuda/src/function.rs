//! A kernel on one device, with its parameters, registers and shared memory as the driver reports them.

use crate::driver::Driver;
use crate::module::Module;
use crate::scope::Scope;
use offtrace_api::cuda::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{Error, Ownership, Result, ur};
use once_cell::sync::OnceCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The first release that describes a kernel's parameters.
const PARAMETERS_VERSION: i32 = 12040;

pub struct Function {
    pub module: Arc<Module>,
    pub handle: Handle,
    pub name: String,
    /// The size of each parameter, where the driver can tell.
    pub parameters: Option<Vec<usize>>,
    /// Registers for each thread.
    pub registers: usize,
    pub max_threads: usize,
    pub static_shared: usize,
    pub required_size: Option<[usize; 3]>,
    /// The limit on dynamic shared memory that the driver has for this function.
    allowed_shared: AtomicUsize,
    /// See [`Function::with_offset`].
    with_offset: OnceCell<Option<Box<Function>>>,
}

impl Function {
    pub fn new(module: Arc<Module>, name: &str, required_size: Option<[usize; 3]>) -> Result<Function> {
        let symbol = [name.as_bytes(), &[0]].concat();
        let explain = |error: Error| match error.native() {
            Some(native) if native.code == CUDA_ERROR_NOT_FOUND.0 => {
                Error::from_native(ur::UR_RESULT_ERROR_INVALID_KERNEL_NAME, native.clone())
                    .and(format!("the program has no kernel {name}"))
            }
            _ => error,
        };
        // SAFETY: the module is alive, and the name ends in a NUL.
        module.scope.clone().enter(|| unsafe {
            let handle = module.scope.driver().get(|out| cuModuleGetFunction {
                hfunc: out,
                hmod: module.handle,
                name: Ptr::new(symbol.as_ptr()).cast(),
            });
            Function::describe(module, handle.map_err(explain)?, name.into(), required_size)
        })
    }

    /// Wraps a live function.
    pub unsafe fn imported(scope: &Arc<Scope>, handle: Handle) -> Result<Function> {
        // SAFETY: the caller's promise.
        scope.enter(|| unsafe {
            let module = scope.driver().get(|out| cuFuncGetModule { hmod: out, hfunc: handle })?;
            let module = Module::new(scope, module, Ownership::Borrowed, false);
            Function::describe(module, handle, name_of(scope.driver(), handle)?, None)
        })
    }

    unsafe fn describe(
        module: Arc<Module>,
        handle: Handle,
        name: String,
        required_size: Option<[usize; 3]>,
    ) -> Result<Function> {
        let driver = module.scope.driver();
        // SAFETY: the caller gives a live function, with its context current.
        unsafe {
            Ok(Function {
                parameters: (driver.version() >= PARAMETERS_VERSION)
                    .then(|| parameter_sizes(driver, handle))
                    .transpose()?,
                registers: attribute(driver, handle, CU_FUNC_ATTRIBUTE_NUM_REGS)?,
                max_threads: attribute(driver, handle, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
                static_shared: attribute(driver, handle, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
                allowed_shared: AtomicUsize::new(attribute(
                    driver,
                    handle,
                    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                )?),
                with_offset: OnceCell::new(),
                module,
                handle,
                name,
                required_size,
            })
        }
    }

    /// The twin that SYCL's compiler makes of a kernel, with the global offset as a last parameter. The compiler
    /// makes none of a kernel that never asks for the offset.
    pub fn with_offset(&self) -> Result<Option<&Function>> {
        let find = || {
            let name = format!("{}_with_offset", self.name);
            let symbol = [name.as_bytes(), &[0]].concat();
            let mut handle = Handle::NULL;
            // SAFETY: the module is alive, the name ends in a NUL, and the output outlives the call.
            self.module.scope.enter(|| unsafe {
                let (hfunc, symbol) = (Ptr::new(&raw mut handle), Ptr::new(symbol.as_ptr()).cast());
                let search = cuModuleGetFunction { hfunc, hmod: self.module.handle, name: symbol };
                let exists = self.module.scope.driver().succeeds_unless(CUDA_ERROR_NOT_FOUND, search)?;
                let twin = || Function::describe(self.module.clone(), handle, name, self.required_size);
                exists.then(|| twin().map(Box::new)).transpose()
            })
        };
        self.with_offset.get_or_try_init(find).map(Option::as_deref)
    }

    /// Lets the kernel's launches ask for this much dynamic shared memory. The context must be current.
    pub fn allow_shared(&self, bytes: usize) -> Result<()> {
        if bytes > self.allowed_shared.load(Ordering::Acquire) {
            // Ask for the device's whole capacity, so that no other thread, and no other `Function` of this
            // handle, can lower the limit.
            let value = self.module.scope.device.properties.local_memory as usize - self.static_shared;
            // SAFETY: the function lives as long as its module.
            unsafe {
                self.module.scope.driver().call(cuFuncSetAttribute {
                    hfunc: self.handle,
                    attrib: CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                    value: value as i32,
                })
            }?;
            self.allowed_shared.store(value, Ordering::Release);
        }
        Ok(())
    }

    pub fn private_memory(&self) -> Result<usize> {
        let scope = &self.module.scope;
        // SAFETY: the function lives as long as its module.
        scope.enter(|| unsafe { attribute(scope.driver(), self.handle, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES) })
    }

    /// How many blocks of these threads and this dynamic shared memory the device can run at once.
    pub fn resident_blocks(&self, threads: usize, shared: usize) -> Result<u32> {
        let scope = &self.module.scope;
        let room = (scope.device.properties.local_memory as usize).saturating_sub(self.static_shared);
        if !(1..=self.max_threads).contains(&threads) || shared > room {
            return Ok(0);
        }
        let question = |out| cuOccupancyMaxActiveBlocksPerMultiprocessor {
            numBlocks: out,
            func: self.handle,
            blockSize: threads as i32,
            dynamicSMemSize: shared,
        };
        // SAFETY: the function lives as long as its module.
        let each = scope
            .enter(|| self.allow_shared(shared).and_then(|()| unsafe { scope.driver().get(question) }))?;
        Ok(each as u32 * scope.device.properties.compute_units)
    }
}

/// The name of a live function.
pub unsafe fn name_of(driver: &Driver, hfunc: Handle) -> Result<String> {
    // SAFETY: the caller's promise.
    Ok(unsafe { driver.get(|out| cuFuncGetName { name: out, hfunc })?.trusted() }.text().unwrap_or_default())
}

unsafe fn attribute(driver: &Driver, hfunc: Handle, attrib: CUfunction_attribute) -> Result<usize> {
    // SAFETY: the caller gives a live function.
    unsafe { driver.get(|out| cuFuncGetAttribute { pi: out, attrib, hfunc }) }.map(|value| value as usize)
}

/// The driver tells how many parameters there are only by refusing the index after the last.
unsafe fn parameter_sizes(driver: &Driver, func: Handle) -> Result<Vec<usize>> {
    let (mut sizes, mut offset, mut size) = (Vec::new(), 0, 0);
    // SAFETY: the caller gives a live function, and both outputs outlive the calls.
    while unsafe {
        let query = cuFuncGetParamInfo {
            func,
            paramIndex: sizes.len(),
            paramOffset: Ptr::new(&raw mut offset),
            paramSize: Ptr::new(&raw mut size),
        };
        driver.succeeds_unless(CUDA_ERROR_INVALID_VALUE, query)
    }? {
        sizes.push(size);
    }
    Ok(sizes)
}
