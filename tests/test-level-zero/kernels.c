/* Modules and kernels, which are the OpenCL driver's. */
#include "driver.h"

/* Intel's drivers also take OpenCL C. */
enum { FORMAT_SOURCE = 3 };

static char *program_text(cl_program program, cl_program_info name) {
    size_t size = 0;
    cl->clGetProgramInfo(program, name, 0, NULL, &size);
    char *text = calloc(1, size + 1);
    return cl->clGetProgramInfo(program, name, size, text, NULL), text;
}

/* Every SPIR-V module so far, the newest first. */
static struct Spirv { struct Spirv *older; uint32_t *words; size_t count; } *all_spirv;

#define EACH_INSTRUCTION(at, module) for (uint32_t *at = module->words + 5; at < module->words + module->count && *at >> 16; at += *at >> 16)

/* A bit for each parameter of the kernel that points to global memory. OpenCL sets those with another function. */
static uint64_t pointers_of(cl_kernel kernel, const char *name) {
    enum { ENTRY_POINT = 15, TYPE_POINTER = 32, FUNCTION = 54, PARAMETER = 55, CROSS_WORKGROUP = 5 };
    uint64_t pointers = 0;
    for (struct Spirv *module = all_spirv; module; module = module->older) {
        uint32_t wanted = 0, current = 0, index = 0;
        EACH_INSTRUCTION(at, module) {
            if ((uint16_t)*at == ENTRY_POINT && !strcmp((char *)(at + 3), name)) wanted = at[2];
            if ((uint16_t)*at == FUNCTION) current = at[2];
            if ((uint16_t)*at != PARAMETER || current != wanted) continue;
            EACH_INSTRUCTION(type, module) pointers |= (uint64_t)((uint16_t)*type == TYPE_POINTER && type[1] == at[1] && type[2] == CROSS_WORKGROUP) << index;
            index++;
        }
        if (wanted) return pointers;
    }
    cl_kernel_arg_address_qualifier space;
    for (int i = 0; !cl->clGetKernelArgInfo(kernel, i, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space, NULL); i++)
        pointers |= (uint64_t)(space == CL_KERNEL_ARG_ADDRESS_GLOBAL) << i;
    return pointers;
}

static cl_program from_spirv(const void *code, size_t size, const ze_module_constants_t *constants) {
    struct Spirv *new = NEW(struct Spirv);
    *new = (struct Spirv){all_spirv, memcpy(malloc(size), code, size), size / 4};
    all_spirv = new;
    cl_program program = cl->clCreateProgramWithIL(context, code, size, NULL);
    /* Level Zero doesn't say how large a constant is. */
    for (uint32_t i = 0; program && constants && i < constants->numConstants; i++)
        for (size_t bytes = 1; bytes <= 8; bytes *= 2)
            if (!cl->clSetProgramSpecializationConstant(program, constants->pConstantIds[i], bytes, constants->pConstantValues[i])) break;
    return program;
}

static ze_result_t new_module(void *in, void *of, const ze_module_desc_t *it, cl_program *made, char **log) {
    const ze_module_program_exp_desc_t *parts = it->pNext;
    const unsigned char *code = it->pInputModule;
    cl_int status = CL_INVALID_PROGRAM;
    cl_program program, compiled[16];
    if (parts && parts->stype == ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC) {
        for (uint32_t i = 0; i < parts->count; i++) {
            compiled[i] = from_spirv(parts->pInputModules[i], parts->inputSizes[i], parts->pConstants ? parts->pConstants[i] : NULL);
            cl->clCompileProgram(compiled[i], 0, NULL, "-cl-kernel-arg-info", 0, NULL, NULL, NULL, NULL);
        }
        program = cl->clLinkProgram(context, 0, NULL, "", parts->count, compiled, NULL, NULL, &status);
    } else {
        program = it->format == ZE_MODULE_FORMAT_IL_SPIRV ? from_spirv(code, it->inputSize, it->pConstants)
                : (int)it->format == FORMAT_SOURCE ? cl->clCreateProgramWithSource(context, 1, (const char **)&code, &it->inputSize, NULL)
                : cl->clCreateProgramWithBinary(context, 1, &device, &it->inputSize, &code, NULL, NULL);
        if (program) status = cl->clBuildProgram(program, 0, NULL, "-cl-kernel-arg-info", NULL, NULL);
    }
    if (log) *log = strcpy(calloc(1, 1 << 16), program ? "" : "the module is not valid");
    if (log && program && status) cl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, (1 << 16) - 1, *log, NULL);
    return status ? FAILURE(MODULE_BUILD_FAILURE) : (*made = program, SUCCESS);
}

