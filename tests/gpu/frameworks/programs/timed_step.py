"""A launch-bound training step. For each line that it reads, it prints the best time of a few steps.

Its arguments are any of `streams`, `profiler`, `observed`, and libraries to load.
"""

import contextlib
import ctypes
import gc
import os
import sys
import time

import torch
from training import batches, model_and_optimiser, step

STEPS = 4
# offtrace follows tensors for the first 20,000 commands, which are 48 steps.
WARM_UP_STEPS = 55

# Handing the backward pass to another thread and back is most of the noise.
torch.autograd.set_multithreading_enabled(False)
model, optimiser = model_and_optimiser(layers=6)
batch = batches()[0].cuda()
side = torch.cuda.Stream() if "streams" in sys.argv else None
for library in (word for word in sys.argv if word.endswith(".so")):
    ctypes.CDLL(library)
if "observed" in sys.argv:
    # PyTorch's own callbacks that do nothing, around every operator.
    torch.autograd._set_empty_test_observer(True, 1.0)


def timed():
    start = time.perf_counter()
    step(model, optimiser, batch)
    if side:
        with torch.cuda.stream(side):
            batch.sum()
    torch.cuda.synchronize()
    return time.perf_counter() - start


def profiler():
    return (
        torch.profiler.profile() if "profiler" in sys.argv else contextlib.nullcontext()
    )


for _ in range(WARM_UP_STEPS):
    timed()
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), map(int, line.split()))
    with profiler():
        best = min(timed() for _ in range(STEPS))
    print(best, flush=True)
