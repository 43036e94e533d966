"""A quick slice of the random kernels. `make test-generated` runs 5,000 at each level."""

import subprocess
import sys

from places import ROOT
from tilewright.backend.compiler import LEVELS, host_target


def check(first, count, engine, *flags):
    command = [sys.executable, "-m", "generator", str(first), str(first + count - 1), *flags]
    done = subprocess.run(command, cwd=ROOT / "test/python", capture_output=True, text=True)
    expected = f"{count} of {count} kernels agree with the model on {engine}\n"
    assert done.stdout == expected, done.stderr


def test_random_kernels_agree_with_their_model(level):
    """Each level has seeds of its own. LLVM miscompiles the masked load of seed 16 on `avx2`."""
    name = host_target()[0]
    check(12 * LEVELS.index(name), 12, name, "--levels", name)


def test_exported_kernels_agree_with_their_model():
    check(50, 10, "the export", "--export")
