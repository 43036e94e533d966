from collections.abc import Callable, Hashable, Iterable
from typing import Any

# What a compiled kernel's `run` is, with the function and the packed metadata to pass to it.
Launcher = tuple[Callable[..., None], Any, Any]

def install(
    run_jit: Any,
    run_autotuner: Any,
    run_heuristics: Any,
    all_kwargs: Any,
    jit_type: type,
    autotuner_type: type,
    method_type: type,
    config_type: type,
    constexpr_type: type,
    drivers: Any,
    threads_drivers: Any,
    is_default: dict[type, bool],
    shortcuts: dict[Any, Any],
    runtime_knobs: Any,
    compilation_knobs: Any,
    plan: Callable[[Any, Any], Any],
    learn: Callable[[Any, Hashable, Any], None],
    /,
) -> None:
    """Names the three `run` methods that `subscript` may stand in for, and what they read."""

def subscript(kernel: Any, grid: Any, /) -> Callable[..., Any]:
    """As `kernel[grid]`."""

def bind_guards(
    guards: bytes, positions: tuple[int, ...], multiprocessors: int, /
) -> Callable[..., int]:
    """A function from `(x, y, z, *arguments)` of a launch to its answers, two bits for each.

    `guards` is the output of the pipeline `nvidia-questions`. `positions` says where each of the
    kernel's parameters stands among the arguments. Raises ValueError if one is missing.
    """

def bind_outline(positions: Iterable[int], /) -> Callable[..., Hashable]:
    """The same, but to the bit length of `x * y * z` and the arguments at `positions`."""

def bind_switch(
    key_of: Callable[..., Hashable], known: dict[Any, Launcher], choose: Callable[..., Launcher], /
) -> Callable[..., None]:
    """A `run` that passes each launch on to the launcher under its key, or else to a chosen one."""

def bind_cuda(
    stock: Callable[..., None],
    codes: str,
    threads: int,
    shared_bytes: int,
    waits: bool,
    functions: bytes,
    /,
) -> Callable[..., None]:
    """A quicker `stock`, for a kernel that `waits` for its predecessor or not.

    `codes` has a letter for each argument, and `functions` the addresses of `_cuda.FUNCTIONS`.
    """
