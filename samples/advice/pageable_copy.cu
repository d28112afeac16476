// Uploads frames "asynchronously" from memory that isn't pinned, so the driver stages each copy and
// the call blocks. With the argument `fixed` the memory is pinned. It needs an NVIDIA GPU:
//
//     nvcc -g pageable_copy.cu -o pageable_copy
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(status) check((status), __LINE__)

constexpr int FRAMES = 32;
constexpr size_t BYTES = 64 << 20;

static void check(cudaError_t status, int line) {
    if (status == cudaSuccess) return;
    fprintf(stderr, "line %d: %s\n", line, cudaGetErrorString(status));
    exit(1);
}

int main(int argc, char **argv) {
    bool fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    char *frame, *on_device, result;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&on_device, BYTES));
    if (fixed) CHECK(cudaMallocHost(&frame, BYTES));
    else frame = static_cast<char *>(malloc(BYTES));
    memset(frame, 7, BYTES);

    auto start = std::chrono::steady_clock::now();
    for (int number = 0; number < FRAMES; number++) {
        CHECK(cudaMemcpyAsync(on_device, frame, BYTES, cudaMemcpyHostToDevice, stream));
    }
    CHECK(cudaMemcpy(&result, on_device + BYTES - 1, 1, cudaMemcpyDeviceToHost));
    std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
    printf("result %d in %.6f s\n", result, taken.count());

    if (fixed) CHECK(cudaFreeHost(frame));
    else free(frame);
    CHECK(cudaFree(on_device));
    CHECK(cudaStreamDestroy(stream));
}
