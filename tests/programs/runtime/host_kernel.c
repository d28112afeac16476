/* A C function as a kernel of the host device, through UR. */
#include "../../../adapters/host/include/offtrace_host.h"
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <ur_api.h>

static void check(ur_result_t status) {
    if (status != UR_RESULT_SUCCESS) {
        fprintf(stderr, "status %d\n", status);
        exit(1);
    }
}

static void scale(const offtrace_host_item *item, void *const *args, void *data) {
    ((int *)args[0])[item->id[0]] = (int)item->id[0] * *(int *)args[1] + *(int *)data;
}

int main(void) {
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    check(urLoaderInit(0, NULL));
    check(urAdapterGet(1, &adapter, NULL));
    check(urPlatformGet(adapter, 1, &platform, NULL));
    check(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    check(urContextCreate(1, &device, NULL, &context));
    check(urQueueCreate(context, device, NULL, &queue));

    int bias = 1, factor = 10, *numbers;
    offtrace_host_kernel kernels[] = {{OFFTRACE_HOST_KERNEL, "scale", scale, &bias, NULL}};
    const uint8_t *binary = (const uint8_t *)kernels;
    size_t length = sizeof kernels, offset = 0, items = 3;
    ur_program_handle_t program;
    ur_kernel_handle_t kernel;
    check(urProgramCreateWithBinary(context, 1, &device, &length, &binary, NULL, &program));
    check(urProgramBuild(context, program, NULL));
    check(urKernelCreate(program, "scale", &kernel));
    check(urUSMSharedAlloc(context, device, NULL, NULL, items * sizeof(int), (void **)&numbers));
    check(urKernelSetArgPointer(kernel, 0, NULL, numbers));
    check(urKernelSetArgValue(kernel, 1, sizeof factor, NULL, &factor));
    check(urEnqueueKernelLaunch(queue, kernel, 1, &offset, &items, NULL, 0, NULL, 0, NULL, NULL));
    check(urQueueFinish(queue));
    printf("%d %d %d\n", numbers[0], numbers[1], numbers[2]);

    check(urUSMFree(context, numbers));
    check(urKernelRelease(kernel));
    check(urProgramRelease(program));
    check(urQueueRelease(queue));
    check(urContextRelease(context));
    check(urAdapterRelease(adapter));
    check(urLoaderTearDown());
}
