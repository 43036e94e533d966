"""Import vLLM's Triton kernels and their launch code, unmodified, without the rest of vLLM.

Only the Python and JSON files of its wheel (0.35.0) need to be on the path, and neither its
binaries nor its pinned PyTorch. Modules outside REAL become inert stand-ins.
"""

import enum
import importlib.abc
import importlib.machinery
import re
import sys
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

import torch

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


class StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        child = f"{self.__name__}.{name}"
        if name.startswith("__"):
            raise AttributeError(name)
        if REAL.fullmatch(child.removeprefix("vllm.")):
            return importlib.import_module(child)
        return KNOWN[name] if name in KNOWN else MagicMock(name=child)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        if name.partition(".")[0] != "vllm" or REAL.fullmatch(name.removeprefix("vllm.")):
            return None
        found = importlib.machinery.PathFinder.find_spec(name, path)
        spec = importlib.machinery.ModuleSpec(name, self, is_package=True)
        spec.submodule_search_locations = list(found and found.submodule_search_locations or [])
        return spec

    def create_module(self, spec: Any) -> ModuleType:
        return StandIn(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def load(name: str) -> ModuleType:
    """The module `vllm.<name>`."""
    if not any(isinstance(finder, Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())
    return importlib.import_module(f"vllm.{name}")
