/* Stream capture and graphs. */
#include "driver.h"

static CUgraph graph;
static CUgraphExec exec;

static void begin(CUstream stream) { OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); }

static void end(CUstream stream) {
    OK(cuStreamEndCapture(stream, &graph));
    if (graph) OK(cuGraphInstantiate(&exec, graph, 0));
}

CASE(allocation_in_capture) {
    CUdeviceptr memory;
    OK(cuStreamBeginCapture(one, fixed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_GLOBAL)); // <- allocation_in_capture: illegal-in-capture
    OK(cuMemAlloc(&memory, BYTES)); // <- allocation_in_capture: illegal-in-capture
    OK(FILL(a, one));
    end(one);
}

CASE(wait_in_capture) {
    begin(one);
    OK(FILL(a, one));
    if (!fixed) OK(cuStreamSynchronize(one)); // <- wait_in_capture: illegal-in-capture
    end(one);
}

CASE(legacy_stream_in_capture) {
    CUstream stream;
    OK(cuStreamCreate(&stream, fixed ? CU_STREAM_NON_BLOCKING : 0));
    begin(stream);
    OK(cuMemsetD32Async(b, 0, N, NULL)); // <- legacy_stream_in_capture: illegal-in-capture
    end(stream);
}

CASE(captured_memory_freed) {
    begin(one);
    OK(cuMemcpyDtoDAsync(b, a, BYTES, one)); // <- captured_memory_freed: stale-graph-pointer
    end(one);
    OK(cuGraphLaunch(exec, one));
    OK(cuStreamSynchronize(one));
    OK(cuMemFree(fixed ? c : a)); // <- captured_memory_freed: stale-graph-pointer
    OK(cuGraphLaunch(exec, one)); // <- captured_memory_freed: stale-graph-pointer
}

CASE(kernel_argument_freed) {
    begin(one);
    order(one, two);
    OK(FILL(a, two)); // <- kernel_argument_freed: stale-graph-pointer
    order(two, one);
    end(one);
    OK(cuGraphDestroy(graph));
    OK(cuMemFree(fixed ? c : a)); // <- kernel_argument_freed: stale-graph-pointer
    OK(cuGraphLaunch(exec, one)); // <- kernel_argument_freed: stale-graph-pointer
}

CASE(node_argument_freed) {
    CUgraphNode node;
    void *args[] = {&a, &(unsigned){7}, &(unsigned){N}};
    CUDA_KERNEL_NODE_PARAMS launch = {kernel("fill"), 4, 1, 1, 256, 1, 1, 0, args};
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddKernelNode(&node, graph, NULL, 0, &launch)); // <- node_argument_freed: stale-graph-pointer
    OK(cuGraphInstantiate(&exec, graph, 0));
    OK(cuMemFree(fixed ? c : a));
    OK(cuGraphLaunch(exec, one)); // <- node_argument_freed: stale-graph-pointer
}

CASE(graph_races_with_copy) {
    begin(one);
    OK(cuMemsetD32Async(a, 1, N, one));
    end(one);
    OK(cuGraphLaunch(exec, one)); // <- graph_races_with_copy: unordered-access
    if (fixed) order(one, two);
    OK(cuMemcpyDtoHAsync(pinned, a, BYTES, two)); // <- graph_races_with_copy: unordered-access
    OK(cuCtxSynchronize());
}

CASE(updated_graph_forgets_old_memory) { // <- updated_graph_forgets_old_memory: none
    begin(one);
    OK(FILL(a, one));
    end(one);
    begin(one);
    OK(FILL(b, one));
    OK(cuStreamEndCapture(one, &graph));
    OK(cuGraphExecUpdate(exec, graph, &(CUgraphExecUpdateResultInfo){0}));
    OK(cuMemFree(a));
    OK(cuGraphLaunch(exec, one));
}

CASE(captured_work_does_not_run) { // <- captured_work_does_not_run: none
    OK(cuMemsetD32Async(a, 1, N, two));
    begin(one);
    OK(cuMemcpyHtoDAsync(a, pinned, BYTES, one));
    end(one);
    pinned[0] = 5;
    OK(cuCtxSynchronize());
}

CASE(launches_of_one_graph_are_ordered) { // <- launches_of_one_graph_are_ordered: none
    begin(one);
    OK(cuMemsetD32Async(a, 1, N, one));
    end(one);
    OK(cuGraphLaunch(exec, one));
    OK(cuGraphLaunch(exec, two));
}

CASE(graph_owns_its_memory) { // <- graph_owns_its_memory: none
    CUdeviceptr scratch;
    begin(one);
    OK(cuMemAllocAsync(&scratch, BYTES, one));
    OK(FILL(scratch, one));
    OK(cuMemFreeAsync(scratch, one));
    end(one);
    OK(cuGraphLaunch(exec, one));
    OK(cuGraphLaunch(exec, one));
}
