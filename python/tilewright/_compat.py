"""Everything in Python that depends on Triton's version. It detects features where it can."""

import dataclasses
import functools
import re
import sys
import tempfile
from pathlib import Path
from types import CodeType
from typing import Any

import triton
from triton._C.libtriton import ir, passes
from triton.runtime.cache import get_cache_manager

from tilewright import _native
from tilewright.errors import CompileError

# What a launcher gets before the kernel's own arguments: the grid, the hooks and so on.
LEADING_ARGUMENTS = 9
OLDEST_TRITON, NEWEST_TRITON = (3, 6), (3, 9)


def triton_version() -> tuple[int, ...]:
    return tuple(int(part) for part in triton.__version__.split(".")[:2])


def generic_text(module: Any) -> str:
    """The module in MLIR's generic form, with locations. The module is left as it was.

    Python has no option for that form, but MLIR falls back to it for an invalid module.
    """
    builder = ir.builder(module.context)
    kernel = module.get_function(module.get_entry_func_name())
    kernel.set_attr("sym_visibility", builder.get_string_attr("tilewright.invalid"))
    try:
        text: str = module.str()
    finally:
        kernel.set_attr("sym_visibility", builder.get_string_attr("public"))
    return text.replace('"tilewright.invalid"', '"public"')


def replace_cached(key: str, kernel: str, stage: str, result: Any) -> None:
    """Corrects what a compilation has already stored of a stage, which `asm` will show."""
    cache, name = get_cache_manager(key), f"{kernel[:150]}.{stage}"
    if cache.get_file(name):
        cache.put(result, name)


def has_faulty_ptxas(capability: int) -> bool:
    """Triton brings a sound one from 3.9 on, but a user may choose another."""
    from triton.backends.nvidia.compiler import get_ptxas

    return tuple(map(int, get_ptxas(capability).version.split("."))) < (13, 3)


def has_hopper_pipes() -> bool:
    """Pipes become TTGIR that we spell ourselves, and a later Triton may spell it differently."""
    return triton_version() <= NEWEST_TRITON


def parse_module(text: bytes, context: Any, name: str = "module.mlir") -> Any:
    """A live module from its text, which Triton reads only from a file. Errors show `name`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(text)
        module = ir.parse_mlir_module(str(path), context)
    module.context = context
    return module


def _new_context() -> Any:
    context = ir.context()
    ir.load_dialects(context)
    return context


def run_front_end(source: Any, backend: Any, options: Any) -> Any:
    """The module that `triton.compile` would start from, without its cache."""
    helpers = backend.get_codegen_implementation(options), backend.get_module_map()
    return source.make_ir(backend.target, options, *helpers, _new_context())


def generic_form(text: str) -> str:
    """Of TTIR or TTGIR in this Triton's own syntax."""
    return generic_text(parse_module(text.encode(), _new_context()))


def without_locations(ttir: str) -> str:
    """In this Triton's own syntax."""
    return str(parse_module(ttir.encode(errors="surrogateescape"), _new_context()).str_nodebug())


def code_of(source: Any) -> CodeType | None:
    """The Python code that a compiled kernel's `src` stands for. A file of IR has none."""
    return getattr(getattr(getattr(source, "fn", None), "fn", None), "__code__", None)


def _run_passes(module: Any, name: str, *adders: Any) -> Any:
    manager = ir.pass_manager(module.context)
    manager.enable_debug()
    for add in adders:
        add(manager)
    manager.run(module, name)
    return module


def _lower_descriptors(module: Any, name: str, *later_passes: Any, checks: bool = False) -> Any:
    # Triton's rewrite cannot pass a descriptor along a branch, as early returns make it do.
    text = module.str()
    if "!tt.tensordesc" in text and (checks or " cf." in text):
        structured = _native.translate("structured-ttir", generic_text(module), checks=checks)
        module = parse_module(structured.output, module.context)
    rewrite = passes.ttir.add_rewrite_tensor_descriptor_to_pointer
    return _run_passes(module, name, rewrite, passes.common.add_canonicalizer, *later_passes)


@_native.default_float_mode()
def run_ttir_passes(module: Any, checks_descriptors: bool = False) -> Any:
    """Triton's clean-up of its front end's output. Block pointers are left for us to lower."""
    common, ttir = passes.common, passes.ttir
    clean_up = ttir.add_combine, common.add_cse, common.add_symbol_dce, ttir.add_loop_unroll
    _run_passes(module, "inline", common.add_inliner)
    return _lower_descriptors(module, "make_ttir", *clean_up, checks=checks_descriptors)


def without_descriptors(ttir: str, name: str) -> str:
    """TTIR from a GPU's dump, after Triton's own rewrite of tensor descriptors into pointers."""
    text = _native.translate("plain-text", ttir).output
    if b"!tt.tensordesc" not in text:
        return text.decode(errors="surrogateescape")
    try:
        module = parse_module(text, _new_context(), Path(name).name)
        return generic_text(_lower_descriptors(module, "without_descriptors"))
    except RuntimeError as error:  # Triton has printed the place
        raise CompileError(f"{name}: {error}") from None


@functools.cache
def gpu_option_names() -> frozenset[str]:
    """The launch options of every back end that this Triton has."""
    return frozenset(
        field.name
        for backend in triton.backends.backends.values()
        for name, value in vars(sys.modules[backend.compiler.__module__]).items()
        if name.endswith("Options") and dataclasses.is_dataclass(value)
        for field in dataclasses.fields(value)
    )


def descriptor_width(type_name: str, parameter_types: list[str]) -> int:
    """How many of the parameters, from the first, stand for one `tensordesc<fp16[64, 32]>`."""
    rank = len(re.split(r"[\[\]]", type_name)[1].split(","))
    flags = 1 + 2 * rank
    has_tf32_flag = parameter_types[flags + 1] == "i1"
    return flags + 1 + has_tf32_flag + 2 * rank


def descriptor_fields(descriptor: Any, width: int) -> list[Any]:
    """The values of those parameters."""
    layout = [*descriptor.shape, *descriptor.strides]
    flags = [descriptor.padding == "nan", getattr(descriptor, "round_f32_to_tf32", False)]
    return [descriptor.base, *layout, *flags[: width - 1 - 2 * len(layout)], *layout]
