"""Patches of Inductor that give `mode="max-autotune"` good Triton matmuls on a CPU."""

import contextlib
from collections.abc import Sequence
from typing import Any

from tilewright._triton.patching import patch

_HEURISTICS = "torch._inductor.template_heuristics.triton"
_RUNTIME = "torch._inductor.runtime.triton_heuristics"
_CODE = "torch._inductor.codegen.cpu_device_op_overrides"

# Rows, columns and depth. A program copies its operands, and a large block reuses the copies most.
# Inductor shrinks each side to fit the matrices, so these serve thin matmuls too.
_BLOCKS = (
    (128, 128, 64),
    (128, 128, 32),
    (256, 64, 128),
    (256, 32, 128),
    (64, 64, 256),
)


@patch(
    f"{_HEURISTICS}.CPUConfigHeuristic.preprocess_mm_configs(self, m, n, k, ...)", after=_HEURISTICS
)
def inductor_blocks(stock: Any) -> Sequence[Any]:
    """Inductor would try a GPU's blocks, halved, and no large one."""
    from torch._inductor import config
    from torch._inductor.template_heuristics.triton import BaseConfigHeuristic, GemmConfig

    fit = BaseConfigHeuristic.preprocess_mm_configs
    ours = [GemmConfig(*block, num_stages=1, num_warps=1) for block in _BLOCKS]

    def choose(heuristic: Any, m: Any, n: Any, k: Any, configs: Any, **named: Any) -> Any:
        if config.max_autotune_gemm_search_space == "EXHAUSTIVE":
            return stock(heuristic, m, n, k, configs, **named)
        return fit(heuristic, m, n, k, ours, **named)

    return [choose]


@patch(
    f"{_CODE}.CpuDeviceOpOverrides.import_get_raw_stream_as(self, name)",
    f"{_CODE}.CpuDeviceOpOverrides.device_guard(self, device_idx)",
    "torch._dynamo.device_interface.CpuInterface.device(device)",
    after=_CODE,
)
def inductor_timed_fusions(*stock: Any) -> Sequence[Any]:
    """Inductor times a matmul with its epilogue and without, by a script that assumes a GPU.

    For a CPU, that script would have a function of two lines where one fits, and `with pass:`.
    """
    return (
        lambda code, name: f"{name} = lambda device: 0",
        lambda code, index: "torch.cpu.stream(None)",  # does nothing
        contextlib.nullcontext,
    )


@patch(f"{_RUNTIME}.CachingAutotuner.coordinate_descent_tuning(self, ...)", after=_RUNTIME)
def inductor_descent(stock: Any) -> Sequence[Any]:
    """On a CPU, another number of warps gives the same code, so timing it measures only noise."""

    def descend(tuner: Any, *rest: Any, **named: Any) -> Any:
        if tuner.device_props.type == "cpu":
            tuner.coordesc_tuner.frozen_fields.add("num_warps")
        return stock(tuner, *rest, **named)

    return [descend]
