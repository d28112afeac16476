"""A kernel on NVIDIA's OpenCL driver, through whichever loader is installed. It needs no headers."""

import ctypes
from ctypes import byref, c_char_p, c_size_t, c_uint64, c_void_p

DEVICE_TYPE_GPU, PLATFORM_NAME, COUNT = 4, 0x902, 1024
SOURCE = b"kernel void squares(global int *to) { int at = get_global_id(0); to[at] = at * at; }"
loader = ctypes.CDLL("libOpenCL.so.1")


def call(name, *arguments):
    status = getattr(loader, name)(*arguments)
    assert status == 0, f"{name} returned {status}"


def create(name, *arguments):
    function, status = getattr(loader, name), ctypes.c_int()
    function.restype = c_void_p
    made = c_void_p(function(*arguments, byref(status)))
    assert status.value == 0, f"{name} returned {status.value}"
    return made


def name_of(platform):
    name = ctypes.create_string_buffer(256)
    call("clGetPlatformInfo", platform, PLATFORM_NAME, c_size_t(256), name, None)
    return name.value.decode()


found, device, squares = (c_void_p * 8)(), c_void_p(), (ctypes.c_int * COUNT)()
call("clGetPlatformIDs", 8, found, None)
platforms = {
    name_of(c_void_p(platform)): c_void_p(platform) for platform in found if platform
}
assert "NVIDIA CUDA" in platforms, platforms
platform = platforms["NVIDIA CUDA"]
call("clGetDeviceIDs", platform, c_uint64(DEVICE_TYPE_GPU), 1, byref(device), None)
context = create("clCreateContext", None, 1, byref(device), None, None)
queue = create("clCreateCommandQueue", context, device, c_uint64(0))
program = create("clCreateProgramWithSource", context, 1, byref(c_char_p(SOURCE)), None)
call("clBuildProgram", program, 0, None, None, None, None)
kernel = create("clCreateKernel", program, b"squares")
buffer = create("clCreateBuffer", context, c_uint64(0), c_size_t(4 * COUNT), None)
call("clSetKernelArg", kernel, 0, c_size_t(8), byref(buffer))
call(
    "clEnqueueNDRangeKernel",
    queue,
    kernel,
    1,
    None,
    byref(c_size_t(COUNT)),
    None,
    0,
    None,
    None,
)
call(
    "clEnqueueReadBuffer",
    queue,
    buffer,
    1,
    c_size_t(0),
    c_size_t(4 * COUNT),
    squares,
    0,
    None,
    None,
)
for kind, made in [
    ("MemObject", buffer),
    ("Kernel", kernel),
    ("Program", program),
    ("CommandQueue", queue),
    ("Context", context),
]:
    call(f"clRelease{kind}", made)
print(sum(squares))
