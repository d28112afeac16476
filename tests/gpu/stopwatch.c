// A plug-in that only works the stopwatch of launch_speed.cu. With SIGN 1 it lets the watch run during each call, and with
// SIGN -1 it stops the watch. One of each, around other layers, leaves the time of those layers on it.
#include "offtrace_layer.h"

void add_to_stopwatch(int sign);

static int32_t enter(void *state, offtrace_call *call) {
    add_to_stopwatch(-SIGN);
    return 0;
}

static void leave(void *state, offtrace_call *call) { add_to_stopwatch(SIGN); }

const offtrace_layer *offtrace_layer_init(const offtrace_host *host) {
    static const offtrace_layer layer = {.abi = OFFTRACE_LAYER_ABI, .name = "stopwatch", .enter = enter, .exit = leave};
    return &layer;
}
