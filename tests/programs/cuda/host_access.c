/* The host touches pinned and managed memory that a command is using. */
#include "driver.h"
#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

static unsigned *new_managed(size_t bytes) {
    CUdeviceptr address;
    OK(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
    return memset((void *)address, 0, bytes);
}

CASE(download_is_read_early) {
    OK(FILL(a, one));
    OK(cuMemcpyDtoHAsync(pinned, a, BYTES, one));
    OK(cuStreamSynchronize(fixed ? one : two));
    EXPECT(pinned[N / 3] == 7); // <- download_is_read_early: host-access-in-flight "pinned allocation #1"
    OK(cuStreamSynchronize(one));
}

CASE(source_is_written_early) {
    OK(cuMemcpyHtoDAsync(a, pinned, BYTES, one));
    OK(cuEventRecord(event, one));
    EXPECT(pinned[5] == 0);
    if (fixed) OK(cuEventSynchronize(event));
    pinned[5] = 0; // <- source_is_written_early: host-access-in-flight "writes at offset 20"
    OK(cuStreamSynchronize(one));
}

CASE(managed_result_is_read_early) {
    unsigned *result = new_managed(BYTES);
    OK(FILL((CUdeviceptr)result, one));
    if (fixed) OK(cuCtxSynchronize());
    EXPECT(result[N / 3] == 7); // <- managed_result_is_read_early: host-access-in-flight "kernel `fill`"
    OK(cuStreamSynchronize(one));
}

CASE(managed_input_is_written_early) {
    unsigned *input = new_managed(BYTES);
    OK(ADD(a, (CUdeviceptr)input, b, one));
    EXPECT(input[9] == 0);
    if (fixed) OK(cuStreamSynchronize(one));
    input[9] = 1; // <- managed_input_is_written_early: host-access-in-flight "managed allocation #1"
    OK(cuStreamSynchronize(one));
}

/* The host works in one half of an allocation, while a kernel and a copy work in the other. */
CASE(other_half) { // <- other_half: none
    unsigned *managed = new_managed(2 * BYTES);
    OK(FILL((CUdeviceptr)managed, one));
    OK(cuMemcpyDtoHAsync(pinned, (CUdeviceptr)managed, BYTES / 2, one));
    for (int i = 0; i < N / 2; i++) managed[N + i] = pinned[N / 2 + i] += 1;
    EXPECT(read(open("/dev/zero", O_RDONLY), pinned + N - 8, 32) == 32);
    OK(cuStreamSynchronize(one));
    EXPECT(pinned[0] == 7 && managed[N] == 1);
}

static void CUDA_CB produce(void *array) { memset(array, 1, BYTES); }

static atomic_uint consumed;

static void CUDA_CB consume(void *array) { consumed = ((unsigned *)array)[N / 2]; }

/* Host functions fill a copy's source before it, and read another's target after it. */
CASE(host_functions) { // <- host_functions: none
    OK(cuLaunchHostFunc(one, produce, pinned));
    OK(cuMemcpyHtoDAsync(a, pinned, BYTES, one));
    OK(cuMemcpyDtoHAsync(pinned, a, BYTES, one));
    OK(cuLaunchHostFunc(one, consume, pinned));
    while (!consumed) usleep(100);
    EXPECT(consumed == 0x01010101 && pinned[0] == consumed);
    OK(cuStreamSynchronize(one));
}

/* After a download, a kernel sets a flag in pinned memory, which the host polls. */
CASE(polled_flag) { // <- polled_flag: none
    volatile unsigned *flag;
    OK(cuMemAllocHost((void **)&flag, sizeof *flag));
    *flag = 0;
    OK(cuMemcpyDtoHAsync(pinned, a, BYTES, one));
    OK(LAUNCH("fill", one, &flag, &(unsigned){1}, &(unsigned){1}));
    while (!*flag) usleep(100);
    EXPECT(pinned[N / 2] == 0);
    OK(cuStreamSynchronize(one));
}

/* The mock gives any kernel of this name the body of the usual `fill`. */
static const char FILL_AND_SIGNAL[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry fill(.param .u64 to, .param .u32 value, .param .u32 count) {\n" PTX_FOR_EACH_INDEX_BELOW_COUNT
    "  ld.param.u64 %a1, [to]; add.u64 %a1, %a1, %a0; ld.param.u32 %r3, [value]; membar.sys; st.u32 [%a1], %r3; ret;\n"
    "}\n";

/* Only a kernel that has the host in its scope can be waited for through a flag in managed memory. */
CASE(managed_flag) {
    volatile unsigned *flag = new_managed(sizeof *flag);
    OK(cuModuleUnload(module));
    OK(cuModuleLoadData(&module, fixed ? FILL_AND_SIGNAL : KERNELS));
    OK(LAUNCH("fill", one, &flag, &(unsigned){1}, &(unsigned){1}));
    while (!*flag) usleep(100); // <- managed_flag: host-access-in-flight
    OK(cuStreamSynchronize(one));
}

/* Other streams use managed memory that is watched for one kernel, and beside it. */
CASE(managed_on_two_streams) { // <- managed_on_two_streams: none
    unsigned *shared = new_managed(BYTES), *small = new_managed(64);
    OK(FILL((CUdeviceptr)shared, one));
    order(one, two);
    OK(ADD(a, (CUdeviceptr)shared, (CUdeviceptr)shared, two));
    small[0] = 1;
    OK(cuMemcpyDtoHAsync(pinned, a, BYTES, two));
    OK(cuStreamSynchronize(two));
    EXPECT(pinned[1] == 14 && shared[1] == 7);
}
