// The host touches pinned and managed memory that a command is using, through the runtime API.
#include "runtime.cuh"

static volatile float sink;

CASE(no_synchronize_after_kernel) {
    float *x = new_managed(N, 1.0f), *y = new_managed(N, 1.0f);
    twice<<<BLOCKS, 256>>>(x, y);
    if (fixed) OK(cudaDeviceSynchronize());
    sink = y[N / 3]; // <- no_synchronize_after_kernel: host-access-in-flight "kernel `twice"
    OK(cudaDeviceSynchronize());
}

__global__ void count(unsigned *total) { atomicAdd(total, 1); }

CASE(managed_counter) {
    unsigned *total = new_managed(1, 0u);
    count<<<BLOCKS, 256>>>(total);
    if (fixed) OK(cudaDeviceSynchronize());
    sink = *total; // <- managed_counter: host-access-in-flight
    OK(cudaDeviceSynchronize());
}

CASE(registered_target) {
    OK(cudaHostRegister(pageable, BYTES, 0));
    OK(cudaMemcpyAsync(pageable, a, BYTES, cudaMemcpyDeviceToHost, one));
    if (fixed) OK(cudaStreamSynchronize(one));
    sink = pageable[N / 2]; // <- registered_target: host-access-in-flight
    OK(cudaStreamSynchronize(one));
    OK(cudaHostUnregister(pageable));
}

struct Job {
    float *from, *to;
    char more[64];
};

__global__ void follow(Job job) { job.to[threadIdx.x] = job.from[threadIdx.x] + 1; }

// Later kernels, a graph and a prefetch reach managed memory that is watched, through pointers that can't be seen.
CASE(managed_memory_is_used_again) { // <- managed_memory_is_used_again: none
    float *x = new_managed(N, 1.0f), *y = new_managed(N, 1.0f), *small = new_managed(256, 1.0f);
    cudaGraph_t graph;
    cudaGraphExec_t ready;
    OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    follow<<<1, 256, 0, one>>>({small, y});
    OK(cudaStreamEndCapture(one, &graph));
    OK(cudaGraphInstantiate(&ready, graph, 0));
    for (int round = 0; round < 20; round++) {
        twice<<<BLOCKS, 256, 0, one>>>(x, y);
        follow<<<1, 256, 0, one>>>({y, small});
        OK(cudaGraphLaunch(ready, one));
        OK(cudaMemcpyAsync(a, y, BYTES, cudaMemcpyDefault, one));
        OK(cudaMemsetAsync(y + 256, 0, BYTES - 1024, one));
        EXPECT(x[7] == 1);
        OK(cudaStreamSynchronize(one));
        EXPECT(y[0] == 4 && y[N - 1] == 0);
    }
}

__global__ void converse(float *data, volatile int *flags) {
    for (int i = 0; i < 1024; i++) data[i] = 5;
    __threadfence_system();
    flags[0] = 1;
    while (!flags[1]) continue;
}

// The kernel runs until the host answers it.
CASE(conversation) { // <- conversation: none
    volatile int *flags;
    OK(cudaMallocHost((void **)&flags, 2 * sizeof(int)));
    flags[0] = flags[1] = 0;
    converse<<<1, 1, 0, one>>>(pinned, flags);
    while (!flags[0]) continue;
    EXPECT(pinned[500] == 5);
    flags[1] = 1;
    OK(cudaStreamSynchronize(one));
}
