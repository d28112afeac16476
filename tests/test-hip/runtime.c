/* A HIP runtime for machines that have no AMD GPU. It forwards to a CUDA driver: the mock, or a real one.
 * A code object is PTX, and hiprtc is NVRTC. Variables:
 *
 *   TEST_CUDA_DRIVER=PATH   the driver. It is opened by its path, so that its calls pass no door
 *   TEST_NVRTC=PATH         NVRTC
 *   TEST_HIP_RELEASE=6      the release (7). Before 7, every call overwrites the thread's last error
 *
 * hipFutureFunction(int *answer) stands for a function that is newer than any header.
 */
#define _GNU_SOURCE
#define __HIP_PLATFORM_AMD__
#include <cuda.h>
#include <dlfcn.h>
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TEXT(name) #name
#define EXPANDED(name) TEXT(name)
#define CU(function) ({ static void *known; (typeof(&function))(known ?: (known = look_up("TEST_CUDA_DRIVER", EXPANDED(function)))); })
#define ADDRESS(pointer) ((CUdeviceptr)(pointer))

static __thread hipError_t last_error;
static __thread int device, current = -1;
static CUcontext contexts[8];

static void *look_up(const char *variable, const char *name) { return dlsym(dlopen(getenv(variable), RTLD_LAZY), name); }
static int release(void) { return atoi(getenv("TEST_HIP_RELEASE") ?: "7"); }

/* The two APIs number their statuses alike. */
static hipError_t done(int status) {
    if (release() < 7 || (status && status != hipErrorNotReady)) last_error = status;
    return status;
}

static CUresult enter(void) {
    CUresult status = current == device ? CUDA_SUCCESS : CU(cuInit)(0);
    if (!status && !contexts[device]) status = CU(cuDevicePrimaryCtxRetain)(&contexts[device], device);
    if (!status && current != device) status = CU(cuCtxSetCurrent)(contexts[device]);
    if (!status) current = device;
    return status;
}

