/* A plug-in that prints the number of the site of each call that makes or releases a buffer. */
#include "offtrace_layer.h"
#include <stdio.h>
#include <string.h>

static const offtrace_host *offtrace;

static int32_t wants(void *state, const char *function) {
    return !strcmp(function, "clCreateBuffer") || !strcmp(function, "clReleaseMemObject");
}

static int32_t enter(void *state, offtrace_call *call) {
    fprintf(stderr, "site %u\n", offtrace->site(call));
    return 0;
}

const offtrace_layer *offtrace_layer_init(const offtrace_host *host) {
    static const offtrace_layer layer = {.abi = OFFTRACE_LAYER_ABI, .name = "sites", .wants = wants, .enter = enter};
    offtrace = host;
    return &layer;
}
