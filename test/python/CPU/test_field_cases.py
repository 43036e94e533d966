"""Addressing, control-flow and numeric corner cases, compared exactly with NumPy or PyTorch."""

import os

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

from versions import has_block_pointers

DEVICE = os.environ.get("KERNEL_DEVICE", "cuda" if torch.cuda.is_available() else "cpu")
INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
GUARD_BYTES = 4096
GUARD_VALUE = 0xA5
UNSET = -777

loop_bounds = pytest.mark.parametrize(
    "bound",
    [
        pytest.param(tl.constexpr, id="constant"),
        pytest.param(
            int,
            id="runtime",
            marks=pytest.mark.xfail(
                INTERPRETED,
                raises=triton.InterpreterError,
                reason="the interpreter cannot take a run-time range() bound with recent NumPy",
            ),
        ),
    ],
)


class Guarded:
    """A buffer between two bands of bytes that must stay untouched."""

    def __init__(self, initial):
        initial = torch.as_tensor(initial)
        size = initial.numel() * initial.element_size()
        self.raw = torch.full(
            (size + 2 * GUARD_BYTES,), GUARD_VALUE, dtype=torch.uint8, device=DEVICE
        )
        self.tensor = self.raw[GUARD_BYTES:-GUARD_BYTES].view(initial.dtype).view(initial.shape)
        self.tensor.copy_(initial)

    def read(self):
        raw = self.raw.cpu()
        assert (raw[:GUARD_BYTES] == GUARD_VALUE).all(), "store before the buffer"
        assert (raw[-GUARD_BYTES:] == GUARD_VALUE).all(), "store after the buffer"
        return self.tensor.cpu().numpy()

    def expect(self, values):
        np.testing.assert_array_equal(self.read(), values)


def output(shape, dtype):
    return Guarded(np.full(shape, UNSET, dtype))


def on_device(values):
    return Guarded(values).tensor


def integers(seed, low, high, shape, dtype):
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


