/* What the Level Zero cases start with: two immediate lists, a queue with a regular list and a fence, two events,
 * three zeroed buffers, host memory, and the kernels of kernels.cl, whose SPIR-V lies at the path KERNELS. */
#include "../cuda/cases.h"
#include <level_zero/ze_api.h>

enum { N = 1024, BYTES = N * sizeof(unsigned), IN_ORDER = 2 };

static ze_driver_handle_t driver;
static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_command_queue_handle_t queue;
static ze_command_list_handle_t one, two, list;
static ze_fence_handle_t fence;
static ze_event_handle_t event, other;
static ze_module_handle_t module;
static ze_kernel_handle_t fill, copy;
static unsigned *a, *b, *c, *host;

/* Macros, so that the call is on the case's own line. ORDER is a signal event, then a wait list. */
#define DESCRIBE(type, TYPE, ...) &(ze_##type##_desc_t){ZE_STRUCTURE_TYPE_##TYPE##_DESC, NULL, __VA_ARGS__}
#define PLAIN NULL, 0, NULL
#define SIGNAL(event) event, 0, NULL
#define AFTER(count, event) NULL, count, &event
#define ALLOCATE(in, address, bytes) zeMemAllocDevice(in, DESCRIBE(device_mem_alloc, DEVICE_MEM_ALLOC), bytes, 0, device, (void **)&(address))
#define ARGUMENT(kernel, index, type, value) zeKernelSetArgumentValue(kernel, index, sizeof(type), &(type){value})
#define LAUNCH(in, kernel, ...) zeCommandListAppendLaunchKernel(in, kernel, &(ze_group_count_t){N / 64, 1, 1}, __VA_ARGS__)
#define FILL(in, to, ...) (ARGUMENT(fill, 0, void *, to) | ARGUMENT(fill, 1, unsigned, 7) | LAUNCH(in, fill, __VA_ARGS__))
#define COPY(in, to, from, ...) (ARGUMENT(copy, 0, void *, to) | ARGUMENT(copy, 1, void *, from) | LAUNCH(in, copy, __VA_ARGS__))
#define MOVE(in, to, from, ...) zeCommandListAppendMemoryCopy(in, to, from, BYTES, __VA_ARGS__)
#define CLEAR(in, to, bytes, ...) zeCommandListAppendMemoryFill(in, to, &(char){0}, 1, bytes, __VA_ARGS__)
#define RUN(fence) zeCommandQueueExecuteCommandLists(queue, 1, &list, fence)
#define WAIT(event) zeEventHostSynchronize(event, UINT64_MAX)

static ze_command_list_handle_t immediate(int flags) {
    ze_command_list_handle_t made = NULL;
    OK(zeCommandListCreateImmediate(context, device, DESCRIBE(command_queue, COMMAND_QUEUE, .flags = flags), &made));
    return made;
}

static ze_event_handle_t new_event(int flags) {
    ze_event_pool_handle_t pool;
    ze_event_handle_t made = NULL;
    OK(zeEventPoolCreate(context, DESCRIBE(event_pool, EVENT_POOL, ZE_EVENT_POOL_FLAG_HOST_VISIBLE | flags, 1), 0, NULL, &pool));
    OK(zeEventCreate(pool, DESCRIBE(event, EVENT, .signal = ZE_EVENT_SCOPE_FLAG_HOST), &made));
    return made;
}

static void finish(ze_command_list_handle_t of) {
    ze_event_handle_t end = new_event(0);
    OK(zeCommandListAppendBarrier(of, SIGNAL(end)));
    OK(WAIT(end));
}

static ze_kernel_handle_t kernel(const char *name) {
    ze_kernel_handle_t made = NULL;
    OK(zeKernelCreate(module, DESCRIBE(kernel, KERNEL, 0, name), &made));
    OK(zeKernelSetGroupSize(made, 64, 1, 1));
    return made;
}

static uint8_t code[1 << 16];
static size_t code_size;
#define BUILD(size) zeModuleCreate(context, device, DESCRIBE(module, MODULE, ZE_MODULE_FORMAT_IL_SPIRV, size, code), &module, NULL)

int main(int argc, char **argv) {
    if (zeInit(0)) return puts("no driver"), 0;
    OK(zeDriverGet(&(uint32_t){1}, &driver));
    OK(zeDeviceGet(driver, &(uint32_t){1}, &device));
    OK(zeContextCreate(driver, DESCRIBE(context, CONTEXT), &context));
    OK(zeCommandQueueCreate(context, device, DESCRIBE(command_queue, COMMAND_QUEUE), &queue));
    OK(zeCommandListCreate(context, device, DESCRIBE(command_list, COMMAND_LIST), &list));
    OK(zeFenceCreate(queue, DESCRIBE(fence, FENCE), &fence));
    one = immediate(0), two = immediate(0), event = new_event(0), other = new_event(0);
    code_size = fread(code, 1, sizeof code, fopen(KERNELS, "rb"));
    OK(BUILD(code_size));
    fill = kernel("fill"), copy = kernel("copy");
    OK(zeMemAllocHost(context, DESCRIBE(host_mem_alloc, HOST_MEM_ALLOC), BYTES, 0, (void **)&host));
    unsigned **buffers[] = {&a, &b, &c};
    for (int i = 0; i < 3; i++) {
        OK(ALLOCATE(context, *buffers[i], BYTES));
        OK(CLEAR(one, *buffers[i], BYTES, PLAIN));
    }
    finish(one);
    return run_case(argc, argv);
}
