// A tiny Unified Runtime adapter over OpenCL that treats its driver's failures in every way there is,
// right and wrong. With no failure it works. `offtrace sweep` tells the ways apart:
//
//   cc -g -shared -fPIC -I $ONEAPI/include adapter.c -lOpenCL -o liblossy.so     (oneAPI 2026's headers)
//   OFFTRACE_ADAPTERS=./liblossy.so offtrace sweep -- ./client
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unified-runtime/ur_ddi.h>
#include <unistd.h>

static _Thread_local char last_message[64];
static _Thread_local cl_int last_code;

// Right: the code and a message reach the program.
static ur_result_t keep(cl_int status) {
    if (status == CL_SUCCESS) return UR_RESULT_SUCCESS;
    snprintf(last_message, sizeof last_message, "OpenCL error %d", last_code = status);
    return UR_RESULT_ERROR_ADAPTER_SPECIFIC;
}

static ur_result_t last_error(ur_adapter_handle_t adapter, const char **message, int32_t *code) {
    *message = last_message;
    *code = last_code;
    return UR_RESULT_SUCCESS;
}

static ur_result_t adapter_get(uint32_t room, ur_adapter_handle_t *adapters, uint32_t *count) {
    static void *adapter;
    if (adapters) *adapters = (ur_adapter_handle_t)&adapter;
    if (count) *count = 1;
    return UR_RESULT_SUCCESS;
}

static ur_result_t platform_get(ur_adapter_handle_t adapter, uint32_t room, ur_platform_handle_t *out, uint32_t *count) {
    return keep(clGetPlatformIDs(room, (cl_platform_id *)out, count));
}

// Right: that there is no accelerator is an answer, and the second question gets a device.
static ur_result_t device_get(ur_platform_handle_t platform, ur_device_type_t type, uint32_t room,
                              ur_device_handle_t *out, uint32_t *count) {
    cl_int status = clGetDeviceIDs((cl_platform_id)platform, CL_DEVICE_TYPE_ACCELERATOR, room, (cl_device_id *)out, count);
    if (status != CL_DEVICE_NOT_FOUND) return keep(status);
    return keep(clGetDeviceIDs((cl_platform_id)platform, CL_DEVICE_TYPE_ALL, room, (cl_device_id *)out, count));
}

// Right: a status of the same kind.
static ur_result_t context_create(uint32_t count, const ur_device_handle_t *devices,
                                  const ur_context_properties_t *properties, ur_context_handle_t *out) {
    cl_int status;
    *out = (ur_context_handle_t)clCreateContext(NULL, count, (const cl_device_id *)devices, NULL, NULL, &status);
    return status == CL_OUT_OF_RESOURCES ? UR_RESULT_ERROR_OUT_OF_RESOURCES : keep(status);
}

// Right: a fallback that works.
static ur_result_t queue_create(ur_context_handle_t context, ur_device_handle_t device,
                                const ur_queue_properties_t *properties, ur_queue_handle_t *out) {
    cl_int status;
    *out = (ur_queue_handle_t)clCreateCommandQueueWithProperties((cl_context)context, (cl_device_id)device, NULL, &status);
    if (status) *out = (ur_queue_handle_t)clCreateCommandQueue((cl_context)context, (cl_device_id)device, 0, &status);
    return keep(status);
}

// Wrong: the failure is kept, but the buffer made before it leaks.
static ur_result_t buffer_create(ur_context_handle_t context, ur_mem_flags_t flags, size_t size,
                                 const ur_buffer_properties_t *properties, ur_mem_handle_t *out) {
    cl_int status;
    cl_mem buffer = clCreateBuffer((cl_context)context, CL_MEM_READ_WRITE, size, NULL, &status);
    if (!status) status = clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
    if (!status) *out = (ur_mem_handle_t)buffer;
    return keep(status);
}

// Wrong: a failure becomes success.
static ur_result_t queue_finish(ur_queue_handle_t queue) {
    clFinish((cl_command_queue)queue);
    return UR_RESULT_SUCCESS;
}

