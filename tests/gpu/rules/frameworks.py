"""Correct programs on several streams, which must raise no error or warning: `frameworks.py NAME`."""

import os
import sys


def pytorch():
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
    try:
        torch.empty(1 << 42, device="cuda")
    except torch.OutOfMemoryError:
        torch.fft.fft(x).sum().item()


def pytorch_with_mappings():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    pytorch()


def pytorch_with_pools():
    os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "backend:cudaMallocAsync"
    pytorch()


def triton():
    import torch

    compiled = torch.compile(lambda x: (x.sin() + 1).softmax(1), mode="reduce-overhead")
    for _ in range(4):
        compiled(torch.randn(64, 64, device="cuda")).sum().item()


def jax():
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


def cupy():
    import cupy

    shared = cupy.arange(1 << 16, dtype="float32")
    cupy.cuda.Device().synchronize()
    for stream in [cupy.cuda.Stream(non_blocking=True) for _ in range(2)] * 4:
        with stream:
            (cupy.asarray([1.0, 2.0]).sum() + cupy.sort(shared * 2)).get()
    cupy.get_default_memory_pool().free_all_blocks()


PROGRAMS = [pytorch, pytorch_with_mappings, pytorch_with_pools, triton, jax, cupy]

if __name__ == "__main__":
    {program.__name__: program for program in PROGRAMS}[sys.argv[1]]()
