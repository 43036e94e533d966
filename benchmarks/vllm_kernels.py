"""Import vLLM's Triton kernels and their launch code, unmodified, without the rest of vLLM.

Only the Python and JSON files of its wheel (0.35.0) need to be on the path, and neither its
binaries nor its pinned PyTorch. Modules outside REAL become inert stand-ins.
"""

import enum
import re
from types import ModuleType
from typing import Any

import torch

from stand_ins import StandIns

REAL = re.compile(
    r"envs|triton_utils(?!\.importing).*|utils\.math_utils|v1\.attention\.ops\.triton_\w+"
    r"|model_executor\.(warmup\.jit_warmup\w*|layers\.(mamba\.ops\.\w+|fused_moe\.fused_moe"
    r"|quantization\.(awq_triton|utils\.(fp8|int8)_utils|compressed_tensors\.triton_scaled_mm)))"
)


class Hopper:
    """vLLM's `current_platform`, so that its launch code chooses what it would on an H100."""

    def __getattr__(self, name: str) -> Any:
        return lambda *_, **__: name in ("is_cuda", "is_cuda_alike")

    def fp8_dtype(self) -> torch.dtype:
        return torch.float8_e4m3fn

    def has_device_capability(self, least: int) -> bool:
        return least <= 90

    def is_device_capability(self, capability: int) -> bool:
        return capability == 90

    is_device_capability_family = is_device_capability


CACHE_FORMATS = "NONE FP8_PER_TENSOR INT8_PER_TOKEN_HEAD FP8_PER_TOKEN_HEAD INT4_PER_TOKEN_HEAD"
KNOWN: dict[str, Any] = {
    "current_platform": Hopper(),
    "HAS_TRITON": True,
    "KVQuantMode": enum.IntEnum("KVQuantMode", CACHE_FORMATS, start=0),
    "NULL_BLOCK_ID": 0,
    "get_device_name_as_file_name": lambda: "NVIDIA_H100_80GB_HBM3",
    "get_max_shared_memory_bytes": lambda: 232448,
    "resolve_moe_use_td": lambda: False,
}

VLLM = StandIns({"vllm"}, lambda name: REAL.fullmatch(name.removeprefix("vllm.")), KNOWN)


def load(name: str) -> ModuleType:
    """The module `vllm.<name>`."""
    return VLLM.load(f"vllm.{name}")
