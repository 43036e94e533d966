"""Where the repository is, and where a kernel stands in its file, as errors name it."""

import inspect
from pathlib import Path

ROOT = Path(__file__).parents[2]


def line_of(kernel, text):
    """The file and the first line where `kernel` has `text`."""
    lines, first = inspect.getsourcelines(kernel.fn)
    index = next(i for i, line in enumerate(lines) if text in line)
    return f"{inspect.getsourcefile(kernel.fn)}:{first + index}"
