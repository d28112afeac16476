/* What the door must show and must not change. These cases have no twin. */
#include "runtime.h"
#include <dlfcn.h>

void roctxMarkA(const char *), roctxRangeStop(unsigned long);
int roctxRangePushA(const char *), roctxRangePop(void);
unsigned long roctxRangeStartA(const char *);
hipError_t hipFutureFunction(int *answer);

CASE(timeline) {
    hipModule_t module;
    hipFunction_t function;
    unsigned long all = roctxRangeStartA("all");
    EXPECT(roctxRangePushA("step") == 0);
    OK(MOVE(a, pinned, BYTES, one));
    OK(FILL(a, one));
    OK(hipModuleLoadData(&module, CODE));
    OK(hipModuleGetFunction(&function, module, "_Z4copyPjPKjj"));
    OK(hipModuleLaunchKernel(function, N / 256, 1, 1, 256, 1, 1, 0, one, (void *[]){&b, &a, &(unsigned){N}}, NULL));
    OK(hipStreamSynchronize(one));
    roctxMarkA("done");
    EXPECT(roctxRangePop() == 0);
    roctxRangeStop(all);
    OK(hipMemcpy(pageable, b, BYTES, hipMemcpyDeviceToHost));
    EXPECT(pageable[N - 1] == 7);
}

CASE(last_error) {
    LAUNCH(fill, 2048, one, &a, &(unsigned){7}, &(unsigned){N});
    printf("%d", hipPeekAtLastError());
    printf(" %d", hipGetLastError());
    printf(" %d", hipGetLastError());
    hipSetDevice(99);
    FILL(a, one);
    hipStreamSynchronize(one);
    printf(" %d\n", hipGetLastError());
}

CASE(last_error_of_a_launch) {
    FILL(a, one);
    printf("%d\n", hipGetLastError());
}

CASE(lookups) {
    int answer = 0;
    typeof(&hipMemset) set;
    OK(hipFutureFunction(&answer));
    OK(hipGetProcAddress("hipMemset", (void **)&set, 700, 0, NULL));
    OK(set(a, 1, 12));
    printf("%d %d\n", answer, dlsym(RTLD_DEFAULT, "hipMemcpyBatchAsync") != NULL);
}
