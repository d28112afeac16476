//! Answers UR's queries about a device with OpenCL's.

use crate::capabilities;
use crate::native::Native;
use offtrace_api::cl::*;
use offtrace_api::ur::*;
use offtrace_hal::{DeviceProperties, Error, Info, Result, Version};

const INTEL: u32 = 0x8086;

pub fn has_extension(device: &DeviceProperties, extension: &str) -> bool {
    device.extensions.split(' ').any(|other| other == extension)
}

/// The device that is asked.
pub struct Queries<'a> {
    pub native: &'a Native,
    pub properties: &'a DeviceProperties,
}

impl Queries<'_> {
    pub fn answer(&self, query: ur_device_info_t) -> Result<Info> {
        if let Some(same) = self.same_query(query) {
            return self.native.info(same);
        }
        let flag = |query| Ok(Info::flag(self.native.number(query)? != 0));
        let bits = |query| Ok(Info::of(self.native.number(query)? as u32));
        let floats = |query| Ok(Info::of(capabilities::floating_point(self.native.number(query)?)));
        let DeviceProperties { version, device_type, vendor_id, .. } = *self.properties;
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

    fn has(&self, extension: &str) -> bool {
        has_extension(self.properties, extension)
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
}
