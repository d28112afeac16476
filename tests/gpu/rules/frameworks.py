"""Frameworks on several streams, marked like the other cases: `frameworks.py CASE [fixed]`."""

import os
import sys

FIXED = sys.argv[2:] == ["fixed"]


def pytorch():  # <- pytorch: none
    import torch

    layers = [torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.Flatten()]
    layers += [torch.nn.Linear(8 * 14 * 14, 64), torch.nn.LayerNorm(64), torch.nn.Linear(64, 10)]
    model = torch.nn.Sequential(*layers).cuda()
    optimiser = torch.optim.Adam(model.parameters(), capturable=True)
    data = torch.utils.data.TensorDataset(torch.randn(256, 3, 16, 16), torch.randint(10, (256,)))
    upload, left, right = (torch.cuda.Stream() for _ in range(3))
    main = torch.cuda.current_stream()

    def step(x, y):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(x), y).backward()
        optimiser.step()

    for x, y in torch.utils.data.DataLoader(data, 16, num_workers=2, pin_memory=True):
        with torch.cuda.stream(upload):
            x, y = x.cuda(non_blocking=True), y.cuda(non_blocking=True)
        main.wait_stream(upload)
        x.record_stream(main)
        y.record_stream(main)
        step(x, y)

    model.eval()
    results = []
    for stream in [left, right] * 4:
        stream.wait_stream(main)
        with torch.cuda.stream(stream), torch.no_grad():
            results.append(model(x).softmax(1).sort().values.to("cpu", non_blocking=True))
    torch.cuda.synchronize()
    assert all(torch.equal(result, results[0]) for result in results)

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(x, y)
    for _ in range(3):
        graph.replay()
        torch.cuda.empty_cache()
    torch.fft.fft(x).sum().item()


def pytorch_with_mappings():  # <- pytorch_with_mappings: none
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    pytorch()


def pytorch_with_pools():  # <- pytorch_with_pools: none
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
    pytorch()


def triton():  # <- triton: none
    import torch

    compiled = torch.compile(lambda x: (x.sin() + 1).softmax(1), mode="reduce-overhead")
    for _ in range(4):
        compiled(torch.randn(64, 64, device="cuda")).sum().item()


def jax():  # <- jax: none
    os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = "0.05"
    import jax
    import numpy

    def loss(weights, x):
        for layer in weights:
            x = jax.nn.relu(x @ layer)
        return x.mean()

    step = jax.jit(lambda weights, x: [w - 0.1 * g for w, g in zip(weights, jax.grad(loss)(weights, x))])
    weights = [jax.numpy.eye(128)] * 4
    for i in range(20):
        weights = step(weights, numpy.full((64, 128), i, numpy.float32))
        numpy.asarray(weights[i % 4])


def jax_with_its_buffers_seen():  # <- jax_with_its_buffers_seen: none
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "cuda_async"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax()


def jax_results_kept():
    os.environ["XLA_PYTHON_CLIENT_ALLOCATOR"] = "platform"
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    x, kept = jax.numpy.ones(1 << 18), []
    for _ in range(200):
        kept.append(x + 1)  # <- jax_results_kept: memory-growth
        if FIXED:
            kept.clear()


def cupy():  # <- cupy: none
    import cupy

    shared = cupy.arange(1 << 16, dtype="float32")
    cupy.cuda.Device().synchronize()
    for stream in [cupy.cuda.Stream(non_blocking=True) for _ in range(2)] * 4:
        with stream:
            (cupy.asarray([1.0, 2.0]).sum() + cupy.sort(shared * 2)).get()
    cupy.get_default_memory_pool().free_all_blocks()


def transformer():  # <- transformer: none
    import torch

    torch.distributed.init_process_group("nccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    layer = torch.nn.TransformerEncoderLayer(64, 4, 128, batch_first=True)
    parts = (torch.nn.Embedding(100, 64), torch.nn.TransformerEncoder(layer, 2), torch.nn.LSTM(64, 64, 2))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(*parts).cuda())
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    for _ in range(4):
        with torch.autocast("cuda"), torch.autograd.graph.save_on_cpu(pin_memory=True):
            output, _ = model(torch.randint(100, (8, 32)).pin_memory().cuda(non_blocking=True))
        output.float().square().mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
    torch.distributed.destroy_process_group()


def solvers():  # <- solvers: none
    import torch

    square = torch.randn(4, 64, 64, device="cuda")
    torch.cuda.synchronize()
    for stream in [torch.cuda.Stream() for _ in range(2)] * 2:
        with torch.cuda.stream(stream):
            torch.cat([torch.linalg.inv(square), torch.linalg.svd(square).U, square.cumsum(1)]).topk(3)
            torch.mm(square[0].to_sparse_csr(), square[1])
            torch.unique(square[square > 0].round())
    try:
        torch.empty(1 << 42, device="cuda")
    except torch.OutOfMemoryError:
        torch.cuda.synchronize()


