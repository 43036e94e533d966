"""Runs unmodified Triton kernels natively on CPUs, and faster on NVIDIA GPUs.

Triton imports this package while it is itself being imported. So modules that are imported from
here or from `backend` may, at their top level, use only `triton.backends` and `triton.knobs`, and
must not load our library.
"""

# First, so that Triton's search for back ends never meets one of our modules half imported.
import triton  # noqa: F401

from tilewright import _devices, _gpu, _inductor
from tilewright._imports import after_import as _after_import
from tilewright.arrays import wrap
from tilewright.backend.driver import cpu
from tilewright.backend.language import install_extra_cpu as _install_extra_cpu
from tilewright.errors import CompileError, FallbackWarning, KernelError

__version__ = "0.1.0"
__all__ = ["CompileError", "FallbackWarning", "KernelError", "cpu", "wrap"]

_install_extra_cpu()

_gpu.install()
_inductor.install()
_after_import("triton.compiler", _devices.install)
