// The kernels of runtime.h, for hipcc and a real GPU.
#include <hip/hip_runtime.h>

__global__ void fill(unsigned *to, unsigned value, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) to[i] = value;
}

__global__ void copy(unsigned *to, const unsigned *from, unsigned count) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) to[i] = from[i];
}

extern "C" __global__ void fault() { *(volatile unsigned long *)8 = 0; }
