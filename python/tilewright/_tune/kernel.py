"""A compiled kernel whose launches follow the profile, and fill it if the process is tuning."""

import functools
import hashlib
import json
import math
import os
import threading
import time
from typing import Any

from tilewright import _compat, _dispatch, _gpu, _gpu_launch, _native
from tilewright._gpu_launch import Recipe, Switch, Variants
from tilewright._tune import configs, profile, report
from tilewright._tune.profile import Entry
from tilewright.errors import ProfileError

DEFAULT_SECONDS = 15
# Sets of constants for one size of launch. The last holds what all before it agree on.
_MOST_CONSTANT_SETS = 3
_TRITONS_OPTIONS = ("num_warps", "num_stages", "maxnreg")
# Trials of two kernels would disturb each other's times.
_one_at_a_time = threading.RLock()


def seconds_for_each() -> float:
    given = os.environ.get("TILEWRIGHT_TUNE_SECONDS") or DEFAULT_SECONDS
    try:
        if 0 < (seconds := float(given)) < threading.TIMEOUT_MAX:
            return seconds
    except ValueError:
        pass
    raise ProfileError(
        f"'{given}' is not a value of --seconds or TILEWRIGHT_TUNE_SECONDS: use more than 0"
    )


def _size_class(x: int, y: int, z: int) -> int:
    """The largest power of four that is not above the number of programs."""
    programs = int(x) * int(y) * int(z)
    return programs and 1 << (programs.bit_length() - 1 & ~1)


class _Choice(Variants):
    """What the compiler has accepted for one launch's answers, it may refuse for another's."""

    untuned: Recipe

    def compile_strictly(self, key: int) -> Any:
        return self.load(super().compile(key))

    def compile(self, key: int) -> Any:
        try:
            return self.compile_strictly(key)
        except Exception:
            return Variants(self.untuned, {}).compile(0)


