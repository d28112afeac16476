"""Tells offtrace of the blocks of CuPy's pools. offtrace runs this file inside the program."""

import ctypes
import gc
import sys
import threading
from typing import Any


def install(allocated_at: int, freed_at: int) -> None:
    """Hooks the main thread and all later ones. The arguments are the addresses of C functions."""
    cupy: Any = sys.modules["cupy"]
    word = ctypes.c_size_t
    allocated = ctypes.PYFUNCTYPE(None, word, word, word)(allocated_at)
    freed = ctypes.PYFUNCTYPE(None, word)(freed_at)
    current_stream = cupy.cuda.get_current_stream

    def after_malloc(_hook: Any, size: int, mem_ptr: int, **_others: int) -> None:
        if mem_ptr:
            allocated(mem_ptr, size, current_stream().ptr)

    def before_free(_hook: Any, mem_ptr: int, **_others: int) -> None:
        freed(mem_ptr)

    methods = {"malloc_postprocess": after_malloc, "free_preprocess": before_free}
    hook = type("Hook", (cupy.cuda.MemoryHook,), {"name": "offtrace", **methods})()
    hook.__enter__()

    # CuPy keeps its hooks by thread.
    thread_class: Any = threading.Thread
    start_thread = thread_class._bootstrap_inner

    def start_hooked_thread(thread: threading.Thread) -> None:
        hook.__enter__()
        start_thread(thread)

    thread_class._bootstrap_inner = start_hooked_thread

    # The allocation that has brought us here came before the hook.
    arrays = (each for each in gc.get_objects() if issubclass(type(each), cupy.ndarray))
    for memory in {array.data.mem for array in arrays if array.data is not None}:
        if isinstance(memory, cupy.cuda.memory.PooledMemory):
            after_malloc(hook, memory.size, memory.ptr)
