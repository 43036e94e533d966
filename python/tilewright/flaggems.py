"""Makes FlagGems accept the CPU: `from tilewright.flaggems import flag_gems`.

FlagGems' portable operators are those of its `nvidia` vendor. This module imports it as that
vendor, with `cpu` for a device and a stand-in for `torch.cuda`. No kernel is changed.
"""

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest import mock

import torch

from tilewright import _native

__all__ = ["flag_gems"]


class _PhiloxGenerator:
    """The state of a GPU's generator: a seed and an offset.

    FlagGems reads it once for each random operator. Drawing a new seed from PyTorch's CPU generator
    each time puts those operators under `torch.manual_seed`.
    """

    def get_state(self) -> torch.Tensor:
        seed = torch.empty((), dtype=torch.int64).random_()
        return torch.tensor([seed.item(), 0]).view(torch.uint8)

    def set_state(self, state: torch.Tensor) -> None:
        """The next seed is fresh, so the offset need not advance."""


class _Device(ModuleType):
    """`torch.cpu`, and what FlagGems also expects of `torch.cuda`."""

    _cpu = torch.cpu
    default_generators = (_PhiloxGenerator(),)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cpu, name)

    def device(self, device: Any) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def current_device(self) -> int:
        return 0

    def get_device_name(self, device: Any = None) -> str:
        return "CPU"  # names the file of tuned configurations, apart from any GPU's

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return 0, 0

    def get_device_properties(self, device: Any = None) -> SimpleNamespace:
        return SimpleNamespace(
            name=self.get_device_name(),
            major=0,
            minor=0,
            multi_processor_count=_native.thread_count(),
            L2_cache_size=2**20,
        )


def _import_for_cpu() -> ModuleType:
    if "flag_gems" in sys.modules:
        raise ImportError(
            "import tilewright.flaggems before flag_gems, which picks its device once"
        )
    spec = importlib.util.find_spec("flag_gems")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("FlagGems is not installed", name="flag_gems")

    # FlagGems finds its vendors as top-level modules in this folder.
    sys.path.append(str(Path(spec.origin).parent / "runtime" / "backend"))
    vendor = importlib.import_module("_nvidia")
    vendor.vendor_info.device_name = "cpu"
    vendor.vendor_info.triton_extra_name = "cuda"
    del vendor.ARCH_MAP
    with (
        mock.patch.dict(os.environ, GEMS_VENDOR="nvidia"),
        mock.patch.object(torch, "cpu", _Device("torch.cpu")),
    ):
        return importlib.import_module("flag_gems")


flag_gems = _import_for_cpu()
