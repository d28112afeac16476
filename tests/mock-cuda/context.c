/* Primary and created contexts, and each thread's stack of current contexts. */
#include "mock.h"

static CUcontext primaries[MAX_DEVICES];
static __thread CUcontext stack[16];
static __thread int height;

static CUcontext top(void) { return height ? stack[height - 1] : NULL; }

CUcontext current_context(void) { return top() && top()->parent ? top()->parent : top(); }

static bool is_device(CUdevice device) { return device >= 0 && device < setting("MOCK_CUDA_DEVICES", 1); }

static void activate(CUcontext context) {
    context->active = true;
    context->legacy = new_stream(0, 0);
    context->per_thread = new_stream(0, 0);
    context->legacy->object.context = context->per_thread->object.context = context;
}

/* Destroys everything in the context. */
static void clear(CUcontext context) {
    for (Kind kind = K_STREAM; kind <= K_FUNCTION; kind++)
        for (Object *object = objects(kind); object; object = object->next)
            if (object->context == context) object->alive = false;
    release_memory_of(context);
    context->active = context->fault_seen = false;
    context->fault = CUDA_SUCCESS;
    context->peers = 0;
}

static CUcontext primary(CUdevice device) {
    if (!primaries[device]) {
        primaries[device] = create(K_CONTEXT, sizeof(struct CUctx_st));
        primaries[device]->device = device;
        primaries[device]->primary = true;
    }
    return primaries[device];
}

CUresult retain_primary(CUcontext *context, CUdevice device) {
    if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
    if (!context) return CUDA_ERROR_INVALID_VALUE;
    *context = primary(device);
    (*context)->retains++;
    if (!(*context)->active) activate(*context);
    return CUDA_SUCCESS;
}

CUresult release_primary(CUdevice device) {
    if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
    if (primary(device)->retains == 0) return CUDA_ERROR_INVALID_CONTEXT;
    if (--primary(device)->retains == 0) clear(primary(device));
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device), (context, device)) {
    return retain_primary(context, device);
}

ENTRY(DRIVER, cuDevicePrimaryCtxRelease_v2, (CUdevice device), (device)) { return release_primary(device); }

ENTRY(DRIVER, cuDevicePrimaryCtxReset_v2, (CUdevice device), (device)) {
    if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
    clear(primary(device));
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuDevicePrimaryCtxSetFlags_v2, (CUdevice device, unsigned flags), (device, flags)) {
    if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
    primary(device)->flags = flags;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuDevicePrimaryCtxGetState, (CUdevice device, unsigned *flags, int *active), (device, flags, active)) {
    if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
    *flags = primary(device)->flags;
    *active = primary(device)->active;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuCtxPushCurrent_v2, (CUcontext context), (context)) {
    if (!is_live(context, K_CONTEXT) || height == 16) return CUDA_ERROR_INVALID_CONTEXT;
    stack[height++] = context;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuCtxPopCurrent_v2, (CUcontext *context), (context)) {
    if (!height) return CUDA_ERROR_INVALID_CONTEXT;
    height--;
    if (context) *context = stack[height];
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuCtxSetCurrent, (CUcontext context), (context)) {
    if (context && !is_live(context, K_CONTEXT)) return CUDA_ERROR_INVALID_CONTEXT;
    if (height) height--;
    if (context) stack[height++] = context;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuCtxGetCurrent, (CUcontext *context), (context)) {
    if (!context) return CUDA_ERROR_INVALID_VALUE;
    *context = top();
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuCtxCreate_v2, (CUcontext *context, unsigned flags, CUdevice device), (context, flags, device)) {
    if (!is_device(device)) return CUDA_ERROR_INVALID_DEVICE;
    if (!context || flags & ~CU_CTX_FLAGS_MASK) return CUDA_ERROR_INVALID_VALUE;
    *context = create(K_CONTEXT, sizeof **context);
    (*context)->device = device;
    (*context)->flags = flags;
    activate(*context);
    return cuCtxPushCurrent_v2_body(*context);
}

ENTRY(DRIVER, cuCtxCreate_v3,
      (CUcontext *context, CUexecAffinityParam *params, int count, unsigned flags, CUdevice device),
      (context, params, count, flags, device)) {
    return cuCtxCreate_v2_body(context, flags, device);
}

ENTRY(DRIVER, cuCtxCreate_v4, (CUcontext *context, CUctxCreateParams *params, unsigned flags, CUdevice device),
      (context, params, flags, device)) {
    return cuCtxCreate_v2_body(context, flags, device);
}

ENTRY(DRIVER, cuCtxDestroy_v2, (CUcontext context), (context)) {
    if (!is_live(context, K_CONTEXT) || context->primary) return CUDA_ERROR_INVALID_CONTEXT;
    clear(context);
    if (current_context() == context) height--;
    return destroy(context, K_CONTEXT);
}

ENTRY(DRIVER, cuCtxGetDevice_v2, (CUdevice *device, CUcontext context), (device, context)) {
    if (!context) context = current_context();
    if (!is_live(context, K_CONTEXT)) return CUDA_ERROR_INVALID_CONTEXT;
    *device = context->device;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuCtxGetDevice, (CUdevice *device), (device)) { return cuCtxGetDevice_v2_body(device, NULL); }

ENTRY(DRIVER, cuCtxGetId, (CUcontext context, unsigned long long *id), (context, id)) {
    if (!context) context = current_context();
    if (!is_live(context, K_CONTEXT)) return CUDA_ERROR_INVALID_CONTEXT;
    *id = ((size_t)context >> 4 & 0xffffff) + ((unsigned long long)context->generation << 24);
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuCtxGetApiVersion, (CUcontext context, unsigned *version), (context, version)) {
    if (!is_live(context ? context : current_context(), K_CONTEXT)) return CUDA_ERROR_INVALID_CONTEXT;
    *version = 3020;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuCtxGetStreamPriorityRange, (int *least, int *greatest), (least, greatest)) {
    if (least) *least = 0;
    if (greatest) *greatest = -5;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuCtxEnablePeerAccess, (CUcontext peer, unsigned flags), (peer, flags)) {
    if (!is_live(peer, K_CONTEXT)) return CUDA_ERROR_INVALID_CONTEXT;
    if (current_context()->peers >> peer->device & 1) return CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED;
    current_context()->peers |= 1u << peer->device;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuCtxDisablePeerAccess, (CUcontext peer), (peer)) {
    if (!is_live(peer, K_CONTEXT)) return CUDA_ERROR_INVALID_CONTEXT;
    if (!(current_context()->peers >> peer->device & 1)) return CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    current_context()->peers &= ~(1u << peer->device);
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuCtxSynchronize, (void), ()) { return synchronize_context(current_context()); }

ENTRY(DRIVER, cuCtxSynchronize_v2, (CUcontext context), (context)) {
    if (!context) context = current_context();
    return is_live(context, K_CONTEXT) ? synchronize_context(context) : CUDA_ERROR_INVALID_CONTEXT;
}
