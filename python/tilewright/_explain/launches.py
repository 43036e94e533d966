"""Finds out which kernels a program launches, whether they are compiled now or were cached."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple
from unittest import mock

from tilewright import _compat


class Launch(NamedTuple):
    kernel: Any
    # As the caller gave them. The CPU's kernel has forgotten those that only a GPU heeds.
    options: dict[str, Any]
    # The grid and all arguments, if it came through `@triton.jit`.
    call: tuple[tuple[int, ...], tuple[Any, ...]] | None


def _call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    named = {name: kwargs[name] for name in function.arg_names if name in kwargs}
    bound = function.signature.bind(*args, **named)
    bound.apply_defaults()
    grid = kwargs["grid"]
    return grid(bound.arguments) if callable(grid) else grid, tuple(bound.arguments.values())


@contextlib.contextmanager
def watching(observe: Callable[[Launch], None]) -> Iterator[None]:
    """Calls `observe` for each distinct launch, but not for an autotuner's trials."""
    from triton.compiler import CompiledKernel
    from triton.runtime import Autotuner, JITFunction

    run, bench, load = JITFunction.run, Autotuner._bench, CompiledKernel._init_handles
    seen: set[tuple[Any, ...]] = set()
    lock, thread = threading.RLock(), threading.local()

    @contextlib.contextmanager
    def setting(**state: Any) -> Iterator[None]:
        with mock.patch.dict(vars(thread), state):
            yield

    def notice(kernel: Any) -> None:
        if getattr(thread, "is_trial", False):
            return
        given = getattr(thread, "given", None) or kernel.metadata._asdict()
        names = _compat.gpu_option_names() - {"arch", "backend_name"}
        names -= set(getattr(getattr(kernel.src, "fn", None), "arg_names", ()))
        options = {name: value for name, value in given.items() if name in names}
        key = (id(getattr(kernel.src, "fn", None)), kernel.src.hash(), repr(options))
        with lock:
            if key not in seen:
                seen.add(key)
                call = getattr(thread, "call", None)
                observe(Launch(kernel, options, call and _call(*call)))

    def watched_run(function: Any, *args: Any, **kwargs: Any) -> Any:
        with setting(given=kwargs, call=None if kwargs.get("warmup") else (function, args, kwargs)):
            kernel = run(function, *args, **kwargs)
            if not kwargs.get("warmup") and isinstance(kernel, CompiledKernel):
                notice(kernel)
        return kernel

    def watched_bench(*args: Any, **kwargs: Any) -> Any:
        with setting(is_trial=True):
            return bench(*args, **kwargs)

    # torch.compile comes only through here. So does a kernel whose first launch fails.
    def watched_load(kernel: Any) -> None:
        if kernel.module is None:
            notice(kernel)
        load(kernel)

    with (
        mock.patch.object(JITFunction, "run", watched_run),
        mock.patch.object(Autotuner, "_bench", watched_bench),
        mock.patch.object(CompiledKernel, "_init_handles", watched_load),
    ):
        yield
