//! Checks of what devices and objects say about themselves.

use super::suite::{Checked, Suite, expect};
use crate::api::call::{call, out};
use crate::{Context, QueueOptions};
use offtrace_api::{Handle, ur};
use offtrace_hal::Error;

/// The answer of a `ur*GetInfo` with the given other arguments.
macro_rules! ask {
    ($function:ident { $($fields:tt)* }) => {
        // SAFETY: `query` gives a buffer with its true size.
        $crate::api::call::query(|propSize, pPropValue, pPropSizeRet| unsafe {
            $crate::api::call::call!($function { propSize, pPropValue, pPropSizeRet, $($fields)* })
        })
    };
}
pub(super) use ask;

pub fn device(suite: &Suite) -> Checked {
    let (device, properties) = (suite.device(), suite.device().properties());
    expect(
        "the name",
        &device.info(ur::UR_DEVICE_INFO_NAME)?.0[..],
        &[properties.name.as_bytes(), &[0]].concat(),
    )?;
    let sizes = device.info(ur::UR_DEVICE_INFO_SUB_GROUP_SIZES_INTEL)?.to_list::<u32>();
    expect("whether there are sub-group sizes, none zero", !sizes.is_empty() && !sizes.contains(&0), true)?;
    let sizes = [
        (ur::UR_DEVICE_INFO_TYPE, 4),
        (ur::UR_DEVICE_INFO_MAX_WORK_ITEM_SIZES, 24),
        (ur::UR_DEVICE_INFO_MAX_WORK_GROUP_SIZE, 8),
        (ur::UR_DEVICE_INFO_SINGLE_FP_CONFIG, 4),
        (ur::UR_DEVICE_INFO_QUEUE_PROPERTIES, 4),
        (ur::UR_DEVICE_INFO_IMAGE_SUPPORT, 1),
        (ur::UR_DEVICE_INFO_GLOBAL_MEM_SIZE, 8),
        (ur::UR_DEVICE_INFO_MEM_BASE_ADDR_ALIGN, 4),
        (ur::UR_DEVICE_INFO_MAX_NUM_SUB_GROUPS, 4),
        (ur::UR_DEVICE_INFO_USM_DEVICE_SUPPORT, 4),
        (ur::UR_DEVICE_INFO_COMMAND_BUFFER_SUPPORT_EXP, 1),
    ];
    for (name, size) in sizes {
        expect(&format!("the size of the answer to query {name}"), device.info(name)?.0.len(), size)?;
    }
    let hPlatform = device.info(ur::UR_DEVICE_INFO_PLATFORM)?.to_value();
    let backend = ask!(urPlatformGetInfo { hPlatform, propName: ur::UR_PLATFORM_INFO_BACKEND })?;
    expect("the backend", backend.to_value(), crate::backends::ur_backend(device.backend()))
}

pub fn objects(suite: &Suite) -> Checked {
    let (hContext, hDevice, hQueue) = (suite.context.handle(), suite.device().handle(), suite.queue.handle());
    let devices = ask!(urContextGetInfo { hContext, propName: ur::UR_CONTEXT_INFO_DEVICES })?;
    expect("the context's devices", devices.to_list(), vec![hDevice])?;
    expect(
        "the queue's context",
        ask!(urQueueGetInfo { hQueue, propName: ur::UR_QUEUE_INFO_CONTEXT })?.to_value(),
        hContext,
    )?;

    let event = suite.queue.marker(&[])?;
    event.wait()?;
    let queue = ask!(urEventGetInfo { hEvent: event.handle(), propName: ur::UR_EVENT_INFO_COMMAND_QUEUE })?;
    expect("the event's queue", queue.to_value::<Handle>(), hQueue)?;

    let kernel = suite.kernel("axpy")?;
    let hKernel = kernel.handle();
    let name = ask!(urKernelGetInfo { hKernel, propName: ur::UR_KERNEL_INFO_FUNCTION_NAME })?;
    expect("the kernel's name", &*name.to_text(), "axpy")?;
    let largest =
        ask!(urKernelGetGroupInfo { hKernel, hDevice, propName: ur::UR_KERNEL_GROUP_INFO_WORK_GROUP_SIZE })?;
    expect("whether the kernel's groups can have an item", largest.to_value::<usize>() > 0, true)?;
    let propName = ur::UR_KERNEL_SUB_GROUP_INFO_MAX_SUB_GROUP_SIZE;
    let widest = ask!(urKernelGetSubGroupInfo { hKernel, hDevice, propName })?;
    expect("whether its sub-groups can have one", widest.to_value::<u32>() > 0, true)?;
    let names = ask!(urProgramGetInfo {
        hProgram: suite.program()?.handle(),
        propName: ur::UR_PROGRAM_INFO_KERNEL_NAMES
    })?;
    expect(
        "whether the program names the kernel",
        names.to_text().split(';').any(|name| name == "axpy"),
        true,
    )
}

pub fn atomics(suite: &Suite) -> Checked {
    for name in [
        ur::UR_DEVICE_INFO_ATOMIC_MEMORY_SCOPE_CAPABILITIES,
        ur::UR_DEVICE_INFO_ATOMIC_FENCE_SCOPE_CAPABILITIES,
    ] {
        let scopes: u32 = suite.device().info(name)?.to_value();
        expect(
            "whether the scopes run from work-item up without a gap",
            scopes > 0 && (scopes + 1).is_power_of_two(),
            true,
        )?;
    }
    let orders: u32 = suite.device().info(ur::UR_DEVICE_INFO_ATOMIC_MEMORY_ORDER_CAPABILITIES)?.to_value();
    expect(
        "whether relaxed is among the orders",
        orders & ur::UR_MEMORY_ORDER_CAPABILITY_FLAG_RELAXED != 0,
        true,
    )
}

pub fn timestamps(suite: &Suite) -> Checked {
    let mut times = [0u64; 2];
    for time in &mut times {
        let (hDevice, mut host) = (suite.device().handle(), 0u64);
        // SAFETY: both outputs outlive the call.
        unsafe {
            call!(urDeviceGetGlobalTimestamps {
                hDevice,
                pDeviceTimestamp: out(time),
                pHostTimestamp: out(&mut host)
            })
        }?;
    }
    expect("whether the device's clock runs forwards", times[0] <= times[1], true)
}

pub fn sub_devices(suite: &Suite) -> Checked {
    let kinds = suite.device().info(ur::UR_DEVICE_INFO_SUPPORTED_PARTITIONS)?.to_list::<u32>();
    if !kinds.contains(&ur::UR_DEVICE_PARTITION_EQUALLY) || suite.device().properties().compute_units < 2 {
        return Err(Error::unsupported("partitions of this device").into());
    }
    let parts = suite.device().partition(suite.device().properties().compute_units / 2)?;
    expect("whether there are two halves", parts.len() >= 2, true)?;
    expect(
        "the parent",
        parts[0].info(ur::UR_DEVICE_INFO_PARENT_DEVICE)?.to_value(),
        suite.device().handle(),
    )?;
    let context = Context::new(&parts[0])?;
    let values = context.queue(QueueOptions::default())?.read(&context.buffer_from(&[4u8, 5])?, &[])?;
    expect("a buffer on a sub-device", values, vec![4, 5])
}
