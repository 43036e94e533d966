"""Runs unmodified Triton kernels natively on CPUs, and faster on NVIDIA GPUs.

Triton imports this package while it is itself being imported. So modules that are imported from
here or from `backend` may, at their top level, use only `triton.backends` and `triton.knobs`, and
must not load our library.
"""

# First, so that Triton's search for back ends never meets one of our modules half imported.
import triton  # noqa: F401

from tilewright import _triton  # noqa: F401
from tilewright.arrays import wrap
from tilewright.backend.driver import cpu
from tilewright.errors import CompileError, FallbackWarning, KernelError, ProfileError

__version__ = "0.1.0"
__all__ = ["CompileError", "FallbackWarning", "KernelError", "ProfileError", "cpu", "wrap"]
