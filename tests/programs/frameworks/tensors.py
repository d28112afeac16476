"""PyTorch's build for CPUs, with its tensors in the mock driver's memory: `tensors.py CASE [fixed]`.

The dispatcher, the schemas and autograd are the real ones. This script plays the caching allocator, and gives a few
operators kernels that launch on the mock.
"""

import ctypes
import sys
import warnings
import weakref

import torch

from driver import FIXED, call, launch, main, make, order, side

CUDA, BLOCK = 1, 1 << 18
process = ctypes.CDLL(None)
report = process._ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE
report.argtypes = [ctypes.c_int64] * 5
segment = make("cuMemAlloc_v2", 256 * BLOCK)
free_blocks = [segment + index * BLOCK for index in reversed(range(256))]
stream = main


def view(address, count):
    memory = (ctypes.c_char * (4 * count)).from_address(address)
    return memory, torch.frombuffer(memory, dtype=torch.float32)


def free(address):
    report(address, -BLOCK, 0, 0, CUDA)
    free_blocks.append(address)


def empty(count=1024):
    if not free_blocks:
        out_of_memory = process._ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE
        out_of_memory(*map(ctypes.c_int64, [BLOCK, 0, 0, CUDA]))
        raise MemoryError
    address = free_blocks.pop()
    report(address, BLOCK, 0, 0, CUDA)
    memory, tensor = view(address, count)
    weakref.finalize(memory, free, address).atexit = False
    return tensor


def pinned(count=1024):
    return view(make("cuMemHostAlloc", 4 * count, 0), count)[1]


def run(result, *inputs):
    first, second = (each.data_ptr() for each in (inputs * 2)[:2])
    launch("add", stream, result.data_ptr(), first, second, 0)
    return result


warnings.simplefilter("ignore")
aten = torch.library.Library("aten", "IMPL")
aten.impl("sin_", lambda x: run(x, x), "CPU")
aten.impl("cos", lambda x: run(empty(), x), "CPU")
aten.impl("sin", lambda x: run(empty(), x), "CPU")
aten.impl("atan2", lambda x, y: run(empty(), x, y), "CPU")
aten.impl("hypot", lambda x, _unused: run(empty(), x), "CPU")
aten.impl("_foreach_tan_", lambda xs: [run(x, x) for x in xs] and None, "CPU")
aten.impl("index_fill_.int_Scalar", lambda x, *_: run(x, x), "CPU")


def on(chosen):
    global stream
    stream = chosen


def side_stream():
    x = empty()  # <- side_stream: unordered-access "`aten::cos` reads tensor #1 (float32[1024]) on stream #2"
    x.sin_()  # <- side_stream: unordered-access "while `aten::sin_` on stream #1, which writes it"
    if FIXED:
        order(main, side)
    on(side)
    x.cos()  # <- side_stream: unordered-access


def result_read_early():
    y = empty().cos()  # <- result_read_early: unordered-access
    if FIXED:
        order(main, side)
    on(side)
    y.cos()  # <- result_read_early: unordered-access


def list_of_tensors():
    tensors = [empty(), empty()]
    torch._foreach_tan_(tensors)  # <- list_of_tensors: unordered-access "tensor #2"
    on(side)
    (empty() if FIXED else tensors[1]).cos()


def overlapping_columns():
    matrix = empty().view(32, 32)
    matrix[:, :16].sin_()  # <- overlapping_columns: unordered-access "32 rows of"
    on(side)
    matrix[:, 16 if FIXED else 15 :].sin_()  # <- overlapping_columns: unordered-access


def no_record_stream():
    x = empty()  # <- no_record_stream: freed-while-in-use
    on(side)
    y = x.cos()  # <- no_record_stream: freed-while-in-use
    del x  # <- no_record_stream: freed-while-in-use
    if FIXED:
        order(side, main)
    on(main)
    empty().sin_()  # <- no_record_stream: freed-while-in-use "its memory was tensor #1 (float32[1024])"
    return y


