/* A layer for offtrace, in a shared library. Name the library's path in OFFTRACE_LAYERS.
 *
 * The library exports offtrace_layer_init. Hooks run on the program's threads, many at once. API calls
 * that a hook makes itself pass no layer. Strings are UTF-8, and live until the hook returns. */
#ifndef OFFTRACE_LAYER_H
#define OFFTRACE_LAYER_H
#include <stdint.h>
#ifdef __cplusplus
extern "C" {
#endif

/* Within one version, fields are only ever added to the end of offtrace_call, offtrace_work and
 * offtrace_host. So a layer works with the offtrace that its header came from, and with later ones. */
#define OFFTRACE_LAYER_ABI 1

/* A call in progress. */
typedef struct offtrace_call {
    const char *function; /* "clCreateBuffer", "cuMemAlloc_v2" */
    const char *api;      /* "opencl", "ur" or "cuda" */
    /* A word for each parameter, in the order of the API's header. Signed numbers are sign-extended,
     * a float is the bits of a double, and a struct passed by value is its address. */
    const uint64_t *arguments;
    const char *const *argument_names;
    uint32_t argument_count;
    int32_t status;       /* in exit: what the call returned, or wrote to errcode_ret */
    uint64_t result;      /* in exit: the object that an OpenCL function returned */
    uint64_t correlation; /* the call's args.correlation in the trace */
    uint64_t scratch;     /* the layer's own, kept from enter to exit */
    const void *internal;
} offtrace_call;

enum { OFFTRACE_NOTE = 0, OFFTRACE_WARNING = 1, OFFTRACE_ERROR = 2 };

enum { OFFTRACE_KERNEL = 0, OFFTRACE_COPY = 1, OFFTRACE_FILL = 2 };

/* A kernel, copy or fill that a device has finished. */
typedef struct offtrace_work {
    const char *api;      /* the API that timed it */
    const char *name;     /* a kernel's, demangled; empty for other work */
    int32_t kind;         /* OFFTRACE_KERNEL, OFFTRACE_COPY or OFFTRACE_FILL */
    uint32_t device;      /* the device's number in this process */
    uint64_t queue;       /* a number that tells its queue from the API's others */
    uint64_t correlation; /* that of the call which submitted it; 0 if unknown */
    uint64_t start_ns;    /* on the clock of now_ns */
    uint64_t end_ns;
    uint64_t bytes;       /* copied or filled */
} offtrace_work;

/* What offtrace does for a layer. The table lives as long as the process. */
typedef struct offtrace_host {
    uint32_t abi;
    /* Raises a finding about the call, under a rule of the layer's own. help may be NULL. */
    void (*report)(const offtrace_call *call, const char *rule, int32_t severity, const char *message,
                   const char *help);
    /* These add to the trace, on the calling thread. */
    void (*instant)(const char *category, const char *name);
    void (*range)(const char *category, const char *name, uint64_t start_ns, uint64_t end_ns);
    void (*counter)(const char *name, int64_t value);
    /* The clock of range. */
    uint64_t (*now_ns)(void);
    /* Switches the layer off when its hook returns, with one message that gives the reason. */
    void (*fail)(const char *reason);
    /* The demangled name of the kernel that the call launches. NULL for any other call, and in exit for a
     * launch that failed. It asks the driver, which follows the call's handle as the launch itself does. */
    const char *(*kernel_name)(const offtrace_call *call);
    /* Call it in offtrace_layer_init, and the hook gets each piece of device work some time after its end, on
     * any thread, before finish. The trace layer takes the times, so it must be in OFFTRACE_LAYERS too. */
    void (*watch_work)(void (*hook)(void *state, const offtrace_work *work));
    /* A small number for the call's stack. Two calls of a process have the same number if they have the same stack. */
    uint32_t (*site)(const offtrace_call *call);
} offtrace_host;

/* A layer. Any hook may be NULL; each gets state as its first argument. */
typedef struct offtrace_layer {
    uint32_t abi; /* OFFTRACE_LAYER_ABI */
    const char *name;
    void *state;
    /* Asked once for each function: non-zero to get its calls. NULL wants all. */
    int32_t (*wants)(void *state, const char *function);
    /* Before the call. Returns 0 to go on, or the status to refuse it with. */
    int32_t (*enter)(void *state, offtrace_call *call);
    /* After the call, also a refused one. */
    void (*exit)(void *state, offtrace_call *call);
    /* At a normal exit, after the program's last call. */
    void (*finish)(void *state);
} offtrace_layer;

/* Returns the layer, which must stay valid; NULL to stay out. Runs again in a forked child. */
__attribute__((visibility("default"))) const offtrace_layer *offtrace_layer_init(const offtrace_host *host);

#ifdef __cplusplus
}
#endif
#endif
