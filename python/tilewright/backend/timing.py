"""What `triton.testing.do_bench` and the autotuner need in order to time a CPU."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from tilewright.backend.launcher import launches_of


class Event:
    """Stands in for `torch.cuda.Event`."""

    def __init__(self, enable_timing: bool = True) -> None:
        self._seconds = 0.0

    def record(self) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        return (end._seconds - self._seconds) * 1e3


class DeviceInterface:
    """Stands in for `torch.cuda`."""

    Event = Event

    @staticmethod
    def synchronize() -> None:
        """A launch has ended by the time that it returns."""


class Benchmarker:
    """Times one autotuner's configurations briefly, and those that do the same work only once."""

    BUDGET_MS = 20.0
    MOST_RUNS = 200

    def __init__(self) -> None:
        self._known: dict[tuple[Any, ...], list[float]] = {}

    def __call__(
        self, call: Callable[[], Any], *, quantiles: Sequence[float] | None = None, **options: Any
    ) -> Any:
        launches = launches_of(call)  # also compiles and warms up
        if not launches:
            # Not our kernel: the autotuner keeps its benchmarker when the driver changes.
            from triton.testing import do_bench

            return do_bench(call, quantiles=quantiles, **options)
        if launches not in self._known:
            self._known[launches] = self._measure(call)
        times = self._known[launches]
        found = [times[round(q * (len(times) - 1))] for q in quantiles or (0.5,)]
        return found if len(found) > 1 else found[0]

    def _measure(self, call: Callable[[], Any]) -> list[float]:
        times: list[float] = []
        while sum(times) < self.BUDGET_MS and len(times) < self.MOST_RUNS:
            start = time.perf_counter()
            call()
            times.append((time.perf_counter() - start) * 1e3)
        return sorted(times)
