// The kernels of the conformance suite, in CUDA C++. A last parameter `uint3` gets the launch's offset.

extern "C" __global__ void axpy(float a, const float *x, float *y) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] += a * x[i];
}

extern "C" __global__ void ids(unsigned *out, unsigned width, unsigned height, uint3 offset) {
    unsigned x = offset.x + blockIdx.x * blockDim.x + threadIdx.x;
    unsigned y = offset.y + blockIdx.y * blockDim.y + threadIdx.y;
    unsigned z = offset.z + blockIdx.z * blockDim.z + threadIdx.z;
    out[(z * height + y) * width + x] = 1 + x + 100 * y + 10000 * z;
}

extern "C" __global__ void through_local(unsigned *out, unsigned scratch_offset) {
    extern __shared__ unsigned char shared[];
    unsigned *scratch = (unsigned *)(shared + scratch_offset);
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    scratch[threadIdx.x] = 3 * i;
    __syncthreads();
    out[i] = scratch[threadIdx.x] + blockDim.x;
}

extern "C" __global__ void greet(unsigned number) {
    printf("printf from a kernel: %u\n", number);
}
