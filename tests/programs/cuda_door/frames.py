"""Fails CUDA calls from Python in many ways. ctypes releases the GIL around each."""

import ctypes
import threading

driver, context, module = (
    ctypes.CDLL("libcuda.so.1"),
    ctypes.c_void_p(),
    ctypes.c_void_p(),
)


def load():
    broken = b".version 7.0 syntax_error"
    return driver.cuModuleLoadData(ctypes.byref(module), broken)  # load


def größe():
    for _ in range(100):
        load()  # loop


def generator():
    yield load()  # generator


class Resource:
    def __del__(self):
        load()  # destructor


def in_thread():
    driver.cuCtxSetCurrent(context)
    load()  # thread


def recurse(depth):
    return recurse(depth - 1) if depth else load()  # deep


driver.cuInit(0)
driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
driver.cuCtxSetCurrent(context)
load()  # first
load()  # second
thread = threading.Thread(target=in_thread)
thread.start()
größe()
list(generator())
Resource()
recurse(500)
thread.join()
for name in ["<one>", "<two>"]:
    exec(compile("load()", name, "exec"))  # noqa: S102
