#!/usr/bin/env python3
"""Time GPU workloads under stock Triton and under Tilewright, and compare their results.

Each case runs in two processes, one for each side. They compile side by side, and take turns on the
GPU when they tune. Once all are ready, each is timed alone. A time is the median, over repeats with
a cold L2, of all the kernels that one call launches.
"""

import argparse
import contextlib
import fcntl
import importlib.util
import multiprocessing
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple

import torch

SIDES = {"stock": "0", "tilewright": "1"}
TOLERANCE = 5e-3
REPEATS = 11
HEAD_START_CYCLES = 4_000_000
OUT_OF_TIME = "it ran out of time"


class Case(NamedTuple):
    module: str
    suite: str
    build: Callable[[], Callable[[], Any]]
    is_approximate: bool


def select(modules: str, names: list[str]) -> dict[str, Case]:
    """The cases of some modules, separated by commas, that `names` asks for; by default all."""
    cases = {
        name: Case(module.__name__, suite, build, name in module.APPROXIMATE)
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


def steady_tuner(
    flush: torch.Tensor, repeats: int, turn: Callable[[], Any] = contextlib.nullcontext
) -> Callable[..., Any]:
    """Stand in for the autotuner's timer, which counts Python's time and so picks by luck."""

    def bench(call: Callable[[], Any], quantiles: list[float] | None = None, **_: Any) -> Any:
        call()
        times = []
        with turn():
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


def work(module: str, name: str, home: Path, parent: Connection) -> None:
    import triton.testing
    from torch._inductor import config
    from torch._inductor.runtime.benchmarking import benchmarker

    from tilewright._tune.search import Search

    @contextlib.contextmanager
    def turn() -> Iterator[None]:
        with open(home.parent / "turn", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    config.autotune_local_cache = False
    flush = torch.empty(1 << 28, dtype=torch.uint8, device="cuda")
    triton.testing.do_bench = triton.testing.do_bench_cudagraph = steady_tuner(flush, 5, turn)
    if config.use_experimental_benchmarker:  # this one does not call `do_bench`
        benchmarker.benchmark_gpu = turn()(benchmarker.benchmark_gpu)
    Search._time = turn()(Search._time)
    note_compilations(compiling := [])
    case = select(module, [name])[name]  # only now, since FlagGems takes its timer on import
    torch.manual_seed(0)
    call = case.build()
    call()
    torch.manual_seed(1)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):  # slow at first
        outputs = call()
    torch.save([outputs] if isinstance(outputs, torch.Tensor) else list(outputs), home / "outputs")
    parent.send(sum(compiling))
    parent.recv()
    parent.send(microseconds(call, flush))
    parent.recv()


class Worker:
    """The process that runs one side of a case."""

    def __init__(self, name: str, case: Case, side: str, scratch: Path, is_tuned: bool) -> None:
        self.home = home = scratch / f"{name}-{side}"
        home.mkdir()
        env = os.environ | {
            "TILEWRIGHT_GPU": SIDES[side],
            "TRITON_CACHE_DIR": str(home / "triton"),
            "TORCHINDUCTOR_CACHE_DIR": str(home / "inductor"),
            "TORCHINDUCTOR_COMPILE_THREADS": "1",
            "FLAGGEMS_CACHE_DIR": str(home),
        }
        if is_tuned and side != "stock":
            env |= {"TILEWRIGHT_TUNE": "1", "TILEWRIGHT_PROFILE": str(home / "profile.json")}
        self.pipe, theirs = multiprocessing.Pipe()
        command = [sys.executable, __file__, name, "--cases", case.module]
        command += ["--worker", str(home), str(theirs.fileno())]
        with theirs, open(home / "log", "w") as log:
            self.process = subprocess.Popen(
                command, env=env, stdout=log, stderr=log, pass_fds=[theirs.fileno()]
            )
        self.failure = ""
        self.compile_seconds, self.microseconds, self.kernel = 0.0, 0.0, ""

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    def answer(self, deadline: float) -> Any:
        try:
            if self.pipe.poll(max(0, deadline - time.monotonic())):
                return self.pipe.recv()
            self.process.kill()
            self.failure = OUT_OF_TIME
        except EOFError:
            self.failure = self.log()[-700:] or "it ended without a word"
        return None

    def time(self, seconds: float) -> None:
        if not self.failure:
            self.pipe.send(None)
            self.microseconds, self.kernel = self.answer(time.monotonic() + seconds) or (0.0, "")
        # Stock's code must not be timed as ours.
        self.failure = self.failure or "".join(re.findall(".*FallbackWarning.*", self.log())[:1])


def run(
    cases: dict[str, Case], scratch: Path, is_tuned: bool, seconds: float
) -> dict[str, list[Worker]]:
    """The workers of each case, stock's first, once they have ended."""
    pairs = {
        name: [Worker(name, case, side, scratch, is_tuned) for side in SIDES]
        for name, case in cases.items()
    }
    workers = [worker for pair in pairs.values() for worker in pair]
    deadline = time.monotonic() + seconds
    for worker in workers:
        worker.compile_seconds = worker.answer(deadline)
    for worker in workers:
        worker.time(seconds)
    for worker in workers:
        with contextlib.suppress(BrokenPipeError):
            worker.pipe.send(None)
    for worker in workers:
        worker.process.wait()
    return pairs


def difference(got: torch.Tensor, want: torch.Tensor) -> float:
    if torch.equal(got, want):
        return 0.0
    return (
        ((got.double() - want.double()).norm() / want.double().norm())
        .nan_to_num(float("inf"))
        .item()
    )


class Report:
    def __init__(self, is_tuned: bool) -> None:
        self.is_tuned = is_tuned
        # For each suite, the speed of each case and the ratio of its compile times.
        self.ratios: dict[str, list[tuple[float, float]]] = {}
        self.wrong: list[str] = []
        self.fail_under_stock: list[str] = []
        self.tuning_seconds: list[float] = []

    def add(self, name: str, case: Case, stock: Worker, ours: Worker) -> None:
        if stock.failure or ours.failure:
            is_excused = stock.failure not in ("", OUT_OF_TIME)
            (self.fail_under_stock if is_excused else self.wrong).append(name)
            side = "stock" if stock.failure else "tilewright"
            print(f"{name} failed under {side}: {stock.failure or ours.failure}", flush=True)
            return
        want, got = (torch.load(each.home / "outputs") for each in (stock, ours))
        off = max(difference(*pair) for pair in zip(got, want, strict=True))
        if off > (TOLERANCE if case.is_approximate else 0.0):
            self.wrong.append(name)
        speed = stock.microseconds / ours.microseconds
        compiling = ours.compile_seconds / stock.compile_seconds
        self.ratios.setdefault(case.suite, []).append((speed, compiling))
        self.tuning_seconds += map(float, re.findall(r" us in (\d+) s$", ours.log(), re.M))
        compiled = "" if self.is_tuned else f"  compiling {compiling:4.2f}x"
        print(
            f"{name:20} stock {stock.microseconds:7.1f} us  tilewright {ours.microseconds:7.1f} us"
            f"  speed {speed:5.3f}x  difference {off:.0e}{compiled}  {stock.kernel[:30]}",
            flush=True,
        )
        for refusal in re.findall(r"^tilewright: (.* is left untuned.*)", ours.log(), re.M):
            print(f"    {refusal}")

    def finish(self) -> None:
        for suite, ratios in self.ratios.items():
            speeds, compiling = zip(*ratios, strict=True)
            mean, ratio = statistics.geometric_mean(speeds), statistics.geometric_mean(compiling)
            compiled = "" if self.is_tuned else f", compiling {ratio:.2f}x"
            print(f"{suite}: geomean {mean:.3f}x, worst {min(speeds):.3f}x{compiled}")
        if seconds := self.tuning_seconds:
            print(f"tuning: {len(seconds)} kernels, {statistics.median(seconds)} s in the median")
        if self.fail_under_stock:
            print(f"left out, since stock failed: {', '.join(self.fail_under_stock)}")
        print(f"wrong or failed: {', '.join(self.wrong) or 'none'}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE_OR_SUITE")
    parser.add_argument("--cases", default="gpu_cases", help="modules that define SUITES")
    parser.add_argument("--tuned", action="store_true", help="let Tilewright time its choices")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="cases at a time")
    parser.add_argument("--seconds", type=float, default=1800, help="the limit for a case")
    parser.add_argument("--worker", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.worker:
        work(args.cases, args.names[0], Path(args.worker[0]), Connection(int(args.worker[1])))
        return 0

    cases = list(select(args.cases, args.names).items())
    if not importlib.util.find_spec("tilewright"):
        sys.exit("Tilewright is not installed here, so both sides would be stock Triton")
    print(torch.cuda.get_device_name(), "Triton", importlib.import_module("triton").__version__)
    report = Report(args.tuned)
    for first in range(0, len(cases), args.jobs):
        batch = dict(cases[first : first + args.jobs])
        with tempfile.TemporaryDirectory() as folder:
            for name, pair in run(batch, Path(folder), args.tuned, args.seconds).items():
                report.add(name, batch[name], *pair)
    report.finish()
    return 1 if report.wrong or not report.ratios else 0


if __name__ == "__main__":
    sys.exit(main())
