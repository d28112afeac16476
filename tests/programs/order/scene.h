// What every case starts with: a context, three queues, a buffer and two kernels.
// Run as `PROGRAM CASE [fixed]`. Objects are kept until exit.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 1024, BYTES = COUNT * sizeof(cl_int) };

static cl_device_id device;
static cl_context context;
static cl_command_queue a, b, loose; // `loose` is out of order
static cl_mem buffer;
static cl_int source[COUNT], target[COUNT], seven = 7;
static size_t global = COUNT;
static const char *chosen;
static int fixed;

// Runs the function of that name, if it is the chosen case.
#define CASE(name) (strcmp(chosen, #name) ? (void)0 : (name(), clFinish(a), clFinish(b), clFinish(loose), exit(0)))

static inline cl_command_queue new_queue(cl_command_queue_properties bits) {
    cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, bits, 0};
    return clCreateCommandQueueWithProperties(context, device, properties, NULL);
}

static inline cl_mem new_buffer(void) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, source, NULL);
}

static inline cl_event new_gate(void) {
    return clCreateUserEvent(context, NULL);
}

static inline cl_kernel new_kernel(const char *name) {
    const char *text = "kernel void increment(global int *a) { a[get_global_id(0)] += 1; }"
                       "kernel void copy(global const int *a, global int *b) {"
                       "    b[get_global_id(0)] = a[get_global_id(0)];"
                       "}";
    cl_program program = clCreateProgramWithSource(context, 1, &text, NULL, NULL);
    clBuildProgram(program, 1, &device, "", NULL, NULL);
    return clCreateKernel(program, name, NULL);
}

// Fills all of `memory` after `gate`, if there is one, and flushes.
static inline cl_event fill(cl_command_queue queue, cl_mem memory, cl_event gate) {
    cl_event event;
    clEnqueueFillBuffer(queue, memory, &seven, sizeof seven, 0, BYTES, gate != NULL, gate ? &gate : NULL, &event);
    clFlush(queue);
    return event;
}

static inline void set_up(int argc, char **argv) {
    chosen = argc > 1 ? argv[1] : "";
    fixed = argc > 2;
    cl_platform_id platform;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) {
        fputs("no OpenCL device\n", stderr);
        exit(77);
    }
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    a = new_queue(0), b = new_queue(0), loose = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    buffer = new_buffer();
}
