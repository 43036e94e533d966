"""The `tilewright` and `tilewright-opt` commands."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import tilewright
from tilewright import _compat, _native


def _translate(arguments: argparse.Namespace) -> None:
    name = "<stdin>" if arguments.file == "-" else arguments.file
    source = sys.stdin.buffer.read() if arguments.file == "-" else Path(name).read_bytes()
    text = source.decode(errors="surrogateescape")
    if arguments.pipeline == "linalg":
        text = _compat.without_descriptors(text, name)
    sys.stdout.buffer.write(_native.translate(arguments.pipeline, text, name=name).output)


def _parser() -> argparse.ArgumentParser:
    # These load our extensions, whose failure on an old system would explain nothing.
    _native.check_system()
    from tilewright import _aot, _doctor, _explain
    from tilewright._tune import command as tune
    from tilewright._virtual import command as run

    parser = argparse.ArgumentParser(
        prog="tilewright", description="A compiler for Triton kernels."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {tilewright.__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    summary = "say what is active, and why"
    doctor = commands.add_parser("doctor", help=summary, description=summary)
    doctor.set_defaults(run=lambda arguments: _doctor.run())
    _explain.add_command(commands)
    run.add_command(commands)
    tune.add_command(commands)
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
    try:
        parser = _parser()
        if not (sys.argv[1:] if argv is None else argv):
            parser.print_help(sys.stderr)
            return 2
        arguments = parser.parse_args(argv)
        return arguments.run(arguments) or 0
    except BrokenPipeError:  # as in `tilewright explain script.py | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (tilewright.CompileError, tilewright.ProfileError, OSError) as error:
        print(f"tilewright: {error}", file=sys.stderr)
        return 1


def opt() -> None:
    program = _native.PACKAGE / "tilewright-opt"
    os.execv(program, [program.name, *sys.argv[1:]])
