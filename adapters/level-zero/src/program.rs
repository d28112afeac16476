//! Programs: from SPIR-V, OpenCL C or a device's binary to a module on each device.

use crate::device;
use crate::driver::{self, pointer};
use crate::kernel::Kernel;
use crate::module::Module;
use crate::scope::Scope;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Code, Error, NativeError, Object, Ownership, Result, c_string, ur};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Intel's drivers take OpenCL C in this format, which the specification lacks.
const FORMAT_SOURCE: ze_module_format_t = 3;

pub struct Program {
    context: Arc<Scope>,
    format: ze_module_format_t,
    /// The code for each device.
    code: Vec<(Handle, Arc<[u8]>)>,
    /// Each specialisation constant, with room for the largest type.
    constants: Mutex<BTreeMap<u32, [u8; 8]>>,
    modules: Mutex<Vec<Arc<Module>>>,
}

impl Program {
    pub fn new(context: &Arc<Scope>, code: Code) -> Result<Program> {
        let everywhere =
            |bytes: Arc<[u8]>| context.devices.iter().map(|device| (device.handle, bytes.clone())).collect();
        let (format, code) = match code {
            Code::Spirv(bytes) => (ZE_MODULE_FORMAT_IL_SPIRV, everywhere(bytes.into())),
            Code::Source(text) => (FORMAT_SOURCE, everywhere([text.as_bytes(), &[0]].concat().into())),
            Code::Binaries(all) => {
                let code = all.iter().map(|&(device, bytes)| Ok((device::of(device)?.handle, bytes.into())));
                (ZE_MODULE_FORMAT_NATIVE, code.collect::<Result<_>>()?)
            }
        };
        Ok(Program { code, format, ..Program::of_modules(context, Vec::new()) })
    }

    fn of_modules(context: &Arc<Scope>, modules: Vec<Arc<Module>>) -> Program {
        Program {
            context: context.clone(),
            format: ZE_MODULE_FORMAT_NATIVE,
            code: Vec::new(),
            constants: Mutex::default(),
            modules: modules.into(),
        }
    }

    pub fn imported(context: &Arc<Scope>, handle: Handle, ownership: Ownership) -> Program {
        let module =
            Module { context: context.clone(), device: context.devices[0].handle, handle, ownership };
        Program::of_modules(context, vec![Arc::new(module)])
    }

    /// Builds one module for each device from all of `inputs`, which are SPIR-V.
    pub fn link(context: &Arc<Scope>, inputs: &[&Program], options: &str) -> Result<Program> {
        inputs.iter().try_for_each(|input| hal::Program::compile(*input, &[], options))?;
        let modules = (0..context.devices.len())
            .map(|index| create(inputs, index, options, ur::UR_RESULT_ERROR_PROGRAM_LINK_FAILURE));
        Ok(Program::of_modules(context, modules.collect::<Result<_>>()?))
    }

    fn built(&self) -> Result<Vec<Arc<Module>>> {
        let not_built =
            || Error::new(ur::UR_RESULT_ERROR_INVALID_PROGRAM_EXECUTABLE, "the program is not built");
        Some(self.modules.lock().clone()).filter(|modules| !modules.is_empty()).ok_or_else(not_built)
    }
}

