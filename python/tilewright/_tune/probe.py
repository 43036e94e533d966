"""A version of a kernel that reports whether a launch is fit for trials."""

import dataclasses
from typing import Any

from tilewright import _gpu_launch, _native

# By the position of an argument: where its allocation begins and ends, and whether it is a copy.
Allocations = dict[int, tuple[int, int, bool]]

# The compiler's `ReportSlot`s.
HAS_STRAYED, _TOTAL_WEIGHT, _FIRST_WEIGHT = 4, 5, 6


def ttir_of(recipe: _gpu_launch.Recipe, allocations: Allocations, report: int) -> str:
    """`report` is an address."""
    listed = ",".join(
        "{}:{}:{}:{:d}".format(number, *allocations[each.num])
        for number, each in enumerate(_gpu_launch.parameters_of(recipe.source))
        if each.num in allocations
    )
    result = _native.translate("nvidia-probe", recipe.ttir, allocations=listed, report=report)
    return result.output.decode(errors="surrogateescape")


def build(recipe: _gpu_launch.Recipe, allocations: Allocations, report: int) -> Any:
    probe = dataclasses.replace(recipe, ttir=ttir_of(recipe, allocations, report))
    variants = _gpu_launch.Variants(probe.with_options({"num_stages": 1}), {"stock": 1})
    return variants.load(variants.compile(0))


def share_of_loads(report: list[int]) -> float:
    """Of those that the launch has reached."""
    return sum(report[_FIRST_WEIGHT:]) / total if (total := report[_TOTAL_WEIGHT]) else 1.0
