/* Faults inside kernels that are launched through Level Zero, and correct programs that look like them. */
#include "start.h"
#include <dlfcn.h>

static unsigned *allocated(size_t bytes) {
    unsigned *made = NULL;
    OK(ALLOCATE(context, made, bytes) | CLEAR(one, made, bytes, PLAIN));
    return finish(one), made;
}

static unsigned last_of(unsigned *memory) {
    OK(zeCommandListAppendBarrier(one, PLAIN) | MOVE(one, host, memory, PLAIN));
    return finish(one), host[N - 1];
}

static void run_list(void) { OK(RUN(NULL) | zeCommandQueueSynchronize(queue, UINT64_MAX)); }

static ze_kernel_handle_t reversing(size_t tile_bytes, unsigned waits_below) {
    ze_kernel_handle_t made = kernel("reverse");
    OK(ARGUMENT(made, 0, void *, a) | zeKernelSetArgumentValue(made, 1, tile_bytes, NULL) | ARGUMENT(made, 2, unsigned, waits_below));
    return made;
}

CASE(read_past_the_end) {
    OK(COPY(one, b, a + !fixed, SIGNAL(event))); // <- read_past_the_end: kernel-out-of-bounds "work-item (1023): reads 4 bytes at offset 4096"
    OK(WAIT(event));
}

/* The program never waits, and the finding comes as it exits. */
CASE(nobody_waits) {
    OK(FILL(one, a + !fixed, PLAIN)); // <- nobody_waits: kernel-out-of-bounds "writes 4 bytes at offset 4096"
}

CASE(offset_goes_past_the_end) {
    OK(zeKernelSetGlobalOffsetExp(fill, 64, 0, 0));
    OK(FILL(one, allocated(fixed ? BYTES + 256 : BYTES), PLAIN)); // <- offset_goes_past_the_end: kernel-out-of-bounds "writes 4 bytes"
    finish(one);
}

CASE(heap_pointer) {
    OK(FILL(one, fixed ? host : malloc(BYTES), PLAIN)); // <- heap_pointer: wrong-side-pointer "no memory that the device can reach"
    finish(one);
}

CASE(tile_is_too_small) {
    OK(LAUNCH(one, reversing(fixed ? 256 : 64, 64), PLAIN)); // <- tile_is_too_small: kernel-out-of-bounds "which has 64"
    EXPECT(last_of(a) == 0 && (!fixed || host[0] == 63));
}

CASE(wide_load) {
    ze_kernel_handle_t wide = kernel("wide");
    OK(ARGUMENT(wide, 0, void *, b) | ARGUMENT(wide, 1, void *, a + 1 + fixed));
    OK(LAUNCH(one, wide, PLAIN)); // <- wide_load: misaligned-access
    finish(one);
}

CASE(missing_barrier) {
    OK(LAUNCH(one, reversing(256, fixed ? 64 : 0), PLAIN)); // <- missing_barrier: kernel-race
    finish(one);
}

CASE(half_of_a_group_waits) {
    ze_kernel_handle_t waits = kernel("waits");
    OK(ARGUMENT(waits, 0, void *, a) | ARGUMENT(waits, 1, unsigned, fixed ? 64 : 32));
    OK(LAUNCH(one, waits, PLAIN)); // <- half_of_a_group_waits: divergent-barrier
    finish(one);
}

/* The list is right at its first run, and its pointer to a pointer is to less memory at its second. */
CASE(second_run_of_a_list) {
    ze_kernel_handle_t follow = kernel("follow");
    OK(ARGUMENT(follow, 0, void *, b) | ARGUMENT(follow, 1, void *, host));
    OK(LAUNCH(list, follow, PLAIN)); // <- second_run_of_a_list: kernel-out-of-bounds "which has 2048"
    OK(zeCommandListClose(list));
    *(void **)host = a;
    run_list();
    *(void **)host = allocated(fixed ? BYTES : BYTES / 2);
    run_list();
}

CASE(arguments_in_the_launch) {
    typedef struct { uint32_t x, y, z; } Sizes;
    ze_result_t (*launch)(void *, void *, Sizes, Sizes, void **, void *, void *, uint32_t, void *) =
        dlsym(RTLD_DEFAULT, "zeCommandListAppendLaunchKernelWithArguments");
    void *arguments[] = {&a, &(size_t){fixed ? 256 : 128}, &(unsigned){64}};
    OK(launch(one, kernel("reverse"), (Sizes){N / 64, 1, 1}, (Sizes){64, 1, 1}, arguments, NULL, PLAIN)); // <- arguments_in_the_launch: kernel-out-of-bounds "which has 128"
    EXPECT(last_of(a) == 0 && (!fixed || host[0] == 63));
}

/* Nothing that we add may wait for a list that waits for the host. */
CASE(launches_behind_a_gate) {
    ze_kernel_handle_t reverse = reversing(256, 64);
    OK(zeCommandListAppendWaitOnEvents(one, 1, &event));
    for (int i = 0; i < 40; i++) OK(LAUNCH(one, reverse, PLAIN) | zeCommandListAppendBarrier(one, PLAIN)); // <- launches_behind_a_gate: none
    OK(zeEventHostSignal(event));
    EXPECT(last_of(a) == 0 && host[0] == 63);
}

/* Each run starts with clean shadows, although the second is submitted before the first has ended. */
CASE(list_is_queued_twice_and_written_again) {
    ze_kernel_handle_t reverse = reversing(256, 64);
    for (int round = 0; round < 3; round++) {
        OK(LAUNCH(list, reverse, PLAIN)); // <- list_is_queued_twice_and_written_again: none
        OK(zeCommandListClose(list) | RUN(NULL));
        run_list();
        OK(zeCommandListReset(list));
    }
    EXPECT(last_of(a) == 0 && host[0] == 63);
}
