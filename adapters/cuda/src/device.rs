//! A GPU: what it is and what it can do.

use crate::driver::{self, Driver};
use offtrace_api::cuda::*;
use offtrace_api::ur::*;
use offtrace_hal::{self as hal, Atomics, DeviceProperties, Object, Result, UsmAccess, Version, downcast};

const ACCESS: u32 = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ACCESS;
const ATOMIC: u32 = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_ACCESS;
const CONCURRENT: u32 = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_CONCURRENT_ACCESS;
const CONCURRENT_ATOMIC: u32 = UR_DEVICE_USM_ACCESS_CAPABILITY_FLAG_ATOMIC_CONCURRENT_ACCESS;

#[derive(Clone)]
pub struct Device {
    pub driver: &'static Driver,
    pub handle: CUdevice,
    pub properties: DeviceProperties,
    /// The most registers that a block's threads may have together.
    pub registers: usize,
    pub max_grid: [usize; 3],
}

impl Device {
    pub fn at(driver: &'static Driver, ordinal: i32) -> Result<Device> {
        // SAFETY: the calls take only numbers and their outputs.
        let (handle, name, memory) = unsafe {
            let dev = driver.get(|out| cuDeviceGet { device: out, ordinal })?;
            let name =
                driver.get::<[u8; 256], _>(|out| cuDeviceGetName { name: out.cast(), len: 256, dev })?;
            (dev, driver::text(&name), driver.get(|out| cuDeviceTotalMem_v2 { bytes: out, dev })? as u64)
        };
        let get = |attribute| self::attribute(driver, handle, attribute);
        let three =
            |x: CUdevice_attribute| Ok([get(x)? as usize, get(x + 1)? as usize, get(x + 2)? as usize]);
        let version = Version(
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        let half = if version >= Version(5, 3) { " cl_khr_fp16" } else { "" };
        let shared_memory = get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        let properties = DeviceProperties {
            name,
            vendor: driver.vendor().name.into(),
            vendor_id: driver.vendor().id,
            device_type: UR_DEVICE_TYPE_GPU,
            version,
            driver_version: driver.release(),
            extensions: format!("cl_khr_fp64 cl_khr_int64_base_atomics cl_khr_int64_extended_atomics{half}"),
            available: get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)? != CU_COMPUTEMODE_PROHIBITED,
            compute_units: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            global_memory: memory,
            max_allocation: memory,
            local_memory: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?
                .max(shared_memory)
                .into(),
            max_work_group_size: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as usize,
            max_work_item_sizes: three(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            sub_group_sizes: vec![get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?],
            atomics: atomics(version),
            fences: fences(version),
            usm: usm(driver, handle)?,
            binary_targets: vec![driver.vendor().binary_target],
        };
        let registers = get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)? as usize;
        Ok(Device {
            driver,
            handle,
            properties,
            registers,
            max_grid: three(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
        })
    }

    pub fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32> {
        self::attribute(self.driver, self.handle, attribute)
    }

    /// Whether this device's kernels can be given the memory of `peer`.
    pub fn reaches(&self, peer: &Device) -> Result<bool> {
        if self.handle == peer.handle {
            return Ok(true);
        }
        let question =
            |out| cuDeviceCanAccessPeer { canAccessPeer: out, dev: self.handle, peerDev: peer.handle };
        // SAFETY: the call takes only numbers and its output.
        unsafe { self.driver.get(question) }.map(|can| can != 0)
    }

    /// The device as the place of memory.
    pub fn location(&self) -> CUmemLocation {
        let mut location = CUmemLocation { type_: CU_MEM_LOCATION_TYPE_DEVICE, ..CUmemLocation::zeroed() };
        location.__bindgen_anon_1.id = self.handle;
        location
    }

    /// The threads of a warp.
    pub fn warp(&self) -> usize {
        self.properties.sub_group_sizes.first().map_or(1, |&size| size.max(1) as usize)
    }
}

/// A device as the runtime has it. `device_info` has its answers.
pub struct Gpu(pub Device);

impl Object for Gpu {
    fn native(&self) -> Result<usize> {
        Ok(self.0.handle as usize)
    }
}

/// The adapter's own device behind one that the runtime passes.
pub fn of(device: &dyn hal::Device) -> Result<&Device> {
    downcast::<Gpu>(device).map(|gpu| &gpu.0)
}

fn attribute(driver: &Driver, dev: CUdevice, attrib: CUdevice_attribute) -> Result<u32> {
    // SAFETY: the call takes only numbers and its output.
    unsafe { driver.get(|out| cuDeviceGetAttribute { pi: out, attrib, dev }) }.map(|value| value as u32)
}

pub fn only_if(condition: bool, flags: u32) -> u32 {
    if condition { flags } else { 0 }
}

/// Atomics reach the whole system from Pascal on, and order other accesses from Volta on.
fn atomics(capability: Version) -> Atomics {
    let ordering = UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQUIRE
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE
        | UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL;
    Atomics {
        orders: UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED
            | only_if(capability >= Version(7, 0), ordering | UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST),
        scopes: UR_MEMORY_SCOPE_CAPABILITY_FLAG_DEVICE
            | only_if(capability >= Version(6, 0), UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM),
    }
}

/// Every GPU has `membar` at every scope; Volta added sequentially consistent fences.
fn fences(capability: Version) -> Atomics {
    let all = atomics(Version(7, 0));
    Atomics {
        orders: all.orders & !only_if(capability < Version(7, 0), UR_MEMORY_ORDER_CAPABILITY_FLAG_SEQ_CST),
        ..all
    }
}

fn usm(driver: &Driver, device: CUdevice) -> Result<UsmAccess> {
    let has = |attribute| Ok(self::attribute(driver, device, attribute)? != 0);
    let host_atomics = has(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED)?;
    let in_host_memory = ACCESS | CONCURRENT | only_if(host_atomics, ATOMIC | CONCURRENT_ATOMIC);
    let concurrent =
        only_if(has(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?, CONCURRENT | CONCURRENT_ATOMIC);
    let managed = only_if(has(CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)?, ACCESS | ATOMIC | concurrent);
    Ok(UsmAccess {
        host: only_if(has(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)?, in_host_memory),
        device: ACCESS | ATOMIC | CONCURRENT | CONCURRENT_ATOMIC,
        shared: managed,
        cross_shared: only_if(concurrent != 0, managed),
        system: only_if(has(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)?, in_host_memory),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn atomics_grow_with_the_compute_capability() {
        let has = |capability| {
            let Atomics { orders, scopes } = atomics(capability);
            (
                scopes & UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM != 0,
                orders & UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL != 0,
            )
        };
        let capabilities = [Version(5, 2), Version(6, 1), Version(7, 0), Version(12, 0)];
        assert_eq!(capabilities.map(has), [(false, false), (true, false), (true, true), (true, true)]);
    }
}
