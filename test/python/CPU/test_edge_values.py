"""Results that C and LLVM leave open, as a GPU has them. With a GPU, it is held to the same."""

import math

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

import exported
import tilewright
from lanewise import assert_identical
from nvidia import needs_gpu

INF, NAN = math.inf, math.nan


@pytest.fixture(params=["cpu", "export", pytest.param("cuda", marks=needs_gpu)])
def device(request, monkeypatch):
    if request.param != "cuda":
        request.getfixturevalue("on_cpu")
    if request.param == "export":
        exported.redirect_launches(monkeypatch)
    return "cuda" if request.param == "cuda" else "cpu"


@triton.jit
def shifted(x, by, out, N: tl.constexpr):
    i = tl.arange(0, N)
    tl.store(out + i, tl.load(x + i) << tl.load(by + i))
    tl.store(out + N + i, tl.load(x + i) >> tl.load(by + i))
    tl.store(out + 2 * N + i, tl.load(x + i) >> tl.load(by + i).to(tl.int64))


@pytest.mark.parametrize("lanes", [1, 64])
@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int32, torch.int64], ids=str)
def test_a_shift_by_the_width_or_more_moves_every_bit_out(device, dtype, lanes):
    width, i = torch.iinfo(dtype).bits, torch.arange(lanes)
    x = torch.tensor([5, -5])[i % 2].to(dtype)
    by = torch.tensor([width + 1, width, width - 1, 127, 2])[i % 5].to(dtype)
    out = torch.ones(3, lanes, dtype=dtype, device=device)
    shifted[(1,)](x.to(device), by.to(device), out, lanes)
    assert out.tolist() == [(x << by).tolist(), *[(x >> by).tolist()] * 2]


@triton.jit
def shifted_indices(x, out, by, BY: tl.constexpr):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.load(x + (i << by)))
    tl.store(out + 64 + i, tl.load(x + (i << BY) + 1))
    tl.store(out + 128 + i, tl.load(x + ((i - 64) >> BY) + 3, (i >> by) == 0))


@pytest.mark.filterwarnings("ignore:Value 32 exceeds")
def test_indices_that_are_shifted_out(level):
    out = torch.ones(3, 64)
    shifted_indices[(1,)](torch.arange(256.0), out, 33, 32)
    assert out.tolist() == [[0] * 64, [1] * 64, [2] * 64]


ORDERED = torch.tensor([-INF, -1.5, -0.0, 0.0, 3.0, INF, NAN, NAN])


def larger(i, j):
    """Of two elements of `ORDERED`, by their places. NaN loses to every number."""
    return torch.where(i.maximum(j) >= 6, i.minimum(j), i.maximum(j))


@triton.jit
def extremes(x, y, out):
    i = tl.arange(0, 64)
    a, b = tl.load(x + i), tl.load(y + i)
    zero, minus_zero = tl.full((), 0.0, a.dtype), tl.full((), -1.0, a.dtype) * 0
    tl.store(out + i, tl.maximum(a, b))
    tl.store(out + 64 + i, tl.minimum(a, b))
    tl.store(out + 128 + i, tl.maximum(a, zero))
    tl.store(out + 192 + i, tl.minimum(zero, a))
    tl.store(out + 256 + i, tl.maximum(minus_zero, a))
    tl.store(out + 320 + i, tl.minimum(a, minus_zero))
    tl.store(out + 384 + i, tl.clamp(a, b, 3.0))


def check_extremes(device, dtype):
    i, j = torch.cartesian_prod(torch.arange(8), torch.arange(8)).T
    out = torch.empty(7, 64, dtype=dtype, device=device)
    extremes[(1,)](ORDERED[i].to(device, dtype), ORDERED[j].to(device, dtype), out)
    minus_zero, zero, three = torch.tensor([2, 3, 4])
    places = [larger(i, j), i.minimum(j), larger(i, zero), i.minimum(zero), larger(i, minus_zero)]
    places += [i.minimum(minus_zero), larger(i, j).minimum(three)]
    assert_identical(out.cpu(), ORDERED[torch.stack(places)])


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_plus_zero_is_above_minus_zero(device, dtype):
    check_extremes(device, dtype)


