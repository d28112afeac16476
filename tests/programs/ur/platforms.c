// Prints each platform's name and its number of devices. Then, by its argument:
// `native` asks for each one's native handle, `late` makes a call after the loader's teardown, and
// `configured` has asked the loader for validation, and passes a null handle.
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <ur_api.h>

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    ur_loader_config_handle_t config = NULL;
    if (!strcmp(mode, "configured")) {
        if (urLoaderConfigCreate(&config) || urLoaderConfigEnableLayer(config, "UR_LAYER_FULL_VALIDATION")) return 1;
        if (urLoaderConfigEnableLayer(config, "UR_LAYER_NONSENSE") != UR_RESULT_ERROR_LAYER_NOT_PRESENT) return 1;
    }
    ur_adapter_handle_t adapters[8];
    uint32_t count = 0;
    if (urLoaderInit(0, config) || urAdapterGet(0, NULL, &count) || (count && urAdapterGet(count, adapters, NULL))) return 1;
    for (uint32_t a = 0; a < count; a++) {
        ur_platform_handle_t platforms[8];
        uint32_t found = 0;
        if (urPlatformGet(adapters[a], 8, platforms, &found)) continue;
        for (uint32_t p = 0; p < found; p++) {
            char name[256];
            uint32_t devices = 0;
            ur_native_handle_t native;
            if (urPlatformGetInfo(platforms[p], UR_PLATFORM_INFO_NAME, sizeof name, name, NULL)) return 1;
            urDeviceGetSelected(platforms[p], UR_DEVICE_TYPE_ALL, 0, NULL, &devices);
            printf("%s: %u\n", name, devices);
            if (!strcmp(mode, "native")) urPlatformGetNativeHandle(platforms[p], &native);
        }
    }
    if (config && (urQueueFinish(NULL) != UR_RESULT_ERROR_INVALID_NULL_HANDLE || urLoaderConfigRelease(config))) return 1;
    if (urLoaderTearDown()) return 1;
    if (!strcmp(mode, "late")) urAdapterGet(0, NULL, &count);
}

/* The sections in which SYCL's compiler would put the kernels for these targets. */
#ifdef TARGET_0
__attribute__((used, section("__CLANG_OFFLOAD_BUNDLE__sycl-" TARGET_0))) static const char first_kernels[1];
#endif
#ifdef TARGET_1
__attribute__((used, section("__CLANG_OFFLOAD_BUNDLE__sycl-" TARGET_1))) static const char second_kernels[1];
#endif
