/* Our CUDA adapter on the mock driver, with two GPUs: `cuda_adapter CASE`. A case prints what it saw. */
#include <stdbool.h>
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ur_api.h>
#define OK(call) do { int failure = (call); if (failure) { printf("line %d: status %d\n", __LINE__, failure); exit(1); } } while (0)

static const char PTX[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                          ".visible .entry two(.param .u32 a, .param .u32 b) { ret; }\n"
                          ".visible .entry bump(.param .u64 data) { ret; }\n";
static ur_device_handle_t devices[2];
static ur_context_handle_t context;
static const size_t ITEMS = 64, NO_OFFSET = 0;

int mock_kernel_two(void **args, const unsigned *grid, const unsigned *block) {
    printf("offsets %u %u\n", *(unsigned *)args[0], *(unsigned *)args[1]);
    return 0;
}

int mock_kernel_bump(void **args, const unsigned *grid, const unsigned *block) {
    ++**(unsigned **)args[0];
    return 0;
}

static ur_queue_handle_t new_queue(int device, ur_queue_flags_t flags) {
    ur_queue_handle_t queue;
    OK(urQueueCreate(context, devices[device], &(ur_queue_properties_t){UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, flags}, &queue));
    return queue;
}

/* A kernel that is built for the first `count` devices. */
static ur_kernel_handle_t new_kernel(const char *name, unsigned count) {
    ur_program_handle_t program;
    ur_kernel_handle_t kernel;
    const uint8_t *binaries[] = {(const uint8_t *)PTX, (const uint8_t *)PTX};
    OK(urProgramCreateWithBinary(context, count, devices, (size_t[]){sizeof PTX, sizeof PTX}, binaries, NULL, &program));
    OK(urProgramBuild(context, program, ""));
    OK(urKernelCreate(program, name, &kernel));
    OK(urProgramRelease(program));
    return kernel;
}

static void launches(void) {
    ur_queue_handle_t queue = new_queue(0, 0);
    ur_kernel_handle_t kernel = new_kernel("two", 1);
    ur_kernel_launch_property_t scratch = {UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY, {.workgroup_mem_size = 256}};
    const size_t sizes[][2] = {{128, 128}, {4, 1024}, {1, 8}}, offset = 8;
    for (int i = 0; i < 3; i++) {
        OK(urKernelSetArgLocal(kernel, 0, sizes[i][0], NULL));
        OK(urKernelSetArgLocal(kernel, 1, sizes[i][1], NULL));
        OK(urEnqueueKernelLaunch(queue, kernel, 1, i == 2 ? &offset : &NO_OFFSET, &ITEMS, &ITEMS, i == 0, i ? NULL : &scratch, 0, NULL, NULL));
    }
    uint32_t groups;
    ur_bool_t has_barrier;
    OK(urKernelSuggestMaxCooperativeGroupCount(kernel, devices[0], 1, &ITEMS, 0, &groups));
    OK(urDeviceGetInfo(devices[0], UR_DEVICE_INFO_ASYNC_BARRIER, sizeof has_barrier, &has_barrier, NULL));
    printf("%u groups, barrier %d\n", groups, has_barrier);
    OK(urQueueFinish(queue) || urKernelRelease(kernel) || urQueueRelease(queue));
}

static int is_started(CUdevice device) {
    unsigned flags;
    int active;
    OK(cuDevicePrimaryCtxGetState(device, &flags, &active));
    return active;
}

static void one_of_two(void) {
    void *memory, *pinned;
    OK(urUSMDeviceAlloc(context, devices[1], NULL, NULL, 64, &memory) || urUSMHostAlloc(context, NULL, NULL, 64, &pinned));
    printf("started %d %d\n", is_started(0), is_started(1));
    OK(urUSMFree(context, memory) || urUSMFree(context, pinned));
}

/* One buffer and one kernel serve both devices, and USM is copied from one to the other. */
static void both(void) {
    ur_queue_handle_t queues[] = {new_queue(0, 0), new_queue(1, 0)};
    ur_kernel_handle_t kernel = new_kernel("bump", 2);
    ur_mem_handle_t buffer;
    ur_event_handle_t events[4];
    unsigned value = 40, *memory[2];
    OK(urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE | UR_MEM_FLAG_ALLOC_COPY_HOST_POINTER, 4,
                         &(ur_buffer_properties_t){UR_STRUCTURE_TYPE_BUFFER_PROPERTIES, NULL, &value}, &buffer));
    OK(urKernelSetArgMemObj(kernel, 0, NULL, buffer));
    for (int i = 0; i < 2; i++) {
        OK(urUSMDeviceAlloc(context, devices[i], NULL, NULL, 4, (void **)&memory[i]));
        OK(urEnqueueKernelLaunch(queues[i], kernel, 1, &NO_OFFSET, &ITEMS, NULL, 0, NULL, i, i ? events : NULL, &events[i]));
    }
    OK(urEnqueueMemBufferRead(queues[0], buffer, true, 0, 4, &value, 1, &events[1], NULL));
    OK(urEnqueueUSMMemcpy(queues[0], false, memory[0], &value, 4, 0, NULL, &events[2]));
    OK(urEnqueueUSMMemcpy(queues[1], false, memory[1], memory[0], 4, 1, &events[2], &events[3]));
    unsigned copied = 0;
    ur_device_handle_t owner;
    OK(urEnqueueUSMMemcpy(queues[1], true, &copied, memory[1], 4, 0, NULL, NULL));
    OK(urUSMGetMemAllocInfo(context, memory[1], UR_USM_ALLOC_INFO_DEVICE, sizeof owner, &owner, NULL));
    printf("%u, on device %d\n", copied, owner == devices[1]);
    for (int i = 0; i < 4; i++) OK(urEventRelease(events[i]));
    for (int i = 0; i < 2; i++) OK(urQueueFinish(queues[i]) || urUSMFree(context, memory[i]) || urQueueRelease(queues[i]));
    OK(urMemRelease(buffer) || urKernelRelease(kernel));
}

