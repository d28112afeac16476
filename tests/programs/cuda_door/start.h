/* What the programs of this folder share. */
#define _GNU_SOURCE
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline void check(CUresult status) {
    if (status == CUDA_SUCCESS) return;
    fprintf(stderr, "unexpected status %d\n", status);
    exit(1);
}

static inline void start(void) {
    CUcontext context;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
}
