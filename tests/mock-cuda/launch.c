/* Launches. A kernel's work is chosen by its name:
 *
 *   - a function `mock_kernel_NAME` of type Body, if the process exports one (link with -rdynamic);
 *   - else one of the built-in bodies below, which do what the PTX in kernels.h does on a GPU;
 *   - else nothing.
 */
#include "mock.h"
#include <dlfcn.h>

/* Does a whole launch. `args` points at each argument, and ends with null. Returns 0, or the fault's status. */
typedef CUresult Body(void **args, const unsigned grid[3], const unsigned block[3]);

static bool is_usable(const void *address) {
    return allocation_at((CUdeviceptr)address) || (address && setting("MOCK_CUDA_PAGEABLE", 0));
}

static size_t elements(void *count, const unsigned grid[3], const unsigned block[3]) {
    size_t threads = (size_t)grid[0] * block[0], wanted = *(unsigned *)count;
    return wanted < threads ? wanted : threads;
}

static CUresult fill(void **args, const unsigned grid[3], const unsigned block[3]) {
    unsigned *to = *(unsigned **)args[0];
    for (size_t i = 0; i < elements(args[2], grid, block); i++) {
        if (!is_usable(to)) return CUDA_ERROR_ILLEGAL_ADDRESS;
        to[i] = *(unsigned *)args[1];
    }
    return CUDA_SUCCESS;
}

static CUresult add(void **args, const unsigned grid[3], const unsigned block[3]) {
    unsigned *sum = *(unsigned **)args[0], *a = *(unsigned **)args[1], *b = *(unsigned **)args[2];
    if (!is_usable(sum) || !is_usable(a) || !is_usable(b)) return CUDA_ERROR_ILLEGAL_ADDRESS;
    for (size_t i = 0; i < elements(args[3], grid, block); i++) sum[i] = a[i] + b[i];
    return CUDA_SUCCESS;
}

CUresult run_kernel(const Work *work) {
    CUfunction function = work->function;
    char symbol[300];
    snprintf(symbol, sizeof symbol, "mock_kernel_%s", function->name);
    Body *body = dlsym(RTLD_DEFAULT, symbol);
    if (!body && !strcmp(function->name, "fill") && function->param_count >= 3) body = fill;
    if (!body && !strcmp(function->name, "add") && function->param_count >= 4) body = add;
    if (!body) return strcmp(function->name, "fault") ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
    void *args[MAX_PARAMS + 1] = {0};
    for (size_t i = 0; i < function->param_count; i++) args[i] = work->params + function->offsets[i];
    return body(args, work->grid, work->block);
}

static CUresult check_shape(const CUDA_KERNEL_NODE_PARAMS *k) {
    size_t threads = (size_t)k->blockDimX * k->blockDimY * k->blockDimZ;
    if (!threads || threads > 1024 || k->blockDimZ > 64) return fail(CUDA_ERROR_INVALID_VALUE, "The block's size is not valid");
    if (k->gridDimX - 1 >= 0x7fffffff || k->gridDimY - 1 >= 65535 || k->gridDimZ - 1 >= 65535)
        return fail(CUDA_ERROR_INVALID_VALUE, "The grid's size is not valid");
    if (threads * k->func->registers > MAX_REGISTERS) return fail(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "Too many registers");
    if (threads > (size_t)k->func->max_threads) return fail(CUDA_ERROR_INVALID_VALUE, "The block exceeds the launch bounds");
    if (k->sharedMemBytes > (unsigned)k->func->max_dynamic_shared) return fail(CUDA_ERROR_INVALID_VALUE, "Too much shared memory");
    return CUDA_SUCCESS;
}

CUresult kernel_work(Work *work, char *buffer, const CUDA_KERNEL_NODE_PARAMS *k) {
    CUfunction function = k->func;
    if (!is_live(function, K_FUNCTION)) return fail(CUDA_ERROR_INVALID_HANDLE, "The function is not valid");
    CUresult status = check_shape(k);
    if (status) return status;
    char *packed = NULL;
    for (void **extra = k->extra; extra && *extra != CU_LAUNCH_PARAM_END; extra += 2)
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER) packed = extra[1];
    if (function->param_count && !k->kernelParams == !packed) return fail(CUDA_ERROR_INVALID_VALUE, "Give the arguments in one way");
    for (size_t i = 0; i < function->param_count; i++)
        memcpy(buffer + function->offsets[i], packed ? packed + function->offsets[i] : k->kernelParams[i], function->sizes[i]);
    *work = (Work){LAUNCH, .function = function, .params = buffer, .grid = {k->gridDimX, k->gridDimY, k->gridDimZ},
                   .block = {k->blockDimX, k->blockDimY, k->blockDimZ}};
    return CUDA_SUCCESS;
}

STREAMED(_ptsz, cuLaunchKernel,
         (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared,
          CUstream stream, void **args, void **extra),
         (f, gx, gy, gz, bx, by, bz, shared, stream, args, extra)) {
    _Alignas(16) char buffer[MAX_PARAM_BYTES];
    Work work;
    CUresult status = kernel_work(&work, buffer, &(CUDA_KERNEL_NODE_PARAMS){f, gx, gy, gz, bx, by, bz, shared, args, extra});
    if (status) return status;
    if (resolve(stream) && f->object.context && f->object.context != resolve(stream)->object.context)
        return fail(CUDA_ERROR_INVALID_HANDLE, "The function and the stream are of different contexts");
    return submit(stream, &work);
}

STREAMED(_ptsz, cuLaunchCooperativeKernel,
         (CUfunction f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared,
          CUstream stream, void **args),
         (f, gx, gy, gz, bx, by, bz, shared, stream, args)) {
    return cuLaunchKernel_body(f, gx, gy, gz, bx, by, bz, shared, stream, args, NULL);
}

STREAMED(_ptsz, cuLaunchKernelEx, (const CUlaunchConfig *c, CUfunction f, void **args, void **extra), (c, f, args, extra)) {
    if (!c) return CUDA_ERROR_INVALID_VALUE;
    return cuLaunchKernel_body(f, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ,
                               c->sharedMemBytes, c->hStream, args, extra);
}

ENTRY(CONTEXT, cuOccupancyMaxPotentialBlockSize,
      (int *grid, int *block, CUfunction function, CUoccupancyB2DSize shared_for, size_t shared, int limit),
      (grid, block, function, shared_for, shared, limit)) {
    if (!is_live(function, K_FUNCTION)) return CUDA_ERROR_INVALID_HANDLE;
    *grid = 8;
    *block = limit && limit < function->max_threads ? limit : function->max_threads;
    return CUDA_SUCCESS;
}

ENTRY(CONTEXT, cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, CUfunction function, int threads, size_t shared),
      (blocks, function, threads, shared)) {
    if (!is_live(function, K_FUNCTION)) return CUDA_ERROR_INVALID_HANDLE;
    if (threads < 1) return CUDA_ERROR_INVALID_VALUE;
    *blocks = threads > function->max_threads ? 0 : 2048 / threads;
    return CUDA_SUCCESS;
}
