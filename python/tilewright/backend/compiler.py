"""The compile stages: `ttir` by Triton's passes, then `llir` and the object file `o` by ours."""

import dataclasses
import functools
import hashlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from triton import knobs
from triton.backends.compiler import BaseBackend, GPUTarget

from tilewright import _compat, _native
from tilewright.backend.language import convert_fp8e4b15, module_map
from tilewright.errors import CompileError


def _ignored(default: Any) -> Any:
    """An option that is accepted for a GPU's sake, and is no part of a kernel's cache key."""
    return dataclasses.field(default=default, compare=False)


@dataclasses.dataclass(frozen=True)
class CpuOptions:
    debug: bool = False
    sanitize_overflow: bool = True
    enable_fp_fusion: bool = True
    ir_override: str | None = None

    # Read by Triton's front end.
    backend_name: str = "cpu"
    arch: str = ""
    num_warps: int = 4
    supported_fp8_dtypes: tuple[str, ...] = ("fp8e4b15", "fp8e4b8", "fp8e4nv", "fp8e5", "fp8e5b16")
    deprecated_fp8_dot_operand_dtypes: tuple[str, ...] = ()
    # Every precision means full fp32.
    default_dot_input_precision: str = "ieee"
    allowed_dot_input_precisions: tuple[str, ...] = ("ieee", "tf32", "tf32x3", "bf16x3", "bf16x6")
    max_num_imprecise_acc_default: int = 0
    instrumentation_mode: str = ""

    num_ctas: int = _ignored(1)
    num_stages: int = _ignored(3)
    warp_size: int = _ignored(32)
    maxnreg: int | None = _ignored(None)
    extern_libs: Any = _ignored(None)
    launch_cooperative_grid: bool = _ignored(False)
    launch_pdl: bool = _ignored(False)
    ptx_version: int | None = _ignored(None)
    ptx_options: str | None = _ignored(None)
    enable_reflect_ftz: bool = _ignored(True)
    fpsan_homomorphic_casts: bool = _ignored(False)
    waves_per_eu: int = _ignored(0)
    matrix_instr_nonkdim: int = _ignored(0)
    kpack: int = _ignored(1)
    allow_flush_denorm: bool = _ignored(False)
    schedule_hint: str = _ignored("none")

    def __post_init__(self) -> None:
        if self.num_warps <= 0 or self.num_warps & (self.num_warps - 1):
            raise AssertionError("num_warps must be a power of 2")  # as Triton's back ends do

    def hash(self) -> str:
        values = [getattr(self, field.name) for field in dataclasses.fields(self) if field.compare]
        return hashlib.sha256(repr(values).encode()).hexdigest()


@functools.cache
def host_target() -> tuple[str, str]:
    """The level that kernels are compiled for, and the processor that they are tuned for."""
    level, processor = _native.translate("cpu-target", "").output.decode().split()
    return level, processor


# Autotuners ask for one kernel under many options, so these two are keyed by the IR.
@functools.lru_cache(maxsize=128)
def _to_llvm(ttir: str, **options: str | int) -> str:
    return _native.translate("cpu-llvm", ttir, **options).output.decode()


@functools.lru_cache(maxsize=128)
def _to_object(llir: str) -> bytes:
    return _native.translate("cpu-object", llir).output


def _make_ttir(module: Any, metadata: dict[str, Any]) -> Any:
    _compat.run_ttir_passes(module)
    return module


def _make_llir(module: Any, metadata: dict[str, Any], options: CpuOptions) -> str:
    name = module.get_entry_func_name()
    metadata.update(
        name=name,
        shared=0,
        parameter_types=module.get_function_signature(module.get_function(name)),
    )
    try:
        return _to_llvm(
            _compat.generic_text(module),
            cpu=options.arch,
            fp_fusion=options.enable_fp_fusion,
            line_tables=not knobs.compilation.disable_line_info,
            dump=os.environ.get("MLIR_ENABLE_DUMP") in ("1", name),
        )
    except CompileError as error:
        raise CompileError(f"{error}\nwhile compiling `{name}` for the CPU") from None


class CpuBackend(BaseBackend):
    binary_ext = "o"

    @staticmethod
    def supports_target(target: GPUTarget) -> bool:
        return bool(target.backend == "cpu")

    def hash(self) -> str:
        return "-".join([_native.fingerprint(), *host_target()])

    def parse_options(self, options: dict[str, Any]) -> CpuOptions:
        given: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in options.items()
            if key in CpuOptions.__dataclass_fields__ and value is not None
        }
        given.setdefault("enable_fp_fusion", knobs.language.default_fp_fusion)
        # Inductor makes up its own target, so `self.target` says nothing about the processor.
        given["arch"] = host_target()[0]
        return CpuOptions(**given)

    def add_stages(self, stages: dict[str, Any], options: CpuOptions, language: Any) -> None:
        if language.name != "TRITON":
            raise CompileError(f"{language.name.title()} kernels do not run on the CPU")
        stages["ttir"] = _make_ttir
        stages["llir"] = functools.partial(_make_llir, options=options)
        stages["o"] = lambda llir, metadata: _to_object(llir)

    def load_dialects(self, context: Any) -> None:
        """Triton's own are all that the `ttir` stage needs."""

    def get_module_map(self) -> dict[str, ModuleType]:
        return module_map()

    def get_codegen_implementation(self, options: CpuOptions) -> dict[str, Callable[..., Any]]:
        return {
            "min_dot_size": lambda lhs, rhs: (1, 1, 1),
            "convert_custom_types": convert_fp8e4b15,
        }

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        return ()
