"""Carrying remainders as loop state changes no result."""

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from tilewright import tle

pytestmark = pytest.mark.usefixtures("on_cpu")
LARGEST = 2**31 - 1


def stage_and_phase(values, capacity):
    """As Triton computes them: wrapped to 32 bits, and rounding toward zero."""
    values = np.array(values, np.int64).astype(np.int32).astype(np.int64)
    laps = np.sign(values) * (np.abs(values) // capacity)
    return np.stack([np.fmod(values, capacity), np.fmod(laps, 2)], 1)


@triton.jit
def record(out, value, CAPACITY: tl.constexpr):
    tl.store(out, value % CAPACITY)
    tl.store(out + 1, value // CAPACITY % 2)
    return out + 2


@triton.jit(do_not_specialize=["start", "stop", "count"])
def remainders(out, start, stop, count, CAPACITY: tl.constexpr, STEP: tl.constexpr):
    for _ in range(3):
        for i in range(start, stop):
            out = record(out, i, CAPACITY)
            out = record(out, count, CAPACITY)
            count += STEP
    for k in range(0, (stop - start) * 4, 4):
        out = record(out, k // 4, CAPACITY)


@pytest.mark.parametrize(("capacity", "step"), [(1, 1), (3, 1), (4, 1), (5, -2), (6, 13)])
def test_ordinary_remainders(capacity, step):
    for start, count in ((0, 0), (7, 100), (-9, 5), (2, -20), (LARGEST - 17, LARGEST - 30)):
        values = []
        for turn in range(3 * 17):
            values += [start + turn % 17, count + turn * step]
        expected = stage_and_phase([*values, *range(17)], capacity)
        out = torch.zeros(expected.shape, dtype=torch.int32)
        remainders[(1,)](out, start, start + 17, count, capacity, step)
        np.testing.assert_array_equal(out, expected)


@triton.jit
def record_position(out, pipe, position):
    cursor = pipe.cursor(position)
    tl.store(out, cursor.stage)
    tl.store(out + 1, cursor.phase)
    return out + 2


@triton.jit(do_not_specialize=["start", "n"])
def positions(out, start, n, CAPACITY: tl.constexpr):
    pipe = tle.pipe(capacity=CAPACITY)
    count = start
    for outer in range(n):
        for inner in range(n):
            if count > 0:
                out = record_position(out, pipe, count - 1)
            if (inner + outer) & 1:
                count += 2
            out = record_position(out, pipe, outer * 10 + inner)
        while count & 3 != 0:
            count += 1
            out = record_position(out, pipe, count + 5)


@pytest.mark.parametrize("capacity", [1, 2, 3, 7])
def test_positions_through_loops_and_branches(capacity):
    for start in (-5, 0, 1001):
        values, count = [], start
        for outer in range(6):
            for inner in range(6):
                values += [count - 1] * (count > 0) + [outer * 10 + inner]
                count += 2 * ((inner + outer) & 1)
            while count & 3:
                count += 1
                values.append(count + 5)
        expected = stage_and_phase(values, capacity)
        out = torch.zeros(expected.shape, dtype=torch.int32)
        positions[(1,)](out, start, 6, capacity)
        np.testing.assert_array_equal(out, expected)
