// speed.cpp in CUDA: the floor for SYCL on our adapter.
#include "speed.h"

__global__ void store(float *to, int value) { to[threadIdx.x] = value; }

__global__ void triad(const float *a, const float *b, float *c) {
  size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
  c[i] = a[i] + 3 * b[i];
}

__global__ void product(const float *a, const float *b, float *c) {
  __shared__ float left[TILE][TILE], right[TILE][TILE];
  int y = threadIdx.y, x = threadIdx.x, row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
  float sum = 0;
  for (int start = 0; start < SIDE; start += TILE) {
    left[y][x] = a[row * SIDE + start + x], right[y][x] = b[(start + y) * SIDE + column];
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
    __syncthreads();
  }
  c[row * SIDE + column] = sum;
}

int main() {
  cudaStream_t s;
  cudaGraph_t graph;
  cudaGraphExec_t runnable;
  float *small, *a, *b, *c, *pinned;
  cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking);
  cudaMalloc(&small, 4096);
  auto wait = [&] { cudaStreamSynchronize(s); };
  measure("launch", LAUNCHES, [&] { for (int i = 0; i < LAUNCHES; i++) store<<<1, 32, 0, s>>>(small, i); wait(); });

  cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
  for (int i = 0; i < GRAPH_KERNELS; i++) store<<<1, 32, 0, s>>>(small, i);
  cudaStreamEndCapture(s, &graph);
  cudaGraphInstantiateWithFlags(&runnable, graph, 0);
  measure("graph", REPLAYS, [&] { for (int i = 0; i < REPLAYS; i++) cudaGraphLaunch(runnable, s); wait(); });

  const size_t bytes = FLOATS * sizeof(float);
  cudaMalloc(&a, bytes), cudaMalloc(&b, bytes), cudaMalloc(&c, bytes), cudaMallocHost(&pinned, bytes);
  std::fill(pinned, pinned + FLOATS, 1.f);
  auto copy = [&](float *from, float *to) { cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, s); };
  measure("upload", 1, [&] { copy(pinned, a), wait(); });
  measure("download", 1, [&] { copy(a, pinned), wait(); });
  measure("device_copy", 10, [&] { for (int i = 0; i < 10; i++) copy(a, b); wait(); });
  measure("stream", 10, [&] { for (int i = 0; i < 10; i++) triad<<<FLOATS / 256, 256, 0, s>>>(a, b, c); wait(); });
  measure("matrix_product", 1, [&] { product<<<dim3(SIDE / TILE, SIDE / TILE), dim3(TILE, TILE), 0, s>>>(a, b, c), wait(); });
  copy(c, pinned), wait();
  return cudaGetLastError() != cudaSuccess || pinned[0] != SIDE;
}
