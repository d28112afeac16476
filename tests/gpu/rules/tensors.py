"""Faults of tensors and arrays, marked like the other cases: `tensors.py CASE [fixed]`.

No case makes its race happen, so the data comes out right. Each runs on all of PyTorch's allocators.
"""

import contextlib
import sys

import torch

FIXED = sys.argv[2:] == ["fixed"]
N = 1 << 20


def streams():
    return torch.cuda.current_stream(), torch.cuda.Stream()


def side_stream():
    x = torch.zeros(N, device="cuda")  # <- side_stream: unordered-access
    x.add_(1)  # <- side_stream: unordered-access "(float32[1048576])"
    main, side = streams()
    if FIXED:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        y = x * 2  # <- side_stream: unordered-access "`aten::mul` reads"
    torch.cuda.synchronize()
    return y


def product_read_early():
    x, (main, side) = torch.ones(512, 512, device="cuda").half(), streams()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        y = x @ x  # <- product_read_early: unordered-access
    if FIXED:
        main.wait_stream(side)
    y.sum()  # <- product_read_early: unordered-access
    torch.cuda.synchronize()


def checkpoint_beside_the_optimiser():
    layer, (main, side) = torch.nn.Linear(64, 64).cuda(), streams()
    optimiser = torch.optim.Adam(layer.parameters())
    layer(torch.ones(8, 64, device="cuda")).sum().backward()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        saved = layer.weight.detach().to("cpu", non_blocking=True)
    if FIXED:
        main.wait_stream(side)
    optimiser.step()  # <- checkpoint_beside_the_optimiser: unordered-access "_foreach_"
    torch.cuda.synchronize()
    return saved


def backward_reads_a_changed_input():
    weight = torch.ones(N, device="cuda", requires_grad=True)
    x, (main, side) = torch.ones(N, device="cuda"), streams()
    y = weight * x  # <- backward_reads_a_changed_input: unordered-access
    side.wait_stream(main)
    with torch.cuda.stream(side):
        (torch.zeros_like(x) if FIXED else x.data).fill_(2)
    y.sum().backward()
    torch.cuda.synchronize()


def no_record_stream():
    x, (main, side) = torch.ones(N, device="cuda"), streams()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        y = x * 2  # <- no_record_stream: freed-while-in-use "(float32[1048576])"
    if FIXED:
        x.record_stream(side)
    del x  # <- no_record_stream: freed-while-in-use
    torch.full((N,), 7.0, device="cuda")
    torch.cuda.synchronize()
    return y


def prefetcher():
    data, (main, upload) = torch.ones(4, N).pin_memory(), streams()
    for batch in data:
        with torch.cuda.stream(upload):
            x = batch.cuda(non_blocking=True)
        main.wait_stream(upload)
        if FIXED:
            x.record_stream(main)
        x.sum()  # <- prefetcher: freed-while-in-use
    torch.cuda.synchronize()


def native_allocated_for_another_stream():
    x, (main, side) = torch.ones(N, device="cuda"), streams()
    torch.cuda.synchronize()
    x.add_(1)  # <- native_allocated_for_another_stream: freed-while-in-use
    del x
    y = torch.empty(N, device="cuda")
    if FIXED:
        side.wait_stream(main)
    with torch.cuda.stream(side):
        y.zero_()  # <- native_allocated_for_another_stream: freed-while-in-use
    torch.cuda.synchronize()


def pinned_refill():
    torch.zeros(N).pin_memory()
    batch = torch.ones(N).pin_memory()  # <- pinned_refill: host-access-in-flight
    x = batch.cuda(non_blocking=True)  # <- pinned_refill: host-access-in-flight
    if FIXED:
        torch.cuda.synchronize()
    batch.zero_()  # <- pinned_refill: host-access-in-flight "(float32[1048576])"
    x.sum().item()


def early_download():
    result = torch.ones(8, device="cuda").to("cpu", non_blocking=True)
    if FIXED:
        torch.cuda.current_stream().synchronize()
    result.mean()  # <- early_download: host-access-in-flight


def native_graph_kept_alive():
    weight = torch.ones(1024, device="cuda", requires_grad=True)
    total = torch.zeros((), device="cuda")
    for _ in range(100):
        loss = (torch.randn(256, 1024, device="cuda") * weight).square().mean()
        loss = loss.detach() if FIXED else loss
        total += loss  # <- native_graph_kept_alive: memory-growth "chains"


