"""Checked mode on what a CPU would forgive, and a GPU not. Each fault has a sound twin."""

import itertools
import re

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import tilewright
from tilewright import KernelError, wrap

pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.fixture(autouse=True)
def check(monkeypatch):
    def select(setting):
        monkeypatch.setenv("TILEWRIGHT_CHECK", setting)

    select("1")
    return select


def fault(text):
    return pytest.raises(KernelError, match=".*".join(map(re.escape, text.split("..."))))


@triton.jit
def shift(x, out, by):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    tl.store(out + i + by, tl.load(x + i) + 1)


@pytest.mark.parametrize(("by", "first", "second"), [(16, "load", "store"), (-16, "store", "load")])
def test_a_load_races_with_another_programs_store(by, first, second, check):
    x = torch.zeros(128)[32:]
    shift[(2,)](x, x, 0), shift[(2,)](x, x, 32), shift[(2,)](x, x.clone()[16:], 16)
    with fault("race: ...program") as caught:
        shift[(2,)](x, x.view(-1), by)
    assert first in str(caught.value) and second in str(caught.value)
    check("1,allow-equal")
    with fault("race: ") as caught:
        shift[(2,)](x, x, by)
    assert "set TILEWRIGHT_CHECK=1,allow-equal,-reads." in str(caught.value)
    check("1,-reads")
    shift[(2,)](x, x, by)


@triton.jit
def follow_tables(source, target, loads, stores):
    row = tl.program_id(0) * 64 + tl.arange(0, 64)
    at, to = tl.load(loads + row), tl.load(stores + row)
    total = tl.sum(tl.load(source + at, at >= 0, 0))
    tl.store(target + to, total, to >= 0)


def runs_of(random, elements):
    """Lanes with a few runs of `elements`, in any order. The other lanes are -1."""
    pieces = np.split(elements, np.sort(random.integers(len(elements) + 1, size=3)))
    lanes = [lane for k in random.permutation(4) for lane in (*pieces[k], -1)]
    return (lanes + [-1] * 64)[:64]


