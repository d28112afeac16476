// A program that has code only for Turing, on a later GPU.
// nvcc: -gencode arch=compute_75,code=sm_75
#include "runtime.cuh"

CASE(no_code_for_the_device) {
    if (fixed) OK(cudaMemset(a, 0, BYTES));
    if (!fixed) fill<<<BLOCKS, 256>>>(a, 0, N); // <- no_code_for_the_device: build-failed
}
