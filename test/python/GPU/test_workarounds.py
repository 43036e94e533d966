"""Kernels that meet a fault of Triton only once our steps have changed their widths or stages."""

import functools
import re

import pytest
import torch
import triton
import triton.language as tl

import tilewright
from GPU.gpu_hazards import counting
from GPU.test_gpu_hazards import binary_of, ptx_of, run, wide_loads
from nvidia import OURS, needs_gpu
from tilewright import _compat, _native

pytestmark = pytest.mark.filterwarnings("error::tilewright.FallbackWarning")


@triton.jit
def padded_rows(x, out, cols, OTHER: tl.constexpr):
    row, j = tl.program_id(0), tl.arange(0, 1024)
    tl.store(out + row * 1024 + j, tl.load(x + row * cols + j, j < cols, OTHER))


def negative_filler(dtype, other, jit, device):
    x = counting(4096 * 1000, device, dtype).view(4096, 1000)
    out = x.new_zeros(4096, 1024)
    jit(padded_rows)[(4096,)](x, out, 1000, other)
    return out, torch.nn.functional.pad(x, (0, 24), value=other)


@triton.jit
def over_pieces(x, out, cols, M: tl.constexpr, N: tl.constexpr, FORM: tl.constexpr):
    row = tl.program_id(0) * M + tl.arange(0, M)
    total = tl.zeros([M], tl.float32)
    for start in range(0, cols, N):
        j = start + tl.arange(0, N)[None, :]
        piece = tl.load(x + row[:, None] * cols + j, j < cols, 0.0)
        if FORM == "sum of maxima":
            total += tl.max(piece, 1)
        elif FORM == "negated sum":
            total -= tl.sum(piece, 1)
        else:
            sums = tl.sum(piece.to(tl.float32), 1, keep_dims=True)
            if FORM == "atomic":
                tl.atomic_add(out + row[:, None], sums, sem="relaxed")
            else:
                tl.store(out + row[:, None], tl.cumsum(sums, 0))
    if FORM == "sum of maxima" or FORM == "negated sum":
        tl.store(out + row, total)


