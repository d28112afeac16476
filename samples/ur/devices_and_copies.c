// A C program on the Unified Runtime: it lists the devices, and moves some numbers through each.
//
//     cc -g devices_and_copies.c -I ONEAPI/include -L ONEAPI/lib -lur_loader -o devices_and_copies
//     offtrace run -- ./devices_and_copies
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ur_api.h>

enum { MOST = 16, COUNT = 1024 };

static void check(ur_result_t result, const char *what) {
    if (result != UR_RESULT_SUCCESS) {
        fprintf(stderr, "cannot %s: UR result %d\n", what, result);
        exit(1);
    }
}

static void round_trip(ur_device_handle_t device) {
    char name[256];
    int in[COUNT], out[COUNT];
    for (int i = 0; i < COUNT; i++) in[i] = i * i;
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    ur_mem_handle_t buffer;
    ur_event_handle_t written;
    check(urDeviceGetInfo(device, UR_DEVICE_INFO_NAME, sizeof name, name, NULL), "name the device");
    check(urContextCreate(1, &device, NULL, &context), "make a context");
    check(urQueueCreate(context, device, NULL, &queue), "make a queue");
    check(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE, sizeof in, NULL, &buffer), "make a buffer");

    check(urEnqueueMemBufferWrite(queue, buffer, false, 0, sizeof in, in, 0, NULL, &written), "write");
    check(urEnqueueMemBufferRead(queue, buffer, true, 0, sizeof out, out, 1, &written, NULL), "read");
    printf("%s: %s\n", name, memcmp(in, out, sizeof in) == 0 ? "ok" : "wrong");

    check(urEventRelease(written), "release the event");
    check(urMemRelease(buffer), "release the buffer");
    check(urQueueRelease(queue), "release the queue");
    check(urContextRelease(context), "release the context");
}

int main(void) {
    ur_adapter_handle_t adapters[MOST];
    uint32_t adapter_count;
    check(urLoaderInit(0, NULL), "start the loader");
    check(urAdapterGet(MOST, adapters, &adapter_count), "list the adapters");
    for (uint32_t a = 0; a < adapter_count; a++) {
        ur_platform_handle_t platforms[MOST];
        uint32_t platform_count = 0;
        // An adapter whose driver isn't installed fails here.
        urPlatformGet(adapters[a], MOST, platforms, &platform_count);
        for (uint32_t p = 0; p < platform_count && p < MOST; p++) {
            ur_device_handle_t devices[MOST];
            uint32_t device_count = 0;
            urDeviceGet(platforms[p], UR_DEVICE_TYPE_ALL, MOST, devices, &device_count);
            for (uint32_t d = 0; d < device_count && d < MOST; d++) round_trip(devices[d]);
        }
        check(urAdapterRelease(adapters[a]), "release the adapter");
    }
    check(urLoaderTearDown(), "stop the loader");
}
