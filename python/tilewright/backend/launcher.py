"""Matches the arguments of a launch with the parameters of the compiled kernel."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, NoReturn

from tilewright import _compat, _native
from tilewright.backend import checks
from tilewright.errors import CompileError

_SKIP = "x"
_CODES = {
    **{"i1": "?", "i8": "b", "i16": "h", "i32": "i", "i64": "q"},
    **{"f16": "e", "bf16": "E", "f32": "f", "f64": "d"},
}


class _Leaf(NamedTuple):
    """An argument, or a member of one that is a tuple."""

    name: str
    position: tuple[int, ...]
    type: str


def _extension() -> Any:
    _native.library()  # explains a failure to load better than the import would
    from tilewright import _launcher

    return _launcher


@functools.lru_cache(maxsize=128)
def load(object_file: bytes) -> object:
    """Equal objects share a handle, by which the autotuner knows them for one kernel."""
    return _extension().load(object_file)


def _leaves(source: Any) -> Iterator[_Leaf]:
    constants = getattr(source, "constants", {})

    def visit(leaf: _Leaf, path: tuple[int, ...]) -> Iterator[_Leaf]:
        if path in constants:
            yield leaf._replace(type="constexpr")
        elif isinstance(leaf.type, tuple):
            for i, member in enumerate(leaf.type):
                yield from visit(
                    _Leaf(f"{leaf.name}[{i}]", (*leaf.position, i), member), (*path, i)
                )
        else:
            yield leaf

    for position, (name, type_name) in enumerate(source.signature.items()):
        # A signature may omit constants. One read from an IR file is keyed by position.
        index = source.fn.arg_names.index(name) if isinstance(name, str) else name
        yield from visit(_Leaf(str(name), (position,), type_name), (index,))


def _width(leaf: _Leaf, remaining_types: list[str]) -> int:
    """How many parameters the leaf fills."""
    if leaf.type.startswith("tensordesc"):
        return _compat.descriptor_width(_compat.descriptor_rank(leaf.type), remaining_types)
    return int(not leaf.type.startswith("constexpr"))


def _reject(source: Any, name: str, argument: Any, cause: Exception) -> NoReturn:
    where = source.name
    if code := _compat.code_of(source):
        where = f"{code.co_filename}:{code.co_firstlineno}: {where}"
    reason = str(cause)
    if isinstance(cause, AttributeError):
        reason = f"expected a tensor, but got {type(argument).__name__}"
    elif isinstance(cause, ValueError) and hasattr(argument, "device"):
        reason = f"the kernel runs on the CPU, but this tensor is on {argument.device}"
    kind = type(cause) if type(cause) in (ValueError, OverflowError) else TypeError
    raise kind(f"{where}: argument `{name}`: {reason}") from None


def _check_nesting(source: Any, name: str, kind: Any, value: Any) -> None:
    """Refuses a tuple that differs from the one that the kernel was compiled for."""
    expected = len(kind) if isinstance(kind, tuple) else None
    found = len(value) if isinstance(value, tuple | list) else None
    if expected != found:
        wanted, given = ("no tuple" if n is None else f"a tuple of {n}" for n in (expected, found))
        _reject(source, name, value, TypeError(f"expected {wanted}, but got {given}"))
    for i in range(expected or 0):
        _check_nesting(source, f"{name}[{i}]", kind[i], value[i])


def _flatten(leaves: list[tuple[_Leaf, int]], arguments: tuple[Any, ...]) -> Iterator[Any]:
    for leaf, width in leaves:
        value: Any = arguments
        for index in leaf.position:
            value = value[index]
        yield from _compat.descriptor_fields(value, width) if width > 1 else (value,)


def make_launcher(source: Any, metadata: Any) -> Callable[..., None]:
    """What Triton calls `launcher_cls`. Without tuples or descriptors, a launch runs no Python."""
    types = list(metadata.parameter_types)
    leaves, names, codes = [], [], ""
    for leaf in _leaves(source):
        width = _width(leaf, types)
        filled, types = types[:width], types[width:]
        if len(filled) < width:
            raise CompileError(f"`{source.name}` has no parameter for its argument `{leaf.name}`")
        letters = "".join("P" if t.startswith("*") else _CODES.get(t, "!") for t in filled) or _SKIP
        leaves.append((leaf, width))
        names += [leaf.name] * len(letters)
        codes += letters
    if types:
        raise CompileError(f"`{source.name}` has parameters that no argument fills: {types}")

    launch: Callable[..., None] = _extension().bind(
        codes.encode() + (b"P" if metadata.tilewright_checks else b""),
        lambda i, argument, cause: _reject(source, names[i], argument, cause),
    )
    if metadata.tilewright_checks:
        launch = checks.watch(launch, names, codes, source, metadata)
    is_flat = all(leaf.position == (i,) and width <= 1 for i, (leaf, width) in enumerate(leaves))
    if is_flat and len(leaves) == len(source.signature):
        return launch
    count = len(source.signature)
    tuples = [
        (i, str(n), t) for i, (n, t) in enumerate(source.signature.items()) if isinstance(t, tuple)
    ]

    def launch_nested(*given: Any) -> None:
        arguments = given[_compat.LEADING_ARGUMENTS :]
        if len(arguments) != count:
            raise TypeError(f"the kernel takes {count} arguments, but got {len(arguments)}")
        for position, name, kind in tuples:
            _check_nesting(source, name, kind, arguments[position])
        launch(*given[: _compat.LEADING_ARGUMENTS], *_flatten(leaves, arguments))

    return launch_nested


def launches_of(call: Callable[[], Any]) -> tuple[Any, ...]:
    """Makes the call. The result is equal for calls that launch the same code on the same data."""
    launches: list[Any] = []
    outer = _extension().set_journal(launches)
    try:
        call()
    finally:
        _extension().set_journal(outer)
    return tuple(launches)
