// Stream capture and graphs, through the runtime API.
#include "runtime.cuh"

static cudaGraph_t graph;
static cudaGraphExec_t exec;

CASE(allocation_in_capture) {
    float *scratch;
    if (fixed) OK(cudaMalloc(&scratch, BYTES));
    OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal)); // <- allocation_in_capture: illegal-in-capture
    if (!fixed) OK(cudaMalloc(&scratch, BYTES)); // <- allocation_in_capture: illegal-in-capture
    fill<<<BLOCKS, 256, 0, one>>>(a, 1, N);
    OK(cudaStreamEndCapture(one, &graph));
}

CASE(captured_memory_freed) {
    OK(cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal));
    twice<<<BLOCKS, 256, 0, one>>>(a, b); // <- captured_memory_freed: stale-graph-pointer
    OK(cudaStreamEndCapture(one, &graph));
    OK(cudaGraphInstantiate(&exec, graph));
    if (!fixed) OK(cudaFree(a)); // <- captured_memory_freed: stale-graph-pointer
    OK(cudaGraphLaunch(exec, one)); // <- captured_memory_freed: stale-graph-pointer
    OK(cudaStreamSynchronize(one));
}
