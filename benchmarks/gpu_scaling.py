#!/usr/bin/env python3
"""Time the layout pass on one kernel, unrolled further and further. It needs no GPU."""

import time

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from gpu_launches import generic_text
from tilewright import _gpu, _native


@triton.jit
def windows(x, out, pitch, TAPS: tl.constexpr):
    i, j = tl.arange(0, 8)[:, None], tl.arange(0, 32)[None, :]
    total = tl.zeros((8, 32), tl.float32)
    for tap in tl.static_range(TAPS):
        tile = tl.load(x + (i + tap) // 2 * pitch + (j + tap) // 2, j + tap < pitch)
        total += tile - tl.max(tile, 1)[:, None]
        tl.store(out + (tap * 8 + i) * 32 + j, total)


def main() -> None:
    signature = {"x": "*fp32", "out": "*fp32", "pitch": "i32", "TAPS": "constexpr"}
    for taps in (9, 30, 90):
        source = triton.compiler.ASTSource(windows, signature, {"TAPS": taps})
        with _gpu.compiling_with(None):
            ttgir = generic_text(triton.compile(source, GPUTarget("cuda", 90, 32)), "ttgir")
        times = []
        for _ in range(5):
            start = time.process_time()
            _native.translate("nvidia-ttgir", ttgir)
            times.append(time.process_time() - start)
        print(f"{ttgir.count(' -> '):6} operations {1000 * min(times):6.1f} ms")


if __name__ == "__main__":
    main()
