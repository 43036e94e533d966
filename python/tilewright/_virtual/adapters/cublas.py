"""Triton's own binding of cuBLAS, which its tutorials and tests compare with."""

from typing import Any


class CublasLt:
    """As the binding, this takes `b` transposed."""

    def __init__(self, workspace: Any) -> None:
        """None is needed."""

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        out.copy_(a.float() @ b.float().T)

    def gemm(self, a: Any, b: Any, c: Any, out: Any, alpha: float, beta: float) -> None:
        out.copy_(alpha * (a.float() @ b.float().T) + beta * c.float())
