"""This machine's peaks, and how near a case comes to them."""

import functools
import json
import math
import os
import subprocess
import tempfile
from pathlib import Path

from cpu_cases import Case


@functools.cache
def measure() -> dict[str, float]:
    """GFLOP/s by the type of the factors, and GB/s for "memory"."""
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "limits")
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-pthread", "-std=c++17"]
        source = Path(__file__).with_suffix(".cpp")
        subprocess.run([os.environ.get("CXX", "g++"), *flags, source, "-o", program], check=True)
        return dict(json.loads(subprocess.check_output([program])))


def rate(case: Case, milliseconds: float) -> tuple[float, str]:
    moved = sum(t.nbytes for t in (*case.inputs, case.out))
    work, unit = (case.flops, "GFLOP/s") if case.flops else (moved, "GB/s")
    return work / milliseconds / 1e6, unit


def share(case: Case, milliseconds: float) -> float:
    """Of the arithmetic peak for a case that counts its operations, else of memory bandwidth."""
    limit = str(case.inputs[0].dtype).removeprefix("torch.") if case.flops else "memory"
    return rate(case, milliseconds)[0] / measure().get(limit, math.nan)
