//! Kernels and their launches.

use crate::appender::Appender;
use crate::driver::{self, Driver, pointer};
use crate::module::Module;
use crate::scope::Scope;
use offtrace_api::ur::*;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{self as hal, Arg, Error, Info, Launch, Object, Ownership, Result, c_string};
use parking_lot::Mutex;
use std::sync::Arc;

pub struct Kernel {
    name: String,
    /// One for each device of its program.
    functions: Vec<Arc<Function>>,
    properties: ze_kernel_properties_t,
}

// SAFETY: the one pointer of the properties is null.
unsafe impl Send for Kernel {}
// SAFETY: as above.
unsafe impl Sync for Kernel {}

/// A kernel on one device. A pending launch holds it.
struct Function {
    driver: Driver,
    handle: Handle,
    module: Option<Arc<Module>>,
    ownership: Ownership,
    /// Its global offset. The lock also keeps its arguments as they were set, until the launch has taken them.
    offset: Mutex<[u32; 3]>,
}

impl Drop for Function {
    fn drop(&mut self) {
        // SAFETY: no launch is pending.
        unsafe { self.driver.destroy(self.ownership, zeKernelDestroy { hKernel: self.handle }) }
    }
}

fn narrow(sizes: [usize; 3]) -> Result<[u32; 3]> {
    let fits = sizes.iter().all(|&size| u32::try_from(size).is_ok());
    fits.then(|| sizes.map(|size| size as u32)).ok_or_else(|| {
        Error::new(UR_RESULT_ERROR_INVALID_VALUE, format!("{sizes:?} needs more than 32 bits"))
    })
}

impl Kernel {
    pub fn new(modules: Vec<Arc<Module>>, name: &str) -> Result<Kernel> {
        let symbol = c_string(name)?;
        // SAFETY: the module is alive, and the description and the name outlive the call.
        let create = |module: Arc<Module>| unsafe {
            let (driver, stype) = (module.context.driver, ZE_STRUCTURE_TYPE_KERNEL_DESC);
            let description = ze_kernel_desc_t {
                stype,
                pNext: Ptr::NULL,
                flags: 0,
                pKernelName: Ptr::new(symbol.as_ptr()),
            };
            let handle = driver.get(|phKernel| zeKernelCreate {
                hModule: module.handle,
                desc: Ptr::new(&description),
                phKernel,
            });
            let handle = handle.map_err(|error| error.and(format!("the kernel is {name}")))?;
            Ok(Arc::new(Function {
                driver,
                handle,
                module: Some(module),
                ownership: Ownership::Owned,
                offset: Mutex::default(),
            }))
        };
        let functions: Vec<_> = modules.into_iter().map(create).collect::<Result<_>>()?;
        Ok(Kernel {
            name: name.into(),
            properties: properties(functions[0].driver, functions[0].handle)?,
            functions,
        })
    }

    pub fn imported(context: &Scope, hKernel: Handle, ownership: Ownership) -> Result<Kernel> {
        let driver = context.driver;
        // SAFETY: the caller of the import promises a live kernel.
        let name = driver::text(&unsafe {
            driver.list(0, |pSize, pName| zeKernelGetName { hKernel, pSize, pName })
        }?);
        let properties = properties(driver, hKernel)?;
        let function =
            Function { driver, handle: hKernel, module: None, ownership, offset: Mutex::default() };
        Ok(Kernel { name, functions: vec![Arc::new(function)], properties })
    }

    fn required_group(&self) -> [usize; 3] {
        [
            self.properties.requiredGroupSizeX,
            self.properties.requiredGroupSizeY,
            self.properties.requiredGroupSizeZ,
        ]
        .map(|it| it as usize)
    }

    fn suggest(&self, global: [usize; 3]) -> Result<[usize; 3]> {
        if self.required_group()[0] != 0 {
            return Ok(self.required_group());
        }
        let ([globalSizeX, globalSizeY, globalSizeZ], mut group, hKernel) =
            (narrow(global)?, [0u32; 3], self.functions[0].handle);
        // SAFETY: the outputs outlive the call.
        unsafe {
            let [groupSizeX, groupSizeY, groupSizeZ] = group.each_mut().map(|size| Ptr::new(&raw mut *size));
            self.functions[0].driver.call(zeKernelSuggestGroupSize {
                hKernel,
                globalSizeX,
                globalSizeY,
                globalSizeZ,
                groupSizeX,
                groupSizeY,
                groupSizeZ,
            })
        }?;
        Ok(group.map(|size| size as usize))
    }