@triton.jit
def branching_walk(src, turns, dst, steps, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    cursor = src + 40 + lane
    total = tl.zeros([BLOCK], tl.int32)
    for step in range(steps):
        if tl.load(turns + step) > 0:
            cursor += lane
        else:
            cursor -= 5
        total += tl.load(cursor)
        cursor += 2
    tl.store(dst + lane, total)
    tl.store(dst + BLOCK + lane, tl.load(cursor))


@loop_bounds
@pytest.mark.parametrize("steps", [0, 6])
def test_pointer_stride_changes_in_one_branch_of_a_loop(steps, bound):
    """One branch shifts the pointers and the other stretches them; they are read again after the
    loop.
    """
    src = integers(1, -999, 999, 256, np.int32)
    turns = np.array([0, 1, 1, 0, 0, 1], np.int32)
    lane = np.arange(16)
    at, total = 40 + lane, np.zeros(16, np.int32)
    for turn in turns[:steps]:
        at = at + (lane if turn else -5)
        total += src[at]
        at = at + 2
    dst = output((2, 16), np.int32)
    branching_walk[(1,)](on_device(src), on_device(turns), dst.tensor, bound(steps), BLOCK=16)
    dst.expect([total, src[at]])


@triton.jit
def shrinking_runs(src, dst, outer, stop, BLOCK: tl.constexpr):
    lane = tl.arange(0, BLOCK)
    read = lane * 2
    write = dst + lane
    for i in range(outer):
        read += 1
        for j in range(2 * i, stop, 2):
            tl.store(write, tl.load(src + read) + j)
            write += BLOCK
            read += 3
        tl.store(write, -tl.load(src + read))
        write += BLOCK


@loop_bounds
@pytest.mark.parametrize("outer, stop", [(5, 5), (3, -4), (0, 5)])
def test_nested_loops_with_empty_and_inverted_inner_ranges(outer, stop, bound):
    """Offsets and pointers advance at both levels, and an inner range that ends before it starts is
    skipped.
    """
    src = integers(2, 1, 500, 64, np.int32)
    rows, shift = [], 0
    for i in range(outer):
        shift += 1
        for j in range(2 * i, stop, 2):
            rows.append(src[shift : shift + 16 : 2] + j)
            shift += 3
        rows.append(-src[shift : shift + 16 : 2])
    expected = np.full((16, 8), UNSET, np.int32)
    expected[: len(rows)] = np.reshape(rows, (-1, 8))
    dst = output((16, 8), np.int32)
    shrinking_runs[(1,)](on_device(src), dst.tensor, bound(outer), bound(stop), BLOCK=8)
    dst.expect(expected)


@triton.jit
def rows_from_three_buffers(words, fallback, owner, dst, ROWS: tl.constexpr, COLS: tl.constexpr):
    addresses = words.to(tl.pointer_type(tl.int64))
    first = tl.load(addresses + 1).to(tl.pointer_type(tl.float32))
    second = tl.load(addresses + 2).to(tl.pointer_type(tl.float32))
    row = tl.arange(0, ROWS)
    col = tl.arange(0, COLS)
    who = tl.load(owner + row)
    start = tl.where(who == 0, first + row * COLS, fallback + row)
    start = tl.where(who == 1, second + 3, start)
    tl.store(dst + row[:, None] * COLS + col[None, :], tl.load(start[:, None] + col[None, :]))


def test_row_bases_selected_among_loaded_addresses():
    """An int32 pointer is recast to read 64-bit addresses, and each row picks one of three
    allocations.
    """
    a, b, c = (np.arange(128, dtype=np.float32) + 1000 * k for k in (1, 2, 3))
    owner = np.array([2, 0, 1, 1, 0, 2, 2, 0], np.int32)
    a_dev, b_dev = on_device(a), on_device(b)
    words = np.array([0, a_dev.data_ptr(), b_dev.data_ptr()], np.int64).view(np.int32)
    dst = output((8, 16), np.float32)
    rows_from_three_buffers[(1,)](
        on_device(words), on_device(c), on_device(owner), dst.tensor, ROWS=8, COLS=16
    )
    dst.expect([(a[16 * r :], b[3:], c[r:])[who][:16] for r, who in enumerate(owner)])


@triton.jit
def repeat_pattern(pattern, dst, phase, period, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(dst + i, tl.load(pattern + ((i + phase) % period) * 2 + 1), mask=i < count)


@pytest.mark.parametrize("period, phase", [(1, 0), (5, 13), (32, 7), (45, 40)])
def test_modulo_index_wraps_several_times_in_a_block(period, phase):
    """The period is shorter than, equal to or longer than the block, and the wrapped index is then
    scaled.
    """
    pattern = np.arange(2 * period, dtype=np.float32)
    dst = output(75, np.float32)
    repeat_pattern[(3,)](on_device(pattern), dst.tensor, phase, period, 75, BLOCK=32)
    dst.expect(np.resize(np.roll(pattern[1::2], -phase), 75))


@triton.jit
def double_window(src, dst, rows, left, right, pitch, ROWS: tl.constexpr, COLS: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    c = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    seen = tl.load(src + r * pitch + c, mask=(r < rows) & (c >= left) & (c < right), other=-3.0)
    tl.store(dst + r * pitch + c, seen * 2, mask=(r <= rows) & (c < right + 2))


@pytest.mark.parametrize("tile_rows", [1, 4])
def test_two_dimensional_mask_with_unit_and_fully_masked_tiles(tile_rows):
    """Tiles may be one row high or wholly outside the mask, and the load and store masks differ."""
    src = integers(3, 1, 99, (12, 32), np.float32)
    expected = np.full((12, 32), UNSET, np.float32)
    expected[:6, :15] = -6
    expected[:5, 3:13] = 2 * src[:5, 3:13]
    dst = output((12, 32), np.float32)
    double_window[(12 // tile_rows, 4)](
        on_device(src), dst.tensor, 5, 3, 13, 32, ROWS=tile_rows, COLS=8
    )
    dst.expect(expected)


@triton.jit
def mirror_exchange(left, right, count, step, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    live = i < count
    from_left = tl.load(left + (count - 1 - i), mask=live)
    from_right = tl.load(right + (count - 1) + i * step, mask=live)
    tl.debug_barrier()
    tl.store(left + i, from_right, mask=live)
    tl.store(right + i, from_left, mask=live)


@pytest.mark.parametrize("count", [128, 101])
@pytest.mark.parametrize("same_buffer", [False, True])
def test_descending_loads_finish_before_overlapping_stores(count, same_buffer):
    """Loads by subtraction and by a negative stride keep the old values when their source is
    overwritten.
    """
    a = np.arange(count, dtype=np.int32)
    b = a if same_buffer else a + 5000
    left = Guarded(a)
    right = left if same_buffer else Guarded(b)
    mirror_exchange[(1,)](left.tensor, right.tensor, count, -1, BLOCK=128)
    left.expect(b[::-1])
    right.expect(a[::-1])


@triton.jit
def rebased_rows(src, dst, first, origin, pitch, ROWS: tl.constexpr, COLS: tl.constexpr):
    r = tl.arange(0, ROWS)[:, None]
    c = tl.arange(0, COLS)[None, :]
    tl.store(dst + r * COLS + c, tl.load(src + ((first + r - origin) * pitch + c)))


@pytest.mark.parametrize(
    "origin, gap",
    [(2**31 // 24 - 3, 1), (-(2**31) + 2, 2), (2**29, 2**29)],
    ids=["terms-straddle-2^31", "terms-near-minimum", "product-wraps"],
)
def test_offsets_follow_32_bit_arithmetic(origin, gap):
    """The offset is the 32-bit value of the whole expression, whatever its terms would be when
    widened.
    """
    src = np.arange(12 * 24, dtype=np.float32)
    offsets = ((gap + np.arange(8, dtype=np.int64))[:, None] * 24 + np.arange(16)).astype(np.int32)
    dst = output((8, 16), np.float32)
    rebased_rows[(1,)](on_device(src), dst.tensor, origin + gap, origin, 24, ROWS=8, COLS=16)
    dst.expect(src[offsets])


@triton.jit
def quotient_and_remainder(top, bottom, quotient, remainder, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < count
    a = tl.load(top + i, mask=live, other=0)
    b = tl.load(bottom + i, mask=live, other=0)
    tl.store(quotient + i, a // b, mask=live)
    tl.store(remainder + i, a % b, mask=live)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [np.int16, np.int32, np.int64])
def test_signed_division_with_zero_divisors_in_masked_lanes(dtype):
    """Masked lanes neither trap nor get stored, and live lanes round towards zero."""
    top = integers(4, -300, 300, 37, dtype)
    bottom = np.resize(np.array([7, -3, 1, -1, 11, -64], dtype), 37)
    quotient, remainder = output(37, dtype), output(37, dtype)
    quotient_and_remainder[(3,)](
        on_device(top), on_device(bottom), quotient.tensor, remainder.tensor, 37, BLOCK=32
    )
    quotient.expect(np.trunc(top / bottom).astype(dtype))
    remainder.expect(np.fmod(top, bottom))


@triton.jit
def framed_copy(src, dst, rows, cols, pitch, PADDING: tl.constexpr, TILE: tl.constexpr):
    r0 = tl.program_id(0) * TILE
    c0 = tl.program_id(1) * TILE
    inner = tl.make_block_ptr(src, (rows, cols), (pitch, 1), (r0, c0), (TILE, TILE), (1, 0))
    outer = tl.make_block_ptr(
        dst, (rows + 4, cols + 6), (cols + 9, 1), (r0, c0), (TILE, TILE), (1, 0)
    )
    tile = tl.load(tl.advance(inner, (-2, -3)), boundary_check=(0, 1), padding_option=PADDING)
    tl.store(outer, tile, boundary_check=(0, 1))


@pytest.mark.parametrize("padding, fill", [("zero", 0.0), ("nan", np.nan)])
@pytest.mark.skipif(not has_block_pointers(), reason="this Triton has no block pointers")
def test_block_pointer_pads_all_four_sides(padding, fill):
    """Blocks that begin at negative offsets or end past the shape are padded with the requested
    value.
    """
    src = integers(5, 1, 99, (9, 14), np.float32)
    expected = np.full((13, 20), UNSET, np.float32)
    expected[:, :17] = np.pad(src[:, :11], ((2, 2), (3, 3)), constant_values=fill)
    dst = output((13, 20), np.float32)
    framed_copy[(2, 3)](on_device(src), dst.tensor, 9, 11, 14, PADDING=padding, TILE=8)
    dst.expect(expected)


@triton.jit
def row_extremes(src, peak, where, ROWS: tl.constexpr, COLS: tl.constexpr):
    r = tl.arange(0, ROWS)
    x = tl.load(src + r[:, None] * COLS + tl.arange(0, COLS)[None, :])
    tl.store(peak + r, tl.max(x, 1))
    tl.store(where + r, tl.argmax(tl.where(x == x, x, -float("inf")), 1))
    tl.store(where + ROWS + r, tl.argmin(tl.where(x == x, x, float("inf")), 1))


def test_max_skips_nan_and_ties_take_the_first_index():
    """Rows hold NaN at either end, only negative values, only infinities, and ties far apart."""
    x = integers(6, -9, -2, (8, 64), np.float32)
    x[0, 0] = x[1, -1] = x[2, ::3] = np.nan
    x[3], x[4] = -np.inf, np.inf
    x[5, [15, 16, 48]] = 4
    x[6, [33, 34, 63]] = -50
    x[7, [9, 2]] = 0.0, -0.0
    peak, where = output(8, np.float32), output((2, 8), np.int32)
    row_extremes[(1,)](on_device(x), peak.tensor, where.tensor, ROWS=8, COLS=64)
    peak.expect(np.nanmax(x, 1))
    where.expect([np.nanargmax(x, 1), np.nanargmin(x, 1)])


@triton.jit
def add_unless_restarted(sum_a, restart_a, sum_b, restart_b):
    return tl.where(restart_b != 0, sum_b, sum_a + sum_b), restart_a | restart_b


@triton.jit
def segment_sums(src, restarts, dst, AXIS: tl.constexpr, ROWS: tl.constexpr, COLS: tl.constexpr):
    at = tl.arange(0, ROWS)[:, None] * COLS + tl.arange(0, COLS)[None, :]
    sums, _ = tl.associative_scan(
        (tl.load(src + at), tl.load(restarts + at)), AXIS, add_unless_restarted
    )
    tl.store(dst + at, sums)


@pytest.mark.parametrize("axis", [0, 1])
def test_two_operand_scan_keeps_operand_order(axis):
    """A segmented sum does not commute, so swapped operands or misjoined chunks change it."""
    src = integers(7, -20, 20, (4, 128), np.int32)
    restarts = (integers(8, 0, 9, (4, 128), np.int32) == 0).astype(np.int32)
    expected = src.copy()
    sums, flags = np.moveaxis(expected, axis, 0), np.moveaxis(restarts, axis, 0)
    for k in range(1, len(sums)):
        sums[k] += sums[k - 1] * (1 - flags[k])
    dst = output((4, 128), np.int32)
    segment_sums[(1,)](on_device(src), on_device(restarts), dst.tensor, AXIS=axis, ROWS=4, COLS=128)
    dst.expect(expected)


@triton.jit
def draw_tickets(queue_of, counters, tickets, count, queues, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    queue = tl.load(queue_of + i, mask=i < count, other=-1)
    joins = (queue >= 0) & (queue < queues)
    tl.store(tickets + i, tl.atomic_add(counters + queue, 1, mask=joins), mask=joins)


def test_masked_atomic_add_returns_a_distinct_value_per_lane():
    """Lanes and programs that share a counter each see a different old value; masked lanes add
    nothing.
    """
    queue_of = integers(9, -2, 5, 700, np.int32)
    start = np.array([0, 1000, 2000], np.int32)
    counters, tickets = Guarded(start), output(700, np.int32)
    draw_tickets[(6,)](on_device(queue_of), counters.tensor, tickets.tensor, 700, 3, BLOCK=128)
    sizes = [np.count_nonzero(queue_of == q) for q in range(3)]
    counters.expect(start + sizes)
    drawn = tickets.read()
    for q in range(3):
        np.testing.assert_array_equal(np.sort(drawn[queue_of == q]), start[q] + np.arange(sizes[q]))
    assert (drawn[(queue_of < 0) | (queue_of > 2)] == UNSET).all()


@triton.jit
def through_bfloat16(src, dst, count, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    x = tl.load(src + i, mask=i < count, other=0.0)
    tl.store(dst + i, x.to(tl.bfloat16).to(tl.float32), mask=i < count)


@pytest.mark.parametrize(
    "low_bits",
    [
        pytest.param([0x0000, 0x7FFF], id="below-half"),
        pytest.param(
            [0x0001, 0x8000, 0x8001, 0xFFFF],
            id="half-and-above",
            marks=pytest.mark.xfail(
                INTERPRETED,
                raises=AssertionError,
                reason="the interpreter truncates float32 to bfloat16",
            ),
        ),
    ],
)
def test_bfloat16_round_trip_rounds_to_nearest_even(low_bits):
    """Ties, carries into the exponent, overflow and NaN payloads survive a narrowing that is not
    folded away.
    """
    high = np.array([0x3F80, 0x3F81, 0x3FFF, 0xC2A6, 0xC2A7, 0x0080, 0x7F7F, 0x7FC0], np.uint32)
    bits = (high[:, None] << 16 | np.array(low_bits, np.uint32)).ravel()
    if 0x0001 in low_bits:
        bits = np.append(bits, np.array([0x7F800001, 0x7FFFFFFF], np.uint32))
    src = bits.view(np.float32)
    dst = output(src.size, np.float32)
    through_bfloat16[(1,)](on_device(src), dst.tensor, src.size, BLOCK=64)
    dst.expect(torch.from_numpy(src).bfloat16().float().numpy())


@triton.jit
def toggle_enabled_rows(enabled, flags, levels, dst, cols, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    c = tl.arange(0, BLOCK)
    before = tl.load(flags + row * cols + c, mask=c < cols, other=0)
    if not tl.load(enabled + row):
        return
    level = tl.load(levels + row * cols + c, mask=c < cols, other=0)
    if tl.max(level, 0) == 0:
        tl.store(dst + row * cols + c, before, mask=c < cols)
        return
    tl.store(dst + row * cols + c, before ^ level.to(tl.int1), mask=c < cols)


def test_bool_rows_with_early_returns():
    """Booleans take one byte holding 0 or 1, even integers count as true, and a return skips later
    stores.
    """
    enabled = np.array([True, False, True, True, False])
    flags = integers(10, 0, 2, (5, 13), np.bool_)
    levels = integers(11, 0, 3, (5, 13), np.int32) * 256
    levels[2] = 0
    dst = Guarded(np.full((5, 13), 9, np.uint8))
    toggle_enabled_rows[(5,)](
        on_device(enabled),
        on_device(flags),
        on_device(levels),
        dst.tensor.view(torch.bool),
        13,
        BLOCK=16,
    )
    dst.expect(np.where(enabled[:, None], (flags ^ (levels != 0)).astype(np.uint8), 9))


@triton.jit
def int8_product(
    a, b, dst, rows, cols, DEPTH: tl.constexpr, TILE: tl.constexpr, STEP: tl.constexpr
):
    r = tl.arange(0, TILE)[:, None]
    c = tl.arange(0, TILE)[None, :]
    total = tl.zeros([TILE, TILE], tl.int32)
    for start in range(0, DEPTH, STEP):
        k = start + tl.arange(0, STEP)
        x = tl.load(a + r * DEPTH + k[None, :], mask=(r < rows) & (k[None, :] < DEPTH), other=0)
        y = tl.load(b + k[:, None] * cols + c, mask=(k[:, None] < DEPTH) & (c < cols), other=0)
        total = tl.dot(x, y, total, out_dtype=tl.int32)
    tl.store(dst + r * cols + c, total, mask=(r < rows) & (c < cols))


def test_int8_dot_is_exact_beyond_float32_precision():
    """Operands near both ends of int8 in odd shapes give sums above 2**24 that must not round or
    saturate.
    """
    a = integers(12, -128, -118, (19, 1307), np.int8)
    b = integers(13, 119, 128, (1307, 21), np.int8)
    a[::2] = ~a[::2]
    b[:, ::3] = ~b[:, ::3]
    expected = a.astype(np.int64) @ b.astype(np.int64)
    assert np.abs(expected).min() > 2**24
    dst = output((19, 21), np.int32)
    int8_product[(1,)](on_device(a), on_device(b), dst.tensor, 19, 21, DEPTH=1307, TILE=32, STEP=64)
    dst.expect(expected)
