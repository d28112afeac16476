//! The calls that layers make for themselves. Every handle given must be alive.

use crate::door::LOADER;
use offtrace_api::{Args, Handle, Ptr, Status, ze};
use std::ffi::{c_char, c_void};
use std::ops::Range;
use std::time::Duration;

/// # Safety
/// The other arguments must be valid. The function must give the size of a text, and then the text.
unsafe fn text<A: Args<Returns = Status>>(args: impl Fn(Ptr<usize>, Ptr<c_char>) -> A) -> Option<String> {
    // SAFETY: the caller's promise; the buffer has the size that the first call gives, and a zero after that.
    unsafe {
        let mut size = LOADER.get(|out| args(out, Ptr::NULL)).ok()?;
        let mut buffer = vec![0; size + 1];
        LOADER.try_call(args(Ptr::new(&raw mut size), Ptr::new(buffer.as_mut_ptr()))).ok()?;
        Ptr::new(buffer.as_ptr()).trusted().text()
    }
}

pub(crate) fn pointer(address: u64) -> Ptr<c_void> {
    // SAFETY: the address only goes to the driver.
    unsafe { Ptr::new(std::ptr::with_exposed_provenance(address as usize)) }
}

/// The name of a kernel.
pub fn kernel_name(kernel: Handle) -> Option<String> {
    // SAFETY: the kernel is alive.
    unsafe { text(|size, name| ze::zeKernelGetName { hKernel: kernel, pSize: size, pName: name }) }
}

/// The text of a build log.
pub(crate) fn build_log(log: Handle) -> Option<String> {
    // SAFETY: the log is alive.
    unsafe {
        text(|size, text| ze::zeModuleBuildLogGetString {
            hModuleBuildLog: log,
            pSize: size,
            pBuildLog: text,
        })
    }
}

/// The basic properties of a device. Its timer's resolution is in nanoseconds.
pub fn device_properties(device: Handle) -> Result<ze::ze_device_properties_t, Status> {
    let mut properties = ze::ze_device_properties_t::zeroed();
    properties.stype = ze::ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES;
    // SAFETY: the properties outlive the call.
    unsafe {
        LOADER.try_call(ze::zeDeviceGetProperties {
            hDevice: device,
            pDeviceProperties: Ptr::new(&raw mut properties),
        })
    }?;
    Ok(properties)
}

/// Whether `device` has atomic operations on 64-bit integers.
pub fn has_long_atomics(device: Handle) -> Result<bool, Status> {
    let mut properties = ze::ze_device_module_properties_t::zeroed();
    properties.stype = ze::ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES;
    // SAFETY: the properties outlive the call.
    unsafe {
        LOADER.try_call(ze::zeDeviceGetModuleProperties {
            hDevice: device,
            pModuleProperties: Ptr::new(&raw mut properties),
        })
    }?;
    Ok(properties.flags & ze::ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS != 0)
}

/// Whether the kernels of `device` can use the host's ordinary memory.
pub fn takes_host_memory(device: Handle) -> Result<bool, Status> {
    let mut properties = ze::ze_device_memory_access_properties_t::zeroed();
    properties.stype = ze::ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES;
    // SAFETY: the properties outlive the call.
    unsafe {
        let out = Ptr::new(&raw mut properties);
        LOADER.try_call(ze::zeDeviceGetMemoryAccessProperties { hDevice: device, pMemAccessProperties: out })
    }?;
    Ok(properties.sharedSystemAllocCapabilities != 0)
}

/// A pool of `count` events that the host can see, which also has the flags `more`.
pub(crate) fn new_pool(context: Handle, more: u32, count: u32) -> Result<Handle, Status> {
    let mut pool = ze::ze_event_pool_desc_t::zeroed();
    (pool.stype, pool.count) = (ze::ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, count);
    pool.flags = ze::ZE_EVENT_POOL_FLAG_HOST_VISIBLE | more;
    // SAFETY: the context is alive, and the description outlives the call.
    unsafe {
        LOADER.get(|out| ze::zeEventPoolCreate {
            hContext: context,
            desc: Ptr::new(&pool),
            numDevices: 0,
            phDevices: Ptr::NULL,
            phEventPool: out,
        })
    }
}

