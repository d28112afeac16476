/* Queues, lists, events and fences. Objects are never freed, so a faulty program can't crash the driver. */
#include "driver.h"
#include <unistd.h>

typedef struct Lane Lane;

/* One signal of an event. A counter-based event gets a new one from each command that signals it. */
typedef struct {
    bool is_set;
    uint64_t start, end;
    Lane *sender;
} Signal;

typedef struct {
    Signal *signal;
    bool is_counter_based;
} Event;

typedef struct Command {
    struct Command *next;
    enum { NOTHING, COPY, FILL, LAUNCH, RESET, TIME } kind;
    char *to;
    const char *from;
    size_t extent[3], to_pitch[2], from_pitch[2];
    Kernel *kernel;
    ze_group_count_t groups;
    /* Events as the command is appended, and their signals once it is submitted. */
    void *signal, **waits;
    uint32_t wait_count;
} Command;

/* A queue or a list. A regular list is not among `lanes`, and only keeps its commands. */
struct Lane {
    Lane *older;
    Command *first, *last;
    bool runs, is_synchronous;
};

static Lane *lanes;
static ze_result_t lost;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void *copy_of(const void *bytes, size_t size) { return size ? memcpy(malloc(size), bytes, size) : NULL; }

/* Runs the lane's first command, unless that still waits. */
static bool step(Lane *lane) {
    Command *it = lane ? lane->first : NULL;
    for (uint32_t i = 0; it && i < it->wait_count; i++)
        if (!((Signal *)it->waits[i])->is_set) return false;
    if (!it) return false;
    uint64_t start = now();
    for (size_t z = 0; it->kind == COPY && z < it->extent[2]; z++)
        for (size_t y = 0; y < it->extent[1]; y++)
            memmove(it->to + z * it->to_pitch[1] + y * it->to_pitch[0], it->from + z * it->from_pitch[1] + y * it->from_pitch[0], it->extent[0]);
    for (size_t at = 0; it->kind == FILL && at < it->extent[0]; at++) it->to[at] = it->from[at % it->extent[1]];
    if (it->kind == LAUNCH) lost = lost ?: run_kernel(it->kernel, it->groups);
    if (it->kind == RESET) ((Event *)it->to)->signal->is_set = false;
    if (it->kind == TIME) *(uint64_t *)it->to = start;
    if (it->signal) *(Signal *)it->signal = (Signal){true, start, now() + 1};
    lane->first = it->next;
    return free(it->waits), free(it), true;
}

static bool step_any(void) {
    Lane *lane = lanes;
    while (lane && !step(lane)) lane = lane->older;
    return lane;
}

void run_all(void) {
    pthread_mutex_lock(&lock);
    while (step_any()) continue;
    pthread_mutex_unlock(&lock);
}

