"""Climbs from our default to the fastest candidate, one option at a time."""

import concurrent.futures
import dataclasses
import functools
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tilewright import _gpu
from tilewright._gpu_launch import Recipe
from tilewright._tune.trials import Outcome, Trials, Untunable

# A profile's options, and "constants": True if arguments are to be folded.
Options = dict[str, int]

# Constants can make a rewrite look too small to take, and so lose where the pair wins.
FOLDINGS: tuple[Options, ...] = ({"constants": True}, {"constants": True, "force": True})
_ROUNDS = 3
# What a candidate must save before noise is an unlikely cause. Stock needs less: it risks nothing.
_MARGIN, _MARGIN_OF_STOCK = 0.02, 0.005
# With each of these, a multiprocessor holds more warps than with the one before.
_REGISTER_STEPS = (168, 128, 96, 80, 64, 48, 40, 32)
_MOST_LANES_A_THREAD = 128
_LEAST_SHARE_OF_LOADS = 0.25
# Our default may add in yet another order before it rounds to a shorter type.
_MOST_ERROR_OF_DEFAULT = 16
# In PTX: a line and column of the source, or a sum of floats.
_PLACE_OR_SUM = re.compile(r"^\s*(?:\.loc\s+\d+ (\d+ \d+)|(fma|add|sub)[.a-z]*\.b?f\d)", re.M)


class Idle(Exception):
    """The launch skips most of its kernel, so its times would mislead."""


def fusions_of(binary: Any) -> set[tuple[str, bool]]:
    """The place of each sum, and whether it rounds only once with a product. Warps matter."""
    found, place = set(), ""
    for moved, operation in _PLACE_OR_SUM.findall(binary.asm["ptx"]):
        place = moved or place
        if operation:
            found.add((place, operation == "fma"))
    return found


@dataclasses.dataclass(eq=False)
class Candidate:
    options: Options
    binary: Any
    outcome: Outcome
    microseconds: float = float("inf")

    @functools.cached_property
    def sums(self) -> str:
        return _gpu.layouts_of_sums(self.binary)

    @functools.cached_property
    def fusions(self) -> set[tuple[str, bool]]:
        return fusions_of(self.binary)

    def adds_as(self, other: "Candidate") -> bool:
        """Equal bits alone would not tell: any order gives the same sum of zeros."""
        return self.outcome.checksum == other.outcome.checksum and self.sums == other.sums

    def beats(self, other: "Candidate") -> bool:
        return self.microseconds < other.microseconds * (1 - _MARGIN)

    def is_lean(self, others: list["Candidate"]) -> bool:
        """Whether it beats those that have only some of its options."""
        return all(self.beats(e) for e in others if e.options.items() < self.options.items())


