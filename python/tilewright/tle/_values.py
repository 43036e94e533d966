"""How our values live in Triton's front end, and how our operations get through it."""

import dataclasses
import hashlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import triton.language as tl
from triton.language import core

from tilewright import _compat, _gpu
from tilewright.backend.compiler import CpuOptions

Function = TypeVar("Function", bound=Callable[..., Any])
builtin: Callable[[Function], Function] = core.builtin


def plain(value: Any) -> Any:
    """`value` without Triton's wrappers around constants and tuples."""
    if isinstance(value, tl.constexpr):
        value = value.value
    if isinstance(value, (list, tuple, core.tuple)):
        return tuple(plain(member) for member in value)
    return value


@dataclasses.dataclass(frozen=True, repr=False)
class ValueType(core.base_type):
    """A class of `Value`, what it knows at compile time, and the types of its run-time parts."""

    kind: type["Value"]
    static: Any
    parts: tuple[Any, ...]

    def __repr__(self) -> str:
        return f"{self.kind.__name__}<{self.static}>"

    def mangle(self) -> str:
        if isinstance(self.static, int):
            return f"{self.kind.__name__}_{self.static}"
        identity = repr((self.static, [part.mangle() for part in self.parts]))
        return f"{self.kind.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"

    def _flatten_ir_types(self, builder: Any, out: list[Any]) -> None:
        for part in self.parts:
            part._flatten_ir_types(builder, out)

    def _unflatten_ir(self, handles: list[Any], cursor: int) -> tuple["Value", int]:
        parts = []
        for part in self.parts:
            value, cursor = part._unflatten_ir(handles, cursor)
            parts.append(value)
        return self.kind(self.static, *parts), cursor


class Value(core.base_value):
    def __init__(self, static: Any, *parts: Any) -> None:
        self._static, self._parts = static, parts

    @property
    def type(self) -> ValueType:
        return ValueType(type(self), self._static, tuple(part.type for part in self._parts))

    def _flatten_ir(self, handles: list[Any]) -> None:
        for part in self._parts:
            part._flatten_ir(handles)

    def _set_name(self, builder: Any, name: str) -> None:
        """Newer Tritons ask, to label the IR."""

    def __repr__(self) -> str:
        return repr(self.type)


def part(index: int) -> Any:
    """A property of a `Value` that gives one of its parts."""
    return property(lambda value: value._parts[index])


def _check_target(options: Any) -> None:
    """A marker that reaches a back end which does not know it would end the process."""
    if isinstance(options, CpuOptions):
        return
    if options.backend_name != "cuda" or options.arch != "sm90":
        raise ValueError(f"tilewright.tle runs on Hopper (sm90) and the CPU, not on {options.arch}")
    if not _gpu.is_enabled():
        raise ValueError("tilewright.tle needs Tilewright's GPU passes, but TILEWRIGHT_GPU is 0")
    if not _compat.has_hopper_pipes():
        raise ValueError("on the GPU, tilewright.tle needs Triton 3.6 to 3.9")
    if options.num_ctas != 1:
        raise ValueError("tilewright.tle needs num_ctas=1")


def quoted(text: str) -> str:
    """`text` as an MLIR string."""
    return '"' + re.sub(r'["\\\x00-\x1f]', lambda found: f"\\{ord(found[0]):02X}", text) + '"'


def i32(number: int) -> str:
    return f"{number} : i32"


def i32_array(numbers: Sequence[int]) -> str:
    return f"array<i32: {', '.join(map(str, numbers))}>" if numbers else "array<i32>"


def mark(
    semantic: Any,
    name: str,
    operands: Sequence[Any] = (),
    result: Any = tl.int32,
    pure: bool = False,
    **attributes: str | bool,
) -> Any:
    """Emits the marker of the operation `tw.<name>`. An attribute is MLIR text, or a flag."""
    builder = semantic.builder
    _check_target(builder.options)
    entries = [k if v is True else f"{k} = {v}" for k, v in attributes.items() if v is not False]
    handle = builder.create_extern_elementwise(
        "{" + ", ".join(entries) + "}",
        "" if operands else "nullary",
        f"tw.{name}",
        [operand.handle for operand in operands or [semantic.to_tensor(0)]],
        result.to_ir(builder),
        pure,
    )
    return tl.tensor(handle, result)


def _our_types(value: Any) -> Iterator[ValueType]:
    if isinstance(value, Value):
        yield value.type
    elif isinstance(value, core.tuple):
        for member in value:
            yield from _our_types(member)


def check_loop_carried(name: str, new: Any, old: Any) -> None:
    before, after = list(_our_types(old)), list(_our_types(new))
    if before != after:
        raise TypeError(
            f"`{name}` holds {before} before this loop, but {after} after an iteration: "
            "a cursor cannot change its capacity, nor anything else its pipe"
        )
