//! What each function of the HIP runtime does.

#![allow(non_upper_case_globals, reason = "the ids have their functions' names")]

use offtrace_api::FunctionId;
use offtrace_api::hip::id::*;
use offtrace_core::Direction::{DeviceToDevice, DeviceToHost, HostToDevice};
use offtrace_core::apis::Action::{self, *};
use offtrace_core::apis::Object::{self, *};
use offtrace_core::apis::{Effect, Name, Size};

const fn does(action: Action, object: Object) -> Effect<Name> {
    Effect::new(action, object)
}

/// A question that frameworks ask by the thousand.
const fn polls(object: Object) -> Effect<Name> {
    does(Queries, object).keeps_books()
}

const fn copy() -> Effect<Name> {
    does(Copies, Memory).reads("src").writes("dst").bytes("sizeBytes")
}

const fn copy_rows() -> Effect<Name> {
    copy().sized(Size::Rows("width", "height", 1))
}

const fn set(target: Name, count: Name, bytes: u8) -> Effect<Name> {
    does(Fills, Memory).writes(target).sized(Size::Elements(count, bytes))
}

const fn set_rows(bytes: u8) -> Effect<Name> {
    does(Fills, Memory).writes("dst").sized(Size::Rows("width", "height", bytes))
}

/// The effect of `function`.
#[rustfmt::skip]
pub fn of(function: FunctionId) -> Option<Effect<Name>> {
    Some(match function {
        // The runtime and its devices. A context is only another name of its device.
        hipInit => does(Starts, Platform),
        hipProfilerStart => does(StartsProfile, Other),
        hipProfilerStop => does(StopsProfile, Other),
        hipDriverGetVersion | hipRuntimeGetVersion | hipGetLastError | hipExtGetLastError | hipPeekAtLastError
        | hipGetErrorName | hipGetErrorString | hipDrvGetErrorName | hipDrvGetErrorString | hipGetProcAddress
        | hipGetDriverEntryPoint | hipApiName => polls(Other),
        hipDeviceGet | hipGetDevice | hipGetDeviceCount | hipDeviceGetAttribute | hipGetDevicePropertiesR0600
        | hipCtxGetCurrent | hipCtxGetDevice | hipDevicePrimaryCtxGetState | hipGetDeviceProperties
            => polls(Device),
        hipDeviceComputeCapability | hipDeviceGetName | hipDeviceGetUuid | hipDeviceGetP2PAttribute
        | hipDeviceGetPCIBusId | hipDeviceGetByPCIBusId | hipDeviceTotalMem
        | hipDeviceGetTexture1DLinearMaxWidth | hipDeviceGetCacheConfig | hipDeviceGetLimit
        | hipDeviceGetSharedMemConfig | hipGetDeviceFlags | hipChooseDeviceR0600
        | hipExtGetLinkTypeAndHopCount | hipDeviceGetStreamPriorityRange | hipMemGetInfo
        | hipDeviceCanAccessPeer | hipCtxGetApiVersion | hipCtxGetCacheConfig | hipCtxGetSharedMemConfig
        | hipCtxGetFlags | hipDeviceGetGraphMemAttribute | hipChooseDevice => does(Queries, Device),
        hipSetDevice | hipCtxPopCurrent | hipCtxPushCurrent | hipCtxSetCurrent
            => does(Sets, Context).keeps_books(),
        hipSetValidDevices | hipCtxCreate | hipCtxDestroy | hipDevicePrimaryCtxRelease
        | hipDevicePrimaryCtxRetain => does(Sets, Context),
        hipDeviceSetCacheConfig | hipDeviceSetLimit | hipDeviceSetSharedMemConfig | hipSetDeviceFlags
        | hipDeviceEnablePeerAccess | hipDeviceDisablePeerAccess | hipCtxSetCacheConfig
        | hipCtxSetSharedMemConfig | hipCtxEnablePeerAccess | hipCtxDisablePeerAccess
        | hipDevicePrimaryCtxSetFlags | hipDeviceSetGraphMemAttribute | hipDeviceGraphMemTrim
            => does(Sets, Device),
        hipDeviceReset | hipDevicePrimaryCtxReset => does(Destroys, Context),
        hipDeviceSynchronize | hipCtxSynchronize => does(Waits, Context),

        // Streams and events.
        hipStreamCreate | hipStreamCreateWithFlags | hipStreamCreateWithPriority
        | hipExtStreamCreateWithCUMask => does(Creates, Queue).into("stream"),
        hipStreamDestroy => does(Destroys, Queue).of("stream"),
        hipStreamSynchronize => does(Waits, Queue).on("stream"),
        hipStreamQuery | hipStreamGetFlags | hipStreamGetId | hipStreamGetPriority | hipStreamGetDevice
        | hipExtStreamGetCUMask | hipStreamGetAttribute | hipStreamGetCaptureInfo | hipStreamGetCaptureInfo_v2
        | hipStreamIsCapturing => polls(Queue).of("stream"),
        hipStreamSetAttribute => does(Sets, Queue).of("stream"),
        hipStreamAddCallback | hipLaunchHostFunc => does(Enqueues, Other).on("stream"),
        hipStreamWaitValue32 | hipStreamWaitValue64 | hipStreamWriteValue32 | hipStreamWriteValue64
        | hipStreamBatchMemOp | hipSignalExternalSemaphoresAsync | hipWaitExternalSemaphoresAsync
        | hipGraphicsMapResources | hipGraphicsUnmapResources => does(Signals, Other).on("stream"),
        hipIpcOpenEventHandle | hipEventCreateWithFlags | hipEventCreate
            => does(Creates, Event).into("event"),
        hipEventDestroy => does(Destroys, Event).of("event"),
        hipStreamWaitEvent | hipEventRecordWithFlags | hipEventRecord
            => does(Orders, Event).on("stream").of("event"),
        hipEventSynchronize => does(Waits, Event).of("event"),
        hipEventQuery => polls(Event).of("event"),
        hipIpcGetEventHandle => does(Queries, Event).of("event"),
        hipEventElapsedTime => does(Queries, Times),

        // Code. hipcc's constructors register it, and the runtime loads it at the first launch.
        __hipRegisterFatBinary => does(Creates, Program).returned(),
        __hipUnregisterFatBinary => does(Destroys, Program).of("modules"),
        __hipRegisterFunction | __hipRegisterVar => does(Sets, Program).keeps_books(),
        hipModuleLoadFatBinary | hipModuleLoad | hipModuleLoadData | hipModuleLoadDataEx
            => does(Loads, Program).into("module"),
        hipLibraryLoadData | hipLibraryLoadFromFile => does(Loads, Program).into("library"),
        hipModuleUnload => does(Destroys, Program).of("module"),
        hipLibraryUnload => does(Destroys, Program).of("library"),
        hipModuleGetFunctionCount | hipLibraryGetKernelCount => does(Queries, Program),
        hipModuleGetGlobal | hipGetSymbolAddress => does(Finds, DeviceMemory),
        hipLinkCreate => does(Creates, Other).into("stateOut"),
        hipLinkAddData | hipLinkAddFile | hipLinkComplete => does(Builds, Program).of("state"),
        hipLinkDestroy => does(Destroys, Other).of("state"),
        hipModuleGetFunction => does(Finds, Kernel).into("function").named("kname"),
        hipLibraryGetKernel => does(Finds, Kernel).into("pKernel").named("name"),
        hipGetFuncBySymbol => does(Finds, Kernel).of("symbolPtr").into("functionPtr"),
        hipFuncGetAttributes | hipFuncGetAttribute | hipModuleOccupancyMaxPotentialBlockSize
        | hipModuleOccupancyMaxPotentialBlockSizeWithFlags
        | hipModuleOccupancyMaxActiveBlocksPerMultiprocessor
        | hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        | hipOccupancyMaxActiveBlocksPerMultiprocessor | hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        | hipOccupancyMaxPotentialBlockSize | hipKernelNameRef | hipKernelNameRefByPtr => polls(Kernel),
        hipFuncSetAttribute | hipFuncSetCacheConfig | hipFuncSetSharedMemConfig => does(Sets, Kernel),
        hipConfigureCall | hipSetupArgument | __hipPushCallConfiguration | __hipPopCallConfiguration
            => does(Sets, Other).keeps_books(),
        hipLaunchKernel | hipExtLaunchKernel => does(Launches, Kernel).of("function_address").on("stream"),
        hipModuleLaunchKernel | hipModuleLaunchCooperativeKernel | hipLaunchCooperativeKernel
        | hipExtModuleLaunchKernel | hipHccModuleLaunchKernel => does(Launches, Kernel).of("f").on("stream"),
        hipLaunchKernelExC => does(Launches, Kernel).of("fPtr"),
        hipDrvLaunchKernelEx => does(Launches, Kernel).of("f"),
        hipLaunchByPtr => does(Launches, Kernel).of("func"),
        hipModuleLaunchCooperativeKernelMultiDevice | hipLaunchCooperativeKernelMultiDevice
        | hipExtLaunchMultiKernelMultiDevice => does(Launches, Other),

        // Memory.
        hipMalloc => does(Allocates, DeviceMemory).into("ptr").bytes("size"),
        hipExtMallocWithFlags => does(Allocates, DeviceMemory).into("ptr").bytes("sizeBytes"),
        hipMallocPitch => does(Allocates, DeviceMemory).into("ptr").sized(Size::Pitched("pitch", "height")),
        hipMemAllocPitch
            => does(Allocates, DeviceMemory).into("dptr").sized(Size::Pitched("pitch", "height")),
        hipMalloc3D => does(Allocates, DeviceMemory),
        hipMallocHost | hipMemAllocHost | hipHostMalloc | hipHostAlloc
            => does(Allocates, PinnedMemory).into("ptr").bytes("size"),
        hipMallocManaged => does(Allocates, SharedMemory).into("dev_ptr").bytes("size"),
        hipMallocAsync | hipMallocFromPoolAsync
            => does(Allocates, DeviceMemory).into("dev_ptr").bytes("size").on("stream"),
        hipFree => does(Frees, Memory).of("ptr"),
        hipFreeHost | hipHostFree => does(Frees, PinnedMemory).of("ptr"),
        hipFreeAsync => does(Frees, Memory).of("dev_ptr").on("stream"),
        hipHostRegister => does(Registers, PinnedMemory).of("hostPtr").bytes("sizeBytes"),
        hipHostUnregister => does(Unregisters, PinnedMemory).of("hostPtr"),
        hipIpcOpenMemHandle | hipExternalMemoryGetMappedBuffer | hipGraphicsResourceGetMappedPointer
            => does(Registers, DeviceMemory).into("devPtr"),
        hipMemPoolImportPointer => does(Registers, DeviceMemory).into("dev_ptr"),
        hipIpcCloseMemHandle => does(Unregisters, DeviceMemory).of("devPtr"),
        hipIpcGetMemHandle => does(Queries, Memory).of("devPtr"),
        hipMemPoolExportPointer => does(Queries, Memory).of("dev_ptr"),
        hipMemGetHandleForAddressRange => does(Queries, Memory).of("dptr"),
        hipPointerGetAttributes | hipPointerGetAttribute | hipDrvPointerGetAttributes
        | hipMemRangeGetAttribute | hipMemRangeGetAttributes | hipHostGetDevicePointer | hipHostGetFlags
        | hipGetSymbolSize | hipMemPtrGetInfo | hipMemGetAddressRange => polls(Memory),
        hipPointerSetAttribute | hipMemSetAccess => does(Sets, Memory),
        hipMemAdvise | hipMemAdvise_v2 => does(Migrates, SharedMemory),
        hipMemPrefetchAsync | hipMemPrefetchAsync_v2 | hipStreamAttachMemAsync
            => does(Migrates, SharedMemory).on("stream"),
        hipMemPoolCreate | hipMemPoolImportFromShareableHandle => does(Creates, Pool).into("mem_pool"),
        hipMemPoolDestroy => does(Destroys, Pool).of("mem_pool"),
        hipDeviceGetDefaultMemPool | hipDeviceGetMemPool => does(Finds, Pool).into("mem_pool"),
        hipMemPoolGetAttribute | hipMemPoolGetAccess | hipMemPoolExportToShareableHandle
            => does(Queries, Pool),
        hipDeviceSetMemPool | hipMemPoolTrimTo | hipMemPoolSetAttribute | hipMemPoolSetAccess
            => does(Sets, Pool),
        hipMemAddressReserve => does(Creates, Addresses).into("ptr").bytes("size"),
        hipMemAddressFree => does(Destroys, Addresses).of("devPtr"),
        hipMemCreate => does(Allocates, PhysicalMemory).into("handle").bytes("size"),
        hipMemRelease => does(Releases, PhysicalMemory).of("handle"),
        hipMemRetainAllocationHandle => does(Retains, PhysicalMemory).into("handle"),
        hipMemImportFromShareableHandle => does(Creates, PhysicalMemory).into("handle"),
        hipMemExportToShareableHandle | hipMemGetAccess | hipMemGetAllocationGranularity
        | hipMemGetAllocationPropertiesFromHandle => does(Queries, PhysicalMemory),
        hipMemMap => does(Registers, DeviceMemory).of("ptr").bytes("size"),
        hipMemUnmap => does(Unregisters, DeviceMemory).of("ptr").bytes("size"),
        hipMemMapArrayAsync => does(Enqueues, Image).on("stream"),

        // Copies and fills. One with no stream is on the null stream.
        hipMemcpy => copy().blocks(),
        hipMemcpyWithStream => copy().on("stream").blocks(),
        hipMemcpyAsync => copy().on("stream"),
        hipMemcpyHtoD => copy().going(HostToDevice).blocks(),
        hipMemcpyDtoH => copy().going(DeviceToHost).blocks(),
        hipMemcpyDtoD | hipMemcpyPeer => copy().going(DeviceToDevice).blocks(),
        hipMemcpyHtoDAsync => copy().going(HostToDevice).on("stream"),
        hipMemcpyDtoHAsync => copy().going(DeviceToHost).on("stream"),
        hipMemcpyDtoDAsync | hipMemcpyPeerAsync => copy().going(DeviceToDevice).on("stream"),
        hipMemcpy2D => copy_rows().blocks(),
        hipMemcpy2DAsync => copy_rows().on("stream"),
        hipMemcpyToSymbol => does(Copies, Memory).reads("src").bytes("sizeBytes").blocks(),
        hipMemcpyToSymbolAsync => does(Copies, Memory).reads("src").bytes("sizeBytes").on("stream"),
        hipMemcpyFromSymbol => does(Copies, Memory).writes("dst").bytes("sizeBytes").blocks(),
        hipMemcpyFromSymbolAsync => does(Copies, Memory).writes("dst").bytes("sizeBytes").on("stream"),
        hipMemcpyAtoHAsync | hipMemcpyHtoAAsync | hipMemcpyParam2DAsync | hipMemcpy2DToArrayAsync
        | hipMemcpy2DFromArrayAsync | hipMemcpy3DAsync | hipDrvMemcpy3DAsync | hipMemcpyBatchAsync
        | hipMemcpy3DBatchAsync | hipMemcpy3DPeerAsync => does(Copies, Memory).on("stream"),
        hipMemcpyAtoD | hipMemcpyDtoA | hipMemcpyAtoA | hipMemcpyParam2D | hipMemcpy2DToArray
        | hipMemcpy2DArrayToArray | hipMemcpyToArray | hipMemcpyFromArray | hipMemcpy2DFromArray
        | hipMemcpyAtoH | hipMemcpyHtoA | hipMemcpy3D | hipDrvMemcpy3D | hipMemcpy3DPeer
        | hipDrvMemcpy2DUnaligned => does(Copies, Memory).blocks(),
        hipMemset => set("dst", "sizeBytes", 1),
        hipMemsetAsync => set("dst", "sizeBytes", 1).on("stream"),
        hipMemsetD8 => set("dest", "count", 1),
        hipMemsetD8Async => set("dest", "count", 1).on("stream"),
        hipMemsetD16 => set("dest", "count", 2),
        hipMemsetD16Async => set("dest", "count", 2).on("stream"),
        hipMemsetD32 => set("dest", "count", 4),
        hipMemsetD32Async => set("dst", "count", 4).on("stream"),
        hipMemset2D | hipMemsetD2D8 => set_rows(1),
        hipMemset2DAsync | hipMemsetD2D8Async => set_rows(1).on("stream"),
        hipMemsetD2D16 => set_rows(2),
        hipMemsetD2D16Async => set_rows(2).on("stream"),
        hipMemsetD2D32 => set_rows(4),
        hipMemsetD2D32Async => set_rows(4).on("stream"),
        hipMemset3D => does(Fills, Memory),
        hipMemset3DAsync => does(Fills, Memory).on("stream"),

        // Graphs.
        hipStreamBeginCapture | hipStreamBeginCaptureToGraph => does(BeginsCapture, Queue).on("stream"),
        hipStreamEndCapture => does(EndsCapture, Graph).on("stream").into("pGraph"),
        hipStreamUpdateCaptureDependencies | hipThreadExchangeStreamCaptureMode
            => does(Sets, Queue).keeps_books(),
        hipGraphCreate => does(Creates, Graph).into("pGraph"),
        hipGraphClone => does(Creates, Graph).of("originalGraph").into("pGraphClone"),
        hipGraphInstantiate | hipGraphInstantiateWithFlags | hipGraphInstantiateWithParams
            => does(Creates, Graph).of("graph").into("pGraphExec"),
        hipGraphDestroy => does(Destroys, Graph).of("graph"),
        hipGraphExecDestroy => does(Destroys, Graph).of("graphExec"),
        hipGraphLaunch => does(Launches, Graph).of("graphExec").on("stream"),
        hipGraphUpload => does(Enqueues, Graph).of("graphExec").on("stream"),
        hipGraphAddBatchMemOpNode | hipDrvGraphAddMemcpyNode | hipDrvGraphAddMemsetNode
        | hipDrvGraphAddMemFreeNode => does(Records, Other).of("hGraph"),
        hipGraphAddNode | hipGraphAddKernelNode | hipGraphAddMemcpyNode | hipGraphAddMemcpyNode1D
        | hipGraphAddMemcpyNodeFromSymbol | hipGraphAddMemcpyNodeToSymbol | hipGraphAddMemsetNode
        | hipGraphAddHostNode | hipGraphAddChildGraphNode | hipGraphAddEmptyNode | hipGraphAddEventRecordNode
        | hipGraphAddEventWaitNode | hipGraphAddMemAllocNode | hipGraphAddMemFreeNode
        | hipGraphAddExternalSemaphoresWaitNode | hipGraphAddExternalSemaphoresSignalNode
            => does(Records, Other).of("graph"),
        hipGraphBatchMemOpNodeGetParams | hipGraphGetEdges | hipGraphGetNodes | hipGraphGetRootNodes
        | hipGraphNodeGetDependencies | hipGraphNodeGetDependentNodes | hipGraphNodeGetType
        | hipGraphNodeFindInClone | hipGraphExecGetFlags | hipGraphKernelNodeGetParams
        | hipGraphMemcpyNodeGetParams | hipGraphKernelNodeGetAttribute | hipGraphMemsetNodeGetParams
        | hipGraphHostNodeGetParams | hipGraphChildGraphNodeGetGraph | hipGraphEventRecordNodeGetEvent
        | hipGraphEventWaitNodeGetEvent | hipGraphMemAllocNodeGetParams | hipGraphMemFreeNodeGetParams
        | hipGraphDebugDotPrint | hipGraphNodeGetEnabled | hipGraphExternalSemaphoresSignalNodeGetParams
        | hipGraphExternalSemaphoresWaitNodeGetParams | hipDrvGraphMemcpyNodeGetParams
            => does(Queries, Graph),
        hipGraphKernelNodeSetAttribute | hipGraphRetainUserObject | hipGraphReleaseUserObject
        | hipGraphKernelNodeCopyAttributes => does(Sets, Graph),
        hipGraphBatchMemOpNodeSetParams | hipGraphExecBatchMemOpNodeSetParams | hipGraphAddDependencies
        | hipGraphRemoveDependencies | hipGraphDestroyNode | hipGraphNodeSetParams | hipGraphExecNodeSetParams
        | hipGraphExecUpdate | hipGraphKernelNodeSetParams | hipGraphExecKernelNodeSetParams
        | hipGraphMemcpyNodeSetParams | hipGraphExecMemcpyNodeSetParams | hipGraphMemcpyNodeSetParams1D
        | hipGraphExecMemcpyNodeSetParams1D | hipGraphMemcpyNodeSetParamsFromSymbol
        | hipGraphExecMemcpyNodeSetParamsFromSymbol | hipGraphMemcpyNodeSetParamsToSymbol
        | hipGraphExecMemcpyNodeSetParamsToSymbol | hipGraphMemsetNodeSetParams
        | hipGraphExecMemsetNodeSetParams | hipGraphHostNodeSetParams | hipGraphExecHostNodeSetParams
        | hipGraphExecChildGraphNodeSetParams | hipGraphEventRecordNodeSetEvent
        | hipGraphExecEventRecordNodeSetEvent | hipGraphEventWaitNodeSetEvent
        | hipGraphExecEventWaitNodeSetEvent | hipGraphNodeSetEnabled
        | hipGraphExternalSemaphoresSignalNodeSetParams | hipGraphExternalSemaphoresWaitNodeSetParams
        | hipGraphExecExternalSemaphoresSignalNodeSetParams | hipGraphExecExternalSemaphoresWaitNodeSetParams
        | hipDrvGraphMemcpyNodeSetParams | hipDrvGraphExecMemcpyNodeSetParams
        | hipDrvGraphExecMemsetNodeSetParams => does(Updates, Graph),
        hipUserObjectCreate => does(Creates, Other).into("object_out"),
        hipUserObjectRetain => does(Retains, Other).of("object"),
        hipUserObjectRelease => does(Releases, Other).of("object"),

        // Arrays, textures and the objects of other APIs.
        hipMallocArray | hipArrayCreate | hipArray3DCreate | hipMalloc3DArray | hipMallocMipmappedArray
        | hipMipmappedArrayCreate => does(Creates, Image),
        hipArrayDestroy | hipFreeArray | hipFreeMipmappedArray | hipMipmappedArrayDestroy
            => does(Destroys, Image),
        hipExternalMemoryGetMappedMipmappedArray | hipGetMipmappedArrayLevel | hipMipmappedArrayGetLevel
        | hipGraphicsSubResourceGetMappedArray => does(Finds, Image),
        hipArrayGetInfo | hipArrayGetDescriptor | hipArray3DGetDescriptor | hipModuleGetTexRef
        | hipGetChannelDesc | hipGetTextureObjectResourceDesc | hipGetTextureObjectResourceViewDesc
        | hipGetTextureObjectTextureDesc | hipTexObjectGetResourceDesc | hipTexObjectGetResourceViewDesc
        | hipTexObjectGetTextureDesc | hipGetTextureReference | hipTexRefGetBorderColor | hipTexRefGetArray
        | hipGetTextureAlignmentOffset | hipTexRefGetAddress | hipTexRefGetAddressMode
        | hipTexRefGetFilterMode | hipTexRefGetFlags | hipTexRefGetFormat | hipTexRefGetMaxAnisotropy
        | hipTexRefGetMipmapFilterMode | hipTexRefGetMipmapLevelBias | hipTexRefGetMipmapLevelClamp
        | hipTexRefGetMipMappedArray => does(Queries, Image),
        hipBindTextureToMipmappedArray | hipTexRefSetAddressMode | hipTexRefSetArray | hipTexRefSetFilterMode
        | hipTexRefSetFlags | hipTexRefSetFormat | hipBindTexture | hipBindTexture2D | hipBindTextureToArray
        | hipUnbindTexture | hipTexRefSetAddress | hipTexRefSetAddress2D | hipTexRefSetMaxAnisotropy
        | hipTexRefSetBorderColor | hipTexRefSetMipmapFilterMode | hipTexRefSetMipmapLevelBias
        | hipTexRefSetMipmapLevelClamp | hipTexRefSetMipmappedArray => does(Sets, Image),
        hipImportExternalSemaphore | hipImportExternalMemory | hipCreateTextureObject | hipTexObjectCreate
        | hipCreateSurfaceObject => does(Creates, Other),
        hipDestroyExternalSemaphore | hipDestroyExternalMemory | hipDestroyTextureObject | hipTexObjectDestroy
        | hipGraphicsUnregisterResource | hipDestroySurfaceObject => does(Destroys, Other),
        _ => return None,
    })
}
