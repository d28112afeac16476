// Transfers that are larger than the host's block, and correct ones that look so.
#define _GNU_SOURCE
#include "../cuda/cases.h"
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096, BYTES = 4 * PAGE, HUGE = 40 << 20, SIDE = 64 };

static cl_context context;
static cl_command_queue queue;
static cl_mem buffer;
static const size_t zero[3];
static const cl_image_format rgba = {CL_RGBA, CL_UNSIGNED_INT8};
static char short_table[BYTES - 4], table[BYTES];

#define NO_EVENTS 0, NULL, NULL
#define READ(to, size) OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, to, NO_EVENTS))
#define WRITE(from, size) OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, from, NO_EVENTS))

static char *pages(size_t size) { return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

/* A block with free memory behind it, whatever holes the heap had, which the allocator offers only after six other blocks. */
static void *block_of_a_used_heap(size_t size) {
    static void *volatile earlier[256];
    for (int i = 0; i < 256; i++) earlier[i] = malloc(size);
    void *block = malloc(size);
    for (int i = 0; i < 6; i++) free(earlier[i]);
    return block;
}

CASE(elements_in_a_used_heap) {
    void *out = block_of_a_used_heap(fixed ? BYTES : BYTES / 4);
    READ(out, BYTES); // <- elements_in_a_used_heap: out-of-bounds "heap block"
    free(out);
}

CASE(elements_for_bytes) {
    void *out = malloc(fixed ? BYTES : BYTES / 4);
    READ(out, BYTES); // <- elements_for_bytes: out-of-bounds "heap block"
    free(out);
}

CASE(aligned_source) {
    WRITE(aligned_alloc(PAGE, fixed ? BYTES : BYTES / 2), BYTES); // <- aligned_source: out-of-bounds "reads bytes 0..16384 of the heap block"
}

CASE(block_with_its_own_mapping) {
    buffer = clCreateBuffer(context, 0, 2 * HUGE, NULL, NULL);
    READ(malloc(HUGE), HUGE + (fixed ? 0 : 2 * PAGE)); // <- block_with_its_own_mapping: out-of-bounds "heap block"
}

CASE(last_chunk) {
    char *out = malloc(10 * 1000 + 500);
    for (int chunk = 0; chunk <= 10; chunk++)
        READ(out + 1000 * chunk, fixed && chunk == 10 ? 500 : 1000); // <- last_chunk: out-of-bounds "bytes 10000..11000 of the heap block"
}

CASE(offset_into_a_block) {
    READ((char *)malloc(BYTES) + 100, BYTES - (fixed ? 100 : 0)); // <- offset_into_a_block: out-of-bounds "bytes 100..16484"
}

static void *read_on_a_thread(void *unused) {
    READ(malloc(fixed ? BYTES : 100), BYTES); // <- block_of_a_thread: out-of-bounds "heap block"
    return unused;
}

CASE(block_of_a_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, read_on_a_thread, NULL);
    pthread_join(thread, NULL);
}

CASE(static_array) {
    READ(fixed ? table : short_table, BYTES); // <- static_array: out-of-bounds "`short_table`, which has 16380 bytes"
}

CASE(local_array) {
    float sums[64];
    READ(sums, fixed ? sizeof sums : 4 * sizeof sums); // <- local_array: out-of-bounds "stack frame"
}

CASE(mapping_before_a_hole) {
    char *out = pages(BYTES);
    if (!fixed) munmap(out + PAGE, PAGE);
    READ(out, BYTES); // <- mapping_before_a_hole: out-of-bounds "mapping ends after 4096 bytes"
}

CASE(short_file) {
    FILE *file = fopen("input", "w+");
    EXPECT(ftruncate(fileno(file), fixed ? BYTES : PAGE + 1) == 0);
    WRITE(mmap(NULL, BYTES, PROT_READ, MAP_PRIVATE, fileno(file), 0), BYTES); // <- short_file: out-of-bounds "mapping ends after 8192 bytes"
}

CASE(mapped_staging_buffer) {
    cl_mem staging = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL, NULL);
    void *mapped = clEnqueueMapBuffer(queue, staging, CL_TRUE, CL_MAP_WRITE, 0, fixed ? BYTES : PAGE, NO_EVENTS, NULL);
    READ(mapped, BYTES); // <- mapped_staging_buffer: out-of-bounds "of a mapping of buffer #2, which has 4096 bytes"
}

CASE(rows_with_a_pitch) {
    size_t region[3] = {SIDE, SIDE, 1}, pitch = 2 * SIDE;
    void *out = malloc(fixed ? (SIDE - 1) * pitch + SIDE : SIDE * SIDE);
    OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, zero, region, 0, 0, pitch, 0, out, NO_EVENTS)); // <- rows_with_a_pitch: out-of-bounds "64 rows"
}

