#!/usr/bin/env python3
"""Time the cases of cpu.py in checked mode, beside ordinary mode and Triton's interpreter.

Each mode has a process of its own, since the interpreter is chosen when Triton is imported.
Compiling is not timed. "speed" is the interpreter's time over checked mode's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys

MODES = ("plain", "checked", "interpreter")


def mend_interpreter() -> None:
    """From NumPy 2.4 on, Triton 3.6's interpreter fails on a loop bound that is no constant."""
    from triton.runtime import interpreter

    stock = interpreter._patch_lang_tensor

    def patch(tensor, scope):
        stock(tensor, scope)
        scope.set_attr(tensor, "__index__", lambda self: int(self.handle.data.item()))

    interpreter._patch_lang_tensor = patch


def measure(mode: str, names: list[str], scale: float) -> dict[str, float]:
    os.environ["TILEWRIGHT_CHECK"] = str(int(mode == "checked"))
    os.environ["TRITON_INTERPRET"] = str(int(mode == "interpreter"))
    import torch

    from cpu import is_right, milliseconds
    from cpu_cases import CASES

    if mode == "interpreter":
        mend_interpreter()
    torch.manual_seed(0)
    times = {}
    for name in names or CASES:
        case = CASES[name](lambda size: max(2, round(size * scale)))
        if mode == "interpreter":
            times[name] = milliseconds(case.launch)
            continue
        case.out.fill_(float("nan"))
        case.launch()
        if not is_right(case):
            sys.exit(f"{name} is wrong in {mode} mode")
        times[name] = statistics.median(milliseconds(case.launch) for _ in range(15))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="CASE")
    parser.add_argument("--scale", type=float, default=0.1, help="multiply every size by this")
    parser.add_argument("--mode", choices=MODES, help="time this alone, and print JSON")
    args = parser.parse_args()
    if args.mode:
        print(json.dumps(measure(args.mode, args.names, args.scale)))
        return

    times = {
        mode: json.loads(subprocess.check_output([sys.executable, *sys.argv, "--mode", mode]))
        for mode in MODES
    }
    speeds = {name: times["interpreter"][name] / ms for name, ms in times["checked"].items()}
    for name, speed in speeds.items():
        columns = "".join(f"  {mode} {times[mode][name]:9.3f} ms" for mode in MODES)
        print(f"{name:15}{columns}  speed {speed:.0f}x")
    cost = statistics.geometric_mean(ms / times["plain"][n] for n, ms in times["checked"].items())
    slowest = min(speeds, key=speeds.__getitem__)
    print(
        f"geomean {statistics.geometric_mean(speeds.values()):.0f}x; "
        f"slowest {slowest} {speeds[slowest]:.0f}x; checks take {cost:.1f}x the time of plain"
    )


if __name__ == "__main__":
    main()
