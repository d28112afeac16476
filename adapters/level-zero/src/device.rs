//! A device: what it is and what it can do.

use crate::driver::{self, Driver};
use offtrace_api::ur::*;
use offtrace_api::ze::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{
    self as hal, Atomics, DeviceProperties, Error, Info, Object, Result, UsmAccess, Version, downcast,
};

/// Every device of Level Zero has all orders and scopes.
const ATOMICS: Atomics = Atomics {
    orders: UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST,
    scopes: UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE | UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM,
};

#[derive(Clone)]
pub struct Device {
    driver: Driver,
    pub handle: Handle,
    properties: DeviceProperties,
    /// The engines that can run kernels.
    pub ordinal: u32,
    /// The longest pattern that they fill with.
    pub max_pattern: usize,
    /// The nanoseconds of a timestamp's tick.
    pub tick_ns: u64,
    /// The bits of a command's timestamps that count.
    pub tick_mask: u64,
    max_groups: [usize; 3],
    id: u32,
    megahertz: u32,
}

impl Device {
    pub fn new(driver: Driver, hDevice: Handle, version: &str) -> Result<Device> {
        let mut memory = ze_device_memory_properties_t::zeroed();
        let mut engines = ze_command_queue_group_properties_t::zeroed();
        (memory.stype, engines.stype) =
            (ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES);
        // SAFETY: the device is alive, and each struct has its own type.
        let (basic, compute, module, access, memories, engines) = unsafe {
            (
                driver.properties(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, |out| zeDeviceGetProperties {
                    hDevice,
                    pDeviceProperties: out,
                })?,
                driver.properties(ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES, |out| {
                    zeDeviceGetComputeProperties { hDevice, pComputeProperties: out }
                })?,
                driver.properties(ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES, |out| {
                    zeDeviceGetModuleProperties { hDevice, pModuleProperties: out }
                })?,
                driver.properties(ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES, |out| {
                    zeDeviceGetMemoryAccessProperties { hDevice, pMemAccessProperties: out }
                })?,
                driver.list(memory, |pCount, out| zeDeviceGetMemoryProperties {
                    hDevice,
                    pCount,
                    pMemProperties: out,
                })?,
                driver.list(engines, |pCount, out| zeDeviceGetCommandQueueGroupProperties {
                    hDevice,
                    pCount,
                    pCommandQueueGroupProperties: out,
                })?,
            )
        };
        let ordinal =
            engines.iter().position(|group| group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0);
        let optional = [
            (ZE_DEVICE_MODULE_FLAG_FP16, " cl_khr_fp16"),
            (ZE_DEVICE_MODULE_FLAG_FP64, " cl_khr_fp64"),
            (ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS, " cl_khr_int64_base_atomics cl_khr_int64_extended_atomics"),
        ];
        let optional: String =
            optional.iter().filter(|(flag, _)| module.flags & flag != 0).map(|(_, names)| *names).collect();
        let properties = DeviceProperties {
            name: driver::text(&basic.name),
            vendor: "Intel(R) Corporation".into(),
            vendor_id: basic.vendorId,
            device_type: if basic.type_ == ZE_DEVICE_TYPE_CPU {
                UR_DEVICE_TYPE_CPU
            } else {
                UR_DEVICE_TYPE_GPU
            },
            version: Version::find(version).unwrap_or_default(),
            driver_version: format!("Level Zero {version}"),
            extensions: format!(
                "cl_khr_il_program cl_khr_subgroups cl_intel_required_subgroup_size{optional}"
            ),
            available: ordinal.is_some(),
            compute_units: basic.numSlices * basic.numSubslicesPerSlice * basic.numEUsPerSubslice,
            global_memory: memories.iter().map(|memory| memory.totalSize).sum(),
            max_allocation: basic.maxMemAllocSize,
            local_memory: compute.maxSharedLocalMemory.into(),
            max_work_group_size: compute.maxTotalGroupSize as usize,
            max_work_item_sizes: [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ]
                .map(|it| it as usize),
            sub_group_sizes: compute
                .subGroupSizes
                .into_iter()
                .take(compute.numSubGroupSizes as usize)
                .collect(),
            atomics: ATOMICS,
            fences: ATOMICS,
            // The two APIs number these capabilities alike.
            usm: UsmAccess {
                host: access.hostAllocCapabilities,
                device: access.deviceAllocCapabilities,
                shared: access.sharedSingleDeviceAllocCapabilities,
                cross_shared: access.sharedCrossDeviceAllocCapabilities,
                system: access.sharedSystemAllocCapabilities,
            },
            binary_targets: vec!["spir64_gen", "spir64"],
        };
        Ok(Device {
            driver,
            handle: hDevice,
            properties,
            ordinal: ordinal.unwrap_or(0) as u32,
            max_pattern: ordinal.map_or(1, |ordinal| engines[ordinal].maxMemoryFillPatternSize),
            tick_ns: basic.timerResolution,
            tick_mask: u64::MAX >> (64 - basic.kernelTimestampValidBits.clamp(1, 64)),
            max_groups: [compute.maxGroupCountX, compute.maxGroupCountY, compute.maxGroupCountZ]
                .map(|it| it as usize),
            id: basic.deviceId,
            megahertz: basic.coreClockRate,
        })
    }

