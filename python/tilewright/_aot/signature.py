"""Signatures as Triton's own `compile.py` takes them, such as "*fp32:16, i32:1, 1024"."""

import ast
import contextlib
from typing import Any, NamedTuple

import triton.language as tl

from tilewright.errors import CompileError

# Each scalar's type in C, and for "cpu-archive".
_SCALARS = {
    **{f"i{bits}": (f"int{bits}_t", f"i{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": (f"uint{bits}_t", f"i{bits}") for bits in (8, 16, 32, 64)},
    **{"i1": ("bool", "i1"), "u1": ("bool", "i1")},
    **{"fp16": ("float", "f16"), "bf16": ("float", "bf16")},
    **{"fp32": ("float", "f32"), "fp64": ("double", "f64")},
}
# Elements that C has no type for.
_OPAQUE = {"fp16", "bf16", "fp8e4nv", "fp8e4b8", "fp8e4b15", "fp8e5", "fp8e5b16"}


class Parameter(NamedTuple):
    name: str
    type: str = ""  # empty if the signature gives a value
    hint: str = ""
    value: Any = None

    @property
    def is_passed(self) -> bool:
        """Whether the C function takes it."""
        return bool(self.type)

    @property
    def is_constant(self) -> bool:
        return not self.type or self.hint == "1"

    @property
    def machine_type(self) -> str:
        return "ptr" if self.type.startswith("*") else _SCALARS[self.type][1]

    @property
    def c_type(self) -> str:
        if not self.type.startswith("*"):
            return _SCALARS[self.type][0]
        const = "const " if self.type.startswith("*k") else ""
        element = _element(self.type)
        return f"{const}{'void' if element in _OPAQUE else _SCALARS[element][0]} *"

    def __str__(self) -> str:
        return f"{self.type}:{self.hint}".rstrip(":") if self.type else repr(self.value)


def _element(pointer: str) -> str:
    return pointer.removeprefix("*").removeprefix("k")


def _parse_entry(entry: str, declared: Any) -> Parameter:
    for read in (int, float, ast.literal_eval):
        with contextlib.suppress(ValueError, SyntaxError):
            return Parameter(declared.name, value=read(entry))
    if entry.startswith("tl.") and isinstance(dtype := getattr(tl, entry[3:], None), tl.dtype):
        return Parameter(declared.name, value=dtype)

    type_name, _, hint = (part.strip() for part in entry.partition(":"))
    is_known_pointer = type_name.startswith("*") and _element(type_name) in {*_SCALARS, *_OPAQUE}
    if declared.is_constexpr:
        problem = "it is a tl.constexpr, and needs a value such as 1024, True, 'relu' or tl.float16"
    elif not is_known_pointer and type_name not in _SCALARS:
        problem = f"use a value, one of {', '.join(_SCALARS)}, or a pointer such as *fp32"
    elif hint not in ("", "1", "16"):
        problem = "a hint is 1 or 16"
    elif hint and type_name[0] not in ("iu" if hint == "1" else "iu*"):
        problem = f"the hint {hint} does not suit this type"
    else:
        return Parameter(declared.name, type_name, hint, 1 if hint == "1" else None)
    raise CompileError(f"the signature gives {entry!r} for `{declared.name}`: {problem}")


def parse(text: str, kernel: Any) -> list[Parameter]:
    entries = [entry.strip() for entry in text.split(",")] if text.strip() else []
    if len(entries) != len(kernel.params):
        raise CompileError(
            f"the signature has {len(entries)} entries, but `{kernel.__name__}` takes "
            f"{len(kernel.params)}: {', '.join(kernel.arg_names)}"
        )
    return list(map(_parse_entry, entries, kernel.params))
