// An OpenCL layer that does the least that a tracer must, if a kill is to lose nothing. For a call it reads the counter
// twice and writes 36 bytes to a mapped file; for a kernel it keeps the event, and records its two times once it has ended.
// It checks nothing, knows only the functions that the benchmarks' loops call, and serves one thread and one queue.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

enum { SEGMENT = 4 << 20, HELD = 128 };

typedef struct __attribute__((packed)) {
    uint64_t start, end;
    uint32_t arguments[5];
} Record;

static struct _cl_icd_dispatch own;
static const struct _cl_icd_dispatch *driver;
static Record *segment, *next_record;
// A ring of the events whose times are not recorded yet.
static cl_event held[HELD];
static unsigned oldest, count;

static inline Record *new_record(void) {
    if (!segment || next_record == segment + SEGMENT / sizeof *segment) {
        char name[] = "floor-XXXXXX";
        int file = mkstemp(name);
        if (segment) munmap(segment, SEGMENT);
        if (posix_fallocate(file, 0, SEGMENT)) abort();
        next_record = segment = mmap(NULL, SEGMENT, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
        madvise(segment, SEGMENT, MADV_HUGEPAGE), madvise(segment, SEGMENT, MADV_POPULATE_WRITE), close(file);
    }
    return next_record++;
}

static inline Record *begin(void) {
    Record *record = new_record();
    record->start = __rdtsc();
    return record;
}

static inline cl_int end(Record *record, cl_int status) {
    record->end = __rdtsc();
    return status;
}

// Records the oldest kernels, as far as they have ended. The driver gives no times before that.
static void collect(void) {
    for (cl_ulong start, stop; count; oldest++, count--) {
        cl_event event = held[oldest % HELD];
        if (driver->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof stop, &stop, NULL)) return;
        if (driver->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL)) abort();
        *new_record() = (Record){start, stop};
        driver->clReleaseEvent(event);
    }
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global,
                     const size_t *local, cl_uint waits, const cl_event *list, cl_event *given) {
    Record *record = begin();
    cl_event event;
    cl_int status = end(record, driver->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, list, &event));
    if (status) return status;
    if (given) driver->clRetainEvent(*given = event);
    if (count == HELD) collect();
    // Where the device is far behind, a kernel's times are given up, which only flatters this layer.
    if (count == HELD) driver->clReleaseEvent(event);
    else held[(oldest + count++) % HELD] = event;
    return status;
}

static cl_int finish(cl_command_queue queue) {
    Record *record = begin();
    cl_int status = end(record, driver->clFinish(queue));
    collect();
    return status;
}

static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    Record *record = begin();
    return end(record, driver->clSetKernelArg(kernel, index, size, value));
}

static cl_int release_event(cl_event event) {
    Record *record = begin();
    return end(record, driver->clReleaseEvent(event));
}

static cl_int query(cl_mem memory, cl_mem_info name, size_t size, void *value, size_t *size_returned) {
    Record *record = begin();
    return end(record, driver->clGetMemObjectInfo(memory, name, size, value, size_returned));
}

// The benchmarks' queues are in order, so they need no other property.
static cl_command_queue create_queue(cl_context context, cl_device_id device, const cl_queue_properties *given, cl_int *status) {
    cl_queue_properties profiling[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    return driver->clCreateCommandQueueWithProperties(context, device, profiling, status);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_returned) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size_returned) *size_returned = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const struct _cl_icd_dispatch *target, cl_uint *own_entries, const struct _cl_icd_dispatch **table) {
    own = *(driver = target);
    own.clEnqueueNDRangeKernel = launch, own.clFinish = finish, own.clSetKernelArg = set_argument;
    own.clReleaseEvent = release_event, own.clGetMemObjectInfo = query, own.clCreateCommandQueueWithProperties = create_queue;
    *own_entries = sizeof own / sizeof(void *), *table = &own;
    return CL_SUCCESS;
}
