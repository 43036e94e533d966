"""Pipes, cursors and warp specialization for `@triton.jit` kernels, on Hopper and on the CPU.

The names are those of FlagTree's TLE, but this is only a part of it: docs/pipes.md lists what
there is. A kernel that uses anything else of TLE must be changed.
"""

from tilewright.tle import gpu
from tilewright.tle._pipes import (
    pipe,
    pipe_cursor,
    pipe_reader,
    pipe_slot,
    pipe_value,
    pipe_wait_result,
    pipe_writer,
)
from tilewright.tle._scans import cumsum
from tilewright.tle.gpu import pipeline

__all__ = [
    "cumsum",
    "gpu",
    "pipe",
    "pipe_cursor",
    "pipe_reader",
    "pipe_slot",
    "pipe_value",
    "pipe_wait_result",
    "pipe_writer",
    "pipeline",
]
