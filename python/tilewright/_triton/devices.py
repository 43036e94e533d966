"""Patches that let the CPU and a GPU share a process. Triton assumes one kind of device."""

import contextlib
from collections.abc import Sequence
from typing import Any

import triton

from tilewright._drivers import in_thread, is_default, local, runs_on_cpu
from tilewright._native import default_float_mode
from tilewright._triton.patching import patch
from tilewright.backend.driver import CpuDriver
from tilewright.backend.timing import Benchmarker


@patch(
    "triton.runtime.driver.DriverConfig.active(self)",
    "triton.compiler.ASTSource.make_ir(self, target, ...)",
    "triton.compiler.CompiledKernel._init_handles(self)",
)
def cpu_driver(active: Any, stock_make_ir: Any, load: Any) -> Sequence[Any]:
    """A CPU kernel is compiled and loaded under its own driver, whichever is active."""

    def driver_for(target: Any) -> Any:
        return in_thread(CpuDriver() if target.backend == "cpu" else local.driver)

    # `tl.target_info` asks the driver.
    def make_ir(source: Any, target: Any, *rest: Any, **named: Any) -> Any:
        float_mode = default_float_mode if runs_on_cpu(target) else contextlib.nullcontext
        with driver_for(target), float_mode():
            return stock_make_ir(source, target, *rest, **named)

    def init_handles(kernel: Any) -> None:
        if kernel.module is None:
            with driver_for(kernel.metadata.target):
                load(kernel)

    current = property(lambda config: local.driver or config._active or active.fget(config))
    return current, make_ir, init_handles


@patch(
    "triton.compiler.CompiledKernel.__del__(self)",
    when=lambda: hasattr(triton.compiler.CompiledKernel, "__del__"),
)
def cpu_unloading(stock: Any) -> Sequence[Any]:
    """From 3.8, a dying kernel is unloaded by the driver that is active then, whoever loaded it."""

    def unload(kernel: Any) -> None:
        if getattr(kernel, "module", None) is not None and not runs_on_cpu(kernel.metadata.target):
            stock(kernel)

    return [unload]


@patch("triton.runtime.Autotuner.cache", "triton.runtime.Autotuner.do_bench(self)")
def tuning_by_device(_: None, do_bench: Any) -> Sequence[Any]:
    driver = triton.runtime.driver
    choose_timer = do_bench.func

    def results(tuner: Any) -> Any:
        """The tuner's own are the default device's. A library's store of results stays as it is."""
        own, active = tuner.__dict__["cache"], driver._active
        if active and type(active) not in is_default:
            is_default[type(active)] = isinstance(active, CpuDriver) == CpuDriver.is_active()
        if active and not is_default[type(active)] and type(own) is dict:
            return vars(tuner).setdefault("_other_cache", {})
        return own

    class Timer:
        """Without `__set__`, so that a timer which is assigned to a tuner comes first."""

        def __get__(self, tuner: Any, owner: Any) -> Any:
            if tuner is None:
                return self
            timer = choose_timer(tuner)
            if not isinstance(driver.active, CpuDriver):
                return timer
            if not isinstance(timer, Benchmarker):
                # These options are meant for a GPU. A function of the user's own is kept.
                repeats = tuner.num_warmups, tuner.num_reps
                is_for_gpu = tuner.use_cuda_graph or repeats != (None, None)
                timer = Benchmarker(None if is_for_gpu else timer)
            return vars(tuner).setdefault("_cpu_timer", timer)

    cache = property(results, lambda tuner, new: vars(tuner).update(cache=new, _other_cache={}))
    return cache, Timer()