static ze_result_t give_text(const char *text, size_t *size, char *to) {
    if (to) snprintf(to, *size, "%s", text);
    return *size = strlen(text) + 1, SUCCESS;
}

static ze_result_t binary(cl_program program, size_t *size, unsigned char *bytes) {
    cl->clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof *size, size, NULL);
    return bytes && cl->clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL) ? FAILURE(UNKNOWN) : SUCCESS;
}

static ze_result_t kernel_names(cl_program program, uint32_t *count, const char **names) {
    char *rest = program_text(program, CL_PROGRAM_KERNEL_NAMES);
    uint32_t found = 0;
    for (char *name; (name = strtok_r(rest, ";", &rest)); found++)
        if (names && found < *count) names[found] = name;
    return *count = found, SUCCESS;
}

static ze_result_t global(cl_program program, const char *name, size_t *size, void **address) {
    cl_int (*ask)(cl_device_id, cl_program, const char *, size_t *, void **) =
        cl->clGetExtensionFunctionAddressForPlatform(platform, "clGetDeviceGlobalVariablePointerINTEL");
    return ask(device, program, name, size, address) ? FAILURE(INVALID_GLOBAL_NAME) : SUCCESS;
}

static ze_result_t module_properties(cl_program program, ze_module_properties_t *it) { return it->flags = 0, SUCCESS; }

static ze_result_t new_kernel(cl_program program, const ze_kernel_desc_t *description, Kernel **made) {
    cl_kernel kernel = cl->clCreateKernel(program, description->pKernelName, NULL);
    if (!kernel) return fail(FAILURE(INVALID_KERNEL_NAME), "the module has no such kernel");
    return **(*made = NEW(Kernel), made) = (Kernel){kernel, pointers_of(kernel, description->pKernelName), {1, 1, 1}}, SUCCESS;
}

static ze_result_t kernel_properties(Kernel *of, ze_kernel_properties_t *it) {
    size_t required[3] = {};
    cl->clGetKernelWorkGroupInfo(of->kernel, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof required, required, NULL);
    *it = (ze_kernel_properties_t){it->stype, it->pNext, 0, required[0], required[1], required[2], .maxSubgroupSize = 16, .maxNumSubgroups = 64};
    for (ze_base_properties_t *more = it->pNext; more; more = more->pNext)
        if ((int)more->stype == 0x10013) *(uint32_t *)(more + 1) = 1024; /* the largest group */
    return cl->clGetKernelInfo(of->kernel, CL_KERNEL_NUM_ARGS, sizeof it->numKernelArgs, &it->numKernelArgs, NULL);
}

