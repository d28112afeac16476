/* The driver, its one device, contexts and memory. */
#include "driver.h"
#include <dlfcn.h>
#include <sys/mman.h>
#include <time.h>

cl_icd_dispatch *cl;
cl_platform_id platform;
cl_device_id device;
cl_context context;
cl_command_queue queue;

static __thread const char *last_description;
static char the_driver[64], the_device[64];

ze_result_t fail(ze_result_t status, const char *description) { return last_description = description, status; }
ze_result_t succeed(void) { return SUCCESS; }

uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (time.tv_sec * 1000000000ull + time.tv_nsec) / 10;
}

static ze_result_t start(void) {
    if (queue) return SUCCESS;
    void *(*find)(const char *) = dlsym(dlopen(getenv("TEST_OPENCL_DRIVER"), RTLD_NOW), "clGetExtensionFunctionAddress");
    if (!find || ((typeof(&clGetPlatformIDs))find("clIcdGetPlatformIDsKHR"))(1, &platform, NULL)) return FAILURE(UNINITIALIZED);
    cl = *(cl_icd_dispatch **)platform;
    cl->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = cl->clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = cl->clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    return SUCCESS;
}

static ze_result_t one(uint32_t *count, void **list, void *only) {
    if (list && *count) *list = only;
    return *count = 1, SUCCESS;
}

/* Clears a struct of properties, but for its type and its extensions. */
#define CLEAR(properties) memset((void **)(properties) + 2, 0, sizeof *(properties) - 2 * sizeof(void *))

static ze_result_t drivers(uint32_t *count, void **list) { return start() ?: one(count, list, the_driver); }
static ze_result_t devices(void *driver, uint32_t *count, void **list) { return one(count, list, the_device); }
static ze_result_t none(void *of, uint32_t *count) { return *count = 0, SUCCESS; }
static ze_result_t no_root(void *of, void **root) { return *root = NULL, SUCCESS; }
static ze_result_t api_version(void *driver, ze_api_version_t *version) { return *version = ZE_MAKE_VERSION(1, 9), SUCCESS; }
static ze_result_t driver_properties(void *driver, ze_driver_properties_t *of) { return CLEAR(of), of->driverVersion = 0x01068000, SUCCESS; }
static ze_result_t describe(void *driver, const char **text) { return *text = last_description ?: "", SUCCESS; }
static ze_result_t timestamps(void *of, uint64_t *host, uint64_t *own) { return *own = now(), *host = *own * 10, SUCCESS; }
static ze_result_t no_images(void *of, ze_device_image_properties_t *images) { return CLEAR(images), SUCCESS; }
static ze_result_t new_context(void *driver, void *description, void **made) { return *made = calloc(1, 64), SUCCESS; }
static ze_result_t new_context_of(void *driver, void *description, uint32_t count, void *list, void **made) { return new_context(0, 0, made); }

static ze_result_t extensions(void *driver, uint32_t *count, ze_driver_extension_properties_t *list) {
    static const ze_driver_extension_properties_t ALL[] = {
        {"ZE_experimental_global_offset", 1 << 16}, {"ZE_experimental_module_program", 1 << 16},
        {"ZE_experimental_event_pool_counter_based", 1 << 16}, {"ZE_experimental_immediate_command_list_append", 1 << 16}};
    if (list) memcpy(list, ALL, (*count < 4 ? *count : 4) * sizeof *list);
    return *count = 4, SUCCESS;
}

static ze_result_t future(int *answer) { return *answer = 42, SUCCESS; }

static ze_result_t extension_function(void *driver, const char *name, void **function) {
    *function = !strcmp(name, "zeDeviceGetGlobalTimestamps") ? (void *)timestamps : !strcmp(name, "zexFuture") ? (void *)future : NULL;
    return *function ? SUCCESS : FAILURE(INVALID_ARGUMENT);
}

static ze_result_t properties(void *of, ze_device_properties_t *it) {
    enum { IP_VERSION = 0x1000f, BATTLEMAGE = 0x05004000 };
    for (ze_base_properties_t *more = it->pNext; more; more = more->pNext)
        if ((int)more->stype == IP_VERSION) *(uint32_t *)(more + 1) = BATTLEMAGE;
    *it = (ze_device_properties_t){it->stype, it->pNext, ZE_DEVICE_TYPE_GPU, 0x8086, 0xe20b, .coreClockRate = 1000,
        .maxMemAllocSize = 1ull << 31, .maxHardwareContexts = 64, .numThreadsPerEU = 8, .physicalEUSimdWidth = 16,
        .numEUsPerSubslice = 2, .numSubslicesPerSlice = 1, .numSlices = 1, .timestampValidBits = 64, .kernelTimestampValidBits = 64,
        .timerResolution = it->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 ? 100000000 : 10, .name = "Level Zero test device"};
    return SUCCESS;
}

static ze_result_t compute(void *of, ze_device_compute_properties_t *it) {
    *it = (ze_device_compute_properties_t){it->stype, it->pNext, 1024, 1024, 1024, 1024, -1, -1, -1, 32 << 10, 3, {8, 16, 32}};
    return SUCCESS;
}

static ze_result_t modules(void *of, ze_device_module_properties_t *it) {
    *it = (ze_device_module_properties_t){it->stype, it->pNext, ZE_MAKE_VERSION(1, 4), 7, 0x3f, 0xbf, 0x3f, 2048, 1 << 20};
    return SUCCESS;
}