/* Runs commands until the event is set, or else until the lane is empty. */
static ze_result_t wait_for(Lane *lane, Event *event, uint64_t timeout) {
    ze_result_t status = SUCCESS;
    uint64_t began = now();
    pthread_mutex_lock(&lock);
    while (!status && (event ? !event->signal->is_set : lane->runs && lane->first)) {
        if (step(event ? event->signal->sender : lane) || step_any()) continue;
        if ((now() - began) * 10 >= timeout) status = ZE_RESULT_NOT_READY;
        else pthread_mutex_unlock(&lock), usleep(200), pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
    return lost ? fail(lost, "a kernel has hung") : status;
}

static void push(Lane *lane, Command command) {
    Command *new = copy_of(&command, sizeof command);
    new->next = NULL, new->waits = copy_of(command.waits, command.wait_count * sizeof(void *));
    for (uint32_t i = 0; lane->runs && i < new->wait_count; i++) new->waits[i] = ((Event *)new->waits[i])->signal;
    Event *event = lane->runs ? new->signal : NULL;
    if (event && event->is_counter_based) event->signal = NEW(Signal);
    if (event) event->signal->sender = lane, new->signal = event->signal;
    *(lane->first ? &lane->last->next : &lane->first) = new;
    lane->last = new;
}

#define ORDER Event *signal, uint32_t count, void **waits

static ze_result_t append(Lane *lane, Command command, ORDER) {
    command.signal = signal, command.wait_count = count, command.waits = waits;
    pthread_mutex_lock(&lock);
    push(lane, command);
    pthread_mutex_unlock(&lock);
    return lane->is_synchronous ? wait_for(lane, NULL, UINT64_MAX) : SUCCESS;
}

static ze_result_t barrier(Lane *lane, ORDER) { return append(lane, (Command){}, signal, count, waits); }
static ze_result_t signal_event(Lane *lane, Event *event) { return barrier(lane, event, 0, NULL); }
static ze_result_t wait_on_events(Lane *lane, uint32_t count, void **waits) { return barrier(lane, NULL, count, waits); }
static ze_result_t reset_event(Lane *lane, Event *event) { return append(lane, (Command){.kind = RESET, .to = (char *)event}, NULL, 0, NULL); }
static ze_result_t write_time(Lane *lane, char *to, ORDER) { return append(lane, (Command){.kind = TIME, .to = to}, signal, count, waits); }

static ze_result_t copy(Lane *lane, char *to, const char *from, size_t size, ORDER) {
    return append(lane, (Command){NULL, COPY, to, from, {size, 1, 1}}, signal, count, waits);
}

static ze_result_t copy_region(Lane *lane, char *to, const ze_copy_region_t *at, uint32_t to_row, uint32_t to_slice, const char *from,
                               const ze_copy_region_t *of, uint32_t from_row, uint32_t from_slice, ORDER) {
    to += at->originX + (size_t)at->originY * to_row + (size_t)at->originZ * to_slice;
    from += of->originX + (size_t)of->originY * from_row + (size_t)of->originZ * from_slice;
    Command command = {NULL, COPY, to, from, {of->width, of->height, of->depth ?: 1}, {to_row, to_slice}, {from_row, from_slice}};
    return append(lane, command, signal, count, waits);
}

static ze_result_t fill(Lane *lane, char *to, const void *pattern, size_t length, size_t size, ORDER) {
    if (!length || length & (length - 1)) return fail(FAILURE(INVALID_SIZE), "the pattern's size is no power of two");
    return append(lane, (Command){NULL, FILL, to, copy_of(pattern, length), {size, length}}, signal, count, waits);
}

static ze_result_t launch(Lane *lane, Kernel *kernel, const ze_group_count_t *groups, ORDER) {
    return append(lane, (Command){.kind = LAUNCH, .kernel = copy_of(kernel, sizeof *kernel), .groups = *groups}, signal, count, waits);
}

static ze_result_t launch_with_parameters(Lane *lane, Kernel *kernel, const ze_group_count_t *groups, void *more, ORDER) {
    return launch(lane, kernel, groups, signal, count, waits);
}

static ze_result_t launch_with_arguments(Lane *lane, Kernel *kernel, ze_group_count_t groups, ze_group_count_t group, void **values, void *more, ORDER) {
    return set_all(kernel, group, values) ?: launch(lane, kernel, &groups, signal, count, waits);
}

static ze_result_t run_lists(Lane *lane, uint32_t list_count, Lane **lists, ORDER) {
    pthread_mutex_lock(&lock);
    push(lane, (Command){.waits = waits, .wait_count = count});
    for (uint32_t i = 0; i < list_count; i++)
        for (Command *command = lists[i]->first; command; command = command->next) push(lane, *command);
    pthread_mutex_unlock(&lock);
    return signal_event(lane, signal);
}

static ze_result_t execute(Lane *lane, uint32_t count, Lane **lists, Event *fence) { return run_lists(lane, count, lists, fence, 0, NULL); }
static ze_result_t synchronize(Lane *lane, uint64_t timeout) { return wait_for(lane, NULL, timeout); }
static ze_result_t new_list(void *in, void *of, void *description, Lane **made) { return *made = NEW(Lane), SUCCESS; }
static ze_result_t reset_list(Lane *lane) { return lane->runs ? SUCCESS : (lane->first = NULL, SUCCESS); }
static ze_result_t is_immediate(Lane *lane, ze_bool_t *answer) { return *answer = lane->runs, SUCCESS; }

static ze_result_t new_queue(void *in, void *of, const ze_command_queue_desc_t *description, Lane **made) {
    pthread_mutex_lock(&lock);
    Lane lane = {lanes, .runs = true, .is_synchronous = description->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS};
    *made = lanes = copy_of(&lane, sizeof lane);
    return pthread_mutex_unlock(&lock);
}

/* A pool is the event that its events start as. */
static ze_result_t new_pool(void *in, const ze_event_pool_desc_t *description, uint32_t count, void *devices, Event **made) {
    enum { COUNTER_BASED = 0x20014 };
    *made = NEW(Event);
    for (const ze_base_desc_t *more = description->pNext; more; more = more->pNext) (*made)->is_counter_based |= (int)more->stype == COUNTER_BASED;
    return SUCCESS;
}

static ze_result_t new_event(Event *pool, void *description, Event **made) {
    *made = copy_of(&(Event){NEW(Signal), pool && pool->is_counter_based}, sizeof(Event));
    return (*made)->signal->is_set = (*made)->is_counter_based, SUCCESS;
}

static ze_result_t new_fence(Lane *lane, void *description, Event **made) { return new_event(NULL, NULL, made); }
static ze_result_t host_signal(Event *event) { return event->signal->is_set = true, SUCCESS; }
static ze_result_t host_reset(Event *event) { return event->signal->is_set = event->is_counter_based, SUCCESS; }
static ze_result_t host_wait(Event *event, uint64_t timeout) { return wait_for(NULL, event, timeout); }
static ze_result_t status(Event *event) { return host_wait(event, 0); }

/* Asking for times runs nothing. */
static ze_result_t times(Event *event, ze_kernel_timestamp_result_t *result) {
    result->global = result->context = (ze_kernel_timestamp_data_t){event->signal->start, event->signal->end};
    return event->signal->is_set ? SUCCESS : ZE_RESULT_NOT_READY;
}

TABLE(CommandQueue, command_queue) {
    SET(Create, new_queue), SET(Destroy, succeed), SET(ExecuteCommandLists, execute), SET(Synchronize, synchronize);
    return SUCCESS;
}

TABLE(CommandList, command_list) {
    SET(Create, new_list), SET(CreateImmediate, new_queue), SET(Destroy, succeed), SET(Close, succeed), SET(Reset, reset_list);
    SET(AppendBarrier, barrier), SET(AppendMemoryCopy, copy), SET(AppendMemoryCopyRegion, copy_region), SET(AppendMemoryFill, fill);
    SET(AppendSignalEvent, signal_event), SET(AppendWaitOnEvents, wait_on_events), SET(AppendEventReset, reset_event);
    SET(AppendLaunchKernel, launch), SET(AppendLaunchCooperativeKernel, launch), SET(AppendWriteGlobalTimestamp, write_time);
    SET(AppendMemoryPrefetch, succeed), SET(AppendMemAdvise, succeed);
    SET_LATER(28, synchronize);
    SET_LATER(33, is_immediate);
    SET_LATER(36, launch_with_parameters);
    SET_LATER(37, launch_with_arguments);
    return SUCCESS;
}

EXPORT ze_result_t zeGetCommandListExpProcAddrTable(ze_api_version_t version, void **table) { return table[1] = run_lists, SUCCESS; }

TABLE(EventPool, event_pool) {
    SET(Create, new_pool), SET(Destroy, succeed);
    return SUCCESS;
}

TABLE(Event, event) {
    SET(Create, new_event), SET(Destroy, succeed), SET(HostSignal, host_signal), SET(HostSynchronize, host_wait);
    SET(QueryStatus, status), SET(HostReset, host_reset), SET(QueryKernelTimestamp, times);
    return SUCCESS;
}

TABLE(Fence, fence) {
    SET(Create, new_fence), SET(Destroy, succeed), SET(HostSynchronize, host_wait), SET(QueryStatus, status), SET(Reset, host_reset);
    return SUCCESS;
}
