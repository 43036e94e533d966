"""The accuracy that docs/math.md states. With `-s`, the tests print what they measure."""

import math
import re
import runpy
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch import special
from triton.language.extra import libdevice
from triton.language.extra.cpu import libdevice as cpu_libdevice
from triton.language.extra.cuda import libdevice as cuda_libdevice
from triton.language.extra.libdevice import tanh as bare_tanh

import tilewright
from lanewise import apply, assert_identical
from tilewright.backend.compiler import host_target

INF, NAN = math.inf, math.nan
EDGES = [0.0, -0.0, INF, -INF, NAN, 1.0, -1.0, 0.5, 2.0, 88.72, 88.73, -87.4, -103.9, -104.0, 1e-45]


def floats(count):
    """Edge cases, `count` floats of every size, and as many of everyday size."""
    generator = torch.Generator().manual_seed(0)
    any_size = torch.randint(-(2**31), 2**31, (count,), generator=generator).int().view(torch.float)
    everyday = torch.randn(count, generator=generator) * torch.tensor([1, 30]).repeat(count // 2)
    return torch.cat([torch.tensor(EDGES), any_size, everyday])


def worst_ulps(got, exact):
    """The largest error, in units of the last place. Infinities, NaNs and signs must match."""
    rounded = exact.to(got.dtype)
    finite = rounded.isfinite()
    assert_identical(got[~finite], rounded[~finite])
    assert torch.equal(got.signbit()[finite], rounded.signbit()[finite])
    unit = np.spacing(rounded[finite].abs().numpy())
    return float(((got.double() - exact)[finite].abs().numpy() / unit).max())


INLINE = {
    "exp": 1.2,
    "exp2": 1.2,
    "expm1": 1.8,
    "log": 1.0,
    "log2": 2.0,
    "log10": 2.0,
    "log1p": 1.0,
    "sin": 1.7,
    "cos": 1.7,
    "tan": 3.5,
    "tanh": 1.5,
    "erf": 1.3,
    "rsqrt": 1.5,
}


@pytest.mark.parametrize("name", INLINE)
def test_inline_function(name, level):
    x = floats(500_000)
    error = worst_ulps(apply(name, x), getattr(torch, name)(x.double()))
    print(f"{name} on {host_target()[0]}: {error:.2f} ulp")
    assert error <= INLINE[name]


def test_the_coefficients_are_those_of_the_generator():
    root = next(folder for folder in Path(__file__).parents if (folder / "scripts").is_dir())
    script = runpy.run_path(str(root / "scripts/math_coefficients.py"))
    source = " ".join((root / "lib/CPU/Math/Elementary.cpp").read_text().split())
    fitted = [script["spell"](script["solve"](fit)[0]) for fit in script["FITS"]]
    assert sorted(re.findall(r"polynomial\([^{]*(\{.*?\})", source)) == sorted(fitted)


THROUGH_F64 = {
    **{
        name: getattr(torch, name)
        for name in ["sinh", "cosh", "asin", "acos", "atan", "asinh", "acosh", "atanh", "erfc"]
    },
    "exp10": lambda x: 10**x,
    "lgamma": torch.lgamma,
    "cbrt": lambda x: torch.from_numpy(np.cbrt(x.numpy())),
    "rcbrt": lambda x: 1 / torch.from_numpy(np.cbrt(x.numpy())),
    "rsqrt_rn": torch.rsqrt,
    "erfinv": torch.erfinv,
    "erfcx": special.erfcx,
    "normcdf": lambda x: torch.erfc(-x * 0.5**0.5) / 2,
    "normcdfinv": special.ndtri,
    "cyl_bessel_i0": lambda x: special.i0(x.clamp(-100, 100)),
    "cyl_bessel_i1": lambda x: special.i1(x.clamp(-100, 100)).copysign(x),
    "atan2": torch.atan2,
    "hypot": torch.hypot,
    "pow": torch.pow,
}


INLINE_F64 = ["sinh", "cosh", "asinh", "acosh", "atanh", "asin", "acos", "atan", "atan2"]
INLINE_F64 += ["exp10", "cbrt", "hypot", "pow"]


@pytest.mark.parametrize("name", INLINE_F64)
def test_function_inline_in_f64(name, level):
    near_one = 1 + torch.arange(-5000, 5000) * 2.0**-23
    check_rounded_from_f64(name, torch.cat([floats(200_000), near_one]))


@pytest.mark.parametrize("name", sorted(THROUGH_F64.keys() - set(INLINE_F64)))
def test_function_rounded_from_f64(name):
    check_rounded_from_f64(name, floats(5000))


def check_rounded_from_f64(name, x):
    inputs = [x]
    if name in ("atan2", "hypot", "pow"):
        pairs = torch.cartesian_prod(torch.tensor(EDGES), torch.tensor(EDGES))
        inputs = [torch.cat([x, pairs[:, 0]]), torch.cat([x.roll(7), pairs[:, 1]])]
    exact = THROUGH_F64[name](*(x.double() for x in inputs))
    assert worst_ulps(apply(name, *inputs), exact) <= 0.501


def erfcinv(q):
    start = -special.ndtri(torch.tensor(float(q) / 2, dtype=torch.double)).item() * 0.5**0.5
    return mp.findroot(lambda y: mp.log(mp.erfc(y) / q), (start, start * (1 + 1e-9)))


PROBABILITIES = np.concatenate([np.linspace(0.001, 0.998, 150), np.geomspace(1e-300, 0.01, 50)])
# The exact function, where it is tried, and its bound in ulps.
F64 = {
    "sinpi": (mp.sinpi, np.linspace(-40.1, 41.3, 200), 2),
    "cospi": (mp.cospi, np.linspace(-40.1, 41.3, 200), 2),
    "erfinv": (mp.erfinv, np.concatenate([PROBABILITIES, np.geomspace(1e-15, 0.1, 30) - 1]), 4),
    "erfcinv": (erfcinv, PROBABILITIES * 2, 4),
    "normcdfinv": (lambda p: -erfcinv(2 * p) * mp.sqrt(2), PROBABILITIES, 5),
    "normcdf": (mp.ncdf, np.linspace(-37, 9, 200), 4),
    "erfcx": (lambda x: mp.exp(x * x) * mp.erfc(x), np.linspace(-26, 60, 200), 5),
    "cyl_bessel_i0": (lambda x: mp.besseli(0, x), np.geomspace(0.01, 713, 200), 6),
    "cyl_bessel_i1": (lambda x: mp.besseli(1, x), -np.geomspace(0.01, 713, 200), 6),
    "exp": (mp.exp, np.linspace(-744, 709, 50), 1),
    "sin": (mp.sin, np.geomspace(1e-3, 1e300, 50), 1),
    "tgamma": (mp.gamma, np.linspace(-9.3, 170, 50), 9),
    "j1": (mp.j1, np.linspace(-3, 3, 50), 4),
    "y0": (lambda x: mp.bessely(0, x), np.linspace(1.5, 3.5, 20), 4),
}


@pytest.mark.parametrize("name", F64)
def test_f64_function(name):
    function, x, bound = F64[name]
    got = apply(name, torch.from_numpy(x)).tolist()
    with mp.workdps(40):
        exact = [function(mp.mpf(value)) for value in x.tolist()]
        error = max(abs(g - e) / math.ulp(float(e)) for g, e in zip(got, exact, strict=True))
    print(f"{name}: {float(error):.2f} ulp")
    assert error <= bound


@pytest.mark.parametrize(
    ("name", "x", "want"),
    [
        ("sinpi", [0.0, -0.0, 3, -3, 1e300, 2.5, INF, NAN], [0, -0.0, 0, -0.0, 0, 1, NAN, NAN]),
        ("cospi", [0.0, 0.5, -1.5, 3, 1e300, -INF], [1, 0, 0, -1, 1, NAN]),
        ("erfcinv", [0.0, 1, 2, -0.1, 2.1, NAN], [INF, 0, -INF, NAN, NAN, NAN]),
        ("round", [0.5, -0.5, 2.5, -0.2, 0.49999999999999994], [1, -1, 3, -0.0, 0]),
        ("rint", [0.5, -0.5, 2.5, 3.5, INF], [0, -0.0, 2, 4, INF]),
        ("isinf", [INF, -INF, NAN, 1e308], [1, 1, 0, 0]),
        ("isfinited", [INF, NAN, 1e308], [0, 0, 1]),
        ("signbit", [-0.0, 0.0, -INF], [1, 0, 1]),
        ("llrint", [2.5, -3.5, 1e30], [2, -4, 2.0**63]),
        ("double2int_rd", [-0.5, 1.5, 1e10, NAN], [-1, 1, 2**31 - 1, -(2**31)]),
        ("ilogb", [8.5, 5e-324], [3, -1074]),
    ],
)
def test_exact_values(name, x, want):
    got = apply(name, torch.tensor(x, dtype=torch.double))
    assert_identical(got, torch.tensor(want, dtype=torch.double))


@pytest.mark.parametrize(
    ("name", "arguments", "want"),
    [
        ("clz", [1], 31),
        ("ffs", [40], 4),
        ("popc", [-2], 31),
        ("brev", [6], 0x60000000),
        ("mulhi", [-3, 2**30], -1),
        ("mul24", [0x1FFFFFF, 5], -5),
        ("rhadd", [2**31 - 1, 2**31 - 2], 2**31 - 1),
        ("byte_perm", [0x03020100, 0x07060504, 0x1750], 0x01070500),
    ],
)
def test_integer_function(name, arguments, want):
    inputs = [torch.full((9,), value, dtype=torch.int32) for value in arguments]
    assert apply(name, *inputs).tolist() == [want] * 9


def test_high_half_of_a_wide_product():
    x, y = torch.tensor([-3, 2**40, -(2**63)]), torch.tensor([2**62, 2**40, -(2**63)])
    assert apply("mulhi", x, y).tolist() == [-1, 2**16, 2**62]


@pytest.mark.parametrize(
    ("name", "exact", "dtype"),
    [
        ("div_rz", lambda a, b: a / b, np.float32),
        ("div_rd", lambda a, b: a / b, np.float64),
        ("add_ru", lambda a, b: a + b, np.float32),
        ("mul_rd", lambda a, b: a * b, np.float64),
    ],
)
def test_directed_rounding(name, exact, dtype):
    a, b = np.random.default_rng(0).normal(size=(2, 100)).astype(dtype)
    got = apply(name, torch.from_numpy(a), torch.from_numpy(b)).numpy()
    for x, y, result in zip(a.tolist(), b.tolist(), got, strict=True):
        value = exact(Fraction(x), Fraction(y))
        # Which way the exact value lies from the result.
        way = {"d": 1, "u": -1, "z": 1 if value > 0 else -1}[name[-1]]
        beyond = np.nextafter(result, dtype(way * INF))
        assert way * Fraction(float(result)) <= way * value < way * Fraction(float(beyond))


@triton.jit
def cube_and_reciprocal(x):
    return libdevice.pow(x, 3) + libdevice.pow(x, -1.0)


def test_constant_powers():
    x = floats(1000)
    want = (x.double() ** 3).float() + (1 / x.double()).float()
    assert_identical(apply(cube_and_reciprocal, x), want)


@triton.jit
def by_every_path(x):
    direct = cpu_libdevice.tanh(x) + cuda_libdevice.tanh(x)
    return direct + (bare_tanh(x) + tl.extra.libdevice.fast_tanhf(x))


def test_import_paths():
    x = floats(100)
    assert_identical(apply(by_every_path, x), 4 * apply("tanh", x))


def test_every_declared_function_is_bound():
    declared = {name for name in vars(libdevice) if not name.startswith("_")}
    assert not declared - set(vars(cpu_libdevice))


@tl.core.extern
def made_up(x, _semantic=None):
    signatures = {(tl.float32,): ("made_up", tl.float32)}
    return tl.core.extern_elementwise("", "", [x], signatures, is_pure=True, _semantic=_semantic)


@triton.jit
def call_made_up(x):
    return made_up(x)


def test_unknown_symbol_is_refused():
    with pytest.raises(tilewright.CompileError, match=r"test_libdevice.py:\d+.*'made_up'"):
        apply(call_made_up, torch.ones(4))
