"""Plays CuPy's pool and its `MemoryHook` on the mock driver: `arrays.py CASE [fixed]`."""

import ctypes
import os
import sys
import threading
import types

from driver import FIXED, call, launch, main, make, order, side

local = threading.local()
free_blocks = []


def tell(method, **arguments):
    for hook in getattr(local, "hooks", []):
        getattr(hook, method)(device_id=0, mem_size=512, pmem_id=0, **arguments)


class MemoryHook:
    def __enter__(self):
        local.hooks = [self]


class PooledMemory:
    def __init__(self):
        self.size, hooked = 512, hasattr(local, "hooks")
        self.ptr = free_blocks.pop() if free_blocks else make("cuMemAlloc_v2", 512)
        if hooked:
            tell("malloc_postprocess", size=500, mem_ptr=self.ptr)

    def __del__(self):
        tell("free_preprocess", mem_ptr=self.ptr)
        free_blocks.append(self.ptr)


class ndarray:
    data = None

    def __init__(self):
        self.data = types.SimpleNamespace(mem=PooledMemory())


cuda = types.SimpleNamespace(
    MemoryHook=MemoryHook, memory=types.SimpleNamespace(PooledMemory=PooledMemory), get_current_stream=lambda: types.SimpleNamespace(ptr=main)
)
if "TEST_CUPY_LACKS_HOOK" in os.environ:
    del cuda.MemoryHook
sys.modules["cupy"] = types.SimpleNamespace(cuda=cuda, ndarray=ndarray)
ctypes.CDLL(os.environ["TEST_CUPY_MODULE"])
first = ndarray()


def reuse():
    call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
    x = ndarray()  # <- in_a_thread: freed-while-in-use "(500 bytes)"
    launch("fill", side, x.data.mem.ptr, 0, 0)
    del x
    if FIXED:
        order(side, main)
    y = ndarray()
    launch("fill", main, y.data.mem.ptr, 0, 0)  # <- in_a_thread: freed-while-in-use


def in_a_thread():
    thread = threading.Thread(target=reuse)
    thread.start()
    thread.join()


globals()[sys.argv[1]]()
