#!/usr/bin/env python3
"""Time GPU workloads under stock Triton and under Tilewright, and compare their results.

Kernels are first compiled in parallel. Each side is then tuned and timed alone, in its own process.
A time is the median, over repeats with a cold L2, of all the kernels that one call launches.
"""

import argparse
import importlib.util
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import torch

SIDES = {"stock": "0", "tilewright": "1"}
TOLERANCE = 5e-3
REPEATS = 11
HEAD_START_CYCLES = 4_000_000


class Case(NamedTuple):
    suite: str
    build: Callable[[], Callable[[], Any]]
    is_approximate: bool


def select(modules: str, names: list[str]) -> dict[str, Case]:
    """The cases of some modules, separated by commas, that `names` asks for; by default all."""
    cases = {
        name: Case(suite, build, name in module.APPROXIMATE)
        for module in map(importlib.import_module, modules.split(","))
        for suite, builders in module.SUITES.items()
        for name, build in builders.items()
    }
    if unknown := set(names) - {*cases, *(case.suite for case in cases.values())}:
        sys.exit(f"no such case or suite: {', '.join(unknown)}")
    wanted = ({n: c for n, c in cases.items() if name in (n, c.suite)} for name in names)
    return {name: case for group in wanted for name, case in group.items()} or cases


def microseconds(call: Callable[[], Any], flush: torch.Tensor) -> tuple[float, str]:
    """Return the GPU time of one call, and the name of its longest kernel."""
    totals = []
    for _ in range(REPEATS):
        flush.zero_()
        torch.cuda.synchronize()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            call()
            torch.cuda.synchronize()
        kernels = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
        totals.append(sum(e.device_time for e in kernels))
    return statistics.median(totals), max(kernels, key=lambda e: e.device_time).name


def steady_tuner(flush: torch.Tensor, repeats: int) -> Callable[..., Any]:
    """Stand in for the autotuner's timer, which counts Python's time and so picks by luck."""

    def bench(call: Callable[[], Any], quantiles: list[float] | None = None, **_: Any) -> Any:
        call()
        times = []
        for _repeat in range(repeats):
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            flush.zero_()
            torch.cuda._sleep(HEAD_START_CYCLES)
            start.record()
            call()
            end.record()
            end.synchronize()
            times.append(start.elapsed_time(end))
        return [min(times)] * len(quantiles) if quantiles else min(times)

    return bench


