"""The `explain` command: runs a script, and says what becomes of each kernel that it launches."""

import argparse
import contextlib
import dataclasses
import json
import os
import re
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from triton import knobs

from tilewright._explain import listing, reports
from tilewright._triton import launches
from tilewright.backend.compiler import ALL_LEVELS

_SUMMARY = "run a script, and say what becomes of each line of its kernels"


def _target(name: str) -> str:
    if name not in ALL_LEVELS and not re.fullmatch(r"sm_[1-9]\d{1,2}", name):
        raise argparse.ArgumentTypeError(
            f"'{name}' is neither an NVIDIA GPU, such as sm_90, nor a value of TILEWRIGHT_CPU"
        )
    return name


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--target",
        type=_target,
        action="append",
        default=[],
        help="also compile each launch for this GPU (sm_90) or processor (avx512), which need "
        "not be here; may be repeated",
    )
    parser.add_argument(
        "--json", action="store_true", help="print JSON, and send the script's output to stderr"
    )


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "explain",
        help=_SUMMARY,
        description=_SUMMARY,
        usage="%(prog)s [-h] [--target TARGET] [--json] SCRIPT [ARGUMENT ...]",
        allow_abbrev=False,
    )
    _add_options(parser)
    parser.add_argument(
        "command",
        nargs=argparse.REMAINDER,
        metavar="SCRIPT",
        help="a Python file and its arguments; those after -- are never taken for our options",
    )
    parser.set_defaults(run=lambda arguments: _explain(parser, arguments))


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """By descriptor as well, since kernels and child processes print without Python."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def _run_script(script: Path, arguments: list[str]) -> int:
    """As `python` would. Gives the exit status."""
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.parent))
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except (Exception, KeyboardInterrupt) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(script):
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 1
    return 0


def _explain(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    # Our options may also follow the script.
    command = arguments.command
    end = command.index("--") if "--" in command else len(command)
    trailing = argparse.ArgumentParser(
        parser.prog, parser.usage, add_help=False, allow_abbrev=False
    )
    _add_options(trailing)
    words = trailing.parse_known_args(command[:end], arguments)[1] + command[end + 1 :]
    if not words:
        parser.error("name the script to run")
    if not Path(words[0]).is_file():
        parser.error(f"there is no file {words[0]}")
    if knobs.runtime.interpret:
        parser.error("TRITON_INTERPRET is set, so no kernel would be compiled")

    found: list[reports.Report] = []

    def report(launch: launches.Launch) -> None:
        for target in dict.fromkeys([reports.target_of(launch), *arguments.target]):
            if (fresh := reports.make(launch, target)) not in found:
                found.append(fresh)

    diversion = _output_to_stderr() if arguments.json else contextlib.nullcontext()
    with diversion, launches.watching(report):
        status = _run_script(Path(words[0]).absolute(), words[1:])
    if arguments.json:
        print(json.dumps({"kernels": [dataclasses.asdict(each) for each in found]}, indent=2))
    else:
        listing.show(found)
    return status or int(any(each.error for each in found))