/// An event of one of our pools. Its signal makes its command's writes visible to the host.
pub(crate) fn new_event(pool: Handle, index: u32) -> Result<Handle, Status> {
    let mut event = ze::ze_event_desc_t::zeroed();
    (event.stype, event.index, event.signal) =
        (ze::ZE_STRUCTURE_TYPE_EVENT_DESC, index, ze::ZE_EVENT_SCOPE_FLAG_HOST);
    // SAFETY: the pool is ours, and the description outlives the call.
    unsafe { LOADER.get(|out| ze::zeEventCreate { hEventPool: pool, desc: Ptr::new(&event), phEvent: out }) }
}

/// The addresses of the allocation of `context` that has `address`; `None` if the driver knows no such allocation.
pub fn range(context: Handle, address: u64) -> Option<Range<u64>> {
    let mut size = 0;
    // SAFETY: both outputs outlive the call.
    let start = unsafe {
        let (ptr, size) = (pointer(address), Ptr::new(&raw mut size));
        LOADER.get(|out: Ptr<u64>| ze::zeMemGetAddressRange {
            hContext: context,
            ptr,
            pBase: out.cast(),
            pSize: size,
        })
    };
    start.ok().filter(|&start| start != 0).map(|start| start..start + size as u64)
}

/// Whether `list` runs its commands as they are appended.
pub fn is_immediate(list: Handle) -> Result<bool, Status> {
    // SAFETY: the list is alive.
    unsafe { LOADER.get(|out| ze::zeCommandListIsImmediate { hCommandList: list, pIsImmediate: out }) }
        .map(|it| it != 0)
}

/// Waits for a command queue, or for an immediate list. Returns false if that takes longer than `patience`.
pub fn drain(queue: Handle, is_list: bool, patience: Duration) -> Result<bool, Status> {
    let timeout = patience.as_nanos() as u64;
    // SAFETY: the handle is alive, and of that kind.
    let waited = unsafe {
        if is_list {
            LOADER.try_call(ze::zeCommandListHostSynchronize { hCommandList: queue, timeout })
        } else {
            LOADER.try_call(ze::zeCommandQueueSynchronize { hCommandQueue: queue, timeout })
        }
    };
    match waited {
        Err(ze::ZE_RESULT_NOT_READY | ze::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE) => Ok(false),
        other => other.map(|()| true),
    }
}

/// A context, and the device that does our own copies in it.
pub type Place = (Handle, Handle);

/// Copies `bytes` to `address`, without waiting for the program's commands.
pub fn upload(place: Place, address: u64, bytes: &[u8]) -> Result<(), Status> {
    // SAFETY: the bytes outlive the copy.
    unsafe { copy(place, pointer(address), Ptr::new(bytes.as_ptr()).cast(), bytes.len()) }
}

/// Reads `size` bytes at `address`, without waiting for the program's commands.
pub fn download(place: Place, address: u64, size: usize) -> Result<Vec<u8>, Status> {
    let mut bytes = vec![0u8; size];
    // SAFETY: the bytes outlive the copy.
    unsafe { copy(place, Ptr::new(bytes.as_mut_ptr()).cast(), pointer(address), size) }?;
    Ok(bytes)
}

/// # Safety
/// Both sides must have `size` bytes.
unsafe fn copy(
    (context, device): Place,
    to: Ptr<c_void>,
    from: Ptr<c_void>,
    size: usize,
) -> Result<(), Status> {
    let mut description = ze::ze_command_queue_desc_t::zeroed();
    description.stype = ze::ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC;
    description.mode = ze::ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    // SAFETY: the caller's promise. The list is synchronous, so it is idle when it is destroyed.
    unsafe {
        let list = LOADER.get(|out| ze::zeCommandListCreateImmediate {
            hContext: context,
            hDevice: device,
            altdesc: Ptr::new(&description),
            phCommandList: out,
        })?;
        let copied = LOADER.try_call(ze::zeCommandListAppendMemoryCopy {
            hCommandList: list,
            dstptr: to,
            srcptr: from,
            size,
            hSignalEvent: Handle::NULL,
            numWaitEvents: 0,
            phWaitEvents: Ptr::NULL,
        });
        copied.and(LOADER.try_call(ze::zeCommandListDestroy { hCommandList: list }))
    }
}
