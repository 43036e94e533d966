"""The file that TILEWRIGHT_PROFILE names. docs/tuning.md describes its format."""

import errno
import fcntl
import functools
import hashlib
import json
import math
import os
import shutil
import time
import uuid
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import triton

from tilewright import _gpu
from tilewright.errors import ProfileError

FORMAT = 1
_LOCK_SECONDS = 60
Entry = dict[str, Any]
Test = Callable[[Any], bool]


def _is(*types: type) -> Test:
    return lambda value: type(value) in types


def _is_within(low: int, high: int) -> Test:
    return lambda value: type(value) is int and low <= value <= high


def _holds(test: Test) -> Test:
    return lambda value: type(value) is dict and all(map(test, value.values()))


def _is_time(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < math.inf


OPTIONS: dict[str, Test] = {
    "num_warps": lambda value: type(value) is int and value in (1, 2, 4, 8, 16, 32),
    "num_stages": _is_within(1, 16),
    "maxnreg": _is_within(24, 255),
    **dict.fromkeys(("stock", "layouts", "schedule", "pipes", "force"), _is(bool)),
}
_SUBJECT = dict.fromkeys(("name", "kernel", "gpu", "triton"), _is(str))
_FIELDS: dict[str, dict[str, Test]] = {
    "kernels": _SUBJECT
    | {
        "programs": lambda value: value is None or _is_within(0, 2**63)(value),
        "constants": _holds(_is_within(-(2**63), 2**63 - 1)),
        "options": _is(dict),
    },
    "configs": _SUBJECT | {"key": _is(str), "config": _is(str), "milliseconds": _is_time},
}
# With the subject, these say which launches an entry is for.
_SCOPE = ("programs", "constants", "key")


def is_tuning() -> bool:
    if (given := os.environ.get("TILEWRIGHT_TUNE") or "0") not in ("0", "1"):
        raise ProfileError(f"'{given}' is not a value of TILEWRIGHT_TUNE: use 0 or 1")
    return given == "1"


def digest(function: Any, *more: Any) -> str:
    """Of a `@triton.jit` function, those that it names, and `more`; not of their lines or paths."""
    functions = [function]
    for each in functions:
        # Inductor's workers send a kernel without its Python function. One that it compiles in this
        # process must get the same digest.
        if each.fn is None or each.__module__.startswith("torch._inductor"):
            continue
        named = map(each.fn.__globals__.get, each.fn.__code__.co_names)
        functions += [f for f in named if isinstance(f, triton.JITFunction) and f not in functions]
    text = repr([*(each.src for each in functions), *more])
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def subject(name: str, digest: str) -> Entry:
    """The fields that tie an entry to a kernel, the current GPU and this Triton."""
    import torch

    gpu = torch.cuda.get_device_name(triton.runtime.driver.active.get_current_device())
    return {"name": name, "kernel": digest[:16], "gpu": gpu, "triton": triton.__version__}


def _faults(contents: Any) -> str | None:
    if type(contents) is not dict or type(contents.get("format")) is not int:
        return 'it has no "format" number, so it is no tuning profile'
    if contents["format"] != FORMAT:
        return f"it has format {contents['format']}, and this Tilewright reads format {FORMAT}"
    for section, fields in _FIELDS.items():
        if type(contents.get(section)) is not list:
            return f'"{section}" must be a list'
        for number, entry in enumerate(contents[section], 1):
            place = f'entry {number} of "{section}"'
            if type(entry) is not dict:
                return f"{place} must be an object"
            for name, test in fields.items():
                if name not in entry:
                    return f'{place} has no "{name}"'
                if not test(entry[name]):
                    return f'in {place}, "{name}" cannot be {json.dumps(entry[name])}'
            if type(options := entry.get("options", {})) is not dict:
                return f'in {place}, "options" cannot be {json.dumps(options)}'
            for name, value in options.items():
                if name in OPTIONS and not OPTIONS[name](value):
                    return f'in {place}, "{name}" cannot be {json.dumps(value)}'
    return None


def _identity(entry: Entry) -> str:
    return json.dumps([entry.get(name) for name in (*_SUBJECT, *_SCOPE)], sort_keys=True)


def _text_of(contents: dict[str, Any]) -> str:
    """An entry to a line, in an order that no process decides."""
    parts = []
    for name, value in contents.items():
        spelled = json.dumps(value)
        if name in _FIELDS and value:
            lines = [f"    {json.dumps(entry)}" for entry in sorted(value, key=_identity)]
            spelled = "[\n" + ",\n".join(lines) + "\n  ]"
        parts.append(f"  {json.dumps(name)}: {spelled}")
    return "{\n" + ",\n".join(parts) + "\n}\n"


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The parser would keep the last, and the next write would lose the others."""
    if len(unique := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same key twice")
    return unique


def _lock(folder: int) -> None:
    end = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() > end:
                raise OSError(errno.EAGAIN, "another process keeps its folder locked") from None
            time.sleep(0.01)


class Profile:
    def __init__(self, path: str) -> None:
        self.path = Path(os.path.realpath(path))
        self.read()

    def read(self) -> None:
        contents: Any = {"format": FORMAT, "kernels": [], "configs": []}
        try:
            if os.path.lexists(self.path) and not self.path.is_file():
                raise ProfileError(f"{self.path}: it is not a regular file")
            if self.path.exists() and (data := self.path.read_bytes()):
                contents = json.loads(data, object_pairs_hook=_without_repeats)
            fault = _faults(contents)
        except OSError as error:
            fault = error.strerror
        except (ValueError, RecursionError) as error:
            fault = f"it is not JSON: {error}"
        if fault:
            raise ProfileError(f"{self.path}: {fault}")
        self.contents: dict[str, Any] = contents

    def find(self, section: str, wanted: Entry) -> list[Entry]:
        """An entry with an option of a later release is as stale as one for another kernel."""
        return [
            entry
            for entry in self.contents[section]
            if wanted.items() <= entry.items() and OPTIONS.keys() >= set(entry.get("options", ()))
        ]

    def add(self, section: str, entries: list[Entry]) -> None:
        """If another process has added an entry for the same launches, that one stays."""
        draft = self.path.with_name(f".{self.path.name}.{uuid.uuid4().hex}")
        try:
            # The file itself is replaced, so a lock on it would be left behind with the old one.
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                _lock(folder)
                self.read()
                known = set(map(_identity, self.find(section, {})))
                self.contents[section] += [new for new in entries if _identity(new) not in known]
                draft.write_text(_text_of(self.contents))
                if self.path.exists():
                    self.path.open("a").close()  # raises if the file is not ours to change
                    shutil.copymode(self.path, draft)
                draft.replace(self.path)
            finally:
                os.close(folder)
                draft.unlink(missing_ok=True)
        except OSError as error:
            raise ProfileError(f"{self.path} cannot be written: {error.strerror}") from None


@functools.cache
def _open(path: str, is_written: bool) -> Profile:
    profile = Profile(path)
    if is_written:
        profile.add("kernels", [])  # fails now, and not after minutes of tuning
    elif not profile.path.exists():
        warnings.warn(f"there is no profile {path}, so no kernel is tuned", RuntimeWarning, 1)
    return profile


def current() -> Profile | None:
    path = os.environ.get("TILEWRIGHT_PROFILE") if _gpu.is_enabled() else None
    if not path and is_tuning() and _gpu.is_enabled():
        raise ProfileError("TILEWRIGHT_TUNE is set, so TILEWRIGHT_PROFILE must name a file")
    return _open(path, is_tuning()) if path else None
