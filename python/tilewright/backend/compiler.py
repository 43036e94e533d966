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
from tilewright.backend import checks
from tilewright.errors import CompileError

# The levels of each machine, from the lowest. A kernel can be compiled for any of them.
LEVELS_OF = {
    "x86_64": ("baseline", "avx2", "avx512", "avx512bf16"),
    "aarch64": ("neon", "neondot", "neonbf16"),
}
ALL_LEVELS = tuple(level for levels in LEVELS_OF.values() for level in levels)
# The values of TILEWRIGHT_CPU here.
LEVELS = LEVELS_OF.get(os.uname().machine, ())


@dataclasses.dataclass(frozen=True)
class CpuOptions:
    debug: bool = False
    sanitize_overflow: bool = True
    enable_fp_fusion: bool = True
    ir_override: str | None = None
    tilewright_checks: int = 0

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

    # Triton reads these too, but they mean nothing here. They keep their defaults, so that kernels
    # which differ only in them share a cache entry.
    num_ctas: int = dataclasses.field(default=1, init=False)
    num_stages: int = dataclasses.field(default=3, init=False)
    warp_size: int = dataclasses.field(default=32, init=False)

    def __post_init__(self) -> None:
        if self.num_warps <= 0 or self.num_warps & (self.num_warps - 1):
            raise AssertionError("num_warps must be a power of 2")  # as Triton's back ends do
        # Triton refuses any launch keyword that is missing from this dictionary.
        for name in _compat.gpu_option_names():
            vars(self).setdefault(name, getattr(self, name, None))

    def hash(self) -> str:
        return hashlib.sha256(repr(self).encode()).hexdigest()


@functools.cache
def host_target() -> tuple[str, str]:
    """The level that kernels are compiled for, and the processor that they are tuned for."""
    level, processor = _native.translate("cpu-target", "").output.decode().split()
    return level, processor


@functools.lru_cache(maxsize=256)
def _translate(pipeline: str, source: str, **options: str | int) -> bytes:
    """Keyed by the IR, because an autotuner asks for one kernel under many launch options."""
    return _native.translate(pipeline, source, **options).output


def _make_llir(module: Any, metadata: dict[str, Any], options: CpuOptions) -> str:
    name = module.get_entry_func_name()
    text = _compat.generic_text(module)
    metadata.update(
        name=name,
        source_file=checks.source_file(text),
        shared=1,  # none is used, but host code divides by it to size a persistent grid
        parameter_types=module.get_function_signature(module.get_function(name)),
    )
    try:
        return _translate(
            "cpu-llvm",
            text,
            cpu=options.arch,
            checks=options.tilewright_checks,
            fp_fusion=options.enable_fp_fusion,
            line_tables=not knobs.compilation.disable_line_info,
            dump=os.environ.get("MLIR_ENABLE_DUMP") in ("1", name),
        ).decode()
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
        meaningful = {field.name for field in dataclasses.fields(CpuOptions) if field.init}
        given: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in options.items()
            if key in meaningful and value is not None
        }
        given.setdefault("enable_fp_fusion", knobs.language.default_fp_fusion)
        given.setdefault("tilewright_checks", checks.selected())
        # Inductor makes up its own target, so `self.target` says nothing about the processor.
        given["arch"] = host_target()[0]
        return CpuOptions(**given)

    def add_stages(self, stages: dict[str, Any], options: CpuOptions, language: Any) -> None:
        if language.name != "TRITON":
            raise CompileError(f"{language.name.title()} kernels do not run on the CPU")
        checks_alignment = bool(options.tilewright_checks & checks.NAMES["alignment"])
        stages["ttir"] = lambda module, metadata: _compat.run_ttir_passes(module, checks_alignment)
        stages["llir"] = functools.partial(_make_llir, options=options)
        stages["o"] = lambda llir, metadata: _translate("cpu-object", llir)

    def load_dialects(self, context: Any) -> None:
        """Triton's own are all that the `ttir` stage needs."""

    # These two import late, because Triton loads this module before `triton.language`.

    def get_module_map(self) -> dict[str, ModuleType]:
        from tilewright import libdevice

        return {"triton.language.extra.libdevice": libdevice}

    def get_codegen_implementation(self, options: CpuOptions) -> dict[str, Callable[..., Any]]:
        from tilewright.backend.fp8e4b15 import convert

        return {"min_dot_size": lambda lhs, rhs: (1, 1, 1), "convert_custom_types": convert}

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        return ()
