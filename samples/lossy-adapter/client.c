// Calls each function of the lossy adapter once, and stops at the first failure.
//
//   cc -g -I $ONEAPI/include client.c -L $ONEAPI/lib -lur_loader -o client
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unified-runtime/ur_api.h>

static void check(ur_result_t status) {
    if (status == UR_RESULT_SUCCESS) return;
    printf("UR status %d\n", status);
    exit(1);
}

int main(void) {
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    ur_mem_handle_t buffer;
    int sent = 42, received = 0;

    check(urLoaderInit(0, NULL));
    check(urAdapterGet(1, &adapter, NULL));
    check(urPlatformGet(adapter, 1, &platform, NULL));
    check(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    check(urContextCreate(1, &device, NULL, &context));
    check(urQueueCreate(context, device, NULL, &queue));
    check(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, sizeof sent, NULL, &buffer));

    check(urEnqueueMemBufferWrite(queue, buffer, true, 0, sizeof sent, &sent, 0, NULL, NULL));
    check(urEnqueueEventsWait(queue, 0, NULL, NULL));
    check(urEnqueueEventsWaitWithBarrier(queue, 0, NULL, NULL));
    check(urQueueFlush(queue));
    check(urEnqueueMemBufferRead(queue, buffer, true, 0, sizeof received, &received, 0, NULL, NULL));
    check(urQueueFinish(queue));
    printf("read %d\n", received);

    check(urMemRelease(buffer));
    check(urQueueRelease(queue));
    check(urContextRelease(context));
    return 0;
}
