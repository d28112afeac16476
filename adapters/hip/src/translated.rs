//! The functions that HIP has in another form, each with the signature of CUDA's. Only the CUDA adapter calls them,
//! with valid pointers. A context is the number of its device, plus one.

#![allow(non_upper_case_globals, non_snake_case, reason = "the names of both headers")]
#![allow(unsafe_op_in_unsafe_fn, reason = "every function only passes its caller's arguments on")]

use crate::runtime::{self, call};
use offtrace_api::cuda::{self, id::*, *};
use offtrace_api::hip::*;
use offtrace_api::{FunctionId, Handle, Ptr, Status};
use std::cell::Cell;
use std::ffi::c_void;

type Address = Ptr<c_void>;

thread_local! {
    /// The devices that were current before each push, a byte for each.
    static EARLIER: Cell<u128> = const { Cell::new(0) };
}

/// The address of the function that stands for CUDA's `function`.
pub fn of(function: FunctionId) -> Option<usize> {
    let address: *const () = match function {
        cuInit => start as _,
        cuDeviceGetAttribute => attribute as _,
        cuDeviceGetP2PAttribute => peer_attribute as _,
        cuDevicePrimaryCtxRetain => context_of as _,
        // A block may have all of the shared memory without asking.
        cuDevicePrimaryCtxRelease_v2 | cuFuncSetAttribute => nothing as _,
        cuCtxGetCurrent => current as _,
        cuCtxPushCurrent_v2 => push as _,
        cuCtxPopCurrent_v2 => pop as _,
        cuCtxEnablePeerAccess => enable_peer as _,
        cuCtxDisablePeerAccess => disable_peer as _,
        cuPointerGetAttributes => describe as _,
        cuMemcpyAsync => copy as _,
        cuMemcpy3DAsync_v2 => copy_box as _,
        cuMemsetD2D8Async => set_rows::<1> as _,
        cuMemsetD2D16Async => set_rows::<2> as _,
        cuMemsetD2D32Async => set_rows::<4> as _,
        cuGraphExecKernelNodeSetParams_v2 => update_node as _,
        _ => return None,
    };
    Some(address.expose_provenance())
}

fn first_failure(mut statuses: impl Iterator<Item = Status>) -> Status {
    statuses.find(|status| !status.is_success()).unwrap_or(hipSuccess)
}

unsafe fn at(address: u64) -> Address {
    Ptr::new(std::ptr::with_exposed_provenance(address as usize))
}

extern "C" fn nothing() -> Status {
    hipSuccess
}

/// With no GPU, release 5 says that the device is invalid.
unsafe extern "C" fn start(flags: u32) -> Status {
    match call(hipInit { flags }) {
        hipErrorInvalidDevice => hipErrorNoDevice,
        status => status,
    }
}

