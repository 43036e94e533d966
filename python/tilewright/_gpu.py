"""Puts our passes into Triton's NVIDIA back end.

The back end's `add_stages` is wrapped, which leaves Triton's one slot for a hook to its users. So
is its `hash`, on which Triton's disk cache is keyed: stock and optimized binaries never meet there.
"""

import contextlib
import contextvars
import dataclasses
import functools
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from tilewright import _compat, _gpu_pipes, _native
from tilewright.errors import CompileError, FallbackWarning

Metadata = dict[str, Any]
Stage = Callable[[Any, Metadata], Any]
Options = dict[str, int | str]

# Options for our pipelines, or None for stock Triton.
_override: contextvars.ContextVar[Options | None] = contextvars.ContextVar("tilewright_gpu")
# Set if whoever compiles would answer questions about each launch: more options, for asking them.
_asking: contextvars.ContextVar[Options | None] = contextvars.ContextVar("tilewright_asking")

# The shared memory that a program may use, by compute capability. All others allow 99 KB.
_SHARED_KB = {70: 96, 75: 64, 80: 163, 87: 163, 90: 227, 100: 227, 103: 227}


def current_options() -> Options | None:
    return _override.get(None if os.environ.get("TILEWRIGHT_GPU") == "0" else {})


def is_enabled() -> bool:
    return current_options() is not None


def key_suffix() -> str:
    """What tells our binaries from stock's, and from those of another build, in a cache's key."""
    if (options := current_options()) is None:
        return ""
    try:
        build = _native.fingerprint()
    except CompileError:
        build = "unloadable"
    return f"-tilewright-{build}-{sorted(options.items())}"


@contextlib.contextmanager
def _setting(variable: contextvars.ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def compiling_with(options: Options | None) -> contextlib.AbstractContextManager[None]:
    """It does not affect kernels that are already in memory."""
    return _setting(_override, options)


def asking(options: Options) -> contextlib.AbstractContextManager[None]:
    """Here a compilation raises `HasQuestions` if what is true of a launch would change it."""
    return _setting(_asking, options)


class HasQuestions(Exception):
    """Holds the kernel's TTIR, in generic form, and the questions."""


@dataclasses.dataclass
class Optimized:
    """A module that has been through the `ttir` stage, in place of the front end's."""

    module: Any

    def __str__(self) -> str:
        return str(self.module)


def questions_about(ttir: str, options: Options) -> bytes:
    """Empty if there are none, or if the text is unreadable: a rewrite then says why."""
    try:
        return _native.translate("nvidia-questions", ttir, **options).output
    except CompileError:
        return b""


class _Compilation:
    """The stages of one kernel, with what it takes to start again as stock Triton."""

    def __init__(self, stages: dict[str, Stage], options: Options) -> None:
        self.stock = dict(stages)
        self.options = options
        # The first module that we replaced: the stage that it feeds, itself, and its metadata.
        self.replaced: tuple[str, Any, Metadata] | None = None

    def make_ttir(self, module: Any, metadata: Metadata) -> Any:
        if isinstance(module, Optimized):
            return module.module
        return self.stock["ttir"](module, metadata)

    def run(self, name: str, module: Any, metadata: Metadata) -> Any:
        try:
            if name != "ttgir":
                result = self.stock[name](module, metadata)
                limit = _SHARED_KB.get(metadata["target"].arch, 99) << 10
                if self.replaced and metadata.get("shared", 0) > limit:
                    return self.restart(name, metadata, "ours needs too much shared memory")
                return result
            self.ask(module)
            module = self.rewrite("nvidia-ttir", "ttgir", module, metadata)
            module = self.stock["ttgir"](module, metadata)
            return self.rewrite("nvidia-ttgir", "llir", module, metadata)
        except Exception as error:
            if not self.replaced:
                raise
            # If stock Triton fails too, the kernel is at fault, and that error is the one to show.
            result = self.restart(name, metadata, str(error))
            warnings.warn(f"stock Triton compiled this kernel: {error}", FallbackWarning, 1)
            return result

    def ask(self, module: Any) -> None:
        if (extra := _asking.get(None)) is not None:
            ttir = _compat.generic_text(module)
            if questions := questions_about(ttir, self.options | extra):
                raise HasQuestions(ttir, questions)

    def rewrite(self, pipeline: str, next_stage: str, module: Any, metadata: Metadata) -> Any:
        """Runs one of our pipelines. `module` is left as it is."""
        earlier = self.replaced
        self.replaced = earlier or (next_stage, module, dict(metadata))
        result = _native.translate(pipeline, _compat.generic_text(module), **self.options)
        metadata["tilewright_remarks"] = metadata.get("tilewright_remarks", "") + result.remarks
        if not result.output:
            self.replaced = earlier
            return module
        metadata["tilewright_changed"] = True
        return _compat.parse_module(result.output, module.context)

    def restart(self, last: str, metadata: Metadata, reason: str) -> Any:
        """Runs the stock stages from the first module that we replaced, up to stage `last`."""
        assert self.replaced
        first, module, saved = self.replaced
        self.replaced = None
        metadata.clear()
        metadata.update(saved, tilewright_remarks=f"stock kernel kept: {reason}\n")
        names = list(self.stock)
        for name in names[names.index(first) : names.index(last) + 1]:
            module = self.stock[name](module, metadata)
        return module


def _install() -> None:
    from triton.backends.compiler import Language
    from triton.backends.nvidia.compiler import CUDABackend

    stock_hash, stock_stages = CUDABackend.hash, CUDABackend.add_stages
    stock_init = CUDABackend.__init__

    @functools.wraps(stock_init)
    def init(backend: Any, target: Any) -> None:
        stock_init(backend, target)
        # Not sooner, because Triton's JIT is half imported while this package is.
        with contextlib.suppress(ImportError, AttributeError):
            from tilewright import _cache, _gpu_launch

            _cache.install()
            _gpu_launch.install()

    @functools.wraps(stock_hash)
    def backend_hash(backend: Any) -> str:
        return f"{stock_hash(backend)}{key_suffix()}"

    @functools.wraps(stock_stages)
    def add_stages(backend: Any, stages: dict[str, Stage], settings: Any, language: Any) -> None:
        stock_stages(backend, stages, settings, language)
        # The author of a Gluon kernel has chosen its layouts.
        if (options := current_options()) is None or language != Language.TRITON:
            return
        compilation = _Compilation(stages, options | {"warps": settings.num_warps})
        names = list(stages)
        for name in names[names.index("ttgir") :]:
            stages[name] = functools.partial(compilation.run, name)
        stages["ttir"] = compilation.make_ttir
        plain_ttgir = stages["ttgir"]

        def stock_ttgir(**changes: int) -> Stage:
            changed: dict[str, Stage] = {}
            stock_stages(backend, changed, dataclasses.replace(settings, **changes), language)
            return changed["ttgir"]

        stages["ttgir"] = lambda module, metadata: (
            _gpu_pipes.make_ttgir(module, metadata, stock_ttgir, options)
            if _gpu_pipes.uses_pipes(module)
            else plain_ttgir(module, metadata)
        )

    CUDABackend.hash, CUDABackend.add_stages, CUDABackend.__init__ = backend_hash, add_stages, init


def install() -> None:
    """Does nothing to a Triton without an NVIDIA back end, or with one that we do not recognise."""
    with contextlib.suppress(ImportError, AttributeError):
        _install()
