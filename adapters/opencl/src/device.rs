//! Devices, their queries and their partitions.

use crate::capabilities;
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

const INTEL: u32 = 0x8086;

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

pub fn has_extension(device: &DeviceProperties, extension: &str) -> bool {
    device.extensions.split(' ').any(|other| other == extension)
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

    fn has(&self, extension: &str) -> bool {
        has_extension(&self.properties, extension)
    }

    /// The OpenCL query whose answer is, byte for byte, the answer to UR's `query`.
    fn same_query(&self, query: ur_device_info_t) -> Option<cl_device_info> {
        let since = |version| self.properties.version >= version;
        let is_intel_gpu =
            self.has("cl_intel_device_attribute_query") && self.properties.device_type == UR_DEVICE_TYPE_GPU;
        Some(match query {
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR => CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR,
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_SHORT => CL_DEVICE_PREFERRED_VECTOR_WIDTH_SHORT,
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_INT => CL_DEVICE_PREFERRED_VECTOR_WIDTH_INT,
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG => CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG_LONG => CL_DEVICE_PREFERRED_VECTOR_WIDTH_LONG,
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_FLOAT => CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT,
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_DOUBLE => CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE,
            UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_HALF => CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR => CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT => CL_DEVICE_NATIVE_VECTOR_WIDTH_SHORT,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT => CL_DEVICE_NATIVE_VECTOR_WIDTH_INT,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG => CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG_LONG => CL_DEVICE_NATIVE_VECTOR_WIDTH_LONG,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT => CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE => CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE,
            UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF,
            UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY => CL_DEVICE_MAX_CLOCK_FREQUENCY,
            UR_DEVICE_INFO_ADDRESS_BITS => CL_DEVICE_ADDRESS_BITS,
            UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS => CL_DEVICE_MAX_READ_IMAGE_ARGS,
            UR_DEVICE_INFO_MAX_WRITE_IMAGE_ARGS => CL_DEVICE_MAX_WRITE_IMAGE_ARGS,
            UR_DEVICE_INFO_MAX_READ_WRITE_IMAGE_ARGS if since(Version(2, 0)) => {
                CL_DEVICE_MAX_READ_WRITE_IMAGE_ARGS
            }
            UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH => CL_DEVICE_IMAGE2D_MAX_WIDTH,
            UR_DEVICE_INFO_IMAGE2D_MAX_HEIGHT => CL_DEVICE_IMAGE2D_MAX_HEIGHT,
            UR_DEVICE_INFO_IMAGE3D_MAX_WIDTH => CL_DEVICE_IMAGE3D_MAX_WIDTH,
            UR_DEVICE_INFO_IMAGE3D_MAX_HEIGHT => CL_DEVICE_IMAGE3D_MAX_HEIGHT,
            UR_DEVICE_INFO_IMAGE3D_MAX_DEPTH => CL_DEVICE_IMAGE3D_MAX_DEPTH,
            UR_DEVICE_INFO_IMAGE_MAX_BUFFER_SIZE => CL_DEVICE_IMAGE_MAX_BUFFER_SIZE,
            UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE => CL_DEVICE_IMAGE_MAX_ARRAY_SIZE,
            UR_DEVICE_INFO_MAX_SAMPLERS => CL_DEVICE_MAX_SAMPLERS,
            UR_DEVICE_INFO_MAX_PARAMETER_SIZE => CL_DEVICE_MAX_PARAMETER_SIZE,
            UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN => CL_DEVICE_MEM_BASE_ADDR_ALIGN,
            UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE => CL_DEVICE_GLOBAL_MEM_CACHE_TYPE,
            UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE => CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE,
            UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE => CL_DEVICE_GLOBAL_MEM_CACHE_SIZE,
            UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE,
            UR_DEVICE_INFO_MAX_CONSTANT_ARGS => CL_DEVICE_MAX_CONSTANT_ARGS,
            UR_DEVICE_INFO_LOCAL_MEM_TYPE => CL_DEVICE_LOCAL_MEM_TYPE,
            UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => CL_DEVICE_PROFILING_TIMER_RESOLUTION,
            UR_DEVICE_INFO_BUILT_IN_KERNELS => CL_DEVICE_BUILT_IN_KERNELS,
            UR_DEVICE_INFO_IL_VERSION if since(Version(2, 1)) => CL_DEVICE_IL_VERSION,
            UR_DEVICE_INFO_PROFILE => CL_DEVICE_PROFILE,
            UR_DEVICE_INFO_VERSION => CL_DEVICE_VERSION,
            UR_DEVICE_INFO_PRINTF_BUFFER_SIZE => CL_DEVICE_PRINTF_BUFFER_SIZE,
            UR_DEVICE_INFO_PARENT_DEVICE => CL_DEVICE_PARENT_DEVICE,
            UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES => CL_DEVICE_PARTITION_MAX_SUB_DEVICES,
            UR_DEVICE_INFO_UUID if self.has("cl_khr_device_uuid") => CL_DEVICE_UUID_KHR,
            UR_DEVICE_INFO_DEVICE_ID if self.has("cl_intel_device_attribute_query") => CL_DEVICE_ID_INTEL,
            UR_DEVICE_INFO_IP_VERSION if self.has("cl_intel_device_attribute_query") => {
                CL_DEVICE_IP_VERSION_INTEL
            }
            UR_DEVICE_INFO_GPU_EU_COUNT if is_intel_gpu => CL_DEVICE_MAX_COMPUTE_UNITS,
            UR_DEVICE_INFO_GPU_EU_SLICES if is_intel_gpu => CL_DEVICE_NUM_SLICES_INTEL,
            UR_DEVICE_INFO_GPU_EU_COUNT_PER_SUBSLICE if is_intel_gpu => CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL,
            UR_DEVICE_INFO_GPU_SUBSLICES_PER_SLICE if is_intel_gpu => {
                CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL
            }
            UR_DEVICE_INFO_GPU_HW_THREADS_PER_EU if is_intel_gpu => CL_DEVICE_NUM_THREADS_PER_EU_INTEL,
            _ => return None,
        })
    }

    /// How this sub-device was made: OpenCL lists the kind of partition once, and UR repeats it with each value.
    fn partition_type(&self) -> Result<Info> {
        let words = self.native.info(CL_DEVICE_PARTITION_TYPE)?.to_list::<isize>();
        let values = words.iter().skip(1).take_while(|&&value| value != 0);
        Ok(Info::list(&values.map(|&value| [words[0] as u32, value as u32]).collect::<Vec<_>>()))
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
        if let Some(same) = self.same_query(query) {
            return self.native.info(same);
        }
        let flag = |query| Ok(Info::flag(self.native.number(query)? != 0));
        let bits = |query| Ok(Info::of(self.native.number(query)? as u32));
        let floats = |query| Ok(Info::of(capabilities::floating_point(self.native.number(query)?)));
        let DeviceProperties { version, device_type, vendor_id, .. } = self.properties;
        match query {
            UR_DEVICE_INFO_IMAGE_SUPPORT | UR_DEVICE_INFO_IMAGE_SRGB => flag(CL_DEVICE_IMAGE_SUPPORT),
            UR_DEVICE_INFO_ENQUEUE_NATIVE_COMMAND_SUPPORT_EXP => Ok(Info::flag(true)),
            UR_DEVICE_INFO_ERROR_CORRECTION_SUPPORT => flag(CL_DEVICE_ERROR_CORRECTION_SUPPORT),
            UR_DEVICE_INFO_HOST_UNIFIED_MEMORY => flag(CL_DEVICE_HOST_UNIFIED_MEMORY),
            UR_DEVICE_INFO_ENDIAN_LITTLE => flag(CL_DEVICE_ENDIAN_LITTLE),
            UR_DEVICE_INFO_COMPILER_AVAILABLE => flag(CL_DEVICE_COMPILER_AVAILABLE),
            UR_DEVICE_INFO_LINKER_AVAILABLE => flag(CL_DEVICE_LINKER_AVAILABLE),
            UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC => flag(CL_DEVICE_PREFERRED_INTEROP_USER_SYNC),
            UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS if version >= Version(2, 1) => {
                flag(CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS)
            }
            UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS if version >= Version(2, 1) => {
                Ok(Info::of(self.native.number(CL_DEVICE_MAX_NUM_SUB_GROUPS)?.max(1) as u32))
            }
            UR_DEVICE_INFO_QUEUE_PROPERTIES | UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES => {
                bits(CL_DEVICE_QUEUE_PROPERTIES)
            }
            UR_DEVICE_INFO_EXECUTION_CAPABILITIES => bits(CL_DEVICE_EXECUTION_CAPABILITIES),
            UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN => bits(CL_DEVICE_PARTITION_AFFINITY_DOMAIN),
            UR_DEVICE_INFO_SINGLE_FP_CONFIG => floats(CL_DEVICE_SINGLE_FP_CONFIG),
            UR_DEVICE_INFO_DOUBLE_FP_CONFIG => floats(CL_DEVICE_DOUBLE_FP_CONFIG),
            UR_DEVICE_INFO_HALF_FP_CONFIG if self.has("cl_khr_fp16") => floats(CL_DEVICE_HALF_FP_CONFIG),
            UR_DEVICE_INFO_SUPPORTED_PARTITIONS => {
                let kinds = self.native.info(CL_DEVICE_PARTITION_PROPERTIES)?.to_list::<isize>().into_iter();
                let known = UR_DEVICE_PARTITION_EQUALLY..=UR_DEVICE_PARTITION_BY_AFFINITY_DOMAIN;
                Ok(Info::list(
                    &kinds.map(|kind| kind as u32).filter(|kind| known.contains(kind)).collect::<Vec<_>>(),
                ))
            }
            UR_DEVICE_INFO_PARTITION_TYPE => self.partition_type(),
            UR_DEVICE_INFO_PCI_ADDRESS if self.has("cl_khr_pci_bus_info") => {
                let [domain, bus, device, function] =
                    self.native.info(CL_DEVICE_PCI_BUS_INFO_KHR)?.to_value::<[u32; 4]>();
                Ok(Info::text(&format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}")))
            }
            UR_DEVICE_INFO_BUILD_ON_SUBDEVICE => Ok(Info::flag(device_type == UR_DEVICE_TYPE_GPU)),
            UR_DEVICE_INFO_ESIMD_SUPPORT => {
                Ok(Info::flag(device_type == UR_DEVICE_TYPE_GPU && vendor_id == INTEL))
            }
            UR_DEVICE_INFO_USE_NATIVE_ASSERT => Ok(Info::flag(self.has("cl_intel_devicelib_assert"))),
            UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE => {
                Ok(Info::flag(self.has("cl_intel_bfloat16_conversions")))
            }
            UR_DEVICE_INFO_GLOBAL_VARIABLE_SUPPORT => {
                Ok(Info::flag(self.has("cl_intel_global_variable_access")))
            }
            UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS => Ok(Info::flag(version >= Version(2, 2))),
            UR_DEVICE_INFO_MULTI_DEVICE_COMPILE_SUPPORT_EXP => Ok(Info::flag(true)),
            _ => Err(Error::unknown_query(query)),
        }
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