unsafe extern "C" fn attribute(pi: Ptr<i32>, name: CUdevice_attribute, deviceId: i32) -> Status {
    let is_old = runtime::load().is_ok_and(|&(_, major)| major < 6);
    let answer = |value| {
        pi.trusted().write(value);
        hipSuccess
    };
    let attr = match name {
        CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING => return answer(1),
        CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED
        | CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED
            if is_old =>
        {
            return answer(0);
        }
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => hipDeviceAttributeMaxSharedMemoryPerBlock,
        CU_DEVICE_ATTRIBUTE_ECC_ENABLED => hipDeviceAttributeEccEnabled,
        CU_DEVICE_ATTRIBUTE_CLOCK_RATE => hipDeviceAttributeClockRate,
        CU_DEVICE_ATTRIBUTE_COMPUTE_MODE => hipDeviceAttributeComputeMode,
        CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => hipDeviceAttributeConcurrentManagedAccess,
        CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH => hipDeviceAttributeCooperativeLaunch,
        CU_DEVICE_ATTRIBUTE_INTEGRATED => hipDeviceAttributeIntegrated,
        CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => hipDeviceAttributeL2CacheSize,
        CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY => hipDeviceAttributeManagedMemory,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => hipDeviceAttributeComputeCapabilityMajor,
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => hipDeviceAttributeComputeCapabilityMinor,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => hipDeviceAttributeMaxBlockDimX,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => hipDeviceAttributeMaxBlockDimY,
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => hipDeviceAttributeMaxBlockDimZ,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => hipDeviceAttributeMaxGridDimX,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => hipDeviceAttributeMaxGridDimY,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => hipDeviceAttributeMaxGridDimZ,
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => hipDeviceAttributeMaxThreadsPerBlock,
        CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => hipDeviceAttributeMemoryBusWidth,
        CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => hipDeviceAttributeMemoryClockRate,
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => hipDeviceAttributeMultiprocessorCount,
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS => hipDeviceAttributePageableMemoryAccess,
        CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID => hipDeviceAttributePciDeviceId,
        CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK => hipDeviceAttributeMaxRegistersPerBlock,
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => hipDeviceAttributeMaxSharedMemoryPerBlock,
        CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY => hipDeviceAttributeTotalConstantMemory,
        CU_DEVICE_ATTRIBUTE_WARP_SIZE => hipDeviceAttributeWarpSize,
        CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => hipDeviceAttributeMemoryPoolsSupported,
        CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED => {
            hipDeviceAttributeVirtualMemoryManagementSupported
        }
        _ => return answer(0),
    };
    call(hipDeviceGetAttribute { pi, attr, deviceId })
}

unsafe extern "C" fn peer_attribute(value: Ptr<i32>, name: u32, srcDevice: i32, dstDevice: i32) -> Status {
    call(hipDeviceGetP2PAttribute {
        value,
        attr: name - CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK,
        srcDevice,
        dstDevice,
    })
}

unsafe extern "C" fn context_of(context: Ptr<Handle>, device: i32) -> Status {
    context.trusted().write(Handle(device as usize + 1));
    hipSuccess
}

fn device_of(context: Handle) -> i32 {
    context.0 as i32 - 1
}

unsafe extern "C" fn current(context: Ptr<Handle>) -> Status {
    let mut device = 0;
    let status = call(hipGetDevice { deviceId: Ptr::new(&raw mut device) });
    context_of(context, device);
    status
}

/// HIP's own stack of contexts doesn't restore the current device.
unsafe extern "C" fn push(context: Handle) -> Status {
    let mut earlier = 0;
    let mut status = call(hipGetDevice { deviceId: Ptr::new(&raw mut earlier) });
    if status.is_success() {
        status = call(hipSetDevice { deviceId: device_of(context) });
    }
    if status.is_success() {
        EARLIER.set(EARLIER.get() << 8 | earlier as u128);
    }
    status
}

unsafe extern "C" fn pop(_: Ptr<Handle>) -> Status {
    call(hipSetDevice { deviceId: (EARLIER.replace(EARLIER.get() >> 8) as u8).into() })
}

unsafe extern "C" fn enable_peer(context: Handle, flags: u32) -> Status {
    call(hipDeviceEnablePeerAccess { peerDeviceId: device_of(context), flags })
}

unsafe extern "C" fn disable_peer(context: Handle) -> Status {
    call(hipDeviceDisablePeerAccess { peerDeviceId: device_of(context) })
}

