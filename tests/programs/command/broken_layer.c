// A plug-in that is broken in the way that BROKEN names.
#include <offtrace_layer.h>
#include <stdlib.h>
#include <string.h>

static const offtrace_host *host;

static int32_t wants(void *state, const char *function) { return !strcmp(function, "clCreateBuffer"); }
static int32_t give_up_before(void *state, offtrace_call *call) { return host->fail("gave up before"), 0; }
static void give_up_after(void *state, offtrace_call *call) { host->fail("gave up after"); }

const offtrace_layer *offtrace_layer_init(const offtrace_host *given) {
    static offtrace_layer layer = {.abi = OFFTRACE_LAYER_ABI, .name = "broken", .wants = wants};
    const char *how = getenv("BROKEN");
    host = given;
    if (!strcmp(how, "version")) layer.abi = 99;
    if (!strcmp(how, "before")) layer.enter = give_up_before;
    if (!strcmp(how, "after")) layer.exit = give_up_after;
    return &layer;
}
