"""The CPU as a CUDA device, for `tilewright run`. docs/virtual-device.md is the manual.

The command sets TILEWRIGHT_RUN, which child processes inherit. This module reads it, and keeps the
tally that the run ends with.
"""

import functools
import json
import os
from typing import NamedTuple

VARIABLE = "TILEWRIGHT_RUN"
# Libraries size grids and workspaces by this. It is the same on every machine, and so are results.
MULTIPROCESSORS = 8


class Settings(NamedTuple):
    capability: int
    all_configs: bool
    # Each process appends a line of JSON for each event.
    tally: str


class NeedsGpu(NotImplementedError):
    """Only a real GPU can do this. Under pytest, the test is skipped."""


@functools.cache
def settings() -> Settings | None:
    given = os.environ.get(VARIABLE)
    return Settings(*json.loads(given)) if given else None


def capability() -> int:
    current = settings()
    assert current
    return current.capability


@functools.cache
def note(event: str, name: str, detail: str = "") -> None:
    # A process that outlives the run finds no file.
    if (current := settings()) and os.path.exists(current.tally):
        with open(current.tally, "a") as file:
            file.write(json.dumps([event, name, detail]) + "\n")
