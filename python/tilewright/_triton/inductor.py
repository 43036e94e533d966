"""Patches of Inductor, the compiler behind torch.compile."""

import operator
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tilewright import _gpu
from tilewright._triton.patching import outcomes, patch

_COMPAT = "torch._inductor.runtime.triton_compat"
_HELPERS = "torch._inductor.runtime.triton_helpers"
_COMPILE = "torch._inductor.compile_fx"
# Inductor writes the benchmark of a fusion only for a GPU.
_UNTIMED_FUSION = {"benchmark_epilogue_fusion": False, "benchmark_fusion": False}


@patch(f"{_COMPAT}.triton_key()", after=_COMPAT)
def inductor_cache_key(stock: Any) -> Sequence[Any]:
    """Inductor's caches hold binaries, under the hash of Triton's installation."""
    return [lambda: stock() + (_gpu.key_suffix() if sys.modules["torch"].version.cuda else "")]


@patch(f"{_HELPERS}.set_driver_to_cpu()", after=_HELPERS, when=lambda: not outcomes["cpu_driver"])
def inductor_driver(stock: Any) -> Sequence[Any]:
    """Inductor would make the CPU's driver active for good. Our kernels do not need that."""
    return [lambda: None]


def _settings_for_cpu(config: Any, graph: Any, has_cpp_wrapper: bool) -> dict[str, Any]:
    """Those that avoid what Inductor cannot combine with Triton kernels on a CPU."""
    torch = sys.modules["torch"]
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
    # Its C++ matmul works only beside C++ kernels.
    matmuls = [name.strip() for name in config.max_autotune_gemm_backends.upper().split(",")]
    others = ",".join(name for name in matmuls if name != "CPP")
    return {"max_autotune_gemm_backends": others or "ATEN", **_UNTIMED_FUSION}


@patch(f"{_COMPILE}._compile_fx_inner(gm, ...)", after=_COMPILE)
def inductor_settings(stock: Any) -> Sequence[Any]:
    from torch._inductor import config

    # Raises if one of these settings is gone.
    operator.attrgetter("cpu_backend", "max_autotune_gemm_backends", *_UNTIMED_FUSION)(config)

    def compile_graph(graph: Any, *rest: Any, **named: Any) -> Any:
        with config.patch(_settings_for_cpu(config, graph, named.get("cpp_wrapper", False))):
            return stock(graph, *rest, **named)

    return [compile_graph]
