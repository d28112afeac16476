/* Devices, and what they say about themselves. */
#include "mock.h"

static CUresult check_device(CUdevice device, const void *answer) {
    if (device < 0 || device >= setting("MOCK_CUDA_DEVICES", 1))
        return fail(CUDA_ERROR_INVALID_DEVICE, "There is no device %d", device);
    return answer ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

ENTRY(DRIVER, cuDeviceGetCount, (int *count), (count)) {
    if (!count) return CUDA_ERROR_INVALID_VALUE;
    *count = setting("MOCK_CUDA_DEVICES", 1);
    return CUDA_SUCCESS;
}

ENTRY(DRIVER, cuDeviceGet, (CUdevice *device, int ordinal), (device, ordinal)) {
    CUresult status = check_device(ordinal, device);
    if (!status) *device = ordinal;
    return status;
}

ENTRY(DRIVER, cuDeviceGetName, (char *name, int size, CUdevice device), (name, size, device)) {
    CUresult status = check_device(device, name);
    if (!status) snprintf(name, size, "Mock GPU %d", device);
    return status;
}

ENTRY(DRIVER, cuDeviceGetPCIBusId, (char *id, int size, CUdevice device), (id, size, device)) {
    CUresult status = check_device(device, id);
    if (!status) snprintf(id, size, "0000:%02x:00.0", device + 1);
    return status;
}

ENTRY(DRIVER, cuDeviceGetUuid_v2, (CUuuid *uuid, CUdevice device), (uuid, device)) {
    CUresult status = check_device(device, uuid);
    if (!status) memset(uuid, device + 1, sizeof *uuid);
    return status;
}

ENTRY(DRIVER, cuDeviceTotalMem_v2, (size_t *bytes, CUdevice device), (bytes, device)) {
    CUresult status = check_device(device, bytes);
    if (!status) *bytes = DEVICE_MEMORY;
    return status;
}

ENTRY(DRIVER, cuDeviceCanAccessPeer, (int *can, CUdevice device, CUdevice peer), (can, device, peer)) {
    CUresult status = check_device(device > peer ? device : peer, can);
    if (!status) *can = device != peer;
    return status;
}

ENTRY(DRIVER, cuDeviceGetP2PAttribute, (int *value, CUdevice_P2PAttribute attribute, CUdevice device, CUdevice peer),
      (value, attribute, device, peer)) {
    return cuDeviceCanAccessPeer_body(value, device, peer);
}

static int attribute_value(CUdevice_attribute attribute) {
    if (attribute >= CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_WIDTH && attribute <= CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LAYERED_LAYERS)
        return 16384;
    if (attribute >= CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURECUBEMAP_WIDTH && attribute <= CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT)
        return 16384;
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_PITCH: return 0x7fffffff;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return MAX_SHARED;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return 227 << 10;
    case CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY: return 64 << 10;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return MAX_REGISTERS;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: return setting("MOCK_CUDA_PAGEABLE", 0);
    case CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT:
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 4;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1000000;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 512;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return 1 << 20;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return setting("MOCK_CUDA_CAPABILITY", 90) / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return setting("MOCK_CUDA_CAPABILITY", 90) % 10;
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS:
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED: return 1;
    default: return 0;
    }
}

ENTRY(DRIVER, cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice device),
      (value, attribute, device)) {
    if (attribute < 1 || attribute >= CU_DEVICE_ATTRIBUTE_MAX)
        return fail(CUDA_ERROR_INVALID_VALUE, "There is no attribute %d", attribute);
    CUresult status = check_device(device, value);
    if (!status) *value = attribute_value(attribute);
    return status;
}
