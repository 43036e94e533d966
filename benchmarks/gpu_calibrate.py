#!/usr/bin/env python3
"""Fit the layout pass's prices to the output of `gpu_variants.py --variants forced`.

A forced variant's remark lists the work of the stock kernel and its own, so this needs no GPU.
"""

import argparse
import json
import re
from pathlib import Path

import torch

SOURCE = Path(__file__).parents[1] / "lib/GPU/Target/Architecture.cpp"
UNITS = ["Issue", "Cache", "Memory"]
# What a launch takes whatever the kernel does.
LAUNCH_MICROSECONDS = 4.5
# How firmly prices are held near the present ones, which the data may say little about.
INERTIA = 2e-4


def samples(rows: list[dict]) -> tuple[torch.Tensor, ...]:
    """For each forced variant: the work before and after, the two times, and its weight."""
    found = []
    for row in rows:
        variants = row.get("variants", {})
        remarks = {
            name: re.search(r"\(work (.*) -> (.*)\)", v["remarks"]) for name, v in variants.items()
        }
        forced = {name: match for name, match in remarks.items() if match}
        for name, match in forced.items():
            if (stock := variants["stock"]["us"]) > 2 * LAUNCH_MICROSECONDS:
                work = [[float(count) for count in side.split()] for side in match.groups()]
                found.append((*work, stock, variants[name]["us"], len(forced) ** -0.5))
    return tuple(torch.tensor(column) for column in zip(*found, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measurements", type=Path)
    before, after, stock, measured, weight = samples(
        json.loads(parser.parse_args().measurements.read_text())
    )
    units, slots, names = zip(
        *re.findall(r"\{(\w+), ([\d.]+)\}, +// (\w+)", SOURCE.read_text()), strict=True
    )
    membership = torch.eye(len(UNITS))[[UNITS.index(unit) for unit in units]]
    start = torch.tensor([float(price) for price in slots]).log()
    prices = start.clone().requires_grad_()

    def errors() -> torch.Tensor:
        old, new = ((work * prices.exp() @ membership).norm(3, dim=1) for work in (before, after))
        return ((LAUNCH_MICROSECONDS + (stock - LAUNCH_MICROSECONDS) * new / old) / measured).log()

    print(f"{len(stock)} variants, median error {errors().abs().median():.1%}")
    optimizer = torch.optim.Adam([prices], lr=0.03)
    for _ in range(400):
        optimizer.zero_grad()
        loss = (weight * errors().abs()).sum() / weight.sum()
        (loss + INERTIA * (prices - start).square().sum()).backward()
        optimizer.step()
    print(f"after fitting {errors().abs().median():.1%}")
    for name, price in zip(names, prices.exp().tolist(), strict=True):
        print(f"{name:20} {price:5.2f}")


if __name__ == "__main__":
    main()