CASE(three_channels_for_four) {
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, SIDE, SIDE};
    cl_mem image = clCreateImage(context, CL_MEM_COPY_HOST_PTR, &rgba, &desc, table, NULL);
    void *pixels = malloc(SIDE * SIDE * (fixed ? 4 : 3));
    OK(clEnqueueReadImage(queue, image, CL_TRUE, zero, (size_t[]){SIDE, SIDE, 1}, 0, 0, pixels, NO_EVENTS)); // <- three_channels_for_four: out-of-bounds "heap block"
}

CASE(image_from_padded_rows) {
    cl_image_desc desc = {CL_MEM_OBJECT_IMAGE2D, SIDE / 2, SIDE, .image_row_pitch = 4 * SIDE};
    clCreateImage(context, CL_MEM_USE_HOST_PTR, &rgba, &desc, malloc(fixed ? BYTES : BYTES / 2), NULL); // <- image_from_padded_rows: out-of-bounds "uses bytes"
}

CASE(first_contents) {
    clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, fixed ? table : short_table, NULL); // <- first_contents: out-of-bounds "reads bytes 0..16384"
}

CASE(copy_from_svm) {
    void *shared = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, BYTES, 0);
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, malloc(fixed ? BYTES : PAGE), shared, BYTES, NO_EVENTS)); // <- copy_from_svm: out-of-bounds "heap block"
}

// Every 32 bytes of the array look like a chunk of the heap that is in use.
static void write_among_headers(uint64_t *numbers, size_t size) {
    for (size_t i = 0; i < size / 8; i++) numbers[i] = 0x21;
    for (size_t i = 2; i < 200; i += 2) WRITE(numbers + size / 16 + i, PAGE);
}

CASE(data_like_headers) { // <- data_like_headers: none
    static _Alignas(16) uint64_t global[BYTES / 8];
    _Alignas(16) uint64_t local[BYTES / 8];
    write_among_headers(malloc(BYTES), BYTES);
    write_among_headers(malloc(HUGE), HUGE);
    write_among_headers(global, BYTES);
    write_among_headers(local, BYTES);
    write_among_headers((uint64_t *)pages(BYTES), BYTES);
}

CASE(data_like_a_mapped_block) { // <- data_like_a_mapped_block: none
    enum { SEEMING = 256 << 10 };
    buffer = clCreateBuffer(context, 0, 2 * SEEMING, NULL, NULL);
    uint64_t *page = (uint64_t *)((uintptr_t)calloc(1, HUGE) / PAGE * PAGE + 8 * PAGE);
    page[1] = SEEMING | 2;
    WRITE(page + 2, 2 * SEEMING);
}

CASE(block_that_has_grown) { // <- block_that_has_grown: none
    char *out = NULL;
    for (size_t size = 256; size <= BYTES; size += 256) {
        out = realloc(out, size);
        READ(out, size / 2);
        READ(out + size / 4, size - size / 4);
    }
}

CASE(array_across_mappings) { // <- array_across_mappings: none
    char *array = pages(BYTES);
    mmap(array + PAGE, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    READ(array, BYTES);
}

CASE(two_blocks_as_two_rows) { // <- two_blocks_as_two_rows: none
    char *one = malloc(SIDE), *other = malloc(SIDE), *first = one < other ? one : other;
    size_t region[3] = {SIDE, 2, 1}, pitch = labs(one - other);
    OK(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, zero, zero, region, 0, 0, pitch, 0, first, NO_EVENTS));
}

CASE(two_mappings_as_one) { // <- two_mappings_as_one: none
    cl_mem staging = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL, NULL);
    char *low = clEnqueueMapBuffer(queue, staging, CL_TRUE, CL_MAP_WRITE, 0, PAGE, NO_EVENTS, NULL);
    char *high = clEnqueueMapBuffer(queue, staging, CL_TRUE, CL_MAP_WRITE, PAGE, PAGE, NO_EVENTS, NULL);
    EXPECT(high == low + PAGE);
    READ(low, 2 * PAGE);
}

CASE(variables_lined_up_in_a_section) { // <- variables_lined_up_in_a_section: none
    __attribute__((used, section("lined_up"))) static char one[SIDE] = {1}, other[SIDE] = {2};
    extern char __start_lined_up[], __stop_lined_up[];
    WRITE(__start_lined_up, __stop_lined_up - __start_lined_up);
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, table, NULL);
    return run_case(argc, argv);
}
