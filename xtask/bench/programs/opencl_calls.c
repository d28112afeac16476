// The cost of OpenCL calls. It prints `NAME NUMBER` lines. A query's time is that of the median batch.
//
//   opencl_calls query THREADS COUNT
//   opencl_calls launch COUNT [profiled | paused]
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { BATCH = 100000, LAUNCHES_PER_WAIT = 100, PAUSE_NS = 1000 };

static cl_context context;
static cl_device_id device;
static long queries;
static int is_paused;

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static void check(cl_int status) {
    if (status) exit(fprintf(stderr, "OpenCL error %d\n", status));
}

static cl_mem new_buffer(void) {
    cl_int status;
    cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, 4096, NULL, &status);
    check(status);
    return buffer;
}

static double clock_read_ns(void) {
    double best = 1e9;
    for (int round = 0; round < 10; round++) {
        struct timespec now;
        double start = now_ns();
        for (int i = 0; i < BATCH; i++) clock_gettime(CLOCK_MONOTONIC, &now);
        double each = (now_ns() - start) / BATCH;
        if (each < best) best = each;
    }
    return best;
}

static int compare(const void *a, const void *b) { return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b); }

static void *query(void *result) {
    cl_mem buffer = new_buffer();
    long batches = queries / BATCH;
    double *times = calloc(batches, sizeof *times);
    for (long batch = 0; batch < batches; batch++) {
        size_t size;
        double start = now_ns();
        for (int i = 0; i < BATCH; i++) check(clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL));
        times[batch] = (now_ns() - start) / BATCH;
    }
    qsort(times, batches, sizeof *times, compare);
    *(double *)result = times[batches / 2];
    check(clReleaseMemObject(buffer));
    return NULL;
}

static void launch_rounds(cl_command_queue queue, cl_kernel kernel, cl_mem buffer, int rounds) {
    size_t global = 1;
    for (int round = 1; round <= rounds; round++) {
        cl_event event;
        check(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, NULL, 0, NULL, &event));
        check(clReleaseEvent(event));
        if (is_paused)
            for (double end = now_ns() + PAUSE_NS; now_ns() < end;) {}
        if (round % LAUNCHES_PER_WAIT == 0) check(clFinish(queue));
    }
}

static void launch(int count, int is_profiled) {
    cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    const char *source = "kernel void k(global int *a) {}";
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, is_profiled ? profiling : NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    check(clBuildProgram(program, 1, &device, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    cl_mem buffer = new_buffer();

    launch_rounds(queue, kernel, buffer, LAUNCHES_PER_WAIT); // the first launch compiles the kernel
    double start = now_ns();
    launch_rounds(queue, kernel, buffer, count);
    printf("launch_ns %f\n", (now_ns() - start) / count);
    check(clReleaseKernel(kernel) | clReleaseProgram(program) | clReleaseMemObject(buffer) | clReleaseCommandQueue(queue));
}

// Set the affinity before the driver starts its threads, which inherit it.
static void pin_to_two_cores(void) {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    for (int core = 0; CPU_COUNT(&cores) > 2; core++) CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    setenv("POCL_MAX_PTHREAD_COUNT", "2", 1);
}

int main(int argc, char **argv) {
    pin_to_two_cores();
    cl_platform_id platform;
    check(clGetPlatformIDs(1, &platform, NULL));
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);

    if (!strcmp(argv[1], "query")) {
        int count = atoi(argv[2]);
        pthread_t threads[count];
        double times[count], slowest = 0;
        queries = atol(argv[3]);
        for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, query, &times[i]);
        for (int i = 0; i < count; i++) {
            pthread_join(threads[i], NULL);
            if (times[i] > slowest) slowest = times[i];
        }
        printf("query_ns %f\nclock_ns %f\n", slowest, clock_read_ns());
    } else {
        is_paused = argc == 4 && !strcmp(argv[3], "paused");
        launch(atoi(argv[2]), argc == 4 && !strcmp(argv[3], "profiled"));
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("peak_kb %ld\n", usage.ru_maxrss);
    check(clReleaseContext(context));
    return 0;
}
