/* A CUDA driver for machines that have no GPU: what its parts share.
 *
 * Device memory is host memory, and work is done at the moment it is submitted. Variables:
 *
 *   MOCK_CUDA_VERSION=12020    the driver's version; cuGetProcAddress hides what came later, and an
 *                              export that came later returns CUDA_ERROR_NOT_SUPPORTED
 *   MOCK_CUDA_DEVICES=2        how many devices there are (1); with 0, cuInit fails
 *   MOCK_CUDA_CAPABILITY=61    their compute capability (90)
 *   MOCK_CUDA_HOST_THREADS=1   each host function runs on a thread of its own, and every wait waits for
 *                              it; later work is still done at once
 *   MOCK_CUDA_PAGEABLE=1       their kernels can use the host's ordinary memory, as with HMM
 *   MOCK_CUDA_FAIL=cuMemAlloc_v2=54321[@N]    that function returns that number, always or on call N
 *
 * cuFutureFunction(a, ..., h, long *sum) stands for a function that is newer than any header.
 */
#ifndef MOCK_H
#define MOCK_H

#define _GNU_SOURCE
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)

enum { MAX_DEVICES = 8, MAX_PARAMS = 32, MAX_PARAM_BYTES = 4096, MAX_SHARED = 48 << 10, MAX_REGISTERS = 65536 };
#define DEVICE_MEMORY ((size_t)4 << 30)

/* ---- Entry points ---- */

/* What a function needs before its body runs. */
typedef enum { NOTHING, DRIVER, CONTEXT } Needs;

/* Takes the driver's lock, and says whether the call may go on. */
CUresult enter(const char *function, Needs needs, bool per_thread_stream);
CUresult leave(CUresult status);
/* Releases the driver's lock for a moment, so that other threads can call. */
void pause_unlocked(void);
/* Gives the log's listeners the reason, and returns the status. */
CUresult fail(CUresult status, const char *format, ...) __attribute__((format(printf, 2, 3)));
int setting(const char *name, int otherwise);
int driver_version(void);
/* The driver version that brought a function; 0 for a function that every version has. */
int introduced_in(const char *function);

