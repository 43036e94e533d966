"""The verdict on one seed: our TTIR beside the original on the CPU, or both binaries on a GPU."""

import functools
import random
import tempfile
from pathlib import Path

import torch
import triton

from dot_generator import kernels
from gpu_generator.check import load_kernel
from nvidia import OURS, STOCK, launcher_on_cpu, rewritten_ttir
from seeds import AGREES
from tilewright import _gpu

# Every rewrite that is permitted, whether or not it pays.
FORCED = {"force-indices": 1}
REPEATS = 20
REWRITES = {
    "merged": "run as one program",
    "split": "a main loop runs",
    "stages": "KB of shared memory",
    "warps": "warps: for",
    "order": "order: ",
    "scalar loads": "scalar loads",
    "signs": "no dividend here",
    "pipes": "copy operands for",
    "delayed": "the last dot runs",
    "subnormals": "subnormal results take",
    "swizzles": "banks of their own",
    "masks": "masks: for launches",
    "weights": "without a conversion",
    "indices": "an iteration ahead",
    "early copies": "while a dot runs",
}


def describe(seed):
    case = kernels.draw(random.Random(seed))
    return f"{case.source}\n{case.grid} {case.options}"


def on(device, value):
    """A copy, which keeps what lies before a view."""
    if not torch.is_tensor(value):
        return value
    whole = value if value._base is None else value._base
    return whole.to(device, copy=True).as_strided(
        value.shape, value.stride(), value.storage_offset()
    )


def results(launch, case, device):
    arguments = {name: on(device, value) for name, value in case.arguments.items()}
    compiled = launch(**arguments, **case.options)
    return [arguments[name].cpu() for name in ("out", "sums") if name in arguments], compiled


def run_on_gpu(kernel, case, options):
    with _gpu.compiling_with(options):
        got, compiled = results(triton.jit(kernel.fn)[case.grid], case, "cuda")
    metadata = getattr(compiled, "variants", [compiled])[-1].metadata
    return got, getattr(metadata, "tilewright_remarks", "")


def run_on_cpu(kernel, case, ttir, folder):
    launch = launcher_on_cpu(triton.jit(kernel.fn), case.grid, ttir, Path(folder))
    # With the check that every access is in bounds.
    return results(functools.partial(launch, tilewright_checks=1), case, "cpu")[0]


def fault_of_pipes(kernel, case, got):
    if not all(map(torch.equal, got, run_on_gpu(kernel, case, FORCED | {"pipes": 0})[0])):
        return "pipes change the result"
    with _gpu.compiling_with(FORCED):
        launch = triton.jit(kernel.fn)[case.grid]
        for _ in range(REPEATS):
            if not all(map(torch.equal, got, results(launch, case, "cuda")[0])):
                return "two launches with pipes differ"
    return None


def verdict(seed, on_gpu=False):
    case = kernels.draw(random.Random(seed))
    with tempfile.TemporaryDirectory() as folder, triton.knobs.cache.scope():
        triton.knobs.cache.dir = folder
        kernel = load_kernel(case, folder)
        if on_gpu:
            want, _ = run_on_gpu(kernel, case, STOCK)
            plain, unforced = run_on_gpu(kernel, case, OURS)
            got, remarks = run_on_gpu(kernel, case, FORCED)
            # Merging and warps depend on the size of a launch, and a row's bits must not.
            is_by_size = REWRITES["merged"] in remarks or REWRITES["warps"] in remarks
            if is_by_size and not all(map(torch.equal, plain, got)):
                return "the result depends on the size of the launch", remarks
            if REWRITES["pipes"] in remarks and (fault := fault_of_pipes(kernel, case, got)):
                return fault, remarks
            got, want, remarks = got + plain, want * 2, remarks + unforced
        else:
            options = FORCED if seed % 4 else OURS
            ttir, remarks = rewritten_ttir(
                kernel, case.grid, case.arguments | case.options, options
            )
            want, got = (run_on_cpu(kernel, case, text, folder) for text in (None, ttir))
    tolerance = 0 if case.is_exact else 1e-5
    for ours, stock in zip(got, want, strict=True):
        if not torch.allclose(ours, stock, rtol=tolerance, atol=tolerance):
            return f"the result differs from stock's by {(ours - stock).abs().max()}", remarks
    return AGREES, remarks
