// Faults on ranges that fill no page, which only the processor's watchpoints can catch.
#include "scene.h"
#include <emmintrin.h>

static void last_element(void) {
    download(a, target + 1, 400, NULL);
    if (fixed) clFinish(a);
    target[0] = target[101] = 1;
    EXPECT(target[100] == 7); // <- last_element: host-access-in-flight "reads near offset 396 of the 400 bytes"
}

static void one_number(void) {
    cl_int step = 1;
    upload(a, &step, sizeof step);
    EXPECT(step == 1);
    if (fixed) clFinish(a);
    step = 2; // <- one_number: host-access-in-flight "writes"
    clFinish(a);
}

static void total(void) {
    cl_int *result = new_shared(sizeof *result);
    cl_kernel k = kernel_of("kernel void k(global int *total) { atomic_inc(total); }");
    clSetKernelArgSVMPointer(k, 0, result);
    launch(a, k, COUNT);
    if (fixed) clFinish(a);
    EXPECT(*result == COUNT); // <- total: host-access-in-flight
}

// With AVX-512 this memset is one store under a mask.
static void short_memset(void) {
    volatile size_t bytes = 24;
    download(a, target, bytes, NULL);
    if (fixed) clFinish(a);
    memset(target, 1, bytes); // <- short_memset: host-access-in-flight "writes"
}

static void vector_inside(void) {
    download(a, target, 32, NULL);
    if (fixed) clFinish(a);
    EXPECT(_mm_cvtsi128_si32(*(volatile __m128i_u *)target) == 7); // <- vector_inside: host-access-in-flight "reads"
}

// The copy is larger than the download, and takes no byte by chance.
static void copied_with_its_neighbours(void) {
    volatile size_t bytes = 48;
    download(a, target + 1, 4, NULL);
    if (fixed) clFinish(a);
    memcpy(source, target, bytes); // <- copied_with_its_neighbours: host-access-in-flight "reads"
}

static void read_of_what_the_device_wrote(void) {
    cl_int *coarse = clSVMAlloc(context, 0, 64, 0);
    clEnqueueSVMMemFill(a, coarse, &(cl_int){7}, sizeof *coarse, 64, 0, NULL, NULL);
    clFinish(a);
    if (fixed) clEnqueueSVMMap(a, CL_TRUE, CL_MAP_READ, coarse, 64, 0, NULL, NULL);
    EXPECT(coarse[0] == 7); // <- read_of_what_the_device_wrote: wrong-side-pointer "reads"
}

int main(int argc, char **argv) {
    set_up(argc, argv);
    CASE(last_element), CASE(one_number), CASE(total), CASE(short_memset), CASE(read_of_what_the_device_wrote);
    CASE(vector_inside), CASE(copied_with_its_neighbours);
    return 64;
}
