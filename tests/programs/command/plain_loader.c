// An OpenCL loader that takes no layers, like the CUDA toolkit's: it calls PoCL's dispatch table.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>

#define TABLE(object) (*(cl_icd_dispatch **)(object))

cl_int clGetPlatformIDs(cl_uint count, cl_platform_id *platforms, cl_uint *found) {
    void *(*lookup)(const char *) = dlsym(dlopen("libpocl.so.2", RTLD_NOW), "clGetExtensionFunctionAddress");
    cl_int (*list)(cl_uint, cl_platform_id *, cl_uint *) = lookup("clIcdGetPlatformIDsKHR");
    return list(count, platforms, found);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint count, cl_device_id *devices, cl_uint *found) {
    return TABLE(platform)->clGetDeviceIDs(platform, type, count, devices, found);
}

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status) {
    return TABLE(devices[0])->clCreateContext(properties, count, devices, notify, data, status);
}

cl_int clGetContextInfo(cl_context context, cl_context_info name, size_t size, void *value, size_t *needed) {
    return TABLE(context)->clGetContextInfo(context, name, size, value, needed);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *needed) {
    return TABLE(device)->clGetDeviceInfo(device, name, size, value, needed);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    return TABLE(context)->clCreateBuffer(context, flags, size, host, status);
}

cl_int clReleaseMemObject(cl_mem buffer) { return TABLE(buffer)->clReleaseMemObject(buffer); }

cl_int clReleaseContext(cl_context context) { return TABLE(context)->clReleaseContext(context); }
