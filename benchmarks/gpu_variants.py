#!/usr/bin/env python3
"""Replay each Triton launch of some workloads with several binaries, and compare them with stock.

Every binary gets the same configuration, arguments and memory, so a difference is the compiler's
alone. This is how the cost models are calibrated, and how each phase's share is measured.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import re
import statistics
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Options = dict[str, int]
Row = dict[str, Any]

PHASES = ["conflicts", "backward", "components", "write-backs", "joint"]
REWRITES = ["narrow", "align", "masks", "pipelining"]
LAYOUTS_ONLY = dict.fromkeys(REWRITES, 0)
GROUPS: dict[str, dict[str, Options]] = {
    "parts": {"layouts": LAYOUTS_ONLY}
    | {f"no-{part}": {part: 0} for part in ["layouts", *REWRITES, "reciprocals"]},
    "phases": {
        f"only-{phase}": LAYOUTS_ONLY | {other: int(other == phase) for other in PHASES}
        for phase in PHASES
    },
    # What the models would not choose, for calibration.
    "forced": {f"force-{number}": LAYOUTS_ONLY | {"force": number} for number in range(12)},
    "forced-rewrites": {
        f"force-{part}": LAYOUTS_ONLY | {part: 1, "force-indices": 1} for part in REWRITES
    },
}
REWRITTEN = re.compile("for launches|added a version")
MOST_FORCED_LAUNCHES = 8
REPEATS = 31
SHORT_MICROSECONDS = 10
TOLERANCE = 5e-3


def build(
    job: str, make: Any, variants: dict[str, Options], args: argparse.Namespace
) -> Iterator[Any]:
    """Run a case under stock Triton, and compile the variants of each launch."""
    import gpu_launches

    choices = dict(args.tuned.get(job, {}))
    with gpu_launches.remembered_tuning(choices, args.configs):
        call = make()
        call()
    with gpu_launches.recording() as launches:
        call()
    if len(launches) > MOST_FORCED_LAUNCHES:
        variants = {name: options for name, options in variants.items() if "force" not in options}
    for launch in launches:
        launch.workload = call
        row = {"case": job, "kernel": launch.kernel.name, "grid": launch.grid, "tuned": choices}
        row["options"] = gpu_launches.options_of(launch.kernel)
        row["ttir"] = launch.kernel.asm.get("ttir")
        if args.compile_times:
            row["compile"] = [gpu_launches.compile_seconds(launch, o) for o in (None, {})]
        yield row, launch, gpu_launches.compile_variants(launch, variants)


def measure(row: Row, launch: Any, kernels: dict[str, Any], flush: Any) -> None:
    import gpu_launches

    kernels = {"stock": launch.kernel} | kernels
    distinct = list({id(kernel): kernel for kernel in kernels.values()}.values())
    differences = gpu_launches.differences(launch, distinct)
    times = gpu_launches.microseconds(launch, distinct, flush, REPEATS)
    row["variants"] = {
        name: {
            "us": times[distinct.index(kernel)],
            "difference": differences[distinct.index(kernel)],
            "conversions": kernel.asm["ttgir"].count("ttg.convert_layout"),
            "registers": kernel.n_regs,
            "remarks": getattr(kernel.metadata, "tilewright_remarks", ""),
        }
        for name, kernel in kernels.items()
    }


def work(args: argparse.Namespace, shared: Any, folder: Path) -> None:
    """Take cases until none is left. Then, when all workers are idle, time them one at a time."""
    os.environ.update(TILEWRIGHT_GPU="0", FLAGGEMS_CACHE_DIR=tempfile.mkdtemp(dir=folder))
    import torch
    import triton.testing

    import gpu
    import gpu_launches
    from tilewright import FallbackWarning

    warnings.simplefilter("ignore")
    warnings.simplefilter("error", FallbackWarning)
    counter, barrier, device = shared
    gpu_launches.track_loaded_kernels()
    flush = torch.empty(1 << 27, dtype=torch.uint8, device="cuda")
    triton.testing.do_bench = gpu.steady_tuner(flush, 2, lambda: device)
    cases = list(gpu.select(args.cases, args.names).items())
    variants = {"tilewright": {}} | {k: v for g in args.variants for k, v in GROUPS[g].items()}
    prepared, rows = [], []
    while True:
        with counter.get_lock():
            number = counter.value
            counter.value += 1
        if number >= len(cases):
            break
        name, case = cases[number]
        try:
            with gpu_launches.until(args.deadline):
                prepared.extend(build(name, case.build, variants, args))
        except Exception:
            rows.append({"case": name, "error": traceback.format_exc()[-600:]})
    # A worker that has died must not take the others' results with it.
    with contextlib.suppress(threading.BrokenBarrierError):
        barrier.wait(max(0, args.deadline - time.time()) + 10)
    with device:
        for row, launch, kernels in prepared:
            row["approximate"] = dict(cases)[row["case"]].is_approximate
            try:
                measure(row, launch, kernels, flush)
            except Exception:
                row["error"] = traceback.format_exc()[-600:]
            rows.append(row)
    (folder / f"{os.getpid()}.json").write_text(json.dumps(rows))


def report(rows: list[Row]) -> bool:
    """Print each case that changed and each variant's summary. Return whether all is well."""
    cases = defaultdict(list)
    faults = [f"{row['case']}: {row['error']}" for row in rows if "error" in row]
    for row in rows:
        if "error" not in row:
            cases[row["case"]].append(row)
            limit = TOLERANCE if row["approximate"] else 0
            wrong = [name for name, seen in row["variants"].items() if seen["difference"] > limit]
            faults += [f"{row['case']}: {name} is wrong" for name in wrong]

    def total(case: str, variant: str, field: str) -> float:
        runs = (row["variants"] for row in cases[case])
        return float(sum(run.get(variant, run["stock"])[field] for run in runs))

    def speed(case: str, variant: str) -> float:
        return total(case, "stock", "us") / total(case, variant, "us")

    for case in sorted(cases, key=lambda case: speed(case, "tilewright")):
        if speed(case, "tilewright") != 1:
            print(
                f"{case:22} stock {total(case, 'stock', 'us'):8.1f} us"
                f"  speed {speed(case, 'tilewright'):4.2f}x  conversions"
                f" {total(case, 'stock', 'conversions'):.0f} ->"
                f" {total(case, 'tilewright', 'conversions'):.0f}"
            )
    long = [case for case in cases if total(case, "stock", "us") > SHORT_MICROSECONDS]
    print(f"{len(cases)} cases, of which {len(long)} take over {SHORT_MICROSECONDS} us")
    for variant in dict.fromkeys(name for row in rows for name in row.get("variants", ())):
        if long and not re.match("stock|force", variant):
            speeds = [speed(case, variant) for case in long]
            mean = statistics.geometric_mean(speeds)
            print(f"{variant:18} geomean {mean:.3f}x, worst {min(speeds):.2f}x")
    timed = [row for row in rows if "compile" in row and "variants" in row]
    rewritten = [row for row in timed if REWRITTEN.search(row["variants"]["tilewright"]["remarks"])]
    for label, group in {"kernels": timed, "with rewritten indices": rewritten}.items():
        if group:
            stock, ours = zip(*(row["compile"] for row in group), strict=True)
            ratios = sorted(b / a for a, b in zip(stock, ours, strict=True))
            print(
                f"compile time of {len(group)} {label}: {sum(ours) / sum(stock):.2f}x,"
                f" median {statistics.median(ratios):.2f}x, worst {ratios[-1]:.2f}x"
            )
    print("wrong or failed:", *faults or ["none"], sep="\n")
    return not faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE_OR_SUITE")
    parser.add_argument("--cases", default="gpu_sweep_cases", help="modules that define SUITES")
    parser.add_argument("--variants", nargs="*", default=[], choices=GROUPS)
    parser.add_argument("--configs", type=int, help="the most that an autotuner may try")
    parser.add_argument("--tuned", type=Path, help="an earlier --output, whose tuning to reuse")
    parser.add_argument("--compile-times", action="store_true")
    parser.add_argument("--seconds", type=float, default=3600, help="the limit on compiling")
    parser.add_argument("--output", type=Path, help="write every measurement and remark as JSON")
    args = parser.parse_args()
    earlier = json.loads(args.tuned.read_text()) if args.tuned else []
    args.tuned = {row["case"]: row["tuned"] for row in earlier if "tuned" in row}
    args.deadline = time.time() + args.seconds

    context, count = multiprocessing.get_context("spawn"), os.cpu_count() or 1
    shared = context.Value("i", 0), context.Barrier(count), context.Lock()
    with tempfile.TemporaryDirectory() as folder:
        workers = [
            context.Process(target=work, args=(args, shared, Path(folder))) for _ in range(count)
        ]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        rows = [row for file in Path(folder).glob("*.json") for row in json.loads(file.read_text())]
    if args.output:
        args.output.write_text(json.dumps(rows))
    return 0 if report(rows) and not any(worker.exitcode for worker in workers) else 1


if __name__ == "__main__":
    sys.exit(main())
