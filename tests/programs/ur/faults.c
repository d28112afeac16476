// `faults NAME` makes one mistake with UR, at the line marked with NAME; `faults NAME fixed` does it right.
// It runs on the last device of the last adapter that has one, in either release.
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <ur_api.h>

#define IS(call, wanted) do { ur_result_t got = (call); if (got != (wanted)) { printf("line %d: %d\n", __LINE__, got); exit(1); } } while (0)
#define OK(call) IS(call, UR_RESULT_SUCCESS)
// A call that must be refused with `status` when it is wrong.
#define REFUSED(call, status) IS(call, wrong ? UR_RESULT_ERROR_##status : UR_RESULT_SUCCESS)
#define NO_EVENTS 0, NULL, NULL
enum { BYTES = 1024 };

static int wrong;
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_queue_handle_t queue, other;
static ur_mem_handle_t buffer;
static char host[4 * BYTES], zero;

static ur_mem_handle_t new_buffer(ur_context_handle_t owner) {
    ur_mem_handle_t made;
    OK(urMemBufferCreate(owner, UR_MEM_FLAG_READ_WRITE, BYTES, NULL, &made));
    return made;
}

static char *new_usm(void) {
    void *made;
    OK(urUSMDeviceAlloc(context, device, NULL, NULL, BYTES, &made));
    return made;
}

static void null_handle(void) {
    REFUSED(urQueueFinish(wrong ? NULL : queue), INVALID_NULL_HANDLE); // <- null_handle: invalid-argument
}

static void null_pointer(void) {
    REFUSED(urEnqueueMemBufferRead(queue, buffer, true, 0, BYTES, wrong ? NULL : host, NO_EVENTS), INVALID_NULL_POINTER); // <- null_pointer: invalid-argument
}

static void null_wait_list(void) {
    REFUSED(urEnqueueEventsWait(queue, wrong, NULL, NULL), INVALID_EVENT_WAIT_LIST); // <- null_wait_list: invalid-argument
}

static void other_type(void) {
    REFUSED(urQueueFinish(wrong ? (ur_queue_handle_t)buffer : queue), INVALID_QUEUE); // <- other_type: invalid-argument
}

static void unknown_flags(void) {
    ur_mem_handle_t made;
    if (!urMemBufferCreate(context, UR_MEM_FLAG_READ_WRITE | wrong << 20, BYTES, NULL, &made)) OK(urMemRelease(made)); // <- unknown_flags: invalid-argument
}

static void odd_alignment(void) {
    ur_usm_desc_t desc = {UR_STRUCTURE_TYPE_USM_DESC, NULL, 0, wrong ? 24 : 32};
    void *made;
    if (!urUSMHostAlloc(context, &desc, NULL, BYTES, &made)) OK(urUSMFree(context, made)); // <- odd_alignment: invalid-argument
}

static void overlapping_copy(void) {
    urEnqueueMemBufferCopy(queue, buffer, buffer, 0, wrong ? 8 : 16, 16, NO_EVENTS); // <- overlapping_copy: invalid-argument
}

static void read_past_end(void) {
    REFUSED(urEnqueueMemBufferRead(queue, buffer, true, wrong, BYTES, host, NO_EVENTS), INVALID_SIZE); // <- read_past_end: out-of-bounds
}

static void rectangle_past_end(void) {
    ur_rect_offset_t origin = {0, 0, 0};
    ur_rect_region_t region = {16, 8, 1};
    REFUSED(urEnqueueMemBufferReadRect(queue, buffer, true, origin, origin, region, wrong ? 145 : 144, 0, 0, 0, host, NO_EVENTS), INVALID_SIZE); // <- rectangle_past_end: out-of-bounds
}

static void pitched_past_end(void) {
    char *usm = new_usm();
    // Not every adapter has this function.
    ur_result_t result = urEnqueueUSMMemcpy2D(queue, true, usm, wrong ? 145 : 144, host, 16, 16, 8, NO_EVENTS); // <- pitched_past_end: out-of-bounds
    IS(result == UR_RESULT_ERROR_INVALID_SIZE, wrong);
    OK(urUSMFree(context, usm));
}

static void part_past_end(void) {
    ur_buffer_region_t region = {UR_STRUCTURE_TYPE_BUFFER_REGION, NULL, 512, 512 + wrong};
    ur_mem_handle_t part;
    REFUSED(urMemBufferPartition(buffer, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &region, &part), INVALID_BUFFER_SIZE); // <- part_past_end: out-of-bounds
    if (!wrong) OK(urMemRelease(part));
}

static void released_event(void) {
    ur_event_handle_t event;
    OK(urEnqueueMemBufferFill(queue, buffer, &zero, 1, 0, BYTES, 0, NULL, &event));
    if (wrong) OK(urEventRelease(event));
    REFUSED(urEventWait(1, &event), INVALID_EVENT); // <- released_event: use-after-release
    if (!wrong) OK(urEventRelease(event));
}

static void released_twice(void) {
    ur_mem_handle_t made = new_buffer(context);
    if (!wrong) OK(urMemRetain(made));
    OK(urMemRelease(made));
    REFUSED(urMemRelease(made), INVALID_MEM_OBJECT); // <- released_twice: double-release
}