def test_plus_zero_is_above_minus_zero_at_each_level(level):
    check_extremes("cpu", torch.float32)


@triton.jit
def greater(a, b):
    return tl.maximum(a, b)


@triton.jit
def extremes_of_rows(x, out, trips):
    i = tl.arange(0, 32)
    tile = tl.load(x + i[:, None] * 32 + i[None, :])
    tl.store(out + i, tl.max(tile, 1))
    tl.store(out + 32 + i, tl.max(tile, 0))
    tl.store(out + 64 + i, tl.min(tile * -1, 1))
    peak = tl.full((32,), float("-inf"), tl.float32)
    for row in range(trips):
        peak = tl.maximum(peak, tl.load(x + row * 32 + i))
    tl.store(out + 96 + i, 1 / (peak * 2))
    tl.store(out + 128 + i, tl.associative_scan(tl.load(x + 5 * 32 + i), 0, greater))


def test_reductions_order_zeros(device):
    x, out = torch.full((32, 32), -0.0), torch.empty(5, 32, device=device)
    x.diagonal()[:20] = 0
    extremes_of_rows[(1,)](x.to(device), out, 32)
    peaks, running = x.diagonal(), torch.tensor([-0.0] * 5 + [0.0] * 27)
    assert_identical(out.cpu(), torch.stack([peaks, peaks, -peaks, 1 / peaks, running]))


@triton.jit
def atomic_extremes(highest, lowest, x):
    i = tl.arange(0, 4)
    tl.atomic_max(highest + i, tl.load(x + i))
    tl.atomic_min(lowest + i, tl.load(x + i))


def test_atomics_order_zeros(device):
    highest, lowest = torch.tensor([[0.0, 0.0, -0.0, -0.0]] * 2, device=device)
    atomic_extremes[(1,)](highest, lowest, torch.tensor([0.0, -0.0, 0.0, -0.0], device=device))
    assert_identical(highest.cpu(), torch.tensor([0.0, 0.0, 0.0, -0.0]))
    assert_identical(lowest.cpu(), torch.tensor([0.0, -0.0, -0.0, -0.0]))


@triton.jit
def exchange_pair(a, b):
    return b, a


@triton.jit
def mapped_in_pairs(x, out):
    i = tl.arange(0, 512)
    tl.store(out + i, tl.map_elementwise(exchange_pair, tl.load(x + i), pack=2)[0])


def test_map_elementwise_packs_neighbours(device):
    x, out = torch.arange(512, device=device), torch.zeros(512, dtype=torch.int64, device=device)
    mapped_in_pairs[(1,)](x, out)
    assert out.equal(x ^ 1)


@triton.jit
def rotate_and_total(a0, a1, a2, a3, b0, b1, b2, b3):
    total = b0 + b1 + b2 + b3
    return a1, a2, a3, a0, total, total, b2, b3


@triton.jit
def mapped_in_fours(x, out, COLUMNS: tl.constexpr):
    i = tl.arange(0, 64).reshape(64 // COLUMNS, COLUMNS)
    rotated, totals = tl.map_elementwise(rotate_and_total, tl.load(x + i), i, pack=4)
    tl.store(x + i, rotated)
    tl.store(out + i, totals)


@pytest.mark.parametrize("columns", [2, 32])
def test_packs_are_taken_in_row_major_order(on_cpu, columns):
    i = torch.arange(64).view(16, 4)
    x, out = i.float(), torch.zeros_like(i)
    mapped_in_fours[(1,)](x, out, columns)
    assert x.equal(i.roll(-1, 1))
    assert out.equal(torch.cat([i.sum(1, True).expand(16, 2), i[:, 2:]], 1))


@triton.jit
def converted(x, out):
    tl.store(out + tl.arange(0, 8), tl.load(x + tl.arange(0, 8)).to(out.dtype.element_ty))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)], indirect=True)
