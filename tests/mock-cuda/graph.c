/* Stream capture and graphs. A node's handle is its Work. */
#include "mock.h"

static __thread CUstreamCaptureMode thread_mode;

CUresult spoil(CUgraph capture, CUresult status) {
    capture->invalidated = true;
    return fail(status, "The call is not permitted while a stream is capturing");
}

CUresult check_unsafe_call(void) {
    for (Object *object = objects(K_GRAPH); object && thread_mode != CU_STREAM_CAPTURE_MODE_RELAXED; object = object->next) {
        CUgraph graph = (CUgraph)object;
        if (!object->alive || !graph->origin || graph->mode == CU_STREAM_CAPTURE_MODE_RELAXED) continue;
        bool global = graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL && thread_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
        if (global || graph->thread == &thread_mode) return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return CUDA_SUCCESS;
}

CUresult check_implicit_wait(CUstream stream) {
    CUcontext context = stream->object.context;
    for (Object *object = objects(K_STREAM); object && stream == context->legacy; object = object->next) {
        CUstream other = (CUstream)object;
        if (object->alive && object->context == context && other->capture && !(other->flags & CU_STREAM_NON_BLOCKING))
            return spoil(other->capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
    return CUDA_SUCCESS;
}

Work *append(CUgraph graph, const Work *work) {
    Work **place = &graph->first;
    while (*place) place = &(*place)->next;
    *place = memcpy(malloc(sizeof *work), work, sizeof *work);
    (*place)->next = NULL;
    if (work->params) (*place)->params = memcpy(malloc(MAX_PARAM_BYTES), work->params, MAX_PARAM_BYTES);
    return *place;
}

static CUresult destroy_graph(void *graph, Kind kind);

static void empty(CUgraph graph) {
    for (Work *work = graph->first, *next; work; work = next) {
        next = work->next;
        for (unsigned i = 0; i < work->body_count; i++) destroy_graph(work->bodies[i], K_GRAPH);
        free(work->bodies);
        free(work->params);
        free(work);
    }
    graph->first = NULL;
}

static CUresult destroy_graph(void *graph, Kind kind) {
    if (!is_live(graph, kind)) return CUDA_ERROR_INVALID_VALUE;
    empty(graph);
    return destroy(graph, kind);
}

ENTRY(DRIVER, cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode *mode), (mode)) {
    CUstreamCaptureMode old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

/* Captures into `graph`, or into a new graph if that is null. */
static CUresult begin_capture(CUstream handle, CUgraph graph, CUstreamCaptureMode mode) {
    CUstream stream = resolve(handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    if (stream == current_context()->legacy) return fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "The legacy stream can't be captured");
    if (stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    stream->capture = graph ? graph : create(K_GRAPH, sizeof *stream->capture);
    stream->after_count = 0;
    stream->capture->origin = stream;
    stream->capture->mode = mode;
    stream->capture->thread = &thread_mode;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuStreamBeginCapture_v2, (CUstream handle, CUstreamCaptureMode mode), (handle, mode)) {
    return begin_capture(handle, NULL, mode);
}

STREAMED(_ptsz, cuStreamBeginCaptureToGraph,
         (CUstream handle, CUgraph graph, const CUgraphNode *after, const CUgraphEdgeData *edges, size_t count,
          CUstreamCaptureMode mode),
         (handle, graph, after, edges, count, mode)) {
    return is_live(graph, K_GRAPH) ? begin_capture(handle, graph, mode) : CUDA_ERROR_INVALID_VALUE;
}

STREAMED(_ptsz, cuStreamEndCapture, (CUstream handle, CUgraph *result), (handle, result)) {
    CUstream stream = resolve(handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    CUgraph graph = stream->capture;
    if (!graph) return CUDA_ERROR_ILLEGAL_STATE;
    if (graph->origin != stream) return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    for (Object *object = objects(K_STREAM); object; object = object->next)
        if (((CUstream)object)->capture == graph) ((CUstream)object)->capture = NULL;
    graph->origin = NULL;
    *result = graph->invalidated ? NULL : graph;
    if (!graph->invalidated) return CUDA_SUCCESS;
    destroy_graph(graph, K_GRAPH);
    return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

STREAMED(_ptsz, cuStreamIsCapturing, (CUstream handle, CUstreamCaptureStatus *status), (handle, status)) {
    if (!resolve(handle)) return CUDA_ERROR_INVALID_HANDLE;
    CUgraph graph = resolve(handle)->capture;
    *status = !graph ? CU_STREAM_CAPTURE_STATUS_NONE
                     : graph->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuStreamGetCaptureInfo_v2,
         (CUstream handle, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph, const CUgraphNode **after, size_t *count),
         (handle, status, id, graph, after, count)) {
    CUstream stream = resolve(handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    if (id) *id = (size_t)stream->capture;
    if (graph) *graph = stream->capture;
    if (after) *after = stream->after;
    if (count) *count = stream->after_count;
    return cuStreamIsCapturing_body(handle, status);
}

STREAMED(_ptsz, cuStreamUpdateCaptureDependencies, (CUstream handle, CUgraphNode *after, size_t count, unsigned flags),
         (handle, after, count, flags)) {
    CUstream stream = resolve(handle);
    if (!stream || !stream->capture) return CUDA_ERROR_ILLEGAL_STATE;
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES) stream->after_count = 0;
    if (count > 64 - stream->after_count) return CUDA_ERROR_INVALID_VALUE;
    for (size_t i = 0; i < count; i++) stream->after[stream->after_count++] = after[i];
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuGraphCreate, (CUgraph *graph, unsigned flags), (graph, flags)) {
    *graph = create(K_GRAPH, sizeof **graph);
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuGraphAddKernelNode_v2,
      (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, size_t count, const CUDA_KERNEL_NODE_PARAMS *launch),
      (node, graph, after, count, launch)) {
    char buffer[MAX_PARAM_BYTES];
    Work work;
    CUresult status = is_live(graph, K_GRAPH) ? kernel_work(&work, buffer, launch) : CUDA_ERROR_INVALID_VALUE;
    if (!status) *node = (CUgraphNode)append(graph, &work);
    return status;
}

ENTRY(DRIVER, cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count), (graph, nodes, count)) {
    if (!is_live(graph, K_GRAPH)) return CUDA_ERROR_INVALID_VALUE;
    size_t found = 0;
    for (Work *work = graph->first; work && (!nodes || found < *count); work = work->next, found++)
        if (nodes) nodes[found] = (CUgraphNode)work;
    *count = found;
    return CUDA_SUCCESS;
}

/* Adds the work that a launch of `graph` does to `exec`. */
static void flatten(CUgraph exec, CUgraph graph) {
    for (Work *work = graph->first; work; work = work->next) {
        if (!work->bodies) append(exec, work)->node = work;
        if (work->chosen < work->body_count) flatten(exec, work->bodies[work->chosen]);
    }
}

ENTRY(CONTEXT, cuGraphExecUpdate_v2, (CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *result), (exec, graph, result)) {
    if (!is_live(exec, K_EXEC) || !is_live(graph, K_GRAPH)) return CUDA_ERROR_INVALID_VALUE;
    empty((CUgraph)exec);
    flatten((CUgraph)exec, graph);
    if (result) *result = (CUgraphExecUpdateResultInfo){CU_GRAPH_EXEC_UPDATE_SUCCESS};
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuGraphInstantiateWithFlags, (CUgraphExec *exec, CUgraph graph, unsigned long long flags), (exec, graph, flags)) {
    if (!exec || !is_live(graph, K_GRAPH)) return CUDA_ERROR_INVALID_VALUE;
    *exec = create(K_EXEC, sizeof *graph);
    return cuGraphExecUpdate_v2_body(*exec, graph, NULL);
}

ENTRY(CONTEXT, cuGraphExecKernelNodeSetParams_v2, (CUgraphExec exec, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *launch),
      (exec, node, launch)) {
    Work *work = is_live(exec, K_EXEC) ? ((CUgraph)exec)->first : NULL, new;
    while (work && work->node != (Work *)node) work = work->next;
    CUresult status = work && work->kind == LAUNCH ? kernel_work(&new, work->params, launch) : CUDA_ERROR_INVALID_VALUE;
    if (status) return status;
    new.next = work->next, new.node = work->node;
    *work = new;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuGraphLaunch, (CUgraphExec exec, CUstream stream), (exec, stream)) {
    if (!is_live(exec, K_EXEC)) return CUDA_ERROR_INVALID_VALUE;
    CUresult status = submit(stream, NULL);
    for (Work *work = ((CUgraph)exec)->first; work && !status; work = work->next) status = submit(stream, work);
    return status;
}

ENTRY(DRIVER, cuGraphExecGetFlags, (CUgraphExec exec, cuuint64_t *flags), (exec, flags)) {
    *flags = 0;
    return is_live(exec, K_EXEC) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(DRIVER, cuGraphDestroy, (CUgraph graph), (graph)) { return destroy_graph(graph, K_GRAPH); }
ENTRY(DRIVER, cuGraphExecDestroy, (CUgraphExec exec), (exec)) { return destroy_graph(exec, K_EXEC); }
