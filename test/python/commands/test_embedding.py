"""Kernels in C and C++ programs: compiled ahead of time, or through the C API."""

import ctypes
import os
import re
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from places import ROOT
from tilewright import _native
from tilewright.backend.compiler import LEVELS, host_target
from tilewright.cli import main

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

EXAMPLES = ROOT / "examples"
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]
KERNELS = """
import triton
import triton.language as tl
from tilewright import tle
@triton.autotune([triton.Config({"BLOCK": 8})], key=[])
@triton.jit
def double(new, errno, größe, BLOCK: tl.constexpr):
    i = (tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)) * größe
    tl.device_assert(errno < 1000000, "too long")
    tl.store(new + i, 2 * tl.load(new + i, i < errno), i < errno)

@triton.jit
def exp(out, a, b, c, d, e, f, g, h, i, SCALE: tl.constexpr, SIGN: tl.constexpr):
    values = a, b, c, d, e, f, g, h, i, tl.exp(i) * SCALE
    for k in tl.static_range(10):
        tl.store(out + k, values[k].to(tl.float64) * (-1 if SIGN == "-" else 1))

@triton.jit
def meet(arrived):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < tl.num_programs(0):
        pass

@triton.jit
def narrow(x, DTYPE: tl.constexpr):
    tl.store(x, tl.load(x).to(DTYPE))

@triton.jit
def stuck():
    tle.pipe(capacity=1, name="idle").reader().wait(0)

@triton.jit
def broken(x):
    tl.store(x, tl.arange(0, 3))

@triton.jit
def add_rows(x, trips):
    for _ in range(trips):
        tl.atomic_add(x + tl.arange(0, 64), 1.0)
"""


