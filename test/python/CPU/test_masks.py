"""Masks that are partly constant, at each level. LLVM 22 selects some such accesses wrongly."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from generator.arena import Arena
from tilewright import wrap

pytestmark = pytest.mark.usefixtures("level")


@triton.jit
def row_sums(x, out, rows, N: tl.constexpr, BLOCK: tl.constexpr):
    r, c = tl.arange(0, 8), tl.arange(0, BLOCK)[None, :]
    tile = tl.load(x + r[:, None] * N + c, (r[:, None] < rows) & (c < N), 0)
    tl.store(out + r, tl.sum(tile, 1), r < rows)


@pytest.mark.parametrize(
    ("dtype", "n", "block"),
    [("float32", 3, 16), ("int32", 20, 32), ("float64", 3, 8), ("int64", 9, 16), ("int8", 20, 64)],
)
def test_a_constant_bound_on_columns_masks_them(dtype, n, block):
    x, out = np.ones((16, n), dtype), np.zeros(5, dtype)
    row_sums[(1,)](wrap(x), wrap(out), 5, n, block)
    assert out.tolist() == [n] * 5


@pytest.mark.parametrize("check", ["0", "1"])
def test_masked_columns_touch_no_memory(check, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CHECK", check)
    x, out = Arena().buffer("floats")[-5 * 20 :], np.zeros(5, np.float32)
    x[:] = 1
    row_sums[(1,)](wrap(x), wrap(out), 5, 20, 32)
    assert out.tolist() == [20] * 5


@triton.jit
def pad(x, out, rows):
    r, c = tl.arange(0, 8)[:, None], tl.arange(0, 16)[None, :]
    tl.store(out + r * 16 + c, tl.load(x + r * 3 + c, (r < rows) & (c < 3), 0))


def test_padding_a_narrow_matrix():
    x, out = np.ones((16, 3), np.float32), np.ones((8, 16), np.float32)
    pad[(1,)](wrap(x), wrap(out), 5)
    np.testing.assert_array_equal(out, np.pad(x[:5], ((0, 3), (0, 13))))


@triton.jit
def copy_band(x, out, rows, LOW: tl.constexpr, HIGH: tl.constexpr, STEP: tl.constexpr):
    r, c = tl.arange(0, 4)[:, None], tl.arange(0, 32)[None, :]
    at, live = (r * 32 + c) * STEP, (r < rows) & (c >= LOW) & (c < HIGH)
    tl.store(out + at, tl.load(x + at, live & (c != LOW + 1), -1), live)


@pytest.mark.parametrize(
    ("dtype", "low", "high", "step"),
    [("float32", 0, 6, 1), ("int32", 11, 22, 1), ("int64", 25, 32, 1), ("float32", 3, 8, 7)],
)
def test_a_constant_band_of_columns_is_loaded_and_stored(dtype, low, high, step):
    x = np.arange(1, 4 * 32 * step + 1, dtype=dtype).reshape(4, 32, step)
    out, expected = np.zeros_like(x), np.zeros_like(x)
    copy_band[(1,)](wrap(x), wrap(out), 3, low, high, step)
    expected[:3, low:high, 0] = x[:3, low:high, 0]
    expected[:3, low + 1, 0] = -1
    np.testing.assert_array_equal(out, expected)


@triton.jit
def narrow_product(a, b, c, depth, M: tl.constexpr, N: tl.constexpr):
    rows, columns = tl.arange(0, 32)[:, None], tl.arange(0, 32)[None, :]
    total = tl.zeros((32, 32), tl.float32)
    for k in range(0, depth, 32):
        left = tl.load(a + rows + (k + columns) * M, (rows < M) & (k + columns < depth), 0.0)
        right = tl.load(b + (k + rows) * N + columns, (k + rows < depth) & (columns < N), 0.0)
        total += tl.dot(left, right)
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


@pytest.mark.parametrize(("m", "n"), [(2, 2), (4, 4), (5, 4), (32, 4), (32, 20)])
def test_product_with_a_constant_number_of_columns(m, n):
    torch.manual_seed(0)
    a, b, c = torch.randn(40, m), torch.randn(40, n), torch.empty(m, n)
    narrow_product[(1,)](a, b, c, 40, m, n)
    torch.testing.assert_close(c, a.T @ b)


@triton.jit
def truncate_one(x, out, n, LANE: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i, i < n, 0) >> 1, i == LANE)


@pytest.mark.parametrize(
    ("wide", "narrow", "n"),
    [("int64", "int32", 2), ("int32", "int16", 4), ("int32", "int8", 8), ("int64", "int8", 32)],
)
def test_a_truncated_lane_leaves_its_neighbours_alone(wide, narrow, n):
    for lane in (0, 1):
        out = np.full(n + 8, 7, narrow)
        truncate_one[(1,)](wrap(np.full(n, 6, wide)), wrap(out), n, lane, n)
        assert out.tolist() == [3 if at == lane else 7 for at in range(n + 8)]
