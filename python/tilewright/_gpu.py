"""Puts our passes among the stages of Triton's NVIDIA back end."""

import contextlib
import contextvars
import dataclasses
import functools
import json
import os
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from tilewright import _compat, _gpu_pipes, _native, _virtual
from tilewright.errors import CompileError, FallbackWarning

Metadata = dict[str, Any]
Stage = Callable[[Any, Metadata], Any]
Options = dict[str, int | str]

# Options for our pipelines, or None for stock Triton.
_override: contextvars.ContextVar[Options | None] = contextvars.ContextVar("tilewright_gpu")
# Set if whoever compiles would evaluate guards at each launch: more options, for deriving them.
_guarding: contextvars.ContextVar[Options | None] = contextvars.ContextVar("tilewright_guards")
# Set while a launch is only being timed.
is_trial = contextvars.ContextVar("tilewright_trial", default=False)


@functools.cache
def architecture(capability: int) -> dict[str, int]:
    """Its `shared_bytes` for a program, a likely number of `multiprocessors`, whether it was
    `timed`, and whether a `dependent_launch` pays there."""
    return dict(json.loads(_native.translate("nvidia-target", "", capability=capability).output))


def launch_options(settings: Any) -> Options:
    """What our passes must know of Triton's options for a kernel, or of its metadata."""
    return {
        "capability": settings.arch.removeprefix("sm"),
        "warps": settings.num_warps,
        "stages": max(0, settings.num_stages),
        "blocks": settings.num_ctas,
    }


