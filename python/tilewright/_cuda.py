"""Launches plain GPU kernels through CUDA's driver, with no Python in between."""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

from tilewright import _dispatch

# The last two came with CUDA 12.3.
FUNCTIONS = (
    "cuLaunchKernelEx",
    "cuPointerGetAttribute",
    "cuStreamGetCaptureInfo_v3",
    "cuStreamUpdateCaptureDependencies_v2",
)
_CODES = {"constexpr": "x", "i32": "i", "i64": "q", "u1": "?", "i1": "?", "fp32": "f", "fp64": "d"}
_LEFT_TO_TRITON = (
    "global_scratch_size",
    "profile_scratch_size",
    "launch_cooperative_grid",
    "launch_pdl",
    "instrumentation_mode",
)
# Above this, Triton asks for more than the usual shared memory at each launch.
_MOST_SHARED_BYTES = 228 << 10


@functools.cache
def _addresses() -> bytes:
    """Empty if the driver is too old."""
    library = ctypes.CDLL("libcuda.so.1")
    if not all(hasattr(library, name) for name in FUNCTIONS):
        return b""
    return b"".join(bytes(getattr(library, name)) for name in FUNCTIONS)


def _code(kind: Any) -> str | None:
    if not isinstance(kind, str):
        return None
    return "P" if kind.startswith("*") else _CODES.get(kind)


def _is_tritons(launcher: Any) -> bool:
    call = type(launcher).__call__
    return getattr(call, "__module__", None) == "triton.backends.nvidia.driver"


def quickened(kernel: Any) -> Callable[..., None]:
    """The `run` of a loaded kernel, or one that does the same in less time."""
    stock: Callable[..., None] = kernel.run
    metadata = kernel.metadata
    codes = [_code(kind) for kind in kernel.src.signature.values()]
    if (
        not _is_tritons(stock)
        or None in codes
        or metadata.num_ctas != 1
        or metadata.shared > _MOST_SHARED_BYTES
        or any(getattr(metadata, name, None) for name in _LEFT_TO_TRITON)
    ):
        return stock
    waits = getattr(metadata, "tilewright_waits", False)
    letters = "".join(map(str, codes))
    threads = 32 * metadata.num_warps
    return _dispatch.bind_cuda(stock, letters, threads, metadata.shared, waits, _addresses())
