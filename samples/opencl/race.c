// A race that returns success and, on most runs, the right answer: one queue uploads a buffer while
// another reads it back. With the argument `fixed`, the read waits for the upload.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <string.h>

static int input[1024] = {42}, output[1024];

int main(int argc, char **argv) {
    int fixed = argc > 1 && strcmp(argv[1], "fixed") == 0;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        fputs("no OpenCL device\n", stderr);
        return 1;
    }
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue up = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_command_queue down = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_mem data = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof input, NULL, NULL);

    cl_event sent;
    clEnqueueWriteBuffer(up, data, CL_FALSE, 0, sizeof input, input, 0, NULL, &sent);
    clFlush(up);
    if (fixed) clEnqueueBarrierWithWaitList(down, 1, &sent, NULL);
    clEnqueueReadBuffer(down, data, CL_TRUE, 0, sizeof output, output, 0, NULL, NULL);
    printf("read %d\n", output[0]);

    clFinish(up);
    clReleaseEvent(sent);
    clReleaseMemObject(data);
    clReleaseCommandQueue(up);
    clReleaseCommandQueue(down);
    clReleaseContext(context);
    return 0;
}
