/* What the driver API cases start with: the primary context, a module, two streams that don't wait
 * for the legacy one, an event, three zeroed buffers, and pinned memory. */
#ifndef DRIVER_H
#define DRIVER_H

#include "../../mock-cuda/kernels.h"
#include "cases.h"
#include <cuda.h>

enum { N = 1024, BYTES = N * sizeof(unsigned) };

static CUcontext context;
static CUmodule module;
static CUstream one, two;
static CUevent event;
static CUdeviceptr a, b, c;
static unsigned *pinned;
unsigned pageable[2 * N];

static inline CUfunction kernel(const char *name) {
    CUfunction function = NULL;
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

/* Macros, so that the call is on the case's own line. */
#define LAUNCH(name, stream, ...) cuLaunchKernel(kernel(name), N / 256, 1, 1, 256, 1, 1, 0, stream, (void *[]){__VA_ARGS__}, NULL)
#define FILL(to, stream) LAUNCH("fill", stream, &(CUdeviceptr){to}, &(unsigned){7}, &(unsigned){N})
#define ADD(sum, x, y, stream) \
    LAUNCH("add", stream, &(CUdeviceptr){sum}, &(CUdeviceptr){x}, &(CUdeviceptr){y}, &(unsigned){N})

/* Makes `later` wait for what `earlier` has so far. */
static inline void order(CUstream earlier, CUstream later) {
    OK(cuEventRecord(event, earlier));
    OK(cuStreamWaitEvent(later, event, 0));
}

int main(int argc, char **argv) {
    OK(cuInit(0));
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    OK(cuModuleLoadData(&module, KERNELS));
    OK(cuStreamCreate(&one, CU_STREAM_NON_BLOCKING));
    OK(cuStreamCreate(&two, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&event, 0));
    OK(cuMemAllocHost((void **)&pinned, BYTES));
    memset(pinned, 0, BYTES);
    CUdeviceptr *buffers[] = {&a, &b, &c};
    for (int i = 0; i < 3; i++) {
        OK(cuMemAlloc(buffers[i], BYTES));
        OK(cuMemsetD32(*buffers[i], 0, N));
    }
    OK(cuCtxSynchronize());
    return run_case(argc, argv);
}

#endif
