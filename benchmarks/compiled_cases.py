"""Kernels that torch.compile must compile before it knows their sizes. For `gpu.py --cases`."""

from collections.abc import Callable
from typing import Any

import torch
import triton

from kernels import matmul

Call = Callable[[], Any]


def product(m: int, n: int, k: int) -> Call:
    def multiply(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        (m, k), n = a.shape, b.shape[1]
        c, grid = a.new_empty(m, n), (triton.cdiv(m, 128), triton.cdiv(n, 128))
        matmul[grid](a, b, c, m, n, k, k, 1, n, 1, 128, 128, 32)
        return c

    a, b = (torch.randn(shape, dtype=torch.half, device="cuda") for shape in ((m, k), (k, n)))
    compiled = torch.compile(multiply, dynamic=True)
    return lambda: compiled(a, b)


def on(function: Callable[[torch.Tensor], torch.Tensor], *shape: int) -> Call:
    x = torch.randn(shape, dtype=torch.half, device="cuda")
    compiled = torch.compile(function, dynamic=True)
    return lambda: compiled(x)


SUITES: dict[str, dict[str, Callable[[], Call]]] = {
    "compiled": {
        "odd_matmul": lambda: product(2047, 2049, 2051),
        "even_matmul": lambda: product(2044, 2052, 2060),
        "padding": lambda: on(lambda x: torch.nn.functional.pad(x, (1, 2, 3, 4)), 64, 61, 62, 63),
        "shuffle": lambda: on(lambda x: torch.pixel_shuffle(x, 2) + 1, 32, 64, 61, 63),
    }
}
APPROXIMATE = {"odd_matmul", "even_matmul"}
