// A plug-in that does the least that a checker must, if a finding is to name the line of an earlier call: it reads the
// stack of each command and of each release of an event. It checks nothing, and keeps nothing. With
// ABOVE_ADAPTER it takes the calls of UR, and not the native calls beneath them.
#include "offtrace_layer.h"
#include <stddef.h>
#include <string.h>

static const offtrace_host *offtrace;

static int32_t wants(void *state, const char *function) {
#ifdef ABOVE_ADAPTER
    static const char *const starts[] = {"urEnqueue", "urEventRelease"};
#else
    static const char *const starts[] = {"clEnqueue", "clReleaseEvent", "cuLaunch", "cuMemcpy", "cuMemset"};
#endif
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
        if (!strncmp(function, starts[i], strlen(starts[i]))) return 1;
    return 0;
}

static int32_t enter(void *state, offtrace_call *call) {
    offtrace->site(call);
    return 0;
}

const offtrace_layer *offtrace_layer_init(const offtrace_host *host) {
    static const offtrace_layer layer = {.abi = OFFTRACE_LAYER_ABI, .name = "least checker", .wants = wants, .enter = enter};
    offtrace = host;
    return &layer;
}
