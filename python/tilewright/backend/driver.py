"""The CPU as a Triton device."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.driver import DriverBase

from tilewright import _drivers, _native
from tilewright.backend import checks, compiler, launcher, timing

_NO_LIMIT = 2**31 - 1
# Host code divides by this to size a persistent grid, so it is not 0.
_REGISTERS = 32
_C_TYPES = {
    **{"i1": "int8_t", "u1": "uint8_t", "f32": "float", "fp32": "float", "fp64": "double"},
    **{"fp16": "uint16_t", "bf16": "uint16_t"},
    **{f"i{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
}


def active_gpu_backends() -> list[str]:
    """The names of Triton's other back ends that have a device here."""
    drivers = {name: backend.driver for name, backend in triton.backends.backends.items()}
    return [name for name, each in drivers.items() if each is not CpuDriver and each.is_active()]


class Utils:
    def get_device_properties(self, device: Any = None) -> dict[str, int]:
        return {
            "multiprocessor_count": _native.thread_count(),
            "max_shared_mem": _NO_LIMIT,
            "max_num_regs": 65536,
            "warpSize": 32,
        }

    def load_binary(self, name: str, binary: bytes, shared: int, device: Any) -> tuple[Any, ...]:
        """The module, the function, registers, spills and the most threads of a program."""
        kernel = launcher.load(binary)
        return kernel, kernel, _REGISTERS, 0, _NO_LIMIT

    def unload_module(self, module: Any) -> None:
        """A kernel is unloaded when the last reference to its handle goes."""


class CpuDriver(DriverBase):
    utils = Utils()
    launcher_cls = staticmethod(launcher.make_launcher)

    @classmethod
    def is_active(cls) -> bool:
        return os.environ.get("TRITON_DEFAULT_BACKEND") == "cpu" or not active_gpu_backends()

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cpu", compiler.host_target()[0], 32)

    def get_current_device(self) -> str:
        # Triton keys its kernels in memory by this alone, and 0 is the first GPU.
        selected = checks.selected()
        return f"cpu:{selected}" if selected else "cpu"

    def set_current_device(self, device: Any) -> None:
        """There is only one."""

    def get_current_stream(self, device: Any = None) -> int:
        return 0

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cpu")

    def map_python_to_cpp_type(self, ty: str) -> str:
        return "void*" if ty.startswith("*") else _C_TYPES[ty]

    def get_benchmarker(self) -> timing.Benchmarker:
        return timing.Benchmarker()

    def get_device_interface(self) -> Any:
        return timing

    def get_empty_cache_for_benchmark(self) -> None:
        """Nothing: see `clear_cache`."""

    def clear_cache(self, cache: None) -> None:
        """Timings are taken warm. Evicting every core's caches would outlast most kernels."""


@contextlib.contextmanager
def cpu() -> Iterator[None]:
    """Runs kernels on the CPU even if there is a GPU. Like Triton's driver, it is process-wide."""
    with _drivers.in_process(CpuDriver()):
        yield