def results_kept():
    kept, x = [], torch.ones(N, device="cuda")
    for _ in range(200):
        kept.append(x.exp())  # <- results_kept: memory-growth
    if FIXED:
        torch.cat(kept)


def native_out_of_memory():
    kept = [torch.ones(N, device="cuda")] * 2  # <- native_out_of_memory: memory-growth
    with contextlib.suppress(*[torch.OutOfMemoryError] * FIXED):
        torch.empty(1 << 40, device="cuda")  # <- native_out_of_memory: memory-growth
    return kept


def native_graph_input_replaced():
    x = torch.ones(N, device="cuda")  # <- native_graph_input_replaced: stale-graph-pointer
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = (x + 1) * 2  # <- native_graph_input_replaced: stale-graph-pointer
    new = torch.zeros(N, device="cuda")
    x = x.copy_(new) if FIXED else new
    graph.replay()  # <- native_graph_input_replaced: stale-graph-pointer "`aten::add`"
    return y


def triton_result_read_early():
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def double(source, target):
        tl.store(target + tl.arange(0, 64), 2 * tl.load(source + tl.arange(0, 64)))

    x, (main, side) = torch.ones(64, device="cuda"), streams()
    side.wait_stream(main)
    with torch.cuda.stream(side):
        y = torch.empty_like(x)
        double[(1,)](x, y)  # <- triton_result_read_early: unordered-access
    x.sum()
    if FIXED:
        main.wait_stream(side)
    y.sum()  # <- triton_result_read_early: unordered-access
    torch.cuda.synchronize()


def native_cupy_side_stream():
    import cupy

    x = cupy.zeros(N, "float32")  # <- native_cupy_side_stream: unordered-access
    cupy.cuda.Device().synchronize()
    x += 1  # <- native_cupy_side_stream: unordered-access "array #"
    with cupy.cuda.Stream(non_blocking=not FIXED):
        y = x * 2  # <- native_cupy_side_stream: unordered-access
    cupy.cuda.Device().synchronize()
    return y


def native_cupy_array_dropped():
    import cupy

    x = cupy.ones(N, "float32")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as side:
        y = x * 2  # <- native_cupy_array_dropped: freed-while-in-use
    if FIXED:
        side.synchronize()
    del x
    cupy.ones(N, "float32")  # <- native_cupy_array_dropped: freed-while-in-use
    cupy.cuda.Device().synchronize()
    return y


def legal_sharing():  # <- legal_sharing: none
    torch.manual_seed(0)
    both = torch.cuda.Stream(), torch.cuda.Stream()
    matrix, index = torch.zeros(256, 256).cuda(), torch.arange(256).cuda()
    layers = torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.MaxPool2d(2)
    model, images = torch.nn.Sequential(*layers).cuda().eval(), torch.ones(2, 3, 8, 8)
    lstm, images = torch.nn.LSTM(256, 32, 3, bidirectional=True).cuda(), images.cuda()
    for work in [
        lambda half: matrix[:, half * 128 :][:, :128].add_(1),
        lambda half: matrix[:, half::2].mul_(2),
        lambda half: matrix.index_fill_(0, index[half::2], 3),
        lambda half: matrix.index_put_((index[half::2],), matrix.new_ones(())),
        lambda _: matrix.index_add_(0, index, torch.ones_like(matrix)),
        lambda half: torch.zeros_like(matrix) if half else matrix.sin_(),
        lambda half: torch.mm(*[matrix.new_ones(128, 128)] * 2, out=matrix[half * 128 :][:128, :128]),
        lambda _: (model(images), lstm(matrix), matrix.sort(), matrix.cumsum(0)),
        lambda _: torch.nn.functional.dropout(matrix).softmax(1).multinomial(2),
    ]:
        torch.cuda.synchronize()
        for half, stream in enumerate(both):
            with torch.cuda.stream(stream), torch.no_grad():
                work(half)
    torch.cuda.synchronize()


def legal_waits_in_place_of_record_stream():  # <- legal_waits_in_place_of_record_stream: none
    main, side = streams()
    for _ in range(4):
        x = torch.ones(N, device="cuda")
        side.wait_stream(main)
        with torch.cuda.stream(side):
            x.sum()
        main.wait_stream(side)
        del x


if __name__ == "__main__":
    globals()[sys.argv[1]]()
