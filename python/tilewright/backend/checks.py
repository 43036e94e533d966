"""Checked mode: tells the checker where each argument's storage lies, and raises what it finds."""

import ctypes
import functools
import linecache
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from triton import knobs

from tilewright import _compat, _native, _source
from tilewright.arrays import is_read_only, storage_of, view_of
from tilewright.errors import CompileError, KernelError

_DEFAULT = ("bounds", "division", "races", "reads", "lanes", "alignment", "hints")
_OPTIONAL = ("views", "masked", "barriers", "runs")
# The bits are those of CheckAbi.h.
NAMES = {name: 1 << bit for bit, name in enumerate(_DEFAULT + _OPTIONAL)}
_SETS = NAMES | {"": 0, "0": 0, "1": (1 << len(_DEFAULT)) - 1, "all": (1 << len(NAMES)) - 1}
_SETS["allow-equal"] = 1 << len(NAMES)
_UNKNOWN_STORAGE = (1, 0)


@functools.cache
def _parse(setting: str) -> int:
    bits = 0
    for word in map(str.strip, setting.split(",")):
        if (named := _SETS.get(word.removeprefix("-"))) is None:
            raise CompileError(
                f"'{setting}' is not a value of TILEWRIGHT_CHECK: use 0, 1, all, or some of "
                f"{', '.join(NAMES)}, with commas between and a minus to leave one out"
            )
        bits = bits & ~named if word.startswith("-") else bits | named
    return bits


def selected() -> int:
    """The checks that TILEWRIGHT_CHECK asks for, as a set of bits. Every launch calls this."""
    setting = knobs.getenv("TILEWRIGHT_CHECK")  # several times quicker than `os.environ`
    return _parse(setting) if setting else 0


class _Argument(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        *((field, ctypes.c_uint64) for field in ("pointer", "begin", "end")),
        ("axes", ctypes.POINTER(ctypes.c_uint64)),
        *((field, ctypes.c_uint64) for field in ("rank", "first")),
        ("is_read_only", ctypes.c_bool),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    api, handle = _native.library(), ctypes.c_void_p
    api.tw_checker_new.restype, api.tw_checker_new.argtypes = handle, [handle, ctypes.c_size_t]
    api.tw_checker_report.restype, api.tw_checker_report.argtypes = ctypes.c_char_p, [handle]
    api.tw_checker_free.restype, api.tw_checker_free.argtypes = None, [handle]
    return api


def _describe(name: str, value: Any, checks: int) -> _Argument:
    """Leaves it to the launch to refuse what is no pointer."""
    if not hasattr(value, "data_ptr"):
        return _Argument(name.encode(), value if isinstance(value, int) else 0, *_UNKNOWN_STORAGE)
    pointer = value.data_ptr()
    storage = storage_of(value) if pointer else (0, 0)  # PyTorch gives empty views no address
    argument = _Argument(name.encode(), pointer, *(storage or _UNKNOWN_STORAGE))
    argument.is_read_only = is_read_only(value)
    if checks & NAMES["views"] and (view := view_of(value)):
        argument.first, axes = view
        numbers = [number for axis in axes for number in axis]
        argument.axes, argument.rank = (ctypes.c_uint64 * len(numbers))(*numbers), len(axes)
    return argument


def source_file(ttir: str) -> str:
    """The file of the kernel itself, whose location is the first that MLIR prints."""
    found = re.search(rb'loc\("([^"]*)":\d', ttir.encode())
    escaped = found[1] if found else b""
    path = re.sub(rb"\\([0-9A-F]{2})", lambda code: bytes([int(code[1], 16)]), escaped)
    return path.decode(errors="replace")


def _complete(report: str, source: Any, metadata: Any) -> str:
    # Triton's cache does not tell a file from its copy elsewhere.
    code = _compat.code_of(source)
    if code and metadata.source_file:
        report = report.replace(f"{metadata.source_file}:", f"{code.co_filename}:")
    # The way out of one check keeps the rest of the choice.
    report = report.replace("CHECK=1,", f"CHECK={knobs.getenv('TILEWRIGHT_CHECK') or 1},")
    first, _, rest = report.partition("\n")
    lines = [f"{first} of `{source.name}`"]
    if place := re.match(r"(.*?):(\d+): ", first):
        numbers = _source.statement(place[1], int(place[2]))
        text = textwrap.dedent("".join(linecache.getline(place[1], n) for n in numbers))
        lines += textwrap.indent(text, "    ").splitlines()
    return "\n".join([*lines, rest])


def watch(
    launch: Callable[..., None], names: Sequence[str], codes: str, source: Any, metadata: Any
) -> Callable[..., None]:
    """`launch` takes the checker last. `names` and `codes` are those of `bind`."""

    def checked_launch(*given: Any) -> None:
        values = given[_compat.LEADING_ARGUMENTS :]
        if len(values) != len(codes):
            raise TypeError(f"the kernel takes {len(codes)} arguments, but got {len(values)}")
        described = [
            _describe(name, value if code == "P" else None, metadata.tilewright_checks)
            for name, code, value in zip(names, codes, values, strict=True)
            if code != "x"
        ]
        api, arguments = _library(), (_Argument * len(described))(*described)
        checker = api.tw_checker_new(arguments, len(arguments))
        try:
            launch(*given, checker)
        except KernelError:
            if report := api.tw_checker_report(checker).decode(errors="replace"):
                raise KernelError(_complete(report, source, metadata)) from None
            raise
        finally:
            api.tw_checker_free(checker)

    return checked_launch
