#!/usr/bin/env python3
"""Time the host's side of a launch on a GPU, for kernels whose variant is chosen at each launch."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

from tilewright import _gpu

LAUNCHES, ROUNDS = 200, 101


@triton.jit
def rows(x, out, cols, pitch):
    j = tl.arange(0, 1024)
    tl.store(out + j, tl.load(x + tl.program_id(0) * pitch + j, j < cols), j < cols)


@triton.jit
def unravel(x, out, count, b, c, d, e, stride_a, stride_b, stride_c, stride_d, stride_e):
    i = tl.program_id(0).to(tl.int64) * 1024 + tl.arange(0, 1024)
    inner = i % e * stride_e + i // e % d * stride_d + i // (d * e) % c * stride_c
    outer = i // (c * d * e) % b * stride_b + i // (b * c * d * e) * stride_a
    tl.store(out + i, tl.load(x + inner + outer, i < count), i < count)


@triton.jit
def scaled_rows(x, y, z, out, count):
    j = tl.arange(0, 2048)
    for row in range(tl.program_id(0), count, tl.num_programs(0)):
        at = row * 2048 + j
        tl.store(out + at, tl.load(x + at) * tl.load(y + at) + tl.load(z + at))


def microseconds(calls: list[Callable[[], Any]]) -> list[float]:
    """The median for each call. They take turns, and the queue of launches never fills."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, seen in zip(calls, times, strict=True):
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _launch in range(LAUNCHES):
                call()
            seen.append((time.perf_counter() - start) / LAUNCHES * 1e6)
    return [statistics.median(seen) for seen in times]


def launchers(kernel: Any, arguments: tuple[Any, ...], options: Any) -> list[Callable[[], Any]]:
    """Through the JIT, and through the compiled kernel as libraries do."""
    fresh = triton.jit(kernel.fn)
    with _gpu.compiling_with(options):
        kept = fresh[(1,)](*arguments)
    assert hasattr(kept, "variants") == (options is not None)
    return [lambda: fresh[(1,)](*arguments), lambda: kept[(1, 1, 1)](*arguments)]


def main() -> None:
    x, y, z, out = (torch.zeros(1 << 16, dtype=torch.half, device="cuda") for _ in range(4))
    print(torch.cuda.get_device_name())
    for kernel, *arguments in [
        (rows, x, out, 1000, 1004),
        (unravel, x, out, 1000, 3, 5, 7, 3, 315, 105, 21, 3, 2),
        (scaled_rows, x, y, z, out, 8),
    ]:
        calls = [call for side in (None, {}) for call in launchers(kernel, (*arguments,), side)]
        jit, kept, our_jit, our_kept = microseconds(calls)
        print(
            f"{kernel.__name__:12} JIT: stock {jit:5.2f} us, ours {our_jit - jit:+.2f}"
            f"   compiled kernel: stock {kept:5.2f} us, ours {our_kept - kept:+.2f}"
        )


if __name__ == "__main__":
    main()