def run(*command, **environment):
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def aot(tmp_path, monkeypatch):
    """Runs the command in `tmp_path`, where it leaves its files, and gives the exit status."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("kernels.py").write_text(KERNELS, "utf-8")

    def command(kernel, signature, *flags, file="kernels.py"):
        defaults = ["-o", ".", "--cpu", LEVELS[0]]
        return main(["aot", f"{file}:{kernel}", "--signature", signature, *defaults, *flags])

    return command


def load(name):
    """The launch function, from a shared library that needs nothing but the C library."""
    library = Path(f"{name}.so").absolute()
    run("cc", "-shared", "-Wl,-z,defs", f"-u{name}_launch", f"lib{name}.a", "-lm", "-o", library)
    function = ctypes.CDLL(library)[f"{name}_launch"]
    function.restype = ctypes.c_char_p
    return function


def address(array):
    return ctypes.c_void_p(array.ctypes.data)


def build_example(name, prefix, folder):
    run("cmake", "-S", EXAMPLES / name, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", folder)
    return folder / "main"


def test_the_aot_example_after_its_package_has_moved(aot, tmp_path):
    level = LEVELS[0] if host_target()[0] == LEVELS[0] else LEVELS[1]
    source = EXAMPLES / "aot" / "softmax.py"
    assert aot("softmax", "*kfp32,*fp32,i32,1024", "-o", "a/b", "--cpu", level, file=source) == 0
    package = Path("a/b").rename(tmp_path / "größe (1) & more")
    program = build_example("aot", package, tmp_path / "build")
    assert run(program) == "390500 of 390500 values are right\n"
    needed = set(re.findall(r"Shared library: \[(\w+)", run("readelf", "-d", program, LC_ALL="C")))
    assert {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "ld"}


def test_the_c_api_example(tmp_path, capsys):
    assert main(["prefix"]) == 0
    program = build_example("c_api", capsys.readouterr().out.strip(), tmp_path)
    assert run(program, EXAMPLES / "c_api" / "axpy.ttir") == "100000 of 100000 values are right\n"


def test_the_wheel_has_the_notices_of_what_it_links():
    notices = list(_native.PACKAGE.parent.glob("tilewright-*.dist-info/licenses/*.txt"))
    if not list(_native.PACKAGE.parent.glob("tilewright-*.dist-info/RECORD")):
        pytest.skip("this package was not installed from a wheel")
    text = "".join(notice.read_text("utf-8") for notice in notices)
    for words in [
        "LLVM Exceptions",
        "xxHash",
        "Unicode, Inc.",
        "Mark Adler",
        "zstd",
        "GCC RUNTIME",
    ]:
        assert words.lower() in text.lower()


def test_every_type_of_scalar_arrives(aot):
    assert aot("exp", "*fp64, i1, i8, u16, i64, u32, fp16, bf16, fp64, fp32, 0.5, '-'") == 0
    Path("main.cpp").write_text("""
        #include "exp.h"
        #include <cstdio>
        int main() {
          double out[10];
          if (exp_launch(1, 1, 1, out, true, -3, 65535, -(1LL << 40), 4000000000U, 1.0004F, 257,
                         1 / 3.0, 0))
            return 1;
          for (double value : out)
            std::printf("%.17g ", -value);
        }
    """)
    run("c++", *STRICT, "main.cpp", "libexp.a", "-o", "main")
    expected = [1, -3, 65535, -(2**40), 4e9, 1, 256, 1 / 3, 0, 0.5]
    assert list(map(float, run("./main").split())) == expected


def test_a_constant_may_be_a_type(aot):
    assert aot("narrow", "*fp32, tl.bfloat16") == 0
    x = np.array([257], np.float32)
    assert load("narrow")(1, 1, 1, address(x)) is None
    assert x[0] == 256


def test_broken_hints_and_assertions_are_errors(aot):
    assert aot("double", "*i32:16, i32:16, i32:1, 64", "--debug") == 0
    launch = load("double")
    x = np.arange(1024, dtype=np.int32)
    refusal = "double: argument `{}` must be {}".format
    for grid, first, count, step, error in [
        (16, 1, 992, 1, refusal("new", "aligned to 16 bytes")),
        (16, 0, 999, 1, refusal("errno", "a multiple of 16")),
        (16, 0, 992, 2, refusal("größe", "1")),
        (-1, 0, 992, 1, "a grid size is negative"),
        (16, 0, 2**20, 1, "kernels.py:9: assertion failed: too long"),
    ]:
        assert launch(grid, 1, 1, address(x[first:]), count, step).decode() == error
    assert launch(16, 1, 1, address(x), 992, 1) is None
    assert x.tolist() == [2 * i if i < 992 else i for i in range(1024)]


@pytest.mark.parametrize("level", LEVELS[1:])
def test_a_kernel_runs_only_where_its_instructions_are(aot, level):
    flags = Path("/proc/cpuinfo").read_text().split()
    has_level = {"avx512": "avx512vl", "avx512bf16": "avx512_bf16"}.get(level, level) in flags
    if level.startswith("neon"):  # An emulator shows its host's flags. See also test_arm.py.
        has_level = LEVELS.index(level) <= LEVELS.index(host_target()[0])
    assert aot("double", "*fp32, i32, 1, 64", "--cpu", level) == 0
    x = np.ones(100, np.float32)
    error = load("double")(2, 1, 1, address(x), 100)
    refusal = f"double: compiled for {level}, but this processor lacks those instructions".encode()
    assert (error, set(x)) == ((None, {2}) if has_level else (refusal, {1}))


@pytest.mark.parametrize(("other_release", "workers"), [(False, 2), (True, 4)])
def test_two_kernels_share_threads_unless_their_runtimes_differ(aot, other_release, workers):
    for name in ("first", "second"):
        assert aot("meet", "*i32", "--name", name) == 0
    archive = Path("libsecond.a").read_bytes()
    runtime = re.search(rb"tilewright_[0-9a-f]{16}", archive)[0]
    names = run("nm", "--extern-only", "--defined-only", "--format=just-symbols", "libsecond.a")
    assert [n for n in names.split() if not n.startswith(runtime.decode())] == ["second_launch"]
    if other_release:
        Path("libsecond.a").write_bytes(archive.replace(runtime, b"tilewright_" + 16 * b"0"))

    Path("main.c").write_text("""
        #include "first.h"
        #include "second.h"
        #include <stdio.h>
        static void print_status(void) {
          FILE *status = fopen("/proc/self/status", "r");
          for (int c; (c = getc(status)) != EOF;)
            putchar(c);
        }
        int main(void) {
          int32_t a = 0, b = 0;
          print_status();
          if (first_launch(3, 1, 1, &a) || second_launch(3, 1, 1, &b) || a + b != 6)
            return 1;
          print_status();
          return TILEWRIGHT_FORMAT_first != 1;
        }
    """)
    both = ["libfirst.a", "libsecond.a"]
    for libraries in (both, ["-Wl,--whole-archive", *both, "-Wl,--no-whole-archive"]):
        run("cc", "-std=c99", *STRICT, "main.c", *libraries, "-lm", "-o", "main")
        before, after = re.findall(r"Threads:\t(\d+)", run("./main", TILEWRIGHT_THREADS="3"))
        assert int(after) - int(before) == workers


def test_the_atomics_of_two_libraries_lose_no_addition(aot):
    x, trips, names = np.zeros(64, np.float32), 300_000, ("one", "other")
    for name in names:
        assert aot("add_rows", "*fp32,i32", "--name", name) == 0
    with ThreadPoolExecutor(2) as pool:
        errors = pool.map(lambda launch: launch(1, 1, 1, address(x), trips), [*map(load, names)])
    assert not any(errors) and (x == 2 * trips).all()


def test_a_deadlock_of_pipes_is_an_error(aot):
    assert aot("stuck", "") == 0
    assert re.search(rb"(?m)^kernels.py:\d+.* stage 0 of pipe 'idle'", load("stuck")(1, 1, 1))


def test_programs_wait_for_later_ones_or_the_launch_says_why_not(aot, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_WAIT_SECONDS", "1")
    assert aot("meet", "*i32") == 0
    meet, arrived = load("meet"), np.zeros(1, np.int32)
    assert meet(500, 1, 1, address(arrived)) is None
    assert arrived[0] == 500
    arrived[0] = -1
    assert re.match(rb"kernels.py:\d+: deadlock", meet(500, 1, 1, address(arrived)))


def test_a_plugin_may_be_closed_after_a_launch(aot):
    assert aot("meet", "*i32") == 0
    load("meet")
    script = """
        import ctypes, _ctypes, time
        plugin = ctypes.CDLL("./meet.so")
        assert plugin.meet_launch(2, 1, 1, ctypes.byref(ctypes.c_int32())) == 0
        _ctypes.dlclose(plugin._handle)
        time.sleep(0.05)
        assert "meet.so" in open("/proc/self/maps").read()
    """
    run(sys.executable, "-c", textwrap.dedent(script), TILEWRIGHT_THREADS="2")


def test_the_output_does_not_depend_on_the_machine(aot):
    signature, usual = "*fp32, i32, 1, 4096", "neon" if "neon" in LEVELS else "avx2"
    assert aot("double", signature, "-o", "here", "--cpu", usual, "--debug") == 0
    Path("elsewhere").mkdir()
    Path("kernels.py").rename("elsewhere/kernels.py")
    settings = {
        "TILEWRIGHT_CPU": LEVELS[0],
        "TILEWRIGHT_CHECK": "1",
        "TRITON_DEFAULT_FP_FUSION": "0",
    }
    command = "aot", "elsewhere/kernels.py:double", "--signature", signature, "-o", "there"
    run(sys.executable, "-m", "tilewright", *command, "--debug", **settings)
    here, there = ({f.name: f.read_bytes() for f in Path(p).iterdir()} for p in ("here", "there"))
    assert sorted(here) == ["double.h", "doubleConfig.cmake", "libdouble.a"]
    assert here == there

    ttir = (EXAMPLES / "c_api" / "axpy.ttir").read_text()
    assert b'"tune-cpu"="generic"' in _native.translate("cpu-llvm", ttir, portable=True).output


def test_names_and_paths_stay_text(aot):
    file = Path("kernels.py").rename('ü *\n#error "${x}" ??\\.py')
    signature = "*fp64" + 9 * ", fp32" + ", 1, '*/ int; /* ??/'"
    assert aot("exp", signature, "-o", "$(out);", file=file) == 0
    header = Path("$(out);", "exp.h")
    assert header.read_text("ascii").startswith('/* \\xfc *\\n#error "${x}"')
    run("cc", "-std=c99", *STRICT, "-fsyntax-only", "-xc", header)
    assert "#error" not in Path("$(out);", "expConfig.cmake").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["triple", "i32"], "kernels.py defines no `triple`"),
        (["tl", "i32"], "`tl` in kernels.py is not a @triton.jit function"),
        (["meet", "*i32, 4"], "the signature has 2 entries, but `meet` takes 1: arrived"),
        (["meet", "*int"], "gives '*int' for `arrived`: use a value, one of i8"),
        (["meet", "*i32:8"], "a hint is 1 or 16"),
        (["meet", "*i32:1"], "the hint 1 does not suit this type"),
        (["double", "*i32, i32, i32, i32"], "`BLOCK`: it is a tl.constexpr, and needs a value"),
        (["meet", "*i32", "--name", "../a)"], "'../a)' cannot be part of a C name"),
        (["narrow", "*fp32, tl.load"], "a value such as 1024, True, 'relu' or tl.float16"),
        (["broken", "*i32"], "must be a power of 2"),
        (["broken", "*i32"], "kernels.py:32: in `broken`"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(aot, capsys, arguments, message):
    assert aot(*arguments, "-o", "out") == 1
    assert capsys.readouterr().err.count(message) == 1
    assert not Path("out").exists()
