// A seeded CUDA program that takes no care of order or lifetimes: `careless SEED [whole]`. Its kernels do nothing, and
// its threads take turns, so a seed always gives the same calls. With `whole` it first declares a block, after
// which the model takes no launch as a routine. It frees that block twice, so that a finding shows the block was seen.
#define _GNU_SOURCE
#include "../../../layer/frameworks/include/offtrace_pool.h"
#include <cuda.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

// A parameter of each purpose, by a C name and by C++ names.
static const char PTX[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".entry plain(.param .u64 a, .param .u32 b) { ret; }\n"
                          ".entry _Z3addPfPKfS1_(.param .u64 a, .param .u64 b, .param .u64 c) { ret; }\n"
                          ".entry _Z4fillPfi(.param .u64 a, .param .u32 b) { ret; }\n"
                          ".entry _Z4spinPVil(.param .u64 a, .param .u64 b) { ret; }\n"
                          ".entry _Z4pairPf4Pair(.param .u64 a, .param .align 8 .b8 b[16]) { ret; }\n"
                          ".entry _Z5largePf5Large(.param .u64 a, .param .align 8 .b8 b[128]) { ret; }\n"
                          ".entry _Z5tablePPfi(.param .u64 a, .param .u32 b) { ret; }\n";
enum { KERNELS = 7, PARAMETERS = 3, WORDS = 16, STREAMS = 4, EVENTS = 3, MAX_BUFFERS = 400, BYTES = 4096, STEPS = 200 };
static const struct {
    const char *name;
    int sizes[PARAMETERS];
} SIGNATURES[KERNELS] = {{"plain", {8, 4}},       {"_Z3addPfPKfS1_", {8, 8, 8}}, {"_Z4fillPfi", {8, 4}},
                         {"_Z4spinPVil", {8, 8}}, {"_Z4pairPf4Pair", {8, 16}},   {"_Z5largePf5Large", {8, 128}},
                         {"_Z5tablePPfi", {8, 4}}};

typedef struct {
    int kernel, blocks, has_attributes;
    CUdeviceptr values[PARAMETERS][WORDS];
} Launch;

static unsigned seed, buffer_count;
static CUcontext context;
static CUmodule module;
static CUfunction kernels[KERNELS];
// After the created streams come the legacy stream and the thread's own.
static CUstream streams[STREAMS + 2] = {[STREAMS + 1] = CU_STREAM_PER_THREAD};
static CUevent events[EVENTS];
static CUdeviceptr buffers[MAX_BUFFERS], freed;
static void *pinned;

static unsigned below(unsigned limit) { return rand_r(&seed) / 16 % limit; }

static void load(void) {
    cuModuleLoadData(&module, PTX);
    for (int i = 0; i < KERNELS; i++) cuModuleGetFunction(&kernels[i], module, SIGNATURES[i].name);
}

static CUdeviceptr any_pointer(void) {
    CUdeviceptr buffer = buffers[below(buffer_count)], strange[] = {0, freed, (CUdeviceptr)&seed, buffer + BYTES};
    return below(100) ? buffer + (below(5) ? 0 : 4) : strange[below(4)];
}

static Launch any_launch(void) {
    Launch launch = {below(KERNELS), 1 << below(6), below(4) == 0};
    for (int i = 0; i < PARAMETERS; i++)
        for (int word = 0; word < WORDS; word++)
            launch.values[i][word] = SIGNATURES[launch.kernel].sizes[i] < 8 ? below(2) : any_pointer();
    return launch;
}

static void launch(Launch *it, CUstream stream) {
    void *arguments[PARAMETERS] = {it->values[0], it->values[1], it->values[2]};
    CUlaunchConfig config = {it->blocks, 1, 1, 256, 1, 1, 0, stream};
    if (it->has_attributes)
        cuLaunchKernelEx(&config, kernels[it->kernel], arguments, NULL);
    else
        cuLaunchKernel(kernels[it->kernel], it->blocks, 1, 1, 256, 1, 1, 0, stream, arguments, NULL);
}

static void loop(CUstream stream) {
    Launch both[] = {any_launch(), any_launch()};
    // The last length is more than a backlog holds.
    int length = below(40) ? (int[]){1, 1, 2, 7, 40}[below(5)] : 1100;
    for (int i = 0; i < length; i++) launch(&both[i % 2], stream);
}

static void *step(void *unused) {
    static CUstream *stream = streams;
    if (below(3) == 0) stream = &streams[below(STREAMS + 2)];
    CUdeviceptr *buffer = &buffers[below(buffer_count)];
    CUevent event = events[below(EVENTS)];
    unsigned created = below(STREAMS);
    cuCtxSetCurrent(context);
    switch (below(24)) {
    case 0: cuStreamSynchronize(*stream); break;
    case 1: cuCtxSynchronize(); break;
    case 2: cuEventRecord(event, *stream); break;
    case 3: cuStreamWaitEvent(*stream, event, 0); break;
    case 4: cuEventSynchronize(event); break;
    case 5: cuMemsetD8Async(*buffer, 0, below(2) ? BYTES : 8, *stream); break;
    case 6: cuMemcpyDtoHAsync(pinned, *buffer, BYTES, *stream); break;
    case 7: cuMemcpyHtoD(*buffer, buffers, 4 * sizeof *buffers); break;
    case 8:
        cuMemFreeAsync(freed = *buffer, *stream);
        cuMemAllocAsync(buffer, BYTES, *stream);
        break;
    case 9:
        cuMemFree(freed = *buffer);
        cuMemAlloc(buffer, BYTES);
        break;
    case 10:
        cuStreamDestroy(streams[created]);
        cuStreamCreate(&streams[created], created % 2);
        break;
    case 11:
        cuCtxSynchronize();
        cuModuleUnload(module);
        if (below(4) == 0) loop(*stream);
        load();
        break;
    default: loop(*stream);
    }
    return NULL;
}

int main(int argc, char **argv) {
    CUdeviceptr pool;
    seed = 7919 * atoi(argv[1]) + 1;
    // The last count is more than a thread remembers.
    buffer_count = (int[]){4, 8, 30, MAX_BUFFERS}[below(4)];
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuMemAlloc(&pool, BYTES);
    if (argc > 2) {
        offtrace_pool_allocated((void *)pool, BYTES, NULL);
        for (int i = 0; i < 2; i++) offtrace_pool_freed((void *)pool);
    }
    load();
    for (int i = 0; i < STREAMS; i++) cuStreamCreate(&streams[i], i % 2);
    for (int i = 0; i < EVENTS; i++) cuEventCreate(&events[i], 0);
    for (unsigned i = 0; i < buffer_count; i++) cuMemAlloc(&buffers[i], BYTES);
    cuMemAllocHost(&pinned, BYTES);
    for (int i = 0; i < STEPS; i++) {
        pthread_t thread;
        if (below(5))
            step(NULL);
        else if (pthread_create(&thread, NULL, step, NULL) || pthread_join(thread, NULL))
            return 1;
    }
    return cuCtxSynchronize();
}
