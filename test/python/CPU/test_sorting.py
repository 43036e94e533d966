"""Sorting networks, and other work on tensors whose axes have two lanes."""

import pytest
import torch
import triton
import triton.language as tl

from lanewise import apply


@triton.jit
def tile(base, M: tl.constexpr, N: tl.constexpr):
    return base + tl.arange(0, M)[:, None] * N + tl.arange(0, N)[None, :]


@triton.jit
def sorting_kernel(x, ordered, top, flipped, M: tl.constexpr, N: tl.constexpr, K: tl.constexpr):
    values = tl.load(tile(x, M, N))
    tl.store(tile(ordered, M, N), tl.sort(values))
    tl.store(tile(top, M, K), tl.topk(values, K))
    tl.store(tile(flipped, M, N), tl.flip(tl.flip(values, 0), 1))


@pytest.mark.parametrize(("m", "n", "dtype"), [(2, 64, torch.float32), (8, 4, torch.bfloat16)])
def test_sort_topk_and_flip(m, n, dtype):
    x = torch.randn(m, n, generator=torch.Generator().manual_seed(0)).to(dtype)
    ordered, top, flipped = torch.empty_like(x), x.new_empty(m, 2), torch.empty_like(x)
    sorting_kernel[(1,)](x, ordered, top, flipped, m, n, 2)
    assert torch.equal(ordered, x.sort().values)
    assert torch.equal(top, x.topk(2).values)
    assert torch.equal(flipped, x.flip(0, 1))


@triton.jit
def walsh_hadamard(x):
    """Butterflies by gathering, each of which overwrites its own source."""
    i = tl.arange(0, 256)
    for bit in tl.static_range(8):
        partner = tl.gather(x, i ^ (1 << bit), 0)
        x = tl.where(i & (1 << bit) == 0, partner + x, partner - x)
    return x


def test_butterflies():
    matrix = torch.ones(1, 1, dtype=torch.int64)
    for _ in range(8):
        matrix = torch.kron(matrix, torch.tensor([[1, 1], [1, -1]]))
    x = torch.arange(256) ** 3
    assert torch.equal(apply(walsh_hadamard, x), matrix @ x)


@pytest.mark.parametrize(("dtype", "size"), [(torch.uint8, 512), (torch.bool, 8)])
def test_gather_takes_narrow_indices_as_unsigned(dtype, size):
    @triton.jit
    def kernel(indices, out, SIZE: tl.constexpr):
        i = tl.arange(0, 256)
        tl.store(out + i, tl.gather(tl.arange(0, SIZE), tl.load(indices + i), 0))

    indices, out = torch.arange(256).to(dtype), torch.zeros(256, dtype=torch.int32)
    kernel[(1,)](indices, out, size)
    assert torch.equal(out, indices.int())


@triton.jit
def centre_cube(x):
    cube = tl.reshape(x, [2] * 8)
    sums = tl.sum(tl.sum(cube, 2, keep_dims=True), 6, keep_dims=True)
    return tl.reshape(4 * cube - sums, [256])


def test_reducing_and_broadcasting_a_hypercube():
    cube = (torch.arange(256) ** 3).reshape([2] * 8)
    want = 4 * cube - cube.sum((2, 6), keepdim=True)
    assert torch.equal(apply(centre_cube, cube.flatten()), want.flatten())
