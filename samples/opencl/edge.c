// A blur whose last work-item reads past the end of its input. Every call succeeds, and the result looks right.
// With the argument `fixed`, the kernel stays inside.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

static const char *SOURCE = "kernel void blur(global float *out, global const float *in, int last) {\n"
                            "    int i = get_global_id(0);\n"
                            "    out[i] = (in[max(i - 1, 0)] + in[min(i + 1, last)]) / 2;\n"
                            "}\n";

static float row[1024] = {2, 4, 6};

int main(int argc, char **argv) {
    size_t count = sizeof row / sizeof *row;
    cl_int last = argc > 1 && strcmp(argv[1], "fixed") == 0 ? count - 1 : count;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        fputs("no OpenCL device\n", stderr);
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    cl_kernel blur = clCreateKernel(program, "blur", NULL);
    cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof row, row, NULL);
    cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof row, NULL, NULL);

    clSetKernelArg(blur, 0, sizeof out, &out);
    clSetKernelArg(blur, 1, sizeof in, &in);
    clSetKernelArg(blur, 2, sizeof last, &last);
    clEnqueueNDRangeKernel(queue, blur, 1, NULL, &count, NULL, 0, NULL, NULL);
    clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof row, row, 0, NULL, NULL);
    printf("blurred %g\n", row[1]);

    clReleaseMemObject(in), clReleaseMemObject(out), clReleaseKernel(blur), clReleaseProgram(program);
    clReleaseCommandQueue(queue), clReleaseContext(context);
}
