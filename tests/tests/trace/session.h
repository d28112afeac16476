/* A context, a queue, a buffer and a kernel on the first OpenCL device. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 1024, BYTES = COUNT * sizeof(int) };

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_program program;
static cl_kernel kernel;
static cl_mem buffer;

static void check(cl_int status) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "OpenCL status %d\n", status);
    _exit(70);
  }
}

static void open_session(void) {
  static int zeros[COUNT];
  cl_platform_id platform;
  cl_int status;
  setvbuf(stdout, NULL, _IOLBF, 0);
  check(clGetPlatformIDs(1, &platform, NULL));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status);
  queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  check(status);
  buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, zeros, &status);
  check(status);
}

static void build_kernel(void) {
  const char *source = "kernel void increment(global int *x) { x[get_global_id(0)] += 1; }";
  cl_int status;
  program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  check(status);
  check(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
  kernel = clCreateKernel(program, "increment", &status);
  check(status);
  check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
}

static void launch(cl_command_queue on, cl_event *event) {
  size_t global = COUNT, local = 64;
  check(clEnqueueNDRangeKernel(on, kernel, 1, NULL, &global, &local, 0, NULL, event));
}

/* The cheap call that the tests count. */
static void ask(long times) {
  for (long i = 0; i < times; i++) {
    size_t size;
    check(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
  }
}

static void close_session(void) {
  if (kernel) {
    check(clReleaseKernel(kernel));
    check(clReleaseProgram(program));
  }
  check(clReleaseMemObject(buffer));
  check(clReleaseCommandQueue(queue));
  check(clReleaseContext(context));
}

struct scenario {
  const char *name;
  void (*run)(void);
};

/* Runs the scenario that the first argument names, in a session. The list ends in a null name. */
static int run_scenario(int argc, char **argv, const struct scenario *scenario) {
  for (; argc > 1 && scenario->name; scenario++) {
    if (strcmp(argv[1], scenario->name) == 0) {
      open_session();
      scenario->run();
      return 0;
    }
  }
  fprintf(stderr, "no such scenario\n");
  return 64;
}
