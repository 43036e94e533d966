"""Compiles a launch again for some target, and gathers what the passes say about it.

Triton's cache would not do: it takes a copy of a file for the original, whose lines it remembers.
"""

import collections
import contextlib
import dataclasses
import re
import tempfile
import types
from collections.abc import Iterator
from typing import Any

import triton
from triton.backends.compiler import GPUTarget

from tilewright import _compat, _drivers, _gpu, _gpu_launch, _native, _source
from tilewright._triton.launches import Launch
from tilewright.backend.driver import CpuDriver

_LAUNCH_OPTIONS = (
    "num_warps",
    "num_stages",
    "num_ctas",
    "maxnreg",
    "debug",
    "sanitize_overflow",
    "enable_fp_fusion",
)


@dataclasses.dataclass
class Note:
    file: str | None = None
    line: int | None = None
    # The passes name a topic, except those that specialize a GPU's index arithmetic.
    topic: str = "indices"
    text: str = ""
    verdict: str | None = None
    # Those that an access on the CPU may touch.
    arguments: list[str] = dataclasses.field(default_factory=list)
    # The estimate of a GPU pass, without the change and with it.
    cost: dict[str, int] | None = None


@dataclasses.dataclass
class Report:
    name: str
    file: str | None
    line: int | None
    target: str
    parameters: dict[str, str]
    constants: dict[str, str]
    options: dict[str, int] = dataclasses.field(default_factory=dict)
    # Why the kernel is stock Triton's, if it is.
    stock: str | None = None
    error: str | None = None
    notes: list[Note] = dataclasses.field(default_factory=list)


def target_of(launch: Launch) -> str:
    metadata = launch.kernel.metadata
    if metadata.target.backend == "cuda":
        return f"sm_{metadata.target.arch}"
    return str(metadata.arch if metadata.target.backend == "cpu" else metadata.target.backend)


def _bytes_moved(opcode: str, instruction: str) -> int:
    """By one thread; 0 for a bulk copy."""
    if element := re.search(r"\.(?:b|bf|f|s|u)(\d+)(x2)?$", opcode):
        vector = re.search(r"\.v(\d)\.", opcode)
        return int(element[1]) // 8 * (2 if element[2] else 1) * (int(vector[1]) if vector else 1)
    size = re.search(r"\],\s*(0x[\da-f]+|\d+)\b", instruction)
    return int(size[1], 0) if size and ".bulk" not in opcode else 0


def _instructions(ptx: str) -> Iterator[Note]:
    """How wide the accesses to global memory came out, which is what layouts are mostly about."""
    files = dict(re.findall(r'^\s*\.file\s+(\d+) "(.*?)"', ptx, re.MULTILINE))
    counts: dict[tuple[str | None, int, str, int], int] = collections.Counter()
    file, line = None, 0
    is_inline = is_settled = False
    for text in ptx.splitlines():
        if text.endswith(" inline asm"):
            is_inline, is_settled = "begin" in text, False
        elif place := re.match(r"\s*\.loc\s+(\d+) (\d+)", text):
            # Newer LLVM counts the lines of inline assembly on from the line that made it.
            if not is_settled:
                file, line, is_settled = files.get(place[1]), int(place[2]), is_inline
        elif access := re.search(r"\b(?:ld|st|atom|red|cp)\.\S*global\S*", text):
            counts[file, line, access[0], _bytes_moved(access[0], text)] += 1
    for (file, line, opcode, size), count in counts.items():
        stores = opcode.startswith("st") or ".global.shared" in opcode
        topic = "atomic" if opcode.startswith(("atom", "red")) else "store" if stores else "load"
        width = f"{size} bytes at a time in each thread" if size else "a tile at a time"
        yield Note(file, line, topic, f"{width} ({count} x {opcode})")


@contextlib.contextmanager
def _afresh(driver: Any) -> Iterator[None]:
    """An empty cache, and the driver that `tl.target_info` is to ask."""
    knobs = triton.knobs
    with (
        tempfile.TemporaryDirectory() as folder,
        knobs.cache.scope(),
        knobs.compilation.scope(),
        _drivers.in_thread(driver),
    ):
        knobs.cache.dir = folder
        knobs.compilation.disable_line_info = knobs.compilation.store_binary_only = False
        yield


def _compile(launch: Launch, driver: Any, **extra: int) -> Any:
    source = launch.kernel.src
    options = {name: launch.options[name] for name in _LAUNCH_OPTIONS if name in launch.options}
    options = {name: value for name, value in options.items() if value is not None}
    with _afresh(driver):
        given = source if hasattr(source, "fn") else str(source.path)
        target = driver.get_current_target()
        if target.backend != "cuda" or not launch.call:
            return triton.compile(given, target, options | extra)
        return _gpu_launch.compile_as_launched(given, target, options, *launch.call)


def _fill_for_cpu(report: Report, launch: Launch) -> None:
    ttir = _compile(launch, CpuDriver(), tilewright_checks=0).asm["ttir"]
    result = _native.translate("cpu-explain", _compat.generic_form(ttir), cpu=report.target)
    report.notes = [Note(**fields) for fields in result.notes]


def _fill_for_gpu(report: Report, launch: Launch) -> None:
    target = GPUTarget("cuda", int(report.target.removeprefix("sm_")), 32)
    # Some guards ask how large the GPU is.
    properties = {"multiprocessor_count": _gpu.architecture(target.arch)["multiprocessors"]}
    driver = types.SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: target,
        utils=types.SimpleNamespace(get_device_properties=lambda device: properties),
    )
    kernel = _compile(launch, driver)
    metadata = kernel.metadata
    report.options = {name: getattr(metadata, name) for name in ("num_warps", "num_stages")}
    if not _gpu.is_enabled():
        report.stock = "TILEWRIGHT_GPU is 0"
    elif launch.kernel.src.language.name != "TRITON":
        report.stock = "the author of a Gluon kernel has chosen its layouts"
    elif reason := getattr(metadata, "tilewright_fallback", None):
        report.stock = reason.strip()
    elif not getattr(metadata, "tilewright_changed", False):
        report.stock = "no rewrite applies or would pay"
    report.notes = list(_instructions(kernel.asm["ptx"]))
    for fields in getattr(metadata, "tilewright_notes", []):
        if (note := Note(**fields)) not in report.notes:
            report.notes.append(note)


def _spell(constant: Any) -> str:
    constant = getattr(constant, "value", constant)
    return (
        repr(constant)
        if isinstance(constant, str)
        else str(getattr(constant, "__name__", constant))
    )


def make(launch: Launch, target: str) -> Report:
    source = launch.kernel.src
    code = _compat.code_of(source)
    constants = {
        source.fn.arg_names[path[0]] + "".join(f"[{i}]" for i in path[1:]): _spell(value)
        for path, value in getattr(source, "constants", {}).items()
    }
    report = Report(
        name=source.name,
        file=code.co_filename if code else None,
        line=_source.function(code.co_filename, code.co_firstlineno) if code else None,
        target=target,
        parameters={str(n): str(t) for n, t in source.signature.items() if n not in constants},
        constants=constants,
    )
    try:
        if target.startswith("sm_"):
            _fill_for_gpu(report, launch)
        elif target == launch.kernel.metadata.target.backend:
            report.stock = "Tilewright leaves this back end alone"
        else:
            _fill_for_cpu(report, launch)
    except Exception as error:  # the script must go on, whatever another target makes of its kernel
        report.error = str(error).strip() or type(error).__name__
    return report
