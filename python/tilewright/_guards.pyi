from collections.abc import Callable
from typing import Any

def bind(
    guards: bytes, positions: tuple[int, ...], multiprocessors: int, /
) -> Callable[[int, int, int, tuple[Any, ...]], int]:
    """A function from the grid and the arguments of a launch to its answers, two bits for each.

    `guards` is the output of the pipeline `nvidia-questions`. `positions` says where each of the
    kernel's parameters stands among the arguments. Raises ValueError if one is missing.
    """
