/* Copies and sets, in one to three dimensions. */
#include "mock.h"

void perform(const Work *work, CUcontext context) {
    switch (work->kind) {
    case COPY:
        for (size_t z = 0; z < work->depth; z++)
            for (size_t y = 0; y < work->height; y++)
                memmove(work->to + z * work->to_slice + y * work->to_pitch,
                        work->from + z * work->from_slice + y * work->from_pitch, work->width);
        break;
    case SET:
        for (size_t y = 0; y < work->height; y++)
            for (size_t x = 0; x < work->width; x += work->element)
                memcpy(work->to + y * work->to_pitch + x, &work->value, work->element);
        break;
    case LAUNCH:
        if (!context->fault) context->fault = run_kernel(work);
        break;
    case HOST_CALL: work->callback(work->user); break;
    case EMPTY: break;
    }
}

/* Memory that the driver knows must hold the whole range; only the host's side may be unknown. */
static CUresult check_side(const void *start, size_t extent, bool on_device) {
    CUdeviceptr address = (CUdeviceptr)start;
    Allocation *allocation = allocation_at(address);
    bool fits = allocation ? extent <= allocation->base + allocation->size - address
                           : address && !on_device && !is_device_address(address);
    return fits ? CUDA_SUCCESS : fail(CUDA_ERROR_INVALID_VALUE, "%zu bytes at %p are not in one allocation", extent, start);
}

typedef enum { TO_DEVICE = 1, FROM_DEVICE = 2, BLOCKING = 4 } How;

static CUresult start(Work work, How how, CUstream stream) {
    if (!work.width || !work.height || !work.depth) return CUDA_SUCCESS;
    bool narrow = work.to_pitch < work.width || (work.kind == COPY && work.from_pitch < work.width);
    if (narrow && work.height > 1) return fail(CUDA_ERROR_INVALID_VALUE, "The pitch is less than the width");
    size_t rows = work.height - 1, slices = work.depth - 1;
    CUresult status = check_side(work.to, slices * work.to_slice + rows * work.to_pitch + work.width, how & TO_DEVICE);
    if (!status && work.kind == COPY)
        status = check_side(work.from, slices * work.from_slice + rows * work.from_pitch + work.width, how & FROM_DEVICE);
    if (status) return status;
    return how & BLOCKING ? submit_and_wait(&work) : submit(stream, &work);
}

static CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t size, How how, CUstream stream) {
    return start((Work){COPY, .to = (char *)to, .from = (char *)from, .width = size, .height = 1, .depth = 1}, how, stream);
}

#define COPIES(name, async, To, From, how)                                                                  \
    STREAMED(_ptds, name, (To to, From from, size_t size), (to, from, size)) {                              \
        return copy((CUdeviceptr)to, (CUdeviceptr)from, size, (how) | BLOCKING, NULL);                      \
    }                                                                                                       \
    STREAMED(_ptsz, async, (To to, From from, size_t size, CUstream stream), (to, from, size, stream)) {    \
        return copy((CUdeviceptr)to, (CUdeviceptr)from, size, how, stream);                                 \
    }

COPIES(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr, 0)
COPIES(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *, TO_DEVICE)
COPIES(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr, FROM_DEVICE)
COPIES(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr, TO_DEVICE | FROM_DEVICE)

STREAMED(_ptds, cuMemcpyPeer, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size),
         (to, to_context, from, from_context, size)) {
    return copy(to, from, size, TO_DEVICE | FROM_DEVICE, NULL);
}

STREAMED(_ptsz, cuMemcpyPeerAsync,
         (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context, size_t size, CUstream stream),
         (to, to_context, from, from_context, size, stream)) {
    return copy(to, from, size, TO_DEVICE | FROM_DEVICE, stream);
}

