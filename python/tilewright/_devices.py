"""Lets the CPU and a GPU share a process. Triton assumes one kind of device, the active one."""

import functools
from typing import Any

from tilewright import _drivers
from tilewright.backend.driver import CpuDriver
from tilewright.backend.timing import Benchmarker


def _use_the_cpu_driver_for_cpu_kernels() -> None:
    from triton.compiler import ASTSource, CompiledKernel
    from triton.runtime import driver

    active, load = type(driver).active.fget, CompiledKernel._init_handles
    stock_make_ir, unload = ASTSource.make_ir, getattr(CompiledKernel, "__del__", None)

    def driver_for(target: Any) -> Any:
        is_cpu = target.backend == "cpu"
        return _drivers.in_thread(CpuDriver() if is_cpu else _drivers.local.driver)

    # `tl.target_info` asks the driver.
    @functools.wraps(stock_make_ir)
    def make_ir(source: Any, target: Any, *rest: Any, **named: Any) -> Any:
        with driver_for(target):
            return stock_make_ir(source, target, *rest, **named)

    @functools.wraps(load)
    def init_handles(kernel: Any) -> None:
        if kernel.module is None:
            with driver_for(kernel.metadata.target):
                load(kernel)

    local = _drivers.local
    type(driver).active = property(lambda config: local.driver or config._active or active(config))
    ASTSource.make_ir, CompiledKernel._init_handles = make_ir, init_handles
    if unload is None:
        return

    # From 3.8, a dying kernel is unloaded by the driver that is active then, whoever loaded it.
    def unload_unless_ours(kernel: Any) -> None:
        if getattr(kernel, "module", None) is not None and kernel.metadata.target.backend != "cpu":
            unload(kernel)

    CompiledKernel.__del__ = unload_unless_ours


def _tune_each_kind_of_device_apart() -> None:
    from triton.runtime import Autotuner, driver

    choose_timer, is_cpu_default = Autotuner.do_bench.func, functools.cache(CpuDriver.is_active)

    def results(tuner: Any) -> Any:
        """The tuner's own are the default device's. A library's store of results stays as it is."""
        own, active = vars(tuner)["cache"], driver._active
        if active and isinstance(active, CpuDriver) != is_cpu_default() and type(own) is dict:
            return vars(tuner).setdefault("_other_cache", {})
        return own

    def set_results(tuner: Any, given: Any) -> None:
        vars(tuner).update(cache=given, _other_cache={})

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

    Autotuner.cache, Autotuner.do_bench = property(results, set_results), Timer()


def install() -> None:
    _use_the_cpu_driver_for_cpu_kernels()
    _tune_each_kind_of_device_apart()