    /// # Safety
    /// The kernel must be sound with the launch's arguments.
    pub unsafe fn launch(&self, appender: &mut Appender, launch: &Launch) -> Result<()> {
        let is_here = |it: &&Arc<Function>| {
            it.module.as_ref().is_none_or(|module| module.device == appender.device.handle)
        };
        let elsewhere = || {
            Error::new(
                UR_RESULT_ERROR_INVALID_DEVICE,
                "the kernel's program has no code for the queue's device",
            )
        };
        let function = self.functions.iter().find(is_here).ok_or_else(elsewhere)?;
        let group = launch.local.map_or_else(|| self.suggest(launch.global), Ok)?;
        if (0..3).any(|axis| !launch.global[axis].is_multiple_of(group[axis])) {
            let message = format!("groups of {group:?} don't divide {:?} work-items", launch.global);
            return Err(Error::new(UR_RESULT_ERROR_INVALID_WORK_GROUP_SIZE, message));
        }
        if launch.cooperative || launch.extra_local_memory > 0 {
            return Err(Error::unsupported("cooperative launches, and local memory that is no argument"));
        }
        let [groupCountX, groupCountY, groupCountZ] =
            narrow([0, 1, 2].map(|axis| launch.global[axis] / group[axis]))?;
        let ([groupSizeX, groupSizeY, groupSizeZ], offset) = (narrow(group)?, narrow(launch.offset)?);
        let (driver, hKernel, mut current) = (function.driver, function.handle, function.offset.lock());
        appender.held.push(function.clone());
        // SAFETY: the caller's promise. Each value outlives the call that takes it.
        unsafe {
            for &(argIndex, argument) in launch.args {
                let set = |argSize, value: usize| {
                    driver.call(zeKernelSetArgumentValue {
                        hKernel,
                        argIndex,
                        argSize,
                        pArgValue: pointer(value),
                    })
                };
                let set_address =
                    |address: usize| set(size_of::<usize>(), (&raw const address).expose_provenance());
                match argument {
                    Arg::Value(bytes) => set(bytes.len(), bytes.as_ptr().expose_provenance()),
                    Arg::Local(bytes) => set(bytes, 0),
                    Arg::Pointer(address) => set_address(address),
                    Arg::Buffer(None) => set_address(0),
                    Arg::Buffer(Some(buffer)) => set_address(appender.hold(buffer)?.address()),
                    Arg::Image(_) | Arg::Sampler(_) => Err(Error::unsupported("images")),
                }?;
            }
            driver.call(zeKernelSetGroupSize { hKernel, groupSizeX, groupSizeY, groupSizeZ })?;
            if let [offsetX, offsetY, offsetZ] = offset
                && offset != *current
            {
                driver.call(zeKernelSetGlobalOffsetExp { hKernel, offsetX, offsetY, offsetZ })?;
                *current = offset;
            }
            let (groups, (numWaitEvents, phWaitEvents)) =
                (ze_group_count_t { groupCountX, groupCountY, groupCountZ }, appender.wait_list());
            let (hCommandList, hSignalEvent, pLaunchFuncArgs) =
                (appender.list, appender.signal, Ptr::new(&groups));
            driver.call(zeCommandListAppendLaunchKernel {
                hCommandList,
                hKernel,
                pLaunchFuncArgs,
                hSignalEvent,
                numWaitEvents,
                phWaitEvents,
            })
        }
    }
}

fn properties(driver: Driver, hKernel: Handle) -> Result<ze_kernel_properties_t> {
    // SAFETY: the kernel is alive.
    unsafe {
        driver.properties(ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, |pKernelProperties| zeKernelGetProperties {
            hKernel,
            pKernelProperties,
        })
    }
}

impl Object for Kernel {
    fn native(&self) -> Result<usize> {
        Ok(self.functions[0].handle.0)
    }
}

impl hal::Kernel for Kernel {
    fn name(&self) -> &str {
        &self.name
    }

    fn info(&self, query: ur_kernel_info_t) -> Result<Info> {
        match query {
            UR_KERNEL_INFO_NUM_ARGS => Ok(Info::of(self.properties.numKernelArgs)),
            _ => Err(Error::unknown_query(query)),
        }
    }

    fn group_info(&self, _: &dyn hal::Device, query: ur_kernel_group_info_t) -> Result<Info> {
        let it = &self.properties;
        Ok(match query {
            UR_KERNEL_GROUP_INFO_COMPILE_WORK_GROUP_SIZE => Info::of(self.required_group()),
            UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE => {
                Info::of((it.maxSubgroupSize * it.maxNumSubgroups) as usize)
            }
            UR_KERNEL_GROUP_INFO_LOCAL_MEM_SIZE => Info::of(it.localMemSize as usize),
            UR_KERNEL_GROUP_INFO_PRIVATE_MEM_SIZE => Info::of(it.privateMemSize as usize),
            _ => return Err(Error::unknown_query(query)),
        })
    }

    fn sub_group_info(&self, _: &dyn hal::Device, query: ur_kernel_sub_group_info_t) -> Result<Info> {
        Ok(Info::of(match query {
            UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE => self.properties.maxSubgroupSize,
            UR_KERNEL_SUB_GROUP_INFO_MAX_NUM_SUB_GROUPS => self.properties.maxNumSubgroups,
            UR_KERNEL_SUB_GROUP_INFO_COMPILE_NUM_SUB_GROUPS => self.properties.requiredNumSubGroups,
            UR_KERNEL_SUB_GROUP_INFO_SUB_GROUP_SIZE_INTEL => self.properties.requiredSubgroupSize,
            _ => return Err(Error::unknown_query(query)),
        }))
    }

    fn chosen_group(&self, _: &dyn hal::Device, global: [usize; 3]) -> Result<[usize; 3]> {
        self.suggest(global)
    }

    fn allow_indirect_access(&self) -> Result<()> {
        let flags = ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE
            | ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED;
        // SAFETY: the kernel is alive.
        self.functions.iter().try_for_each(|it| unsafe {
            it.driver.call(zeKernelSetIndirectAccess { hKernel: it.handle, flags })
        })
    }
}
