"""The kernel that docs/architecture.md follows. normalize.ttir is its TTIR for BLOCK=1024."""

import triton
import triton.language as tl


@triton.jit
def normalize(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    start = tl.program_id(0) * n
    row = tl.load(x + start + i, i < n, other=0.0)
    tl.store(out + start + i, row / tl.sum(row), i < n)
