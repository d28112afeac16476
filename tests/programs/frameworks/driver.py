"""The mock CUDA driver, for scripts: a context, two streams, and kernels."""

import ctypes
import re
import sys
from pathlib import Path

FIXED = sys.argv[2:] == ["fixed"]
HEADER = Path(__file__).parent / "../../mock-cuda/kernels.h"
# The mock needs only each kernel's declaration.
ENTRIES = re.findall(r"\.visible \.entry \w+\(.*?\)", HEADER.read_text())
KERNELS = ".version 7.0\n.target sm_75\n" + " { ret; }\n".join([*ENTRIES, ""])
cuda = ctypes.CDLL("libcuda.so.1")
word = ctypes.c_uint64


def call(name, *arguments):
    words = [word(each) if isinstance(each, int) else each for each in arguments]
    assert getattr(cuda, name)(*words) == 0, name


def make(name, *arguments):
    result = word()
    call(name, ctypes.byref(result), *arguments)
    return result.value


call("cuInit", 0)
call("cuCtxSetCurrent", make("cuDevicePrimaryCtxRetain", 0))
module = make("cuModuleLoadData", KERNELS.encode())
main, side = make("cuStreamCreate", 1), make("cuStreamCreate", 1)
event = make("cuEventCreate", 0)


def launch(name, stream, *values):
    words = [word(each) for each in values]
    pointers = (word * len(words))(*map(ctypes.addressof, words))
    function = make("cuModuleGetFunction", module, name.encode())
    call("cuLaunchKernel", function, 1, 1, 1, 1, 1, 1, 0, stream, pointers, 0)


def order(earlier, later):
    call("cuEventRecord", event, earlier)
    call("cuStreamWaitEvent", later, event, 0)
