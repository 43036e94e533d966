"""Launches among threads, forks and signals, and whole processes with odd surroundings."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

import tilewright

pytestmark = pytest.mark.usefixtures("on_cpu")

WITHOUT_TORCH = """
import sys

class HideTorch:
    def find_spec(name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, HideTorch)
"""
SQUARES = """
import os, numpy as np, triton, triton.language as tl, tilewright

@triton.jit
def square(x):
    at = x + tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(at, tl.load(at) * tl.load(at))

def check():
    x = np.arange(64 * 20000, dtype=np.float32)
    expected = x * x
    with tilewright.cpu():
        kernel = square[(20000,)](tilewright.wrap(x))
    assert (x == expected).all()
    return kernel

def pool_threads():
    tasks = os.listdir("/proc/self/task")
    return sum(open(f"/proc/self/task/{t}/comm").read() == "tilewright\\n" for t in tasks)
"""


@pytest.fixture
def python(tmp_path):
    def run(*parts, **environment):
        script = tmp_path / "script.py"
        script.write_text("".join(map(textwrap.dedent, parts)))
        done = subprocess.run(
            [sys.executable, script],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@triton.jit
def count_visits(visits):
    row = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
    at = visits + row * tl.num_programs(0) + tl.program_id(0)
    tl.store(at, tl.load(at) + 1)


@pytest.mark.parametrize("grid", [(0, 3, 1), (2, 1, 0), (1, 1, 1), (3, 5, 7), (50_000, 1, 3)])
def test_each_program_runs_once(grid):
    programs = grid[0] * grid[1] * grid[2]
    visits = torch.zeros(programs + 1, dtype=torch.int32)
    count_visits[grid](visits)
    assert visits.tolist() == [1] * programs + [0]


def test_launches_from_many_threads():
    def work(size):
        visits = torch.zeros(size, dtype=torch.int32)
        for _ in range(20):
            count_visits[(size,)](visits)
        return visits.unique().tolist()

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, [1, 10, 1000, 20_000, 50_000, 100_000])) == [[20]] * 6


def test_a_signal_ends_a_long_grid():
    @triton.jit
    def count(counter):
        tl.atomic_add(counter, 1)

    counter = torch.zeros(1, dtype=torch.int64)
    count[(1,)](counter)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        with pytest.raises(KeyboardInterrupt):
            count[2**30, 2**10](counter)
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert 1 < counter.item() < 2**40


def test_runs_without_torch_or_a_compiler_on_its_own_threads(python, tmp_path):
    report = "print(check().metadata.arch, pool_threads())"
    settings = {"TILEWRIGHT_THREADS": "3", "TILEWRIGHT_CPU": "baseline"}
    bare = {"PATH": "", "TRITON_CACHE_DIR": str(tmp_path / "cache")}
    assert python(WITHOUT_TORCH, SQUARES, report, **settings, **bare) == "baseline 2\n"


def test_borrows_torchs_threads_except_after_a_fork(python):
    """The first child loads our library only after its fork, and the second inherits it."""
    script = """
        import torch
        torch.ones(10**6).exp()
        for _ in range(2):
            if (child := os.fork()) == 0:
                check()
                os._exit(pool_threads())
            check()
            print(pool_threads(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(SQUARES, script, TILEWRIGHT_THREADS="2") == "0 1\n0 1\n"


def test_a_broken_library_does_not_break_triton(python, tmp_path):
    package = tmp_path / "tilewright"  # beside the script, so first on its path
    shutil.copytree(
        Path(tilewright.__file__).parent, package, ignore=shutil.ignore_patterns("*.so")
    )
    (package / "libtilewright.so").write_text("damaged")
    script = """
        try:
            check()
        except tilewright.CompileError as error:
            print(error)
    """
    assert "Tilewright's library did not load" in python(WITHOUT_TORCH, SQUARES, script)


def test_the_command(python):
    script = """
        import contextlib, os
        from tilewright.cli import main
        sys.stderr = sys.stdout
        with contextlib.suppress(SystemExit):
            main(["--version"])
        os.environ["TILEWRIGHT_CPU"] = "pentium"
        assert main(["doctor"]) == 1
        os.environ["TILEWRIGHT_CPU"] = "baseline"
        assert main(["doctor"]) == 0
    """
    output = python(WITHOUT_TORCH, script, TILEWRIGHT_THREADS="5")
    assert output.startswith(f"tilewright {tilewright.__version__}\n")
    assert "'pentium' is not a value of TILEWRIGHT_CPU" in output
    assert "processor   baseline" in output
    assert "threads     5" in output