def processor_seconds() -> float:
    """Of this process and its children, such as ptxas. Other workers do not add to it."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def note_compilations(seconds: list[float]) -> None:
    import triton

    triton.runtime.cache.triton_key()  # slow, and only one side would first ask while it is timed

    def timed(*args: Any, stock: Any = triton.compile, **named: Any) -> Any:
        start = processor_seconds()
        try:
            return stock(*args, **named)
        finally:
            seconds.append(processor_seconds() - start)

    triton.compile = triton.compiler.compile = timed


def work(cases: dict[str, Case], results: Path, timed: bool) -> None:
    import triton.testing
    from torch._inductor import config

    config.autotune_local_cache = False
    flush = torch.empty(1 << 28, dtype=torch.uint8, device="cuda")
    triton.testing.do_bench = steady_tuner(flush, repeats=5 if timed else 1)
    note_compilations(compiling := [])
    for name, case in cases.items():
        torch.manual_seed(0)
        call = case.build()
        call()
        if not timed:
            (results / f"{name}.seconds").write_text(str(sum(compiling)))
        else:
            torch.manual_seed(1)
            outputs = call()
            outputs = [outputs] if isinstance(outputs, torch.Tensor) else list(outputs)
            torch.save((outputs, microseconds(call, flush)), results / name)


def difference(got: torch.Tensor, want: torch.Tensor) -> float:
    if torch.equal(got, want):
        return 0.0
    return (
        ((got.double() - want.double()).norm() / want.double().norm())
        .nan_to_num(float("inf"))
        .item()
    )


def launch(side: str, scratch: Path, args: Any, names: list[str], timed: bool) -> bool:
    """Return whether the worker ran to its end without Tilewright falling back to stock code."""
    home = scratch / side
    home.mkdir(exist_ok=True)
    env = os.environ | {
        "TILEWRIGHT_GPU": SIDES[side],
        "TRITON_CACHE_DIR": str(home / "triton"),
        "TORCHINDUCTOR_CACHE_DIR": str(home / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "FLAGGEMS_CACHE_DIR": tempfile.mkdtemp(dir=home),
    }
    if args.tuned and timed:
        env |= {"TILEWRIGHT_TUNE": "1", "TILEWRIGHT_PROFILE": str(home / "profile.json")}
    command = [sys.executable, __file__, "--cases", args.cases, "--worker", str(home)]
    command += ["--timed"] * timed + names
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    if timed and (table := re.search(r"^kernel +stock us.*", done.stderr, re.M | re.S)):
        print(table[0], flush=True)
    fallbacks = [line for line in done.stderr.splitlines() if "FallbackWarning" in line]
    if done.returncode or fallbacks:
        print(
            f"{side} {' '.join(names)} failed:",
            *fallbacks[:3] or [done.stderr[-700:]],
            sep="\n",
            flush=True,
        )
    return not (done.returncode or fallbacks)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE_OR_SUITE")
    parser.add_argument("--cases", default="gpu_cases", help="modules that define SUITES")
    parser.add_argument("--tuned", action="store_true", help="let Tilewright time its choices")
    parser.add_argument("--worker", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--timed", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    cases = select(args.cases, args.names)
    names = list(cases)
    if args.worker is not None:
        work(cases, args.worker, args.timed)
        return 0

    if not importlib.util.find_spec("tilewright"):
        sys.exit("Tilewright is not installed here, so both sides would be stock Triton")
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        jobs = [(name, side) for name in reversed(names) for side in SIDES]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            built = list(
                pool.map(lambda job: launch(job[1], scratch, args, [job[0]], timed=False), jobs)
            )
        wrong = {name for (name, _), fine in zip(jobs, built, strict=True) if not fine}
        names = [name for name in names if name not in wrong]
        for side in SIDES:
            if names and not launch(side, scratch, args, names, timed=True):
                wrong.add(f"the timed {side} run")

        print(torch.cuda.get_device_name())
        speeds, compile_ratios = {}, {}
        for name in names:
            if not all((scratch / side / name).exists() for side in SIDES):
                wrong.add(name)
                continue
            (want, (before, kernel)), (got, (after, _)) = (
                torch.load(scratch / side / name) for side in SIDES
            )
            off = max(difference(*pair) for pair in zip(got, want, strict=True))
            if off > (TOLERANCE if cases[name].is_approximate else 0.0):
                wrong.add(name)
            speeds[name] = before / after
            theirs, ours = (float((scratch / s / f"{name}.seconds").read_text()) for s in SIDES)
            compile_ratios[name] = ours / theirs
            compiled = "" if args.tuned else f"  compiling {ours / theirs:4.2f}x"
            print(
                f"{name:18} stock {before:8.1f} us  tilewright {after:8.1f} us"
                f"  speed {before / after:4.2f}x  difference {off:.0e}{compiled}  {kernel[:40]}"
            )
    for suite in dict.fromkeys(case.suite for case in cases.values()):
        if seen := [speed for name, speed in speeds.items() if cases[name].suite == suite]:
            ratios = [compile_ratios[name] for name in speeds if cases[name].suite == suite]
            mean, ratio = statistics.geometric_mean(seen), statistics.geometric_mean(ratios)
            compiled = "" if args.tuned else f", compiling {ratio:.2f}x"
            print(f"{suite}: geomean {mean:.3f}x, worst {min(seen):.2f}x{compiled}")
    print(f"wrong or failed: {', '.join(sorted(wrong)) or 'none'}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
