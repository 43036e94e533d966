"""What Tilewright raises."""

from typing import Any

from triton.errors import TritonError


class CompileError(TritonError):
    """A kernel could not be compiled. The message starts with its file and line, if known."""

    __module__ = "tilewright"
    # The data that a pass gave with its error.
    _fields: dict[str, Any] = {}


class KernelError(TritonError, RuntimeError):
    """A compiled kernel could not be loaded, or failed while it ran."""

    __module__ = "tilewright"


class KernelMemoryError(KernelError, MemoryError):
    """There was no memory to load or run a kernel."""


class ProfileError(TritonError):
    """A tuning profile cannot be used. The message names the file and the cause."""

    __module__ = "tilewright"


class FallbackWarning(RuntimeWarning):
    """Optimizing a GPU kernel failed, so stock Triton compiled it."""

    __module__ = "tilewright"
