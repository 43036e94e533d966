"""The `tilewright` and `tilewright-opt` commands."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import triton

import tilewright
from tilewright import _aot, _compat, _native
from tilewright.backend import compiler, driver


def _doctor(arguments: argparse.Namespace) -> int:
    print(f"tilewright  {tilewright.__version__} in {_native.PACKAGE}")
    print(f"triton      {triton.__version__}")
    if "cpu" not in triton.backends.backends:
        print("back end    not found by Triton: unset TRITON_BACKENDS_IN_TREE, or reinstall")
        return 1
    gpus = driver.active_gpu_backends()
    if os.environ.get("TRITON_DEFAULT_BACKEND") == "cpu":
        print("back end    cpu, because TRITON_DEFAULT_BACKEND says so")
    elif gpus:
        print(f"back end    {', '.join(gpus)}; the CPU is used inside `with tilewright.cpu():`")
    else:
        print("back end    cpu, because Triton finds no GPU")
    level, processor = compiler.host_target()
    print(f"processor   {level}, tuned for {processor}")
    print(f"threads     {_native.thread_count()}")
    print(f"cache       {triton.knobs.cache.dir}")
    for name in sorted(os.environ):
        if name.startswith("TILEWRIGHT_"):
            print(f"set         {name}={os.environ[name]}")
    return 0


def _translate(arguments: argparse.Namespace) -> int:
    name = "<stdin>" if arguments.file == "-" else arguments.file
    source = sys.stdin.buffer.read() if arguments.file == "-" else Path(name).read_bytes()
    text = source.decode(errors="surrogateescape")
    if arguments.pipeline == "linalg":
        text = _compat.without_descriptors(text, name)
    sys.stdout.buffer.write(_native.translate(arguments.pipeline, text, name=name).output)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tilewright", description="A compiler for Triton kernels."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {tilewright.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("doctor", help="say what is active, and why").set_defaults(run=_doctor)
    for pipeline, summary in [
        ("linalg", "print TTIR as linalg, in upstream MLIR's dialects"),
        ("guard-divrem", "print LLVM IR with its integer divisions guarded"),
    ]:
        command = commands.add_parser(pipeline, help=summary, description=summary)
        command.add_argument("file", help="the input, or - for standard input")
        command.set_defaults(run=_translate, pipeline=pipeline)
    _aot.add_commands(commands)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        return int(arguments.run(arguments))
    except (tilewright.CompileError, OSError) as error:
        print(f"tilewright: {error}", file=sys.stderr)
        return 1


def opt() -> None:
    program = _native.PACKAGE / "tilewright-opt"
    os.execv(program, [program.name, *sys.argv[1:]])
