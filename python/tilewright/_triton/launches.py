"""Patches that tell `tilewright explain` of each launch, whether its kernel is new or cached."""

import contextlib
import contextvars
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import triton

from tilewright import _compat
from tilewright._gpu import is_trial, setting
from tilewright._triton.patching import patch


class Launch(NamedTuple):
    kernel: Any
    # As the caller gave them. The CPU's kernel has forgotten those that only a GPU heeds.
    options: dict[str, Any]
    # The grid and all arguments, if it came through `@triton.jit`.
    call: tuple[tuple[int, ...], tuple[Any, ...]] | None


# For each observer, the launches that it has been told of.
_observers: dict[Callable[[Launch], None], set[Any]] = {}
_lock = threading.RLock()
_jit_call = contextvars.ContextVar[Any]("tilewright_call", default=(None, (), {}))


@contextlib.contextmanager
def watching(observe: Callable[[Launch], None]) -> Iterator[None]:
    """Calls `observe` for each distinct launch, but not for an autotuner's trials."""
    _observers[observe] = set()
    try:
        yield
    finally:
        del _observers[observe]


def _bind(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    named = {name: kwargs[name] for name in function.arg_names if name in kwargs}
    bound = function.signature.bind(*args, **named)
    bound.apply_defaults()
    grid = kwargs["grid"]
    return grid(bound.arguments) if callable(grid) else grid, tuple(bound.arguments.values())


def _notice(kernel: Any) -> None:
    if is_trial.get() or not _observers:
        return
    function, args, kwargs = _jit_call.get()
    names = _compat.gpu_option_names() - {"arch", "backend_name"}
    names -= set(getattr(getattr(kernel.src, "fn", None), "arg_names", ()))
    options = {k: v for k, v in (kwargs or kernel.metadata._asdict()).items() if k in names}
    key = (id(getattr(kernel.src, "fn", None)), kernel.src.hash(), repr(options))
    with _lock:
        for observe, seen in list(_observers.items()):
            if key not in seen:
                seen.add(key)
                is_launched = function and not kwargs.get("warmup")
                call = _bind(function, args, kwargs) if is_launched else None
                observe(Launch(kernel, options, call))


@patch(
    "triton.JITFunction.run(self, ...)",
    "triton.compiler.CompiledKernel._init_handles(self)",
    after="tilewright._explain",
)
def explained_launches(run: Any, load: Any) -> Sequence[Any]:
    def watched_run(function: Any, *args: Any, **kwargs: Any) -> Any:
        with setting(_jit_call, (function, args, kwargs)):
            kernel = run(function, *args, **kwargs)
            if not kwargs.get("warmup") and isinstance(kernel, triton.compiler.CompiledKernel):
                _notice(kernel)
        return kernel

    # torch.compile comes only through here. So does a kernel whose first launch fails.
    def watched_load(kernel: Any) -> None:
        if kernel.module is None:
            _notice(kernel)
        load(kernel)

    return watched_run, watched_load