static void peers(void) {
    int reaches[2];
    for (int i = 0; i < 2; i++)
        OK(urUsmP2PPeerAccessGetInfoExp(devices[0], devices[i], UR_EXP_PEER_INFO_UR_PEER_ACCESS_SUPPORT, sizeof(int), &reaches[i], NULL));
    OK(urUsmP2PEnablePeerAccessExp(devices[0], devices[1]));
    int again = urUsmP2PEnablePeerAccessExp(devices[0], devices[1]) != 0, backwards = urUsmP2PDisablePeerAccessExp(devices[1], devices[0]) != 0;
    OK(urUsmP2PDisablePeerAccessExp(devices[0], devices[1]));
    printf("reaches %d %d, refused %d %d, started %d\n", reaches[0], reaches[1], again, backwards, is_started(1));
}

/* The driver's pool serves only device memory, so the runtime counts host memory against the limit. */
static void limited_pool(void) {
    ur_queue_handle_t queue = new_queue(0, 0);
    ur_usm_pool_limits_desc_t limits = {UR_STRUCTURE_TYPE_USM_POOL_LIMITS_DESC, NULL, 4096, 0};
    ur_usm_pool_desc_t desc = {UR_STRUCTURE_TYPE_USM_POOL_DESC, &limits, 0};
    ur_usm_pool_handle_t pool;
    void *memory;
    OK(urUSMPoolCreateExp(context, devices[0], &desc, &pool));
    for (int i = 0; i < 3; i++) {
        OK(urEnqueueUSMHostAllocExp(queue, pool, 4096, NULL, 0, NULL, &memory, NULL));
        OK(urEnqueueUSMFreeExp(queue, pool, memory, 0, NULL, NULL));
    }
    OK(urQueueFinish(queue) || urUSMPoolDestroyExp(context, devices[0], pool) || urQueueRelease(queue));
}