def current_options() -> Options | None:
    is_off = os.environ.get("TILEWRIGHT_GPU") == "0" or _virtual.settings()
    return _override.get(None if is_off else {})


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
def setting(variable: contextvars.ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def compiling_with(options: Options | None) -> contextlib.AbstractContextManager[None]:
    """It does not affect kernels that are already in memory."""
    return setting(_override, options)


def guarding(options: Options) -> contextlib.AbstractContextManager[None]:
    """Here a compilation raises `HasGuards` if what is true of a launch would change it."""
    return setting(_guarding, options)


class HasGuards(Exception):
    """Holds the kernel's TTIR, in generic form, and its guards."""


@dataclasses.dataclass
class Optimized:
    """A module that has been through the `ttir` stage, in place of the front end's."""

    module: Any

    def __str__(self) -> str:
        return str(self.module)


def guards_of(ttir: str, options: Options) -> bytes:
    """Empty if there are none, or if the text is unreadable: a rewrite then says why."""
    try:
        return _native.translate("nvidia-questions", ttir, **options).output
    except CompileError:
        return b""


def layouts_of_sums(binary: Any) -> str:
    """They decide the order of the steps of its reductions and scans. Empty if we cannot tell."""
    try:
        ttgir = _compat.generic_form(binary.asm["ttgir"])
        return _native.translate("nvidia-sums", ttgir).output.decode()
    except (KeyError, RuntimeError, CompileError):
        return ""


def _exceeds_shared_memory(metadata: Metadata) -> bool:
    return bool(metadata.get("shared", 0) > architecture(metadata["target"].arch)["shared_bytes"])


def _has_producer(metadata: Metadata) -> bool:
    return "tilewright_producer_warps" in metadata


class _Compilation:
    """The stages of one kernel, with what it takes to start again as stock Triton."""

    def __init__(
        self, stages: dict[str, Stage], stock_ttgir: Callable[..., Stage], options: Options
    ) -> None:
        self.stock = dict(stages)
        self.stock_ttgir = stock_ttgir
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
                if name == "ptx" and self.replaced:
                    is_faulty = self.must_avoid_ptxas_faults(metadata)
                    options = self.options | {"split-additions": is_faulty}
                    result = _native.translate("nvidia-ptx", result, **options).output.decode()
                if name == "cubin" and _has_producer(metadata) and _gpu_pipes.spills(result):
                    return self.restart(name, metadata, "registers would spill")
                if self.replaced and _exceeds_shared_memory(metadata):
                    return self.restart(name, metadata, "ours needs too much shared memory")
                return result
            self.stop_at_guards(module)
            module = self.rewrite("nvidia-ttir", "ttgir", module, metadata)
            if self.must_avoid_ptxas_faults(metadata):
                self.options = self.options | {"await-registers": 1}
            if (answers := module.get_int_attr("tw.answers")) is not None:
                metadata["tilewright_answers"] = answers
            warps = module.get_int_attr("tw.warps")
            if producers := module.get_int_attr("tw.producer_warps"):
                metadata["tilewright_producer_warps"] = producers
                return self.lay_out_pipes(module, metadata, warps or metadata["num_warps"])
            lay_out = self.stock_ttgir(num_warps=warps) if warps else self.stock["ttgir"]
            module = lay_out(module, metadata)
            module = self.rewrite("nvidia-ttgir", "llir", module, metadata)
            if self.may_start_early(metadata):
                module = self.rewrite("nvidia-dependent-launch", "llir", module, metadata, "waits")
            return module
        except Exception as error:
            if not self.replaced:
                raise
            # If stock Triton fails too, the kernel is at fault, and that error is the one to show.
            result = self.restart(name, metadata, str(error))
            how = "stock Triton compiled" if "tilewright_fallback" in metadata else "no pipes for"
            warnings.warn(f"{how} this kernel: {error}", FallbackWarning, 1)
            return result

    def lay_out_pipes(self, module: Any, metadata: Metadata, warps: int) -> Any:
        """The consumer gets the layouts that it would have without pipes."""
        parts = _gpu_pipes.lay_out(module, metadata, self.stock_ttgir, self.options, warps)
        parts[0] = self.rewrite("nvidia-ttgir", "llir", parts[0], metadata)
        return _gpu_pipes.join(parts)

    def must_avoid_ptxas_faults(self, metadata: Metadata) -> bool:
        """A kernel that we leave as it is keeps stock's luck, and stock's speed."""
        return bool(self.replaced) and _compat.has_faulty_ptxas(metadata["target"].arch)

    def may_start_early(self, metadata: Metadata) -> bool:
        pays = architecture(metadata["target"].arch)["dependent_launch"]
        # Whoever sets `launch_pdl` has placed the waits, or wants none.
        return bool(pays and self.options.get("waits", True) and not metadata["launch_pdl"])

    def stop_at_guards(self, module: Any) -> None:
        if (extra := _guarding.get(None)) is not None:
            ttir = _compat.generic_text(module)
            if guards := guards_of(ttir, self.options | extra):
                raise HasGuards(ttir, guards)

    def rewrite(
        self, pipeline: str, next_stage: str, module: Any, metadata: Metadata, mark: str = "changed"
    ) -> Any:
        """Runs one of our pipelines, and marks the metadata if it acts. `module` stays as it is."""
        if self.options.get("stock"):
            return module
        earlier = self.replaced
        self.replaced = earlier or (next_stage, module, dict(metadata))
        result = _native.translate(pipeline, _compat.generic_text(module), **self.options)
        metadata["tilewright_remarks"] = metadata.get("tilewright_remarks", "") + result.remarks
        metadata["tilewright_notes"] = metadata.get("tilewright_notes", []) + result.notes
        if not result.output:
            self.replaced = earlier
            return module
        metadata[f"tilewright_{mark}"] = True
        return _compat.parse_module(result.output, module.context)

    def restart(self, last: str, metadata: Metadata, reason: str) -> Any:
        """Runs the stages from the first module that we replaced, up to stage `last`: ours without
        pipes if it had those, and otherwise stock's."""
        assert self.replaced
        if self.options.get("candidate"):  # it has other warps or stages than the author's
            raise CompileError(reason)
        first, module, saved = self.replaced
        self.replaced, had_pipes = None, _has_producer(metadata)
        metadata.clear()
        metadata.update(saved, tilewright_notes=[])
        if had_pipes:
            self.options = self.options | {"pipes": 0}
            metadata["tilewright_remarks"] = f"pipes: none, since {reason}\n"
        else:
            metadata["tilewright_fallback"] = reason
            metadata["tilewright_remarks"] = f"stock kernel kept: {reason}\n"
        names, kernel = list(self.stock), module.get_entry_func_name()
        for name in names[names.index(first) : names.index(last) + 1]:
            stage = functools.partial(self.run, name) if had_pipes else self.stock[name]
            module = stage(module, metadata)
            _compat.replace_cached(metadata["hash"], kernel, name, module)
        return module


def add_stages(stock: Any, stages: dict[str, Stage], settings: Any, language: Any) -> None:
    """As `stock`, which is the back end's own `add_stages`."""
    stock(stages, settings, language)
    # The author of a Gluon kernel has chosen its layouts.
    if (options := current_options()) is None or language.name != "TRITON":
        return

    def stock_ttgir(**changes: int) -> Stage:
        changed: dict[str, Stage] = {}
        stock(changed, dataclasses.replace(settings, **changes), language)
        return changed["ttgir"]

    # A limit on registers is meant for the author's warps.
    may_pipe = options.get("pipes", 1) and settings.maxnreg is None and _compat.has_hopper_pipes()
    launch = launch_options(settings) | {
        "pipes": int(bool(may_pipe)),
        "triton": _compat.triton_version()[1],
    }
    compilation = _Compilation(stages, stock_ttgir, options | launch)
    names = list(stages)
    for name in names[names.index("ttgir") :]:
        stages[name] = functools.partial(compilation.run, name)
    stages["ttir"] = compilation.make_ttir
    plain_ttgir = stages["ttgir"]
    stages["ttgir"] = lambda module, metadata: (
        _gpu_pipes.make_ttgir(module, metadata, stock_ttgir, options)
        if _gpu_pipes.uses_pipes(module)
        else plain_ttgir(module, metadata)
    )
