//! Devices, their properties and their partitions.

use crate::capabilities;
use crate::device_info::{Queries, has_extension};
use crate::driver::{Driver, out, ptr};
use crate::native::{DEVICE, Native, Raw, number, object, raw};
use crate::status::{self, attempt};
use offtrace_api::cl::{self, *};
use offtrace_api::ur::*;
use offtrace_api::{Handle, Ptr};
use offtrace_hal::{
    self as hal, DeviceProperties, Error, Info, Partition, Result, UsmAccess, Version, downcast,
};
use opencl3::device::get_device_and_host_timer;
use opencl3::platform::platform::get_platform_info;
use std::sync::OnceLock;

pub struct Device {
    pub native: Native,
    driver: &'static Driver,
    properties: DeviceProperties,
    takes_spirv: bool,
    has_timer: OnceLock<bool>,
}
object!(Device);

pub fn device_handle(device: &dyn hal::Device) -> Result<Handle> {
    Ok(downcast::<Device>(device)?.native.handle)
}

pub fn device_handles(devices: &[&dyn hal::Device]) -> Result<Vec<Raw>> {
    devices.iter().map(|device| device_handle(*device).map(raw)).collect()
}

/// Whether the device is a sub-device that is released when its `Device` is dropped.
pub fn is_released_on_drop(device: &dyn hal::Device) -> bool {
    downcast::<Device>(device).is_ok_and(|device| device.native.ownership == hal::Ownership::Owned)
}

pub fn takes_spirv(device: &dyn hal::Device) -> bool {
    downcast::<Device>(device).is_ok_and(|device| device.takes_spirv)
}

impl Device {
    pub fn new(driver: &'static Driver, native: Native) -> Result<Device> {
        let (device_type, target) = match native.number(CL_DEVICE_TYPE)? {
            bits if bits & CL_DEVICE_TYPE_GPU != 0 => (UR_DEVICE_TYPE_GPU, "spir64_gen"),
            bits if bits & CL_DEVICE_TYPE_CPU != 0 => (UR_DEVICE_TYPE_CPU, "spir64_x86_64"),
            _ => (UR_DEVICE_TYPE_FPGA, "spir64_fpga"),
        };
        let version = Version::find(&native.text(CL_DEVICE_VERSION)?).unwrap_or_default();
        let [atomics, fences] = capabilities::atomics(version, |query| native.number(query))?;
        let vendor_id = native.number(CL_DEVICE_VENDOR_ID)? as u32;
        let mut properties = DeviceProperties {
            name: native.text(CL_DEVICE_NAME)?,
            vendor: native.text(CL_DEVICE_VENDOR)?,
            vendor_id,
            device_type,
            version,
            driver_version: native.text(CL_DRIVER_VERSION)?,
            extensions: native.text(CL_DEVICE_EXTENSIONS)?,
            available: native.number(CL_DEVICE_AVAILABLE)? != 0,
            compute_units: native.number(CL_DEVICE_MAX_COMPUTE_UNITS)? as u32,
            global_memory: native.number(CL_DEVICE_GLOBAL_MEM_SIZE)?,
            max_allocation: native.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE)?,
            local_memory: native.number(CL_DEVICE_LOCAL_MEM_SIZE)?,
            max_work_group_size: native.number(CL_DEVICE_MAX_WORK_GROUP_SIZE)? as usize,
            max_work_item_sizes: native.info(CL_DEVICE_MAX_WORK_ITEM_SIZES)?.to_value(),
            // Only an extension lists the sizes. Without it, a sub-group of one work-item is all that is certain.
            sub_group_sizes: vec![1],
            atomics,
            fences,
            usm: UsmAccess::default(),
            binary_targets: vec![target, "spir64"],
        };
        if has_extension(&properties, "cl_intel_required_subgroup_size") {
            let sizes = native.info(CL_DEVICE_SUB_GROUP_SIZES_INTEL)?.to_list::<usize>();
            properties.sub_group_sizes = sizes.into_iter().map(|size| size as u32).collect();
        }
        if has_extension(&properties, crate::usm::INTEL_EXTENSION) {
            // UR's access flags have the values of the extension's.
            let access = |query| native.number(query).map(|bits| bits as u32);
            properties.usm = UsmAccess {
                host: access(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL)?,
                device: access(CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL)?,
                shared: access(CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?,
                cross_shared: access(CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL)?,
                system: access(CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL)?,
            };
        } else if version >= Version(2, 0) {
            properties.usm = capabilities::usm_from_svm(native.number(CL_DEVICE_SVM_CAPABILITIES)?);
        }
        let takes_spirv = version >= Version(2, 1) && native.text(CL_DEVICE_IL_VERSION)?.contains("SPIR-V");
        Ok(Device { native, driver, properties, takes_spirv, has_timer: OnceLock::new() })
    }