/* The alignment is larger than the driver's, so the program's address is not the one to free. */
static void freed_again(void) {
    void *memory;
    OK(urUSMDeviceAlloc(context, devices[0], &(ur_usm_desc_t){UR_STRUCTURE_TYPE_USM_DESC, NULL, 0, 1 << 22}, NULL, 64, &memory));
    printf("failed %d", urUSMFree(context, memory) != 0);
    printf(" %d\n", urUSMFree(context, memory) != 0);
}

static volatile unsigned gate;

/* Makes the command's stream wait for the gate. */
static void hold(ur_queue_handle_t queue, void *unused) {
    ur_native_handle_t stream;
    OK(urQueueGetNativeHandle(queue, NULL, &stream));
    OK(cuStreamWaitValue32((CUstream)stream, (CUdeviceptr)&gate, 1, 0));
}

static void nothing(ur_queue_handle_t queue, void *unused) {}

static ur_event_handle_t command(ur_queue_handle_t queue, ur_exp_enqueue_native_command_function_t work, ur_event_handle_t after) {
    ur_event_handle_t event;
    OK(urEnqueueNativeCommandExp(queue, work, NULL, 0, NULL, NULL, after != NULL, after ? &after : NULL, &event));
    return event;
}

static void show(const char *name, ur_event_handle_t event) {
    ur_event_status_t status;
    OK(urEventGetInfo(event, UR_EVENT_INFO_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    printf("%s %s\n", name, status == UR_EVENT_STATUS_COMPLETE ? "ended" : "waits");
    OK(urEventRelease(event));
}

/* One command is held up. Only what must follow it waits. */
static void held_up(ur_queue_flags_t flags, bool takes_stream) {
    ur_queue_handle_t queue = new_queue(0, flags);
    ur_event_handle_t earlier = command(queue, nothing, NULL), held = command(queue, hold, NULL), marker;
    ur_native_handle_t stream;
    show("earlier", earlier);
    if (takes_stream) OK(urQueueGetNativeHandle(queue, NULL, &stream));
    show("independent", command(queue, nothing, NULL));
    show("dependent", command(queue, nothing, held));
    show("second dependent", command(queue, nothing, held));
    OK(urEnqueueEventsWait(queue, 0, NULL, &marker));
    show("marker", marker);
    show("after the marker", command(queue, nothing, NULL));
    OK(urEnqueueEventsWaitWithBarrier(queue, 0, NULL, NULL));
    OK(urEventRelease(command(queue, nothing, NULL)));
    show("after the barrier", command(queue, nothing, NULL));
    gate = 1;
    OK(urQueueFinish(queue));
    show("held", held);
    OK(urQueueRelease(queue));
}

int main(int argc, char **argv) {
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    uint32_t platforms, count;
    OK(urLoaderInit(0, NULL) || urAdapterGet(1, &adapter, NULL) || urPlatformGet(adapter, 1, &platform, &platforms));
    OK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 2, devices, &count) || platforms != 1 || count != 2);
    OK(urContextCreate(2, devices, NULL, &context));
    if (!strcmp(argv[1], "launches")) launches();
    if (!strcmp(argv[1], "one_of_two")) one_of_two();
    if (!strcmp(argv[1], "both")) both();
    if (!strcmp(argv[1], "peers")) peers();
    if (!strcmp(argv[1], "limited_pool")) limited_pool();
    if (!strcmp(argv[1], "freed_again")) freed_again();
    if (!strcmp(argv[1], "in_order")) held_up(0, false);
    if (!strcmp(argv[1], "out_of_order")) held_up(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE, false);
    if (!strcmp(argv[1], "stream_taken")) held_up(UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE, true);
    OK(urContextRelease(context) || urAdapterRelease(adapter) || urLoaderTearDown());
}
