"""Where a kernel stands in its file, as errors name it."""

import inspect


def line_of(kernel, text):
    """The file and the first line where `kernel` has `text`."""
    lines, first = inspect.getsourcelines(kernel.fn)
    index = next(i for i, line in enumerate(lines) if text in line)
    return f"{inspect.getsourcefile(kernel.fn)}:{first + index}"
