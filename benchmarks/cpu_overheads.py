#!/usr/bin/env python3
"""Measure what surrounds a CPU kernel: compile time, launch time, threads and memory."""

import argparse
import os
import resource
import statistics
import subprocess
import sys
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
        compiler._to_llvm.cache_clear()
        compiler._to_object.cache_clear()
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


def matmul() -> None:
    case = CASES["matmul_f32"](lambda size: size)
    a, b = (tensor.numpy() for tensor in case.inputs)
    times = race({"triton": case.launch}, 8) | race({"NumPy": lambda: a @ b}, 8)
    print(*(f"{who} {case.flops / ms / 1e6:.0f} GFLOP/s" for who, ms in times.items()), sep=", ")


def threads() -> None:
    rates = []
    for count in ("1", "2"):
        settings = os.environ | {"TILEWRIGHT_THREADS": count, "OPENBLAS_NUM_THREADS": count}
        line = subprocess.check_output(
            [sys.executable, __file__, "matmul"], env=settings, text=True
        )
        print(f"matmul, threads={count}: {line.strip()}")
        rates.append(float(line.split()[1]))
    print(f"two threads give {rates[1] / rates[0]:.2f}x")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (compiling, launching, threads, matmul)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    for chosen in parser.parse_args().parts or ["compiling", "launching", "threads"]:
        parts[chosen]()
