/* A pool in OpenCL's shared memory that tells of its blocks. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include "../../../layer/frameworks/include/offtrace_pool.h"
#include "../cuda/cases.h"
#include <CL/cl.h>

CASE(kernel_leaves_its_block) {
    cl_platform_id platform;
    cl_device_id device;
    const char *source = "kernel void fill(global int *out) { out[get_global_id(0)] = 1; }";
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    OK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "fill", NULL);
    int *pool = clSVMAlloc(context, CL_MEM_READ_WRITE, 4096, 0);
    size_t items = fixed ? 64 : 65;
    offtrace_pool_allocated(pool + 128, 64 * sizeof(int), queue); // <- kernel_leaves_its_block: kernel-out-of-bounds "which has 256"
    OK(clSetKernelArgSVMPointer(kernel, 0, pool + 128));
    OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    OK(clFinish(queue));
    clSVMFree(context, pool);
    clReleaseKernel(kernel), clReleaseProgram(program), clReleaseCommandQueue(queue), clReleaseContext(context);
}

int main(int argc, char **argv) { return run_case(argc, argv); }