static ze_result_t engines(void *of, uint32_t *count, ze_command_queue_group_properties_t *it) {
    if (it) it->flags = 7, it->maxMemoryFillPatternSize = 128, it->numQueues = 1;
    return *count = 1, SUCCESS;
}

static ze_result_t memories(void *of, uint32_t *count, ze_device_memory_properties_t *it) {
    if (it) CLEAR(it), it->totalSize = 1ull << 32, it->maxClockRate = 1000, it->maxBusWidth = 64;
    return *count = 1, SUCCESS;
}

static ze_result_t caches(void *of, uint32_t *count, ze_device_cache_properties_t *it) {
    if (it) CLEAR(it), it->cacheSize = 1 << 20;
    return *count = 1, SUCCESS;
}

static ze_result_t accesses(void *of, ze_device_memory_access_properties_t *it) {
    return *it = (ze_device_memory_access_properties_t){it->stype, it->pNext, 15, 15, 15}, SUCCESS;
}

/* ---- Memory: pages of its own for each allocation, so that freed memory is out of reach ---- */

typedef struct Allocation {
    struct Allocation *next;
    char *mapping, *start;
    size_t mapped, size;
    ze_memory_type_t type;
} Allocation;

static Allocation *allocations;
static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;

static ze_result_t allocate(ze_memory_type_t type, size_t size, size_t alignment, void **address) {
    if (!size || size > 1ull << 31) return fail(FAILURE(UNSUPPORTED_SIZE), "the size is zero, or above the device's limit");
    Allocation *new = NEW(Allocation);
    alignment = alignment ?: 1;
    *new = (Allocation){.mapped = size + alignment + 4096, .size = size, .type = type};
    new->mapping = mmap(NULL, new->mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *address = new->start = (char *)(((uintptr_t)new->mapping + alignment - 1) / alignment * alignment);
    pthread_mutex_lock(&memory_lock);
    new->next = allocations, allocations = new;
    return pthread_mutex_unlock(&memory_lock);
}

/* The allocation that has `address`, with a null start if there is none. */
static Allocation find(const char *address, bool removes) {
    pthread_mutex_lock(&memory_lock);
    Allocation **link = &allocations;
    while (*link && (address < (*link)->start || address >= (*link)->start + (*link)->size)) link = &(*link)->next;
    Allocation found = *link ? **link : (Allocation){};
    if (*link && removes) *link = found.next;
    return pthread_mutex_unlock(&memory_lock), found;
}

bool is_allocated(const void *address) { return find(address, false).start; }

static ze_result_t on_device(void *in, void *how, size_t size, size_t alignment, void *of, void **address) { return allocate(ZE_MEMORY_TYPE_DEVICE, size, alignment, address); }
static ze_result_t shared(void *in, void *how, void *and, size_t size, size_t alignment, void *of, void **address) { return allocate(ZE_MEMORY_TYPE_SHARED, size, alignment, address); }
static ze_result_t on_host(void *in, void *how, size_t size, size_t alignment, void **address) { return allocate(ZE_MEMORY_TYPE_HOST, size, alignment, address); }

static ze_result_t release(void *in, void *address) {
    run_all();
    Allocation gone = find(address, true);
    return gone.start ? munmap(gone.mapping, gone.mapped) : fail(FAILURE(INVALID_ARGUMENT), "the address is in no allocation");
}

static ze_result_t release_by_policy(void *in, void *policy, void *address) { return release(in, address); }

static ze_result_t kind(void *in, const void *address, ze_memory_allocation_properties_t *it, void **of) {
    Allocation found = find(address, false);
    it->type = found.type, it->id = (uintptr_t)found.start, it->pageSize = 4096;
    if (of) *of = found.type > ZE_MEMORY_TYPE_HOST ? the_device : NULL;
    return SUCCESS;
}

static ze_result_t range(void *in, const void *address, void **start, size_t *size) {
    Allocation found = find(address, false);
    if (found.start && start) *start = found.start;
    if (found.start && size) *size = found.size;
    return found.start ? SUCCESS : FAILURE(UNKNOWN);
}

TABLE(Global, global) {
    SET(Init, start);
    SET_LATER(1, drivers);
    return SUCCESS;
}

TABLE(Driver, driver) {
    SET(Get, drivers), SET(GetApiVersion, api_version), SET(GetProperties, driver_properties);
    SET(GetExtensionProperties, extensions), SET(GetExtensionFunctionAddress, extension_function);
    SET_LATER(6, describe);
    return SUCCESS;
}

TABLE(Device, device) {
    SET(Get, devices), SET(GetSubDevices, none), SET(GetProperties, properties), SET(GetComputeProperties, compute);
    SET(GetModuleProperties, modules), SET(GetCommandQueueGroupProperties, engines), SET(GetMemoryProperties, memories);
    SET(GetMemoryAccessProperties, accesses), SET(GetCacheProperties, caches), SET(GetImageProperties, no_images);
    SET(GetStatus, succeed), SET(GetGlobalTimestamps, timestamps);
    SET_LATER(18, no_root);
    return SUCCESS;
}

TABLE(Context, context) {
    SET(Create, new_context), SET(CreateEx, new_context_of), SET(Destroy, succeed), SET(GetStatus, succeed);
    SET(MakeMemoryResident, succeed), SET(EvictMemory, succeed);
    return SUCCESS;
}

TABLE(Mem, mem) {
    SET(AllocDevice, on_device), SET(AllocShared, shared), SET(AllocHost, on_host), SET(Free, release);
    SET(FreeExt, release_by_policy), SET(GetAllocProperties, kind), SET(GetAddressRange, range);
    return SUCCESS;
}
