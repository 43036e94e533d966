"""Patches that tell an autotuner's trials from real launches, and let a profile settle them."""

import os
from collections.abc import Sequence
from typing import Any

import triton

from tilewright import _gpu
from tilewright._triton.patching import patch
from tilewright._tune import configs

_HEURISTICS = "torch._inductor.runtime.triton_heuristics"
_PROCESS = "torch._inductor.autotune_process"


@patch(
    "triton.runtime.Autotuner._bench(self, ...)",
    "triton.runtime.Autotuner.prune_configs(self, kwargs)",
    "triton.runtime.Autotuner.check_disk_cache(self, tuning_key, configs, bench_fn)",
)
def autotuner_trials(stock: Any, prune: Any, check_disk_cache: Any) -> Sequence[Any]:
    def prune_and_note(tuner: Any, kwargs: Any) -> Any:
        tuner._entrants = prune(tuner, kwargs)
        return tuner._entrants

    def check_unless_profiled(tuner: Any, key: Any, entrants: Any, run_trials: Any) -> Any:
        if not configs.are_profiled():
            return check_disk_cache(tuner, key, entrants, run_trials)
        run_trials()
        return False

    def bench(tuner: Any, *args: Any, config: Any, **named: Any) -> Any:
        def measure() -> Any:
            return stock(tuner, *args, config=config, **named)

        with _gpu.setting(_gpu.is_trial, True):
            if not configs.are_profiled():
                return measure()
            given = tuner.nargs | named
            sizes = [given[name] for name in tuner.keys if name in given]
            types = [value.dtype for value in given.values() if hasattr(value, "dtype")]
            function = tuner.fn
            while not isinstance(function, triton.JITFunction):
                function = function.fn
            contest = configs.Contest.of(
                function, vars(tuner).get("_entrants", tuner.configs), sizes + types
            )
            known = contest.known_time(config)
            return contest.enter(config, measure) if known is None else [known] * 3

    return bench, prune_and_note, check_unless_profiled


@patch(
    f"{_HEURISTICS}.CachingAutotuner.bench(self, launcher, ...)",
    f"{_HEURISTICS}.check_autotune_cache(configs, filename, inductor_meta)",
    after=_HEURISTICS,
)
def inductor_trials(stock: Any, check_cache: Any) -> Sequence[Any]:
    def check_unless_profiled(entrants: Any, filename: Any, meta: Any) -> Any:
        # This runs in Inductor's workers too, which must not start the GPU's driver.
        is_profiled = os.environ.get("TILEWRIGHT_PROFILE") and _gpu.is_enabled()
        is_descent = meta.get("coordinate_descent_tuning")
        return check_cache(entrants, None if is_profiled and not is_descent else filename, meta)

    def bench(tuner: Any, launcher: Any, *args: Any, **named: Any) -> Any:
        # A descent makes up its configurations as it goes.
        is_descent = tuner.inductor_meta.get("coordinate_descent_tuning")
        with _gpu.setting(_gpu.is_trial, True):
            if is_descent or tuner.device_props.type != "cuda" or not configs.are_profiled():
                return stock(tuner, launcher, *args, **named)
            entrants = [each.config for each in tuner.launchers]
            contest = configs.Contest.of(tuner.fn, entrants, [tuner.size_hints])
            if (known := contest.known_time(launcher.config)) is not None:
                return known
            return contest.enter(launcher.config, lambda: stock(tuner, launcher, *args, **named))

    return bench, check_unless_profiled


@patch(f"{_PROCESS}.BenchmarkRequest.benchmark(self, ...)", after=_PROCESS)
def inductor_template_trials(stock: Any) -> Sequence[Any]:
    return [_gpu.setting(_gpu.is_trial, True)(stock)]
