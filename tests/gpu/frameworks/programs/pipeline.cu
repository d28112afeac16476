// A correct program on the runtime API: threads with their own streams, every kind of copy and set,
// a graph, a cooperative launch and a device reset.
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <thread>
#include <vector>

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorName(status));
    std::exit(1);
}

template <typename T> __global__ void increase(T *values, T by) { values[blockIdx.x * blockDim.x + threadIdx.x] += by; }

constexpr int COUNT = 1024, BYTES = COUNT * sizeof(int);

static int on_own_stream(int by) {
    cudaStream_t stream;
    int *device, *pinned;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    check(cudaMallocHost(&pinned, BYTES));
    check(cudaMallocAsync(&device, BYTES, stream));
    check(cudaMemsetAsync(device, 0, BYTES, stream));
    for (int round = 0; round < 3000; round++) increase<<<4, 256, 0, stream>>>(device, by);
    check(cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, stream));
    check(cudaFreeAsync(device, stream));
    check(cudaStreamSynchronize(stream));
    int result = pinned[COUNT - 1];
    check(cudaFreeHost(pinned));
    check(cudaStreamDestroy(stream));
    return result;
}

static int by_graph(int *device) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    check(cudaStreamCreate(&stream));
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int by = 1; by <= 3; by++) increase<<<4, 256, 0, stream>>>(device, by);
    // Long enough for a tool's own threads to run, which must not spoil the capture.
    std::this_thread::sleep_for(std::chrono::milliseconds(500));
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    for (int round = 0; round < 5; round++) check(cudaGraphLaunch(executable, stream));
    int result;
    check(cudaMemcpyAsync(&result, device, sizeof result, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    check(cudaGraphExecDestroy(executable));
    check(cudaGraphDestroy(graph));
    check(cudaStreamDestroy(stream));
    return result;
}

int main() {
    int results[4], *device, by = 5;
    std::vector<std::thread> threads;
    for (int index = 0; index < 4; index++) threads.emplace_back([&, index] { results[index] = on_own_stream(index); });
    for (auto &thread : threads) thread.join();

    std::vector<int> host(COUNT, 1);
    check(cudaMalloc(&device, 2 * BYTES));
    check(cudaMemcpy(device, host.data(), BYTES, cudaMemcpyHostToDevice));
    check(cudaMemcpy(device + COUNT, device, BYTES, cudaMemcpyDeviceToDevice));
    check(cudaMemset2D(device, 512, 0, 256, 4));
    check(cudaMemcpy2D(host.data(), 256, device, 512, 256, 4, cudaMemcpyDeviceToHost));
    void *arguments[] = {&device, &by};
    check(cudaLaunchCooperativeKernel((void *)increase<int>, 4, 256, arguments));
    check(cudaDeviceSynchronize());
    std::printf("%d %d %d %d %d\n", results[0], results[1], results[2], results[3], by_graph(device));
    check(cudaFree(device));
    check(cudaDeviceReset());
}
