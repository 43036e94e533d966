"""The smallest and the largest that work, and the refusal of what lies beyond."""

import mmap
import re
import time

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import tilewright
from tilewright import _native

pytestmark = pytest.mark.usefixtures("on_cpu")


@triton.jit
def negate_nonzero(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i, i < n, 0)
    if tl.max(values) > 0:
        tl.store(x + i, -values, i < n)


@pytest.mark.parametrize("programs", [0, 1, 3])
def test_empty_tensors(programs):
    behind = torch.ones(8, dtype=torch.int8)
    for empty in (torch.empty(0, 3, dtype=torch.int8), behind[:0]):
        negate_nonzero[(programs,)](empty, 0, 64)
    negate_nonzero[(programs,)](tilewright.wrap(np.empty(0, np.int8)), 0, 64)
    assert behind.tolist() == [1] * 8


def test_a_tensor_of_more_than_2_to_the_32_elements():
    n, block = 2**32 + 1000, 2**16
    # Pages that are only read take no memory.
    x = np.frombuffer(mmap.mmap(-1, n + 1, mmap.MAP_PRIVATE), np.int8)
    marks = [5, 2**31 - 1, 2**31, 2**31 + 77777, 2**32 - 1, 2**32, n - 1, n]
    x[marks] = range(1, 9)
    negate_nonzero[(triton.cdiv(n, block),)](tilewright.wrap(x), n, block)
    assert x[marks].tolist() == [-1, -2, -3, -4, -5, -6, -7, 8]


def test_the_largest_blocks():
    @triton.jit
    def kernel(x, sums, products, SIDE: tl.constexpr):
        i = tl.arange(0, SIDE * SIDE)
        values = tl.load(x + i)
        tl.store(sums + i, tl.cumsum(values.to(tl.float64), 0) - tl.max(values))
        square = values.reshape(SIDE, SIDE)
        tl.store(products + i, tl.dot(square, square.trans()).reshape(SIDE * SIDE))

    assert tl.TRITON_MAX_TENSOR_NUMEL == 1024 * 1024
    x = torch.randint(-9, 10, (1024, 1024), generator=torch.Generator().manual_seed(0)).float()
    sums, products = torch.empty(2**20, dtype=torch.float64), torch.empty_like(x)
    kernel[(1,)](x, sums, products, 1024)
    assert torch.equal(sums, x.double().flatten().cumsum(0) - 9)
    assert torch.equal(products, x @ x.T)


def test_too_much_scratch_memory():
    @triton.jit
    def reverse_blocks(x, COUNT: tl.constexpr):
        i = tl.arange(0, 2**20)
        blocks = ()
        for k in tl.static_range(COUNT):
            blocks += (tl.load(x + k * 2**20 + i),)
        for k in tl.static_range(COUNT):
            tl.store(x + k * 2**20 + i, blocks[COUNT - 1 - k])

    message = r"test_limits.py:\d+:.* need 10\d\d MiB in each thread, and the limit is 1024 MiB"
    with pytest.raises(tilewright.CompileError, match=message):
        reverse_blocks.warmup(torch.float64, 132, grid=(1,))


@triton.jit
def nest(values, turns, DEPTH: tl.constexpr):
    if DEPTH == 0:
        values += 1
    else:
        for _ in range(turns):
            values = nest(values, turns, DEPTH - 1)
    return values


def test_nested_loops():
    @triton.jit
    def kernel(x, turns, DEPTH: tl.constexpr):
        at = x + tl.arange(0, 32)
        tl.store(at, nest(tl.load(at), turns, DEPTH))

    x = torch.zeros(32)
    kernel[(1,)](x, 2, 12)
    assert x.tolist() == [2**12] * 32
    with pytest.raises(tilewright.CompileError, match=r"test_limits.py:\d+:.* more than 20 deep"):
        kernel[(1,)](x, 2, 21)


