/* A pool that tells of its blocks through NVTX's memory annotations. */
#include "../cuda/driver.h"
#include <nvtx3/nvToolsExtMem.h>

static CUdeviceptr pool;
static nvtxMemHeapHandle_t heap;

#define DESCRIBED(type, ...) (&(type){.extCompatID = NVTX_EXT_COMPATID_MEM, .structSize = sizeof(type), __VA_ARGS__})

static void open_pool(void) {
    OK(cuMemAlloc(&pool, 8 * BYTES));
    nvtxMemVirtualRangeDesc_t range = {8 * BYTES, (void *)pool};
    heap = nvtxMemHeapRegister(NULL, DESCRIBED(nvtxMemHeapDesc_t, .usage = NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
        .type = NVTX_MEM_TYPE_VIRTUAL_ADDRESS, .typeSpecificDescSize = sizeof range, .typeSpecificDesc = &range));
}

static nvtxMemRegionHandle_t take(size_t size) {
    nvtxMemVirtualRangeDesc_t range = {size, (void *)pool};
    nvtxMemRegionHandle_t handle = NULL;
    nvtxMemRegionsRegister(NULL, DESCRIBED(nvtxMemRegionsRegisterBatch_t, .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
        .heap = heap, .regionCount = 1, .regionDescElementSize = sizeof range, .regionDescElements = &range,
        .regionHandleElementsOut = &handle));
    return handle;
}

CASE(region_given_out_again) {
    open_pool();
    nvtxMemRegionRef_t region = {.handle = take(BYTES)}; // <- region_given_out_again: freed-while-in-use
    OK(cuMemcpyDtoDAsync(a, pool, BYTES, two));
    nvtxMemRegionsUnregister(NULL, DESCRIBED(nvtxMemRegionsUnregisterBatch_t, .refType = NVTX_MEM_REGION_REF_TYPE_HANDLE,
        .refCount = 1, .refElementSize = sizeof region, .refElements = &region));
    take(BYTES);
    if (fixed) order(two, one);
    OK(FILL(pool, one)); // <- region_given_out_again: freed-while-in-use
    nvtxMemHeapUnregister(NULL, heap);
}

CASE(region_resized) {
    open_pool();
    take(BYTES);
    nvtxMemVirtualRangeDesc_t range = {fixed ? 2 * BYTES : 8, (void *)pool};
    nvtxMemRegionsResize(NULL, DESCRIBED(nvtxMemRegionsResizeBatch_t, .regionType = NVTX_MEM_TYPE_VIRTUAL_ADDRESS,
        .regionDescCount = 1, .regionDescElementSize = sizeof range, .regionDescElements = &range));
    OK(cuMemsetD32Async(pool, 0, N + 1, one)); // <- region_resized: out-of-bounds "(8 bytes)"
}

CASE(heap_reset) {
    open_pool();
    take(BYTES);
    if (!fixed) nvtxMemHeapReset(NULL, heap);   // <- heap_reset: use-after-release
    OK(cuMemcpyDtoDAsync(a, pool, BYTES, one)); // <- heap_reset: use-after-release
}
