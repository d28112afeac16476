/* A few CUDA driver calls of each kind that the trace treats in its own way. */
#include "kernels.h"
#include <cuda.h>
#include <stddef.h>

CUresult cuProfilerStart(void), cuProfilerStop(void);

int main(void) {
  CUcontext context;
  CUmodule module;
  CUfunction fill;
  CUdeviceptr memory;
  void *pinned;
  unsigned value = 7, count = 512;
  void *arguments[] = {&memory, &value, &count};
  CUlaunchConfig config = {4, 1, 1, 128, 1, 1};
  int failed = cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
               cuModuleLoadData(&module, KERNELS) || cuModuleGetFunction(&fill, module, "fill") ||
               cuMemAlloc(&memory, 4096) || cuMemAllocHost(&pinned, 100) ||
               cuLaunchKernel(fill, 2, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL);
  for (int i = 0; i < 1000; i++) failed |= cuCtxGetCurrent(&context);
  failed |= cuDeviceGet(&(CUdevice){0}, 99) == CUDA_SUCCESS;

  failed |= cuProfilerStart() || cuCtxGetCurrent(&context) || cuLaunchKernelEx(&config, fill, arguments, NULL) ||
            cuProfilerStop();
  return failed || cuCtxSynchronize() || cuMemFree(memory) || cuMemFreeHost(pinned);
}
