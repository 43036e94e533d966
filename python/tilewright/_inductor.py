"""Changes to Inductor, the compiler behind torch.compile. Each waits until its module is there."""

import contextlib
import functools
import sys
import warnings
from collections.abc import Callable
from typing import Any

from tilewright import _gpu
from tilewright._imports import after_import


def _key_caches_by_our_passes() -> None:
    """Inductor's caches hold binaries, under the hash of Triton's installation."""
    import torch
    from torch._inductor.runtime import triton_compat

    stock = triton_compat.triton_key
    triton_compat.triton_key = lambda: stock() + (_gpu.key_suffix() if torch.version.cuda else "")


def _leave_the_driver_alone() -> None:
    """Inductor would make the CPU's driver active for good. Our kernels do not need that."""
    from torch._inductor.runtime import triton_helpers

    triton_helpers.set_driver_to_cpu = lambda: None


def _settings_for_cpu(graph: Any, has_cpp_wrapper: bool) -> dict[str, Any]:
    """Those that avoid what Inductor cannot combine with Triton kernels on a CPU."""
    import torch
    from torch._inductor import config

    if config.cpu_backend != "triton":
        return {}
    graphs = [part.graph for part in graph.modules() if isinstance(part, torch.fx.GraphModule)]
    operations = {
        str(node.target)
        for part in graphs
        for node in part.nodes
        for value in torch.utils._pytree.tree_leaves(node.meta.get("val"))
        if node.op == "call_function" and isinstance(value, torch.Tensor) and value.is_cpu
    }
    if not operations:
        return {}
    if has_cpp_wrapper or "flex_attention" in operations:
        cause = "cpp_wrapper" if has_cpp_wrapper else "flex_attention"
        message = f"this graph is compiled to C++: Inductor has no {cause} for Triton on a CPU"
        warnings.warn(message, RuntimeWarning, 1)
        return {"cpu_backend": "cpp"}
    # It writes the benchmark of a fusion only for a GPU, and its C++ matmul only beside C++.
    matmuls = [name.strip() for name in config.max_autotune_gemm_backends.upper().split(",")]
    return {
        "benchmark_epilogue_fusion": False,
        "benchmark_fusion": False,
        "max_autotune_gemm_backends": ",".join(name for name in matmuls if name != "CPP") or "ATEN",
    }


def _adjust_settings() -> None:
    module = sys.modules["torch._inductor.compile_fx"]
    stock = module._compile_fx_inner

    @functools.wraps(stock)
    def compile_graph(graph: Any, *rest: Any, **named: Any) -> Any:
        with module.config.patch(_settings_for_cpu(graph, named.get("cpp_wrapper", False))):
            return stock(graph, *rest, **named)

    vars(module)["_compile_fx_inner"] = compile_graph


def _if_recognised(change: Callable[[], None]) -> None:
    with contextlib.suppress(ImportError, AttributeError):
        change()


def install() -> None:
    for module, change in [
        ("runtime.triton_compat", _key_caches_by_our_passes),
        ("runtime.triton_helpers", _leave_the_driver_alone),
        ("compile_fx", _adjust_settings),
    ]:
        after_import(f"torch._inductor.{module}", functools.partial(_if_recognised, change))
