/* What the door must show and must not change. These cases have no twin. */
#include "start.h"
#include <dlfcn.h>

/* Commands with no event, a plain event and a timestamp event: once in an immediate list, twice in a regular one. */
CASE(timeline) {
    ze_event_handle_t timed = new_event(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP);
    ze_kernel_timestamp_result_t times;
    for (int round = 0; round < 3; round++) {
        if (round < 2) {
            ze_command_list_handle_t in = round ? list : one;
            OK(FILL(in, a, SIGNAL(event)));
            OK(COPY(in, b, a, timed, 1, &event));
            OK(MOVE(in, host, b, AFTER(1, timed)));
        }
        if (round == 1) OK(zeCommandListClose(list));
        if (round) OK(RUN(NULL) | zeCommandQueueSynchronize(queue, UINT64_MAX));
        else finish(one);
        OK(zeEventQueryKernelTimestamp(timed, &times) | zeEventHostReset(event) | zeEventHostReset(timed));
        EXPECT(host[N - 1] == 7);
    }
}

CASE(lookups) {
    int answer = 0, (*future)(int *);
    uint64_t times[2];
    typeof(&zeDeviceGetGlobalTimestamps) known;
    OK(zeDriverGetExtensionFunctionAddress(driver, "zeDeviceGetGlobalTimestamps", (void **)&known) || known(device, times, times + 1));
    OK(zeDriverGetExtensionFunctionAddress(driver, "zexFuture", (void **)&future) || future(&answer));
    printf("%d %d %d\n", answer, !!dlsym(RTLD_DEFAULT, "zeInitDrivers"), !!dlsym(RTLD_DEFAULT, "zeCommandListIsImmediate"));
}
