// A layer that holds a program to a memory budget: it refuses any OpenCL buffer larger than
// BUDGET_BYTES (1 MiB unless set), and draws the bytes allocated so far in the trace.
//
//   cc -shared -fPIC -I layer/plugin/include samples/layers/c/budget.c -o libbudget.so
//   offtrace run --layers trace,./libbudget.so -- ./app
#include <inttypes.h>
#include <offtrace_layer.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE_ARGUMENT = 2, CL_MEM_OBJECT_ALLOCATION_FAILURE = -4 };

static const offtrace_host *host;
static uint64_t budget = 1 << 20;
static _Atomic int64_t allocated;

static int32_t wants(void *state, const char *function) {
    return strcmp(function, "clCreateBuffer") == 0;
}

static int32_t enter(void *state, offtrace_call *call) {
    uint64_t size = call->arguments[SIZE_ARGUMENT];
    if (size <= budget) return 0;

    char message[128];
    snprintf(message, sizeof message, "has a %s of %" PRIu64 " bytes, over the budget of %" PRIu64,
             call->argument_names[SIZE_ARGUMENT], size, budget);
    host->report(call, "over-budget", OFFTRACE_ERROR, message, "work in smaller pieces");
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
}

static void leave(void *state, offtrace_call *call) {
    if (call->status == 0) host->counter("bytes allocated", allocated += call->arguments[SIZE_ARGUMENT]);
}

const offtrace_layer *offtrace_layer_init(const offtrace_host *given) {
    static const offtrace_layer layer = {
        .abi = OFFTRACE_LAYER_ABI, .name = "budget", .wants = wants, .enter = enter, .exit = leave};
    const char *bytes = getenv("BUDGET_BYTES");
    if (bytes) budget = strtoull(bytes, NULL, 10);
    host = given;
    return &layer;
}