#define EXPORT(symbol, name, needs, per_thread, params, args)  \
    __attribute__((visibility("default"))) CUresult symbol params { \
        CUresult entered = enter(#name, needs, per_thread);    \
        return leave(entered ? entered : name##_body args);    \
    }

/* Defines a function; its body follows. */
#define ENTRY(needs, name, params, args)           \
    static CUresult name##_body params;            \
    EXPORT(name, name, needs, false, params, args) \
    static CUresult name##_body params

/* The same, with the variant for per-thread default streams that has this suffix. */
#define STREAMED(suffix, name, params, args)                \
    static CUresult name##_body params;                     \
    EXPORT(name, name, CONTEXT, false, params, args)        \
    EXPORT(name##suffix, name, CONTEXT, true, params, args) \
    static CUresult name##_body params

/* ---- Objects. As in a real driver, a destroyed object's address is soon used again. ---- */

typedef enum { K_CONTEXT = 1, K_STREAM, K_EVENT, K_MODULE, K_FUNCTION, K_GRAPH, K_EXEC, K_POOL, K_LINK, K_GREEN, K_ARRAY, KINDS } Kind;

typedef struct Object {
    /* As in a real driver, a live stream or event starts with an address, and a dead one doesn't. */
    struct Object *self;
    Kind kind;
    bool alive;
    CUcontext context;
    struct Object *next;
} Object;

void *create(Kind kind, size_t size);
bool is_live(const void *handle, Kind kind);
CUresult destroy(void *handle, Kind kind);
/* Every object of a kind, dead ones too, linked by `next`. */
Object *objects(Kind kind);

struct CUctx_st {
    Object object;
    CUdevice device;
    unsigned flags;
    int retains;
    /* How often the context has lost its objects. */
    unsigned generation;
    bool primary, active;
    CUstream legacy, per_thread;
    /* For a green context's CUcontext, the primary context that does its work. */
    CUcontext parent;
    /* A kernel's fault. The next wait returns the fault, and so does every later call. */
    CUresult fault;
    bool fault_seen;
    /* A bit for each device whose memory it has been given access to. */
    unsigned peers;
};

/* A cuStreamWaitValue32 that may not be satisfied yet: the only way for work to stay pending. */
typedef struct {
    volatile unsigned *address;
    unsigned value;
} Gate;

struct CUstream_st {
    Object object;
    unsigned flags;
    int priority;
    Gate gate;
    CUgraph capture;
    /* The nodes that the capture's next command waits for. */
    CUgraphNode after[64];
    size_t after_count;
};

typedef struct {
    char name[256];
    CUdeviceptr address;
    size_t size;
} Global;

/* A module or a library. */
struct CUmod_st {
    Object object;
    Global globals[16];
    int global_count;
};

/* A function or a kernel. */
struct CUfunc_st {
    Object object;
    CUmodule module;
    char name[256];
    size_t param_count, offsets[MAX_PARAMS], sizes[MAX_PARAMS];
    int max_threads, registers, max_dynamic_shared;
};

/* One piece of device work. */
typedef struct Work {
    enum { COPY, SET, LAUNCH, HOST_CALL, EMPTY } kind;
    struct Work *next;
    /* In an executable graph, the node that it is a copy of. */
    const struct Work *node;
    char *to;
    const char *from;
    size_t width, height, depth, to_pitch, to_slice, from_pitch, from_slice;
    unsigned value, element;
    CUfunction function;
    unsigned grid[3], block[3];
    char *params;
    CUhostFn callback;
    void *user;
    /* The graphs that a conditional or child node owns. Only the one at `chosen` runs, if there is one. */
    CUgraph *bodies;
    unsigned body_count, chosen;
} Work;

/* A graph or an executable graph: work, in an order that satisfies its dependencies. */
struct CUgraph_st {
    Object object;
    Work *first;
    CUstream origin;
    CUstreamCaptureMode mode;
    const void *thread;
    bool invalidated;
};

extern __thread bool per_thread_default;

CUcontext current_context(void);
CUresult retain_primary(CUcontext *context, CUdevice device);
CUresult release_primary(CUdevice device);
CUstream new_stream(unsigned flags, int priority);
/* The stream that a handle means, or null if it is dead. */
CUstream resolve(CUstream handle);
/* Does the work, or adds it to the stream's capture. */
CUresult submit(CUstream handle, const Work *work);
/* The same on the default stream, and waits for it. */
CUresult submit_and_wait(const Work *work);
void perform(const Work *work, CUcontext context);
CUresult run_kernel(const Work *work);
CUresult synchronize_context(CUcontext context);
Work *append(CUgraph graph, const Work *work);
CUresult kernel_work(Work *work, char *buffer, const CUDA_KERNEL_NODE_PARAMS *launch);

/* Fails, and spoils the capture, if the thread may not make an unsafe call now. */
CUresult check_unsafe_call(void);
/* Fails, and spoils the capture, if this is a legacy stream that would have to wait for a capturing stream. */
CUresult check_implicit_wait(CUstream stream);
CUresult spoil(CUgraph capture, CUresult status);

typedef enum { DEVICE, PINNED, MANAGED, REGISTERED, POOLED, RESERVED, GLOBAL } MemoryKind;

typedef struct Allocation {
    CUdeviceptr base;
    size_t size;
    MemoryKind kind;
    CUcontext context;
    struct Allocation *next;
    CUmemoryPool pool;
    bool syncs_memops;
    CUmemAccess_flags access;
} Allocation;

CUresult allocate(CUdeviceptr *address, size_t size, MemoryKind kind);
Allocation *allocation_at(CUdeviceptr address);
void release(Allocation *allocation);
void release_memory_of(CUcontext context);
bool is_device_address(CUdeviceptr address);
/* Where an array's texels lie, and the bytes of its rows and slices. False for a dead array. */
bool texels_of(CUarray array, char **texels, size_t *pitch, size_t *slice);

#pragma GCC visibility pop

#endif
