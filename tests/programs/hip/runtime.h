/* What the HIP cases start with: two kernels that are registered as hipcc does it, two streams that don't wait for
 * the null stream, an event, three zeroed buffers, and pinned memory. The code is PTX, for tests/test-hip;
 * with WITH_HIPCC, the program is linked with kernels.cpp instead. */
#define __HIP_PLATFORM_AMD__
#include "../../mock-cuda/kernels.h"
#include "../cuda/cases.h"
#include <hip/hip_runtime_api.h>

enum { N = 1024, BYTES = N * sizeof(unsigned) };

/* fill(unsigned *to, unsigned value, unsigned count), copy(unsigned *to, const unsigned *from, unsigned count), fault() */
static const char CODE[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n"
    ".visible .entry _Z4fillPjjj(.param .u64 to, .param .u32 value, .param .u32 count) {\n" PTX_FOR_EACH_INDEX_BELOW_COUNT
    "  ld.param.u64 %a1, [to]; add.u64 %a1, %a1, %a0; ld.param.u32 %r3, [value]; st.u32 [%a1], %r3; ret;\n}\n"
    ".visible .entry _Z4copyPjPKjj(.param .u64 to, .param .u64 from, .param .u32 count) {\n" PTX_FOR_EACH_INDEX_BELOW_COUNT
    "  ld.param.u64 %a1, [from]; add.u64 %a1, %a1, %a0; ld.u32 %r3, [%a1];\n"
    "  ld.param.u64 %a1, [to]; add.u64 %a1, %a1, %a0; st.u32 [%a1], %r3; ret;\n}\n"
    ".visible .entry fault() { .reg .b64 %a; mov.u64 %a, 0; st.volatile.global.u64 [%a], %a; ret; }\n";

#ifdef WITH_HIPCC
extern char fill __asm__("_Z4fillPjjj"), copy __asm__("_Z4copyPjPKjj"), fault;
#else
static char fill, copy, fault;

int mock_kernel__Z4fillPjjj(void **args) {
    for (unsigned i = 0; i < *(unsigned *)args[2]; i++) (*(unsigned **)args[0])[i] = *(unsigned *)args[1];
    return 0;
}

int mock_kernel__Z4copyPjPKjj(void **args) { return memcpy(*(void **)args[0], *(void **)args[1], *(unsigned *)args[2] * 4), 0; }

void *__hipRegisterFatBinary(const void *wrapper);
void __hipRegisterFunction(void *, const void *, const char *, const char *, unsigned, void *, void *, void *, void *, void *);

__attribute__((constructor)) static void register_kernels(void) {
    void *modules = __hipRegisterFatBinary((const void *[]){NULL, CODE});
    const struct { void *host; const char *name; } all[] = {{&fill, "_Z4fillPjjj"}, {&copy, "_Z4copyPjPKjj"}, {&fault, "fault"}};
    for (int i = 0; i < 3; i++) __hipRegisterFunction(modules, all[i].host, all[i].name, all[i].name, -1, NULL, NULL, NULL, NULL, NULL);
}
#endif

static hipStream_t one, two;
static hipEvent_t event;
static unsigned *a, *b, *c, *pinned;
unsigned pageable[N];

/* Macros, so that the call is on the case's own line. */
#define LAUNCH(kernel, threads, stream, ...) \
    hipLaunchKernel(&kernel, (dim3){N / 256, 1, 1}, (dim3){threads, 1, 1}, (void *[]){__VA_ARGS__}, 0, stream)
#define FILL_SOME(to, count, stream) LAUNCH(fill, 256, stream, &(void *){to}, &(unsigned){7}, &(unsigned){count})
#define FILL(to, stream) FILL_SOME(to, N, stream)
#define COPY(to, from, stream) LAUNCH(copy, 256, stream, &(void *){to}, &(void *){from}, &(unsigned){N})
#define MOVE(to, from, bytes, stream) hipMemcpyAsync(to, from, bytes, hipMemcpyDefault, stream)
#define ALLOCATE(address, bytes) hipMalloc((void **)&(address), bytes)

/* Makes `later` wait for what `earlier` has so far. */
static inline void order(hipStream_t earlier, hipStream_t later) {
    OK(hipEventRecord(event, earlier));
    OK(hipStreamWaitEvent(later, event, 0));
}

int main(int argc, char **argv) {
    OK(hipStreamCreateWithFlags(&one, hipStreamNonBlocking));
    OK(hipStreamCreateWithFlags(&two, hipStreamNonBlocking));
    OK(hipEventCreate(&event));
    OK(hipHostMalloc((void **)&pinned, BYTES, 0));
    memset(pinned, 0, BYTES);
    unsigned **buffers[] = {&a, &b, &c};
    for (int i = 0; i < 3; i++) {
        OK(ALLOCATE(*buffers[i], BYTES));
        OK(hipMemset(*buffers[i], 0, BYTES));
    }
    return run_case(argc, argv);
}
