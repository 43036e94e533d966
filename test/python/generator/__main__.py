"""Runs generated kernels against their model: `python -m generator FIRST LAST`, in test/python."""

import argparse
import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
import traceback
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np
import triton

import exported
import tilewright
from tilewright.backend.compiler import LEVELS, host_target
from versions import has_block_pointers

from .arena import BUFFERS, Arena
from .program import GRID, Program

BLOCK_POINTERS = has_block_pointers()
LONGEST_BATCH, MOST_SECONDS = 50, 300


def compare(program, launch, path):
    """Raises unless every launch leaves every buffer as the model does."""
    path.write_text(program.source)
    kernel, arena = runpy.run_path(str(path))["kernel"], program.arena
    for scalars, expected in zip(program.launches, program.expected, strict=True):
        for name in BUFFERS:
            arena.buffer(name)[:] = arena.buffer(name, program.contents)
        launch(kernel, (GRID,), *(tilewright.wrap(arena.buffer(n)) for n in BUFFERS), **scalars)
        for name in BUFFERS:
            np.testing.assert_array_equal(
                arena.buffer(name), arena.buffer(name, expected), f"in {name}, given {scalars}"
            )


def launch_on_cpu(kernel, grid, *arguments, **keywords):
    kernel[grid](*arguments, **keywords)


def work(seeds, engine, current, failures):
    if engine in LEVELS:
        os.environ["TILEWRIGHT_CPU"] = engine
        host_target.cache_clear()
    launch, arena = launch_on_cpu if engine in LEVELS else exported.launch, Arena()
    with tempfile.TemporaryDirectory() as folder, tilewright.cpu():
        triton.knobs.cache.dir = folder
        for seed in seeds:
            current.value = seed
            signal.alarm(MOST_SECONDS)
            try:
                compare(Program(seed, arena, BLOCK_POINTERS), launch, Path(folder, f"k{seed}.py"))
            except Exception:
                failures.value += 1
                print(f"seed {seed} on {engine}: {traceback.format_exc(limit=0)}", flush=True)


def count_failures(seeds, engine, jobs):
    """A kernel that touches a guard page or hangs takes only its worker with it."""
    context = multiprocessing.get_context("fork")
    size = min(LONGEST_BATCH, -(-len(seeds) // jobs))
    waiting = [seeds[start : start + size] for start in reversed(range(0, len(seeds), size))]
    running, total = {}, 0
    while waiting or running:
        while waiting and len(running) < jobs:
            batch = waiting.pop()
            current, failures = context.RawValue("q", batch.start), context.RawValue("q", 0)
            worker = context.Process(target=work, args=(batch, engine, current, failures))
            worker.start()
            running[worker.sentinel] = worker, batch, current, failures
        worker, batch, current, failures = running.pop(wait(running)[0])
        worker.join()
        total += failures.value
        if worker.exitcode != 0:
            total += 1
            print(f"seed {current.value} on {engine}: died with {worker.exitcode}", flush=True)
            if rest := range(current.value + 1, batch.stop):
                waiting.append(rest)
    return total


def main():
    levels = LEVELS[: LEVELS.index(host_target()[0]) + 1]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?", help="without it, prints the first kernel")
    parser.add_argument("--levels", nargs="+", choices=levels, default=levels, help="default: all")
    parser.add_argument("--export", action="store_true", help="run `tilewright linalg`'s output")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes")
    arguments = parser.parse_args()
    if arguments.last is None:
        print(Program(arguments.first, Arena(), BLOCK_POINTERS).source)
        return 0

    seeds, status = range(arguments.first, arguments.last + 1), 0
    for engine in ["the export"] if arguments.export else arguments.levels:
        agreeing = len(seeds) - count_failures(seeds, engine, arguments.jobs)
        print(f"{agreeing} of {len(seeds)} kernels agree with the model on {engine}", flush=True)
        status |= agreeing != len(seeds)
    return status


if __name__ == "__main__":
    sys.exit(main())
