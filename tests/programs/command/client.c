// A small OpenCL client with a few behaviours to choose from, by its first argument.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cl_context context;

// Prints the status; a buffer of no bytes is invalid.
static void make_buffer(size_t size) {
    cl_int status = 1;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);
    printf("%d%s ", status, buffer ? "" : " null");
    fflush(stdout);
    if (buffer) clReleaseMemObject(buffer);
}

int main(int argc, char **argv) {
    const char *what = argc > 1 ? argv[1] : "";
    if (!strcmp(what, "wander") && chdir("/")) return 1;
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);

    if (!strcmp(what, "errno")) {
        cl_uint count;
        errno = EDOM;
        clGetDeviceInfo(device, 0x4003 /* NVIDIA's warp size */, sizeof count, &count, NULL);
        printf("%d ", errno == EDOM);
    }
    int faulty = !strcmp(what, "faulty") || !strcmp(what, "killed") || !strcmp(what, "wander");
    for (int i = 0; i < 3; i++) make_buffer(faulty ? 0 : 4096 << i);
    if (!strcmp(what, "killed")) raise(SIGKILL);
    clReleaseContext(context);
    return argc > 2 ? atoi(argv[2]) : 0;
}
