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
_NAME = "CPU"  # names the file of tuned configurations, apart from any GPU's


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


def _device_module(cpu: ModuleType) -> ModuleType:
    """`torch.cpu`, and what FlagGems also expects of `torch.cuda`."""

    def properties(device: Any = None) -> SimpleNamespace:
        sizes = {"multi_processor_count": _native.thread_count(), "L2_cache_size": 2**20}
        return SimpleNamespace(name=_NAME, major=0, minor=0, **sizes)

    module = ModuleType(cpu.__name__)
    vars(module).update(
        __getattr__=lambda name: getattr(cpu, name),
        default_generators=(_PhiloxGenerator(),),
        device=lambda device: contextlib.nullcontext(),
        current_device=lambda: 0,
        get_device_name=lambda device=None: _NAME,
        get_device_capability=lambda device=None: (0, 0),
        get_device_properties=properties,
    )
    return module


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
        mock.patch.object(torch, "cpu", _device_module(torch.cpu)),
    ):
        return importlib.import_module("flag_gems")


flag_gems = _import_for_cpu()
