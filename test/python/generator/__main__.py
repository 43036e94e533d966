"""Runs generated kernels against their model: `python -m generator FIRST LAST`, in test/python."""

import argparse
import multiprocessing
import runpy
import sys
import tempfile
import traceback
from pathlib import Path

import numpy as np
import triton

import exported
import tilewright
from tilewright._compat import has_block_pointers

from .arena import BUFFERS, Arena
from .program import GRID, Program

BLOCK_POINTERS = has_block_pointers()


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


def work(seeds, launch, current, failures):
    arena = Arena()
    with tempfile.TemporaryDirectory() as folder, tilewright.cpu():
        triton.knobs.cache.dir = folder
        for seed in seeds:
            current.value = seed
            try:
                compare(Program(seed, arena, BLOCK_POINTERS), launch, Path(folder, f"k{seed}.py"))
            except Exception:
                failures.value += 1
                print(f"seed {seed}: {traceback.format_exc(limit=0)}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?", help="without it, prints the first kernel")
    parser.add_argument("--export", action="store_true", help="run `tilewright linalg`'s output")
    arguments = parser.parse_args()
    if arguments.last is None:
        print(Program(arguments.first, Arena(), BLOCK_POINTERS).source)
        return 0

    # A kernel that touches a guard page takes only its worker with it.
    launch = exported.launch if arguments.export else launch_on_cpu
    context = multiprocessing.get_context("fork")
    current, failures = context.Value("q", arguments.first - 1), context.Value("q", 0)
    while current.value < arguments.last:
        current.value += 1
        seeds = range(current.value, min(current.value + 200, arguments.last + 1))
        worker = context.Process(target=work, args=(seeds, launch, current, failures))
        worker.start()
        worker.join()
        if worker.exitcode != 0:
            failures.value += 1
            print(f"seed {current.value}: the process died with {worker.exitcode}", flush=True)
    total = arguments.last - arguments.first + 1
    print(f"{total - failures.value} of {total} kernels agree with the model")
    return 1 if failures.value else 0


if __name__ == "__main__":
    sys.exit(main())
