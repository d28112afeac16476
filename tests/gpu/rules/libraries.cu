// Correct uses of NVIDIA's libraries, with a default stream for each thread.
// nvcc: -arch=native --default-stream=per-thread -lcublas -lcufft
#include "runtime.cuh"
#include <cublas_v2.h>
#include <cufft.h>
#include <thread>
#include <thrust/device_vector.h>
#include <thrust/sort.h>

CASE(cublas_and_cufft) { // <- cublas_and_cufft: none
    cudaStream_t streams[] = {one, two};
    cublasHandle_t handles[2];
    float *products[2], factor = 1, zero = 0, norm;
    for (int i = 0; i < 2; i++) {
        cufftHandle plan;
        OK(cudaMalloc(&products[i], BYTES));
        OK(cublasCreate(&handles[i]));
        OK(cublasSetStream(handles[i], streams[i]));
        OK(cublasSgemm(handles[i], CUBLAS_OP_N, CUBLAS_OP_T, 256, 256, 256, &factor, a, 256, b, 256, &zero, products[i], 256));
        OK(cublasSaxpy(handles[i], N, &factor, a, 1, products[i], 1));
        OK(cufftPlan1d(&plan, 1000, CUFFT_C2C, 8));
        OK(cufftSetStream(plan, streams[i]));
        OK(cufftExecC2C(plan, (cufftComplex *)a, (cufftComplex *)products[i], CUFFT_FORWARD));
    }
    for (int i = 0; i < 2; i++) {
        OK(cublasSnrm2(handles[i], N, products[i], 1, &norm));
        OK(cublasDestroy(handles[i]));
    }
}

CASE(thrust_on_threads) { // <- thrust_on_threads: none
    auto work = [] {
        for (int step = 0; step < 20; step++) {
            thrust::device_vector<float> numbers(thrust::device_ptr<float>(a), thrust::device_ptr<float>(a + N));
            thrust::sort(numbers.begin(), numbers.end());
            EXPECT(thrust::reduce(numbers.begin(), numbers.end()) == 0);
        }
    };
    std::thread other(work);
    work();
    other.join();
}