class Search:
    """`facts` is what the compiler says of the kernel. `build` compiles the launch's binary."""

    def __init__(
        self,
        facts: dict[str, Any],
        build: Callable[[Options], Any],
        recipe: Recipe,
        trials: Trials,
        deadline: float,
    ) -> None:
        self.facts, self.build, self.trials, self.deadline = facts, build, trials, deadline
        self.tried: list[Options] = [{"stock": True}, {}]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            binaries = pool.map(build, self.tried)
            share = trials.probe(recipe, facts["report"])
        if facts["branches"] and share < _LEAST_SHARE_OF_LOADS:
            raise Idle
        stock, default = binaries
        trials.take_as_reference(stock)
        self.stock = Candidate({"stock": True}, stock, trials.outcome(stock))
        self.default = Candidate({}, default, trials.outcome(default))
        self.most_error = float(facts["sums"])
        if self.stock.outcome.error > self.most_error:
            raise Untunable("two runs of stock Triton's binary disagree")
        if facts["sums"] and self.default.outcome.error <= _MOST_ERROR_OF_DEFAULT:
            self.most_error = max(self.most_error, 2 * self.default.outcome.error)
        self.admitted = [each for each in (self.default, self.stock) if self._agrees(each)]
        self.binaries = {stock.kernel, default.kernel}

    def _agrees(self, candidate: Candidate) -> bool:
        # A trial on zeros, as in a warm-up, shows no rounding.
        return candidate.outcome.error <= self.most_error and (
            self.facts["sums"] or candidate.fusions in (self.stock.fusions, self.default.fusions)
        )

    def _spills_little(self, binary: Any) -> bool:
        """Other data may spend longer where the spills are."""
        most = max(self.stock.binary.n_spills, self.default.binary.n_spills)
        return not self.facts["branches"] or binary.n_spills <= most

    def _neighbours(self, centre: Candidate, has_constants: bool) -> Iterator[Options]:
        options, metadata = centre.options, centre.binary.metadata
        if options.get("stock"):
            options = {"layouts": False, "schedule": False}
        is_timed = _gpu.architecture(metadata.target.arch)["timed"]
        changes = list(FOLDINGS) if has_constants else []
        producers = getattr(metadata, "tilewright_producer_warps", 0)
        own = metadata.num_warps - producers
        for warps in (int(own * factor) for factor in (2, 0.5, 4, 0.25)):
            lanes = self.facts["lanes"] / (32 * max(warps, 1))
            fits = lanes >= 1 if warps > own else lanes <= _MOST_LANES_A_THREAD
            if 1 <= warps <= (16 if self.facts["loops"] else 32) and fits:
                changes.append({"num_warps": warps})
        if self.facts["loops"]:
            changes += [{"num_stages": n} for n in (2, 3, 4, 5) if n != metadata.num_stages]
            changes += [{"schedule": False}, {"pipes": not producers}]
        fewer = [n for n in _REGISTER_STEPS if self.facts["registers"] <= n < centre.binary.n_regs]
        changes += [{"maxnreg": limit} for limit in fewer[:2]]
        changes += [{"layouts": not is_timed}, {"force": True}]
        return (options | change for change in changes)

    def admit(self, wanted: Iterable[Options]) -> list[Candidate]:
        """Those that are new, compile in time, fit the GPU and agree with stock."""
        known = len(self.tried)
        for options in wanted:
            if options not in self.tried:
                self.tried.append(options)
        fresh = self.tried[known:]
        pool = concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        jobs = [pool.submit(self.build, options) for options in fresh]
        try:
            concurrent.futures.wait(jobs, max(0, self.deadline - time.monotonic()))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        admitted = []
        for options, job in zip(fresh, jobs, strict=True):
            if not job.done() or job.cancelled() or job.exception():
                continue
            if (binary := job.result()).kernel not in self.binaries and self._spills_little(binary):
                self.binaries.add(binary.kernel)
                candidate = Candidate(options, binary, self.trials.outcome(binary))
                if self._agrees(candidate):
                    admitted.append(candidate)
        self.admitted += admitted
        return admitted

    def _time(self, candidates: list[Candidate], most_repeats: int) -> None:
        binaries = [each.binary for each in candidates]
        start = time.monotonic()
        times = self.trials.microseconds(binaries, 3)
        if (repeats := min(most_repeats, int(1.5 / (time.monotonic() - start)))) > 3:
            times = self.trials.microseconds(binaries, repeats)
        for candidate, microseconds in zip(candidates, times, strict=True):
            candidate.microseconds = microseconds

    def race(self, centre: Candidate, wanted: Iterable[Options]) -> list[Candidate]:
        """Admits these, and times all that have no time yet beside `centre`."""
        self.admit(wanted)
        untimed = [each for each in self.admitted if each.microseconds == float("inf")]
        entrants = [centre, *(each for each in untimed if each is not centre)]
        self._time(entrants, 9)
        return entrants

    def climb(self, has_constants: bool) -> None:
        centre = self.admitted[0]
        gains: Options = {}
        for _ in range(_ROUNDS):
            wanted = [*([gains] if gains else []), *self._neighbours(centre, has_constants)]
            entrants = self.race(centre, wanted)
            better = [each for each in entrants if each.beats(centre) and each.is_lean(entrants)]
            if not better:
                return
            # Options that gain apart often gain together.
            better.sort(key=lambda each: -each.microseconds)
            centre = better[-1]
            gains = {k: v for each in better for k, v in each.options.items() if k != "stock"}

    def insist_on(self, options: Options) -> Candidate:
        """Admits these whatever the deadline. Gives stock if they fail here."""
        try:
            binary = self.build(options)
        except Exception:
            return self.stock
        candidate = Candidate(options, binary, self.trials.outcome(binary))
        if not self._agrees(candidate):
            return self.stock
        self.admitted.append(candidate)
        return candidate

    def best(self, is_eligible: Callable[[Candidate], bool]) -> Candidate:
        """The leaders are timed again, since the least of many noisy times is too low."""
        eligible = [each for each in self.admitted if is_eligible(each)]
        leaders = sorted(eligible, key=lambda each: each.microseconds)[:3]
        plain = [self.stock, self.default]
        self._time(plain + [each for each in leaders if each not in plain], 31)

        def handicapped(each: Candidate) -> float:
            margin = _MARGIN_OF_STOCK if each is self.stock else _MARGIN * len(each.options) ** 0.5
            return each.microseconds * (1 + margin)

        return min((e for e in eligible if e in leaders or e in plain), key=handicapped)