@triton.jit
def unrolled_rows(x, y, total, n, trips, N: tl.constexpr):
    i = tl.arange(0, 128)
    running = 0.0
    for _ in range(trips):
        for j in tl.static_range(N):
            row = tl.load(x + j * n + i, i < n)
            running += tl.sum(row)
            tl.device_assert((running >= 0) | (j != 40), "negative")
            tl.store(y + j * n + i, row * 2 + running, i < n)
    tl.store(total, running)


def test_a_long_kernel_is_cut_into_functions():
    """LLVM's time grows with the square of a function's length."""
    x, y, total = (torch.arange(4800.0) % 7).view(48, 100), torch.zeros(48, 100), torch.zeros(1)
    llir = unrolled_rows[(1,)](x, y, total, 100, 2, 48, debug=True).asm["llir"]
    assert total.item() == 2 * x.sum()
    assert y.equal(x * 2 + x.sum() + x.sum(1, True).cumsum(0))
    lengths = [function.count("\n") for function in llir.split("\n}\n")[:-1]]
    assert max(lengths) < sum(lengths) / 5
    with pytest.raises(tilewright.KernelError, match="negative"):
        unrolled_rows[(1,)](-x, y, total, 100, 2, 48, debug=True)


def test_compile_time_follows_the_number_of_unrolled_stores(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))

    @triton.jit
    def rows(x, y, n, N: tl.constexpr):
        i = tl.arange(0, 128)
        for j in tl.static_range(N):
            tl.store(y + j * n + i, tl.load(x + j * n + i, i < n) * 2, i < n)

    def seconds(count):
        x, start = torch.zeros(1), time.process_time()
        rows.warmup(x, x, 100, count, grid=(1,))
        return time.process_time() - start

    seconds(1)
    assert seconds(128) / seconds(16) < 12


def test_a_long_kernel_prints_in_order_until_an_assertion_fails(capfd):
    @triton.jit
    def kernel(x, N: tl.constexpr):
        for j in tl.static_range(N):
            value = tl.load(x + j)
            tl.device_assert(value >= 0, "negative")
            tl.device_print("value", value)

    x = torch.arange(1200, dtype=torch.int32)
    x[700] = -1
    assert kernel.warmup(x, 1200, grid=(1,), debug=True).asm["llir"].count("\ndefine ") > 4
    with pytest.raises(tilewright.KernelError, match=r"test_limits.py:\d+: .*negative"):
        kernel[(1,)](x, 1200, debug=True)
    assert [int(line.split()[-1]) for line in capfd.readouterr().out.splitlines()] == [*range(700)]


def aliases(count, body):
    return "#a0 = 1\n" + "".join(f"#a{i + 1} = {body.format(f'#a{i}')}\n" for i in range(count))


TOO_DEEP = "the IR nests more than 512 brackets deep"
EXCESSES = {
    "regions": ("module {\n" * 10**6, f":513:8: {TOO_DEEP}"),
    "types": ("!a = " + "tuple<" * 10**6, TOO_DEEP),
    "a chain of aliases": (aliases(10**5, "[{}]"), f":514:10: {TOO_DEEP}"),
    "doubling aliases": (aliases(60, "#ttg.x<{0}, {0}>"), "expands to more than 1048576 bytes"),
    "aliases in brackets": ("(\n" + aliases(60, "#ttg.x<{0}, {0}>"), "expands to more than"),
    "properties in properties": ('"arith.addi"() <{a = ' * 60 + "}>" * 60, ":1:34: expected"),
    "iterators": ("#a = [1]\nlinalg.generic {iterator_types = #a}", ":2:1: the iterator types"),
    "axes": ("linalg.reduce dimensions = [4xf32]", ":1:15: expected a list of axes"),
    "an order": ("linalg.transpose permutation // of\n= 1", ":1:18: expected a list of axes"),
    "shapes": (
        "tt.func @k(%x: tensor<4294967296x4294967296xi8>) { tt.return }",
        ":1:1: a block has more than 2^31 elements",
    ),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_excessive_ir(excess):
    text, message = EXCESSES[excess]
    with pytest.raises(tilewright.CompileError, match=re.escape(message)):
        _native.translate("cpu-llvm", text)
