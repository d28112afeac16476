/* Pointers that are followed on the wrong side, and a crash that has to do with neither. */
#include "../crash/out_of_reach.h"
#include "driver.h"

CASE(host_reads_device_memory) {
    CUdeviceptr data;
    unsigned first;
    OK(cuMemAlloc(&data, 3 * PAGE)); // <- host_reads_device_memory: wrong-side-pointer
    OK(cuMemsetD32(data, 7, 3 * PAGE / 4));
    if (fixed) OK(cuMemcpyDtoH(&first, data, sizeof first));
    else first = *out_of_reach((void *)data); // <- host_reads_device_memory: wrong-side-pointer "the host reads"
    EXPECT(first == 7);
}

CASE(host_copies_a_global) {
    CUdeviceptr table;
    char copy[64];
    size_t size;
    OK(cuModuleGetGlobal(&table, &size, module, "table"));
    if (fixed) return (void)OK(cuMemcpyDtoH(copy, table, size));
    out_of_reach((void *)(table / PAGE * PAGE));
    memcpy(copy, (void *)table, size); // <- host_copies_a_global: wrong-side-pointer "global variable #1"
}

CASE(kernel_is_given_host_memory) {
    OK(FILL(a, one));
    OK(FILL(fixed ? b : (CUdeviceptr)pageable, one)); // <- kernel_is_given_host_memory: wrong-side-pointer "kernel `fill`"
    OK(FILL(c, one));
    OK(cuStreamSynchronize(one)); // <- kernel_is_given_host_memory: wrong-side-pointer "in argument 0"
}

/* The second kernel faults. The first is given a factor's address, which it never follows. */
CASE(factor_on_the_stack) {
    float factor = 1;
    OK(LAUNCH("fill", one, &(float *){&factor}, &(unsigned){7}, &(unsigned){0}));
    OK(LAUNCH("fault", one, NULL));
    OK(cuStreamSynchronize(one));
}

/* A lambda's captures are one large argument. */
typedef struct {
    double factors[12];
    unsigned *data;
} Closure;

CUresult mock_kernel_closure(void **args, const unsigned grid[3], const unsigned block[3]) {
    return ((Closure *)args[0])->data == (unsigned *)a ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

CASE(closure_holds_host_memory) {
    OK(cuModuleLoadData(&module, ".version 7.0\n.target sm_75\n.address_size 64\n"
                                 ".visible .entry closure(.param .align 8 .b8 captures[104]) {\n"
                                 "  .reg .b64 %a; ld.param.u64 %a, [captures+96]; st.u64 [%a], %a; ret;\n}\n"));
    Closure closure = {{1.5}, fixed ? (unsigned *)a : malloc(BYTES)};
    OK(LAUNCH("closure", one, &closure)); // <- closure_holds_host_memory: wrong-side-pointer "kernel `closure`"
    OK(cuStreamSynchronize(one));
}

/* The kernel never follows the pointer. */
CASE(host_pointer_passed_along) {
    OK(LAUNCH("fill", one, &(void *){pageable}, &(unsigned){7}, &(unsigned){0})); // <- host_pointer_passed_along: none
    OK(cuStreamSynchronize(one));
}

CASE(later_kernel_faults) {
    host_pointer_passed_along();
    if (!fixed) OK(LAUNCH("fault", one, NULL));
    OK(cuStreamSynchronize(one)); // <- later_kernel_faults: device-fault
}

CASE(host_crashes) {
    unsigned *volatile result = fixed ? pageable : NULL;
    OK(FILL(a, one)); // <- host_crashes: crash
    *result = 1;      // <- host_crashes: crash "a null pointer"
}
