"""Kernels that are cross-compiled for AArch64. `make test-arm-wheel` tests the Arm wheel itself."""

import functools
import re

import numpy as np
import pytest
import triton
import triton.language as tl
from triton.language.extra import libdevice

import arm_loops
import emulated
from exported import TOOLS, run_tool
from generator.__main__ import BLOCK_POINTERS, compare
from generator.arena import Arena
from generator.program import Program
from tilewright import wrap

pytestmark = pytest.mark.skipif(not emulated.IS_AVAILABLE, reason="needs a cross compiler and qemu")

LEVELS = list(emulated.PROCESSORS)


@pytest.fixture
def launch(tmp_path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_THREADS", "3")
    return lambda level, *rest, **keywords: emulated.launch(level, tmp_path, *rest, **keywords)


def operand(values, element):
    if element != "bfloat16":
        return wrap(values.astype(element))
    array = wrap((values.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16))
    array.dtype = tl.bfloat16
    return array


@pytest.mark.parametrize(
    ("level", "element", "blocks", "instruction"),
    [
        ("neon", "float32", (32, 32, 16), r"fmla\t.*\.s\[3\]"),
        ("neon", "float64", (8, 16, 4), r"fmla\t.*\.d\[1\]"),
        ("neon", "int8", (16, 16, 2), "mla"),
        ("neondot", "int8", (32, 32, 32), r"sdot\t.*\.4b\[3\]"),
        ("neonbf16", "int8", (64, 32, 32), "smmla"),
        ("neonbf16", "int8", (1, 16, 32), "sdot"),
        ("neonbf16", "bfloat16", (16, 4, 16), "bfmmla"),
        ("neonbf16", "bfloat16", (16, 16, 2), r"bfdot\t"),
    ],
)
def test_matmuls_use_the_level_and_are_exact(launch, tmp_path, level, element, blocks, instruction):
    m, n, k = 2 * blocks[0] + 3, blocks[1] + 5, 2 * blocks[2] + 7
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (m, k)), rng.integers(-128, 128, (k, n))
    c = np.zeros((m, n), {"int8": "int32", "bfloat16": "float32"}.get(element, element))
    grid = triton.cdiv(m, blocks[0]), triton.cdiv(n, blocks[1])
    arrays = operand(a, element), operand(b, element), wrap(c)
    launch(level, arm_loops.product, grid, *arrays, m, n, k, *blocks)
    np.testing.assert_array_equal(c, a @ b)
    assert re.search(instruction, disassembly(tmp_path))


@triton.jit
def chain(a, b, out, rows, TURNED: tl.constexpr):
    i, j = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    left, right = tl.load(a + i * 64 + j), tl.load(b + i * 64 + j)
    first = tl.dot(left.T, right.T) if TURNED else tl.dot(left, right)
    tl.store(out + i * 64 + j, tl.dot((first % 8).to(left.dtype), right), i < rows)


@pytest.mark.parametrize(("element", "turned"), [("int8", True), ("bfloat16", False)])
def test_live_rows_pass_through_a_packed_left_operand(launch, element, turned):
    a, b = np.random.default_rng(0).integers(0, 8, (2, 64, 64))
    out = np.zeros((64, 64), np.int32)
    launch("neonbf16", chain, (1,), operand(a, element), operand(b, element), wrap(out), 13, turned)
    expected = (a.T @ b.T if turned else a @ b) % 8 @ b
    expected[13:] = 0
    np.testing.assert_array_equal(out, expected)


@triton.jit
def extremes(x, out):
    values, first = tl.load(x + tl.arange(0, 64)), tl.load(x)
    tl.store(out, tl.max(tl.abs(values)))
    tl.store(out + 1, tl.maximum(first, 0.0))
    tl.store(out + 2, tl.minimum(first, 6.0))
    tl.store(out + 3, libdevice.ilogb(first))
    tl.store(out + 4 + tl.arange(0, 64), tl.clamp(values, -1.0, 1.0))


@pytest.mark.parametrize(
    ("element", "bits"), [("float32", 0x7F800001), ("float64", 0x7FF << 52 | 1)]
)
def test_a_signalling_nan_is_skipped_as_a_quiet_one_is(launch, element, bits):
    x, out = np.ones(64, element), np.zeros(68, element)
    x[16] = 100
    x.view(f"u{x.itemsize}")[::32] = bits
    launch("neon", extremes, (1,), wrap(x), wrap(out))
    assert out[:6].tolist() == [100, 0, 6, -(2**31), -1, 1]


def disassembly(folder):
    return run_tool(TOOLS / "llvm-objdump", "-d", folder / "libkernel.a", text="")


@pytest.mark.parametrize("element", arm_loops.FASTEST)
def test_matmul_loops_are_near_the_peak_of_a_neoverse_v2(element):
    for blocks in [(32, 32, 64), (128, 128, 128)]:
        assert min(share for _, share in arm_loops.judge(element, blocks)) >= 0.85


@triton.jit
def relay(turn, totals, counts):
    """From the last program down, each waits for its turn and adds to the totals."""
    own = tl.num_programs(0) - 1 - tl.program_id(0)
    i = tl.arange(0, 8)
    tl.atomic_add(counts + i, 1.0, sem="relaxed")
    while tl.load(turn, volatile=True) != own:
        pass
    tl.store(totals + i, 3 * tl.load(totals + i) % 1009 + own + i)
    tl.store(turn, own + 1)


@pytest.mark.parametrize("level", ["neon", "neondot"])
def test_programs_wait_and_pass_data_on(launch, tmp_path, level):
    """qemu keeps this machine's stronger order, so only the code can show the fences."""
    turn, totals, counts = np.zeros(1, np.int32), np.zeros(8, np.int32), np.zeros(8, np.float32)
    launch(level, relay, (100,), wrap(turn), wrap(totals), wrap(counts))
    expected = functools.reduce(lambda t, own: 3 * t % 1009 + own + np.arange(8), range(100), 0)
    assert (turn[0], totals.tolist(), set(counts)) == (100, expected.tolist(), {100})
    assert {"ish", "ishld"} <= set(re.findall(r"dmb\t(\w+)", disassembly(tmp_path)))


@pytest.mark.parametrize(("level", "lower"), [("neondot", "neon"), ("neonbf16", "neondot")])
def test_a_processor_that_lacks_the_level_is_refused(launch, level, lower):
    arrays = (wrap(np.zeros(8, element)) for element in (np.int32, np.int32, np.float32))
    with pytest.raises(RuntimeError, match=f"compiled for {level}, but this processor lacks"):
        launch(level, relay, (1,), *arrays, processor=emulated.PROCESSORS[lower])


@pytest.mark.parametrize("seed", range(3))
def test_random_kernels_agree_with_their_model(launch, tmp_path, seed):
    run = functools.partial(launch, LEVELS[seed])
    compare(Program(seed, Arena(), BLOCK_POINTERS), run, tmp_path / "generated.py")
