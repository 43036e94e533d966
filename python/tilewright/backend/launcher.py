"""Matches the arguments of a launch with the parameters of the compiled kernel."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from tilewright import _compat, _native
from tilewright.backend import checks
from tilewright.errors import CompileError

_SKIP = "x"
_CODES = {
    **{"i1": "?", "i8": "b", "i16": "h", "i32": "i", "i64": "q"},
    **{"f16": "e", "bf16": "E", "f32": "f", "f64": "d"},
}


def _extension() -> Any:
    _native.library()  # explains a failure to load better than the import would
    from tilewright import _launcher

    return _launcher


@functools.lru_cache(maxsize=128)
def load(object_file: bytes) -> object:
    """Equal objects share a handle, by which the autotuner knows them for one kernel."""
    return _extension().load(object_file)


def _leaves(source: Any, name: str, kind: Any, path: tuple[int, ...]) -> Iterator[tuple[str, str]]:
    """The name and the type of an argument, or of each member of one that is a tuple."""
    if isinstance(kind, tuple):
        for i, member in enumerate(kind):
            yield from _leaves(source, f"{name}[{i}]", member, (*path, i))
    else:
        constants = getattr(source, "constants", {})
        yield name, "constexpr" if any(path[: len(each)] == each for each in constants) else kind


def _width(kind: str, remaining_types: list[str]) -> int:
    """How many parameters a leaf fills."""
    if kind.startswith("tensordesc"):
        return _compat.descriptor_width(kind, remaining_types)
    return int(not kind.startswith("constexpr"))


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


def _members(source: Any, name: str, kind: Any, value: Any) -> Iterator[Any]:
    """The values of the leaves. Refuses a tuple unlike the one that the kernel was compiled for."""
    expected = len(kind) if isinstance(kind, tuple) else None
    found = len(value) if isinstance(value, tuple | list) else None
    if expected != found:
        wanted, given = ("no tuple" if n is None else f"a tuple of {n}" for n in (expected, found))
        _reject(source, name, value, TypeError(f"expected {wanted}, but got {given}"))
    if expected is None:
        yield value
    for i in range(expected or 0):
        yield from _members(source, f"{name}[{i}]", kind[i], value[i])


def make_launcher(source: Any, metadata: Any) -> Callable[..., None]:
    """What Triton calls `launcher_cls`. Without tuples or descriptors, a launch runs no Python."""
    signature, types = source.signature, list(metadata.parameter_types)
    widths, names, codes = [], [], ""
    for key, kind in signature.items():
        # A signature may omit constants. One read from an IR file is keyed by position.
        index = source.fn.arg_names.index(key) if isinstance(key, str) else key
        for name, leaf in _leaves(source, str(key), kind, (index,)):
            width = _width(leaf, types)
            filled, types = types[:width], types[width:]
            if len(filled) < width:
                raise CompileError(f"`{source.name}` has no parameter for its argument `{name}`")
            letters = ["P" if t.startswith("*") else _CODES.get(t, "!") for t in filled] or [_SKIP]
            widths.append(width)
            names += [name] * len(letters)
            codes += "".join(letters)
    if types:
        raise CompileError(f"`{source.name}` has parameters that no argument fills: {types}")

    launch: Callable[..., None] = _extension().bind(
        codes.encode() + (b"P" if metadata.tilewright_checks else b""),
        lambda i, argument, cause: _reject(source, names[i], argument, cause),
    )
    if metadata.tilewright_checks:
        launch = checks.watch(launch, names, codes, source, metadata)
    if len(codes) == len(widths) and not any(isinstance(t, tuple) for t in signature.values()):
        return launch

    def launch_nested(*given: Any) -> None:
        arguments = given[_compat.LEADING_ARGUMENTS :]
        if len(arguments) != (count := len(signature)):
            raise TypeError(f"the kernel takes {count} arguments, but got {len(arguments)}")
        leaves: list[Any] = []
        for (key, kind), value in zip(signature.items(), arguments, strict=True):
            leaves += _members(source, key, kind, value) if isinstance(kind, tuple) else [value]
        flat = list(given[: _compat.LEADING_ARGUMENTS])
        for leaf, width in zip(leaves, widths, strict=True):
            flat += _compat.descriptor_fields(leaf, width) if width > 1 else [leaf]
        launch(*flat)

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
