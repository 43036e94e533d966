"""Patches of Inductor, the compiler behind torch.compile."""

import operator
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from tilewright import _gpu
from tilewright._triton.patching import outcomes, patch

_COMPAT = "torch._inductor.runtime.triton_compat"
_HELPERS = "torch._inductor.runtime.triton_helpers"
_HEURISTICS = "torch._inductor.runtime.triton_heuristics"
_COMPILE = "torch._inductor.compile_fx"


@patch(f"{_COMPAT}.triton_key()", after=_COMPAT)
def inductor_cache_key(stock: Any) -> Sequence[Any]:
    """Inductor's caches hold binaries, under the hash of Triton's installation."""

    def key() -> Any:
        if not sys.modules["torch"].version.cuda:
            return stock()
        # They also remember which kernels bypass our launcher.
        return stock() + _gpu.key_suffix() + "-profile" * bool(os.environ.get("TILEWRIGHT_PROFILE"))

    return [key]


@patch(
    f"{_HEURISTICS}.CachingAutotuner._precompile_config(self, cfg)",
    f"{_HEURISTICS}.TritonCompileResult.make_launcher(self)",
    f"{_HEURISTICS}.StaticTritonCompileResult.can_statically_launch(kernel, ...)",
    after=_HEURISTICS,
)
def inductor_variants(precompile: Any, make_launcher: Any, launch_statically: Any) -> Sequence[Any]:
    """Inductor compiles before it launches, and so gets the variant that is likely to be needed."""
    from tilewright import _gpu_ahead

    def precompile_likely(tuner: Any, config: Any) -> Any:
        # A stored binary is launched by C++ that knows nothing of guards.
        if tuner.device_props.type != "cuda" or tuner.inductor_meta.get("store_cubin"):
            return precompile(tuner, config)
        with _gpu_ahead.compiling(tuner.fn, tuner.triton_meta["signature"]):
            return precompile(tuner, config)

    def make_guarded_launcher(result: Any) -> Any:
        if _gpu_ahead.needs_launcher(result.kernel) and not result.inductor_meta.get("store_cubin"):
            guarded = object.__new__(type(result))  # a copy would go through its pickling
            kernel = _gpu_ahead.Guarded(result.kernel, result.compile_meta["num_warps"])
            vars(guarded).update(vars(result), kernel=kernel)
            return make_launcher(guarded)
        return make_launcher(result)

    def launch_statically_if_plain(kernel: Any, *rest: Any, **named: Any) -> Any:
        is_plain = not _gpu_ahead.needs_launcher(kernel)
        return launch_statically(kernel, *rest, **named) if is_plain else None

    return precompile_likely, make_guarded_launcher, staticmethod(launch_statically_if_plain)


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
    settings = {"max_autotune_gemm_backends": others or "ATEN"}
    # Its Triton convolution takes no bias, which on a CPU it is given all the same.
    if "aten.convolution.default" in operations:
        settings["max_autotune_conv_backends"] = "ATEN"
    return settings


@patch(f"{_COMPILE}._compile_fx_inner(gm, ...)", after=_COMPILE)
def inductor_settings(stock: Any) -> Sequence[Any]:
    from torch._inductor import config

    # Raises if one of these settings is gone.
    operator.attrgetter("cpu_backend", "max_autotune_gemm_backends", "max_autotune_conv_backends")(
        config
    )

    def compile_graph(graph: Any, *rest: Any, **named: Any) -> Any:
        with config.patch(_settings_for_cpu(config, graph, named.get("cpp_wrapper", False))):
            return stock(graph, *rest, **named)

    return [compile_graph]
