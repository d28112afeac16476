// A UR adapter with one platform, "Mock", and no device. It fills only entries that both releases share.
// With LONG_TABLE it is an adapter of a release that has one more function in its platform table.
#include <stdbool.h>
#include <string.h>
#include <ur_api.h>

// Every handle starts with the address of the loader's tables for this adapter.
static struct { void *tables; } adapter, platform;

static ur_result_t answer(const void *value, size_t length, size_t room, void *place, size_t *size) {
    if (size) *size = length;
    if (place && room < length) return UR_RESULT_ERROR_INVALID_SIZE;
    if (place) memcpy(place, value, length);
    return UR_RESULT_SUCCESS;
}

static ur_result_t list(void *only, uint32_t room, void **places, uint32_t *count) {
    if (count) *count = only != NULL;
    if (places && room && only) *places = only;
    return UR_RESULT_SUCCESS;
}

static const ur_backend_t backend = UR_BACKEND_NATIVE_CPU;

static ur_result_t succeed(void) { return UR_RESULT_SUCCESS; }
static ur_result_t adapters(uint32_t room, void **places, uint32_t *count) { return list(&adapter, room, places, count); }

static ur_result_t platforms(void *of, uint32_t room, void **places, uint32_t *count) {
    return of == &adapter ? list(&platform, room, places, count) : UR_RESULT_ERROR_INVALID_ARGUMENT;
}

static ur_result_t devices(void *of, ur_device_type_t type, uint32_t room, void **places, uint32_t *count) {
    return of == &platform ? list(NULL, room, places, count) : UR_RESULT_ERROR_INVALID_PLATFORM;
}

static ur_result_t adapter_info(void *of, ur_adapter_info_t name, size_t room, void *place, size_t *size) {
    return answer(&backend, sizeof backend, room, place, size);
}

static ur_result_t platform_info(void *of, ur_platform_info_t name, size_t room, void *place, size_t *size) {
    if (name == UR_PLATFORM_INFO_BACKEND) return answer(&backend, sizeof backend, room, place, size);
    return answer("Mock", sizeof "Mock", room, place, size);
}

static ur_result_t last_error(void *of, const char **message, int32_t *code) {
    *message = "the mock has no native platform";
    *code = 77;
    return UR_RESULT_SUCCESS;
}

static ur_result_t fail(void) { return UR_RESULT_ERROR_ADAPTER_SPECIFIC; }

ur_result_t urGetAdapterProcAddrTable(ur_api_version_t version, void **table) {
    void *const functions[] = {adapters, succeed, succeed, last_error, adapter_info, succeed, succeed};
    adapter.tables = platform.tables = table;
    memcpy(table, functions, sizeof functions);
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetPlatformProcAddrTable(ur_api_version_t version, void **table) {
    table[0] = platforms;
    table[1] = platform_info;
    table[2] = fail;
#ifdef LONG_TABLE
    table[6] = succeed;
#endif
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetDeviceProcAddrTable(ur_api_version_t version, void **table) {
    table[0] = devices;
    return UR_RESULT_SUCCESS;
}
