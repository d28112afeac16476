// A service's day: `opencl_day CALLS` makes that many correct calls, of every common kind. It prints its peak resident
// kilobytes after a tenth of them, and at the end.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { STEPS = 50, COUNT = 64 };

static long calls;
static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;

static void check(cl_int status) {
    if (calls++, status) exit(fprintf(stderr, "OpenCL error %d\n", status));
}

// One request: a buffer of its own, an upload, launches with the queries that bindings make, and a download.
static void serve(void) {
    static cl_int numbers[COUNT];
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof numbers, NULL, &status);
    check(status);
    check(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, sizeof numbers, numbers, 0, NULL, NULL));
    for (cl_int step = 0; step < STEPS; step++) {
        size_t size, items = COUNT;
        cl_event event;
        cl_context owner;
        check(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
        check(clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof owner, &owner, NULL));
        check(clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof owner, &owner, NULL));
        check(clRetainMemObject(buffer));
        check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        check(clSetKernelArg(kernel, 1, sizeof step, &step));
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &items, 0, NULL, &event));
        check(clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof owner, &owner, NULL));
        check(clReleaseEvent(event));
        check(clReleaseMemObject(buffer));
    }
    check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL));
    check(clReleaseMemObject(buffer));
}

static void serve_until(long count, const char *name) {
    struct rusage usage;
    while (calls < count) serve();
    getrusage(RUSAGE_SELF, &usage);
    printf("%s %ld\n", name, usage.ru_maxrss);
}

int main(int argc, char **argv) {
    const char *source = "kernel void flip(global int *a, int step) { a[get_global_id(0)] ^= step; }";
    cl_platform_id platform;
    cl_device_id device;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    kernel = clCreateKernel(program, "flip", NULL);
    serve_until(atol(argv[1]) / 10, "early_kb");
    serve_until(atol(argv[1]), "late_kb");
    check(clReleaseKernel(kernel) | clReleaseProgram(program) | clReleaseCommandQueue(queue) | clReleaseContext(context));
}
