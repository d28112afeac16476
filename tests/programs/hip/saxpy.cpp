// A program for hipcc. It prints each status, so that a run with no GPU has something to compare.
#include <cstdio>
#include <hip/hip_runtime.h>

__global__ void saxpy(float a, const float *x, float *y) { y[threadIdx.x] += a * x[threadIdx.x]; }

int main() {
  int count = 0;
  float *x = nullptr, *y = nullptr, result = 0;
  std::printf("count: %d\n", hipGetDeviceCount(&count));
  std::printf("allocate: %d\n", hipMalloc(&x, 256) | hipMalloc(&y, 256));
  std::printf("fill: %d\n", hipMemsetD32(x, 0x3f800000, 64) | hipMemset(y, 0, 256));
  saxpy<<<1, 64>>>(2, x, y);
  std::printf("launch: %s\n", hipGetErrorName(hipGetLastError()));
  void *arguments[] = {&result, &x, &y};
  std::printf("again: %d\n", hipLaunchKernel(reinterpret_cast<void *>(saxpy), 1, 64, arguments));
  std::printf("copy: %d\n", hipMemcpy(&result, y, sizeof result, hipMemcpyDeviceToHost));
  std::printf("free: %d, result: %g\n", hipFree(x) | hipFree(y), result);
}
