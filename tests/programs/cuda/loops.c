/* Faults in and after a loop of launches. Such launches wait in their thread's backlog, and find their objects in its cache. */
#include "driver.h"
#include <pthread.h>

enum { LAUNCHES = 100 };

static void *enter_context(void *work) {
    OK(cuCtxSetCurrent(context));
    ((void (*)(void))work)();
    return NULL;
}

static void on_another_thread(void (*work)(void)) {
    pthread_t thread;
    pthread_create(&thread, NULL, enter_context, (void *)work);
    pthread_join(thread, NULL);
}

static void fill_after_a_wait(void) {
    OK(FILL(a, one));
    OK(cuStreamSynchronize(one));
    for (int i = 0; i < LAUNCHES; i++) OK(FILL(a, one)); // <- loop_of_another_thread: unordered-access
}

CASE(loop_of_another_thread) {
    on_another_thread(fill_after_a_wait);
    if (fixed) OK(cuStreamSynchronize(one));
    OK(cuMemcpyDtoHAsync(pinned, a, BYTES, two)); // <- loop_of_another_thread: unordered-access
}

CASE(one_launch_amid_a_loop) {
    OK(FILL(b, one));
    OK(cuStreamSynchronize(one));
    for (int i = 0; i < LAUNCHES; i++) {
        if (i == LAUNCHES / 2) OK(FILL(b, one)); // <- one_launch_amid_a_loop: unordered-access
        OK(FILL(a, one));
    }
    if (fixed) order(one, two);
    OK(cuMemcpyDtoHAsync(pinned, b, BYTES, two)); // <- one_launch_amid_a_loop: unordered-access
}

static void set_on_second_stream(void) {
    OK(cuMemsetD32Async(a, 1, N, two)); // <- loop_goes_on_after_another_stream: unordered-access
}

CASE(loop_goes_on_after_another_stream) {
    for (int i = 0; i < LAUNCHES; i++) OK(FILL(a, one));
    OK(cuStreamSynchronize(one));
    on_another_thread(set_on_second_stream);
    if (fixed) order(two, one);
    OK(FILL(a, one)); // <- loop_goes_on_after_another_stream: unordered-access
}

static void fill_on_legacy_stream(void) {
    OK(FILL(a, NULL));
    OK(cuStreamSynchronize(NULL));
    for (int i = 0; i < LAUNCHES; i++) OK(FILL(a, NULL)); // <- legacy_loop_of_another_thread: unordered-access
}

CASE(legacy_loop_of_another_thread) {
    CUstream stream;
    OK(cuStreamCreate(&stream, fixed ? 0 : CU_STREAM_NON_BLOCKING));
    OK(FILL(b, stream));
    on_another_thread(fill_on_legacy_stream);
    OK(FILL(b, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuMemcpyDtoHAsync(pinned, a, BYTES, two)); // <- legacy_loop_of_another_thread: unordered-access
}

CASE(memory_freed_amid_a_loop) {
    for (int i = 0; i <= LAUNCHES; i++) {
        if (i == LAUNCHES) OK(cuMemFree(fixed ? b : a)); // <- memory_freed_amid_a_loop: use-after-release
        OK(LAUNCH("fill", one, &a, &(unsigned){7}, &(unsigned){0})); // <- memory_freed_amid_a_loop: use-after-release
    }
}

CASE(fault_at_the_end_of_a_loop) {
    for (int i = 0; i < LAUNCHES; i++) OK(FILL(a, one));
    OK(LAUNCH(fixed ? "nothing" : "fault", one, NULL)); // <- fault_at_the_end_of_a_loop: device-fault
    OK(cuStreamSynchronize(one)); // <- fault_at_the_end_of_a_loop: device-fault
}
