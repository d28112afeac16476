/* Kernels for offtrace's host device, written in C.
 *
 * Give urProgramCreateWithBinary an array of offtrace_host_kernel as the binary, with its size in
 * bytes as the length. Then use urProgramBuild and urKernelCreate as on any device. */
#ifndef OFFTRACE_HOST_H
#define OFFTRACE_HOST_H

#include <stddef.h>
#include <stdint.h>

/* The value of `magic` for this version of the two structs. */
#define OFFTRACE_HOST_KERNEL UINT64_C(0x4f46464b524e0001)

/* One work-item. Unused dimensions have size 1. */
typedef struct offtrace_host_item {
    size_t id[3]; /* The global id, offset included. */
    size_t offset[3];
    size_t size[3];
    size_t group_size[3];
    size_t arg_count;
    const size_t *arg_sizes; /* The bytes at each args[i]; 0 for memory that the device didn't allocate. */
} offtrace_host_item;

typedef struct offtrace_host_kernel {
    uint64_t magic;
    const char *name;
    /* Runs one work-item, on any thread. args[i] points at a value's bytes, or is the address of USM,
     * a buffer or local memory. A group's items run one after the other, so there is no barrier. */
    void (*run)(const offtrace_host_item *item, void *const *args, void *data);
    void *data;
    /* Called with `data` once the kernel can't run any more. May be null. */
    void (*release)(void *data);
} offtrace_host_kernel;

#endif
