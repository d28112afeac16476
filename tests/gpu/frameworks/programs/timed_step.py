"""A launch-bound training step. For each line that it reads, it prints the best time of a few steps."""

import contextlib
import gc
import os
import sys
import time

import torch
from training import batches, model_and_optimiser, step

STEPS = 4

# Handing the backward pass to another thread and back is most of the noise.
torch.autograd.set_multithreading_enabled(False)
model, optimiser = model_and_optimiser(layers=6)
batch = batches()[0].cuda()
side = torch.cuda.Stream() if "streams" in sys.argv else None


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


for _ in range(10):
    timed()
gc.disable()
print("ready", flush=True)
for line in sys.stdin:
    for thread in os.listdir("/proc/self/task"):
        os.sched_setaffinity(int(thread), map(int, line.split()))
    with profiler():
        best = min(timed() for _ in range(STEPS))
    print(best, flush=True)
