"""Rescheduling loops around `dot`: which launches get which step, and that results stay."""

import pytest
import torch
import triton
import triton.language as tl

from dot_generator import check
from nvidia import OURS, STOCK, launcher_on_cpu, needs_gpu, on_gpu, pretended_gpu, rewritten_ttir

MERGED, SPLIT = check.REWRITES["merged"], check.REWRITES["split"]
DEPTH = 32


@triton.jit
def attention(
    out,
    q,
    k,
    starts,
    sequences,
    counter,
    ROWS: tl.constexpr,
    COUNTS: tl.constexpr,
    SHIFTS_BY_CONSTANT: tl.constexpr,
):
    """Causal, over a ragged batch. The keys are the values too."""
    left, right = 0, sequences
    while left < right:
        middle = (left + right) // 2
        if tl.load(starts + middle) // ROWS + middle <= tl.program_id(0):
            left = middle + 1
        else:
            right = middle
    start, end = tl.load(starts + left - 1), tl.load(starts + left)
    first = (tl.program_id(0) - start // ROWS - left + 1) * ROWS
    if first >= end - start:
        return
    rows, d = first + tl.arange(0, ROWS), tl.arange(0, 32)
    where = ((start + rows)[:, None] * tl.num_programs(1) + tl.program_id(1)) * 32 + d[None, :]
    is_row = (rows < end - start)[:, None]
    queries = tl.load(q + where, is_row, 0.0)
    acc, total = tl.zeros([ROWS, 32], tl.float32), tl.zeros([ROWS], tl.float32)
    last = tl.minimum(first + ROWS, end - start)
    shift = 1.3 if SHIFTS_BY_CONSTANT else (tl.program_id(1) % 2).to(tl.float32)
    for n in range(0, last, 64):
        columns = n + tl.arange(0, 64)
        keys = tl.load(k + (start + columns)[:, None] * 32 + d, (columns < last)[:, None], 0.0)
        scores = tl.where(columns[None, :] <= rows[:, None], tl.dot(queries, keys.T) * 0.1, -1e9)
        weights = tl.exp(scores - shift)
        total += tl.sum(weights, 1)
        acc = tl.dot(weights.to(keys.dtype), keys, acc)
    tl.store(out + where, acc / total[:, None], is_row)
    if COUNTS:
        tl.atomic_add(counter, 1)


def batch(lengths, rows=16, heads=16, device="cpu", **changes):
    """The first sequence is the same in every batch."""
    torch.manual_seed(0)
    q, k = (
        torch.randn(4096, *shape).half()[: sum(lengths)] for shape in ((heads, DEPTH), (DEPTH,))
    )
    tensors = {
        "out": torch.zeros(q.shape),
        "q": q,
        "k": k,
        "starts": torch.tensor([0, *lengths]).cumsum(0).int(),
        "counter": torch.zeros(1, dtype=torch.int32),
    }
    arguments = {name: tensor.to(device) for name, tensor in tensors.items()}
    arguments |= {
        "sequences": len(lengths),
        "ROWS": rows,
        "COUNTS": False,
        "SHIFTS_BY_CONSTANT": False,
    }
    return (sum(lengths) // rows + len(lengths), heads), arguments | changes


def remarks_on(grid, arguments):
    return rewritten_ttir(attention, grid, arguments)[1]


def test_long_sequences_are_merged_and_a_decode_step_is_not():
    assert MERGED in remarks_on(*batch([1000, 999]))
    assert "too few neighbours" in remarks_on(*batch([1] * 200))


def test_a_merged_kernel_gives_attention(tmp_path):
    grid, arguments = batch([1530, 1, 0, 1501], heads=8)
    ttir, remarks = rewritten_ttir(attention, grid, arguments)
    assert MERGED in remarks
    launcher_on_cpu(attention, grid, ttir, tmp_path)(**arguments)
    for rows in (slice(0, 1530), slice(1530, 1531), slice(1531, None)):
        q, k = arguments["q"][rows].float().transpose(0, 1), arguments["k"][rows].float()[None]
        want = torch.nn.functional.scaled_dot_product_attention(q, k, k, is_causal=True, scale=0.1)
        torch.testing.assert_close(arguments["out"][rows], want.transpose(0, 1), atol=3e-3, rtol=0)


def test_programs_with_atomics_keep_their_work_and_their_order():
    remarks = remarks_on(*batch([1000, 999], COUNTS=True))
    assert "programs may interact" in remarks and "order: " not in remarks


def test_programs_are_not_merged_by_a_table_that_they_may_write():
    grid, arguments = batch([1000, 999])
    arguments["starts"] = arguments["out"].view(torch.int32).flatten()[:3]
    assert "loaded from memory that it may write" in remarks_on(grid, arguments)


def test_a_large_block_is_split_and_reaches_ptx_with_its_rounding():
    grid, arguments = batch([1000, 999], rows=128, num_stages=1)
    with pretended_gpu(options={"pipes": 0}):
        compiled = triton.jit(attention.fn)[grid](**arguments)
    (binary,) = getattr(compiled, "variants", [compiled])
    for step in (SPLIT, "stages: 3 in place of 1", "order: "):
        assert step in binary.metadata.tilewright_remarks
    assert "mul.rn.f32" in binary.asm["ptx"]


def test_a_merged_kernel_uses_wgmma_with_any_warps():
    grid, arguments = batch([1000, 999], num_warps=1)
    with pretended_gpu() as launched:
        (binary,) = triton.jit(attention.fn)[grid](**arguments).variants
    assert "wgmma" in binary.asm["ptx"] and launched[0].num_warps == 4


def test_an_architecture_that_was_not_timed_keeps_its_schedule():
    grid, arguments = batch([1000, 999], rows=128, num_stages=1)
    with pretended_gpu(80) as launched:
        triton.jit(attention.fn)[grid](**arguments)
    assert not any(step in launched[0].tilewright_remarks for step in (SPLIT, "stages", "order:"))


@triton.jit
def unusual(out, q, k, table, FORM: tl.constexpr, ROWS: tl.constexpr):
    program, d = tl.program_id(0), tl.arange(0, 32)
    tile = tl.arange(0, ROWS)[:, None] * 32 + d
    left, acc = tl.load(q + program * ROWS * 32 + tile), tl.zeros([ROWS, 32], tl.float32)
    trips, shared, keys = 0, q + tile, k
    if FORM == "search gives a pointer":
        while tl.load(table + trips) < program:
            trips, keys = trips + 1, keys + 32
    found = 0
    if FORM == "search gives a mask":
        while tl.load(table + found) < program:
            found += 1
    if FORM == "loop gives a scalar and a block":
        while trips < program % 3:
            trips, acc = trips + 1, acc + 1
    if FORM == "polls":
        while tl.load(table + program, cache_modifier=".cg") < 0:
            tl.debug_barrier()
    for n in range(0, program * ROWS + ROWS, 32):
        x = tl.dot(left, tl.load(keys + (n + d)[:, None] * 32 + d))
        if FORM == "masked quotient":
            x = tl.where(n + d[None, :] < program * ROWS, x / 3.0, 0.0)
        if FORM == "masked product":
            x = tl.where(n + d[None, :] < program * ROWS, x * 3.0, 0.0)
        if FORM == "masked product and constant":
            x = tl.where(n + d[None, :] < program * ROWS, x * 3.0, 0.0) + 1.3
        if FORM == "search gives a mask":
            x = tl.where(n + d[None, :] != found, x, 0.0)
        if FORM == "carries shared rows":
            x += tl.load(shared + program * 32)
        acc, shared, trips = acc + x, shared + 32, trips + 1
    if FORM == "assumes a result":
        tl.assume(trips > 0)
    if FORM == "adds a broadcast product":
        acc += tl.load(table + program) * 0.3
    tl.store(out + program * ROWS * 32 + tile, acc)
    if FORM == "polls":
        tl.store(table + program + 1, 0)


def unusual_arguments(form, rows=16):
    torch.manual_seed(0)
    q, k = torch.randint(-3, 4, (2, 1024, 32)).half()
    tensors = {"out": torch.zeros(7 * rows, 32), "q": q, "k": k.clone()}
    return tensors | {"table": torch.arange(9).int() * 3, "FORM": form, "ROWS": rows}


@pytest.mark.parametrize(
    ("form", "is_merged"),
    [
        ("carries shared rows", True),
        ("assumes a result", True),
        ("search gives a pointer", False),
        ("search gives a mask", False),
        ("loop gives a scalar and a block", False),
        ("adds a broadcast product", False),
    ],
)
def test_unusual_kernels_are_merged_rightly_or_not_at_all(form, is_merged, tmp_path):
    want, got = unusual_arguments(form), unusual_arguments(form)
    ttir, remarks = rewritten_ttir(unusual, (7,), got, check.FORCED)
    assert (MERGED in remarks) == is_merged
    for text, arguments in ((None, want), (ttir, got)):
        launcher_on_cpu(triton.jit(unusual.fn), (7,), text, tmp_path)(**arguments)
    assert got["out"].equal(want["out"]) and want["out"].any()


@pytest.mark.parametrize(
    ("form", "rows", "options", "step"),
    [
        ("polls", 64, {}, "order: "),
        ("masked quotient", 64, {}, SPLIT),
        ("masked product and constant", 64, {}, SPLIT),
        ("plain", 4, {}, MERGED),
        ("plain", 32, {"num_ctas": 2}, MERGED),
    ],
)
def test_a_step_that_would_do_harm_is_not_taken(form, rows, options, step):
    arguments = unusual_arguments(form, rows) | options
    assert step not in rewritten_ttir(unusual, (7,), arguments, check.FORCED)[1]


@pytest.mark.parametrize(("programs", "is_split"), [(4, False), (7, True)])
def test_a_loop_that_is_known_to_be_short_stays_whole(programs, is_split):
    remarks = rewritten_ttir(unusual, (programs,), unusual_arguments("masked product", 64))[1]
    assert (SPLIT in remarks) == is_split


def test_sums_have_one_order_in_every_binary():
    def sums_in(lengths, launch):
        grid, arguments = batch(lengths)
        with pretended_gpu():
            compiled = launch(triton.jit(attention.fn), grid, arguments)
            binary = getattr(compiled, "variants", [compiled])[0]
        return binary.asm["ttgir"].count('"tt.reduce"')

    launched = sums_in([40], lambda kernel, grid, arguments: kernel[grid](**arguments))
    general = sums_in([40, 1], lambda kernel, grid, given: kernel.warmup(**given, grid=grid))
    assert launched == general == 6  # 64 columns, in pairs


@pytest.mark.parametrize("seed", range(1, 11))
def test_generated_kernels_agree_on_the_cpu(seed):
    assert check.verdict(seed)[0] == check.AGREES


@needs_gpu
@pytest.mark.parametrize("seed", range(1, 11))
def test_generated_kernels_agree_on_the_gpu(seed):
    assert check.verdict(seed, on_gpu=True)[0] == check.AGREES


@needs_gpu
@pytest.mark.parametrize("by_constant", [False, True])
def test_a_row_has_the_same_bits_in_any_batch(by_constant):
    def first_sequence(lengths, options):
        grid, arguments = batch(lengths, device="cuda", SHIFTS_BY_CONSTANT=by_constant)
        with on_gpu(attention, options):
            compiled = attention[grid](**arguments)
        is_merged = options == OURS and MERGED in compiled.variants[0].metadata.tilewright_remarks
        return arguments["out"][:200], is_merged

    (alone, was_merged), (together, is_merged) = (
        first_sequence(lengths, OURS) for lengths in ([200, 1], [200, 3001])
    )
    assert is_merged and not was_merged
    assert alone.equal(together)
    torch.testing.assert_close(alone, first_sequence([200, 1], STOCK)[0])


@triton.jit
def digest_of_exp(out, a, ROWS: tl.constexpr):
    """The grid takes each float once. Neighbouring lanes get unrelated ones."""
    rows, i = tl.arange(0, ROWS)[:, None], tl.arange(0, 64)
    left, right = tl.load(a + rows * 64 + i), tl.load(a + i[:, None] * 64 + i)
    acc, digest = tl.zeros([ROWS, 64], tl.float32), tl.zeros([ROWS, 64], tl.int32)
    for step in range(1024):
        acc = tl.dot(left, right, acc)
        bits = ((tl.program_id(0) * 1024 + step) * ROWS * 64 + rows * 64 + i) * 1664525
        digest = digest * 31 + tl.exp(bits.to(tl.float32, bitcast=True)).to(tl.int32, bitcast=True)
    tl.store(out + (tl.program_id(0) * ROWS + rows) * 64 + i, digest + acc.to(tl.int32))


def digest_arguments(rows, device):
    out = torch.zeros(1 << 22, dtype=torch.int32, device=device)
    return out, torch.zeros(64, 64, dtype=torch.float16, device=device), rows


@pytest.mark.parametrize(("rows", "capability"), [(64, 90), (16, 90), (64, 80)])
def test_large_blocks_of_exp_flush_first_on_hopper(rows, capability):
    with pretended_gpu(capability):
        compiled = triton.jit(digest_of_exp.fn)[(1,)](*digest_arguments(rows, "cpu"))
    ptx = getattr(compiled, "variants", [compiled])[0].asm["ptx"]
    assert "ex2.approx.f32" in ptx
    assert ("ex2.approx.ftz.f32" in ptx) == ((rows, capability) == (64, 90))


@needs_gpu
def test_exp_has_stocks_bits_for_every_float():
    digests = []
    for options in (STOCK, OURS):
        digests.append((arguments := digest_arguments(64, "cuda"))[0])
        with on_gpu(digest_of_exp, options):
            digest_of_exp[(1024,)](*arguments)
    assert torch.equal(*digests)
