/* Fails in ways that the driver explains in its log, in a compiler's log, or not at all. */
#include "start.h"

static char BROKEN[] = ".version 7.0\n\nsyntax_error";

int main(void) {
    CUmodule module;
    CUlinkState link;
    CUdeviceptr memory;
    start();
    printf("%d\n", cuModuleLoadData(&module, "no image"));
    printf("%d\n", cuModuleLoadData(&module, BROKEN));

    char log[200] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {log, (void *)sizeof log};
    CUresult status = cuModuleLoadDataEx(&module, BROKEN, 2, options, values);
    printf("%d %zu %s\n", status, (size_t)values[1], log);

    check(cuLinkCreate(0, NULL, NULL, &link));
    printf("%d\n", cuLinkAddData(link, CU_JIT_INPUT_PTX, BROKEN, sizeof BROKEN, "broken", 0, NULL, NULL));
    check(cuLinkDestroy(link));
    printf("%d\n", cuMemAlloc(&memory, (size_t)1 << 60));
}
