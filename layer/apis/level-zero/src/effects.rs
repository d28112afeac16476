//! What each function of Level Zero does.
//!
//! A command list counts as a queue, whether it runs its commands at once or keeps them. The event that a command
//! signals is the program's own, and so is no effect's `event`.

#![allow(non_upper_case_globals, reason = "the ids have their functions' names")]

use offtrace_api::FunctionId;
use offtrace_api::ze::id::*;
use offtrace_core::apis::Action::{self, *};
use offtrace_core::apis::Object::{self, *};
use offtrace_core::apis::{Effect, Name};

const fn does(action: Action, object: Object) -> Effect<Name> {
    Effect::new(action, object)
}

/// A question that runtimes ask by the thousand.
const fn polls(object: Object) -> Effect<Name> {
    does(Queries, object).keeps_books()
}

/// A command that takes no events.
const fn plain(action: Action, object: Object) -> Effect<Name> {
    does(action, object).on("hCommandList")
}

const fn command(action: Action, object: Object) -> Effect<Name> {
    plain(action, object).after("numWaitEvents", "phWaitEvents")
}

const fn allocates(object: Object) -> Effect<Name> {
    does(Allocates, object).into("pptr").bytes("size")
}

/// The effect of `function`.
#[rustfmt::skip]
pub fn of(function: FunctionId) -> Option<Effect<Name>> {
    Some(match function {
        // Drivers, devices and contexts.
        zeInit | zeInitDrivers => does(Starts, Platform),
        zeDriverGet => does(Finds, Platform),
        zeDriverGetApiVersion | zeDriverGetProperties | zeDriverGetIpcProperties
        | zeDriverGetExtensionProperties | zeDriverGetExtensionFunctionAddress
        | zeDriverGetLastErrorDescription => does(Queries, Platform),
        zeDeviceGet | zeDeviceGetSubDevices | zeDeviceGetRootDevice => does(Finds, Device),
        zeDeviceGetGlobalTimestamps => polls(Device),
        zeDeviceGetProperties | zeDeviceGetComputeProperties | zeDeviceGetModuleProperties
        | zeDeviceGetCommandQueueGroupProperties | zeDeviceGetMemoryProperties
        | zeDeviceGetMemoryAccessProperties | zeDeviceGetCacheProperties | zeDeviceGetImageProperties
        | zeDeviceGetExternalMemoryProperties | zeDeviceGetP2PProperties | zeDeviceCanAccessPeer
        | zeDeviceGetStatus | zeDevicePciGetPropertiesExt | zeFabricVertexGetExp
        | zeFabricVertexGetSubVerticesExp | zeFabricVertexGetPropertiesExp | zeFabricVertexGetDeviceExp
        | zeDeviceGetFabricVertexExp | zeFabricEdgeGetExp | zeFabricEdgeGetVerticesExp
        | zeFabricEdgeGetPropertiesExp => does(Queries, Device),
        zeDeviceReserveCacheExt | zeDeviceSetCacheAdviceExt => does(Sets, Device),
        zeContextSystemBarrier | zeDeviceSynchronize => does(Waits, Context),
        zeContextCreate | zeContextCreateEx => does(Creates, Context).into("phContext"),
        zeContextDestroy => does(Destroys, Context).of("hContext"),
        zeContextGetStatus => does(Queries, Context),
        zeContextMakeMemoryResident | zeContextEvictMemory | zeContextMakeImageResident | zeContextEvictImage
            => does(Migrates, Memory),

        // Queues, lists and fences.
        zeCommandQueueCreate => does(Creates, Queue).into("phCommandQueue"),
        zeCommandQueueDestroy => does(Destroys, Queue).of("hCommandQueue"),
        zeCommandQueueExecuteCommandLists => does(Launches, Graph).on("hCommandQueue"),
        zeCommandQueueSynchronize => does(Waits, Queue).on("hCommandQueue"),
        zeCommandListCreate | zeCommandListCreateImmediate => does(Creates, Queue).into("phCommandList"),
        zeCommandListCreateCloneExp => does(Creates, Queue).into("phClonedCommandList"),
        zeCommandListDestroy => does(Destroys, Queue).of("hCommandList"),
        zeCommandListHostSynchronize => plain(Waits, Queue),
        zeCommandListIsImmediate => does(Queries, Queue),
        zeCommandListClose | zeCommandListReset | zeCommandListUpdateMutableCommandsExp
        | zeCommandListUpdateMutableCommandSignalEventExp | zeCommandListUpdateMutableCommandWaitEventsExp
        | zeCommandListUpdateMutableCommandKernelsExp => does(Updates, Queue).of("hCommandList"),
        zeCommandListImmediateAppendCommandListsExp | zeCommandListImmediateAppendCommandListsWithParameters
        | zeCommandListAppendGraphExt => command(Launches, Graph),
        zeCommandListBeginGraphCaptureExt | zeCommandListBeginCaptureIntoGraphExt
            => plain(BeginsCapture, Queue),
        zeFenceCreate => does(Creates, Event).into("phFence"),
        zeFenceDestroy => does(Destroys, Event).of("hFence"),
        zeFenceHostSynchronize => does(Waits, Event).of("hFence"),
        zeFenceQueryStatus => polls(Event).of("hFence"),
        zeFenceReset => does(Sets, Event).of("hFence"),

        // Commands.
        zeCommandListAppendLaunchMultipleKernelsIndirect => command(Launches, Other),
        zeCommandListAppendLaunchKernel | zeCommandListAppendLaunchCooperativeKernel
        | zeCommandListAppendLaunchKernelIndirect | zeCommandListAppendLaunchKernelWithParameters
        | zeCommandListAppendLaunchKernelWithArguments => command(Launches, Kernel).of("hKernel"),
        zeCommandListAppendMemoryCopy | zeCommandListAppendMemoryCopyFromContext
        | zeCommandListAppendMemoryCopyWithParameters | zeRTASBuilderCommandListAppendCopyExt
            => command(Copies, Memory).reads("srcptr").writes("dstptr").bytes("size"),
        zeCommandListAppendMemoryCopyRegion => command(Copies, Memory).reads("srcptr").writes("dstptr"),
        zeCommandListAppendMemoryFill | zeCommandListAppendMemoryFillWithParameters
            => command(Fills, Memory).writes("ptr").bytes("size"),
        zeCommandListAppendImageCopy | zeCommandListAppendImageCopyRegion
        | zeCommandListAppendImageCopyToMemory | zeCommandListAppendImageCopyFromMemory
        | zeCommandListAppendImageCopyToMemoryExt | zeCommandListAppendImageCopyFromMemoryExt
            => command(Copies, Image),
        zeCommandListAppendBarrier | zeCommandListAppendMemoryRangesBarrier => command(Orders, Queue),
        zeCommandListAppendSignalEvent | zeCommandListAppendEventReset => plain(Orders, Event).of("hEvent"),
        zeCommandListAppendWaitOnEvents => plain(Orders, Event).after("numEvents", "phEvents"),
        zeCommandListAppendMemoryPrefetch | zeCommandListAppendMemAdvise => plain(Migrates, SharedMemory),
        zeCommandListAppendSignalExternalSemaphoreExt | zeCommandListAppendWaitExternalSemaphoreExt
            => command(Signals, Other),
        zeCommandListAppendWriteGlobalTimestamp | zeCommandListAppendQueryKernelTimestamps
        | zeCommandListAppendHostFunction => command(Enqueues, Other),

        // Events.
        zeEventPoolCreate | zeEventPoolOpenIpcHandle => does(Creates, Pool).into("phEventPool"),
        zeEventPoolDestroy | zeEventPoolCloseIpcHandle => does(Destroys, Pool).of("hEventPool"),
        zeEventPoolGetIpcHandle => does(Queries, Pool).of("hEventPool"),
        zeEventCreate | zeEventCounterBasedCreate | zeEventCounterBasedOpenIpcHandle
            => does(Creates, Event).into("phEvent"),
        zeEventDestroy | zeEventCounterBasedCloseIpcHandle => does(Destroys, Event).of("hEvent"),
        zeEventHostSignal => does(Signals, Event).of("hEvent"),
        zeEventHostSynchronize => does(Waits, Event).of("hEvent"),
        zeEventQueryStatus => polls(Event).of("hEvent"),
        zeEventHostReset => does(Sets, Event).of("hEvent"),
        zeEventQueryKernelTimestamp | zeEventQueryTimestampsExp | zeEventQueryKernelTimestampsExt
            => does(Queries, Times).of("hEvent"),

        // Memory.
        zeMemAllocDevice => allocates(DeviceMemory),
        zeMemAllocShared => allocates(SharedMemory),
        zeMemAllocHost => allocates(HostMemory),
        zeMemFree | zeMemFreeExt => does(Frees, Memory).of("ptr"),
        zeMemGetAllocProperties | zeMemGetAddressRange => polls(Memory),
        zeMemGetIpcHandle => does(Queries, Memory).of("ptr"),
        zeMemOpenIpcHandle => does(Registers, DeviceMemory).into("pptr"),
        zeMemCloseIpcHandle => does(Unregisters, DeviceMemory).of("ptr"),
        zeVirtualMemReserve => does(Creates, Addresses).into("pptr").bytes("size"),
        zeVirtualMemFree => does(Destroys, Addresses).of("ptr"),
        zeVirtualMemMap => does(Registers, DeviceMemory).of("ptr").bytes("size"),
        zeVirtualMemUnmap => does(Unregisters, DeviceMemory).of("ptr").bytes("size"),
        zeVirtualMemQueryPageSize | zeVirtualMemGetAccessAttribute => does(Queries, Addresses),
        zeVirtualMemSetAccessAttribute => does(Sets, Addresses),
        zePhysicalMemCreate => does(Creates, PhysicalMemory).into("phPhysicalMemory"),
        zePhysicalMemDestroy => does(Destroys, PhysicalMemory).of("hPhysicalMemory"),
        zeImageCreate => does(Creates, Image).into("phImage"),
        zeImageViewCreateExp | zeImageViewCreateExt => does(Creates, Image).into("phImageView"),
        zeImageDestroy => does(Destroys, Image).of("hImage"),
        zeImageGetProperties | zeImageGetMemoryPropertiesExp | zeImageGetAllocPropertiesExt
            => does(Queries, Image),
        zeSamplerCreate => does(Creates, Other).into("phSampler"),
        zeSamplerDestroy => does(Destroys, Other).of("hSampler"),

        // Modules and kernels.
        zeModuleCreate => does(Loads, Program).into("phModule"),
        zeModuleDynamicLink => does(Builds, Program),
        zeModuleDestroy => does(Destroys, Program).of("hModule"),
        zeModuleBuildLogDestroy => does(Destroys, Other).of("hModuleBuildLog"),
        zeModuleGetGlobalPointer => does(Finds, DeviceMemory).into("pptr"),
        zeModuleBuildLogGetString | zeModuleGetNativeBinary | zeModuleGetKernelNames | zeModuleGetProperties
        | zeModuleGetFunctionPointer | zeModuleInspectLinkageExt => does(Queries, Program),
        zeKernelCreate => does(Creates, Kernel).into("phKernel"),
        zeKernelDestroy => does(Destroys, Kernel).of("hKernel"),
        zeKernelSetArgumentValue => does(SetsArgument, Kernel).of("hKernel"),
        zeKernelSetGroupSize | zeKernelSetIndirectAccess | zeKernelSetCacheConfig | zeKernelSetGlobalOffsetExp
        | zeKernelSchedulingHintExp => does(Sets, Kernel).of("hKernel"),
        zeKernelSuggestGroupSize | zeKernelSuggestMaxCooperativeGroupCount | zeKernelGetIndirectAccess
        | zeKernelGetSourceAttributes | zeKernelGetProperties | zeKernelGetName
            => does(Queries, Kernel).of("hKernel"),
        _ => return None,
    })
}
