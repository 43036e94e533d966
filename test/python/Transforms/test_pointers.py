"""Pointers through control flow, on the CPU and through the export."""

import pytest
import torch
import triton
import triton.language as tl

import exported
from versions import has_block_pointers

block_pointers = pytest.mark.skipif(
    not has_block_pointers(), reason="this Triton has no block pointers"
)
A, B = torch.arange(256.0), torch.arange(256.0) + 1000
LANE = torch.arange(8)


@pytest.fixture(autouse=True, params=["cpu", "export"])
def route(request, monkeypatch):
    if request.param == "export":
        exported.redirect_launches(monkeypatch)


def run(kernel, *scalars):
    """Gives the two rows of eight that `kernel(A, B, out, *scalars)` stores."""
    out = torch.full((2, 8), -1.0)
    kernel[(1,)](A, B, out, *scalars)
    return out.tolist()


def rows(first, second):
    return [first.tolist(), second.tolist()]


def kernel(function):
    """Compiles once for all values of the scalars."""
    return triton.jit(function, do_not_specialize=range(3, function.__code__.co_argcount))


@triton.jit
def block_of(base, size, stride, offset):
    return tl.make_block_ptr(base, (size,), (stride,), (offset,), (8,), (0,))


@triton.jit
def read(block):
    return tl.load(block, boundary_check=(0,), padding_option="zero")


def window(source, size, stride, offset):
    at = LANE + offset
    return torch.where(at < size, source[at * stride], 0)


@triton.jit
def report(out, first, second):
    tl.store(out + tl.arange(0, 8), first)
    tl.store(out + 8 + tl.arange(0, 8), second)


@kernel
def growing_steps(a, b, out, start, stop, step):
    block, delta, total = block_of(a, 20, 2, 1), 0, tl.zeros((8,), tl.float32)
    for _ in range(start, stop, step):
        total += read(block)
        delta += step
        block = tl.advance(block, (delta,))
    report(out, total, read(block))


@block_pointers
@pytest.mark.parametrize("bounds", [(0, 5, 1), (3, 10, 3), (4, 4, 1), (9, 2, 2)])
def test_block_pointer_in_a_for_with_dynamic_bounds_and_deltas(bounds):
    offset, total = 1, torch.zeros(8)
    for trip in range(len(range(*bounds))):
        total += window(A, 20, 2, offset)
        offset += (trip + 1) * bounds[2]
    assert run(growing_steps, *bounds) == rows(total, window(A, 20, 2, offset))


@kernel
def search(a, b, out, limit):
    block, seen = block_of(a, 100, 1, 0), tl.zeros((8,), tl.float32)
    while tl.max(read(block), 0) < limit:
        seen = read(block)
        for _ in range(2):
            block = tl.advance(block, (3,))
        if tl.min(seen, 0) == 12:
            block = block_of(b + 5, 6, 3, 0)
    report(out, seen, read(block))


@block_pointers
def test_block_pointer_in_a_while_whose_branch_replaces_the_descriptor():
    assert run(search, 0) == rows(0 * LANE, A[:8])
    assert run(search, 15) == rows(A[6:14], A[12:20])
    assert run(search, 90) == rows(A[12:20], window(B[5:], 6, 3, 0))


@kernel
def nested_choice(a, b, out, outer, inner):
    if outer > 0:
        if inner > 0:  # noqa: SIM108
            block = block_of(a, 9, 1, 4)
        else:
            block = block_of(b + outer, 30, 2, 1)
    else:
        block = tl.advance(block_of(b, 50, 3, 0), (7,))
    report(out, read(block), read(block_of(a + inner, 5, 1, 0)))


@block_pointers
def test_nested_branches_choose_a_base_and_a_local_block_stays():
    assert run(nested_choice, 2, 3) == rows(window(A, 9, 1, 4), window(A[3:], 5, 1, 0))
    assert run(nested_choice, 2, 0)[0] == window(B[2:], 30, 2, 1).tolist()
    assert run(nested_choice, 0, 0)[0] == window(B, 50, 3, 7).tolist()


@kernel
def mixed_state(a, b, out, trips):
    lane = tl.arange(0, 8)
    block, fixed, shifted, stretched = block_of(a, 99, 1, 0), b + lane, b + lane, a + lane
    total = tl.zeros((8,), tl.float32)
    for _ in range(trips):
        total += read(block) + tl.load(fixed) + tl.load(shifted)
        block = tl.advance(block, (2,))
        fixed += 0
        shifted += 5
        stretched = stretched + lane + 1
    report(out, total, tl.load(stretched))


@block_pointers
@pytest.mark.parametrize("trips", [0, 3])
def test_one_loop_carries_every_kind_of_pointer(trips):
    total = sum((A[2 * i + LANE] + B[LANE] + B[5 * i + LANE] for i in range(trips)), 0 * LANE)
    assert run(mixed_state, trips) == rows(total, A[LANE + trips * (LANE + 1)])


@kernel
def far_and_back(a, b, out, trips, jump):
    lane = tl.arange(0, 8)
    shifted, stretched = a + lane, b + lane
    for _ in range(trips):
        shifted += jump
        stretched += jump + lane
    back = trips.to(tl.int64) * jump
    report(out, tl.load(shifted - back), tl.load(stretched - back))


def test_separate_pointer_additions_do_not_wrap():
    assert run(far_and_back, 3, 2**30 + 1) == rows(A[LANE], B[4 * LANE])


@triton.jit(noinline=True)
def first_positive(p, q, x):
    if x > 0:
        return p + x
    return q


@kernel
def scalar_joins(a, b, out, x, trips):
    chosen = tl.where(x > 1, a, b + 1)
    chosen = (chosen.to(tl.int64) + 8).to(tl.pointer_type(tl.float32))
    walked = a
    for i in range(trips):
        walked = first_positive(walked, b, i - x + 2)
    report(out, tl.load(chosen + tl.arange(0, 8)), tl.load(walked + tl.arange(0, 8)))


def test_scalar_pointers_through_selects_integers_and_calls():
    assert run(scalar_joins, 1, 3) == rows(B[3:11], A[6:14])
    assert run(scalar_joins, 2, 3) == rows(A[2:10], B[3:11])


@kernel
def lanes_change_base(a, b, out, trips):
    lane = tl.arange(0, 8)
    p, q = a + lane, b + 2 * lane
    for i in range(trips):
        p, q = q + 1, tl.where(lane % 3 == i, p, q) + lane
    report(out, tl.load(p), tl.load(q))


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_each_lane_has_its_own_base(trips):
    p, q = A[LANE], B[2 * LANE]  # an element's value moves as its address does
    for i in range(trips):
        p, q = q + 1, torch.where(i == LANE % 3, p, q) + LANE
    assert run(lanes_change_base, trips) == rows(p, q)
