#!/usr/bin/env python3
"""Measure what surrounds a CPU kernel: compile time, launch time, threads and memory."""

import argparse
import os
import resource
import statistics
import tempfile
import timeit
from functools import partial
from typing import Any

import torch
import triton
from triton.backends.compiler import GPUTarget

import kernels
from cpu import milliseconds, race
from cpu_cases import CASES
from tilewright.backend import compiler


def compiled_kernel(name: str) -> Any:
    return CASES[name](lambda size: size // 8 + 1).launch()


def compile_time(source: Any, target: GPUTarget | None = None) -> float:
    """From the kernel's Python source to machine code, with no cache."""
    times = []
    for _ in range(3):
        compiler._translate.cache_clear()
        with tempfile.TemporaryDirectory() as os.environ["TRITON_CACHE_DIR"]:
            times.append(milliseconds(partial(triton.compile, source, target)))
        del os.environ["TRITON_CACHE_DIR"]
    return statistics.median(times)


def compiling() -> None:
    os.environ["TILEWRIGHT_GPU"] = "0"
    sources = {name: compiled_kernel(name).src for name in CASES}
    ours = {name: compile_time(source) for name, source in sources.items()}
    stock = [compile_time(source, GPUTarget("cuda", 90, 32)) for source in sources.values()]
    slowest = max(ours, key=ours.__getitem__)
    print(
        f"compile: median {statistics.median(ours.values()):.0f} ms, slowest {slowest} "
        f"{ours[slowest]:.0f} ms; stock Triton for sm_90: median {statistics.median(stock):.0f} ms"
    )

    growth = {}
    for name, source in sources.items():
        names = source.fn.arg_names
        blocks = [key for key in source.constants if names[key[0]] in ("BLOCK", "BM", "BN")]
        # Sixteen times the lanes: a block with two sides grows fourfold along each.
        factor = 4 if len(blocks) == 2 or name == "transpose" else 16
        larger = source.constants | {key: source.constants[key] * factor for key in blocks}
        grown = triton.compiler.ASTSource(source.fn, source.signature, larger, source.attrs)
        growth[name] = compile_time(grown) / compile_time(source)
    worst = max(growth, key=growth.__getitem__)
    print(
        f"16 times the block: median {statistics.median(growth.values()):.2f}x the compile time, "
        f"worst {worst} {growth[worst]:.2f}x"
    )


def launching() -> None:
    x = torch.zeros(16)
    launch = partial(kernels.add[(1,)], x, x, x, 16, 16)
    kernel = launch()
    launchers = [lambda *_: None, kernel.run]
    times: list[list[float]] = [[], []]
    for _ in range(20):
        for kernel._run, seen in zip(launchers, times, strict=True):
            seen.append(timeit.timeit(launch, number=2000) / 2000 * 1e6)
    dispatch, whole = map(statistics.median, times)
    print(f"launch: {whole:.2f} us; with a launcher that does nothing {dispatch:.2f} us")

    rows = torch.zeros(4, 100)
    softmax = partial(kernels.softmax[(4,)], rows, rows, 100, 128)
    softmax()
    before = resident_kilobytes()
    timeit.timeit(softmax, number=1_000_000)
    print(f"memory: {resident_kilobytes() - before} KiB more after a million launches")


def resident_kilobytes() -> int:
    with open("/proc/self/statm") as pages:
        return int(pages.read().split()[1]) * resource.getpagesize() // 1024


def interleaving() -> None:
    case = CASES["softmax"](lambda size: size // 4)
    ours, theirs = case.launch, partial(case.peer, *case.inputs)

    def median(call: Any, before: Any) -> float:
        return statistics.median((before(), milliseconds(call))[1] for _ in range(500))

    ours()
    print(
        f"after the other's operator: ours takes {median(ours, theirs) / median(ours, ours):.2f}x"
        f" its time, PyTorch's {median(theirs, ours) / median(theirs, theirs):.2f}x"
    )


def matmul() -> None:
    case = CASES["matmul_f32"](lambda size: size)
    a, b = (tensor.numpy() for tensor in case.inputs)
    rates: dict[int, list[float]] = {1: [], 2: []}
    everything = torch.get_num_threads()
    for _ in range(10):
        for count, seen in rates.items():
            torch.set_num_threads(count)
            seen += [case.flops / milliseconds(case.launch) / 1e6 for _ in range(5)]
    one, two = map(statistics.median, rates.values())
    print(f"matmul: {one:.0f} GFLOP/s on one thread, {two:.0f} on two: {two / one:.2f}x")

    torch.set_num_threads(everything)
    # OpenBLAS's threads spin for long after a call, so the two do not take turns.
    times = race({"ours": case.launch}, 10) | race({"NumPy's": lambda: a @ b}, 10)
    print("matmul:", *(f"{who} {case.flops / ms / 1e6:.0f} GFLOP/s" for who, ms in times.items()))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (compiling, launching, interleaving, matmul)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for chosen in parser.parse_args().parts or parts:
        parts[chosen]()
