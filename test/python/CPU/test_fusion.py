"""Fusion and updates in place must not show in results."""

import numpy as np
import pytest
import triton
import triton.language as tl

from tilewright import wrap

pytestmark = pytest.mark.usefixtures("on_cpu")


@triton.jit
def move(src, dst, count, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(dst + i, tl.load(src + i, i < count) * 2, i < count)


@pytest.mark.parametrize("shift", [-300, -9, -1, 0, 1, 9, 199, 200, 300])
def test_a_load_is_a_snapshot_when_the_store_overlaps_it(shift):
    memory = np.arange(1000, dtype=np.int32)
    expected = memory.copy()
    expected[400 + shift : 600 + shift] = 2 * memory[400:600]
    move[(1,)](wrap(memory[400:]), wrap(memory[400 + shift :]), 200, 256)
    np.testing.assert_array_equal(memory, expected)


@triton.jit
def permute_in_place(x, order, SCATTER: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    j = tl.load(order + i)
    if SCATTER:
        tl.store(x + j, tl.load(x + i))
    else:
        tl.store(x + i, tl.load(x + j))


@pytest.mark.parametrize("scatter", [False, True])
def test_addresses_that_cannot_be_bounded(scatter):
    order = np.random.default_rng(0).permutation(128).astype(np.int32)
    x = np.arange(128, dtype=np.int32)
    permute_in_place[(1,)](wrap(x), wrap(order), scatter, 128)
    np.testing.assert_array_equal(x, np.argsort(order) if scatter else order)


def test_a_store_overwrites_its_own_indices():
    order = np.random.default_rng(1).permutation(128).astype(np.int32)
    x = order.copy()
    permute_in_place[(1,)](wrap(x), wrap(x), True, 128)
    np.testing.assert_array_equal(x, np.arange(128))


@triton.jit
def transpose_in_place(x, N: tl.constexpr):
    i, j = tl.arange(0, N)[:, None], tl.arange(0, N)[None, :]
    tl.store(x + j * N + i, tl.load(x + i * N + j))


@pytest.mark.parametrize(
    "dtype, size", [(np.int8, 4), (np.int8, 128), (np.int16, 64), (np.float32, 32), (np.int64, 16)]
)
def test_transposition(level, dtype, size):
    x = np.random.default_rng(2).integers(-99, 99, (size, size)).astype(dtype)
    expected = x.T.copy()
    transpose_in_place[(1,)](wrap(x), size)
    np.testing.assert_array_equal(x, expected)


@triton.jit
def rotate(x, steps, USE_WHILE: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, N)
    a, b, c = tl.load(x + i), tl.load(x + N + i), tl.load(x + 2 * N + i)
    first = a
    if USE_WHILE:
        while tl.min(a, 0) < steps * 40:
            a, b, c = b, c, a + tl.flip(c, 0) + 1
    else:
        for step in range(steps):
            if step % 2 == 0:
                a, b = b, a + 1
            a, b, c = b, c, a + tl.flip(c, 0)
    tl.store(x + i, a + first)
    tl.store(x + N + i, b)
    tl.store(x + 2 * N + i, c)


@pytest.mark.parametrize("use_while", [False, True])
@pytest.mark.parametrize("steps", [0, 5])
def test_carried_tensors_change_places(use_while, steps):
    x = np.random.default_rng(3).integers(0, 9, (3, 16)).astype(np.int32)
    a, b, c = x.copy()
    while use_while and a.min() < steps * 40:
        a, b, c = b, c, a + c[::-1] + 1
    for step in range(0 if use_while else steps):
        if step % 2 == 0:
            a, b = b, a + 1
        a, b, c = b, c, a + c[::-1]
    expected = [a + x[0], b, c]
    rotate[(1,)](wrap(x), steps, use_while, 16)
    np.testing.assert_array_equal(x, expected)


@triton.jit
def shifted_ramp(out, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    j = tl.arange(0, BLOCK)
    tl.store(out + row.to(tl.int64) * cols + j, row + j, j < cols)


@pytest.mark.parametrize("cols", [1000, 1001])
def test_an_output_large_enough_to_bypass_the_caches(cols):
    """The mask leaves most of each block out, so that the grid looks larger than any cache."""
    out = np.zeros((600, cols), np.int32)
    shifted_ramp[(600,)](wrap(out), cols, 2**18)
    np.testing.assert_array_equal(out, np.add.outer(np.arange(600), np.arange(cols)))


@triton.jit
def sum_and_peak(x, copy, out, begin, end, BLOCK: tl.constexpr):
    sums, peaks, trips = tl.full((BLOCK,), 1, tl.int32), tl.full((BLOCK,), -7, tl.int32), 0
    for start in range(begin, end, BLOCK):
        j = start + tl.arange(0, BLOCK)
        part = tl.load(x + j, j < end, 0)
        tl.store(copy + j, part, j < end)
        sums, peaks, trips = sums + part, tl.maximum(peaks, part), trips + 1
    tl.store(out, trips)
    tl.store(out + 1, tl.sum(sums))
    tl.store(out + 2, tl.max(peaks))


@pytest.mark.parametrize("begin, end", [(5, 5), (9, 2), (3, 4), (3, 259), (3, 260), (0, 700)])
def test_partial_sums_after_any_number_of_trips(begin, end):
    x = np.arange(1, 701, dtype=np.int32)
    copy, out, row = np.zeros_like(x), np.zeros(3, np.int32), x[begin:end]
    sum_and_peak[(1,)](wrap(x), wrap(copy), wrap(out), begin, end, 256)
    assert out.tolist() == [-(-len(row) // 256), 256 + row.sum(), row.max(initial=-7)]
    assert copy.sum() == row.sum()


@triton.jit
def smooth(x, weights, out, n, TAPS: tl.constexpr):
    i = tl.program_id(0) * 128 + tl.arange(0, 128)
    total = tl.zeros((128,), tl.int32)
    from_here = x + i
    for tap in range(TAPS, 0, -1):
        total = total * 2 + tl.load(from_here, i + TAPS - tap < n, 0) * tl.load(weights + tap - 1)
        from_here += 1
    tl.store(out + i, total, i < n)


@pytest.mark.parametrize("taps", [0, 1, 5, 12])
def test_taps_keep_their_order_when_the_loop_is_unrolled(taps):
    x, weights = np.arange(100, dtype=np.int32) % 13, np.arange(3, 15, dtype=np.int32)
    expected = np.zeros_like(x)
    for shift in range(taps):
        expected = expected * 2 + np.pad(x[shift:], (0, shift)) * weights[taps - 1 - shift]
    smooth[(1,)](wrap(x), wrap(weights), wrap(x), 100, taps)
    np.testing.assert_array_equal(x, expected)


@triton.jit
def column_statistics(x, out, rows, columns, XB: tl.constexpr, RB: tl.constexpr):
    i, lane = tl.arange(0, XB)[:, None], tl.arange(0, RB)[None, :]
    total, seen = tl.zeros((XB, RB), tl.int32), tl.zeros((XB, RB), tl.int32)
    before, last = i * RB - lane, i * RB + lane
    for start in range(0, rows, RB):
        live = (i < columns) & (start + lane < rows)
        value = tl.load(x + i + (start + lane) * columns, live, 0)
        total = tl.where(live, total + value * (seen + 1), total)
        seen += live
        before, last = last + 1, value
    tl.store(out + i * RB + lane, total * 3 + before - last)


@pytest.mark.parametrize("blocks", [(16, 16), (32, 4), (1, 64), (64, 1)])
def test_carried_blocks_may_follow_the_order_of_their_loads(blocks):
    for rows in (0, 3, 150):
        columns = max(blocks[0] - 3, 1)
        x = np.arange(150 * columns, dtype=np.int32).reshape(150, columns) % 11
        total = np.zeros(blocks, np.int32)
        last = np.arange(total.size).reshape(blocks)
        before = last - 2 * np.arange(blocks[1])
        for trip, start in enumerate(range(0, rows, blocks[1])):
            part = x[start : min(start + blocks[1], rows)].T
            value = np.pad(part, [(0, a - b) for a, b in zip(blocks, part.shape, strict=True)])
            total += value * (trip + 1)
            before, last = last + 1, value
        out = np.zeros_like(total)
        column_statistics[(1,)](wrap(x), wrap(out), rows, columns, *blocks)
        np.testing.assert_array_equal(out, total * 3 + before - last)


@triton.jit
def running_values(x, out, steps, turn, divisor):
    i = tl.arange(0, 64)
    total, top, lag = i * 0, i * 0, i
    for step in range(steps):
        value = tl.load(x + step * 64 + i)
        if step < turn:
            total, top, lag = value + lag, total, top
        else:
            total += value // divisor
            top, lag = tl.maximum(top, total), lag - top
    tl.store(out + i, total * 5 + top * 3 + lag)


@pytest.mark.parametrize("steps, turn, divisor", [(0, 0, 3), (1, 1, 0), (9, 9, 0), (9, 4, 3)])
def test_blocks_carried_through_a_cheap_branch(steps, turn, divisor):
    x = np.random.default_rng(2).integers(0, 99, (9, 64), np.int32)
    total, top, lag = 0, 0, np.arange(64)
    for step, value in enumerate(x[:steps]):
        if step < turn:
            total, top, lag = value + lag, total, top
        else:
            total = total + value // divisor
            top, lag = np.maximum(top, total), lag - top
    out = np.zeros(64, np.int32)
    running_values[(1,)](wrap(x), wrap(out), steps, turn, divisor)
    np.testing.assert_array_equal(out, total * 5 + top * 3 + lag)


@triton.jit
def reduce_strided(x, sums, places, SHAPE: tl.constexpr, STRIDES: tl.constexpr, AXIS: tl.constexpr):
    at = tl.arange(0, SHAPE[0])[:, None, None] * STRIDES[0]
    at = at + tl.arange(0, SHAPE[1])[None, :, None] * STRIDES[1]
    block = tl.load(x + at + tl.arange(0, SHAPE[2])[None, None, :] * STRIDES[2])
    total = tl.ravel(tl.sum(block, AXIS))
    i = tl.arange(0, total.numel)
    tl.store(sums + i, total)
    tl.store(places + i, tl.ravel(tl.argmax(block, AXIS)))


@pytest.mark.parametrize("shape", [(1, 32, 8), (4, 8, 16)])
@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (1, 2, 0)])
def test_reductions_may_follow_the_order_of_their_loads(shape, order):
    memory = np.random.default_rng(3).integers(0, 9, [shape[axis] for axis in order], np.int32)
    x = memory.transpose(np.argsort(order))
    strides = tuple(stride // x.itemsize for stride in x.strides)
    for axis in range(3):
        sums, places = np.zeros((2, x.size // shape[axis]), np.int32)
        reduce_strided[(1,)](wrap(memory), wrap(sums), wrap(places), shape, strides, axis)
        np.testing.assert_array_equal(sums, x.sum(axis).ravel())
        np.testing.assert_array_equal(places, x.argmax(axis).ravel())


@triton.jit
def giant_steps(x, out, LOW: tl.constexpr, HIGH: tl.constexpr, STEP: tl.constexpr):
    i = tl.arange(0, 16)
    total = tl.zeros((16,), tl.int32)
    for counter in range(LOW, HIGH, STEP):
        total = total * 3 + tl.load(x + i) + counter // STEP
    tl.store(out + i, total)


@pytest.mark.parametrize("bounds", [(-(2**30), 2**30 - 1, 2**29), (0, 2**31 - 1, 2**28)])
def test_unrolling_when_step_times_trips_overflows(bounds):
    x, out, expected = np.arange(16, dtype=np.int32), np.zeros(16, np.int32), 0
    for counter in range(*bounds):
        expected = expected * 3 + x + counter // bounds[2]
    giant_steps[(1,)](wrap(x), wrap(out), *bounds)
    np.testing.assert_array_equal(out, expected)


@triton.jit(do_not_specialize=["centre", "shift"])
def mirror(x, centre, shift):
    i = tl.arange(0, 64)
    tl.store(x + shift + i, tl.load(x + tl.abs(i - centre)))


def test_a_reflection_in_place_loads_before_it_stores():
    for centre, shift in [(0, 5), (70, 60), (70, 71), (63, 0), (5, 50), (5, 59), (-9, 70)]:
        x, expected = np.arange(200, dtype=np.int32), np.arange(200)
        expected[shift : shift + 64] = abs(np.arange(64) - centre)
        mirror[(1,)](wrap(x), centre, shift)
        np.testing.assert_array_equal(x, expected)