// Wrong: a precise failure becomes "unknown".
static ur_result_t queue_flush(ur_queue_handle_t queue) {
    return clFlush((cl_command_queue)queue) ? UR_RESULT_ERROR_UNKNOWN : UR_RESULT_SUCCESS;
}

// Wrong: every failure is blamed on the caller's arguments.
static ur_result_t buffer_write(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking, size_t offset, size_t size,
                                const void *from, uint32_t count, const ur_event_handle_t *after, ur_event_handle_t *event) {
    cl_int status = clEnqueueWriteBuffer((cl_command_queue)queue, (cl_mem)buffer, blocking, offset, size, from, 0, NULL, NULL);
    return status ? UR_RESULT_ERROR_INVALID_VALUE : UR_RESULT_SUCCESS;
}

// Wrong: "adapter specific", with no message to go with it.
static ur_result_t buffer_read(ur_queue_handle_t queue, ur_mem_handle_t buffer, bool blocking, size_t offset, size_t size,
                               void *to, uint32_t count, const ur_event_handle_t *after, ur_event_handle_t *event) {
    cl_int status = clEnqueueReadBuffer((cl_command_queue)queue, (cl_mem)buffer, blocking, offset, size, to, 0, NULL, NULL);
    return status ? UR_RESULT_ERROR_ADAPTER_SPECIFIC : UR_RESULT_SUCCESS;
}

// Wrong: an assertion on the driver's status.
static ur_result_t marker(ur_queue_handle_t queue, uint32_t count, const ur_event_handle_t *after, ur_event_handle_t *event) {
    if (clEnqueueMarkerWithWaitList((cl_command_queue)queue, 0, NULL, NULL)) abort();
    return UR_RESULT_SUCCESS;
}

// Wrong: it waits for a failure to pass, and never asks again.
static ur_result_t barrier(ur_queue_handle_t queue, uint32_t count, const ur_event_handle_t *after, ur_event_handle_t *event) {
    cl_int status = clEnqueueBarrierWithWaitList((cl_command_queue)queue, 0, NULL, NULL);
    while (status) sleep(1);
    return UR_RESULT_SUCCESS;
}

static ur_result_t mem_release(ur_mem_handle_t buffer) { return keep(clReleaseMemObject((cl_mem)buffer)); }
static ur_result_t queue_release(ur_queue_handle_t queue) { return keep(clReleaseCommandQueue((cl_command_queue)queue)); }
static ur_result_t context_release(ur_context_handle_t context) { return keep(clReleaseContext((cl_context)context)); }

ur_result_t urGetAdapterProcAddrTable(ur_api_version_t version, ur_adapter_dditable_t *table) {
    *table = (ur_adapter_dditable_t){.pfnGet = adapter_get, .pfnGetLastError = last_error};
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetPlatformProcAddrTable(ur_api_version_t version, ur_platform_dditable_t *table) {
    *table = (ur_platform_dditable_t){.pfnGet = platform_get};
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetDeviceProcAddrTable(ur_api_version_t version, ur_device_dditable_t *table) {
    *table = (ur_device_dditable_t){.pfnGet = device_get};
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetContextProcAddrTable(ur_api_version_t version, ur_context_dditable_t *table) {
    *table = (ur_context_dditable_t){.pfnCreate = context_create, .pfnRelease = context_release};
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetQueueProcAddrTable(ur_api_version_t version, ur_queue_dditable_t *table) {
    *table = (ur_queue_dditable_t){
        .pfnCreate = queue_create, .pfnRelease = queue_release, .pfnFinish = queue_finish, .pfnFlush = queue_flush};
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetMemProcAddrTable(ur_api_version_t version, ur_mem_dditable_t *table) {
    *table = (ur_mem_dditable_t){.pfnBufferCreate = buffer_create, .pfnRelease = mem_release};
    return UR_RESULT_SUCCESS;
}

ur_result_t urGetEnqueueProcAddrTable(ur_api_version_t version, ur_enqueue_dditable_t *table) {
    *table = (ur_enqueue_dditable_t){.pfnMemBufferWrite = buffer_write, .pfnMemBufferRead = buffer_read,
                                     .pfnEventsWait = marker, .pfnEventsWaitWithBarrier = barrier};
    return UR_RESULT_SUCCESS;
}
