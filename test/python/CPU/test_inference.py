"""Decoding, quantized weights and rows of atomics, against PyTorch.

Values are small integers wherever they can be, so that any order of summation gives the same.
"""

import mmap
import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import triton
import triton.language as tl

import inference_kernels
from CPU.test_dot import product, small_integers

pytestmark = pytest.mark.usefixtures("on_cpu")
thin = triton.jit(product.fn, do_not_specialize=["M"])


@pytest.mark.parametrize("along_k", [False, True])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.int8], ids=str)
def test_few_rows_at_each_level(level, dtype, along_k):
    for m, k in [(1, 135), (2, 135), (3, 7), (4, 135), (17, 135)]:
        a, b = small_integers((m, k), dtype), small_integers((k, 37), dtype, along_k)
        c = torch.empty(m, 37, dtype=torch.int32 if dtype == torch.int8 else torch.float32)
        arguments = m, 37, k, *a.stride(), *b.stride()
        thin[(triton.cdiv(m, 16), 2)](a, b, c, *arguments, 16, 32, 64)
        assert torch.equal(c.double(), a.double() @ b.double())


@triton.jit(do_not_specialize=["rows", "steps"])
def attend(q, kv, out, sums, rows, steps, USE: tl.constexpr):
    i, d = tl.arange(0, 16), tl.arange(0, 32)
    query = tl.load(q + i[:, None] * 32 + d)
    acc, total = query, tl.zeros([16], tl.float32)
    for step in range(steps):
        keys = tl.load(kv + (step * 32 + d)[:, None] * 32 + d)
        scores = tl.dot(query, keys.T) % 7
        if USE == "rows meet":
            scores += tl.sum(scores, 0)[None, :] % 3
        total += tl.sum(scores, 1)
        acc = acc % 5 + tl.dot(scores, keys)
    tl.store(out + i[:, None] * 32 + d, acc, i[:, None] < rows)
    tl.store(sums + i, total, i < (16 if USE == "all sums" else rows))


@pytest.mark.parametrize("use", ["plain", "rows meet", "all sums"])
def test_a_thin_loop_keeps_the_rows_that_others_need(use):
    q, kv = small_integers((16, 32), torch.float32), small_integers((96, 32), torch.float32)
    for rows, steps in [(1, 3), (1, 0), (0, 3), (5, 3)]:
        acc, total = q, torch.zeros(16)
        for keys in kv.split(32)[:steps]:
            scores = (q @ keys.T).fmod(7)
            scores += scores.sum(0).fmod(3) * (use == "rows meet")
            acc, total = acc.fmod(5) + scores @ keys, total + scores.sum(1)
        out, sums = torch.zeros(16, 32), torch.zeros(16)
        attend[(1,)](q, kv, out, sums, rows, steps, use)
        live = torch.arange(16) < rows
        assert out.equal(acc * live[:, None]) and sums.equal(total * (live | (use == "all sums")))


def test_a_loaded_index_decides_the_live_rows():
    places, pairs = [[0], [1], [0, 2], [15], [], range(7)], 12
    order, chosen = torch.full((len(places), 16), pairs, dtype=torch.int32), []
    for expert, rows in enumerate(places):
        for row in rows:
            order[expert, row] = len(chosen)
            chosen.append(expert)
    x, w = small_integers((pairs, 70), torch.float32), small_integers((6, 40, 70), torch.float32)
    out, gates = torch.empty(pairs, 40), torch.arange(pairs).float()
    inference_kernels.moe[(12,)](
        x, w, out, gates, order, torch.arange(6), pairs, 40, 70, 1, 16, 32, 32
    )
    assert out.equal(torch.einsum("pk,pnk,p->pn", x, w[chosen], gates))


@triton.jit
def row_statistics(x, highest, shifted, rows, n, COUPLED: tl.constexpr):
    i = tl.program_id(0) * 16 + tl.arange(0, 16)
    top, sums = tl.full([16], -99.0, tl.float32), tl.zeros([16, 32], tl.float32)
    for start in range(0, n, 32):
        j = start + tl.arange(0, 32)
        tile = tl.load(x + i[:, None] * n + j, (i[:, None] < rows) & (j < n), -9.0)
        top = tl.maximum(top, tl.max(tile, 1))
        sums += tl.where(j < n, tile - (tl.max(top) if COUPLED else top[:, None]), 0.0)
    tl.store(highest + i, top, i < rows)
    tl.store(shifted + i, tl.sum(sums, 1), i < rows)


