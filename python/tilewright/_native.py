"""libtilewright's C API. The library is loaded on first use, never by an import."""

import contextlib
import ctypes
import functools
import hashlib
import json
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from tilewright.errors import CompileError

PACKAGE = Path(__file__).parent
LIBRARY = PACKAGE / "libtilewright.so"


class Result(NamedTuple):
    output: bytes
    remarks: str
    # The same remarks as data, with the keys of `tilewright explain --json`.
    notes: list[dict[str, Any]]


def check_system() -> None:
    """Raises if the C library is older than the one that this package was built for."""
    with LIBRARY.open("rb") as file:
        start = file.read(1 << 16)  # holds the versions that the loader asks for
    needed = max(map(int, re.findall(rb"GLIBC_2\.(\d+)", start)), default=0)
    name, version = platform.libc_ver()
    if not needed or (name == "glibc" and int(version.split(".")[1]) >= needed):
        return
    found = f"is too old: it has glibc {version}" if name == "glibc" else "has no glibc"
    raise CompileError(
        f"this system {found}, and this build of Tilewright needs glibc 2.{needed} or later. "
        "The manylinux wheels run from glibc 2.28 on, and a build from source runs where it is made"
    )


@functools.cache
def library() -> ctypes.CDLL:
    try:
        check_system()
        loaded = ctypes.CDLL(str(LIBRARY))
    except OSError as error:
        raise CompileError(f"Tilewright's library did not load: {error}") from error
    text, handle, size = ctypes.c_char_p, ctypes.c_void_p, ctypes.c_size_t
    prototypes: list[tuple[Any, Any, list[Any]]] = [
        (loaded.tw_translate, handle, [text, text, size, ctypes.POINTER(text)]),
        (loaded.tw_result_error, text, [handle]),
        (loaded.tw_result_output, handle, [handle, ctypes.POINTER(size)]),
        (loaded.tw_result_remarks, text, [handle]),
        (loaded.tw_result_json, text, [handle]),
        (loaded.tw_result_free, None, [handle]),
    ]
    for function, result, arguments in prototypes:
        function.restype, function.argtypes = result, arguments
    return loaded


def translate(pipeline: str, source: str, **options: str | int) -> Result:
    """Runs a pipeline of `tw_translate`. In an option's name, `_` stands for `-`."""
    api = library()
    pairs = [
        f"{key.replace('_', '-')}={int(value) if isinstance(value, bool) else value}".encode()
        for key, value in options.items()
    ]
    terminated = (ctypes.c_char_p * (len(pairs) + 1))(*pairs)
    data = source.encode(errors="surrogateescape")
    result = api.tw_translate(pipeline.encode(), data, len(data), terminated)
    try:
        diagnostics = json.loads(api.tw_result_json(result))
        if message := api.tw_result_error(result):
            error = CompileError(message.decode(errors="replace").rstrip())
            error._fields = diagnostics[0] if diagnostics else {}
            raise error
        size = ctypes.c_size_t()
        output = api.tw_result_output(result, ctypes.byref(size))
        remarks = api.tw_result_remarks(result).decode(errors="replace")
        return Result(ctypes.string_at(output, size.value), remarks, diagnostics)
    finally:
        api.tw_result_free(result)


@contextlib.contextmanager
def default_float_mode() -> Iterator[None]:
    """Triton folds constants with this thread's arithmetic, and the cache keeps the results."""
    libm, callers = ctypes.CDLL("libm.so.6"), ctypes.create_string_buffer(64)
    libm.fegetenv(callers)
    try:
        libm.fesetenv(ctypes.c_void_p(-1))  # FE_DFL_ENV
        yield
    finally:
        libm.fesetenv(callers)


def thread_count() -> int:
    return int(library().tw_thread_count())


@functools.cache
def fingerprint() -> str:
    """Changes whenever this package might compile a kernel differently."""
    library()
    with LIBRARY.open("rb") as file:
        digest = hashlib.sha256(file.read(4096))  # the first page holds the linker's build id
    for source in sorted(PACKAGE.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()
