/* Streams and events, and the waits on them. */
#include "mock.h"
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

struct CUevent_st {
    Object object;
    unsigned flags;
    double recorded_ms;
    Gate gate;
    CUgraph capture;
};

CUstream new_stream(unsigned flags, int priority) {
    CUstream stream = create(K_STREAM, sizeof *stream);
    stream->flags = flags;
    stream->priority = priority;
    return stream;
}

CUstream resolve(CUstream handle) {
    if (handle == CU_STREAM_PER_THREAD || (!handle && per_thread_default)) return current_context()->per_thread;
    if (handle == CU_STREAM_LEGACY || !handle) return current_context()->legacy;
    return is_live(handle, K_STREAM) ? handle : NULL;
}

static atomic_int host_threads;

static bool is_shut(Gate gate) { return host_threads > 0 || (gate.address && *gate.address < gate.value); }

static void *run_host_function(void *work) {
    perform(work, NULL);
    free(work);
    host_threads--;
    return NULL;
}

static void start_host_thread(const Work *work) {
    pthread_t thread;
    Work *own = malloc(sizeof *own);
    *own = *work;
    host_threads++;
    pthread_create(&thread, NULL, run_host_function, own);
    pthread_detach(thread);
}

static CUresult report_fault(CUcontext context) {
    context->fault_seen = context->fault != CUDA_SUCCESS;
    return context->fault;
}

static CUresult await(Gate gate, CUcontext context, bool block) {
    while (block && is_shut(gate)) pause_unlocked();
    return is_shut(gate) ? CUDA_ERROR_NOT_READY : report_fault(context);
}

static CUresult await_stream(CUstream handle, bool block) {
    CUstream stream = resolve(handle);
    if (!stream) return CUDA_ERROR_INVALID_HANDLE;
    if (stream->capture) return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    CUresult status = check_implicit_wait(stream);
    return status ? status : await(stream->gate, stream->object.context, block);
}

static CUresult await_event(CUevent event, bool block) {
    if (!is_live(event, K_EVENT)) return CUDA_ERROR_INVALID_HANDLE;
    if (event->capture) return spoil(event->capture, CUDA_ERROR_CAPTURED_EVENT);
    return await(event->gate, event->object.context, block);
}

CUresult synchronize_context(CUcontext context) {
    for (Object *object = objects(K_STREAM); object; object = object->next) {
        CUstream stream = (CUstream)object;
        if (!object->alive || object->context != context) continue;
        if (stream->capture) return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        while (is_shut(stream->gate)) pause_unlocked();
    }
    return report_fault(context);
}

CUresult submit(CUstream handle, const Work *work) {
    CUstream stream = resolve(handle);
    if (!stream) return fail(CUDA_ERROR_INVALID_HANDLE, "The stream is not valid");
    if (stream->capture && stream->capture->invalidated) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    CUresult status = check_implicit_wait(stream);
    if (status || !work) return status;
    if (stream->capture) {
        stream->after[0] = (CUgraphNode)append(stream->capture, work);
        stream->after_count = 1;
    } else if (work->kind == HOST_CALL && setting("MOCK_CUDA_HOST_THREADS", 0))
        start_host_thread(work);
    else
        perform(work, stream->object.context);
    return CUDA_SUCCESS;
}

CUresult submit_and_wait(const Work *work) {
    CUresult status = submit(NULL, work);
    return status ? status : await_stream(NULL, true);
}

ENTRY(CONTEXT, cuStreamCreateWithPriority, (CUstream *stream, unsigned flags, int priority), (stream, flags, priority)) {
    if (!stream || flags & ~CU_STREAM_NON_BLOCKING) return fail(CUDA_ERROR_INVALID_VALUE, "Bad stream or flags");
    *stream = new_stream(flags, priority);
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuStreamCreate, (CUstream *stream, unsigned flags), (stream, flags)) {
    return cuStreamCreateWithPriority_body(stream, flags, 0);
}

ENTRY(DRIVER, cuStreamDestroy_v2, (CUstream stream), (stream)) { return destroy(stream, K_STREAM); }
STREAMED(_ptsz, cuStreamSynchronize, (CUstream stream), (stream)) { return await_stream(stream, true); }
STREAMED(_ptsz, cuStreamQuery, (CUstream stream), (stream)) { return await_stream(stream, false); }