static CUresult copy_3d(const CUDA_MEMCPY3D *c, How how, CUstream stream) {
    if (!c) return CUDA_ERROR_INVALID_VALUE;
    if (c->srcMemoryType - 1 > 3 || c->dstMemoryType - 1 > 3) return fail(CUDA_ERROR_INVALID_VALUE, "Bad memory type");
    Work work = {COPY, .width = c->WidthInBytes, .height = c->Height, .depth = c->Depth,
                 .to_pitch = c->dstPitch, .to_slice = c->dstPitch * c->dstHeight,
                 .from_pitch = c->srcPitch, .from_slice = c->srcPitch * c->srcHeight};
    work.to = c->dstMemoryType == CU_MEMORYTYPE_HOST ? c->dstHost : (char *)c->dstDevice;
    work.from = c->srcMemoryType == CU_MEMORYTYPE_HOST ? c->srcHost : (char *)c->srcDevice;
    if (c->dstMemoryType == CU_MEMORYTYPE_ARRAY && !texels_of(c->dstArray, &work.to, &work.to_pitch, &work.to_slice))
        return CUDA_ERROR_INVALID_HANDLE;
    if (c->srcMemoryType == CU_MEMORYTYPE_ARRAY && !texels_of(c->srcArray, (char **)&work.from, &work.from_pitch, &work.from_slice))
        return CUDA_ERROR_INVALID_HANDLE;
    work.to += c->dstZ * work.to_slice + c->dstY * work.to_pitch + c->dstXInBytes;
    work.from += c->srcZ * work.from_slice + c->srcY * work.from_pitch + c->srcXInBytes;
    if (c->dstMemoryType == CU_MEMORYTYPE_DEVICE) how |= TO_DEVICE;
    if (c->srcMemoryType == CU_MEMORYTYPE_DEVICE) how |= FROM_DEVICE;
    return start(work, how, stream);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *c, How how, CUstream stream) {
    if (!c) return CUDA_ERROR_INVALID_VALUE;
    CUDA_MEMCPY3D deep = {
        .srcXInBytes = c->srcXInBytes, .srcY = c->srcY, .srcMemoryType = c->srcMemoryType, .srcHost = c->srcHost,
        .srcDevice = c->srcDevice, .srcPitch = c->srcPitch,
        .dstXInBytes = c->dstXInBytes, .dstY = c->dstY, .dstMemoryType = c->dstMemoryType, .dstHost = c->dstHost,
        .dstDevice = c->dstDevice, .dstPitch = c->dstPitch,
        .WidthInBytes = c->WidthInBytes, .Height = c->Height, .Depth = 1};
    return copy_3d(&deep, how, stream);
}

STREAMED(_ptds, cuMemcpy2D_v2, (const CUDA_MEMCPY2D *c), (c)) { return copy_2d(c, BLOCKING, NULL); }
STREAMED(_ptds, cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *c), (c)) { return copy_2d(c, BLOCKING, NULL); }
STREAMED(_ptds, cuMemcpy3D_v2, (const CUDA_MEMCPY3D *c), (c)) { return copy_3d(c, BLOCKING, NULL); }
STREAMED(_ptsz, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *c, CUstream s), (c, s)) { return copy_2d(c, 0, s); }
STREAMED(_ptsz, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *c, CUstream s), (c, s)) { return copy_3d(c, 0, s); }

static CUresult set(CUdeviceptr to, size_t pitch, unsigned value, unsigned element, size_t count, size_t rows, CUstream stream) {
    if (to % element || (rows > 1 && pitch % element)) return fail(CUDA_ERROR_INVALID_VALUE, "Misaligned address");
    Work work = {SET, .to = (char *)to, .to_pitch = pitch, .value = value, .element = element,
                 .width = count * element, .height = rows, .depth = 1};
    return start(work, TO_DEVICE, stream);
}

#define SETS(bits, T)                                                                                              \
    STREAMED(_ptds, cuMemsetD##bits##_v2, (CUdeviceptr to, T value, size_t n), (to, value, n)) {                   \
        return set(to, 0, value, sizeof value, n, 1, NULL);                                                        \
    }                                                                                                              \
    STREAMED(_ptsz, cuMemsetD##bits##Async, (CUdeviceptr to, T value, size_t n, CUstream s), (to, value, n, s)) {  \
        return set(to, 0, value, sizeof value, n, 1, s);                                                           \
    }                                                                                                              \
    STREAMED(_ptds, cuMemsetD2D##bits##_v2, (CUdeviceptr to, size_t pitch, T value, size_t n, size_t rows),        \
             (to, pitch, value, n, rows)) {                                                                        \
        return set(to, pitch, value, sizeof value, n, rows, NULL);                                                 \
    }                                                                                                              \
    STREAMED(_ptsz, cuMemsetD2D##bits##Async,                                                                      \
             (CUdeviceptr to, size_t pitch, T value, size_t n, size_t rows, CUstream s), (to, pitch, value, n, rows, s)) { \
        return set(to, pitch, value, sizeof value, n, rows, s);                                                    \
    }

SETS(8, unsigned char)
SETS(16, unsigned short)
SETS(32, unsigned)
