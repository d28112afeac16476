// Takes CUPTI's records of device work from the moment that it is loaded, and drops them: the least that timing a GPU costs.
#include <cstdlib>
#include <cupti.h>

static void CUPTIAPI lend(uint8_t **buffer, size_t *size, size_t *records) {
  *size = 1 << 20, *records = 0, *buffer = (uint8_t *)aligned_alloc(64, *size);
}

static void CUPTIAPI drop(CUcontext, uint32_t, uint8_t *buffer, size_t, size_t) { free(buffer); }

__attribute__((constructor)) static void start() {
  if (cuptiActivityRegisterCallbacks(lend, drop) || cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) ||
      cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) || cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMSET))
    abort();
}
