"""Conversions, narrow floats and integer division, compared bit for bit."""

import math

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from lanewise import apply, assert_identical

FP8 = [torch.float8_e4m3fn, torch.float8_e5m2, torch.float8_e4m3fnuz, torch.float8_e5m2fnuz]
NARROW = [torch.float16, torch.bfloat16, *FP8]


@triton.jit
def same(x):
    return x


def convert(x, dtype):
    """A store converts to the type of its pointer."""
    return apply(same, x, dtype=dtype)


def every_value(dtype):
    codes = torch.arange(256**dtype.itemsize)
    return codes.to(torch.uint8 if dtype.itemsize == 1 else torch.int16).view(dtype)


def neighbours(dtype):
    """Each finite number that is not negative, its successor, and whether its code is even."""
    values = every_value(dtype).double()
    values = values[values.isfinite() & ~values.signbit()]
    return values[:-1], values[1:], torch.arange(len(values) - 1) % 2 == 0


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_widening_is_exact(dtype):
    x = every_value(dtype)
    assert_identical(convert(x, torch.float32), x.float())


@pytest.mark.parametrize("source", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_narrowing_rounds_once_to_nearest_even(source, dtype):
    low, high, even = neighbours(dtype)
    tie = ((low + high) / 2).to(source)
    x = torch.cat([low.to(source), tie.nextafter(tie * 0), tie, tie.nextafter(high.to(source))])
    want = torch.cat([low, low, torch.where(even, low, high), high])
    got = convert(torch.cat([x, -x]), dtype)
    assert_identical(got, torch.cat([want, -want]).to(dtype))


@pytest.mark.parametrize("dtype", NARROW, ids=str)
def test_overflow_saturates_only_in_fp8(dtype):
    top = torch.finfo(dtype).max if dtype in FP8 else math.inf
    nans = torch.tensor([0x7F800001, 0x7FFFFFFF, -1], dtype=torch.int32).view(torch.float32)
    x = torch.cat([torch.tensor([3.4e38, -3.4e38, math.inf, -math.inf]), nans])
    assert_identical(convert(x, dtype), torch.tensor([top, -top] * 2 + [math.nan] * 3))


@triton.jit
def chop_kernel(out, x, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty, fp_downcast_rounding="rtz"))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float8_e5m2], ids=str)
def test_narrowing_toward_zero(dtype):
    low, high, _ = neighbours(dtype)
    x = torch.cat([high.float().nextafter(low.float()), torch.tensor([3.4e38])])
    out = torch.empty(2 * len(x), dtype=dtype)
    chop_kernel[(len(out) // 8,)](out, torch.cat([x, -x]), 8)
    want = torch.cat([low, high[-1:]])
    assert_identical(out, torch.cat([want, -want]))


@triton.jit
def from_fp8e4b15(code):
    return code.to(tl.float8e4b15, bitcast=True).to(tl.float32)


@triton.jit
def to_fp8e4b15(x):
    return x.to(tl.float8e4b15).to(tl.uint8, bitcast=True)


def test_fp8e4b15():
    codes = torch.arange(0x7F, dtype=torch.uint8)
    codes = torch.cat([codes, codes | 0x80])
    # The format is e4m3 with a bias of 15 for 7.
    values = codes.view(torch.float8_e4m3fn).float() / 256
    assert_identical(apply(from_fp8e4b15, codes, dtype=torch.float32), values)
    got = apply(to_fp8e4b15, torch.cat([values * 1.01, torch.tensor([-9.0])]), dtype=torch.uint8)
    assert got.tolist() == [*codes.tolist(), 0xFE]


@pytest.mark.parametrize(("dtype", "top"), [(torch.int32, 30), (torch.int64, 62)], ids=str)
def test_integer_to_bf16_rounds_once(dtype, top):
    low, step = 2**top, 2 ** (top - 7)
    x = torch.tensor([low + step // 2, low + step // 2 + 1, low + 3 * step // 2 - 1], dtype=dtype)
    want = torch.tensor([low, low + step, low + step])
    assert_identical(convert(torch.cat([x, -x]), torch.bfloat16), torch.cat([want, -want]))


@pytest.mark.parametrize("dtype", [torch.int16, torch.int32, torch.uint32, torch.int64], ids=str)
def test_float_to_integer_saturates(dtype):
    x = torch.tensor([2.9, -2.9, math.nan, math.inf, -math.inf, 1e30, -1e30])
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    of_nan = low if dtype == torch.int64 else 0
    assert convert(x, dtype).tolist() == [2, max(-2, low), of_nan, high, low, high, low]


@triton.jit
def narrow_arithmetic(x, y):
    return tl.where(x < y, x * y, tl.abs(x) + y)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_narrow_arithmetic(dtype):
    x = every_value(dtype)
    y = x[torch.randperm(len(x), generator=torch.Generator().manual_seed(0))]
    assert_identical(apply(narrow_arithmetic, x, y), torch.where(x < y, x * y, x.abs() + y))


@triton.jit
def strict_minimum(x, y):
    return tl.minimum(x, y, propagate_nan=tl.PropagateNan.ALL)


@triton.jit
def strict_maximum(x, y):
    return tl.maximum(x, y, propagate_nan=tl.PropagateNan.ALL)


def test_minimum_and_maximum_order_zeros_and_keep_nans():
    ordered = torch.tensor([-math.inf, -1.5, -0.0, 0.0, 3.0, math.inf, math.nan])
    i, j = torch.cartesian_prod(torch.arange(7), torch.arange(7)).T
    larger = ordered[i.maximum(j)]
    smaller = torch.where(larger.isnan(), larger, ordered[i.minimum(j)])
    assert_identical(apply(strict_maximum, ordered[i], ordered[j]), larger)
    assert_identical(apply(strict_minimum, ordered[i], ordered[j]), smaller)


@triton.jit
def division_kernel(out, x, y, BLOCK: tl.constexpr):
    """Divides row r of x by that row of y, and by y[r, 0]."""
    row = tl.program_id(0)
    i = tl.arange(0, BLOCK)
    a = tl.load(x + row * BLOCK + i)
    b = tl.load(y + row * BLOCK + i)
    uniform = tl.load(y + row * BLOCK)
    out += row * 4 * BLOCK + i
    tl.store(out, a // b)
    tl.store(out + BLOCK, a % b)
    tl.store(out + 2 * BLOCK, a // uniform)
    tl.store(out + 3 * BLOCK, a % uniform)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32", "int64", "uint64"])
def test_division_is_exact(dtype):
    rng, limits, shape = np.random.default_rng(0), np.iinfo(dtype), (256, 32)

    def draw(low):
        full = rng.integers(low, limits.max, shape, dtype, endpoint=True)
        return full >> rng.integers(0, limits.bits, (shape[0], 1), dtype)

    x, y = draw(limits.min), draw(limits.min)
    y[y == 0] = 1
    # Whole quotients, and those that just miss, are where rounding would show.
    x[:, 8:24] -= np.fmod(x[:, 8:24], y[:, :1])
    x[:, 16:24] -= 1
    x[::4, :2] = limits.min, limits.max
    x[(x == limits.min) & (y.astype(object) == -1).any(1, keepdims=True)] = 0

    out = np.empty((shape[0], 4, shape[1]), dtype)
    division_kernel[(shape[0],)](*map(torch.from_numpy, (out, x, y)), shape[1])
    for row, divisor in [(0, y), (2, y[:, :1])]:
        remainder = np.fmod(x, divisor)
        np.testing.assert_array_equal(out[:, row], (x - remainder) // divisor)
        np.testing.assert_array_equal(out[:, row + 1], remainder)


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64], ids=str)
def test_division_never_traps(dtype):
    x = torch.full((2, 32), torch.iinfo(dtype).min, dtype=dtype)
    y = torch.tensor([[0, -1, 2, 4] * 8, [-1, 0, 2, 4] * 8], dtype=dtype)
    out = torch.empty((2, 4, 32), dtype=dtype)
    division_kernel[(2,)](out, x, y, 32)
    assert torch.equal(out[:, 0][y > 0], x[y > 0] // y[y > 0])


@triton.jit
def divide_in_turn(out, x, y, COUNT: tl.constexpr):
    row = tl.program_id(0)
    divisor = tl.load(y + row)
    for at in range(row * COUNT, (row + 1) * COUNT):
        tl.store(out + 2 * at, tl.load(x + at) // divisor)
        tl.store(out + 2 * at + 1, tl.load(x + at) % divisor)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_scalar_division_in_a_loop_is_exact(dtype):
    rng, limits, rows, count = np.random.default_rng(0), np.iinfo(dtype), 512, 32
    y = rng.integers(limits.min, limits.max, (rows, 1), endpoint=True)
    y >>= rng.integers(0, 32, y.shape)
    y[:6, 0] = 0, 1, 2, -1, limits.min, limits.max
    y = y.astype(dtype)
    divisor = np.where(y == 0, 1, y).astype(np.int64)
    x = rng.integers(limits.min, limits.max, (rows, count), endpoint=True)
    x[:, 8:24] -= np.fmod(x[:, 8:24], divisor)
    x[:, 16:24] -= 1
    x[:, :3] = 0, limits.min, limits.max
    x = x.astype(dtype)

    out = np.empty((rows, count, 2), dtype)
    divide_in_turn[(rows,)](*map(torch.from_numpy, (out, x, y)), count)
    remainder = np.fmod(x, divisor)
    exact = np.stack([(x - remainder) // divisor, remainder], -1).astype(dtype)
    defined = y[:, 0] != 0
    np.testing.assert_array_equal(out[defined], exact[defined])


@triton.jit
def high_products(out, x, y):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.umulhi(tl.load(x + i), tl.load(y + i)))


@pytest.mark.parametrize("dtype", ["uint32", "uint64"])
def test_high_half_of_a_product(dtype):
    limits = np.iinfo(dtype)
    x, y = np.random.default_rng(0).integers(0, limits.max, (2, 64), dtype, endpoint=True)
    out = np.empty_like(x)
    high_products[(1,)](*map(torch.from_numpy, (out, x, y)))
    assert out.tolist() == [
        a * b >> limits.bits for a, b in zip(x.tolist(), y.tolist(), strict=True)
    ]


def test_f16_conversions_on_each_level(level):
    """The baseline has no instruction for them."""
    test_widening_is_exact(torch.float16)
    test_narrowing_rounds_once_to_nearest_even(torch.float32, torch.float16)
    test_overflow_saturates_only_in_fp8(torch.float16)
    test_narrow_arithmetic(torch.float16)


@triton.jit
def choose_constant(x):
    chosen = tl.where(x > 0, tl.full(x.shape, 1.5, tl.bfloat16), x)
    return chosen + tl.sum(tl.full([16], 2, tl.bfloat16))


def test_bf16_constants():
    x = torch.tensor([-1, 3, -8, 0.25], dtype=torch.bfloat16)
    assert apply(choose_constant, x).tolist() == [31, 33.5, 24, 33.5]
