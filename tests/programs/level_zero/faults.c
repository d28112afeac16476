/* A case of each Level Zero rule, and correct programs that look like them. */
#include "../crash/out_of_reach.h"
#include "start.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

CASE(list_is_not_closed) {
    OK(CLEAR(list, a, BYTES, PLAIN));
    if (fixed) OK(zeCommandListClose(list));
    OK(RUN(NULL)); // <- list_is_not_closed: invalid-argument "not closed"
}

CASE(list_is_closed) {
    OK(zeCommandListClose(list));
    if (fixed) OK(zeCommandListReset(list));
    OK(CLEAR(list, a, BYTES, PLAIN)); // <- list_is_closed: invalid-argument "is closed"
}

CASE(argument_is_not_set) {
    OK(ARGUMENT(copy, 0, void *, b));
    if (fixed) OK(ARGUMENT(copy, 1, void *, a));
    OK(LAUNCH(one, copy, PLAIN)); // <- argument_is_not_set: invalid-launch "argument 1"
}

CASE(group_too_large) {
    OK(zeKernelSetGroupSize(fill, fixed ? 64 : 4096, 1, 1)); // <- group_too_large: invalid-launch "4096 x 1 x 1"
}

CASE(copy_past_the_end) {
    OK(MOVE(one, a + !fixed, host, PLAIN)); // <- copy_past_the_end: out-of-bounds "4..4100"
}

CASE(copy_past_a_heap_block) {
    OK(MOVE(one, malloc(fixed ? BYTES : BYTES / 2), a, PLAIN)); // <- copy_past_a_heap_block: out-of-bounds "heap block"
    finish(one);
}

CASE(destroyed_event) {
    OK(zeEventDestroy(fixed ? other : event));
    OK(CLEAR(one, a, BYTES, SIGNAL(event))); // <- destroyed_event: use-after-release "event"
}

CASE(freed_twice) {
    OK(zeMemFree(context, a));
    OK(zeMemFree(context, fixed ? b : a)); // <- freed_twice: double-release
}

CASE(allocations_in_a_loop) {
    for (int step = 0; step < 200; step++) {
        OK(ALLOCATE(context, c, BYTES)); // <- allocations_in_a_loop: leak
        if (fixed) OK(zeMemFree(context, c));
    }
}

CASE(scratch_of_each_step_kept) {
    unsigned *kept[100];
    int count = 0;
    for (int step = 0; step < 100; step++) {
        OK(ALLOCATE(context, kept[count++], 16 * BYTES)); // <- scratch_of_each_step_kept: memory-growth
        OK(FILL(one, kept[count - 1], SIGNAL(event)));
        OK(WAIT(event) | zeEventHostReset(event));
        if (fixed) OK(zeMemFree(context, kept[--count]));
    }
    while (count) OK(zeMemFree(context, kept[--count]));
}

CASE(memory_of_another_context) {
    ze_context_handle_t far;
    OK(zeContextCreate(driver, DESCRIBE(context, CONTEXT), &far));
    OK(ALLOCATE(fixed ? context : far, c, BYTES));
    OK(CLEAR(one, c, BYTES, PLAIN)); // <- memory_of_another_context: wrong-context
}

CASE(no_barrier_in_a_list) {
    OK(FILL(list, a, PLAIN));
    if (fixed) OK(zeCommandListAppendBarrier(list, PLAIN));
    OK(MOVE(list, host, a, PLAIN));
    OK(zeCommandListClose(list));
    OK(RUN(fence)); // <- no_barrier_in_a_list: unordered-access "kernel `fill`"
    OK(zeFenceHostSynchronize(fence, UINT64_MAX));
    EXPECT(host[N - 1] == 7);
}

CASE(kernels_on_two_lists) {
    OK(FILL(one, a, SIGNAL(event))); // <- kernels_on_two_lists: unordered-access
    OK(COPY(two, host, a, AFTER(fixed, event))); // <- kernels_on_two_lists: unordered-access
    finish(two);
    EXPECT(host[0] == 7);
}

CASE(list_is_not_in_order) {
    one = immediate(fixed ? IN_ORDER : 0);
    OK(CLEAR(one, a, BYTES, PLAIN));
    OK(MOVE(one, b, a, PLAIN)); // <- list_is_not_in_order: unordered-access
}

CASE(source_changed) {
    OK(MOVE(one, a, host, SIGNAL(event))); // <- source_changed: host-buffer-changed
    if (fixed) OK(WAIT(event));
    host[5] = 1;
    OK(WAIT(event));
}

CASE(download_is_read_early) {
    OK(MOVE(one, host, a, SIGNAL(event)));
    if (fixed) OK(WAIT(event));
    EXPECT(host[N / 3] == 0); // <- download_is_read_early: host-access-in-flight
    OK(WAIT(event));
}

CASE(freed_under_a_kernel) {
    OK(FILL(one, a, SIGNAL(event)));
    if (fixed) OK(WAIT(event));
    OK(zeMemFree(context, a)); // <- freed_under_a_kernel: freed-while-in-use
}

