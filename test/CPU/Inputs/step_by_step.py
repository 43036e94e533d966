"""Usage: step_by_step.py FILE CPU. Fails unless the CPU's passes give the same IR when each one
is a process of its own, which reads the text that the one before has printed."""

import difflib
import re
import subprocess
import sys
from pathlib import Path


def opt(text, *flags):
    done = subprocess.run(["tilewright-opt", *flags], input=text, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(flags)}: {done.stderr}")
    return done


source, cpu = Path(sys.argv[1]).read_text(), sys.argv[2]
text = opt(source, "--tw-decouple-pointers", "--tw-triton-to-linalg=lane-wise", "--cse").stdout
groups = ["tw-fuse", "tw-tile-for-cpu", "tw-vectorize"]
at_once = opt(text, *(f"--{name}=cpu={cpu}" for name in groups), "--mlir-print-ir-after-all")

# Each kernel has its own dumps, so a step may be named several times.
dumped = dict.fromkeys(re.findall(r"IR Dump After \w+ \(([\w-]+)\)", at_once.stderr))
steps = [name for name in dumped if name not in [*groups, "tw-normalize-linalg"]]
takes_cpu = re.findall(r"--([\w-]+) .*\n +--cpu=", opt("", "--help").stdout)
for name in steps:
    print(name)
    text = opt(text, f"--{name}=cpu={cpu}" if name in takes_cpu else f"--{name}").stdout
changes = difflib.unified_diff(at_once.stdout.splitlines(), text.splitlines(), lineterm="")
sys.exit("\n".join(changes) or 0)
