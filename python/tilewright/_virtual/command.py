"""The `run` command."""

import argparse
import collections
import json
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import Any

from triton import knobs

from tilewright import _programs, _virtual
from tilewright.backend import checks

_SUMMARY = "run a script or a module with the CPU as its CUDA device"


def _capability(name: str) -> int:
    if not (found := re.fullmatch(r"sm_([7-9]\d|1\d\d)[af]?", name)):
        raise argparse.ArgumentTypeError(f"'{name}' is no NVIDIA GPU, such as sm_80 or sm_90")
    return int(found[1])


def add_command(commands: Any) -> None:
    usage = f"%(prog)s [-h] [--cuda sm_90] [--check] [--all-configs] {_programs.USAGE}"
    parser = commands.add_parser("run", help=_SUMMARY, description=_SUMMARY, usage=usage)
    parser.add_argument(
        "--cuda", type=_capability, default=90, metavar="GPU", help="the default is sm_90"
    )
    parser.add_argument("--check", action="store_true", help="run kernels in checked mode")
    parser.add_argument(
        "--all-configs",
        action="store_true",
        help="run every configuration of an autotuner, and compare their results",
    )
    _programs.add_arguments(parser)
    parser.set_defaults(run=lambda arguments: _run(parser, arguments))


def _summary(tally: str) -> str:
    events: dict[str, dict[str, str]] = collections.defaultdict(dict)
    for line in tally.splitlines():
        event, name, detail = json.loads(line)
        events[event].setdefault(name, detail)
    counts = ", ".join(f"{len(events[event])} {event}" for event in ("checked", "refused"))
    lines = [f"tilewright: {len(events['run'])} kernels run, {counts}"]
    for event in ("refused", "faulty"):
        lines += [f"  {event}: {name}: {why}" for name, why in sorted(events[event].items())]
    if events["eager"]:
        lines.append("  torch.compile compiled nothing: its functions ran eagerly")
    return "\n".join(lines)


def _run(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> int:
    words = _programs.words_of(parser, arguments)
    if knobs.runtime.interpret:
        parser.error("TRITON_INTERPRET is set, so no kernel would be compiled")

    def before(variable: str, first: str, separator: str) -> dict[str, str]:
        return {variable: separator.join(filter(None, [first, os.environ.get(variable)]))}

    with tempfile.NamedTemporaryFile("r", prefix="tilewright-") as tally:
        settings = _virtual.Settings(arguments.cuda, arguments.all_configs, tally.name)
        variables = {_virtual.VARIABLE: json.dumps(settings)}
        variables |= before("PYTHONPATH", str(Path(__file__).with_name("site")), os.pathsep)
        variables |= before("PYTEST_PLUGINS", "tilewright._virtual.plugin", ",")
        # Code for a GPU makes large tensors freely, and each would fault its pages in one by one.
        variables |= before("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", ":")
        # A choice of checks in the environment stands.
        if not checks.selected() and arguments.check:
            variables["TILEWRIGHT_CHECK"] = "1,allow-equal"
        status = _programs.run(words, variables)
        print(_summary(tally.read()), file=sys.stderr)
    return status
