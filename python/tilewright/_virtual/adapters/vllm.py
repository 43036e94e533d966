"""vLLM finds its device through NVML, and asks its compiled code what that can do."""

import sys
from typing import Any

from tilewright import _gpu, _virtual

_UNSUPPORTED = (
    "cutlass_scaled_mm_supports_block_fp8",
    "cutlass_scaled_mm_supports_fp8",
    "cutlass_scaled_mm_supports_fp4",
    "cutlass_group_gemm_supported",
)


def adapt() -> None:
    """Once `vllm.platforms` is imported."""
    torch: Any = sys.modules["torch"]
    platforms: Any = sys.modules["vllm.platforms"]
    platforms.builtin_platform_plugins["cuda"] = lambda: "vllm.platforms.cuda.CudaPlatform"
    for name in _UNSUPPORTED:
        setattr(torch.ops._C, name, lambda *_: False)
    shared = _gpu.architecture(_virtual.capability())["shared_bytes"]
    torch.ops._C_cuda_utils.get_max_shared_memory_per_block_device_attribute = lambda *_: shared

    # Its tests clean up with these, which older releases of PyTorch lack.
    import torch._dynamo.convert_frame as frames

    vars(frames).setdefault("clear_compile_context_weakrefs", lambda *_: None)
    torch._C._host_emptyCache = torch.accelerator.empty_host_cache = lambda: None
