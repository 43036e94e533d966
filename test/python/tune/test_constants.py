"""Constants may change the layouts of a kernel, but not the bits of its floats."""

import random

import pytest
import torch
import triton
import triton.language as tl

from nvidia import STOCK, needs_gpu, pretended_gpu
from tilewright import CompileError, _gpu
from tune.workloads import Bench, choices, is_folded, process

FOLDED = {"constants": "2:200,3:5", "candidate": 1}


@triton.jit
def merge(total, most, other_total, other_most):
    return total + other_total, tl.maximum(most, other_most)


def sum_parts(x, out, side, parts, ROWS: tl.constexpr, COLS: tl.constexpr, KIND: tl.constexpr):
    """Only as a constant does a part's length show that loads are aligned."""
    length = (side * side + parts - 1) // parts
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    j, total = tl.arange(0, COLS)[None, :], tl.zeros([ROWS, COLS], tl.float32)
    for start in range(0, length, COLS):
        total += tl.load(x + row * length + start + j, start + j < length, 0.0)
    if KIND == "scan":
        tl.store(out + row * COLS + j, tl.cumsum(total, 1))
    elif KIND == "columns":
        tl.store(out + tl.program_id(0) * COLS + j, tl.sum(total, 0)[None, :])
    elif KIND == "pair":
        total, most = tl.reduce((total, total), 1, merge)
        tl.store(out + row, (total - most)[:, None])
    else:
        tl.store(out + row * COLS + j, total - tl.sum(total, 1)[:, None])


def both_binaries(seed, launch):
    """Without constants and with them. `launch` takes our options, and the kernel's."""
    rng = random.Random(seed)
    rows, cols = rng.choice([(1, 2048), (2, 1024), (8, 256), (32, 32)])
    kind = ["scan", "columns", "pair", "centre"][seed % 4]
    named = {"ROWS": rows, "COLS": cols, "KIND": kind, "num_warps": rng.choice([2, 4, 8])}
    plain = launch({}, named)
    sums = _gpu.layouts_of_sums(plain)
    folded = launch(FOLDED | {"sums": sums}, named)
    assert sums and _gpu.layouts_of_sums(folded) == sums
    return plain, folded


def launch_parts(x, out, named):
    kernel = triton.jit(sum_parts)[(4,)](x, out, 200, 5, **named)
    return getattr(kernel, "variants", [kernel])[0]


@pytest.mark.parametrize("seed", range(4))
def test_constants_widen_loads_and_leave_the_layouts_of_sums(seed):
    def launch(options, named):
        with pretended_gpu(options=options):
            return launch_parts(torch.zeros(8), torch.zeros(8), named)

    plain, folded = both_binaries(seed, launch)
    assert "ld.global.v4" in folded.asm["ptx"] and "ld.global.v4" not in plain.asm["ptx"]


@needs_gpu
@pytest.mark.parametrize("seed", range(24))
def test_constants_leave_the_bits_of_sums(seed):
    x, results = torch.randn(128 * 8000, device="cuda"), []

    def launch(options, named):
        results.append(torch.zeros(1 << 14, device="cuda"))
        with _gpu.compiling_with(options):
            return launch_parts(x, results[-1], named)

    both_binaries(seed, launch)
    assert results[0].any() and torch.equal(*results)


def test_a_kernel_that_sums_may_get_constants_which_widen_its_loads(path):
    def time(metadata):
        return 10 - 3 * is_folded(metadata)

    for bench in (Bench(time), None):
        with process(path, bench) as launched:
            triton.jit(sum_parts)[(4,)](torch.zeros(8), torch.zeros(8), 200, 5, 1, 2048, "pair")
        assert "keeps the order of its steps" in launched[0].tilewright_remarks
    assert (4, {"side": 200, "parts": 5}, {}) in choices(path)


def quotient(x, out, side, parts):
    i = tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + i * parts + side) / (parts + 28))


def masked_products(x, out, side, parts):
    j, total = tl.arange(0, 1024), tl.zeros([1024], tl.float32)
    for start in range(0, side * parts * 128, 1024):
        live = start + j < side * parts * 128
        total += tl.where(live, tl.load(x + start + j, live) * tl.load(x + j), 0.0)
    tl.store(out + j, total)


def running_mean(x, out, side, parts):
    j, mean, count = tl.arange(0, 1024), tl.zeros([1024], tl.float32), 32.0
    for part in range(parts):
        count += 1
        mean += (tl.load(x + part * side + j) - mean) / count
    tl.store(out + j, mean)


def scaled_if_long(x, out, side, parts):
    j = tl.arange(0, 1024)
    value = tl.load(x + j)
    if side > parts:
        value *= tl.load(x + side + j)
    tl.store(out + j, value + tl.load(x + parts + j))


def scaled_always(x, out, side, parts):
    j = tl.arange(0, 1024)
    tl.store(out + j, tl.where(0 % side >= 0, tl.load(x + j + parts) * 1.1, 0.0) + 0.3)


FLOAT_KERNELS = [quotient, masked_products, running_mean, scaled_if_long, scaled_always]


@pytest.mark.parametrize("function", FLOAT_KERNELS)
def test_constants_leave_the_instructions_on_floats(function):
    def kinds(options):
        with pretended_gpu(options=options):
            kernel = triton.jit(function)[(1,)](torch.zeros(8), torch.zeros(8), 200, 5)
        sass = getattr(kernel, "variants", [kernel])[0].asm["sass"]
        return {each for each in ("FFMA", "FMUL", "FADD", "MUFU.RCP") if each in sass}

    assert kinds(FOLDED) == kinds(STOCK)


@needs_gpu
@pytest.mark.parametrize("function", FLOAT_KERNELS)
def test_constants_leave_the_bits_of_floats(function):
    x, results = torch.randn(1 << 17, device="cuda"), torch.zeros(2, 1024, device="cuda")
    for options, out in zip((STOCK, FOLDED), results, strict=True):
        with _gpu.compiling_with(options):
            triton.jit(function)[(1,)](x, out, 200, 5)
    assert results[0].any() and torch.equal(*results)


def select_that_stock_folds(x, out, side, parts):
    j = tl.arange(0, 1024)
    tl.store(out + j, tl.where(j % side >= 0, tl.load(x + j + parts) * 1.1, 0.0) + 0.3)


def sum_across_layouts(x, out, side, parts):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 256)[None, :]
    tl.store(out + i * 256 + j, tl.load(x + i * side + j) * 1.1 + tl.load(x + i + j * side))


@pytest.mark.parametrize("function", [select_that_stock_folds, sum_across_layouts])
def test_constants_are_refused_where_a_product_might_fuse_otherwise(function):
    with pretended_gpu(options=FOLDED), pytest.raises(CompileError, match="change a rounding"):
        triton.jit(function)[(1,)](torch.zeros(8), torch.zeros(8), 200, 5)
