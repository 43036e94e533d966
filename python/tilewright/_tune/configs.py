"""Keeps in the profile which configuration won at a kernel's own autotuner."""

import atexit
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

import triton

from tilewright._tune import profile

# The leader of each contest that is not in the file yet. Nobody tells us when one has ended.
_leaders: dict["Contest", profile.Entry] = {}


def are_profiled() -> bool:
    driver = triton.runtime.driver.active
    return driver.get_current_target().backend == "cuda" and profile.current() is not None


@dataclasses.dataclass(frozen=True)
class Contest:
    """The trials of one autotuner for one of its keys."""

    fields: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, function: Any, entrants: Sequence[Any], key: Sequence[Any]) -> "Contest":
        digest = profile.digest(function, *map(str, entrants))
        fields = profile.subject(function.__name__, digest) | {"key": ", ".join(map(str, key))}
        return cls(tuple(fields.items()))

    def known_time(self, config: Any) -> float | None:
        """What makes the recorded winner win again, if there is one."""
        current = profile.current()
        for entry in current.find("configs", dict(self.fields)) if current else ():
            return float(entry["milliseconds"]) if entry["config"] == str(config) else math.inf
        return None

    def enter(self, config: Any, measure: Callable[[], Any]) -> Any:
        """`measure` gives a time, or quantiles that begin with the median."""
        try:
            timing = measure()
        except BaseException:  # the leader so far may be far from the best
            _leaders.pop(self, None)
            raise
        time = float(timing[0] if isinstance(timing, Sequence) else timing)
        best = _leaders[self]["milliseconds"] if self in _leaders else math.inf
        if profile.is_tuning() and time < best:
            _leaders[self] = dict(self.fields) | {"config": str(config), "milliseconds": time}
        return timing


@atexit.register
def save_winners() -> None:
    winners = [_leaders.pop(contest) for contest in list(_leaders)]
    if winners and (current := profile.current()):
        rounded = [each | {"milliseconds": round(each["milliseconds"], 4)} for each in winners]
        current.add("configs", rounded)
