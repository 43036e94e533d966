"""What `triton.testing.do_bench` and the autotuner need in order to time a CPU.

The module itself stands in for `torch.cuda`.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

from tilewright.backend.launcher import launches_of


class Event:
    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return (end._seconds - self._seconds) * 1e3


def synchronize() -> None:
    """A launch has ended by the time that it returns."""


class Benchmarker:
    """Times one autotuner's configurations, and those that do the same work only once."""

    BUDGET_MS = 20.0
    MOST_RUNS = 200

    def __init__(self, timer: Callable[..., Any] | None = None) -> None:
        self._timer = timer or self._time_briefly
        self._known: dict[tuple[Any, ...], Any] = {}

    def __call__(
        self, call: Callable[[], Any], *, quantiles: Sequence[float] | None = None, **options: Any
    ) -> Any:
        launches = launches_of(call)  # also compiles and warms up
        if not launches:
            return self._timer(call, quantiles=quantiles)
        key = launches, tuple(quantiles or ())
        if key not in self._known:
            self._known[key] = self._timer(call, quantiles=quantiles)
        return self._known[key]

    def _time_briefly(self, call: Callable[[], Any], quantiles: Sequence[float] | None) -> Any:
        times: list[float] = []
        while sum(times) < self.BUDGET_MS and len(times) < self.MOST_RUNS:
            start = time.perf_counter()
            call()
            times.append((time.perf_counter() - start) * 1e3)
        times.sort()
        found = [times[round(q * (len(times) - 1))] for q in quantiles or (0.5,)]
        return found if len(found) > 1 else found[0]
