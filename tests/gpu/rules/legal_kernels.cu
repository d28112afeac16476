// Correct kernels that look like faults, or that a checked copy could harm. Each case checks its results.
// nvcc: -lineinfo -arch=sm_90
#include "runtime.cuh"
#include <cassert>
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_pipeline.h>
#include <thrust/execution_policy.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>

static float first_of(const float *memory) {
    float value = -1;
    OK(cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

__global__ void reduce(float *to) {
    __shared__ float sums[128], partial[4];
    __shared__ char marks[128];
    __shared__ int same;
    int t = threadIdx.x;
    if (t >= 128) return;
    same = 3;
    marks[t] = t;
    sums[t] = same;
    __syncwarp();
    float own = sums[t ^ 1];
    for (int step = 16; step > 0; step /= 2) own += __shfl_down_sync(~0u, own, step);
    if (t % 32 == 0) partial[t / 32] = own;
    __syncthreads();
    if (t < 64) sums[t] += sums[t + 64];
    __syncthreads();
    if (t < 32) {
        volatile float *in_step = sums;
        for (int step = 32; step > 0; step /= 2) in_step[t] += in_step[t + step];
    }
    if (t == 0) *to = sums[0] + partial[3] + marks[5];
}

CASE(lanes_and_exits) { // <- lanes_and_exits: none
    reduce<<<8, 160>>>(a);
    EXPECT(first_of(a) == 384 + 96 + 5);
}

__device__ __noinline__ float exchange(float *memory, int index, float value) {
    memory[index] = value;
    __syncthreads();
    return memory[index ^ 33];
}

__global__ void through_any_space(float *to, bool in_shared) {
    __shared__ float tile[64];
    float *memory = in_shared ? tile : to + 64;
    assert(memory);
    float value = exchange(memory, threadIdx.x, threadIdx.x);
    if (value < 0) printf("%f\n", value);
    to[threadIdx.x] = value + memory[1];
}

CASE(generic_pointers) { // <- generic_pointers: none
    for (bool in_shared : {false, true}) {
        through_any_space<<<1, 64>>>(a, in_shared);
        EXPECT(first_of(a) == 34);
    }
}

__global__ void from_anywhere(char *from_one, char *end, size_t zero, char *unused, size_t as_number) {
    from_one[1 + zero] = 1;
    end[-1] = 2;
    if (unused) *unused = 3;
    ((char *)((as_number + 15) & ~size_t{15}))[zero] = 4;
}

CASE(pointers_outside_their_arrays) { // <- pointers_outside_their_arrays: none
    from_anywhere<<<1, 1>>>((char *)b - 1, (char *)(a + N), 0, nullptr, (size_t)a + 1);
    EXPECT(first_of(b) != 0 && first_of(a + N - 1) != 0 && first_of(a + 4) != 0);
}

__global__ void multiply_then_add(float *to, float x, float y) {
    float product;
    asm volatile("mul.f32 %0, %1, %1;" : "=f"(product) : "f"(x));
    atomicAdd(to + 1, 1);
    to[0] = product + y;
}

// The assembler fuses the two, so the product's last bits survive.
CASE(same_rounding) { // <- same_rounding: none
    multiply_then_add<<<1, 1>>>(a, 1 + 0x1p-13f, -1 - 0x1p-12f);
    EXPECT(first_of(a) == 0x1p-26f);
}

__global__ void use_much(float *to, int count) {
    extern __shared__ float much[];
    for (int i = threadIdx.x; i < count; i += blockDim.x) much[i] = i;
    __syncthreads();
    *to = much[count - 1];
}

CASE(large_dynamic_memory) { // <- large_dynamic_memory: none
    for (int count : {1 << 10, 1 << 15}) {
        OK(cudaFuncSetAttribute(use_much, cudaFuncAttributeMaxDynamicSharedMemorySize, 4 * count));
        use_much<<<2, 1024, 4 * count>>>(a, count);
        EXPECT(first_of(a) == count - 1);
    }
}

__global__ void copy_ahead(const float *from, float *to) {
    __shared__ float tile[64];
    __pipeline_memcpy_async(tile + threadIdx.x, from + threadIdx.x, sizeof(float));
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    to[threadIdx.x] = tile[63 - threadIdx.x] + 6;
}

CASE(asynchronous_copy) { // <- asynchronous_copy: none
    copy_ahead<<<1, 64>>>(a, b);
    EXPECT(first_of(b) == 6);
}

__global__ void in_two_phases(float *to) {
    atomicAdd(to + 1, 1);
    cooperative_groups::this_grid().sync();
    if (blockIdx.x + threadIdx.x == 0) to[0] = to[1];
}

CASE(whole_grid_waits) { // <- whole_grid_waits: none
    int each, processors;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, in_two_phases, 256, 0));
    OK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
    void *arguments[] = {&a};
    for (int blocks : {4, each * processors}) {
        OK(cudaMemset(a, 0, 8));
        OK(cudaLaunchCooperativeKernel((void *)in_two_phases, blocks, 256, arguments));
        EXPECT(first_of(a) == blocks * 256);
    }
}

