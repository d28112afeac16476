//! `urDeviceGetInfo`: the runtime's own answers, the adapter's, and defaults where the adapter has no answer.

use super::answer::{answer, or_else};
use super::handles::{Handled, find};
use super::hardware::Device;
use offtrace_api::ur::*;
use offtrace_api::{Handle, Names};
use offtrace_hal::{Atomics, DeviceProperties, Info, Result};

pub fn get_info(args: urDeviceGetInfo) -> Result<()> {
    let (device, query) = (find::<Device>(args.hDevice)?, args.propName);
    let properties = device.hal.properties();
    let info = match query {
        UR_DEVICE_INFO_PLATFORM => Info::of(device.platform.handle()),
        UR_DEVICE_INFO_PARENT_DEVICE => {
            Info::of(device.parent.as_ref().map_or(Handle::NULL, |it| it.handle()))
        }
        UR_DEVICE_INFO_REFERENCE_COUNT => Info::of(device.count().max(1)),
        UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES => Info::of(implied(properties.atomics).orders),
        UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES => Info::of(implied(properties.atomics).scopes),
        UR_DEVICE_INFO_ATOMIC_FENCE_ORDER_CAPABILITIES => Info::of(implied(properties.fences).orders),
        UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES => Info::of(implied(properties.fences).scopes),
        // The runtime has these features for an adapter that lacks them.
        UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP
        | UR_DEVICE_INFO_USM_POOL_SUPPORT
        | UR_DEVICE_INFO_ASYNC_USM_ALLOCATIONS_SUPPORT_EXP => Info::flag(true),
        UR_DEVICE_INFO_COMMAND_BUFFER_UPDATE_CAPABILITIES_EXP => Info::of(
            UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_ARGUMENTS
                | UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_LOCAL_WORK_SIZE
                | UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_SIZE
                | UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_GLOBAL_WORK_OFFSET
                | UR_DEVICE_COMMAND_BUFFER_UPDATE_CAPABILITY_FLAG_KERNEL_HANDLE,
        ),
        _ => or_else(device.hal.info(query), || described(properties, query).or_else(|| modest(query)))?,
    };
    answer(&info, args.propSize, args.pPropValue, args.pPropSizeRet)
}

/// Adds the weaker orders and narrower scopes that a device's capabilities imply. Both sets of flags run
/// from weak to strong, except that acquire and release don't imply each other.
fn implied(Atomics { orders, scopes }: Atomics) -> Atomics {
    let with_lower_bits = |flags: u32| u32::MAX >> (flags | 1).leading_zeros();
    let is_strong = orders >= UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL;
    let orders =
        if is_strong { with_lower_bits(orders) } else { orders | UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED };
    Atomics { orders, scopes: with_lower_bits(scopes) }
}