@pytest.mark.parametrize("coupled", [False, True])
def test_rows_are_streamed_unless_they_meet(coupled):
    x = small_integers((13, 100), torch.float32) + torch.arange(13)[:, None] * torch.arange(100)
    top = x.cummax(1).values[:, [31, 63, 95, 99]].repeat_interleave(32, 1)[:, :100]
    highest, shifted = torch.empty(13), torch.empty(13)
    row_statistics[(1,)](x, highest, shifted, 13, 100, coupled)
    assert highest.equal(x.amax(1)) and shifted.equal(
        (x - (top.amax(0) if coupled else top)).sum(1)
    )


@triton.jit
def interleaved(x, out, ROWS: tl.constexpr, N: tl.constexpr):
    i = tl.arange(0, ROWS)[:, None]
    a = tl.load(x + i * N + tl.arange(0, N))
    pairs = tl.interleave(a, a + 1)
    tl.store(out + i * 4 * N + tl.arange(0, 4 * N), tl.interleave(pairs * 2, pairs))


@pytest.mark.parametrize(("rows", "n", "dtype"), [(4, 64, torch.int8), (1, 2, torch.float64)])
def test_interleaving_at_each_level(level, rows, n, dtype):
    x, out = small_integers((rows, n), dtype), torch.empty(rows, 4 * n, dtype=dtype)
    interleaved[(1,)](x, out, rows, n)
    assert out.equal(torch.stack([2 * x, x, 2 * (x + 1), x + 1], -1).flatten(1))


