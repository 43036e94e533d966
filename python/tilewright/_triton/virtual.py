"""The patches of `tilewright run`. No other process gets them."""

import copy
import dataclasses
import functools
import inspect
import sys
import time
from collections.abc import Sequence
from typing import Any

import triton

from tilewright import _compat, _virtual
from tilewright._triton.patching import patch


def _is_virtual() -> bool:
    return _virtual.settings() is not None


@patch(when=_is_virtual)
def virtual_backend() -> Sequence[Any]:
    from triton._C.libtriton import nvidia

    from tilewright._virtual.adapters import Extensions, cublas
    from tilewright._virtual.backend import VirtualBackend, VirtualDriver

    _compat.gpu_option_names()  # remembers those of the back end that goes
    known = triton.backends.backends
    known["nvidia"] = dataclasses.replace(
        known["cpu"], compiler=VirtualBackend, driver=VirtualDriver
    )
    nvidia.cublas.CublasLt = cublas.CublasLt
    sys.meta_path.insert(0, Extensions())
    return []


@patch(after="torch", when=_is_virtual)
def virtual_pytorch() -> Sequence[Any]:
    from tilewright._virtual import pytorch

    pytorch.install()
    return []


@patch(after="vllm.platforms", when=_is_virtual)
def virtual_vllm() -> Sequence[Any]:
    from tilewright._virtual.adapters import vllm

    vllm.adapt()
    return []


@patch(
    "triton.runtime.Autotuner._bench(self, ...)",
    "triton.runtime.Autotuner.check_disk_cache(self, tuning_key, configs, bench_fn)",
    when=_is_virtual,
)
def virtual_autotuners(stock: Any, _: Any) -> Sequence[Any]:
    from tilewright._virtual import configs

    def bench(tuner: Any, *args: Any, **named: Any) -> Any:
        return configs.bench(stock, tuner, *args, **named)

    return bench, lambda tuner, key, entrants, choose: choose()


@patch(
    "triton.testing.Mark._run(self, bench, ...)",
    "triton.testing.do_bench(fn, ...)",
    "triton.testing.do_bench_cudagraph(fn, ...)",
    when=_is_virtual,
)
def virtual_benchmarks(run: Any, *timers: Any) -> Sequence[Any]:
    """Benchmarks are sized for a GPU. Each runs its first size, once."""

    def run_first(mark: Any, benchmark: Any, *rest: Any, **named: Any) -> Any:
        first = copy.copy(benchmark)
        first.x_vals = list(benchmark.x_vals)[:1]
        return run(mark, first, *rest, **named)

    def time_once(stock: Any, *args: Any, **named: Any) -> Any:
        given = inspect.signature(stock).bind(*args, **named).arguments
        start = time.perf_counter()
        given["fn"]()
        milliseconds = (time.perf_counter() - start) * 1e3
        summary = given.get("quantiles"), given.get("return_mode", "mean")
        return triton.testing._summarize_statistics([milliseconds], *summary)

    return run_first, *(functools.partial(time_once, timer) for timer in timers)