def missing_wait():
    import torch

    batch, upload = torch.ones(1 << 20).pin_memory(), torch.cuda.Stream()
    with torch.cuda.stream(upload):
        x = batch.cuda(non_blocking=True)  # <- missing_wait: unordered-access
    if FIXED:
        torch.cuda.current_stream().wait_stream(upload)
    print((x * 2).sum().item())  # <- missing_wait: unordered-access


def early_download():
    import torch

    result = torch.ones(1 << 16, device="cuda").to("cpu", non_blocking=True)
    if FIXED:
        torch.cuda.synchronize()
    print(result[5000].item())  # <- early_download: host-access-in-flight


def refilled_batch():
    import torch

    batch = torch.ones(1000).pin_memory()
    on_device = batch.cuda(non_blocking=True)
    if FIXED:
        torch.cuda.synchronize()
    batch.fill_(1)  # <- refilled_batch: host-access-in-flight
    print(on_device.sum().item())


def triton_without_mask():
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def double(data, count, MASKS: tl.constexpr):
        i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
        mask = i < count if MASKS else None
        x = tl.load(data + i, mask)  # <- triton_without_mask: kernel-out-of-bounds
        tl.store(data + i, 2 * x, i < count)

    data = torch.ones(1000, device="cuda")  # <- triton_without_mask: kernel-out-of-bounds
    double[(1,)](data, 1000, FIXED)
    assert data.sum().item() == 2000


def triton_product():  # <- triton_product: none
    import torch
    import triton
    import triton.language as tl

    globals()["tl"] = tl

    @triton.jit
    def product(a, b, c, N: tl.constexpr):
        rows, columns, inner = tl.arange(0, 64), tl.arange(0, 64), tl.arange(0, 32)
        total = tl.zeros((64, 64), tl.float32)
        for start in range(0, N, 32):
            left = tl.load(a + rows[:, None] * N + start + inner[None, :])
            right = tl.load(b + (start + inner[:, None]) * 64 + columns[None, :])
            total += tl.dot(left, right)
        tl.store(c + rows[:, None] * 64 + columns, total - tl.max(total, 1)[:, None])

    a, b = (torch.randint(4, size).half() for size in [(64, 256), (256, 64)])
    c, exact = torch.empty(64, 64, device="cuda"), a.float() @ b.float()
    product[(1,)](a.cuda(), b.cuda(), c, 256)
    assert torch.equal(c.cpu(), exact - exact.max(1, keepdim=True).values)


def cupy_kernel():
    import cupy

    line = sys._getframe().f_lineno + 2
    source = f"""#line {line} "{__file__}"
    extern "C" __global__ void mirror(float *data, int last) {{ __shared__ float tile[32];
        tile[last - threadIdx.x] = data[threadIdx.x]; // <- cupy_kernel: kernel-out-of-bounds "tile"
        __syncthreads();
        data[threadIdx.x] = tile[threadIdx.x | 1]; }}"""
    data = cupy.arange(32, dtype="float32")
    mirror = cupy.RawKernel(source, "mirror", options=("-lineinfo",))
    mirror((1,), (32,), (data, cupy.int32(31 if FIXED else 32)))
    assert data.get()[0] == 30


def custom_kernel_overruns_into_a_neighbour():
    import cupy
    import torch

    line = sys._getframe().f_lineno + 2
    source = f"""#line {line} "{__file__}"
    extern "C" __global__ void fill(float *data) {{ data[threadIdx.x] = 1; }} // <- custom_kernel_overruns_into_a_neighbour: kernel-out-of-bounds "which has 512"
    """
    data, neighbour = (torch.zeros(128, device="cuda") for _ in range(2))
    fill = cupy.RawKernel(source, "fill", options=("-lineinfo",))
    fill((1,), (128 if FIXED else 130,), (data.data_ptr(),))
    assert neighbour.sum().item() == 0


def cupy_from_ptx():  # <- cupy_from_ptx: none
    os.environ["CUPY_COMPILE_WITH_PTX"] = "1"
    import cupy
    import numpy

    host = numpy.arange(77 * 131).reshape(77, 131) * 7919 % 1009
    for work in [
        lambda x: x.T[::-1, ::2] * 3,
        lambda x: x.sum(0) + x.max() + x.argmin(1)[5],
        lambda x: x.cumsum(1)[x % 3 == 0],
        lambda x: x.take(x[0].argsort(), 1).astype("float32").clip(3, 900),
    ]:
        assert (work(cupy.asarray(host)).get() == work(host)).all()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
