"""Control flow in combiners and around returns, and printing: natively, checked and exported."""

import ctypes
import re

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import exported
from lanewise import assert_identical
from versions import has_block_pointers


@pytest.fixture(autouse=True, params=["native", "checked", "export"])
def engine(request, monkeypatch, on_cpu):
    torch.manual_seed(0)
    if request.param == "checked":
        monkeypatch.setenv("TILEWRIGHT_CHECK", "1")
    if request.param == "export":
        exported.redirect_launches(monkeypatch)


@triton.jit
def gcd(a, b):
    while b != 0:
        a, b = b, a % b
    return a


@triton.jit
def larger(a, b):
    if a > b:
        return a
    return b


@triton.jit(noinline=True)
def plus(a, b):
    return a + b


@triton.jit
def folded(x, out, F: tl.constexpr, AXIS: tl.constexpr, SCAN: tl.constexpr):
    i = tl.arange(0, 16)[:, None] * 16 + tl.arange(0, 16)[None, :]
    v = tl.load(x + i)
    if F == "while":
        v = tl.associative_scan(v, AXIS, gcd) if SCAN else tl.reduce(v, AXIS, gcd)
    elif F == "early-return":
        v = tl.associative_scan(v, AXIS, larger) if SCAN else tl.reduce(v, AXIS, larger)
    else:
        v = tl.associative_scan(v, AXIS, plus) if SCAN else tl.reduce(v, AXIS, plus)
    tl.store(out + (i if SCAN else tl.arange(0, 16)), v)


@pytest.mark.parametrize("scan", [False, True], ids=["reduce", "scan"])
@pytest.mark.parametrize(
    ("function", "reference"),
    [("while", np.gcd), ("early-return", np.maximum), ("noinline", np.add)],
    ids=["while", "early-return", "noinline"],
)
def test_combiners_with_control_flow(function, reference, scan):
    x = torch.randint(1, 9, (16, 16), dtype=torch.int32) * 6
    for axis in (0, 1):
        out = torch.zeros_like(x)
        folded[(1,)](x, out, function, axis, scan)
        expected = (reference.accumulate if scan else reference.reduce)(x.numpy(), axis)
        assert_identical(out if scan else out[0], torch.from_numpy(expected))


@triton.jit
def exchange_pair(a, b):
    return b, a


@triton.jit
def mapped_in_pairs(x, out):
    i = tl.arange(0, 64)
    tl.store(out + i, tl.map_elementwise(exchange_pair, tl.load(x + i), pack=2)[0])


def test_map_elementwise_packs_distinct_lanes():
    x, out = torch.arange(64), torch.zeros(64, dtype=torch.int64)
    mapped_in_pairs[(1,)](x, out)
    assert_identical(out, x ^ 1)


@triton.jit
def merge_after_a_nested_return(a, b, out, KIND: tl.constexpr):
    p = tl.program_id(0)
    if KIND == "pointers":
        source = a + tl.arange(0, 16)
    elif KIND == "block":
        source = tl.make_block_ptr(a, [64], [1], [0], [16], [0])
    else:
        source = tl.make_tensor_descriptor(a, [64], [1], [16])
    if p % 2 == 1:
        if p == 3:
            return
        if KIND == "pointers":
            source = b + tl.arange(0, 16)
        elif KIND == "block":
            source = tl.make_block_ptr(b, [64], [1], [0], [16], [0])
        else:
            source = tl.make_tensor_descriptor(b, [64], [1], [16])
    value = source.load([0]) if KIND == "descriptor" else tl.load(source)
    tl.store(out + p * 16 + tl.arange(0, 16), value)


@pytest.mark.parametrize("kind", ["pointers", "block", "descriptor"])
def test_a_source_is_chosen_around_a_nested_return(kind):
    if kind == "block" and not has_block_pointers():
        pytest.skip("this Triton has no block pointers")
    a, b, out = torch.randn(64), torch.randn(64), torch.zeros(4, 16)
    merge_after_a_nested_return[(4,)](a, b, out, kind)
    assert_identical(out, torch.stack([a[:16], b[:16], a[:16], torch.zeros(16)]))


@triton.jit
def choose_between_descriptors(a, b, out):
    p = tl.program_id(0)
    if p % 2 == 1:
        if p == 3:
            return
        a, b = b, a
    for _ in range(2 * p):
        a, b = b, a
    tl.store(out + p * 16 + tl.arange(0, 16), a.load([0]))


@pytest.mark.parametrize("engine", ["native", "checked"], indirect=True)
def test_descriptor_arguments_are_chosen_around_a_nested_return():
    a, b, out = torch.randn(64), torch.randn(64), torch.zeros(4, 16)
    choose_between_descriptors[(4,)](*(TensorDescriptor.from_tensor(x, [16]) for x in (a, b)), out)
    assert_identical(out, torch.stack([a[:16], b[:16], a[:16], torch.zeros(16)]))


@triton.jit
def show(x, HEX: tl.constexpr):
    tl.device_print("100%s %n:", tl.load(x + tl.arange(0, 2)), hex=HEX)


def printed(capfd):
    ctypes.CDLL(None).fflush(None)
    return capfd.readouterr().out


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (torch.int8, [-128, 127]),
        (torch.uint8, [200, 255]),
        (torch.uint32, [2**32 - 1, 2**31]),
        (torch.int64, [-(2**63), 2**40]),
        (torch.uint64, [2**64 - 1, 2**63]),
        (torch.bfloat16, [-1.5, 256.0]),
        (torch.float8_e5m2, [-1.5, 256.0]),
    ],
    ids=str,
)
def test_print_keeps_the_sign_and_the_width(dtype, values, capfd):
    show[(1,)](torch.tensor(values, dtype=dtype), False)
    text = printed(capfd)
    assert "100%s %n:" in text
    numbers = re.findall(r"-?\d+(?:\.\d+)?", text)
    assert set(values) <= {float(n) if "." in n else int(n) for n in numbers}
