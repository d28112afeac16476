//! A GPU's answers to the runtime's queries.

use crate::clock::host_time;
use crate::device::{self, Device, Gpu, only_if};
use crate::scope::Scope;
use crate::{driver, peer, texture};
use offtrace_api::cuda::*;
use offtrace_api::ur::*;
use offtrace_hal::{self as hal, DeviceProperties, Info, Result, Version};

impl hal::Device for Gpu {
    fn properties(&self) -> &DeviceProperties {
        &self.0.properties
    }

    fn info(&self, query: ur_device_info_t) -> Result<Info> {
        let device @ &Device { driver, handle: dev, .. } = &self.0;
        let get = |name| device.attribute(name);
        let since =
            |major| Info::flag(driver.dialect.is_none() && device.properties.version >= Version(major, 0));
        Ok(match query {
            UR_DEVICE_INFO_MAX_REGISTERS_PER_WORK_GROUP => Info::of(device.registers as u32),
            UR_DEVICE_INFO_MAX_WORK_GROUPS_3D => Info::of(device.max_grid),
            UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => Info::of(get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000),
            UR_DEVICE_INFO_MEMORY_CLOCK_RATE => Info::of(get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000),
            UR_DEVICE_INFO_MEMORY_BUS_WIDTH => Info::of(get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?),
            UR_DEVICE_INFO_GLOBAL_MEM_FREE => Info::of(free_memory(device)?),
            UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => Info::of(UR_DEVICE_MEM_CACHE_TYPE_READ_WRITE_CACHE),
            UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => Info::of(128u32),
            UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => {
                Info::of(u64::from(get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?))
            }
            UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => {
                Info::of(u64::from(get(CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY)?))
            }
            UR_DEVICE_INFO_MAX_PARAMETER_SIZE => Info::of(4096usize),
            UR_DEVICE_INFO_LOCAL_MEM_TYPE => Info::of(UR_DEVICE_LOCAL_MEM_TYPE_LOCAL),
            UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => Info::of(500usize),
            UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT => Info::flag(get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0),
            UR_DEVICE_INFO_HOST_UNIFIED_MEMORY | UR_DEVICE_INFO_IS_INTEGRATED_GPU => {
                Info::flag(get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0)
            }
            UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => since(7),
            UR_DEVICE_INFO_ASYNC_BARRIER | UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE => since(8),
            UR_DEVICE_INFO_LINKER_AVAILABLE => Info::flag(driver.dialect.is_none()),
            UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT
            | UR_DEVICE_INFO_USE_NATIVE_ASSERT
            | UR_DEVICE_INFO_USM_P2P_SUPPORT_EXP
            | UR_DEVICE_INFO_TIMESTAMP_RECORDING_SUPPORT_EXP
            | UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP => Info::flag(true),
            UR_DEVICE_INFO_VIRTUAL_MEMORY_SUPPORT => {
                Info::flag(get(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)? != 0)
            }
            UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES => {
                let is_cooperative = get(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0;
                let cooperative = only_if(is_cooperative, UR_KERNEL_LAUNCH_PROPERTIES_FLAG_COOPERATIVE);
                Info::of(cooperative | UR_KERNEL_LAUNCH_PROPERTIES_FLAG_WORK_GROUP_MEMORY)
            }
            UR_DEVICE_INFO_DEVICE_ID => Info::of(get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?),
            UR_DEVICE_INFO_MAX_MEMORY_BANDWIDTH => {
                // The memory's clock is in kHz, and it transfers twice in a cycle.
                let bytes = u64::from(get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?) / 8;
                Info::of(2000 * u64::from(get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?) * bytes)
            }
            UR_DEVICE_INFO_UUID => {
                // SAFETY: the call takes only a number and its output.
                Info::of(unsafe { driver.get(|out| cuDeviceGetUuid_v2 { uuid: out, dev }) }?)
            }
            UR_DEVICE_INFO_PCI_ADDRESS => {
                // SAFETY: the output has the length given.
                let address = unsafe {
                    driver.get::<[u8; 32], _>(|out| cuDeviceGetPCIBusId {
                        pciBusId: out.cast(),
                        len: 32,
                        dev,
                    })
                }?;
                Info::text(&driver::text(&address))
            }
            _ if driver.dialect.is_some() => return Err(hal::Error::unknown_query(query)),
            _ => texture::device_info(device, query)?,
        })
    }

    fn timestamps(&self) -> Result<(u64, u64)> {
        // Events are timed on the host's clock.
        let now = host_time();
        Ok((now, now))
    }

    fn reaches(&self, peer: &dyn hal::Device, query: ur_exp_peer_info_t) -> Result<bool> {
        let (device, peer) = (&self.0, device::of(peer)?);
        let reaches = device.handle != peer.handle && device.reaches(peer)?;
        Ok(reaches && (query == UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT || peer::has_atomics(device, peer)?))
    }

    fn set_peer_access(&self, peer: &dyn hal::Device, is_enabled: bool) -> Result<()> {
        let peer = device::of(peer)?;
        if is_enabled { peer::enable(&self.0, peer) } else { peer::disable(&self.0, peer) }
    }
}

fn free_memory(device: &Device) -> Result<u64> {
    let mut total = 0;
    // SAFETY: both outputs outlive the call.
    let free = unsafe {
        Scope::primary(device.clone())?
            .get(|out| cuMemGetInfo_v2 { free: out, total: offtrace_api::Ptr::new(&raw mut total) })
    };
    Ok(free? as u64)
}
