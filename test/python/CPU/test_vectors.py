"""Runs of lanes, reductions and scans, on every level of the instruction set."""

import ctypes
import mmap

import numpy as np
import pytest
import triton
import triton.language as tl

from tilewright import wrap

pytestmark = pytest.mark.usefixtures("on_cpu")


@triton.jit
def window(src, dst, origin, width, low, high, STEP: tl.constexpr, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    i = origin + lane * STEP
    column = tl.minimum(tl.maximum(i % width, low), high)
    live = (i != 70) & (i >= -50) & (i // width <= 3) & (lane.to(tl.uint32) > 2)
    tl.store(dst + lane, tl.load(src + 500 + i // width * 8 + column, live, -1))


@pytest.mark.parametrize("dtype, step", [(np.int32, 1), (np.int16, -1), (np.int64, 2)])
def test_runs_end_where_any_quotient_clamp_or_mask_changes(level, dtype, step):
    src = np.arange(1000, dtype=dtype)
    lane = np.arange(256)
    random = np.random.default_rng(0)
    for _ in range(200):
        origin, low, high = random.integers([-100, -20, 0], [300, 20, 100])
        width = random.choice([-40, 2, 7, 33, 64, 100])
        i = origin + lane * step
        quotient = np.trunc(i / width).astype(int)
        at = 500 + quotient * 8 + np.minimum(np.maximum(np.fmod(i, width), low), high)
        live = (i != 70) & (i >= -50) & (quotient <= 3) & (lane > 2)
        dst = np.zeros(256, dtype)
        window[(1,)](wrap(src), wrap(dst), int(origin), int(width), int(low), int(high), step, 256)
        np.testing.assert_array_equal(dst, np.where(live, at, -1))


@triton.jit
def narrow_index(src, dst, start, TYPE: tl.constexpr, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    i = (start + lane).to(TYPE)
    tl.store(dst + lane, tl.load(src + 128 + i.to(tl.int32), i < 100, -1))


@pytest.mark.parametrize("index, dtype", [(tl.int8, np.int8), (tl.uint8, np.uint8)])
def test_an_index_that_wraps_inside_the_block(index, dtype):
    src = np.arange(384, dtype=np.int32)
    for start in (2, 60, 110, 230, -20):
        i = (start + np.arange(64)).astype(dtype).astype(int)
        dst = np.zeros(64, np.int32)
        narrow_index[(1,)](wrap(src), wrap(dst), start, index, 64)
        np.testing.assert_array_equal(dst, np.where(i < 100, 128 + i, -1))


@triton.jit(do_not_specialize=["stride"])
def strided(src, keep, dst, stride, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    live = tl.load(keep + i) != 0
    tl.store(dst + i * stride, tl.load(src + i * stride, live), live)


@pytest.mark.parametrize("dtype", [np.int8, np.float32])
def test_a_stride_and_a_mask_that_only_run_time_knows(level, dtype):
    src = np.arange(256).astype(dtype)
    keep = (np.arange(64) % 40 < 35).astype(np.int8)
    for stride in (1, 3):
        dst, expected = np.ones((2, 256), dtype)
        at = np.flatnonzero(keep) * stride
        expected[at] = src[at]
        strided[(1,)](wrap(src), wrap(keep), wrap(dst), stride, 64)
        np.testing.assert_array_equal(dst, expected)


@triton.jit
def summarize(
    src, totals, partial, rows, cols, AXIS: tl.constexpr, R: tl.constexpr, C: tl.constexpr
):
    i, j = tl.arange(0, R)[:, None], tl.arange(0, C)[None, :]
    x = tl.load(src + i * cols + j, (i < rows) & (j < cols), -3)
    at = tl.arange(0, C if AXIS == 0 else R) * 3
    tl.store(totals + at, tl.sum(x, AXIS))
    tl.store(totals + at + 1, tl.max(x, AXIS))
    tl.store(totals + at + 2, tl.argmax(x, AXIS))
    tl.store(partial + i * C + j, tl.cumsum(x, AXIS, reverse=True))


@pytest.mark.parametrize("shape, axis", [((16, 64), 0), ((4, 512), 1), ((64, 2), 1)])
def test_reductions_and_scans_over_ragged_tiles(level, shape, axis):
    rows, cols = shape[0] - 1, shape[1] * 5 // 7 + 1
    src = np.random.default_rng(1).integers(-9, 9, (rows, cols)).astype(np.float32)
    x = np.full(shape, -3, np.float32)
    x[:rows, :cols] = src
    totals, partial = np.zeros((shape[1 - axis], 3), np.float32), np.zeros_like(x)
    summarize[(1,)](wrap(src), wrap(totals), wrap(partial), rows, cols, axis, *shape)
    np.testing.assert_array_equal(totals.T, [x.sum(axis), x.max(axis), x.argmax(axis)])
    np.testing.assert_array_equal(partial, np.flip(np.flip(x, axis).cumsum(axis), axis))


@triton.jit
def sum_of_powers(src, dst, count, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    power = tl.exp2(tl.load(src + i, i < count, 1.0))
    tl.store(dst + i, tl.sum(power, 0) - power)


@pytest.mark.parametrize("count", [0, 5, 700, 1024])
def test_dead_lanes_still_count(count):
    src = (np.arange(1024) % 5).astype(np.float32)
    power = np.exp2(np.where(np.arange(1024) < count, src, 1))
    dst = np.zeros(1024, np.float32)
    sum_of_powers[(1,)](wrap(src), wrap(dst), count, 1024)
    np.testing.assert_array_equal(dst, power.sum() - power)


@triton.jit
def tile_sum(src, dst, first, origin, rows, pitch, SPACING: tl.constexpr):
    i, j = tl.arange(0, 8)[:, None], tl.arange(0, 16)[None, :]
    top = tl.full((8, 1), first, tl.int32) - origin - 1
    x = tl.load(src + ((top + i) % rows * pitch + j * SPACING), (j < pitch) & (top + i >= 1), -1)
    tl.store(dst + (i * 16 + j) * SPACING, x)


@pytest.mark.parametrize(
    "dtype, spacing", [(np.int32, 1), (np.int16, 2), (np.int64, 3), (np.int32, 5)]
)
def test_tiles_inside_and_across_the_edges(dtype, spacing):
    """The first row is a difference that wraps, and rows start over after the twentieth."""
    src = np.arange(2000, dtype=dtype)
    for top, pitch in [(2, 40), (0, 40), (15, 40), (2, 11)]:
        i, j = top + np.arange(8)[:, None], np.arange(16)
        expected = np.zeros((8, 16, spacing), dtype)
        expected[..., 0] = np.where((j < pitch) & (i >= 1), i % 20 * pitch + j * spacing, -1)
        dst = np.zeros_like(expected)
        tile_sum[(1,)](wrap(src), wrap(dst), -(2**31) + top, 2**31 - 1, 20, pitch, spacing)
        np.testing.assert_array_equal(dst, expected)


@triton.jit
def count_values(src, dst, count, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(dst + tl.arange(0, 16), tl.histogram(tl.load(src + i), 16, i < count))


def test_histogram_skips_masked_lanes_and_values_without_a_bin():
    src = np.random.default_rng(2).integers(-3, 20, 256).astype(np.int32)
    dst = np.zeros(16, np.int32)
    count_values[(1,)](wrap(src), wrap(dst), 200, 256)
    np.testing.assert_array_equal(dst, [np.count_nonzero(src[:200] == bin) for bin in range(16)])


@triton.jit
def update_rows(x, table, n, period, gap, CARRIED: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = (i < n) & (i % period >= gap)
    if CARRIED:
        value = tl.load(x + i, i < n)
        for _ in range(2):
            value += tl.load(table + i // period, live, 0)
        tl.store(x + i, value, i < n)
    else:
        tl.store(x + i, tl.load(x + i, live) + 2 * tl.load(table + i // period, live), live)


@pytest.mark.parametrize("carried", [False, True])
@pytest.mark.parametrize("dtype", [np.int32, np.int16])
def test_overlapping_vectors_update_each_element_once(level, dtype, carried):
    table = np.arange(1, 1000, dtype=dtype)
    random = np.random.default_rng(0)
    for _ in range(300):
        n, period, gap = (int(size) for size in random.integers([2, 2, 2], [600, 90, 12]))
        i = np.arange(640)
        x = i.astype(dtype)
        update_rows[(5,)](wrap(x), wrap(table), n, period, gap, carried, 128)
        live = (i < n) & (i % period >= gap)
        np.testing.assert_array_equal(x, i + 2 * table[i // period] * live)


@triton.jit
def follow_links(links, out, period, steps, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = i.to(tl.int64)
    for _ in range(steps):
        at = tl.load(links + at, i % period != 0, 0)
    tl.store(out + i, at)


def test_a_lane_that_is_done_does_not_load_again(level):
    # The last link is no valid index, and is followed only if a lane takes a step too many.
    links = np.concatenate([np.arange(64, 128), np.full(64, 2**58)])
    for period in range(2, 64):
        out = np.zeros(64, np.int64)
        follow_links[(1,)](wrap(links), wrap(out), period, 2, 64)
        np.testing.assert_array_equal(out, np.where(np.arange(64) % period, 2**58, 0))


def before_a_hole(values):
    """A copy that ends where a page without access begins."""
    pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), values.dtype).reshape(2, -1)
    no_access = 0
    assert not ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages[1].ctypes.data), 1, no_access)
    copy = pages[0, -len(values) :]
    copy[:] = values
    return copy


@triton.jit
def sum_rows(table, ids, out, count, TILE: tl.constexpr):
    j = tl.arange(0, 64)
    if TILE:
        i = tl.arange(0, 32)
        rows = tl.load(ids + i, i < count, 0)
        total = tl.sum(tl.load(table + rows[:, None] * 64 + j, i[:, None] < count, 0), 0)
    else:
        total = tl.zeros((64,), tl.int32)
        for i in range(count):
            total += tl.load(table + tl.load(ids + i) * 64 + j)
    tl.store(out + j, total)


@pytest.mark.parametrize("tile", [False, True])
@pytest.mark.parametrize("count", [3, 32])
def test_indices_are_not_read_ahead_into_another_page(tile, count):
    ids = before_a_hole(np.arange(count) * 3)
    table, out = np.arange(6400, dtype=np.int32).reshape(-1, 64), np.zeros(64, np.int32)
    sum_rows[(1,)](wrap(table), wrap(ids), wrap(out), count, tile)
    np.testing.assert_array_equal(out, table[ids].sum(0))


@triton.jit
def long_sum(x, out, n, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out, tl.sum(tl.load(x + i, i < n, 0.0)))


@pytest.mark.parametrize("n", [65536, 50001])
def test_a_large_term_does_not_swallow_a_long_sum(level, n):
    x, out = np.full(n, 2.0**-25, np.float32), np.zeros(1, np.float32)
    x[0] = 1
    long_sum[(1,)](wrap(x), wrap(out), n, 65536)
    np.testing.assert_allclose(out, x.sum(dtype=np.float64), rtol=3e-6)


@triton.jit(do_not_specialize=["shift", "width"])
def resample(src, dst, shift, width, count, FORM: tl.constexpr):
    i = tl.arange(0, 256)
    live = i < count
    if FORM == "halved":
        at = src + (i + shift) // 2
    elif FORM == "clamped":
        at = src + i // width * 3 + tl.minimum(tl.maximum(i % width - 3, 0), width - 7) + shift
    elif FORM == "reflected":
        at = src + (tl.abs(i % width - 5) + shift + tl.abs(i // 40 - 2) * 3)
    else:
        at = src + (i.to(tl.int64) % 6 + i // 7 + shift)
        live &= i % 3 != 1
    tl.store(dst + i, tl.load(at, live, 1))


RESAMPLED = {
    "halved": lambda i, shift, width: (i + shift) // 2,
    "clamped": lambda i, shift, width: i // width * 3 + (i % width - 3).clip(0, width - 7) + shift,
    "reflected": lambda i, shift, width: abs(i % width - 5) + shift + abs(i // 40 - 2) * 3,
    "holed": lambda i, shift, width: i % 6 + i // 7 + shift,
}


@pytest.mark.parametrize(
    "form, dtype",
    [("halved", np.uint8), ("clamped", np.float32), ("reflected", np.float16), ("holed", np.int32)],
)
def test_lanes_that_lie_close_are_picked_without_leaving_their_page(level, form, dtype):
    i = np.arange(256)
    random = np.random.default_rng(0)
    for shift, width, count in random.integers([0, 7, 1], [9, 70, 300], (60, 3)).tolist():
        at = RESAMPLED[form](i, shift, width)
        live = (i < count) & ((i % 3 != 1) | (form != "holed"))
        src = before_a_hole(np.arange(2, at[live].max() + 3).astype(dtype))
        dst = np.zeros(256, dtype)
        resample[(1,)](wrap(src), wrap(dst), shift, width, count, form)
        np.testing.assert_array_equal(dst, np.where(live, src[np.where(live, at, 0)], 1))


@triton.jit(do_not_specialize=["start"])
def halved_across_the_wrap(src, dst, start):
    i = tl.arange(0, 32)
    tl.store(dst + i, tl.load(src + 2**31 + (start + i // 2)))


def test_offsets_that_wrap_do_not_lie_close(level):
    src, dst = np.zeros(2**32 + 64, np.int8), np.zeros(32, np.int8)
    at = 2**31 + (2**31 - 3 + np.arange(32) // 2).astype(np.int32).astype(int)
    src[at] = 1 + np.arange(32) // 2
    halved_across_the_wrap[(1,)](wrap(src), wrap(dst), 2**31 - 3)
    np.testing.assert_array_equal(dst, src[at])


@triton.jit(do_not_specialize=["spacing", "pitch"])
def accumulate(src, dst, pitch, spacing, count, MASKED: tl.constexpr):
    i, j = tl.arange(0, 4)[:, None], tl.arange(0, 32)[None, :]
    at = dst + i * pitch + j * spacing
    if MASKED:
        tl.atomic_add(at, tl.load(src + i * 32 + j), (j < count) & (j != 9), sem="relaxed")
    else:
        tl.atomic_add(at, 1.0)


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_atomics_lose_no_update_however_their_lanes_are_grouped(level, dtype, masked):
    src = np.arange(128).astype(dtype).reshape(4, 32)
    i, j = np.ogrid[:4, :32]
    for pitch, spacing, count in [(32, 1, 32), (5, 1, 30), (0, 1, 3), (8, 2, 32), (1, 0, 17)]:
        dst, once = np.zeros((2, 160), dtype)
        np.add.at(once, i * pitch + j * spacing, src * (j < count) * (j != 9) if masked else 1)
        accumulate[(2000,)](wrap(src), wrap(dst), pitch, spacing, count, masked)
        np.testing.assert_array_equal(dst, once * 2000)


@triton.jit
def search(src, values, places, LEAST: tl.constexpr, N: tl.constexpr):
    row = tl.program_id(0)
    x = tl.load(src + row * N + tl.arange(0, N))
    value, place = (tl.min if LEAST else tl.max)(x, 0, return_indices=True)
    tl.store(values + row, value)
    tl.store(places + row, place)


@pytest.mark.parametrize(
    "dtype, least", [(np.float32, False), (np.float64, True), (np.uint32, False), (np.int32, True)]
)
def test_a_long_search_finds_the_first_winner(level, dtype, least):
    """Zeros of both signs are equal, and the winner keeps its own."""
    rng, n = np.random.default_rng(2), 2048
    best = 2**31 + 5 if dtype == np.uint32 else 0
    src = (best + rng.integers(1, 9, (200, n)) * (1 if least else -1)).astype(dtype)
    for count, row in enumerate(src):
        row[rng.integers(0, n, count % 9)] = rng.choice([best, best or -0.0], count % 9)
    src[0, -1] = best
    values, places = np.zeros(200, dtype), np.zeros(200, np.int32)
    search[(200,)](wrap(src), wrap(values), wrap(places), least, n)
    np.testing.assert_array_equal(places, src.argmin(1) if least else src.argmax(1))
    assert values.tobytes() == src[np.arange(200), places].tobytes()


@triton.jit
def sum_codes(words, out, n, BITS: tl.constexpr, FIRST: tl.constexpr):
    k, j = FIRST + tl.arange(0, 64)[:, None], tl.arange(0, 32)[None, :]
    word = tl.load(words + (k // (32 // BITS) + 8) * n + j)
    codes = word >> (tl.abs(k % (32 // BITS)) * BITS) & (1 << BITS) - 1
    tl.store(out + j, tl.sum(codes, 0, keep_dims=True))


@pytest.mark.parametrize("bits, first", [(4, 0), (8, 0), (2, 0), (4, 3), (4, -21)])
def test_rows_that_share_a_word(bits, first):
    words = np.random.default_rng(3).integers(-(2**31), 2**31, (32, 32), np.int32)
    out, k = np.zeros(32, np.int32), np.arange(first, first + 64)
    sum_codes[(1,)](wrap(words), wrap(out), 32, bits, first)
    shifts = np.abs(np.fmod(k, 32 // bits))[:, None] * bits
    codes = words[np.trunc(k / (32 // bits)).astype(int) + 8] >> shifts & (1 << bits) - 1
    np.testing.assert_array_equal(out, codes.sum(0))