CASE(event_reset_too_early) {
    OK(CLEAR(one, a, BYTES, SIGNAL(event)));
    OK(MOVE(two, b, a, other, 1, &event));
    OK(WAIT(fixed ? other : event));
    OK(zeEventHostReset(event)); // <- event_reset_too_early: freed-while-in-use "may still wait for it"
}

CASE(list_reset_too_early) {
    OK(CLEAR(list, a, BYTES, SIGNAL(event)));
    OK(zeCommandListClose(list) | RUN(NULL));
    if (fixed) OK(WAIT(event));
    OK(zeCommandListReset(list)); // <- list_reset_too_early: freed-while-in-use "may still be running"
}

CASE(list_outlives_its_memory) {
    OK(MOVE(list, b, a, PLAIN));
    OK(zeCommandListClose(list));
    OK(zeMemFree(context, fixed ? c : a));
    OK(RUN(NULL)); // <- list_outlives_its_memory: stale-graph-pointer
}

CASE(kernel_writes_past_the_end) {
    OK(ALLOCATE(context, c, fixed ? BYTES : BYTES - 8));
    OK(FILL(one, c, PLAIN)); // <- kernel_writes_past_the_end: kernel-overrun
    finish(one);
}

CASE(download_of_unwritten_bytes) {
    OK(ALLOCATE(context, c, BYTES));
    OK(CLEAR(one, c, fixed ? BYTES : BYTES / 2, SIGNAL(event)));
    OK(MOVE(one, host, c, AFTER(1, event))); // <- download_of_unwritten_bytes: uninitialised-read
    finish(one);
}

static void *signal_late(void *unused) { return sleep(fixed ? 0 : 5), zeEventHostSignal(event), NULL; }

CASE(event_is_signalled_late) {
    pthread_t thread;
    OK(CLEAR(one, a, BYTES, other, 1, &event));
    pthread_create(&thread, NULL, signal_late, NULL);
    OK(WAIT(other)); // <- event_is_signalled_late: hang
    pthread_join(thread, NULL);
}

CASE(call_in_forked_child) {
    if (fork() == 0) {
        if (!fixed) OK(CLEAR(one, a, BYTES, PLAIN)); // <- call_in_forked_child: use-after-fork
        _exit(0);
    }
    wait(NULL);
}

CASE(module_is_broken) {
    if (!fixed) code[0] ^= 1;
    OK(BUILD(code_size)); // <- module_is_broken: build-failed
}

CASE(no_such_argument) {
    OK(ARGUMENT(fill, fixed ? 1 : 2, unsigned, 7)); // <- no_such_argument: call-failed "INVALID_KERNEL_ARGUMENT_INDEX"
}

CASE(device_is_lost) {
    if (!fixed) setenv("TEST_ZE_LOSE_DEVICE", "1", 1);
    OK(FILL(one, a, SIGNAL(event)));
    OK(WAIT(event)); // <- device_is_lost: device-fault "kernel `fill`"
}

CASE(host_crashes) {
    unsigned *volatile result = fixed ? host : NULL;
    *result = 1; // <- host_crashes: crash "a null pointer"
}

CASE(host_reads_device_memory) {
    OK(ALLOCATE(context, c, 3 * PAGE));
    host[0] = fixed ? 0 : *out_of_reach(c); // <- host_reads_device_memory: wrong-side-pointer "the host reads"
}

CASE(wait_is_appended_before_its_signal) {
    OK(zeCommandListAppendWaitOnEvents(two, 1, &event));
    OK(FILL(one, a, SIGNAL(event)));
    OK(MOVE(two, host, a, PLAIN)); // <- wait_is_appended_before_its_signal: none
    finish(two);
    EXPECT(host[0] == 7);
}

CASE(source_is_written_behind_a_gate) {
    OK(zeCommandListAppendBarrier(one, other, 1, &event));
    OK(MOVE(two, a, host, AFTER(1, other))); // <- source_is_written_behind_a_gate: none
    host[0] = 1;
    OK(zeEventHostSignal(event));
    finish(two);
}

/* Commands start in their list's order, so the wait holds back the copy too. */
CASE(earlier_command_has_waited) {
    OK(FILL(one, a, SIGNAL(event)));
    OK(CLEAR(two, c, BYTES, AFTER(1, event)));
    OK(MOVE(two, b, a, PLAIN)); // <- earlier_command_has_waited: none
}

CASE(list_runs_again_and_again) {
    OK(FILL(list, a, SIGNAL(event)));
    OK(MOVE(list, host, a, AFTER(1, event)));
    OK(zeCommandListAppendBarrier(list, PLAIN) | zeCommandListAppendEventReset(list, event) | zeCommandListClose(list));
    for (int round = 0; round < 3; round++) {
        OK(RUN(fence)); // <- list_runs_again_and_again: none
        while (zeFenceQueryStatus(fence) == ZE_RESULT_NOT_READY) continue;
        OK(zeFenceReset(fence));
    }
    EXPECT(host[0] == 7);
}
