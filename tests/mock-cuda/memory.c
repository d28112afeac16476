/* Memory of every kind. All allocations are cut from one mapping, so a stray access harms no test. */
#include "mock.h"
#include <sys/mman.h>

enum { ALIGNMENT = 512, GRANULARITY = 2 << 20 };

struct CUmemPoolHandle_st {
    Object object;
    bool on_host;
    cuuint64_t threshold;
};

static CUdeviceptr arena;
/* Sorted by address. */
static Allocation *allocations;

bool is_device_address(CUdeviceptr address) { return arena && address - arena < DEVICE_MEMORY; }

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static void insert(CUdeviceptr base, size_t size, MemoryKind kind) {
    Allocation **place = &allocations, *new = malloc(sizeof *new);
    while (*place && (*place)->base < base) place = &(*place)->next;
    *new = (Allocation){base, size, kind, kind == POOLED || kind == RESERVED ? NULL : current_context(), *place};
    *place = new;
}

CUresult allocate(CUdeviceptr *address, size_t size, MemoryKind kind) {
    if (!address || !size) return fail(CUDA_ERROR_INVALID_VALUE, "The pointer is null or the size is 0");
    if (!arena) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        arena = round_up((size_t)mmap(NULL, DEVICE_MEMORY + GRANULARITY, PROT_READ | PROT_WRITE, flags, -1, 0), GRANULARITY);
    }
    size_t alignment = kind == RESERVED ? GRANULARITY : ALIGNMENT;
    CUdeviceptr base = arena;
    for (Allocation *other = allocations; other; other = other->next) {
        if (other->kind == REGISTERED) continue;
        if (other->base >= base && other->base - base >= size) break;
        base = round_up(other->base + other->size, alignment);
    }
    if (size > arena + DEVICE_MEMORY - base) return fail(CUDA_ERROR_OUT_OF_MEMORY, "%zu bytes are not free", size);
    insert(*address = base, size, kind);
    return CUDA_SUCCESS;
}

Allocation *allocation_at(CUdeviceptr address) {
    Allocation *allocation = allocations;
    while (allocation && address - allocation->base >= allocation->size) allocation = allocation->next;
    return allocation;
}

void release(Allocation *allocation) {
    Allocation **place = &allocations;
    while (*place != allocation) place = &(*place)->next;
    *place = allocation->next;
    free(allocation);
}

void release_memory_of(CUcontext context) {
    context->generation++;
    for (Allocation *allocation = allocations, *next; allocation; allocation = next) {
        next = allocation->next;
        if (allocation->context == context) release(allocation);
    }
}

static CUresult allocate_now(CUdeviceptr *address, size_t size, MemoryKind kind) {
    CUresult status = check_unsafe_call();
    return status ? status : allocate(address, size, kind);
}

/* `kinds` has a bit for each kind that the function may free. */
static CUresult free_one_of(CUdeviceptr address, unsigned kinds) {
    Allocation *allocation = allocation_at(address);
    if (!address) return CUDA_SUCCESS;
    if (!allocation || allocation->base != address || !(kinds >> allocation->kind & 1))
        return fail(CUDA_ERROR_INVALID_VALUE, "%#llx is not an allocation of the right kind", address);
    release(allocation);
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuMemAlloc_v2, (CUdeviceptr *address, size_t size), (address, size)) {
    return allocate_now(address, size, DEVICE);
}

ENTRY(CONTEXT, cuMemAllocPitch_v2, (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, unsigned element),
      (address, pitch, width, height, element)) {
    if (!pitch || (element != 4 && element != 8 && element != 16)) return CUDA_ERROR_INVALID_VALUE;
    *pitch = round_up(width, ALIGNMENT);
    return allocate_now(address, *pitch * height, DEVICE);
}

ENTRY(CONTEXT, cuMemAllocManaged, (CUdeviceptr *address, size_t size, unsigned flags), (address, size, flags)) {
    if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST) return CUDA_ERROR_INVALID_VALUE;
    return allocate_now(address, size, MANAGED);
}

ENTRY(CONTEXT, cuMemHostAlloc, (void **address, size_t size, unsigned flags), (address, size, flags)) {
    return flags > 7 ? CUDA_ERROR_INVALID_VALUE : allocate_now((CUdeviceptr *)address, size, PINNED);
}

ENTRY(CONTEXT, cuMemAllocHost_v2, (void **address, size_t size), (address, size)) {
    return cuMemHostAlloc_body(address, size, 0);
}

