// What the runtime API cases start with: two streams that don't wait for the legacy one, an event,
// two zeroed buffers, and pinned memory.
#pragma once
#include "../../programs/cuda/cases.h"

constexpr int N = 1 << 16, BLOCKS = N / 256;
constexpr size_t BYTES = N * sizeof(float);

static cudaStream_t one, two;
static cudaEvent_t event;
static float *a, *b, *pinned, pageable[2 * N];

__global__ void fill(float *to, float value, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) to[i] = value;
}

__global__ void twice(const float *from, float *to) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    to[i] = 2 * from[i];
}

template <class T> T *new_managed(size_t count, T value) {
    T *memory;
    OK(cudaMallocManaged(&memory, count * sizeof(T)));
    for (size_t i = 0; i < count; i++) memory[i] = value;
    return memory;
}

// Makes `later` wait for what `earlier` has so far.
inline void order(cudaStream_t earlier, cudaStream_t later) {
    OK(cudaEventRecord(event, earlier));
    OK(cudaStreamWaitEvent(later, event));
}

int main(int argc, char **argv) {
    OK(cudaStreamCreateWithFlags(&one, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&two, cudaStreamNonBlocking));
    OK(cudaEventCreate(&event));
    OK(cudaMallocHost(&pinned, BYTES));
    memset(pinned, 0, BYTES);
    OK(cudaMalloc(&a, BYTES));
    OK(cudaMalloc(&b, BYTES));
    OK(cudaMemset(a, 0, BYTES));
    OK(cudaMemset(b, 0, BYTES));
    OK(cudaDeviceSynchronize());
    return run_case(argc, argv);
}