    /// Makes the sub-devices that `properties`, a list that ends with zero, ask for.
    fn create_sub_devices(&self, properties: &[isize]) -> Result<Vec<Native>> {
        let (in_device, properties) = (self.native.handle, ptr(properties));
        let args = |num_devices, out_devices, num_devices_ret| clCreateSubDevices {
            in_device,
            properties,
            num_devices,
            out_devices,
            num_devices_ret,
        };
        let mut count = 0u32;
        // SAFETY: the properties end with zero, and the count outlives the call.
        match unsafe { self.driver.unchecked(args(0, Ptr::NULL, out(&mut count))) }? {
            CL_DEVICE_NOT_FOUND => return Ok(Vec::new()),
            status => status::check("clCreateSubDevices", status)?,
        }
        let mut handles = vec![Handle::NULL; count as usize];
        if count > 0 {
            // SAFETY: the properties end with zero, and the list has room for `count` devices.
            unsafe { self.driver.call(args(count, out(&mut *handles), Ptr::NULL)) }?;
        }
        Ok(handles.into_iter().map(|handle| Native::owned(DEVICE, raw(handle))).collect())
    }
}

impl hal::Device for Device {
    fn properties(&self) -> &DeviceProperties {
        &self.properties
    }

    fn info(&self, query: ur_device_info_t) -> Result<Info> {
        Queries { native: &self.native, properties: &self.properties }.answer(query)
    }

    fn partition(&self, how: &Partition) -> Result<Vec<Box<dyn hal::Device>>> {
        let (kind, values) = match how {
            Partition::Equally(units) => (CL_DEVICE_PARTITION_EQUALLY, vec![*units]),
            Partition::ByCounts(counts) => (CL_DEVICE_PARTITION_BY_COUNTS, [&counts[..], &[0]].concat()),
            Partition::ByAffinity(domain) => (CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, vec![*domain]),
        };
        let list: Vec<isize> =
            [kind].into_iter().chain(values.iter().map(|&value| value as isize)).chain([0]).collect();
        let parts = self.create_sub_devices(&list)?;
        parts.into_iter().map(|part| Ok(Box::new(Device::new(self.driver, part)?) as _)).collect()
    }

    fn timestamps(&self) -> Result<(u64, u64)> {
        if self.has_timer.get().is_none() {
            let resolution =
                || get_platform_info(raw(self.driver.platform), CL_PLATFORM_HOST_TIMER_RESOLUTION);
            let has_timer = self.driver.version.min(self.properties.version) >= Version(2, 1)
                && number(cl::id::clGetPlatformInfo, resolution)? != 0;
            self.has_timer.get_or_init(|| has_timer);
        }
        if self.has_timer.get() != Some(&true) {
            return Err(Error::unsupported("timestamps on this OpenCL platform"));
        }
        let [device, host] =
            attempt(cl::id::clGetDeviceAndHostTimer, || get_device_and_host_timer(self.native.raw()))?;
        Ok((device, host))
    }
}