def pieces(form, m, n, dtype, jit, device):
    x = counting(2048 * 1004, device, dtype).view(2048, 1004)
    out = torch.zeros(2048, device=device)
    jit(over_pieces)[(2048 // m,)](x, out, 1004, m, n, form)
    parts = x.float().split(n, 1)
    return out, {
        "sum of maxima": sum(part.amax(1) for part in parts),
        "negated sum": -x.float().sum(1),
        "atomic": x.float().sum(1),
        "scan": parts[-1].sum(1).view(-1, m).cumsum(1).flatten(),
    }[form]


@triton.jit
def add_scanned_sums(x, out, cols):
    at = (tl.program_id(0) * 32 + tl.arange(0, 32))[:, None] * cols + tl.arange(0, 32)[None, :]
    tile = tl.load(x + at)
    tl.store(out + at, tile + tl.cumsum(tl.sum(tile, 1, keep_dims=True), 0))


def scanned_column(jit, device):
    x = counting(32768 * 36, device, torch.float32).view(-1, 32, 36)
    out = torch.zeros_like(x)
    jit(add_scanned_sums)[(len(x),)](x, out, 36)
    return out[..., :32], x[..., :32] + x[..., :32].sum(2, keepdim=True).cumsum(1)


@triton.jit
def greater(x, i, y, j):
    return tl.maximum(x, y), tl.where(x > y, i, j)


@triton.jit
def regroup(x, out, cols, FORM: tl.constexpr):
    row, j = tl.program_id(0), tl.arange(0, 1024)
    if FORM == "histogram":
        k = tl.arange(0, 32)[None, :]
        tile = tl.load(x + (row * 64 + tl.arange(0, 64))[:, None] * cols + k, k < cols, 0)
        tops = tl.reshape(tl.max(tile, 1, keep_dims=True), [64]).to(tl.int32) % 32
        tl.store(out + row * 32 + tl.arange(0, 32), tl.histogram(tops, 32))
    else:
        v = tl.load(x + row * cols + j, j < cols, -1)
        if FORM == "cat":
            v, j = tl.cat(v, v - 1, can_reorder=True), tl.cat(j, j, can_reorder=True)
        tl.store(out + row, tl.reduce((v, j), None, greater)[1])


def regrouped(form, jit, device):
    torch.manual_seed(0)
    shape = (256, 64, 28) if form == "histogram" else (512, 1000)
    x = torch.randperm(512000)[: torch.Size(shape).numel()].float().view(shape).to(device)
    want = x.argmax(1)
    if form == "histogram":
        want = torch.nn.functional.one_hot(x.amax(2).long() % 32, 32).sum(1)
    out = torch.zeros_like(want, dtype=torch.int32)
    jit(regroup)[(len(x),)](x, out, shape[-1], form)
    return out, want


@triton.jit
def product(a, b, out, last, n, k, FORM: tl.constexpr):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)[:, None]
    j, d = tl.program_id(1) * 128 + tl.arange(0, 128)[None, :], tl.arange(0, 64)
    acc, extra = tl.zeros([64, 128], tl.float32), tl.zeros([64, 128], tl.float32)
    for start in range(0, k, 64):
        if FORM != "else":
            width = k - start
        elif start + 64 < k:
            width = 64
        else:
            width = k - start
            tl.store(last, start)
        x = tl.load(a + i * k + start + d[None, :], d[None, :] < width, 0)
        y = tl.load(b + (start + d[:, None]) * n + j, d[:, None] < width, 0)
        if FORM == "sums":
            extra += tl.sum(y.to(tl.float32), 0)[None, :]
        acc = tl.dot(x * 2 if FORM == "peeks" or FORM == "doubles" else x, y, acc)
        if (FORM == "peeks" or FORM == "resets") and start % 512 == 448:
            extra += acc
            if FORM == "resets":
                acc = tl.zeros_like(acc)
    tl.store(out + i * n + j, acc + extra)


def multiplied(form, jit, device):
    torch.manual_seed(0)
    a, b = (
        torch.randint(-3, 4, shape).float().to(device) for shape in ((1024, 1000), (1000, 1024))
    )
    out, last = a.new_zeros(1024, 1024), torch.zeros(1, dtype=torch.int32, device=device)
    jit(product)[16, 8](a.half(), b.half(), out, last, 1024, 1000, form)
    want = a @ b + {"sums": b.sum(0), "else": 960}.get(form, 0)
    if form == "peeks":
        want = 2 * (2 * want + a[:, :512] @ b[:512])
    return out + last, want * (2 if form == "doubles" else 1)


@triton.jit
def look_up(x, table, out, cols):
    j = tl.arange(0, 1024)
    at, is_used = tl.program_id(0) * cols + j, (j < cols) & (j % 2 == 0)
    slot = (tl.load(x + at, j < cols, 0).to(tl.int32) * 9 + 1) % 1000
    tl.store(out + at, tl.load(table + slot, is_used, 0), j < cols)


def looked_up(jit, device):
    x = counting(2048 * 1000, device, torch.uint8)
    table = torch.arange(1000, dtype=torch.int32, device=device)
    out = table.new_zeros(len(x))
    jit(look_up)[(2048,)](x, table, out, 1000)
    return out[::2], (x[::2].int() * 9 + 1) % 1000


@triton.jit
def to_bytes(x, out, cols):
    j = tl.arange(0, 256)
    at = tl.program_id(0) * cols + j
    tl.store(out + at, tl.load(x + at, j < cols).to(tl.uint8), j < cols)


def beside_large_floats(jit, device):
    x = counting(8192 * 250, device)
    x[::2] = 60000
    out = torch.zeros_like(x, dtype=torch.uint8)
    jit(to_bytes)[(8192,)](x, out, 250)
    return out[1::2], x[1::2]


CASES = {
    "beside large floats": beside_large_floats,
    "every other sum": looked_up,
    "negative byte filler": functools.partial(negative_filler, torch.int8, -128),
    "negative short filler": functools.partial(negative_filler, torch.int16, -3),
    "sum of maxima": functools.partial(pieces, "sum of maxima", 16, 128, torch.float32),
    "negated sum": functools.partial(pieces, "negated sum", 32, 32, torch.float32),
    "atomic of a column": functools.partial(pieces, "atomic", 2, 256, torch.float16),
    "scan of a column": functools.partial(pieces, "scan", 32, 4, torch.float16),
    "scan beside a wide tile": scanned_column,
    **{form: functools.partial(regrouped, form) for form in ("argmax", "cat", "histogram")},
    **{
        form: functools.partial(multiplied, form)
        for form in ("sums", "doubles", "peeks", "resets", "else")
    },
}


@pytest.mark.parametrize("name", CASES)
def test_the_expected_values_are_those_of_the_cpu(name):
    with tilewright.cpu():
        got, want = run(CASES[name], OURS, "cpu")
    assert (got == want).all()


@needs_gpu
@pytest.mark.parametrize("name", CASES)
def test_values(name):
    got, want = run(CASES[name], OURS)
    assert (got == want).all()


@pytest.mark.parametrize("name", ["negative byte filler", "negative short filler"])
def test_a_wider_load_fills_no_word_with_a_sign(name):
    ptx = ptx_of(CASES[name], OURS)
    assert wide_loads(ptx) and not re.search(r"mov.u32 %r\d+, 0xf{14}", ptx)


@pytest.mark.parametrize("name", ["sum of maxima", "negated sum"])
def test_a_reduction_that_is_no_part_of_its_total_stays_in_its_loop(name):
    ptx = ptx_of(CASES[name], OURS)
    loop = re.search(r"(\$L__BB\w+):((?!\1:).)*bra(.uni)?\s+\1;", ptx, re.S)[0]
    assert wide_loads(loop) and "shfl" in loop


def test_an_atomic_runs_once_for_an_element():
    assert len(re.findall(r"(atom|red)\.\S*global", ptx_of(CASES["atomic of a column"], OURS))) == 1


@pytest.mark.filterwarnings("error::tilewright.FallbackWarning")
def test_a_scan_beside_a_wide_tile_has_a_lane_for_each_row():
    ptx = ptx_of(scanned_column, OURS)
    assert set(re.findall(r"shfl.sync.up.b32\s+%r\d+, %r\d+, (\d+)", ptx)) == {*"1248", "16"}


@pytest.mark.parametrize("name", ["argmax", "cat"])
def test_paired_blocks_keep_their_order(name):
    assert not re.search("allow_reorder|tt.cat", binary_of(CASES[name], OURS).asm["ttgir"])


def test_a_dot_is_awaited_before_its_operand_is_overwritten():
    assert "isAsync = true" not in binary_of(CASES["sums"], OURS).asm["ttgir"]


def test_a_dot_whose_sums_are_only_reset_in_a_branch_runs_on():
    assert "wait_group.sync.aligned 1" in ptx_of(CASES["resets"], OURS)


def test_no_copy_runs_ahead_of_a_branch_that_stores():
    assert "cp.async" not in ptx_of(CASES["else"], OURS)


def test_a_left_operand_in_registers_is_done_with_in_its_iteration_unless_ptxas_is_sound():
    ttgir = binary_of(CASES["doubles"], OURS).asm["ttgir"]
    assert (ttgir.count("isAsync = true") == 3) == _compat.has_faulty_ptxas(90)


def test_no_packed_addition_loses_its_constant():
    binary = binary_of(looked_up, OURS)
    assert "alignment: for" in binary.metadata.tilewright_remarks
    assert not re.search(r"VIADD.16x2 .*, 0x0\b", binary.asm["sass"])


def test_only_packed_additions_are_split():
    kept = "\tmin.s16x2 %r1, %r2, %r3;\n// add.s16x2 %r1, %r2, %r3;\n"
    split = _native.translate("nvidia-ptx", f"{kept}\tadd.u16x2 \t%r1, %r2, %r3;\n").output.decode()
    assert split.startswith(kept) and split.count("add.s16 ") == 2 and split.endswith("; }\n")


def test_packed_bytes_are_cut_to_eight_bits():
    ptx = ptx_of(beside_large_floats, OURS)
    assert "st.global.b16" in ptx and re.search(r"and.b16 .*, 255;|prmt", ptx)
