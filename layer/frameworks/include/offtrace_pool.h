/* Tells offtrace of the blocks that an allocator cuts from a driver's allocations. Each block then has its own bounds,
 * stack and lifetime. Nothing is linked: without offtrace, these functions do nothing.
 *
 * Compile with _GNU_SOURCE, which C++ compilers define themselves. Any thread may call them. */
#ifndef OFFTRACE_POOL_H
#define OFFTRACE_POOL_H

#include <dlfcn.h>
#include <stddef.h>

/* The function that offtrace exports as `name`, or null. `known` remembers the answer, and starts as null. */
static inline void *offtrace_pool_find(const char *name, void **known) {
    void *function = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!function) {
        function = dlsym(RTLD_DEFAULT, name);
        if (!function) (void)dlerror();
        __atomic_store_n(known, function ? function : (void *)known, __ATOMIC_RELAXED);
    }
    return function == (void *)known ? NULL : function;
}

/* The `size` bytes at `block` are given out. `queue` is the stream or queue that they are meant for, or null for the
 * default one. Call this before any command uses the block. */
static inline void offtrace_pool_allocated(const void *block, size_t size, const void *queue) {
    static void *known;
    union {
        void *address;
        void (*call)(const void *, size_t, const void *);
    } tell = {offtrace_pool_find("offtrace_pool_allocated_v1", &known)};
    if (tell.address) tell.call(block, size, queue);
}

/* `block` goes back to the pool. Commands that were submitted earlier may still be using it. Call this before another
 * thread can get the same bytes. */
static inline void offtrace_pool_freed(const void *block) {
    static void *known;
    union {
        void *address;
        void (*call)(const void *);
    } tell = {offtrace_pool_find("offtrace_pool_freed_v1", &known)};
    if (tell.address) tell.call(block);
}

#endif
