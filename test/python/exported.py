"""Runs what `tilewright linalg` prints, lowered by stock MLIR and LLVM alone."""

import ctypes
import functools
import itertools
import os
import subprocess
import tempfile
from pathlib import Path

import triton

from tilewright import _native

TOOLS = Path(os.environ.get("LLVM_TOOLS", "/usr/lib/llvm-22/bin"))
LOWERING = [
    "--one-shot-bufferize=bufferize-function-boundaries allow-return-allocs-from-loops",
    "--buffer-deallocation-pipeline",
    "--convert-bufferization-to-memref",
    "--convert-linalg-to-loops",
    "--scf-forall-to-for",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-vector-to-llvm",
    "--convert-to-llvm",
    "--reconcile-unrealized-casts",
]
SCALARS = {
    "i1": ctypes.c_bool,
    "u1": ctypes.c_bool,
    "i32": ctypes.c_int32,
    "u32": ctypes.c_uint32,
    "i64": ctypes.c_int64,
    "u64": ctypes.c_uint64,
    "fp32": ctypes.c_float,
    "fp64": ctypes.c_double,
}


def run_tool(*command, text):
    done = subprocess.run(command, input=text, text=True, capture_output=True)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def build(module):
    """A shared library with the functions of a module in upstream dialects."""
    # Upstream cannot free buffers in a function with a compare-and-swap.
    swaps = "memref.generic_atomic_rmw" in module
    passes = [flag for flag in LOWERING if not (swaps and "deallocation" in flag)]
    lowered = run_tool(TOOLS / "mlir-opt", *passes, text=module)
    llvm = run_tool(TOOLS / "mlir-translate", "--mlir-to-llvmir", text=lowered)
    # Under qemu, the tools are the host's and the library must not be.
    support = os.environ.get("QEMU_LD_PREFIX", "") + str(TOOLS.parent / "lib")
    link = [f"-L{support}", f"-Wl,-rpath,{support}", "-lmlir_c_runner_utils", "-lm"]
    with tempfile.NamedTemporaryFile(suffix=".so", delete=False) as library:
        compiler = [TOOLS / "clang", "-shared", "-fPIC", "-fuse-ld=lld", "-o", library.name]
        run_tool(
            *compiler, f"--target={os.uname().machine}-linux-gnu", "-xir", "-", *link, text=llvm
        )
        loaded = ctypes.CDLL(library.name)
        os.unlink(library.name)
    return loaded


@functools.cache
def export(ttir):
    return build(_native.translate("linalg", ttir).output.decode())


def memref(address, size=0):
    """A `memref<?xi8>`, as MLIR passes it: two pointers, an offset, a size and a stride."""
    return [ctypes.c_int64(field) for field in (address, address, 0, size, 1)]


def call(function, grid, arguments):
    grid = (*grid, 1, 1)[:3]
    for z, y, x in itertools.product(*map(range, reversed(grid))):
        function(*arguments, x, y, z, *grid, *memref(0))


def launch(kernel, grid, *arguments, **keywords):
    """Does what `kernel[grid](*arguments, **keywords)` does."""
    compiled = kernel.warmup(*arguments, grid=grid, **keywords)
    given = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
    passed = []
    for name, kind in compiled.src.signature.items():
        if kind.startswith("*"):
            passed += memref(given[name].data_ptr())
        elif kind != "constexpr":
            passed.append(SCALARS[kind](given[name]))
    call(export(compiled.asm["ttir"])[compiled.name], grid, passed)


def redirect_launches(monkeypatch):
    """Makes `kernel[grid](...)` run the kernel's export for the rest of a test."""
    monkeypatch.setattr(
        triton.JITFunction, "__getitem__", lambda k, grid: functools.partial(launch, k, grid)
    )
