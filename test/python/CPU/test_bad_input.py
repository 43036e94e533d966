"""Kernels that cannot be compiled or that fail, and lanes that must have no effect."""

import ctypes
import mmap

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import tilewright
from places import line_of

pytestmark = pytest.mark.usefixtures("on_cpu")


def test_inline_ptx_is_refused_with_its_line_and_its_caller():
    @triton.jit
    def move(x):
        return tl.inline_asm_elementwise("mov.b32 $0, %laneid;", "=r,r", [x], tl.int32, True, 1)

    @triton.jit
    def kernel(x):
        at = x + tl.arange(0, 8)
        tl.store(at, move(tl.load(at)))

    with pytest.raises(tilewright.CompileError, match="PTX operand") as caught:
        kernel[(1,)](torch.zeros(8, dtype=torch.int32))
    assert str(caught.value).startswith(line_of(move, "mov.b32"))
    assert line_of(kernel, "move(") in str(caught.value)


def test_a_failed_assertion_raises_and_the_next_launch_works():
    @triton.jit
    def kernel(x):
        at = x + tl.program_id(0) * 8 + tl.arange(0, 8)
        tl.device_assert(tl.load(at) >= 0, "negative input")
        tl.store(at, tl.load(at) + 1)

    x = torch.zeros(800)
    x[403] = -1
    with pytest.raises(tilewright.KernelError, match="negative input") as caught:
        kernel[(100,)](x, debug=True)
    assert str(caught.value).startswith(line_of(kernel, "device_assert"))
    assert x[403] == -1

    kernel[(100,)](x.zero_(), debug=True)
    assert (x == 1).all()


def test_an_overflow_in_a_function_of_tritons_names_the_line_that_calls_it():
    @triton.jit
    def kernel(x):
        tl.store(x, tl.cdiv(tl.load(x), 128))

    with pytest.raises(tilewright.KernelError, match="overflow") as caught:
        kernel[(1,)](torch.tensor([2**31 - 1], dtype=torch.int32), debug=True)
    assert str(caught.value).startswith(line_of(kernel, "cdiv"))


def test_an_assertion_sees_every_lane_of_a_tile():
    @triton.jit
    def kernel(x):
        rows, columns = tl.arange(0, 16)[:, None], tl.arange(0, 32)[None, :]
        tl.device_assert(tl.load(x + rows * 32 + columns) == 0, "not zero")

    kernel[(1,)](torch.zeros(512), debug=True)
    for x in torch.eye(512):
        with pytest.raises(tilewright.KernelError, match="not zero"):
            kernel[(1,)](x, debug=True)


def between_unmapped_pages(count, dtype, at_end):
    """An array that starts just after, or ends just before, a page that faults."""
    page = mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for guard in (pages, pages[2 * page :]):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(guard.ctypes.data), page, 0) == 0
    usable = pages[page : 2 * page].view(dtype)
    return usable[len(usable) - count :] if at_end else usable[:count]


@triton.jit
def increment_window(x, out, first, count, STEP: tl.constexpr, ROWS: tl.constexpr):
    i = first + (tl.arange(0, ROWS)[:, None] * 64 + tl.arange(0, 64)[None, :]) * STEP
    live = (i >= 0) & (i < count)
    tl.store(out + i, tl.load(x + i, live) + 1, live)


@pytest.mark.parametrize("dtype", [np.int8, np.float16, np.float32, np.int64])
@pytest.mark.parametrize(("step", "rows"), [(1, 1), (1, 4), (3, 1)])
def test_masked_lanes_touch_no_memory(dtype, step, rows):
    for count, at_end in [(37, True), (37, False), (3, True), (3, False)]:
        x, out = (between_unmapped_pages(count, dtype, at_end) for _ in range(2))
        x[:] = np.arange(count)
        increment_window[(1,)](tilewright.wrap(x), tilewright.wrap(out), -6, count, step, rows)
        np.testing.assert_array_equal(out, np.where(np.arange(count) % step == 0, x + 1, 0))


@pytest.mark.parametrize("dtype", [torch.int8, torch.int32, torch.int64])
@pytest.mark.parametrize("dead_divisor", [0, -1])
def test_masked_lanes_do_not_trap_in_a_division(dtype, dead_divisor):
    @triton.jit
    def kernel(x, y, out, count, LOWEST: tl.constexpr, DEAD: tl.constexpr):
        i = tl.arange(0, 32)
        a, b = tl.load(x + i, i < count, LOWEST), tl.load(y + i, i < count, DEAD)
        tl.store(out + i, a // b + a % b, i < count)

    x, y = torch.arange(40, 53, dtype=dtype), torch.arange(1, 14, dtype=dtype)
    out = torch.zeros_like(x)
    kernel[(1,)](x, y, out, len(x), torch.iinfo(dtype).min, dead_divisor)
    assert torch.equal(out, x // y + x % y)
