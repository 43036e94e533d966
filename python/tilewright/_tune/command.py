"""The `tune` command: runs a script with the variables that make it tune."""

import argparse
import os
import sys
from typing import Any

from tilewright import _gpu, _programs
from tilewright._tune.profile import Profile
from tilewright.backend.driver import active_gpu_backends

_SUMMARY = "run a script, time the candidates for its GPU kernels, and keep the best in a profile"


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "tune",
        help=_SUMMARY,
        description=_SUMMARY,
        usage=f"%(prog)s [-h] --profile FILE [--seconds N] {_programs.USAGE}",
    )
    parser.add_argument("--profile", required=True, metavar="FILE", help="made, or added to")
    parser.add_argument("--seconds", metavar="N", help="the time for each kernel; default: 15")
    _programs.add_arguments(parser)
    parser.set_defaults(run=lambda arguments: _tune(parser, arguments))


def _tune(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    from tilewright._tune.kernel import seconds_for_each

    words = _programs.words_of(parser, arguments)
    if arguments.seconds:
        os.environ["TILEWRIGHT_TUNE_SECONDS"] = arguments.seconds
    seconds_for_each()
    profile = Profile(arguments.profile)
    if not _gpu.is_enabled():
        parser.error("TILEWRIGHT_GPU is 0, so there is nothing to tune")
    if "nvidia" not in active_gpu_backends():
        parser.error("only kernels on an NVIDIA GPU are tuned, and Triton finds none")

    profile.add("kernels", [])  # fails now, and not at the script's first kernel
    before = len(profile.contents["kernels"])
    variables = {"TILEWRIGHT_TUNE": "1", "TILEWRIGHT_PROFILE": str(profile.path)}
    status = _programs.run(words, variables)
    profile.read()
    added = len(profile.contents["kernels"]) - before
    print(
        f"tilewright: {arguments.profile} had {before} choices, and gained {added}", file=sys.stderr
    )
    return status