__global__ void await(volatile float *flag) {
    for (long start = clock64(); !*flag && clock64() - start < 40'000'000'000;) {}
    flag[1] = *flag;
}

CASE(kernel_waits_for_kernel) { // <- kernel_waits_for_kernel: none
    cudaFuncAttributes attributes;
    OK(cudaFuncGetAttributes(&attributes, fill));
    await<<<1, 1, 0, one>>>(a);
    fill<<<1, 1, 0, two>>>(a, 1, 1);
    OK(cudaDeviceSynchronize());
    EXPECT(first_of(a + 1) == 1);
}

__device__ int launches;
__managed__ int managed_launches;

__global__ void count_launch() { launches++, managed_launches++; }

CASE(graph_and_variables) { // <- graph_and_variables: none
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    for (int i = 0; i < 1000; i++) count_launch<<<1, 1, 0, one>>>();
    OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    count_launch<<<1, 1, 0, one>>>();
    OK(cudaStreamEndCapture(one, &graph));
    OK(cudaGraphInstantiate(&runnable, graph));
    OK(cudaGraphLaunch(runnable, one));
    OK(cudaDeviceSynchronize());
    int count;
    OK(cudaMemcpyFromSymbol(&count, launches, sizeof count));
    EXPECT(count == 1001 && managed_launches == 1001);
    OK(cudaGraphExecDestroy(runnable));
    OK(cudaGraphDestroy(graph));
}

CASE(launch_after_reset) { // <- launch_after_reset: none
    for (int round = 1; round < 3; round++) {
        fill<<<1, 1>>>(a, 0, 1);
        OK(cudaDeviceReset());
        OK(cudaMalloc(&a, 4));
        fill<<<1, 1, 0, cudaStreamPerThread>>>(a, round, 1);
        EXPECT(first_of(a) == round);
    }
}

CASE(library_algorithms) { // <- library_algorithms: none
    const int count = 5001;
    thrust::sequence(thrust::device, a, a + count, count, -1);
    thrust::sort(thrust::device, a, a + count);
    EXPECT(first_of(a) == 1);
    thrust::inclusive_scan(thrust::device, a, a + count, b);
    EXPECT(first_of(b + 99) == 5050);
    EXPECT(thrust::reduce(thrust::device, a, a + 1000) == 500500);
}

static __device__ __noinline__ void publish(int *flag) { __threadfence_system(), *flag = 1; }

__global__ void publish_by_fence(int *data, int *flag) { data[5] = 7, publish(flag); }
__global__ void publish_by_release(int *data, int *flag) {
    data[5] = 7;
    cuda::atomic_ref<int, cuda::thread_scope_system>(*flag).store(1, cuda::memory_order_release);
}

// No parameter's type tells that it is a flag.
CASE(managed_flags) { // <- managed_flags: none
    for (auto kernel : {publish_by_fence, publish_by_release}) {
        int *data = new_managed(N, 0), *flag = new_managed(1, 0);
        kernel<<<1, 1>>>(data, flag);
        while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) continue;
        EXPECT(data[5] == 7);
        OK(cudaDeviceSynchronize());
    }
}

__global__ void count_with_host(int *total) { atomicAdd_system(total, 1); }

CASE(host_counts_with_a_kernel) { // <- host_counts_with_a_kernel: none
    int *total = new_managed(1, 0);
    count_with_host<<<4, 256>>>(total);
    for (int i = 0; i < 100; i++) __atomic_fetch_add(total, 1, __ATOMIC_RELAXED);
    OK(cudaDeviceSynchronize());
    EXPECT(*total == 1124);
}
