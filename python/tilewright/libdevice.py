"""`libdevice` on the CPU.

The compiler implements NVIDIA's symbols, so these are Triton's own CUDA bindings: a kernel sees the
same functions, with the same types, on both targets.
"""

from typing import Any

from triton.language import core
from triton.language.extra.cuda.libdevice import *  # noqa: F403


@core.extern
def fast_tanhf(arg0: Any, _semantic: Any = None) -> Any:
    """The one function that Triton declares and binds only for AMD."""
    signatures = {(core.float32,): ("__nv_fast_tanhf", core.float32)}
    return core.extern_elementwise("", "", [arg0], signatures, is_pure=True, _semantic=_semantic)