    /// The device's ticks and the host's nanoseconds, now.
    pub fn now(&self) -> Result<(u64, u64)> {
        let mut host = 0;
        // SAFETY: both outputs outlive the call.
        let ticks = unsafe {
            let hostTimestamp = Ptr::new(&raw mut host);
            self.driver.get(|deviceTimestamp| zeDeviceGetGlobalTimestamps {
                hDevice: self.handle,
                hostTimestamp,
                deviceTimestamp,
            })
        }?;
        Ok((ticks, host))
    }

    /// The bytes of the device's largest cache.
    fn cache_size(&self) -> Result<u64> {
        let mut cache = ze_device_cache_properties_t::zeroed();
        cache.stype = ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES;
        // SAFETY: the device is alive, and the struct has its own type.
        let caches = unsafe {
            self.driver.list(cache, |pCount, pCacheProperties| zeDeviceGetCacheProperties {
                hDevice: self.handle,
                pCount,
                pCacheProperties,
            })
        }?;
        Ok(caches.iter().map(|cache| cache.cacheSize as u64).max().unwrap_or(0))
    }
}

/// The adapter's own device behind one that the runtime passes.
pub fn of(device: &dyn hal::Device) -> Result<&Device> {
    downcast(device)
}

impl Object for Device {
    fn native(&self) -> Result<usize> {
        Ok(self.handle.0)
    }
}

impl hal::Device for Device {
    fn properties(&self) -> &DeviceProperties {
        &self.properties
    }

    fn info(&self, query: ur_device_info_t) -> Result<Info> {
        Ok(match query {
            UR_DEVICE_INFO_DEVICE_ID => Info::of(self.id),
            UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => Info::of(self.megahertz),
            UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => Info::of(UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE),
            UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => Info::of(self.cache_size()?),
            // The core API has no query for it. Intel's GPUs have lines of this size.
            UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => Info::of(64u32),
            UR_DEVICE_INFO_MAX_WORK_GROUPS_3D => Info::of(self.max_groups),
            UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => Info::of(self.tick_ns as usize),
            UR_DEVICE_INFO_LINKER_AVAILABLE
            | UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT
            | UR_DEVICE_INFO_USE_NATIVE_ASSERT => Info::flag(true),
            _ => return Err(Error::unknown_query(query)),
        })
    }

    fn timestamps(&self) -> Result<(u64, u64)> {
        self.now().map(|(ticks, host)| (ticks * self.tick_ns, host))
    }
}