static ze_result_t kernel_name(Kernel *of, size_t *size, char *to) {
    char name[4096] = "";
    cl->clGetKernelInfo(of->kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    return give_text(name, size, to);
}

/* Launches that are still to run keep the old value, so it is never freed. */
static ze_result_t set_argument(Kernel *of, uint32_t index, size_t size, const void *value) {
    cl_uint count = 0;
    cl->clGetKernelInfo(of->kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    if (index >= count || index >= MAX_ARGUMENTS) return fail(FAILURE(INVALID_KERNEL_ARGUMENT_INDEX), "the kernel has fewer arguments");
    of->arguments[index].size = size, of->arguments[index].value = value ? memcpy(malloc(size), value, size) : NULL;
    return SUCCESS;
}

static ze_result_t set_group(Kernel *of, uint32_t x, uint32_t y, uint32_t z) {
    if (!x || !y || !z || (size_t)x * y * z > 1024) return fail(FAILURE(INVALID_GROUP_SIZE_DIMENSION), "a group has 1 to 1024 work-items");
    return of->group[0] = x, of->group[1] = y, of->group[2] = z, SUCCESS;
}

ze_result_t set_all(Kernel *of, ze_group_count_t group, void **values) {
    cl_uint count = 0;
    cl->clGetKernelInfo(of->kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    for (cl_uint i = 0; i < count; i++) {
        size_t size = of->pointers >> i & 1 ? sizeof(void *) : 1;
        bool is_local = size == 1 && !cl->clSetKernelArg(of->kernel, i, 12345, NULL);
        while (!is_local && !(of->pointers >> i & 1) && size < 4096 && cl->clSetKernelArg(of->kernel, i, size, values[i])) size++;
        set_argument(of, i, is_local ? *(size_t *)values[i] : size, is_local ? NULL : values[i]);
    }
    return set_group(of, group.groupCountX, group.groupCountY, group.groupCountZ);
}

static ze_result_t set_offset(Kernel *of, uint32_t x, uint32_t y, uint32_t z) { return of->offset[0] = x, of->offset[1] = y, of->offset[2] = z, SUCCESS; }
static ze_result_t cooperative_groups(Kernel *of, uint32_t *count) { return *count = 1, SUCCESS; }

static ze_result_t suggest_group(Kernel *of, uint32_t width, uint32_t height, uint32_t depth, uint32_t *x, uint32_t *y, uint32_t *z) {
    for (*x = 256; width % *x;) --*x;
    return *y = *z = 1, SUCCESS;
}

ze_result_t run_kernel(const Kernel *it, ze_group_count_t groups) {
    size_t items[3] = {groups.groupCountX * it->group[0], groups.groupCountY * it->group[1], groups.groupCountZ * it->group[2]};
    if (getenv("TEST_ZE_LOSE_DEVICE")) return FAILURE(DEVICE_LOST);
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        void **value = it->arguments[i].value;
        if (!it->arguments[i].size) continue;
        /* A binary tells nothing of its parameters. */
        if (value && (it->pointers >> i & 1 || (it->arguments[i].size == sizeof *value && is_allocated(*value)))) cl->clSetKernelArgSVMPointer(it->kernel, i, *value);
        /* No value stands for local memory, or else for zero. */
        else if (cl->clSetKernelArg(it->kernel, i, it->arguments[i].size, value) && !value) cl->clSetKernelArg(it->kernel, i, it->arguments[i].size, &(uint64_t){0});
    }
    cl_int status = cl->clEnqueueNDRangeKernel(queue, it->kernel, 3, it->offset, items, it->group, 0, NULL, NULL) ?: cl->clFinish(queue);
    if (status) fprintf(stderr, "test driver: a launch has failed with %d\n", status);
    return status ? FAILURE(DEVICE_LOST) : SUCCESS;
}

TABLE(Module, module) {
    SET(Create, new_module), SET(Destroy, succeed), SET(GetNativeBinary, binary), SET(GetKernelNames, kernel_names);
    SET(GetGlobalPointer, global), SET(GetProperties, module_properties);
    return SUCCESS;
}

TABLE(ModuleBuildLog, module_build_log) {
    SET(Destroy, succeed), SET(GetString, give_text);
    return SUCCESS;
}

TABLE(Kernel, kernel) {
    SET(Create, new_kernel), SET(Destroy, succeed), SET(SetGroupSize, set_group), SET(SuggestGroupSize, suggest_group);
    SET(SetArgumentValue, set_argument), SET(SetIndirectAccess, succeed), SET(SetCacheConfig, succeed), SET(GetName, kernel_name);
    SET(GetProperties, kernel_properties), SET(SuggestMaxCooperativeGroupCount, cooperative_groups);
    return SUCCESS;
}

TABLE(KernelExp, kernel_exp) {
    SET(SetGlobalOffsetExp, set_offset);
    return SUCCESS;
}