STREAMED(_ptsz, cuStreamGetFlags, (CUstream stream, unsigned *flags), (stream, flags)) {
    if (!resolve(stream)) return CUDA_ERROR_INVALID_HANDLE;
    *flags = resolve(stream)->flags;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuStreamGetPriority, (CUstream stream, int *priority), (stream, priority)) {
    if (!resolve(stream)) return CUDA_ERROR_INVALID_HANDLE;
    *priority = resolve(stream)->priority;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuStreamGetCtx, (CUstream stream, CUcontext *context), (stream, context)) {
    if (!resolve(stream)) return CUDA_ERROR_INVALID_HANDLE;
    *context = resolve(stream)->object.context;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuStreamGetId, (CUstream stream, unsigned long long *id), (stream, id)) {
    if (!resolve(stream)) return CUDA_ERROR_INVALID_HANDLE;
    *id = (size_t)resolve(stream) >> 4 & 0xffffff;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuStreamWaitEvent, (CUstream handle, CUevent event, unsigned flags), (handle, event, flags)) {
    CUstream stream = resolve(handle);
    if (!stream || !is_live(event, K_EVENT)) return CUDA_ERROR_INVALID_HANDLE;
    if (flags & ~CU_EVENT_WAIT_EXTERNAL) return CUDA_ERROR_INVALID_VALUE;
    if (event->capture && event->capture->origin) stream->capture = event->capture;
    if (is_shut(event->gate)) stream->gate = event->gate;
    return submit(stream, NULL);
}

STREAMED(_ptsz, cuStreamWaitValue32_v2, (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
         (stream, address, value, flags)) {
    if (!resolve(stream)) return CUDA_ERROR_INVALID_HANDLE;
    resolve(stream)->gate = (Gate){(unsigned *)address, value};
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuStreamWriteValue32_v2, (CUstream stream, CUdeviceptr address, cuuint32_t value, unsigned flags),
         (stream, address, value, flags)) {
    return submit(stream, &(Work){SET, .to = (char *)address, .width = 4, .height = 1, .value = value, .element = 4});
}

STREAMED(_ptsz, cuLaunchHostFunc, (CUstream stream, CUhostFn callback, void *user), (stream, callback, user)) {
    if (!callback) return CUDA_ERROR_INVALID_VALUE;
    return submit(stream, &(Work){HOST_CALL, .callback = callback, .user = user});
}

STREAMED(_ptsz, cuStreamAddCallback, (CUstream stream, CUstreamCallback callback, void *user, unsigned flags),
         (stream, callback, user, flags)) {
    if (!callback || flags) return CUDA_ERROR_INVALID_VALUE;
    CUresult status = await_stream(stream, true);
    if (!status) callback(stream, status, user);
    return status;
}

ENTRY(CONTEXT, cuEventCreate, (CUevent *event, unsigned flags), (event, flags)) {
    bool timed_and_shared = flags & CU_EVENT_INTERPROCESS && !(flags & CU_EVENT_DISABLE_TIMING);
    if (!event || flags > 7 || timed_and_shared) return fail(CUDA_ERROR_INVALID_VALUE, "Bad event or flags");
    *event = create(K_EVENT, sizeof **event);
    (*event)->flags = flags;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuEventRecord, (CUevent event, CUstream handle), (event, handle)) {
    CUstream stream = resolve(handle);
    if (!stream || !is_live(event, K_EVENT)) return CUDA_ERROR_INVALID_HANDLE;
    if (stream->object.context != event->object.context)
        return fail(CUDA_ERROR_INVALID_HANDLE, "The event and the stream are of different contexts");
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    event->recorded_ms = now.tv_sec * 1e3 + now.tv_nsec / 1e6;
    event->gate = stream->gate;
    event->capture = stream->capture;
    return submit(stream, NULL);
}

STREAMED(_ptsz, cuEventRecordWithFlags, (CUevent event, CUstream stream, unsigned flags), (event, stream, flags)) {
    return cuEventRecord_body(event, stream);
}

ENTRY(DRIVER, cuCtxRecordEvent, (CUcontext context, CUevent event), (context, event)) {
    if (!is_live(context, K_CONTEXT) || !is_live(event, K_EVENT)) return CUDA_ERROR_INVALID_HANDLE;
    for (Object *object = objects(K_STREAM); object; object = object->next) {
        CUstream stream = (CUstream)object;
        if (!object->alive || object->context != context) continue;
        if (stream->capture) return spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        if (is_shut(stream->gate)) event->gate = stream->gate;
    }
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuEventQuery, (CUevent event), (event)) { return await_event(event, false); }
ENTRY(DRIVER, cuEventSynchronize, (CUevent event), (event)) { return await_event(event, true); }
ENTRY(DRIVER, cuEventDestroy_v2, (CUevent event), (event)) { return destroy(event, K_EVENT); }

ENTRY(DRIVER, cuEventElapsedTime, (float *ms, CUevent start, CUevent end), (ms, start, end)) {
    if (!is_live(start, K_EVENT) || !is_live(end, K_EVENT)) return CUDA_ERROR_INVALID_HANDLE;
    if (!start->recorded_ms || !end->recorded_ms || (start->flags | end->flags) & CU_EVENT_DISABLE_TIMING)
        return fail(CUDA_ERROR_INVALID_HANDLE, "An event has no time");
    if (is_shut(start->gate) || is_shut(end->gate)) return CUDA_ERROR_NOT_READY;
    *ms = end->recorded_ms - start->recorded_ms;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuEventElapsedTime_v2, (float *ms, CUevent start, CUevent end), (ms, start, end)) {
    return cuEventElapsedTime_body(ms, start, end);
}