@pytest.mark.parametrize(("loaded", "stored"), [(4, 4), (1, 8), (8, 2)])
def test_a_race_is_reported_exactly_when_bytes_are_shared(loaded, stored):
    random, memory = np.random.default_rng(loaded), torch.zeros(2048, dtype=torch.int8)
    types = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    source, target = (memory.view(types[width]) for width in (loaded, stored))

    def covered(row, width):
        return {lane * width + byte for lane in row if lane >= 0 for byte in range(width)}

    races = 0
    for _ in range(300):
        # Spans that touch or just overlap. A program loads from one, and stores to another.
        edges = 16 + np.cumsum(random.integers(3, 30, size=7)) * 8
        spans = [(a, b + random.choice([0, 0, 0, 0, 8])) for a, b in itertools.pairwise(edges)]
        order = random.permutation(6)
        loads, stores = (
            [runs_of(random, np.arange(*np.array(spans[k]) // width)) for k in chosen]
            for width, chosen in ((loaded, order[:3]), (stored, order[3:]))
        )
        shared = set()
        for one, other in itertools.permutations(range(3), 2):
            theirs = covered(loads[other], loaded) | covered(stores[other], stored)
            shared |= covered(stores[one], stored) & theirs
        try:
            follow_tables[(3,)](source, target, torch.tensor(loads), torch.tensor(stores))
            assert not shared
        except KernelError as error:
            name, offset = re.search(r"race: .*`(\w+)` at offset (\d+)", str(error)).groups()
            assert covered([int(offset)], loaded if name == "source" else stored) & shared
            races += 1
    assert 30 < races < 270


def test_an_atomic_races_with_a_store_unless_a_counter_orders_them():
    @triton.jit
    def total(out, done, CLEARS_FIRST: tl.constexpr):
        if CLEARS_FIRST and tl.program_id(0) == 0:
            tl.store(out, 0.0)
        tl.atomic_add(out, 1.0)
        if tl.atomic_add(done, 1) == tl.num_programs(0) - 1:
            tl.store(out, tl.load(out) * 2)
            tl.store(done, 0)

    total[(64,)](out := torch.zeros(1), done := torch.zeros(1, dtype=torch.int32), False)
    assert (out.item(), done.item()) == (128, 0)
    with fault("race: ...atomic"):
        total[(64,)](out, done, True)


def test_equal_stores_may_be_allowed(check):
    @triton.jit
    def fill(x, step):
        tl.store(x + tl.arange(0, 1024), tl.program_id(0) * step + 7)
        tl.store(x + 1024, tl.program_id(0) * step + 0.5)

    x = torch.zeros(1025)
    with fault("two programs store to `x` at offset"):
        fill[(2,)](x, 0)
    check("1,allow-equal")
    for _ in range(20):
        fill[(64,)](x.zero_(), 0)
    with fault("two programs store to `x` at offset"):
        fill[(2,)](x, 2)


def test_lanes_may_share_an_address_only_with_one_value():
    @triton.jit
    def scatter(out, places, values, n):
        i = tl.arange(0, 8)
        tl.store(out + tl.load(places + i), tl.load(values + i), i < n)

    out, places = torch.zeros(8), torch.tensor([5, 1, 5, 2, 7, 1, 0, 0])
    values = torch.tensor([1.0, 2, 1, 3, 4, 9, 6, 7])
    scatter[(1,)](out, places, values, 5)
    with fault("two lanes store different values to `out` at offset 1, lane 1 and lane 5"):
        scatter[(1,)](out, places, values, 6)


def test_a_lane_needs_a_barrier_to_read_what_another_has_stored(check):
    @triton.jit
    def reverse(x, WAITS: tl.constexpr):
        i = tl.arange(0, 64)
        tl.store(x + i, i)
        tl.store(x + i, tl.load(x + i) + 1)
        if WAITS:
            tl.debug_barrier()
        tl.store(x + 64 + i, tl.load(x + 63 - i))

    reverse[(1,)](x := torch.zeros(128), False)
    check("1,barriers")
    reverse[(1,)](x, True)
    with fault("race: load from `x` at offset 63, in lane 0") as caught:
        reverse[(1,)](x, False)
    assert "lane 63 stores there, and no tl.debug_barrier" in str(caught.value)


def test_a_masked_lane_without_other_must_not_reach_a_result(check):
    @triton.jit
    def total(x, out, n, CLEANS: tl.constexpr):
        i = tl.arange(0, 16)
        values = tl.load(x + i, i < n)
        tl.store(x + i, values * 2, i < n)
        tl.store(out, tl.sum(tl.where(i < n, values, 0) if CLEANS else values))

    x, out = torch.ones(16), torch.zeros(1)
    total[(1,)](x, out, 15, False)
    check("all")
    total[(1,)](x, out, 15, True), total[(1,)](x, out, 16, False)
    with fault("a masked load without `other` is undefined, in lane 15"):
        total[(1,)](x, out, 15, False)


def test_a_gather_out_of_range_must_not_reach_a_result():
    @triton.jit
    def slide(x, by, n):
        i = tl.arange(0, 16)
        tl.store(x + i, tl.gather(tl.load(x + i), i + by, 0), i < n)

    slide[(1,)](x := torch.arange(16.0), 3, 13)
    for by, n, lane in [(3, 14, 13), (-1, 1, 0)]:
        with fault(f"an index of tl.gather is out of range, in lane {lane}"):
            slide[(1,)](x, by, n)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x[8:24],
        lambda x: x[::2],
        lambda x: x.view(4, 16)[1:, 2:5],
        lambda x: x.view(2, 4, 8).permute(2, 0, 1)[:4, :, 1:3],
        lambda x: x.view(8, 8)[:, None, :3].expand(8, 5, 3),
    ],
)
def test_an_access_stays_among_the_elements_of_its_view(view, check):
    @triton.jit(do_not_specialize=["at"])
    def poke(x, at):
        tl.store(x + at, -1)

    own, x = view(torch.arange(64)), view(torch.zeros(64))
    poke[(1,)](x, 63 - x.storage_offset())
    check("1,views")
    for element in range(64):
        if (own == element).any():
            poke[(1,)](x, element - x.storage_offset())
        else:
            with fault("out-of-view store to `x`"):
                poke[(1,)](x, element - x.storage_offset())


def test_a_read_only_array_may_only_be_read(tmp_path):
    np.save(tmp_path / "x.npy", np.ones(16, np.float32))
    mapped = wrap(np.load(tmp_path / "x.npy", mmap_mode="r"))
    shift[(1,)](mapped, out := torch.zeros(16), 0)
    with fault("store to `out` at offset 0") as caught:
        shift[(1,)](out, mapped, 0)
    assert "`out` is read-only" in str(caught.value)


def test_a_pointer_is_aligned_to_its_type():
    @triton.jit
    def fill(x, skipped, n):
        i = tl.arange(0, 4)
        tl.store((x.to(tl.pointer_type(tl.int8)) + skipped).to(x.dtype) + i, 1, i < n)

    fill[(1,)](x := torch.zeros(8), 4, 4), fill[(1,)](x, 2, 0)
    with fault("misaligned store to `x` at byte offset 2"):
        fill[(1,)](x, 2, 4)


@pytest.mark.parametrize(
    ("first", "pitch", "column", "cause"),
    [(2, 16, 0, "its base"), (0, 18, 0, "each stride but the last"), (0, 16, 3, "the last offset")],
)
def test_a_descriptor_is_aligned_to_sixteen_bytes(first, pitch, column, cause):
    @triton.jit
    def corner(x, out, pitch, column):
        tiles = tl.make_tensor_descriptor(x, [4, 16], [pitch, 1], [4, 4])
        tl.store(out, tl.sum(tiles.load([0, column])))

    x, out = torch.ones(128), torch.zeros(1)
    corner[(1,)](x[4:], out, 20, 8)
    with fault(f"test_checks_for_gpus.py:...misaligned tensor descriptor: {cause}"):
        corner[(1,)](x[first:], out, pitch, column)


@triton.jit
def hinted(x, n, first):
    tl.assume(n > 4)
    start = tl.multiple_of(tl.load(first), 8)
    i = tl.max_contiguous((start + tl.arange(0, 16)) % n, 16)
    tl.store(x + i, tl.max_constancy(i // 4, 4))


@pytest.mark.parametrize(
    ("n", "first", "setting", "cause"),
    [
        (3, 0, "hints", "tl.assume is false"),
        (64, 4, "1", "the hint tl.multiple_of(..., 8) is false"),
        (20, 8, "runs", "the hint tl.max_contiguous(..., 16) is false, in lane 12"),
        (64, 2, "runs", "the hint tl.max_constancy(..., 4) is false, in lane 2"),
    ],
)
def test_hints_are_true(n, first, setting, cause, check):
    check("all")
    hinted[(1,)](x := torch.zeros(64), 64, torch.tensor([8]))
    check(setting)
    with fault(cause):
        hinted[(1,)](x, n, torch.tensor([first]))


def test_a_hint_is_not_asked_of_the_checkers_own_values(check):
    @triton.jit
    def total(out, a, b, d):
        rows = tl.multiple_of(tl.join(a, b)[:, None], (16, 16))
        i = tl.multiple_of((tl.arange(0, 16) // d)[None, :], (16, 16))
        tl.store(out + tl.arange(0, 16), tl.sum(tl.load(rows + i), 0))

    check("all")
    total[(1,)](out := torch.zeros(16), torch.ones(16), torch.ones(16), 2)
    assert (out == 2).all()


def test_an_unknown_check_is_refused(check):
    check("1,-race")
    with pytest.raises(tilewright.CompileError, match="a minus to leave one out"):
        shift[(1,)](torch.zeros(16), torch.zeros(16), 0)
