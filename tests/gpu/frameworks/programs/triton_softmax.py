"""A Triton kernel, checked against PyTorch's."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at = tl.program_id(0) * width + columns
    row = tl.load(source + at, mask=columns < width, other=-float("inf"))
    row = tl.exp(row - tl.max(row))
    tl.store(target + at, row / tl.sum(row), mask=columns < width)


torch.manual_seed(0)
rows = torch.randn(512, 300, device="cuda")
result = torch.empty_like(rows)
softmax[(512,)](rows, result, 300, BLOCK=512)
print(torch.allclose(result, rows.softmax(1), atol=1e-6), f"{result.max().item():.5f}")
