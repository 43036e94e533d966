"""Real gdb and perf see a kernel's name and lines."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

from tilewright import _native

pytestmark = pytest.mark.usefixtures("on_cpu")

# The C API alone, since the tools would take a minute over the symbols of Triton and PyTorch. The
# kernel is loaded three times, and the first two go again, to exercise the debugger's list.
HOST = """
import ctypes as c, sys
api, binary = c.CDLL(sys.argv[1]), open(sys.argv[2], "rb").read()
api.tw_kernel_load.restype = c.c_void_p
load = lambda: c.c_void_p(api.tw_kernel_load(binary, c.c_size_t(len(binary)), None))
kernels = [load() for _ in range(3)]
api.tw_kernel_free(kernels[1]), api.tw_kernel_free(kernels[0])
x = (c.c_float * 1024)()
slots = (c.c_uint64 * 2)(c.addressof(x) if sys.argv[3] == "valid" else 0, 100000)
api.tw_kernel_launch(kernels[2], (c.c_int32 * 3)(1, 1, 1), slots, None, None)
"""


@triton.jit
def settle(x, steps):
    values = tl.load(x + tl.arange(0, 1024))
    for _ in range(steps):
        values = tl.sigmoid(values)
    tl.store(x + tl.arange(0, 1024), values)


def place(text):
    lines, first = inspect.getsourcelines(settle.fn)
    return f"{Path(__file__).name}:{first + next(i for i, t in enumerate(lines) if text in t)}"


@pytest.fixture
def host(tmp_path):
    (tmp_path / "settle.o").write_bytes(settle[(1,)](torch.zeros(1024), 3).asm["o"])
    (tmp_path / "host.py").write_text(HOST)
    return [sys.executable, "-S", tmp_path / "host.py", _native.LIBRARY, tmp_path / "settle.o"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    return done.stdout + done.stderr


@pytest.mark.skipif(not shutil.which("gdb"), reason="needs gdb")
def test_gdb_breaks_at_a_line_and_names_the_line_of_a_crash(host):
    steps = ["set breakpoint pending on", f"break {place('tl.sigmoid')}", "run"]
    steps += ["run " + " ".join(map(str, host[1:])) + " null", "backtrace"]
    commands = [word for step in steps for word in ("-ex", step)]
    output = run("gdb", "-nx", "-batch", *commands, "--args", *host, "valid")
    if "ptrace" in output:
        pytest.skip("gdb may not trace a process here")
    assert re.search(rf"Breakpoint 1\S* .*kernel_settle \(\) at .*{place('tl.sigmoid')}", output)
    assert re.search(
        rf"SIGSEGV.*#0 .*kernel_settle \(\) at \S*{place('tl.load')}", output, re.DOTALL
    )
    assert "tw_kernel_launch" in output.partition("#1 ")[2]


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_perf_finds_the_name_by_itself_and_lines_after_inject(host, tmp_path):
    def perf(*arguments):
        variables = {"PATH": os.environ["PATH"], "HOME": tmp_path, "JITDUMPDIR": tmp_path}
        return run("perf", *arguments, cwd=tmp_path, env=variables)

    complaint = perf(
        "record", "-N", "-k", "1", "-e", "cpu-clock:u", "-o", "perf.data", *host, "valid"
    )
    dumps = list(tmp_path.rglob("jit-*.dump"))
    if "samples" not in complaint:
        pytest.skip(f"perf cannot record here: {complaint[:100]}")
    try:
        assert "kernel_settle" in perf("script", "-i", "perf.data", "-F", "ip,sym")
    finally:
        for dump in dumps:
            Path(f"/tmp/perf-{dump.stem.removeprefix('jit-')}.map").unlink()
    perf("inject", "--jit", "-i", "perf.data", "-o", "lines.data")
    listing = perf("annotate", "-i", "lines.data", "--stdio", "--print-line", "kernel_settle")
    assert place("tl.sigmoid") in listing


def test_nothing_is_left_for_perf_unless_asked(host, tmp_path):
    for setting, count in [("", 0), ("1", 1)]:
        variables = {"TILEWRIGHT_PERF": setting, "JITDUMPDIR": tmp_path}
        with subprocess.Popen([*host, "valid"], env=variables) as process:
            assert process.wait() == 0
        assert len(list(tmp_path.rglob("jit-*.dump"))) == count
    names = Path(f"/tmp/perf-{process.pid}.map")
    assert names.read_text().count(" kernel_settle\n") == 3
    names.unlink()
