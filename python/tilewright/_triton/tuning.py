"""Patches that tell an autotuner's trials from real launches, and let a profile settle them."""

from collections.abc import Sequence
from typing import Any

import triton

from tilewright import _gpu
from tilewright._triton.patching import patch
from tilewright._tune import configs

_HEURISTICS = "torch._inductor.runtime.triton_heuristics"
_PROCESS = "torch._inductor.autotune_process"


@patch("triton.runtime.Autotuner._bench(self, ...)")
def autotuner_trials(stock: Any) -> Sequence[Any]:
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
            contest = configs.Contest.of(function, tuner.configs, sizes + types)
            known = contest.known_time(config)
            return contest.enter(config, measure()) if known is None else [known] * 3

    return [bench]


@patch(f"{_HEURISTICS}.CachingAutotuner.bench(self, launcher, ...)", after=_HEURISTICS)
def inductor_trials(stock: Any) -> Sequence[Any]:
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
            return contest.enter(launcher.config, stock(tuner, launcher, *args, **named))

    return [bench]


@patch(f"{_PROCESS}.BenchmarkRequest.benchmark(self, ...)", after=_PROCESS)
def inductor_template_trials(stock: Any) -> Sequence[Any]:
    return [_gpu.setting(_gpu.is_trial, True)(stock)]