@triton.jit
def to_bfloat(x, out, MASK: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    value = tl.load(x + i)
    tl.store(out + i, (value if MASK is None else (value & MASK) - 256).to(tl.bfloat16))


@pytest.mark.parametrize("mask", [511, 1023])
def test_small_integers_become_bfloats(mask):
    x, out = torch.arange(1024, dtype=torch.int32), torch.empty(1024, dtype=torch.bfloat16)
    to_bfloat[(16,)](x, out, mask)
    assert out.equal(((x & mask) - 256).bfloat16())


@triton.jit
def scaled_codes(x, out, MASK: tl.constexpr, ZERO: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    weight = ((tl.load(x + i) & MASK) - ZERO).to(out.dtype.element_ty)
    tl.store(out + 2 * i, weight)
    tl.store(out + 2 * i + 1, weight.to(tl.float32) - ZERO)


@pytest.mark.parametrize("mask", [511, 4095, 8191])
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_an_integer_is_rounded_unless_it_fits(dtype, mask):
    x, out = torch.arange(8192, dtype=torch.int32), torch.empty(8192, 2, dtype=dtype)
    zero = mask // 2 + 1
    scaled_codes[(128,)](x, out, mask, zero)
    weights = ((x & mask) - zero).to(dtype)
    assert out.equal(torch.stack((weights, (weights.float() - zero).to(dtype)), 1))


@triton.jit(do_not_specialize=["rows"])
def pick_weights(picks, codes, scales, out, rows, steps, FORM: tl.constexpr):
    """With ones on the diagonal of `picks`, the rows of `out` are those of the weights."""
    i, n = tl.arange(0, 16), tl.program_id(0) * 64 + tl.arange(0, 64)
    width = tl.num_programs(0) * 64
    acc = tl.zeros((16, 64), tl.float32)
    for _ in range(steps):
        code, scale = tl.load(codes + i[:, None] * width + n) & 511, tl.load(scales + n)
        if FORM == "narrow":
            weights = (code - 256).to(tl.bfloat16) * scale
        elif FORM == "wide":
            weights = (scale.to(tl.float32) * (code - 256)).to(tl.bfloat16)
        else:
            weights = ((code // 4).to(tl.bfloat16) - 64) * scale
        acc += tl.dot(tl.load(picks + i[:, None] * 16 + i), weights)
    tl.store(out + i[:, None] * width + n, acc, i[:, None] < rows)


@pytest.mark.parametrize("form", ["narrow", "wide", "float zero"])
def test_scaled_integers_are_rounded_at_each_level(level, form):
    def weights(codes, scales, rows):
        out, picks = torch.empty(rows, len(scales)), torch.eye(16, dtype=torch.bfloat16)
        pick_weights[(len(scales) // 64,)](picks, codes, scales, out, rows, 1, form)
        exact = (codes // 4 - 64 if form == "float zero" else codes - 256)[:rows] * scales.float()
        return out, exact.bfloat16().float()

    # Every code meets every fraction, in one live row and in many.
    torch.manual_seed(0)
    column = torch.arange(512 * 128, dtype=torch.int32)
    codes = (column + torch.arange(16, dtype=torch.int32)[:, None]) % 512
    powers = 2.0 ** torch.randint(-126, 99, column.shape) * (column % 3 % 2 * 2 - 1)
    for rows in (1, 16):
        assert torch.equal(*weights(codes, ((1 + column // 512 / 128) * powers).bfloat16(), rows))

    extremes = torch.tensor([2.0**101, -(2.0**118), 0, torch.nan]).repeat(16).bfloat16()
    torch.testing.assert_close(
        *weights(codes[:, 200:264].contiguous(), extremes, 16), atol=0, rtol=0, equal_nan=True
    )
    ones, out = torch.ones(16, 64, dtype=torch.bfloat16), torch.empty(1, 64)
    pick_weights[(1,)](ones, 300 * ones.int(), -torch.inf * ones, out, 1, 1, form)
    assert out.isneginf().all()


@pytest.mark.parametrize(
    ("dtype", "sign"), [(torch.int32, 1), (torch.int32, -1), (torch.uint32, 1)]
)
def test_large_integers_are_rounded_to_bfloats_once(dtype, sign):
    """Beside a tie, rounding to `fp32` first would make one."""
    shifts = torch.arange(8, 24) + (dtype == torch.uint32)
    ties = (257 << shifts - 1)[:, None]
    x = sign * (
        ties + torch.tensor([-1, 0, 1, 0]) + torch.tensor([0, 0, 0, 1]) * (1 << shifts)[:, None]
    )
    want = sign * (torch.tensor([128, 128, 129, 130]) << shifts[:, None])
    out = torch.empty(x.shape, dtype=torch.bfloat16)
    to_bfloat[(1,)](x.to(dtype), out, None)
    assert out.double().equal(want.double())


@pytest.mark.parametrize(("width", "block"), [(100, 32), (1500, 2048)])
def test_rows_of_atomics_lose_no_addition(width, block):
    tokens = 4001
    grad, ids = small_integers((tokens, width), torch.float32), torch.arange(tokens) % 3
    table, grid = torch.zeros(3, width), (triton.cdiv(tokens, 4), triton.cdiv(width, block))
    inference_kernels.embedding_backward[grid](grad, ids, table, tokens, width, 4, block)
    assert table.equal(torch.zeros(3, width).index_add(0, ids, grad))


@triton.jit
def add_ones(x, N: tl.constexpr):
    tl.atomic_add(x + tl.program_id(0) % 5 * 1001 + tl.arange(0, N), 1.0)


@pytest.mark.parametrize(("n", "programs"), [(2048, 5000), (1 << 18, 50)])
def test_overlapping_rows_of_atomics_share_their_locks(n, programs):
    x, want = torch.zeros(n + 4004), torch.zeros(n + 4004)
    add_ones[(programs,)](x, n)
    for start in range(0, 5005, 1001):
        want[start : start + n] += programs // 5
    assert x.equal(want)


@triton.jit(do_not_specialize=["trips"])
def keep_adding(x, trips, N: tl.constexpr, SCOPE: tl.constexpr):
    i = tl.arange(0, N)
    for _ in range(trips):
        tl.atomic_add(x + i, 1.0, i != 3, scope=SCOPE)


@pytest.mark.parametrize(("n", "scope"), [(1, "gpu"), (16, "gpu"), (64, "sys")])
def test_locked_rows_lose_no_atomic_of_another_launch(n, scope):
    x, launches, trips = torch.zeros(64), 20, 10_000

    def add(n, scope, trips):
        for _ in range(launches):
            keep_adding[(1,)](x, trips, n, scope)

    with ThreadPoolExecutor(2) as pool:
        for each in (0, trips):  # the first round compiles
            list(pool.map(add, (64, n), ("gpu", scope), (each, each)))
    i = torch.arange(64)
    assert x.equal(launches * trips * (1.0 + (i < n)) * (i != 3))


@triton.jit(do_not_specialize=["trips", "astray"])
def add_after_a_masked_row(x, trips, astray):
    for trip in range(trips):
        tl.atomic_add(x + tl.where(trip == 0, astray, 0) + tl.arange(0, 64), 1.0, trip > 0)


def test_locked_rows_lose_no_addition_through_another_mapping():
    file, private, trips = os.memfd_create("rows"), torch.ones(64), 300_000
    os.ftruncate(file, mmap.PAGESIZE)
    views = [torch.frombuffer(mmap.mmap(file, 0), dtype=torch.float32) for _ in range(2)]
    os.close(file)

    def add(x, trips):
        add_after_a_masked_row[(1,)](x, trips, (private.data_ptr() - x.data_ptr()) // 4)

    with ThreadPoolExecutor(2) as pool:
        for each in (0, trips + 1):  # the first round compiles
            list(pool.map(add, views, (each, each)))
    assert views[0][:64].eq(2 * trips).all()


def test_a_row_of_atomics_may_wrap_onto_itself():
    @triton.jit
    def add_twice(x):
        tl.atomic_add(x + tl.arange(0, 512).to(tl.uint8), 1.0)

    x = torch.zeros(256)
    add_twice[(1,)](x)
    assert x.eq(2).all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int8], ids=str)
def test_few_rows_are_summed_along_k(level, dtype):
    for m in (5, 16, 21):
        a, b = small_integers((m, 300), dtype), small_integers((300, 37), dtype, True)
        if dtype == torch.int8:
            a[0], b[:, 1], b[:, 2] = -128, -128, 127
        c = torch.empty(m, 37, dtype=torch.int32 if dtype == torch.int8 else torch.float32)
        thin[(triton.cdiv(m, 16), 2)](a, b, c, m, 37, 300, *a.stride(), *b.stride(), 16, 32, 128)
        assert torch.equal(c.double(), a.double() @ b.double())


@triton.jit
def transposed_product(x, y, out, rows):
    i = tl.arange(0, 32)
    at = i[:, None] * 32 + i
    square = tl.dot(tl.load(x + at), tl.load(y + at))
    tl.store(out + at, tl.dot(square.T, tl.load(y + at)), i[:, None] < rows)


def test_a_transposed_left_operand_needs_all_of_its_rows():
    x, y = (small_integers((32, 32), torch.float32) for _ in range(2))
    out = torch.zeros(32, 32)
    transposed_product[(1,)](x, y, out, 3)
    assert out[:3].equal(((x @ y).T @ y)[:3]) and not out[3:].any()


@triton.jit
def replace_rows(x, rows, count, first, AXIS: tl.constexpr):
    i, j = tl.arange(0, 8)[:, None], tl.arange(0, 32)[None, :]
    block = tl.load(x + i * 32 + j)
    for step in range(count):
        if AXIS == 0:
            block = tl.where(first + i == tl.load(rows + step), block * 2 + j, block)
        else:
            block = tl.where(tl.load(rows + step) != first + j, block, block * 2 + i)
    tl.store(x + i * 32 + j, block)


@pytest.mark.parametrize("axis", [0, 1])
def test_an_update_of_one_row_may_miss_the_block(axis):
    rows = torch.tensor([5, 4, 12, 13, -1, 36, 37, 12, -(2**31), 2**31 - 1], dtype=torch.int32)
    x = small_integers((8, 32), torch.float32)
    expected, positions = x.clone(), torch.meshgrid(*map(torch.arange, x.shape), indexing="ij")
    for row in rows:
        expected = expected.where(5 + positions[axis] != row, expected * 2 + positions[1 - axis])
    replace_rows[(1,)](x, rows, len(rows), 5, axis)
    assert x.equal(expected)


def test_top_k_takes_the_first_of_equals(level):
    x = torch.randint(6, (3, 200)).float()
    values, ids = torch.empty(3, 40), torch.empty(3, 40, dtype=torch.int64)
    inference_kernels.top_k[(3, 1)](x, None, values, ids, 200, 40, 256)
    expected = x.sort(descending=True, stable=True)
    assert values.equal(expected.values[:, :40]) and ids.equal(expected.indices[:, :40])


@triton.jit
def dequantize(codes, scales, out, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    code, scale = tl.load(codes + i), tl.load(scales + i)
    tl.store(out + 2 * i, code * scale)
    tl.store(out + 2 * i + 1, code.to(tl.bfloat16) * scale)


def test_every_bfloat_scale_is_rounded_right():
    scales = torch.arange(-(2**15), 2**15).to(torch.int16).view(torch.bfloat16)
    codes = torch.randint(-15, 16, scales.shape, dtype=torch.int32)
    out = torch.empty(len(scales), 2, dtype=torch.bfloat16)
    dequantize[(64,)](codes, scales, out, 1024)
    expected = (codes * scales.float()).bfloat16()[:, None].expand_as(out)
    torch.testing.assert_close(out, expected, rtol=0, atol=0, equal_nan=True)
