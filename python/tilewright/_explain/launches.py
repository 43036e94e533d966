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
        key = (id(getattr(kernel.src, "fn", None)), kernel.hash, repr(options))
        with lock:
            if key not in seen:
                seen.add(key)
                observe(Launch(kernel, options))

    def watched_run(function: Any, *args: Any, **kwargs: Any) -> Any:
        with setting(given=kwargs):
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