ENTRY(CONTEXT, cuMemFree_v2, (CUdeviceptr address), (address)) {
    CUresult status = address ? check_unsafe_call() : CUDA_SUCCESS;
    return status ? status : free_one_of(address, 1 << DEVICE | 1 << MANAGED | 1 << POOLED);
}

ENTRY(CONTEXT, cuMemFreeHost, (void *address), (address)) {
    CUresult status = check_unsafe_call();
    return status ? status : free_one_of((CUdeviceptr)address, 1 << PINNED);
}

ENTRY(CONTEXT, cuMemHostRegister_v2, (void *address, size_t size, unsigned flags), (address, size, flags)) {
    if (!address || !size || flags > 15) return CUDA_ERROR_INVALID_VALUE;
    if (allocation_at((CUdeviceptr)address)) return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    insert((CUdeviceptr)address, size, REGISTERED);
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuMemHostUnregister, (void *address), (address)) {
    return free_one_of((CUdeviceptr)address, 1 << REGISTERED) ? CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED : CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuMemHostGetDevicePointer_v2, (CUdeviceptr *device, void *host, unsigned flags), (device, host, flags)) {
    if (!allocation_at((CUdeviceptr)host)) return CUDA_ERROR_INVALID_VALUE;
    *device = (CUdeviceptr)host;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuMemGetInfo_v2, (size_t *unused, size_t *total), (unused, total)) {
    *unused = *total = DEVICE_MEMORY;
    for (Allocation *allocation = allocations; allocation; allocation = allocation->next) *unused -= allocation->size;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuMemGetAddressRange_v2, (CUdeviceptr *base, size_t *size, CUdeviceptr address), (base, size, address)) {
    Allocation *allocation = allocation_at(address);
    if (!allocation) return CUDA_ERROR_NOT_FOUND;
    if (base) *base = allocation->base;
    if (size) *size = allocation->size;
    return CUDA_SUCCESS;
}

static CUresult pointer_attribute(void *value, CUpointer_attribute attribute, const Allocation *of) {
    bool on_host = of->kind == PINNED || of->kind == REGISTERED || (of->pool && of->pool->on_host);
    CUmemorytype type = !of->size ? 0 : on_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)value = of->context; break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)value = type; break;
    case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)value = of->kind == MANAGED; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)value = of->context ? of->context->device : 0; break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: *(CUdeviceptr *)value = of->base; break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE: *(size_t *)value = of->size; break;
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: *(unsigned *)value = of->syncs_memops; break;
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: *(CUmemoryPool *)value = of->pool; break;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuPointerGetAttribute, (void *value, CUpointer_attribute attribute, CUdeviceptr address),
      (value, attribute, address)) {
    Allocation *allocation = allocation_at(address);
    return allocation ? pointer_attribute(value, attribute, allocation) : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(DRIVER, cuPointerGetAttributes, (unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address),
      (count, attributes, values, address)) {
    Allocation none = {0}, *allocation = allocation_at(address);
    CUresult status = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && !status; i++)
        status = pointer_attribute(values[i], attributes[i], allocation ? allocation : &none);
    return status;
}

ENTRY(DRIVER, cuPointerSetAttribute, (const void *value, CUpointer_attribute attribute, CUdeviceptr address),
      (value, attribute, address)) {
    Allocation *allocation = allocation_at(address);
    if (!allocation || !value || attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS) return CUDA_ERROR_INVALID_VALUE;
    allocation->syncs_memops = *(const unsigned *)value;
    return CUDA_SUCCESS;
}

static CUresult check_managed(CUdeviceptr address) {
    Allocation *allocation = allocation_at(address);
    return allocation && allocation->kind == MANAGED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

STREAMED(_ptsz, cuMemPrefetchAsync, (CUdeviceptr address, size_t size, CUdevice to, CUstream stream),
         (address, size, to, stream)) {
    return check_managed(address);
}

STREAMED(_ptsz, cuMemPrefetchAsync_v2, (CUdeviceptr address, size_t size, CUmemLocation to, unsigned flags, CUstream stream),
         (address, size, to, flags, stream)) {
    return check_managed(address);
}

/* ---- Pools ---- */

ENTRY(DRIVER, cuMemPoolCreate, (CUmemoryPool *pool, const CUmemPoolProps *properties), (pool, properties)) {
    *pool = create(K_POOL, sizeof **pool);
    (*pool)->on_host = properties && properties->location.type > CU_MEM_LOCATION_TYPE_DEVICE;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuMemPoolDestroy, (CUmemoryPool pool), (pool)) { return destroy(pool, K_POOL); }

ENTRY(DRIVER, cuMemPoolSetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value), (pool, attribute, value)) {
    if (!is_live(pool, K_POOL) || !value) return CUDA_ERROR_INVALID_VALUE;
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) pool->threshold = *(cuuint64_t *)value;
    return CUDA_SUCCESS;
}