/// Leaves the answers as they are for an address that the runtime doesn't know.
unsafe extern "C" fn describe(
    count: u32,
    names: Ptr<CUpointer_attribute>,
    answers: Ptr<Address>,
    ptr: Address,
) -> Status {
    let (mut found, mut start, mut size) = (hipPointerAttribute_t::zeroed(), Ptr::NULL, 0);
    let is_old = runtime::load().is_ok_and(|&(_, major)| major < 6);
    match call(hipPointerGetAttributes { attributes: Ptr::new(&raw mut found), ptr }) {
        hipSuccess if is_old || found.type_ != hipMemoryTypeUnregistered => {}
        hipSuccess | hipErrorInvalidValue => return hipSuccess,
        status => return status,
    }
    // Release 5 counts the types of memory from zero.
    let is_on_host = found.type_ + u32::from(is_old) == hipMemoryTypeHost;
    let status = call(hipMemGetAddressRange {
        pbase: Ptr::new(&raw mut start),
        psize: Ptr::new(&raw mut size),
        dptr: ptr,
    });
    for (name, answer) in names.trusted().iter(count as usize).zip(answers.trusted().iter(count as usize)) {
        let (narrow, wide) = (answer.cast::<u32>().trusted(), answer.cast::<usize>().trusted());
        match name {
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE => {
                narrow.write(if is_on_host { CU_MEMORYTYPE_HOST } else { CU_MEMORYTYPE_DEVICE })
            }
            CU_POINTER_ATTRIBUTE_IS_MANAGED => narrow.write(found.isManaged as u32),
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => narrow.write(found.device as u32),
            CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => wide.write(start.address()),
            CU_POINTER_ATTRIBUTE_RANGE_SIZE => wide.write(size),
            _ => {}
        }
    }
    status
}

unsafe extern "C" fn copy(dst: Address, src: Address, sizeBytes: usize, stream: Handle) -> Status {
    call(hipMemcpyAsync { dst, src, sizeBytes, kind: hipMemcpyDefault, stream })
}

/// HIP's own struct for a box has changed between releases, so each slice is a copy.
unsafe extern "C" fn copy_box(copy: &cuda::CUDA_MEMCPY3D, stream: Handle) -> Status {
    first_failure((0..copy.Depth).map(|z| {
        call(hipMemcpy2DAsync {
            dst: at(copy.dstDevice + (z * copy.dstPitch * copy.dstHeight) as u64),
            dpitch: copy.dstPitch,
            src: at(copy.srcDevice + (z * copy.srcPitch * copy.srcHeight) as u64),
            spitch: copy.srcPitch,
            width: copy.WidthInBytes,
            height: copy.Height,
            kind: hipMemcpyDefault,
            stream,
        })
    }))
}

/// Before release 7.1, HIP sets rows only to a byte. So a column of elements is set byte by byte, and wider rows one by one.
unsafe extern "C" fn set_rows<const BYTES: u64>(
    start: u64,
    pitch: usize,
    value: u32,
    count: usize,
    height: usize,
    stream: Handle,
) -> Status {
    if BYTES == 1 || count == 1 {
        let column = |byte: u64| {
            let value = value.to_ne_bytes()[byte as usize].into();
            call(hipMemset2DAsync { dst: at(start + byte), pitch, value, width: count, height, stream })
        };
        return first_failure((0..BYTES).map(column));
    }
    first_failure((0..height).map(|row| at(start + (row * pitch) as u64)).map(|dst| match BYTES {
        2 => call(hipMemsetD16Async { dest: dst, value: value as u16, count, stream }),
        _ => call(hipMemsetD32Async { dst, value: value as i32, count, stream }),
    }))
}

unsafe extern "C" fn update_node(
    hGraphExec: Handle,
    node: Handle,
    launch: &CUDA_KERNEL_NODE_PARAMS,
) -> Status {
    let parameters = hipKernelNodeParams {
        func: at(launch.func.0 as u64),
        gridDim: dim3 { x: launch.gridDimX, y: launch.gridDimY, z: launch.gridDimZ },
        blockDim: dim3 { x: launch.blockDimX, y: launch.blockDimY, z: launch.blockDimZ },
        sharedMemBytes: launch.sharedMemBytes,
        kernelParams: launch.kernelParams,
        extra: launch.extra,
    };
    call(hipGraphExecKernelNodeSetParams { hGraphExec, node, pNodeParams: Ptr::new(&parameters) })
}
