/* A Level Zero driver for machines that have no Intel GPU, loaded through ZE_ENABLE_ALT_DRIVERS: what its parts share.
 *
 * Its kernels run on an OpenCL driver for CPUs. Like a GPU it is late: a command runs only once somebody waits for
 * it, and a queue that nobody waits for stands still. Variables:
 *
 *   TEST_OPENCL_DRIVER=PATH   Intel's libintelocl.so. It is opened by its path, so that its calls pass no door
 *   TEST_ZE_LOSE_DEVICE=1     the first kernel loses the device
 */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <level_zero/ze_ddi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(hidden)
#define EXPORT __attribute__((visibility("default")))
#define NEW(type) ((type *)calloc(1, sizeof(type)))
#define SUCCESS ZE_RESULT_SUCCESS
#define FAILURE(name) ZE_RESULT_ERROR_##name

enum { MAX_ARGUMENTS = 64 };

/* A kernel with its settings. A launch keeps a copy. */
typedef struct {
    cl_kernel kernel;
    uint64_t pointers;
    size_t group[3], offset[3];
    struct { size_t size; void *value; } arguments[MAX_ARGUMENTS];
} Kernel;

extern cl_icd_dispatch *cl;
extern cl_platform_id platform;
extern cl_device_id device;
extern cl_context context;
extern cl_command_queue queue;

/* Keeps the thread's last error description, and returns the status. */
ze_result_t fail(ze_result_t status, const char *description);
uint64_t now(void);
bool is_allocated(const void *address);
/* Sets the size of a group, and each argument from a list that has no sizes. */
ze_result_t set_all(Kernel *kernel, ze_group_count_t group, void **values);
ze_result_t run_kernel(const Kernel *kernel, ze_group_count_t groups);
/* Runs every command that can run. */
void run_all(void);
ze_result_t succeed(void);
#pragma GCC visibility pop

/* Fills a table. Its entries after release 1.4 are known by their places, which only a newer loader's table has. */
#define TABLE(name, type) EXPORT ze_result_t zeGet##name##ProcAddrTable(ze_api_version_t version, ze_##type##_dditable_t *table)
#define SET(entry, function) table->pfn##entry = (void *)function
#define SET_LATER(place, function) if (version >= ZE_MAKE_VERSION(1, 9)) ((void **)table)[place] = function
