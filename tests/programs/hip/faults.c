/* A case of each HIP rule, and correct programs that look like them. */
#include "../crash/out_of_reach.h"
#include "runtime.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

CASE(free_inside) {
    OK(hipFree(a + (fixed ? 0 : 4))); // <- free_inside: invalid-argument "16 bytes into"
}

CASE(block_too_large) {
    OK(LAUNCH(fill, fixed ? 1024 : 2048, one, &a, &(unsigned){7}, &(unsigned){N})); // <- block_too_large: invalid-launch "2048 threads"
}

CASE(copy_past_the_end) {
    OK(MOVE(a + !fixed, pinned, BYTES, one)); // <- copy_past_the_end: out-of-bounds "4..4100"
}

CASE(one_row_too_many) {
    OK(hipMemset2DAsync(a, 256, 0, 128, fixed ? 16 : 17, one)); // <- one_row_too_many: out-of-bounds
}

CASE(kernel_gets_freed_memory) {
    if (!fixed) OK(hipFree(a));
    OK(FILL_SOME(a, 0, one)); // <- kernel_gets_freed_memory: use-after-release "argument 0"
}

CASE(destroyed_stream) {
    OK(hipStreamDestroy(one));
    OK(hipMemsetAsync(a, 0, BYTES, fixed ? two : one)); // <- destroyed_stream: use-after-release "stream"
}

CASE(freed_twice) {
    OK(hipFree(a));
    OK(hipFree(fixed ? b : a)); // <- freed_twice: double-release
}

CASE(allocations_in_a_loop) {
    for (int step = 0; step < 200; step++) {
        OK(ALLOCATE(c, BYTES)); // <- allocations_in_a_loop: leak
        if (fixed) OK(hipFree(c));
    }
}

CASE(scratch_of_each_step_kept) {
    unsigned *kept[100];
    int count = 0;
    for (int step = 0; step < 100; step++) {
        OK(ALLOCATE(kept[count++], 16 * BYTES)); // <- scratch_of_each_step_kept: memory-growth
        OK(FILL(kept[count - 1], one));
        if (fixed) OK(hipFree(kept[--count]));
    }
    while (count) OK(hipFree(kept[--count]));
}

CASE(memory_of_another_device) {
    OK(hipSetDevice(1));
    if (fixed) OK(hipDeviceEnablePeerAccess(0, 0));
    OK(FILL(a, NULL)); // <- memory_of_another_device: wrong-context "of device 0, but runs on device 1"
}

CASE(kernels_on_two_streams) {
    OK(FILL(a, one)); // <- kernels_on_two_streams: unordered-access
    if (fixed) order(one, two);
    OK(COPY(b, a, two)); // <- kernels_on_two_streams: unordered-access "copy"
}

CASE(null_stream_skips_a_non_blocking_one) {
    if (fixed) OK(hipStreamCreate(&one));
    OK(hipMemsetAsync(a, 1, BYTES, one));
    OK(hipMemcpy(pageable, a, BYTES, hipMemcpyDeviceToHost)); // <- null_stream_skips_a_non_blocking_one: unordered-access
}

CASE(per_thread_stream) {
    OK(hipMemsetAsync_spt(a, 1, BYTES, NULL));
    if (fixed) OK(hipStreamSynchronize_spt(NULL));
    OK(MOVE(b, a, BYTES, one)); // <- per_thread_stream: unordered-access "per-thread stream"
}

CASE(pinned_source_changed) {
    OK(MOVE(a, pinned, BYTES, one)); // <- pinned_source_changed: host-buffer-changed
    if (fixed) OK(hipStreamSynchronize(one));
    pinned[5] = 1;
    OK(hipStreamSynchronize(one));
}

CASE(download_is_read_early) {
    OK(FILL(a, one));
    OK(MOVE(pinned, a, BYTES, one));
    OK(hipStreamSynchronize(fixed ? one : two));
    EXPECT(pinned[N / 3] == 7); // <- download_is_read_early: host-access-in-flight
    OK(hipStreamSynchronize(one));
}

CASE(freed_on_another_stream) {
    OK(hipMallocAsync((void **)&c, BYTES, one));
    OK(FILL(c, one));
    if (fixed) order(one, two);
    OK(hipFreeAsync(c, two)); // <- freed_on_another_stream: freed-while-in-use
}