fn described(device: &DeviceProperties, query: ur_device_info_t) -> Option<Info> {
    let has = |extension| device.extensions.split(' ').any(|other| other == extension);
    let ieee = UR_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST | UR_DEVICE_FP_CAPABILITY_FLAG_INF_NAN;
    Some(match query {
        UR_DEVICE_INFO_NAME => Info::text(&device.name),
        UR_DEVICE_INFO_VENDOR => Info::text(&device.vendor),
        UR_DEVICE_INFO_VENDOR_ID => Info::of(device.vendor_id),
        UR_DEVICE_INFO_TYPE => Info::of(device.device_type),
        UR_DEVICE_INFO_VERSION | UR_DEVICE_INFO_BACKEND_RUNTIME_VERSION => {
            Info::text(&device.version.to_string())
        }
        UR_DEVICE_INFO_DRIVER_VERSION => Info::text(&device.driver_version),
        UR_DEVICE_INFO_EXTENSIONS => Info::text(&device.extensions),
        UR_DEVICE_INFO_AVAILABLE => Info::flag(device.available),
        UR_DEVICE_INFO_MAX_COMPUTE_UNITS | UR_DEVICE_INFO_NUM_COMPUTE_UNITS => Info::of(device.compute_units),
        UR_DEVICE_INFO_GLOBAL_MEM_SIZE => Info::of(device.global_memory),
        UR_DEVICE_INFO_MAX_MEM_ALLOC_SIZE => Info::of(device.max_allocation),
        UR_DEVICE_INFO_LOCAL_MEM_SIZE => Info::of(device.local_memory),
        UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE => Info::of(device.max_work_group_size),
        UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES => Info::of(device.max_work_item_sizes),
        UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL => Info::list(&device.sub_group_sizes),
        UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS => {
            let smallest = device.sub_group_sizes.iter().min();
            Info::of(smallest.map_or(1, |&size| device.max_work_group_size as u32 / size.max(1)).max(1))
        }
        UR_DEVICE_INFO_USM_HOST_SUPPORT => Info::of(device.usm.host),
        UR_DEVICE_INFO_USM_DEVICE_SUPPORT => Info::of(device.usm.device),
        UR_DEVICE_INFO_USM_SINGLE_SHARED_SUPPORT => Info::of(device.usm.shared),
        UR_DEVICE_INFO_USM_CROSS_SHARED_SUPPORT => Info::of(device.usm.cross_shared),
        UR_DEVICE_INFO_USM_SYSTEM_SHARED_SUPPORT => Info::of(device.usm.system),
        UR_DEVICE_INFO_ATOMIC_64 => {
            Info::flag(has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"))
        }
        UR_DEVICE_INFO_SINGLE_FP_CONFIG => Info::of(ieee),
        UR_DEVICE_INFO_DOUBLE_FP_CONFIG => Info::of(if has("cl_khr_fp64") { ieee } else { 0 }),
        UR_DEVICE_INFO_HALF_FP_CONFIG => Info::of(if has("cl_khr_fp16") { ieee } else { 0 }),
        _ => return None,
    })
}

/// The answer of a device that has no optional feature, to a query that UR requires an answer to.
fn modest(query: ur_device_info_t) -> Option<Info> {
    let queues = UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE | UR_QUEUE_FLAG_PROFILING_ENABLE;
    Some(match query {
        UR_DEVICE_INFO_MAX_WORK_ITEM_DIMENSIONS => Info::of(3u32),
        UR_DEVICE_INFO_MAX_WORK_GROUPS_3D => Info::of([usize::MAX; 3]),
        UR_DEVICE_INFO_MAX_WORK_GROUPS => Info::of(usize::MAX),
        UR_DEVICE_INFO_ADDRESS_BITS => Info::of(usize::BITS),
        UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN => Info::of(1024u32),
        UR_DEVICE_INFO_MAX_PARAMETER_SIZE => Info::of(1024usize),
        UR_DEVICE_INFO_PROFILING_TIMER_RESOLUTION => Info::of(1usize),
        UR_DEVICE_INFO_PROFILE => Info::text("FULL_PROFILE"),
        UR_DEVICE_INFO_BUILT_IN_KERNELS | UR_DEVICE_INFO_IL_VERSION => Info::text(""),
        UR_DEVICE_INFO_QUEUE_PROPERTIES | UR_DEVICE_INFO_QUEUE_ON_HOST_PROPERTIES => Info::of(queues),
        UR_DEVICE_INFO_EXECUTION_CAPABILITIES => Info::of(UR_DEVICE_EXEC_CAPABILITY_FLAG_KERNEL),
        UR_DEVICE_INFO_LOCAL_MEM_TYPE => Info::of(UR_DEVICE_LOCAL_MEM_TYPE_GLOBAL),
        UR_DEVICE_INFO_ENDIAN_LITTLE => Info::flag(cfg!(target_endian = "little")),
        UR_DEVICE_INFO_COMPILER_AVAILABLE => Info::flag(true),
        UR_DEVICE_INFO_SUPPORTED_PARTITIONS | UR_DEVICE_INFO_PARTITION_TYPE => Info::default(),
        UR_DEVICE_INFO_MAX_COMPUTE_QUEUE_INDICES
        | UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_CHAR..=UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF
        | UR_DEVICE_INFO_PREFERRED_VECTOR_WIDTH_LONG_LONG
        | UR_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG_LONG => Info::of(1u32),
        UR_DEVICE_INFO_MAX_CLOCK_FREQUENCY
        | UR_DEVICE_INFO_MAX_READ_IMAGE_ARGS..=UR_DEVICE_INFO_MAX_READ_WRITE_IMAGE_ARGS
        | UR_DEVICE_INFO_MAX_SAMPLERS
        | UR_DEVICE_INFO_GLOBAL_MEM_CACHE_TYPE
        | UR_DEVICE_INFO_GLOBAL_MEM_CACHELINE_SIZE
        | UR_DEVICE_INFO_MAX_CONSTANT_ARGS
        | UR_DEVICE_INFO_QUEUE_ON_DEVICE_PROPERTIES
        | UR_DEVICE_INFO_PARTITION_MAX_SUB_DEVICES
        | UR_DEVICE_INFO_PARTITION_AFFINITY_DOMAIN
        | UR_DEVICE_INFO_KERNEL_LAUNCH_CAPABILITIES
        | UR_DEVICE_INFO_2D_BLOCK_ARRAY_CAPABILITIES_EXP
        | UR_DEVICE_INFO_IMAGE_PITCH_ALIGN_EXP
        | UR_DEVICE_INFO_MIPMAP_MAX_ANISOTROPY_EXP => Info::of(0u32),
        UR_DEVICE_INFO_IMAGE2D_MAX_WIDTH..=UR_DEVICE_INFO_IMAGE_MAX_ARRAY_SIZE
        | UR_DEVICE_INFO_PRINTF_BUFFER_SIZE
        | UR_DEVICE_INFO_MAX_IMAGE_LINEAR_WIDTH_EXP..=UR_DEVICE_INFO_MAX_IMAGE_LINEAR_PITCH_EXP => {
            Info::of(0usize)
        }
        UR_DEVICE_INFO_GLOBAL_MEM_CACHE_SIZE | UR_DEVICE_INFO_MAX_CONSTANT_BUFFER_SIZE => Info::of(0u64),
        UR_DEVICE_INFO_HOST_UNIFIED_MEMORY
        | UR_DEVICE_INFO_LINKER_AVAILABLE
        | UR_DEVICE_INFO_PREFERRED_INTEROP_USER_SYNC
        | UR_DEVICE_INFO_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
        | UR_DEVICE_INFO_IMAGE_SRGB
        | UR_DEVICE_INFO_BUILD_ON_SUBDEVICE
        | UR_DEVICE_INFO_KERNEL_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_PROGRAM_SET_SPECIALIZATION_CONSTANTS
        | UR_DEVICE_INFO_ASYNC_BARRIER
        | UR_DEVICE_INFO_USE_NATIVE_ASSERT
        | UR_DEVICE_INFO_BFLOAT16_CONVERSIONS_NATIVE
        | UR_DEVICE_INFO_MEMORY_EXPORT_EXPORTABLE_DEVICE_MEM_EXP
        | UR_DEVICE_INFO_IS_INTEGRATED_GPU => Info::flag(false),
        // Every remaining query named `*_SUPPORT` is a flag for an optional feature.
        _ => {
            let name = Names::of("ur_device_info_t")?.name(query.into())?;
            name.trim_end_matches("_EXP").ends_with("_SUPPORT").then(|| Info::flag(false))?
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wider_scope_implies_the_narrower_ones_and_work_item_is_always_there() {
        let scopes = |scopes| implied(Atomics { orders: 0, scopes }).scopes;
        assert_eq!(scopes(0), UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_ITEM);
        assert_eq!(scopes(UR_MEMORY_SCOPE_CAPABILITY_FLAG_WORK_GROUP), 0b111);
        assert_eq!(scopes(UR_MEMORY_SCOPE_CAPABILITY_FLAG_SYSTEM), 0b11111);
    }

    #[test]
    fn acq_rel_implies_acquire_and_release_but_release_not_acquire() {
        let orders = |orders| implied(Atomics { orders, scopes: 0 }).orders;
        assert_eq!(orders(0), UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED);
        assert_eq!(orders(UR_MEMORY_ORDER_CAPABILITY_FLAG_RELEASE), 0b101);
        assert_eq!(orders(UR_MEMORY_ORDER_CAPABILITY_FLAG_ACQ_REL), 0b1111);
    }
}