@pytest.mark.parametrize("source", [torch.float16, torch.float32, torch.float64], ids=str)
def test_nan_as_an_integer(device, source):
    got, expected = {}, {}
    for dtype in (torch.int16, torch.int32, torch.uint32, torch.int64, torch.uint64):
        out, limits = torch.empty(8, dtype=dtype, device=device), torch.iinfo(dtype)
        converted[(1,)](torch.full((8,), NAN, dtype=source, device=device), out)
        top_bit = limits.min or 2 ** (limits.bits - 1)
        got[dtype] = set(out.tolist())
        expected[dtype] = {top_bit if limits.bits == 64 or source == torch.float64 else 0}
    assert got == expected


@triton.jit
def call(x, y, out, NAME: tl.constexpr, ARGUMENTS: tl.constexpr):
    i = tl.arange(0, 256)
    a, b = tl.load(x + i), tl.load(y + i)
    function: tl.constexpr = getattr(libdevice, NAME)
    n = tl.where(tl.abs(b) < 100, b, 7).to(tl.int32)
    if ARGUMENTS == "x":
        result = function(a)
    elif ARGUMENTS == "xy":
        result = function(a, b)
    elif ARGUMENTS == "nx":
        result = function(n, a)
    else:
        result = function(a, n)
    tl.store(out + i, result)


SPECIAL = torch.tensor([0.0, 0.5, 1, 2, 2.5, 3, INF, NAN])
PAIRS = torch.cartesian_prod(*[torch.cat([SPECIAL, -SPECIAL])] * 2).T.contiguous()


def results_of(name, arguments, dtype, device):
    out = torch.empty(256, dtype=torch.float64, device=device)
    call[(1,)](*PAIRS.to(device, dtype), out, name, arguments)
    return out.cpu()


@pytest.mark.parametrize("name", ["jn", "yn"])
def test_bessel_functions_have_no_negative_order(device, name):
    x, order = PAIRS
    lanes = (x == 2.5) & order.isfinite()
    assert results_of(name, "nx", torch.float32, device).isnan()[lanes].equal(order[lanes] <= -1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_jn_of_zero_is_nan_from_order_two(device, dtype):
    x, order = PAIRS
    lanes = (x == 0) & order.isfinite() & (order >= 0)
    assert results_of("jn", "nx", dtype, device).isnan()[lanes].equal(order[lanes] >= 2)


@pytest.mark.parametrize("name", ["llrint", "llround", "float2ll_rn"])
def test_nan_is_rounded_to_the_least_long(device, name):
    got = results_of(name, "x", torch.float32, device)
    assert set(got[PAIRS[0].isnan()].tolist()) == {-(2.0**63)}


FUNCTIONS = {
    "x": "acos acosh asin asinh atan atanh cbrt ceil cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 "
    "erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 floor ilogb j0 j1 lgamma llrint llround "
    "log log10 log1p log2 logb nearbyint normcdf normcdfinv rcbrt rint round rsqrt sin sinh sinpi "
    "sqrt tan tanh tgamma trunc y0 y1",
    "xy": "atan2 fdim fmod hypot pow remainder rhypot",
    "nx": "jn yn",
    "xn": "ldexp pow scalbn",
}


@needs_gpu
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("arguments", FUNCTIONS)
def test_libdevice_has_the_special_values_of_the_gpu(arguments, dtype):
    differences = {}
    for name in FUNCTIONS[arguments].split():
        with tilewright.cpu():
            ours = results_of(name, arguments, dtype, "cpu")
        theirs = results_of(name, arguments, dtype, "cuda")
        agrees = ours.isclose(theirs, 1e-4, 1e-5) & (ours.signbit() == theirs.signbit())
        agrees |= ours.isnan() & theirs.isnan()
        if name == "yn" and dtype == torch.float64:  # From order 2 on, CUDA's is +inf at -0.
            agrees |= (PAIRS[0] == 0) & PAIRS[0].signbit() & ~(PAIRS[1].abs() < 2)
        for lane in (~agrees).nonzero().flatten():
            given = PAIRS[: len(arguments), lane].tolist()
            differences[f"{name}{given}"] = f"{ours[lane]} for {theirs[lane]}"
    assert not differences, "\n".join(map(": ".join, differences.items()))
