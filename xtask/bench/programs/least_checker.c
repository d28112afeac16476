// A plug-in that does the least that a checker must, if a finding is to name the line of an earlier call: it reads the
// stack of each command and of each release of an event. It checks nothing, and keeps only the latest site.
#include "offtrace_layer.h"
#include <stddef.h>
#include <string.h>

static const offtrace_host *offtrace;
static volatile uint32_t latest_site;

static int32_t wants(void *state, const char *function) {
    static const char *const starts[] = {"clEnqueue", "clReleaseEvent", "cuLaunch", "cuMemcpy", "cuMemset"};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (!strncmp(function, starts[i], strlen(starts[i]))) return 1;
    return 0;
}

static int32_t enter(void *state, offtrace_call *call) {
    latest_site = offtrace->site(call);
    return 0;
}

const offtrace_layer *offtrace_layer_init(const offtrace_host *host) {
    static const offtrace_layer layer = {.abi = OFFTRACE_LAYER_ABI, .name = "least checker", .wants = wants, .enter = enter};
    offtrace = host;
    return &layer;
}
