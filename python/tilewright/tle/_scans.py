"""Scans that Triton lacks."""

from typing import Any

import triton
import triton.language as tl


@triton.jit
def cumsum(input: tl.tensor, axis: tl.constexpr = 0, reverse: tl.constexpr = False) -> "Any":
    """The sum of the elements before each one, or after it if `reverse`, and the sum of all."""
    sums = tl.cumsum(input, axis, reverse)
    if sums.dtype.is_int():
        before = sums - input.to(sums.dtype)
    else:
        # Subtracting would lose small terms beside a large one, and turn an infinity into a NaN.
        ones = tl.full(input.shape, 1, tl.int32)
        place = tl.cumsum(ones, axis) - 1
        rank = tl.cumsum(ones, axis, reverse) - 1
        neighbour = tl.where(rank == 0, place, place + (1 if reverse else -1))
        before = tl.where(rank == 0, 0, tl.gather(sums, neighbour, axis))
    return before, tl.sum(input.to(sums.dtype), axis)