/* A pool holds no more than is in use, and keeps no high-water mark. */
ENTRY(DRIVER, cuMemPoolGetAttribute, (CUmemoryPool pool, CUmemPool_attribute attribute, void *value), (pool, attribute, value)) {
    if (!is_live(pool, K_POOL) || !value || attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) return CUDA_ERROR_INVALID_VALUE;
    cuuint64_t used = 0;
    for (Allocation *allocation = allocations; allocation; allocation = allocation->next)
        if (allocation->pool == pool) used += allocation->size;
    *(cuuint64_t *)value = attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? pool->threshold : used;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuMemPoolTrimTo, (CUmemoryPool pool, size_t keep), (pool, keep)) {
    return is_live(pool, K_POOL) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(DRIVER, cuMemPoolSetAccess, (CUmemoryPool pool, const CUmemAccessDesc *access, size_t count), (pool, access, count)) {
    return is_live(pool, K_POOL) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(DRIVER, cuDeviceGetDefaultMemPool, (CUmemoryPool *pool, CUdevice device), (pool, device)) {
    static CUmemoryPool standard;
    if (!standard) standard = create(K_POOL, sizeof *standard);
    *pool = standard;
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuMemAllocFromPoolAsync, (CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream),
         (address, size, pool, stream)) {
    CUresult status = is_live(pool, K_POOL) ? submit(stream, NULL) : CUDA_ERROR_INVALID_VALUE;
    if (!status) status = allocate(address, size, POOLED);
    if (!status) allocation_at(*address)->pool = pool;
    return status;
}

STREAMED(_ptsz, cuMemAllocAsync, (CUdeviceptr *address, size_t size, CUstream stream), (address, size, stream)) {
    CUmemoryPool pool;
    cuDeviceGetDefaultMemPool_body(&pool, 0);
    return cuMemAllocFromPoolAsync_body(address, size, pool, stream);
}

STREAMED(_ptsz, cuMemFreeAsync, (CUdeviceptr address, CUstream stream), (address, stream)) {
    CUresult status = submit(stream, NULL);
    /* Memory that a graph allocates and frees keeps its address for as long as the graph may run. */
    if (status || resolve(stream)->capture) return status;
    return free_one_of(address, 1 << DEVICE | 1 << POOLED);
}

/* ---- Virtual memory. A reservation is usable from the start; mapping only checks the range. ---- */

ENTRY(DRIVER, cuMemGetAllocationGranularity,
      (size_t *size, const CUmemAllocationProp *properties, CUmemAllocationGranularity_flags which),
      (size, properties, which)) {
    *size = GRANULARITY;
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuMemAddressReserve,
      (CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint, unsigned long long flags),
      (address, size, alignment, hint, flags)) {
    return allocate(address, size, RESERVED);
}

ENTRY(DRIVER, cuMemAddressFree, (CUdeviceptr address, size_t size), (address, size)) {
    return free_one_of(address, 1 << RESERVED);
}

ENTRY(DRIVER, cuMemCreate,
      (CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties, unsigned long long flags),
      (handle, size, properties, flags)) {
    static CUmemGenericAllocationHandle last = 0x10000;
    *handle = last += 16;
    return size % GRANULARITY ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

ENTRY(DRIVER, cuMemRelease, (CUmemGenericAllocationHandle handle), (handle)) { return CUDA_SUCCESS; }

static CUresult check_reserved(CUdeviceptr address, size_t size) {
    Allocation *range = allocation_at(address);
    bool inside = range && range->kind == RESERVED && address + size <= range->base + range->size;
    return inside && (address | size) % GRANULARITY == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(DRIVER, cuMemMap,
      (CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags),
      (address, size, offset, handle, flags)) {
    return check_reserved(address, size);
}

ENTRY(DRIVER, cuMemSetAccess, (CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count),
      (address, size, access, count)) {
    CUresult status = check_reserved(address, size);
    if (!status && count) allocation_at(address)->access = access->flags;
    return status;
}

/* A reservation has one access, for all its parts and all devices. */
ENTRY(DRIVER, cuMemGetAccess, (unsigned long long *flags, const CUmemLocation *where, CUdeviceptr address), (flags, where, address)) {
    CUresult status = check_reserved(address, 0);
    if (!status) *flags = allocation_at(address)->access;
    return status;
}

ENTRY(DRIVER, cuMemUnmap, (CUdeviceptr address, size_t size), (address, size)) { return check_reserved(address, size); }
