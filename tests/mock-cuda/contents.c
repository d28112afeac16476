/* Which functions a module has, and which module a function is of. */
#include "mock.h"

/* Stores up to `room` of the module's functions, and says how many it has. */
static unsigned functions_of(CUmodule module, CUfunction *functions, unsigned room) {
    unsigned count = 0;
    for (Object *object = objects(K_FUNCTION); object; object = object->next) {
        if (!object->alive || ((CUfunction)object)->module != module) continue;
        if (count < room) functions[count] = (CUfunction)object;
        count++;
    }
    return count;
}

ENTRY(DRIVER, cuModuleGetFunctionCount, (unsigned *count, CUmodule module), (count, module)) {
    if (!is_live(module, K_MODULE)) return CUDA_ERROR_INVALID_HANDLE;
    *count = functions_of(module, NULL, 0);
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuModuleEnumerateFunctions, (CUfunction *functions, unsigned room, CUmodule module), (functions, room, module)) {
    if (!is_live(module, K_MODULE)) return CUDA_ERROR_INVALID_HANDLE;
    functions_of(module, functions, room);
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuFuncGetModule, (CUmodule *module, CUfunction function), (module, function)) {
    if (!is_live(function, K_FUNCTION)) return CUDA_ERROR_INVALID_HANDLE;
    *module = function->module;
    return CUDA_SUCCESS;
}