#define HIP(name, parameters, ...) hipError_t name parameters { return done(enter() ?: (int)(__VA_ARGS__)); }
/* A function whose arguments are those of a driver's function. */
#define SAME(name, function) \
    static int name##_same(long a, long b, long c, long d, long e, long f) { \
        return done(enter() ?: ((int (*)(long, long, long, long, long, long))CU(function))(a, b, c, d, e, f)); \
    } \
    extern typeof(name) name __attribute__((alias(#name "_same")));
#pragma GCC diagnostic ignored "-Wattribute-alias"

hipError_t hipGetLastError(void) { hipError_t error = last_error; return last_error = hipSuccess, error; }
hipError_t hipPeekAtLastError(void) { return last_error; }
hipError_t hipFutureFunction(int *answer) { return *answer = 42, hipSuccess; }

const char *hipGetErrorString(hipError_t error) {
    const char *text = NULL;
    return CU(cuGetErrorString)((CUresult)error, &text), text ?: "unknown error";
}

hipError_t hipGetProcAddress(const char *name, void **function, int version, uint64_t flags, hipDriverProcAddressQueryResult *found) {
    Dl_info self;
    dladdr(enter, &self);
    return done((*function = dlsym(dlopen(self.dli_fname, RTLD_LAZY), name)) ? hipSuccess : hipErrorInvalidValue);
}

/* ---- Devices ---- */

static int attribute(int *value, hipDeviceAttribute_t name, int of) {
#define PAIR(hip, cuda) case hipDeviceAttribute##hip: return CU(cuDeviceGetAttribute)(value, CU_DEVICE_ATTRIBUTE_##cuda, of);
    switch (name) {
        PAIR(EccEnabled, ECC_ENABLED) PAIR(ClockRate, CLOCK_RATE) PAIR(ComputeMode, COMPUTE_MODE)
        PAIR(ConcurrentManagedAccess, CONCURRENT_MANAGED_ACCESS) PAIR(CooperativeLaunch, COOPERATIVE_LAUNCH)
        PAIR(Integrated, INTEGRATED) PAIR(L2CacheSize, L2_CACHE_SIZE) PAIR(ManagedMemory, MANAGED_MEMORY)
        PAIR(ComputeCapabilityMajor, COMPUTE_CAPABILITY_MAJOR) PAIR(ComputeCapabilityMinor, COMPUTE_CAPABILITY_MINOR)
        PAIR(MaxBlockDimX, MAX_BLOCK_DIM_X) PAIR(MaxBlockDimY, MAX_BLOCK_DIM_Y) PAIR(MaxBlockDimZ, MAX_BLOCK_DIM_Z)
        PAIR(MaxGridDimX, MAX_GRID_DIM_X) PAIR(MaxGridDimY, MAX_GRID_DIM_Y) PAIR(MaxGridDimZ, MAX_GRID_DIM_Z)
        PAIR(MaxThreadsPerBlock, MAX_THREADS_PER_BLOCK) PAIR(MemoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH)
        PAIR(MemoryClockRate, MEMORY_CLOCK_RATE) PAIR(MultiprocessorCount, MULTIPROCESSOR_COUNT)
        PAIR(PageableMemoryAccess, PAGEABLE_MEMORY_ACCESS) PAIR(PciDeviceId, PCI_DEVICE_ID)
        PAIR(MaxRegistersPerBlock, MAX_REGISTERS_PER_BLOCK) PAIR(MaxSharedMemoryPerBlock, MAX_SHARED_MEMORY_PER_BLOCK)
        PAIR(TotalConstantMemory, TOTAL_CONSTANT_MEMORY) PAIR(WarpSize, WARP_SIZE)
        PAIR(MemoryPoolsSupported, MEMORY_POOLS_SUPPORTED)
        PAIR(VirtualMemoryManagementSupported, VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)
    default: return hipErrorInvalidValue;
    }
}

static int choose(int ordinal) {
    int count = 0;
    CU(cuDeviceGetCount)(&count);
    return ordinal < 0 || ordinal >= count ? hipErrorInvalidDevice : (device = ordinal, 0);
}

static int enable_peer(int peer) {
    if (!contexts[peer]) CU(cuDevicePrimaryCtxRetain)(&contexts[peer], peer);
    return CU(cuCtxEnablePeerAccess)(contexts[peer], 0);
}

HIP(hipInit, (unsigned flags), 0)
HIP(hipRuntimeGetVersion, (int *version), (*version = release() * 10000000 + 100000, 0))
HIP(hipSetDevice, (int ordinal), choose(ordinal))
HIP(hipGetDevice, (int *ordinal), (*ordinal = device, 0))
HIP(hipDeviceGetAttribute, (int *value, hipDeviceAttribute_t name, int of), attribute(value, name, of))
HIP(hipDeviceEnablePeerAccess, (int peer, unsigned flags), enable_peer(peer))
HIP(hipDeviceDisablePeerAccess, (int peer), CU(cuCtxDisablePeerAccess)(contexts[peer]))
HIP(hipDeviceGetP2PAttribute, (int *value, hipDeviceP2PAttr name, int from, int to), CU(cuDeviceGetP2PAttribute)(value, name + 1, from, to))
SAME(hipGetDeviceCount, cuDeviceGetCount) SAME(hipDeviceGet, cuDeviceGet) SAME(hipDeviceGetName, cuDeviceGetName)
SAME(hipDeviceTotalMem, cuDeviceTotalMem) SAME(hipDeviceGetUuid, cuDeviceGetUuid) SAME(hipDeviceGetPCIBusId, cuDeviceGetPCIBusId)
SAME(hipDeviceCanAccessPeer, cuDeviceCanAccessPeer) SAME(hipDeviceSynchronize, cuCtxSynchronize) SAME(hipMemGetInfo, cuMemGetInfo)

/* ---- Streams, events and graphs ---- */

HIP(hipStreamCreate, (hipStream_t *stream), CU(cuStreamCreate)((CUstream *)stream, 0))
HIP(hipEventCreate, (hipEvent_t *event), CU(cuEventCreate)((CUevent *)event, 0))
HIP(hipStreamSynchronize_spt, (hipStream_t stream), CU(cuStreamSynchronize)((CUstream)stream ?: CU_STREAM_PER_THREAD))
HIP(hipStreamWaitValue32, (hipStream_t stream, void *word, uint32_t value, unsigned flags, uint32_t mask),
    CU(cuStreamWaitValue32)((CUstream)stream, ADDRESS(word), value, flags))
HIP(hipEventElapsedTime, (float *ms, hipEvent_t start, hipEvent_t end),
    ((typeof(&cuEventElapsedTime))look_up("TEST_CUDA_DRIVER", "cuEventElapsedTime"))(ms, (CUevent)start, (CUevent)end))
HIP(hipStreamGetCaptureInfo_v2, (hipStream_t stream, hipStreamCaptureStatus *status, unsigned long long *id, hipGraph_t *graph,
                                 const hipGraphNode_t **last, size_t *count),
    ((int (*)(void *, ...))look_up("TEST_CUDA_DRIVER", "cuStreamGetCaptureInfo_v2"))(stream, status, id, graph, last, count))
HIP(hipStreamUpdateCaptureDependencies, (hipStream_t stream, hipGraphNode_t *nodes, size_t count, unsigned flags),
    ((int (*)(void *, ...))look_up("TEST_CUDA_DRIVER", "cuStreamUpdateCaptureDependencies"))(stream, nodes, count, flags))
HIP(hipGraphExecKernelNodeSetParams, (hipGraphExec_t graph, hipGraphNode_t node, const hipKernelNodeParams *k),
    CU(cuGraphExecKernelNodeSetParams)((CUgraphExec)graph, (CUgraphNode)node, &(CUDA_KERNEL_NODE_PARAMS){k->func, k->gridDim.x,
        k->gridDim.y, k->gridDim.z, k->blockDim.x, k->blockDim.y, k->blockDim.z, k->sharedMemBytes, k->kernelParams}))
SAME(hipStreamCreateWithFlags, cuStreamCreate) SAME(hipStreamCreateWithPriority, cuStreamCreateWithPriority)
SAME(hipStreamDestroy, cuStreamDestroy) SAME(hipStreamQuery, cuStreamQuery) SAME(hipStreamSynchronize, cuStreamSynchronize)
SAME(hipStreamWaitEvent, cuStreamWaitEvent) SAME(hipLaunchHostFunc, cuLaunchHostFunc) SAME(hipEventCreateWithFlags, cuEventCreate)
SAME(hipEventDestroy, cuEventDestroy) SAME(hipEventRecord, cuEventRecord) SAME(hipEventQuery, cuEventQuery)
SAME(hipEventSynchronize, cuEventSynchronize) SAME(hipStreamBeginCapture, cuStreamBeginCapture)
SAME(hipStreamEndCapture, cuStreamEndCapture) SAME(hipGraphInstantiateWithFlags, cuGraphInstantiateWithFlags)
SAME(hipGraphLaunch, cuGraphLaunch) SAME(hipGraphDestroy, cuGraphDestroy) SAME(hipGraphExecDestroy, cuGraphExecDestroy)

/* ---- Memory ---- */

static int describe(hipPointerAttribute_t *of, const void *address) {
    unsigned type = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    *of = (hipPointerAttribute_t){};
    int status = CU(cuPointerGetAttributes)(3, names, (void *[]){&type, &of->isManaged, &of->device}, ADDRESS(address));
    of->type = of->isManaged ? hipMemoryTypeManaged : type;
    return status;
}

static int copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, hipStream_t stream) {
    CUDA_MEMCPY3D rows = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED, .srcDevice = ADDRESS(from), .srcPitch = from_pitch, .srcHeight = height,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED, .dstDevice = ADDRESS(to), .dstPitch = to_pitch, .dstHeight = height,
                          .WidthInBytes = width, .Height = height, .Depth = 1};
    return width > to_pitch || width > from_pitch ? hipErrorInvalidPitchValue : CU(cuMemcpy3DAsync)(&rows, (CUstream)stream);
}

static int finished(int status) { return status ?: CU(cuStreamSynchronize)(NULL); }

HIP(hipFree, (void *address), CU(cuCtxSynchronize)() ?: address ? CU(cuMemFree)(ADDRESS(address)) : 0)
HIP(hipPointerGetAttributes, (hipPointerAttribute_t *of, const void *address), describe(of, address))
HIP(hipMemcpy, (void *to, const void *from, size_t size, hipMemcpyKind kind), finished(CU(cuMemcpy)(ADDRESS(to), ADDRESS(from), size)))
HIP(hipMemcpyHtoD, (void *to, const void *from, size_t size), finished(CU(cuMemcpyHtoD)(ADDRESS(to), from, size)))
HIP(hipMemcpyAsync, (void *to, const void *from, size_t size, hipMemcpyKind kind, hipStream_t stream),
    CU(cuMemcpyAsync)(ADDRESS(to), ADDRESS(from), size, (CUstream)stream))
HIP(hipMemcpy2DAsync, (void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width, size_t height, hipMemcpyKind kind,
                       hipStream_t stream), copy_rows(to, to_pitch, from, from_pitch, width, height, stream))
HIP(hipMemset, (void *to, int byte, size_t size), finished(CU(cuMemsetD8)(ADDRESS(to), byte, size)))
HIP(hipMemsetAsync_spt, (void *to, int byte, size_t size, hipStream_t stream),
    CU(cuMemsetD8Async)(ADDRESS(to), byte, size, (CUstream)stream ?: CU_STREAM_PER_THREAD))
HIP(hipMemAdvise, (const void *address, size_t size, hipMemoryAdvise advice, int to),
    ((int (*)(const void *, ...))look_up("TEST_CUDA_DRIVER", "cuMemAdvise"))(address, size, advice, to))
HIP(hipMemPrefetchAsync, (const void *address, size_t size, int to, hipStream_t stream),
    ((int (*)(const void *, ...))look_up("TEST_CUDA_DRIVER", "cuMemPrefetchAsync"))(address, size, to, stream))
SAME(hipMalloc, cuMemAlloc) SAME(hipMallocManaged, cuMemAllocManaged) SAME(hipHostMalloc, cuMemHostAlloc) SAME(hipHostFree, cuMemFreeHost)
SAME(hipMallocAsync, cuMemAllocAsync) SAME(hipMallocFromPoolAsync, cuMemAllocFromPoolAsync) SAME(hipFreeAsync, cuMemFreeAsync)
SAME(hipMemGetAddressRange, cuMemGetAddressRange) SAME(hipMemsetAsync, cuMemsetD8Async) SAME(hipMemsetD8Async, cuMemsetD8Async)
SAME(hipMemsetD16Async, cuMemsetD16Async) SAME(hipMemsetD32Async, cuMemsetD32Async) SAME(hipMemset2DAsync, cuMemsetD2D8Async)
SAME(hipMemPoolCreate, cuMemPoolCreate) SAME(hipMemPoolDestroy, cuMemPoolDestroy) SAME(hipMemPoolTrimTo, cuMemPoolTrimTo)
SAME(hipMemPoolGetAttribute, cuMemPoolGetAttribute) SAME(hipMemPoolSetAttribute, cuMemPoolSetAttribute)
SAME(hipMemAddressReserve, cuMemAddressReserve) SAME(hipMemAddressFree, cuMemAddressFree) SAME(hipMemCreate, cuMemCreate)
SAME(hipMemRelease, cuMemRelease) SAME(hipMemMap, cuMemMap) SAME(hipMemUnmap, cuMemUnmap) SAME(hipMemSetAccess, cuMemSetAccess)
SAME(hipMemGetAccess, cuMemGetAccess) SAME(hipMemGetAllocationGranularity, cuMemGetAllocationGranularity)

/* ---- Code ---- */

static struct { const void *host; const char *code, *name; CUfunction loaded[8]; } kernels[64];
static int kernel_count;

/* The wrapper that hipcc makes has the code as its second word. */
void *__hipRegisterFatBinary(const void *wrapper) { return ((void **)wrapper)[1]; }
void __hipUnregisterFatBinary(void *code) {}

void __hipRegisterFunction(void *code, const void *host, char *unused, const char *name) {
    kernels[kernel_count].host = host, kernels[kernel_count].code = code, kernels[kernel_count++].name = name;
}

static int launch(const void *host, dim3 grid, dim3 block, void **arguments, size_t shared, hipStream_t stream) {
    for (int i = 0; i < kernel_count; i++) {
        CUmodule module;
        CUfunction *function = &kernels[i].loaded[device];
        if (kernels[i].host != host) continue;
        int status = *function ? 0 : CU(cuModuleLoadData)(&module, kernels[i].code) ?: CU(cuModuleGetFunction)(function, module, kernels[i].name);
        status = status ?: CU(cuLaunchKernel)(*function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared, (CUstream)stream, arguments, NULL);
        return status == CUDA_ERROR_INVALID_VALUE ? hipErrorInvalidConfiguration : status;
    }
    return hipErrorInvalidDeviceFunction;
}

#define SHAPE hipFunction_t f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared, hipStream_t stream
HIP(hipLaunchKernel, (const void *host, dim3 grid, dim3 block, void **arguments, size_t shared, hipStream_t stream),
    launch(host, grid, block, arguments, shared, stream))
HIP(hipModuleLaunchKernel, (SHAPE, void **arguments, void **extra),
    CU(cuLaunchKernel)((CUfunction)f, gx, gy, gz, bx, by, bz, shared, (CUstream)stream, arguments, extra))
HIP(hipModuleLaunchCooperativeKernel, (SHAPE, void **arguments),
    CU(cuLaunchCooperativeKernel)((CUfunction)f, gx, gy, gz, bx, by, bz, shared, (CUstream)stream, arguments))
SAME(hipModuleLoadData, cuModuleLoadData) SAME(hipModuleLoadDataEx, cuModuleLoadDataEx) SAME(hipModuleUnload, cuModuleUnload)
SAME(hipModuleGetFunction, cuModuleGetFunction) SAME(hipModuleGetGlobal, cuModuleGetGlobal) SAME(hipFuncGetAttribute, cuFuncGetAttribute)
SAME(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor)

#define RTC(name, theirs) long hiprtc##name(long a, long b, long c, long d, long e, long f) { \
    return ((long (*)(long, long, long, long, long, long))look_up("TEST_NVRTC", "nvrtc" #theirs))(a, b, c, d, e, f); }
RTC(CreateProgram, CreateProgram) RTC(CompileProgram, CompileProgram) RTC(DestroyProgram, DestroyProgram)
RTC(GetProgramLogSize, GetProgramLogSize) RTC(GetProgramLog, GetProgramLog) RTC(GetErrorString, GetErrorString)

/* After the PTX come the symbols that a code object has for its kernels. */
int hiprtcGetCodeSize(void *program, size_t *size) {
    int status = ((int (*)(void *, size_t *))look_up("TEST_NVRTC", "nvrtcGetPTXSize"))(program, size);
    return *size *= 2, status;
}

int hiprtcGetCode(void *program, char *code) {
    int status = ((int (*)(void *, char *))look_up("TEST_NVRTC", "nvrtcGetPTX"))(program, code);
    char *symbol = code + strlen(code) + 1;
    for (char *entry = code; (entry = strstr(entry, ".entry ")); entry++)
        symbol += sprintf(symbol, "%.*s.kd", (int)strcspn(entry + 7, "("), entry + 7) + 1;
    return status;
}