/// Builds the code of `inputs` for their device at `index`. A failure that has a log gets `status`.
fn create(inputs: &[&Program], index: usize, options: &str, status: hal::Status) -> Result<Arc<Module>> {
    let (first, options, mut log) = (inputs[0], c_string(options)?, Handle::NULL);
    let (context, (device, code)) = (&first.context, &first.code[index]);
    let constants: BTreeMap<u32, [u8; 8]> =
        inputs.iter().flat_map(|input| input.constants.lock().clone()).collect();
    let (ids, values): (Vec<u32>, Vec<_>) =
        constants.iter().map(|(&id, value)| (id, pointer(value.as_ptr().expose_provenance()))).unzip();
    let (sizes, parts): (Vec<usize>, Vec<_>) =
        inputs.iter().map(|it| (it.code[index].1.len(), it.code[index].1.as_ptr())).unzip();
    // SAFETY: every list has the length given, and all outlive the calls. The log is read before it is destroyed.
    unsafe {
        let constants = ze_module_constants_t {
            numConstants: ids.len() as u32,
            pConstantIds: Ptr::new(ids.as_ptr()),
            pConstantValues: Ptr::new(values.as_ptr()),
        };
        let (flags, of_each) =
            (vec![options.as_ptr(); inputs.len()], vec![Ptr::new(&constants); inputs.len()]);
        let several = ze_module_program_exp_desc_t {
            stype: ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
            pNext: Ptr::NULL,
            count: inputs.len() as u32,
            inputSizes: Ptr::new(sizes.as_ptr()),
            pInputModules: Ptr::new(parts.as_ptr()).cast(),
            pBuildFlags: Ptr::new(flags.as_ptr()).cast(),
            pConstants: Ptr::new(of_each.as_ptr()),
        };
        let description = ze_module_desc_t {
            stype: ZE_STRUCTURE_TYPE_MODULE_DESC,
            pNext: if inputs.len() > 1 { Ptr::new(&several).cast() } else { Ptr::NULL },
            format: first.format,
            inputSize: code.len(),
            pInputModule: Ptr::new(code.as_ptr()),
            pBuildFlags: Ptr::new(options.as_ptr()),
            pConstants: Ptr::new(&constants),
        };
        let (driver, desc, phBuildLog) = (context.driver, Ptr::new(&description), Ptr::new(&raw mut log));
        let made = driver.get(|phModule| zeModuleCreate {
            hContext: context.handle,
            hDevice: *device,
            desc,
            phModule,
            phBuildLog,
        });
        let made = made.map_err(|error| {
            let read = || {
                driver.list(0, |pSize, pBuildLog| zeModuleBuildLogGetString {
                    hModuleBuildLog: log,
                    pSize,
                    pBuildLog,
                })
            };
            match (error.native(), (!log.is_null()).then(read)) {
                (_, Some(Err(unread))) => error.and(unread),
                (Some(native), Some(Ok(text))) if text.len() > 1 => {
                    Error::from_native(status, NativeError { message: driver::text(&text), ..native.clone() })
                }
                _ => error,
            }
        });
        if !log.is_null() {
            driver.destroy(Ownership::Owned, zeModuleBuildLogDestroy { hModuleBuildLog: log });
        }
        Ok(Arc::new(Module {
            context: context.clone(),
            device: *device,
            handle: made?,
            ownership: Ownership::Owned,
        }))
    }
}

impl Object for Program {
    fn native(&self) -> Result<usize> {
        Ok(self.built()?[0].handle.0)
    }
}

impl hal::Program for Program {
    fn build(&self, _: &[&dyn hal::Device], options: &str) -> Result<()> {
        if !self.code.is_empty() {
            let modules = (0..self.code.len())
                .map(|index| create(&[self], index, options, ur::UR_RESULT_ERROR_PROGRAM_BUILD_FAILURE));
            *self.modules.lock() = modules.collect::<Result<_>>()?;
        }
        Ok(())
    }

    /// The driver compiles as it links.
    fn compile(&self, _: &[&dyn hal::Device], _: &str) -> Result<()> {
        if self.format == ZE_MODULE_FORMAT_IL_SPIRV {
            Ok(())
        } else {
            Err(Error::unsupported("linking anything but SPIR-V"))
        }
    }

    fn specialize(&self, id: u32, value: &[u8]) -> Result<()> {
        self.constants.lock().insert(id, std::array::from_fn(|at| value.get(at).copied().unwrap_or(0)));
        Ok(())
    }

    fn create_kernel(&self, name: &str) -> Result<Box<dyn hal::Kernel>> {
        Ok(Box::new(Kernel::new(self.built()?, name)?))
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let modules = self.built()?;
        // SAFETY: the module is alive, and keeps its names.
        unsafe {
            let names = self.context.driver.list(Ptr::NULL, |pCount, pNames| zeModuleGetKernelNames {
                hModule: modules[0].handle,
                pCount,
                pNames,
            })?;
            Ok(names.into_iter().filter_map(|name| name.trusted().text()).collect())
        }
    }

    fn binaries(&self) -> Result<Vec<Vec<u8>>> {
        // SAFETY: the module is alive.
        let read = |module: &Arc<Module>| unsafe {
            self.context.driver.list(0, |pSize, bytes| zeModuleGetNativeBinary {
                hModule: module.handle,
                pSize,
                pModuleNativeBinary: bytes,
            })
        };
        self.built()?.iter().map(read).collect()
    }

    fn global(&self, device: &dyn hal::Device, name: &str) -> Result<(usize, usize)> {
        let (modules, device, name, mut size) =
            (self.built()?, device::of(device)?.handle, c_string(name)?, 0);
        let hModule = modules.iter().find(|module| module.device == device).unwrap_or(&modules[0]).handle;
        // SAFETY: the module is alive, and the name and both outputs outlive the call.
        let address = unsafe {
            let (pGlobalName, pSize) = (Ptr::new(name.as_ptr()), Ptr::new(&raw mut size));
            self.context.driver.get(|pptr| zeModuleGetGlobalPointer { hModule, pGlobalName, pSize, pptr })
        }?;
        Ok((address.address(), size))
    }
}
