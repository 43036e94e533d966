"""Applies one function of `tl` or `libdevice` to arrays, lane by lane, in a kernel."""

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice

from tilewright.backend.compiler import host_target

BLOCK = 256


@triton.jit
def _kernel(out, inputs, n, FUNCTION: tl.constexpr, BLOCK: tl.constexpr, LEVEL: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = [tl.load(x + i, i < n) for x in inputs]
    tl.store(out + i, FUNCTION(*values), i < n)


@triton.jit
def _named_kernel(out, inputs, n, NAME: tl.constexpr, BLOCK: tl.constexpr, LEVEL: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = [tl.load(x + i, i < n) for x in inputs]
    tl.store(out + i, getattr(libdevice, NAME)(*values), i < n)


def apply(function, *inputs, dtype=None):
    """`function` is a jitted function, or the name of one in `libdevice`."""
    n = len(inputs[0])
    out = torch.empty(n, dtype=dtype or inputs[0].dtype)
    kernel = _named_kernel if isinstance(function, str) else _kernel
    # The level is an argument only so that each level gets a kernel of its own.
    kernel[(triton.cdiv(n, BLOCK),)](out, inputs, n, function, BLOCK, host_target()[0])
    return out


def assert_identical(got, want):
    """Equal, in the sign of zero too. All NaNs count as one."""
    got, want = got.double(), want.double()
    torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(got.signbit() | got.isnan(), want.signbit() | want.isnan())