def pinned_refill():
    batch, x = pinned(), empty()
    call("cuMemcpyHtoDAsync_v2", x.data_ptr(), batch.data_ptr(), 4096, main)
    batch.view(2, -1).t_().new_zeros(1), torch.zeros_like(batch), batch.sum()
    if FIXED:
        call("cuStreamSynchronize", main)
    batch.fill_(1)  # <- pinned_refill: host-access-in-flight "writes a pinned tensor (float32[1024])"
    call("cuStreamSynchronize", main)


def early_download():
    result, x = pinned(), empty()
    call("cuMemcpyDtoHAsync_v2", result.data_ptr(), x.data_ptr(), 2048, main)
    result[512 if FIXED else 511].item()  # <- early_download: host-access-in-flight


def graph_kept_alive():
    weight, running = empty().requires_grad_(), empty()
    for _ in range(80):
        new = weight.cos().cos()  # <- graph_kept_alive: memory-growth
        new = new.detach() if FIXED else new
        running = running.atan2(new)  # <- graph_kept_alive: memory-growth "chains"


def results_kept():
    x, kept = empty(), []
    for _ in range(200):
        kept.append(x.cos())  # <- results_kept: memory-growth "200 tensors (50.0 MiB)"
    if FIXED:
        torch._foreach_tan_(kept)


def out_of_memory():
    kept = [empty() for _ in range(256)]  # <- out_of_memory: memory-growth
    try:
        empty()  # <- out_of_memory: memory-growth "while 256 tensors hold 64.0 MiB"
    except MemoryError:
        if not FIXED:
            raise
    return kept


def race_after_a_long_rest():
    x = empty()
    for _ in range(21_000):
        x.sin_()
    for _ in range(2):
        order(side, main)
        on(main)
        x.sin_()  # <- race_after_a_long_rest: unordered-access
        if FIXED:
            order(main, side)
        on(side)
        x.cos()  # <- race_after_a_long_rest: unordered-access
        call("cuStreamSynchronize", side)


def leak_after_a_long_rest():
    x, kept = empty(), []
    for step in range(60_000):
        y = x.cos()  # <- leak_after_a_long_rest: memory-growth
        if step % 250 == 0 and not FIXED:
            kept.append(y)


def legal_sharing():  # <- legal_sharing: none
    x, index, kept = empty(), torch.tensor([1]), []
    for each in main, side:
        on(each)
        kept += [x.cos(), x.view(2, 2, 2, 2, 2, 2, 16).transpose(0, 5).cos()]
    call("cuCtxSynchronize")
    for each in main, side:
        on(each)
        x.index_fill_(0, index, 1)
    call("cuCtxSynchronize")
    # An operator that needs only the shape of a tensor which another stream writes.
    x.sin_()
    on(main)
    kept.append(kept[0].hypot(x))


def strange_tensors():  # <- strange_tensors: none
    with torch._subclasses.FakeTensorMode():
        torch.ones(3).exp()
    torch.eye(3).to_sparse().mul(2)
    torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]).relu()
    torch.empty(0, 3).exp(), torch.empty(3, device="meta").exp()
    torch.vmap(torch.exp)(torch.ones(2, 2))
    torch.func.functionalize(lambda x: x.clone().add_(1))(torch.ones(2))
    torch.ones(4, 4)[torch.tensor([0]), :][:, torch.tensor([1])]
    torch.compile(torch.exp, backend="aot_eager", dynamic=True)(torch.ones(5))
    loader = torch.utils.data.DataLoader(torch.ones(8, 2), 2, num_workers=2)
    assert sum(batch.sum() for batch in loader) == 16


def training():
    x = empty().requires_grad_()
    with torch.profiler.profile(profile_memory=True) as profile:
        y = x.cos()  # forward
        y.sum().backward()
    print(sorted({event.name for event in profile.events()}), x.grad.shape)
    print(sum(event.self_cpu_memory_usage > 0 for event in profile.events()))


globals()[sys.argv[1]]()