class Tuned(Switch):
    def __init__(self, default: Any, recipe: Recipe, source: profile.Profile) -> None:
        self._default, self._recipe, self._profile = default, recipe, source
        self._choices: dict[str, _Choice] = {}
        self._parameters = _gpu_launch.parameters_of(recipe.source)
        self._is_tuning = profile.is_tuning()
        # Lines and paths are left out, so that a profile outlives them.
        settings = recipe.settings()
        options = [getattr(settings, name) for name in (*_TRITONS_OPTIONS, "num_ctas")]
        text = _compat.without_locations(recipe.ttir) + repr(options)
        digest = hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()
        self._subject = profile.subject(recipe.source.name, digest)
        # Triton also specializes on sizes, such as a batch of 16. All those kernels are a family.
        source = recipe.source
        fixed = [
            source.constants.get((each.num,)) if each.is_constexpr else source.signature[each.name]
            for each in source.fn.params
            if each.is_constexpr or source.signature.get(each.name, "").startswith("*")
        ]
        self._family = profile.subject(source.name, profile.digest(source.fn, fixed, options))
        # The sets of constants that have lost, for each size.
        self._losers: dict[int, list[dict[str, int]]] = {}
        # For each size that still waits for a launch worth timing, how many it has had.
        self._waiting: dict[int, int] = {}
        self._integers = {
            each.name: each.num
            for each in self._parameters
            if recipe.source.signature[each.name] in ("i32", "i64") and not each.do_not_specialize
        }
        folded = {name for entry in self._entries() for name in entry["constants"]}
        watched = [n for name, n in self._integers.items() if self._is_tuning or name in folded]
        super().__init__(recipe.source, _dispatch.bind_outline(watched))

    @property
    def general(self) -> Any:
        return self._default.general if isinstance(self._default, Switch) else self._default

    @property
    def variants(self) -> list[Any]:
        defaults = getattr(self._default, "variants", [self._default])
        return [*defaults, *(each for choice in self._choices.values() for each in choice.variants)]

    def _entries(self) -> list[Entry]:
        found = self._profile.find("kernels", self._subject)
        found += self._profile.find("kernels", self._family)
        return [entry for entry in found if entry["constants"].keys() <= self._integers.keys()]

    def _entry_for(self, size: int | None, arguments: tuple[Any, ...]) -> Entry | None:
        fitting = [
            entry
            for entry in self._entries()
            if entry["programs"] in (size, None)
            and all(arguments[self._integers[k]] == v for k, v in entry["constants"].items())
        ]
        return max(
            fitting, key=lambda e: (e["programs"] is not None, len(e["constants"])), default=None
        )

    def _choice(
        self,
        options: dict[str, int],
        constants: dict[str, int],
        grid: tuple[int, int, int],
        arguments: tuple[Any, ...],
    ) -> _Choice:
        tritons = {name: options[name] for name in _TRITONS_OPTIONS if name in options}
        ours: _gpu.Options = {
            name.replace("force", "force-indices"): int(value)
            for name, value in options.items()
            if name not in tritons
        }
        if options.get("pipes"):
            ours["force-pipes"] = 1
        numbers = {each.name: number for number, each in enumerate(self._parameters)}
        if constants:
            ours["constants"] = ",".join(f"{numbers[k]}:{v}" for k, v in sorted(constants.items()))
        # Constants may widen loads, but the sums must add as they do at every other size.
        if constants and self._facts["sums"] and not self._facts["loops"]:
            unfolded = self._choice(options, {}, grid, arguments).choose(grid, arguments)
            ours["sums"] = _gpu.layouts_of_sums(unfolded)
        if constants or tritons.keys() - {"maxnreg"}:
            ours["candidate"] = 1
        with self.on_own_device():
            choice = _Choice(self._recipe.with_options(tritons), ours)
        choice.untuned = self._recipe
        return choice

    def choose(self, grid: tuple[int, int, int], arguments: tuple[Any, ...]) -> Any:
        if _gpu.is_trial.get():
            return self._default
        if self._is_tuning and not _gpu_launch.is_capturing() and math.prod(grid) > 0:
            with _one_at_a_time, _gpu.setting(_gpu.is_trial, True):
                configs.save_winners()
                self._tune_if_lacking(grid, arguments)
        entry = self._entry_for(_size_class(*grid), arguments)
        if not entry or not (entry["options"] or entry["constants"] or self._recipe.is_ahead):
            return self._default
        key = json.dumps([entry["options"], entry["constants"]], sort_keys=True)
        if key not in self._choices:
            choice = self._choice(entry["options"], entry["constants"], grid, arguments)
            self._choices.setdefault(key, choice)
        return self._choices[key]

    def is_choice_final(self) -> bool:
        return super().is_choice_final() and not _gpu.is_trial.get() and not self._waiting

    @functools.cached_property
    def _facts(self) -> dict[str, Any]:
        facts = dict(json.loads(_native.translate("nvidia-kernel", self._recipe.ttir).output))
        for name in ("written", "indices"):
            facts[name] = [self._parameters[number] for number in facts[name]]
        return facts

    def _constants_to_try(self, size: int, arguments: tuple[Any, ...]) -> dict[str, int] | None:
        """None if the profile has all that it should for this launch."""
        names = [each.name for each in self._facts["indices"] if each.name in self._integers]
        own = {name: int(arguments[self._integers[name]]) for name in names}
        entries = [entry for entry in self._entries() if entry["programs"] == size]
        earlier = [entry["constants"] for entry in entries if entry["constants"]]
        if not entries:
            return own
        earlier += self._losers.get(size, []) if earlier else []
        if not 0 < len(earlier) < _MOST_CONSTANT_SETS or any(
            each.items() <= own.items() for each in earlier
        ):
            return None
        if len(earlier) + 1 < _MOST_CONSTANT_SETS:
            return own
        return {k: v for k, v in own.items() if all(e.get(k) == v for e in earlier)} or None

    def _tune_if_lacking(self, grid: tuple[int, int, int], arguments: tuple[Any, ...]) -> None:
        from tilewright._tune import search, trials  # these import PyTorch

        size, name = _size_class(*grid), self._subject["name"]
        if self._constants_to_try(size, arguments) is None:
            return
        launches = self._waiting.pop(size, 0) + 1
        if launches.bit_count() > 1:  # a probe costs a compilation, so they get ever rarer
            self._waiting[size] = launches
            return
        self._profile.read()  # another process may have done it meanwhile
        if (constants := self._constants_to_try(size, arguments)) is None:
            return
        try:
            if self._facts["obstacle"]:
                raise trials.Untunable(self._facts["obstacle"])
            start = time.monotonic()
            written = [arguments[each.num] for each in self._facts["written"]]
            with trials.trials_of(grid, arguments, written) as running:
                report.start(name, math.prod(grid))
                entries = self._measure(running, size, constants, start + seconds_for_each())
            self._profile.add("kernels", entries)
            if not entries[-1]["constants"]:
                self._losers.setdefault(size, []).append(constants)
            self.forget_launches()
            report.finish(entries[-1], time.monotonic() - start)
        except search.Idle:
            self._waiting[size] = launches
            report.refuse(name, report.IDLE)
        except trials.Untunable as reason:
            self._is_tuning = False
            self._waiting.clear()
            report.refuse(name, str(reason))

    def _measure(
        self, trials: Any, size: int, constants: dict[str, int], deadline: float
    ) -> list[Entry]:
        from tilewright._tune.search import FOLDINGS, Candidate, Search

        def split(options: dict[str, int]) -> tuple[dict[str, int], dict[str, int]]:
            rest = {name: value for name, value in sorted(options.items()) if name != "constants"}
            return rest, constants if "constants" in options else {}

        def build(options: dict[str, int]) -> Any:
            choice = self._choice(*split(options), trials.grid, trials.arguments)
            return choice.compile_strictly(choice.key_of(*trials.grid, *trials.arguments))

        def entry(programs: int | None, candidate: Candidate) -> Entry:
            options, folded = split(candidate.options)
            timed = {"stock": search.stock, "default": search.default, "tuned": candidate}
            times = {name: round(each.microseconds, 1) for name, each in timed.items()}
            scope = {"programs": programs, "constants": folded}
            subject = self._family if programs is None else self._subject
            return subject | scope | {"options": options, "microseconds": times}

        search = Search(self._facts, build, self._recipe, trials, deadline)
        search.climb(bool(constants))

        # One order of float sums serves all sizes, so that no row's bits depend on its batch.
        entries, common = [], None
        if self._facts["sums"] and search.stock.outcome.error == 0:
            if known := self._entry_for(None, trials.arguments):
                common = search.insist_on(known["options"])
            else:
                common = search.best(lambda each: "constants" not in each.options)
                entries = [entry(None, common)]

        def has_bits(candidate: Candidate) -> bool:
            return common is None or candidate.adds_as(common)

        plain = search.best(lambda each: has_bits(each) and "constants" not in each.options)
        entries.append(entry(size, plain))
        if common and constants and plain is not search.stock:  # the climb may have left its order
            search.race(plain, [plain.options | each for each in FOLDINGS])
        if any("constants" in each.options for each in search.admitted):
            best = search.best(lambda e: has_bits(e) and (e is plain or "constants" in e.options))
            if best is not plain:
                entries.append(entry(size, best))
        return entries


def following_profile(kernel: Any, recipe: Recipe) -> Any:
    """`kernel`, or if there is a profile, one that launches what that says in its place."""
    if (current := profile.current()) is None:
        return kernel
    if not _gpu_launch.are_plain(recipe.source.signature):
        obstacle = "it takes tuples or descriptors"
    elif not (recipe := recipe.with_ttir_of(kernel)).ttir:
        obstacle = "it has no TTIR"
    elif 'symbol = "tw.' in recipe.ttir:
        obstacle = "it has pipes"
    else:
        return Tuned(kernel, recipe, current)
    if profile.is_tuning() and not _gpu.is_trial.get():
        report.refuse(recipe.source.name, obstacle)
    return kernel
