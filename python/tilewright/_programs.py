"""For commands that run the user's program in a process of its own."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

USAGE = "(SCRIPT | -m MODULE) [ARGUMENT ...]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def words_of(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> list[str]:
    """What follows `python`."""
    if arguments.module:
        return ["-m", *arguments.module, *arguments.script]
    arguments.script = arguments.script[arguments.script[:1] == ["--"] :]
    if not arguments.script:
        parser.error("name a script, or a module after -m")
    if not Path(arguments.script[0]).exists():
        parser.error(f"there is no file {arguments.script[0]}")
    return list(arguments.script)


def run(words: list[str], variables: dict[str, str]) -> int:
    """Gives the exit status, as a shell would."""
    with subprocess.Popen([sys.executable, *words], env=os.environ | variables) as child:
        # The terminal sends Ctrl-C to the child too, which decides what comes of it.
        handlers: dict[int, Any] = {signal.SIGINT: lambda *_: None}
        handlers |= dict.fromkeys(
            (signal.SIGTERM, signal.SIGHUP), lambda n, _: child.send_signal(n)
        )
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        status = child.wait()
    for number, handler in before.items():
        signal.signal(number, handler)
    return status if status >= 0 else 128 - status
