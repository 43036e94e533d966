#!/usr/bin/env python3
"""Time what surrounds a GPU kernel, under stock Triton and under Tilewright, a process for each.

`host` is the processor's time for one launch, with the GPU kept busy so that nothing waits for it.
`graph` is the time of one kernel in a CUDA graph of 100, each of which reads the last one's result.
"""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

LAUNCHES, CHAIN = 200, 100


@triton.jit
def shift(x, out, n, step, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + (i + BLOCK) % n, i < n) + step, i < n)


def host(call: Callable[[], Any]) -> float:
    call()
    times = []
    for _ in range(15):
        torch.cuda.synchronize()
        torch.cuda._sleep(50_000_000)
        start = time.perf_counter()
        for _ in range(LAUNCHES):
            call()
        times.append((time.perf_counter() - start) / LAUNCHES * 1e6)
    return statistics.median(times)


def graph(n: int) -> float:
    buffers = [torch.zeros(n, device="cuda") for _ in range(2)]

    def chain() -> None:
        for k in range(CHAIN):
            shift[(triton.cdiv(n, 1024),)](buffers[k % 2], buffers[1 - k % 2], n, 1.0, BLOCK=1024)

    chain()
    with torch.cuda.graph(captured := torch.cuda.CUDAGraph()):
        chain()
    times = []
    for _ in range(31):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(1_000_000)
        start.record()
        captured.replay()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / CHAIN * 1e3)
    assert bool((buffers[0] == 32 * CHAIN).all()), "a kernel ran before its input was written"
    return statistics.median(times)


def measure() -> dict[str, float]:
    import llm_cases

    x, out = torch.zeros(4096, device="cuda"), torch.zeros(4096, device="cuda")
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (512, 1024)], key=["n"])(
        shift
    )
    return {
        "host jit": host(lambda: shift[(4,)](x, out, 4096, 1.0, BLOCK=1024)),
        "host autotuned": host(
            lambda: tuned[lambda meta: (4096 // meta["BLOCK"],)](x, out, 4096, 1.0)
        ),
        "host paged_decode": host(llm_cases.paged_attention(2, 1, 64)),
        "host experts": host(llm_cases.experts(1)),
        "host torch.add": host(lambda: torch.add(x, 1.0, out=out)),
        **{f"graph {n >> 10}K": graph(n) for n in (1 << 15, 1 << 20, 1 << 22)},
    }


def main() -> None:
    if sys.argv[1:] == ["--worker"]:
        print(json.dumps(measure()))
        return
    stock, ours = (
        json.loads(
            subprocess.check_output(
                [sys.executable, __file__, "--worker"], env=os.environ | {"TILEWRIGHT_GPU": side}
            ).splitlines()[-1]
        )
        for side in "01"
    )
    print(torch.cuda.get_device_name(), "Triton", triton.__version__)
    for name, before in stock.items():
        print(
            f"{name:18} stock {before:6.2f} us  tilewright {ours[name]:6.2f} us"
            f"  speed {before / ours[name]:4.2f}x"
        )


if __name__ == "__main__":
    main()
