"""Matrix products against NumPy, for each kind of register block and operand layout."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("on_cpu")


@triton.jit
def product(
    a, b, c, M, N, K, a_m, a_k, b_k, b_n, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr
):
    i = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    j = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        left = tl.load(a + i * a_m + k[None, :] * a_k, (i < M) & (k[None, :] < K), 0)
        right = tl.load(b + k[:, None] * b_k + j * b_n, (k[:, None] < K) & (j < N), 0)
        total = tl.dot(left, right, total, out_dtype=c.dtype.element_ty)
    tl.store(c + i * N + j, total, (i < M) & (j < N))


def small_integers(shape, dtype, transposed=False):
    """Their products are exact in every format, so any order of summation gives the same."""
    limit = 128 if dtype == torch.int8 else 8
    values = torch.from_numpy(np.random.default_rng(shape).integers(-limit, limit, shape)).to(dtype)
    return values.t().contiguous().t() if transposed else values


def check_product(blocks, dtype, total, transposed=(False, False)):
    m, n, k = 2 * blocks[0] + 3, blocks[1] + 5, 2 * blocks[2] + 7
    a = small_integers((m, k), dtype, transposed[0])
    b = small_integers((k, n), dtype, transposed[1])
    c = torch.empty(m, n, dtype=total)
    grid = (triton.cdiv(m, blocks[0]), triton.cdiv(n, blocks[1]))
    product[grid](a, b, c, m, n, k, *a.stride(), *b.stride(), *blocks)
    assert torch.equal(c.double(), a.double() @ b.double())


@pytest.mark.parametrize(
    "blocks", [(1, 64, 32), (64, 1, 32), (2, 4, 1), (16, 16, 16), (32, 8, 64), (256, 128, 32)]
)
def test_block_shapes(blocks):
    check_product(blocks, torch.float32, torch.float32)


@pytest.mark.parametrize(
    "dtype, total",
    [
        (torch.float32, torch.float32),
        (torch.bfloat16, torch.float32),
        (torch.int8, torch.int32),
        (torch.float64, torch.float64),
    ],
)
@pytest.mark.parametrize("transposed", [(False, False), (True, True)])
def test_types_and_layouts_at_each_level(level, dtype, total, transposed):
    check_product((32, 64, 32), dtype, total, transposed)


@triton.jit
def powers(a, out, steps, N: tl.constexpr):
    at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
    x = tl.load(a + at)
    previous, current = x, x + 1
    for _ in range(steps):
        previous, current = current, tl.dot(previous, current, current) % 5
    tl.store(out + at, tl.dot(current, current, current) + previous)


@pytest.mark.parametrize("steps", [0, 3])
def test_accumulator_is_also_a_factor_and_outlives_the_product(steps):
    a = small_integers((16, 16), torch.float32).abs()
    previous, current = a, a + 1
    for _ in range(steps):
        previous, current = current, (previous @ current + current) % 5
    out = torch.empty_like(a)
    powers[(1,)](a, out, steps, 16)
    assert torch.equal(out, current @ current + current + previous)


@triton.jit
def few_rows(a, b, out, first, last, USE: tl.constexpr, BM: tl.constexpr):
    i, j = tl.arange(0, BM)[:, None], tl.arange(0, 32)[None, :]
    right = tl.load(b + tl.arange(0, 32)[:, None] * 32 + j)
    total = tl.zeros((BM, 32), tl.float32)
    for step in range(first, last):
        total = tl.dot(tl.load(a + i * 32 + j), right, total)
        if USE == "each step":
            tl.store(out + i * 32 + j, total, i == step)
    if USE == "sum of rows":
        total += tl.sum(total, 0)[None, :]
    elif USE == "sum of columns":
        total += tl.sum(total, 1)[:, None]
    elif USE == "transposed":
        total += tl.trans(total)
    elif USE == "right factor":
        total = tl.dot(right, total)
    if USE != "each step":
        tl.store(out + i * 32 + j, total, (i >= first) & (i < last))


@pytest.mark.parametrize(
    "use, rows",
    [("plain", 16), ("plain", 64), ("each step", 32), ("sum of rows", 32)]
    + [("sum of columns", 32), ("transposed", 32), ("right factor", 32)],
)
def test_only_rows_that_no_store_needs_are_skipped(use, rows):
    a, b = small_integers((rows, 32), torch.float32), small_integers((32, 32), torch.float32)
    for first, last in [(0, 0), (0, 2), (5, 7), (2, 13), (11, rows)]:
        total = a @ b * (last - first)
        expected = {
            "plain": lambda t: t,
            "each step": lambda t, first=first: a @ b * (torch.arange(rows)[:, None] + 1 - first),
            "sum of rows": lambda t: t + t.sum(0),
            "sum of columns": lambda t: t + t.sum(1, keepdim=True),
            "transposed": lambda t: t + t.t(),
            "right factor": lambda t: b @ t,
        }[use](total)
        expected[:first] = expected[last:] = 0
        out = torch.zeros_like(a)
        few_rows[(1,)](a, b, out, first, last, use, rows)
        assert torch.equal(out, expected)


@pytest.mark.parametrize(
    "dtype, total", [(torch.bfloat16, torch.float32), (torch.int8, torch.int32)]
)
@pytest.mark.parametrize("transposed", [(False, False), (False, True)])
@pytest.mark.parametrize("blocks", [(16, 16, 32), (2, 128, 256), (128, 32, 2)])
def test_pairs_in_blocks_of_any_shape(dtype, total, transposed, blocks):
    check_product(blocks, dtype, total, transposed)


@triton.jit
def batched(a, b, c, TURNED: tl.constexpr):
    batch = tl.arange(0, 2)[:, None, None]
    i, j = tl.arange(0, 32)[None, :, None], tl.arange(0, 32)[None, None, :]
    at = batch * 1024 + i * 32 + j
    right = tl.load(b + at)
    right = tl.permute(right, (0, 2, 1)) if TURNED else right
    tl.store(c + at, tl.dot(tl.load(a + at), right))


@pytest.mark.parametrize(
    "dtype, total", [(torch.bfloat16, torch.float32), (torch.int8, torch.int32)]
)
@pytest.mark.parametrize("turned", [False, True])
def test_batches_of_pairs(dtype, total, turned):
    a, b = small_integers((2, 2, 32, 32), dtype)
    c = torch.empty(2, 32, 32, dtype=total)
    batched[(1,)](a, b, c, turned)
    assert torch.equal(c.double(), a.double() @ (b.mT if turned else b).double())


@triton.jit
def square_of_rows(a, out, first, pitch, rows, ERASES: tl.constexpr):
    i, j = tl.arange(0, 16)[:, None], tl.arange(0, 16)[None, :]
    at = a + first + i % rows * pitch + j
    x = tl.load(at)
    if ERASES:
        tl.store(at, 0)
    tl.store(out + i * 16 + j, tl.dot(x, x))


@pytest.mark.parametrize("erases", [False, True])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_factor_that_is_read_in_place_is_what_was_loaded(dtype, erases):
    for first, pitch, rows in [(0, 16, 16), (3, 21, 99), (400, -17, 16), (5, 0, 16), (0, 19, 7)]:
        a, out = small_integers((500,), dtype), torch.empty(16, 16)
        x = a[first + torch.arange(16)[:, None] % rows * pitch + torch.arange(16)].float()
        square_of_rows[(1,)](a, out, first, pitch, rows, erases)
        assert torch.equal(out, x @ x)