static void leaked_events(void) {
    for (int i = 0; i < 20; i++) {
        ur_event_handle_t event;
        OK(urEnqueueMemBufferFill(queue, buffer, &zero, 1, 0, BYTES, 0, NULL, &event)); // <- leaked_events: leak
        if (!wrong) OK(urEventRelease(event));
    }
}

static void foreign_buffer(void) {
    ur_context_handle_t far;
    OK(urContextCreate(1, &device, NULL, &far));
    ur_mem_handle_t made = new_buffer(wrong ? far : context);
    urEnqueueMemBufferWrite(queue, made, true, 0, BYTES, host, NO_EVENTS); // <- foreign_buffer: wrong-context
    OK(urMemRelease(made));
    OK(urContextRelease(far));
}

static void filled_while_mapped(void) {
    void *mapped;
    OK(urEnqueueMemBufferMap(queue, buffer, true, UR_MAP_FLAG_READ, 0, 512, NO_EVENTS, &mapped));
    urEnqueueMemBufferFill(queue, buffer, &zero, 1, wrong ? 256 : 512, 512, NO_EVENTS); // <- filled_while_mapped: still-mapped
    OK(urEnqueueMemUnmap(queue, buffer, mapped, NO_EVENTS));
}

static void two_queues(void) {
    ur_event_handle_t written;
    OK(urEnqueueMemBufferWrite(queue, buffer, false, 0, BYTES, host, 0, NULL, &written)); // <- two_queues: unordered-access
    OK(urQueueFlush(queue));
    OK(urEnqueueMemBufferRead(other, buffer, true, 0, BYTES, host + BYTES, !wrong, wrong ? NULL : &written, NULL)); // <- two_queues: unordered-access
    OK(urEventRelease(written));
}

// On an out-of-order queue a barrier orders later commands, and a marker doesn't.
static void marker_for_barrier(void) {
    OK(urEnqueueMemBufferFill(other, buffer, &zero, 1, 0, BYTES, NO_EVENTS));
    OK((wrong ? urEnqueueEventsWait : urEnqueueEventsWaitWithBarrier)(other, NO_EVENTS));
    OK(urEnqueueMemBufferRead(other, buffer, true, 0, BYTES, host, NO_EVENTS)); // <- marker_for_barrier: unordered-access
}

// UR's own free waits for the commands that use the memory.
static void freed_while_pending(void) { // <- freed_while_pending: none
    char *usm = new_usm();
    OK(urEnqueueUSMFill(queue, usm, 1, &zero, BYTES, NO_EVENTS));
    OK(urUSMFree(context, usm));
}

static void forked(void) {
    pid_t child = fork();
    if (child == 0) {
        alarm(5);
        if (wrong) new_buffer(context); // <- forked: use-after-fork
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void bad_option(void) {
    // The SPIR-V of a module with no kernel: its header, two capabilities and its memory model.
    const uint32_t module[] = {0x07230203, 0x00010000, 0, 1, 0, 0x20011, 4, 0x20011, 6, 0x3000e, 2, 2};
    ur_program_handle_t program;
    OK(urProgramCreateWithIL(context, module, sizeof module, NULL, &program));
    urProgramBuild(context, program, wrong ? "-no-such-option" : ""); // <- bad_option: build-failed
    OK(urProgramRelease(program));
}

static void find_device(void) {
    ur_adapter_handle_t adapters[8];
    uint32_t count;
    OK(urAdapterGet(8, adapters, &count));
    for (uint32_t index = 0; index < count; index++) {
        ur_platform_handle_t platform;
        uint32_t found = 0;
        if (!urPlatformGet(adapters[index], 1, &platform, &found) && found)
            OK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    }
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    const struct { const char *name; void (*run)(void); } all[] = {
        CASE(null_handle), CASE(null_pointer), CASE(null_wait_list), CASE(other_type), CASE(unknown_flags),
        CASE(odd_alignment), CASE(overlapping_copy), CASE(read_past_end), CASE(rectangle_past_end),
        CASE(pitched_past_end), CASE(part_past_end), CASE(released_event), CASE(released_twice), CASE(leaked_events),
        CASE(foreign_buffer), CASE(filled_while_mapped), CASE(two_queues), CASE(marker_for_barrier),
        CASE(freed_while_pending), CASE(forked), CASE(bad_option)};
    wrong = argc < 3;
    OK(urLoaderInit(0, NULL));
    find_device();
    ur_queue_properties_t out_of_order = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, NULL, UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE};
    OK(urContextCreate(1, &device, NULL, &context));
    OK(urQueueCreate(context, device, NULL, &queue));
    OK(urQueueCreate(context, device, &out_of_order, &other));
    buffer = new_buffer(context);
    OK(urEnqueueMemBufferWrite(queue, buffer, true, 0, BYTES, host, NO_EVENTS));
    for (size_t index = 0; argc > 1 && index < sizeof all / sizeof *all; index++)
        if (!strcmp(argv[1], all[index].name)) all[index].run();
    OK(urQueueFinish(queue));
    OK(urQueueFinish(other));
    OK(urMemRelease(buffer));
    OK(urQueueRelease(queue));
    OK(urQueueRelease(other));
    OK(urContextRelease(context));
    OK(urLoaderTearDown());
    puts("done");
}
