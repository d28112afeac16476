/* Gives SPIR-V to the first device, and prints the adapter's last error. */
#include <stdbool.h>
#include <stdio.h>
#include <ur_api.h>

int main(void) {
    static const uint32_t module[] = {0x07230203, 0x10000, 0, 1, 0};
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_program_handle_t program;
    const char *message;
    int32_t code;
    if (urLoaderInit(0, NULL) || urAdapterGet(1, &adapter, NULL) || urPlatformGet(adapter, 1, &platform, NULL) ||
        urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL) || urContextCreate(1, &device, NULL, &context))
        return 1;
    if (urProgramCreateWithIL(context, module, sizeof module, NULL, &program) != UR_RESULT_ERROR_ADAPTER_SPECIFIC) return 2;
    urAdapterGetLastError(adapter, &message, &code);
    puts(message);
    return urContextRelease(context);
}
