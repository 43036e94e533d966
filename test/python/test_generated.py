"""A quick slice of the random kernels. `make test-generated` runs 5,000."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("arguments", ["0 24", "25 49", "50 59 --export"])
def test_random_kernels_agree_with_their_model(arguments):
    first, last = map(int, arguments.split()[:2])
    command = [sys.executable, "-m", "generator", *arguments.split()]
    done = subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)
    count = last - first + 1
    assert done.stdout == f"{count} of {count} kernels agree with the model\n", done.stderr
