"""Takes the place of Triton's NVIDIA back end: its target is a GPU, and its code the CPU's."""

import copy
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any

from triton.backends.compiler import GPUTarget

from tilewright import _compat, _gpu, _virtual
from tilewright.backend import driver, launcher
from tilewright.backend.compiler import CpuBackend, CpuOptions
from tilewright.errors import CompileError, KernelError

_MOST_PROGRAMS_ALONG_Y_OR_Z = 65535


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


class VirtualBackend(CpuBackend):
    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return bool(target.backend == "cuda")

    def hash(self) -> str:
        return f"{super().hash()}-sm{self.target.arch}"

    def parse_options(self, options: dict[str, Any]) -> CpuOptions:
        """Triton's front end then refuses the types that it would for this GPU."""
        types = ("fp8e4b15", *["fp8e4nv"] * (self.target.arch >= 89), "fp8e5")
        given: dict[str, Any] = {"supported_fp8_dtypes": types, "backend_name": "cuda"}
        return dataclasses.replace(super().parse_options(options), **given)

    def add_stages(self, stages: dict[str, Any], options: CpuOptions, language: Any) -> None:
        if language.name != "TRITON":
            reason = f"{language.name.title()} kernels need a real GPU"
            _virtual.note("refused", f"a {language.name.title()} kernel", reason)
            raise _virtual.NeedsGpu(reason)
        super().add_stages(stages, options, language)
        stages["llir"] = functools.partial(_noting_refusal, stages["llir"])

    def get_codegen_implementation(self, options: CpuOptions) -> dict[str, Callable[..., Any]]:
        from triton.backends.nvidia.compiler import min_dot_size

        limits = {"min_dot_size": min_dot_size(self.target)}
        return super().get_codegen_implementation(options) | limits


def _noting_refusal(stage: Any, module: Any, metadata: dict[str, Any]) -> Any:
    try:
        return stage(module, metadata)
    except CompileError as error:
        _virtual.note("refused", metadata["name"], _first_line(error))
        raise


def tensors_behind(values: Any) -> Iterator[Any]:
    """Also those in tuples, in descriptors and in `triton.reinterpret`."""
    tensor = getattr(sys.modules.get("torch"), "Tensor", ())
    for value in values:
        if isinstance(value, tensor):
            yield value
        elif isinstance(value, tuple):
            yield from tensors_behind(value)
        elif isinstance(base := getattr(value, "base", None), tensor):
            yield base


def _as_launched(value: Any) -> Any:
    """A launch takes the addresses of this moment, whatever becomes of its tensors. Needs torch
    functions disabled, so that a tensor says that it is on the CPU."""
    import torch

    if isinstance(value, tuple):
        return tuple(map(_as_launched, value))
    if isinstance(value, torch.Tensor):
        return value.detach()
    if isinstance(base := getattr(value, "base", None), torch.Tensor):
        value = copy.copy(value)
        value.base, value.device = base.detach(), base.device
    return value


def _make_launcher(source: Any, metadata: Any) -> Callable[..., None]:
    import torch

    from tilewright._virtual import graphs, places

    native = launcher.make_launcher(source, metadata)
    takes_pointer = [kind != "constexpr" for kind in source.signature.values()]

    def run(*given: Any) -> None:
        try:
            with torch._C.DisableTorchFunction():
                native(*given)
        except KernelError as error:
            _virtual.note("faulty", source.name, _first_line(error))
            raise

    def launch(*given: Any) -> None:
        arguments = given[_compat.LEADING_ARGUMENTS :]
        for position, (argument, is_used) in enumerate(zip(arguments, takes_pointer, strict=False)):
            for tensor in tensors_behind([argument] * is_used):
                if places.place_of(tensor) is places.Place.HOST and tensor.data_ptr():
                    raise ValueError(
                        f"Pointer argument (at {position}) cannot be accessed from Triton"
                        " (cpu tensor?)"
                    )
        if max(given[1:3]) > _MOST_PROGRAMS_ALONG_Y_OR_Z:
            raise RuntimeError(f"Triton Error [CUDA]: invalid argument: a grid of {given[:3]}")
        for event in ("run", "checked")[: 1 + bool(metadata.tilewright_checks)]:
            _virtual.note(event, source.name)
        with torch._C.DisableTorchFunction():
            given = *given[: _compat.LEADING_ARGUMENTS], *_as_launched(arguments)
        graphs.launch(functools.partial(run, *given), list(tensors_behind(arguments)))

    return launch


class _Utils(driver.Utils):
    def get_device_properties(self, device: Any = None) -> dict[str, int]:
        return super().get_device_properties(device) | {
            "multiprocessor_count": _virtual.MULTIPROCESSORS,
            "max_shared_mem": _gpu.architecture(_virtual.capability())["shared_bytes"],
            **{"sm_clock_rate": 1_000_000, "mem_clock_rate": 1_000_000, "mem_bus_width": 1024},
        }


class VirtualDriver(driver.CpuDriver):
    utils = _Utils()
    launcher_cls = staticmethod(_make_launcher)

    @classmethod
    def is_active(cls) -> bool:
        return True

    def get_current_target(self) -> GPUTarget:
        return GPUTarget("cuda", _virtual.capability(), 32)

    def get_current_device(self) -> Any:
        return 0

    def get_device_capability(self, device: Any = None) -> tuple[int, int]:
        return divmod(_virtual.capability(), 10)

    def get_active_torch_device(self) -> Any:
        import torch

        return torch.device("cuda", 0)

    def get_device_interface(self) -> Any:
        import torch

        return torch.cuda