CASE(used_before_allocation) {
    OK(hipMallocAsync((void **)&c, BYTES, one));
    if (fixed) order(one, two);
    OK(hipMemsetAsync(c, 0, BYTES, two)); // <- used_before_allocation: use-before-alloc
}

CASE(kernel_writes_past_the_end) {
    OK(ALLOCATE(c, fixed ? BYTES : BYTES - 8));
    OK(FILL(c, one)); // <- kernel_writes_past_the_end: kernel-overrun
    OK(hipStreamSynchronize(one));
}

CASE(download_of_unwritten_bytes) {
    OK(ALLOCATE(c, BYTES));
    OK(hipMemset(c, 0, fixed ? BYTES : BYTES / 2));
    OK(hipMemcpy(pageable, c, BYTES, hipMemcpyDeviceToHost)); // <- download_of_unwritten_bytes: uninitialised-read
}

static void *open_gate(void *unused) { return sleep(fixed ? 0 : 5), pinned[0] = 1, NULL; }

CASE(hang_on_a_value) {
    pthread_t thread;
    OK(hipStreamWaitValue32(one, pinned, 1, hipStreamWaitValueGte, -1));
    pthread_create(&thread, NULL, open_gate, NULL);
    OK(hipStreamSynchronize(one)); // <- hang_on_a_value: hang
    pthread_join(thread, NULL);
}

CASE(call_in_forked_child) {
    if (fork() == 0) {
        if (!fixed) OK(hipMemset(a, 0, BYTES)); // <- call_in_forked_child: use-after-fork
        _exit(0);
    }
    wait(NULL);
}

CASE(code_for_another_gpu) {
    hipModule_t module;
    OK(hipModuleLoadData(&module, fixed ? CODE : "neither PTX nor a binary")); // <- code_for_another_gpu: build-failed
}

CASE(no_such_device) {
    OK(hipSetDevice(fixed ? 0 : 99)); // <- no_such_device: call-failed "hipErrorInvalidDevice"
}

CASE(kernel_faults) {
    OK(fixed ? FILL(a, one) : LAUNCH(fault, 256, one, NULL));
    OK(hipStreamSynchronize(one)); // <- kernel_faults: device-fault "kernel `fault`"
}

CASE(host_crashes) {
    unsigned *volatile result = fixed ? pageable : NULL;
    OK(FILL(a, one));
    *result = 1; // <- host_crashes: crash "a null pointer"
}

CASE(host_reads_device_memory) {
    OK(ALLOCATE(c, 3 * PAGE));
    OK(hipMemset(c, 0, 3 * PAGE));
    if (fixed) OK(hipMemcpy(pageable, c, 4, hipMemcpyDeviceToHost));
    else pageable[0] = *out_of_reach(c); // <- host_reads_device_memory: wrong-side-pointer "the host reads"
}

CASE(wait_during_a_capture) {
    hipGraph_t graph;
    OK(hipStreamBeginCapture(one, hipStreamCaptureModeGlobal));
    OK(hipMemsetAsync(a, 0, BYTES, one));
    if (!fixed) OK(hipStreamSynchronize(one)); // <- wait_during_a_capture: illegal-in-capture
    OK(hipStreamEndCapture(one, &graph));
}

CASE(graph_outlives_its_memory) {
    hipGraph_t graph;
    hipGraphExec_t runnable;
    OK(hipStreamBeginCapture(one, hipStreamCaptureModeGlobal));
    OK(MOVE(b, a, BYTES, one));
    OK(hipStreamEndCapture(one, &graph));
    OK(hipGraphInstantiateWithFlags(&runnable, graph, 0));
    OK(hipFree(fixed ? c : a));
    OK(hipGraphLaunch(runnable, one)); // <- graph_outlives_its_memory: stale-graph-pointer
    OK(hipDeviceSynchronize());
}

/* Unlike CUDA's, an upload from pageable memory has ended when its call returns. */
CASE(pageable_upload_is_synchronous) {
    OK(MOVE(a, pageable, BYTES, one));
    pageable[0] = 1;
    OK(COPY(b, a, two)); // <- pageable_upload_is_synchronous: none
}

CASE(free_waits_for_the_device) {
    OK(FILL(a, one));
    OK(hipFree(c));
    OK(COPY(b, a, two)); // <- free_waits_for_the_device: none
}

CASE(halves_on_two_streams) {
    OK(FILL_SOME(a, N / 2, one));
    OK(FILL_SOME(a + N / 2, N / 2, two)); // <- halves_on_two_streams: none
}
