"""The `aot` and `prefix` commands, which serve programs that run without Python."""

import argparse
import re
import runpy
import sys
from pathlib import Path
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

import tilewright
from tilewright import _compat, _native
from tilewright._aot import package, signature
from tilewright.backend import compiler
from tilewright.errors import CompileError


def _load_kernel(path: Path, name: str) -> Any:
    """Runs the file as a module that may import its neighbours."""
    sys.path.insert(0, str(path.absolute().parent))
    defined = runpy.run_path(str(path.absolute()), run_name="__tilewright_aot__")
    if name not in defined:
        raise CompileError(f"{path} defines no `{name}`")
    kernel = defined[name]
    # The signature gives what an autotuner or a heuristic would choose.
    while not isinstance(kernel, triton.JITFunction) and hasattr(kernel, "fn"):
        kernel = kernel.fn
    if not isinstance(kernel, triton.JITFunction):
        raise CompileError(f"`{name}` in {path} is not a @triton.jit function")
    return kernel


def _describe(error: BaseException, source: Any) -> str:
    """Triton gives an excerpt of each function on the way, and the last may quote its cause."""
    code = source.fn.fn.__code__
    parts = [f"{code.co_filename}:{code.co_firstlineno}: in `{source.name}`,", str(error)]
    while error.__cause__:
        error = error.__cause__
        if str(error) not in parts[-1]:
            parts.append(str(error))
    return "\n".join(parts)


def _make_ttir(kernel: Any, parameters: list[signature.Parameter], level: str, debug: bool) -> str:
    source = triton.compiler.ASTSource(
        kernel,
        {p.name: "constexpr" if p.is_constant else p.type for p in parameters},
        {p.name: p.value for p in parameters if p.is_constant},
        {(i,): [["tt.divisibility", 16]] for i, p in enumerate(parameters) if p.hint == "16"},
    )
    backend = compiler.CpuBackend(GPUTarget("cpu", level, 32))
    options = compiler.CpuOptions(debug=debug, arch=level)
    try:
        module = _compat.run_front_end(source, backend, options)
    except triton.CompilationError as error:
        raise CompileError(_describe(error, source)) from None
    return _compat.generic_text(_compat.run_ttir_passes(module))


def _compile(arguments: argparse.Namespace) -> None:
    file, _, kernel_name = arguments.kernel.rpartition(":")
    if not file:
        raise CompileError(f"'{arguments.kernel}' names no kernel: write FILE:KERNEL")
    name = arguments.name or kernel_name
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise CompileError(f"{name!r} cannot be part of a C name: choose another with --name")
    if triton.knobs.runtime.interpret:
        raise CompileError("Triton compiles nothing while TRITON_INTERPRET is set")

    with tilewright.cpu():
        kernel = _load_kernel(Path(file), kernel_name)
        parameters = signature.parse(arguments.signature, kernel)
        ttir = _make_ttir(kernel, parameters, arguments.cpu, arguments.debug)
    llir = _native.translate("cpu-llvm", ttir, cpu=arguments.cpu, portable=True).output.decode()
    described = ",".join(f"{p.name}:{p.machine_type}:{p.hint}" for p in parameters if p.is_passed)
    archive = _native.translate("cpu-archive", llir, library=name, parameters=described).output

    origin = f"{Path(file).name}:{kernel_name}"
    package.write(arguments.output, name, origin, arguments.cpu, parameters, archive)


def add_commands(commands: Any) -> None:
    summary = "compile a kernel into a static library for C and C++ programs"
    aot = commands.add_parser("aot", help=summary, description=summary)
    aot.set_defaults(run=_compile)
    add = aot.add_argument
    add("kernel", metavar="FILE:KERNEL", help="a Python file, which is run, and a kernel in it")
    add("--signature", required=True, help='a type or a value for each parameter: "*fp32:16,i32,8"')
    add("-o", "--output", required=True, type=Path, metavar="DIR", help="the folder to write to")
    add("--name", help="of the files and the function (default: the kernel's)")
    level = "the level to compile for, of this machine or another (default: %(default)s)"
    usual = "neon" if "neon" in compiler.LEVELS else "avx2"
    add("--cpu", choices=compiler.ALL_LEVELS, default=usual, help=level)
    add("--debug", action="store_true", help="keep the kernel's assertions")

    summary = "print the folder with the C API's library, header and CMake package"
    prefix = commands.add_parser("prefix", help=summary, description=summary)
    prefix.set_defaults(run=lambda arguments: print(_native.PACKAGE))
