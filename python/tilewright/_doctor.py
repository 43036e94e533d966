"""The `doctor` command: what is active, and why."""

import difflib
import importlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import triton

import tilewright
from tilewright import _compat, _gpu, _native, _virtual
from tilewright._triton import patching
from tilewright._tune import profile
from tilewright.backend import checks, compiler, driver

_SETTINGS = (
    "CHECK",
    "CPU",
    "GPU",
    "PERF",
    "PROFILE",
    "RUN",
    "THREADS",
    "TUNE",
    "TUNE_SECONDS",
    "WAIT_SECONDS",
)
_VARIABLES = [f"TILEWRIGHT_{name}" for name in _SETTINGS]


class _Fault(Exception):
    """Something that keeps Tilewright from doing what the user wants."""


def _failure(patch: str) -> str | None:
    """Imports what the patch waits for. Without PyTorch, Inductor's patches are not needed."""
    module = patching.PATCHES[patch].after
    if patch.startswith("virtual_") and not _virtual.settings():
        return None
    try:
        importlib.import_module(module)
    except Exception as error:
        is_installed = sys.modules.get(module.partition(".")[0])
        return str(error) if is_installed else None
    return patching.outcomes.get(patch, f"the import of {module} went unnoticed")


def _triton() -> str:
    version = _compat.triton_version()
    if version < _compat.OLDEST_TRITON:
        raise _Fault(f"{triton.__version__} is too old: install 3.6 or later")
    age = ", which is newer than any that was tested" if version > _compat.NEWEST_TRITON else ""
    if failed := patching.describe_failures({name: _failure(name) for name in patching.PATCHES}):
        raise _Fault(f"{triton.__version__}{age}; {failed}")
    return f"{triton.__version__}{age}; every patch applies"


def _back_end() -> str:
    if "cpu" not in triton.backends.backends:
        raise _Fault("not found by Triton: unset TRITON_BACKENDS_IN_TREE, or reinstall")
    if triton.knobs.runtime.interpret:
        return "Triton's interpreter, because TRITON_INTERPRET is set: Tilewright compiles nothing"
    if chosen := os.environ.get("TRITON_DEFAULT_BACKEND"):
        if chosen not in triton.backends.backends:
            raise _Fault(f"TRITON_DEFAULT_BACKEND names '{chosen}', which Triton does not have")
        return f"{chosen}, because TRITON_DEFAULT_BACKEND says so"
    if gpus := driver.active_gpu_backends():
        return f"{', '.join(gpus)}, because it finds a GPU; cpu inside `with tilewright.cpu():`"
    return "cpu, because Triton finds no GPU"


def _optimizer() -> str:
    if not _gpu.is_enabled():
        return "off, because TILEWRIGHT_GPU is 0"
    if (given := os.environ.get("TILEWRIGHT_GPU", "")) not in ("", "1"):
        raise _Fault(f"on, since '{given}' is not a value of TILEWRIGHT_GPU: use 0 or 1")
    nvidia = triton.backends.backends.get("nvidia")
    if not nvidia or patching.outcomes["gpu_passes"]:
        return "off, because this Triton has no NVIDIA back end that Tilewright knows"
    return "on" if nvidia.driver.is_active() else "idle, because Triton finds no NVIDIA GPU"


def _profile() -> str:
    if not (path := os.environ.get("TILEWRIGHT_PROFILE")):
        profile.current()  # raises if there is to be tuning
        return "none"
    contents = profile.Profile(path).contents
    use = "added to, because TILEWRIGHT_TUNE says so" if profile.is_tuning() else "only read"
    return f"{path}, with {len(contents['kernels'])} choices; {use}"


def _processor() -> str:
    level, processor = compiler.host_target()
    reason = "TILEWRIGHT_CPU says so" if os.environ.get("TILEWRIGHT_CPU") else "it has no more"
    return f"{level}, because {reason}; tuned for {processor}"


def _threads() -> str:
    count, given = _native.thread_count(), os.environ.get("TILEWRIGHT_THREADS")
    if not given:
        return f"{count}, one for each usable processor; once PyTorch is loaded, as many as it has"
    if not given.strip().isdecimal() or int(given) == 0:
        problem = f"'{given}' is not a value of TILEWRIGHT_THREADS: use 1 or more"
        raise _Fault(f"{count}, since {problem}")
    return f"{count}, because TILEWRIGHT_THREADS says so"


def _checks() -> str:
    selected = checks.selected()
    names = ", ".join(name for name, bit in checks.NAMES.items() if selected & bit)
    if not names:
        return "off; TILEWRIGHT_CHECK=1 turns them on"
    return f"{names} on the CPU, because TILEWRIGHT_CHECK says so"


def _cache() -> str:
    folder = Path(triton.knobs.cache.dir)
    try:
        existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        return f"{folder}, which cannot be written ({error.strerror}), so no kernel is kept"
    return str(folder)


def _variables() -> str:
    seconds = os.environ.get("TILEWRIGHT_WAIT_SECONDS")
    if seconds and not re.fullmatch(r"\s*\+?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*", seconds, re.I):
        raise _Fault(f"'{seconds}' is not a value of TILEWRIGHT_WAIT_SECONDS: use 0 or more")
    found = []
    for name in sorted(name for name in os.environ if name.startswith("TILEWRIGHT_")):
        likely = difflib.get_close_matches(name, _VARIABLES, n=1, cutoff=0.9)
        unknown = f"{name} means nothing" + "".join(f": is it {other}?" for other in likely)
        found.append(f"{name}={os.environ[name]}" if name in _VARIABLES else unknown)
    return "; ".join(found) or "none"


def run() -> int:
    rows: dict[str, Callable[[], str]] = {
        "tilewright": lambda: f"{tilewright.__version__} in {_native.PACKAGE}",
        "triton": _triton,
        "back end": _back_end,
        "GPU passes": _optimizer,
        "profile": _profile,
        "processor": _processor,
        "threads": _threads,
        "checks": _checks,
        "cache": _cache,
        "variables": _variables,
    }
    status = 0
    for name, describe in rows.items():
        try:
            print(f"{name:12}{describe()}")
        except (_Fault, tilewright.CompileError, tilewright.ProfileError) as fault:
            print(f"{name:12}error: {fault}")
            status = 1
    return status
