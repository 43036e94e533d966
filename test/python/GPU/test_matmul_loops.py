"""The steps for a matmul's loop: masks, early copies, indices, quantized weights, cache lines."""

import re

import pytest
import torch
import triton
import triton.language as tl

from dot_generator.check import REWRITES
from nvidia import OURS, STOCK, launcher_on_cpu, needs_gpu, on_gpu, pretended_gpu, rewritten_ttir


@triton.jit
def matmul(out, a, b, table, m, k, ROWS: tl.constexpr, FORM: tl.constexpr):
    rows, i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, 64)
    acc = tl.zeros([ROWS, 64], tl.int32 if FORM == "integers" else tl.float32)
    if FORM == "writes its table":
        tl.store(table + i, i)
        tl.debug_barrier()
    for done in range(0, k, 64):
        depth = done + i
        left = tl.load(a + rows * k + depth, (rows < m) & (depth < k), 0)
        if FORM == "gathers" or FORM == "writes its table":
            depth = tl.load(table + depth, depth < k, 0).to(tl.int32)
        places = depth[:, None] + i * k if FORM == "integers" else depth[:, None] * 64 + i
        right = tl.load(b + places, (done + i < k)[:, None], 0)
        if FORM == "unpacks":
            right = ((right >> 4 & 15) - 8).to(left.dtype)
        if FORM == "scales":
            acc += tl.dot(left, right) * done
        else:
            acc = tl.dot(left, right, acc, out_dtype=acc.dtype)
    tl.store(out + rows * 64 + i, acc, rows < m)


def product(m=128, k=320, form="", rows=64, device="cpu"):
    """The grid, the arguments, and the exact result."""
    torch.manual_seed(0)
    a, b = torch.randint(-3, 4, (m, k)).half(), torch.randint(-3, 4, (k, 64)).half()
    table, weights = torch.randperm(k).short(), b.float()
    if form == "gathers":
        weights = weights[table.long()]
    elif form == "unpacks":
        b = torch.randint(-128, 128, (k, 64), dtype=torch.int8)
        weights = ((b >> 4 & 15) - 8).float()
    elif form == "integers":
        a, b = a.char(), b.T.contiguous().char()
    elif form == "scales":
        weights *= torch.arange(k)[:, None] // 64 * 64
    tensors = {"out": torch.zeros(m, 64), "a": a, "b": b, "table": table}
    arguments = {name: tensor.to(device) for name, tensor in tensors.items()}
    arguments |= {"m": m, "k": k, "ROWS": rows, "FORM": form}
    return (triton.cdiv(m, rows),), arguments, a.float() @ weights


def binary_for(grid, arguments, _=None, options=OURS, capability=90):
    with pretended_gpu(capability, options):
        compiled = triton.jit(matmul.fn)[grid](**arguments)
    return getattr(compiled, "variants", [compiled])[0]


@pytest.mark.parametrize(
    ("changes", "dropped"),
    [
        ({}, 2),
        ({"m": 112}, 1),
        ({"k": 336}, 1),
        ({"m": 112, "k": 336}, 0),
        ({"rows": 16}, 0),
        ({"form": "scales"}, 0),
        ({"form": "unpacks"}, 0),
    ],
)
def test_a_plain_loop_loses_the_masks_that_hold(changes, dropped, tmp_path):
    grid, arguments, want = product(**changes)
    ttir, remarks = rewritten_ttir(matmul, grid, arguments)
    assert remarks.count(REWRITES["masks"]) == dropped
    launcher_on_cpu(matmul, grid, ttir, tmp_path)(**arguments, tilewright_checks=1)
    assert torch.equal(arguments["out"], want)


@pytest.mark.parametrize("form", ["", "scales", "integers"])
def test_copies_start_before_the_wait_for_a_dot(form):
    grid, arguments, _ = product(form=form)
    loop = binary_for(grid, arguments, options={"pipes": 0}).asm["ttgir"].split("scf.for")[-1]
    is_early = loop.index("async_copy_global") < loop.index("warp_group_dot_wait")
    # A loop that only accumulates floats does not wait for its own dot.
    assert is_early == (form == "integers")


@pytest.mark.parametrize("form", ["gathers", "writes its table"])
def test_indices_are_loaded_ahead_unless_the_kernel_may_write_them(form):
    grid, arguments, _ = product(form=form)
    remarks = binary_for(grid, arguments).metadata.tilewright_remarks
    assert (REWRITES["indices"] in remarks) == (form == "gathers")


def test_packed_weights_need_no_conversion():
    ours, stock = (binary_for(*product(form="unpacks"), side).asm["ptx"] for side in (OURS, STOCK))
    assert re.search(r"cvt\.rn\.f16\.s", stock) and not re.search(r"cvt\.rn\.f16\.s", ours)


@triton.jit
def weights_on_the_left(out, weights, x, k):
    i = tl.arange(0, 64)
    acc = tl.zeros([64, 64], tl.float32)
    for done in range(0, k, 64):
        left = tl.load(weights + i[:, None] * k + done + i).to(tl.float16)
        acc = tl.dot(left, tl.load(x + (done + i)[:, None] * 64 + i), acc)
    tl.store(out + i[:, None] * 64 + i, acc)


@pytest.mark.parametrize("is_awaited", [False, True])
def test_registers_that_a_running_dot_reads_are_set_as_under_stock(is_awaited):
    out, x = torch.zeros(64, 64), torch.zeros(512, 64).half()
    with pretended_gpu(options={"await-registers": is_awaited}) as launched:
        triton.jit(weights_on_the_left.fn)[(1,)](out, x.to(torch.int8), x, 512)
    assert (REWRITES["weights"] in launched[0].tilewright_remarks) == is_awaited


@pytest.mark.parametrize(
    ("options", "capability", "is_hinted"),
    [(OURS, 90, True), (OURS, 80, False), ({"schedule": 0}, 90, False), (STOCK, 90, False)],
)
def test_copies_fetch_whole_lines_on_hopper(options, capability, is_hinted):
    ptx = binary_for(*product(), options, capability).asm["ptx"]
    hints = re.findall(r"cp\.async\.c[ag]\.shared\.global(\S*)", ptx)
    assert set(hints) == {".L2::128B" * is_hinted}


@needs_gpu
@pytest.mark.parametrize("form", ["", "scales", "integers", "gathers", "unpacks"])
@pytest.mark.parametrize("stages", [1, 3])
def test_products_are_exact_on_the_gpu(form, stages):
    with on_gpu(matmul, OURS):
        for m, k in [(128, 320), (112, 336), (64, 0), (64, 64)]:
            grid, arguments, want = product(m, k, form, device="cuda")
            matmul[grid](**arguments, num_stages=stages)
            assert torch.equal(arguments["out"].cpu(), want)


@triton.jit
def dequantize(out, eye, packed, zeros, steps, MASK: tl.constexpr):
    i = tl.arange(0, 64)
    tile = i[:, None] * 64 + i
    for step in range(steps):
        weights = tl.load(packed + step * 4096 + tile)
        if MASK:
            weights = (weights & MASK) - (tl.load(zeros + step * 4096 + tile) & MASK)
        left = tl.load(eye + tile)
        tl.store(out + step * 4096 + tile, tl.dot(left, weights.to(left.dtype)))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize(
    ("integer", "mask", "real", "is_rewritten"),
    [
        (torch.int8, 0, torch.float16, True),
        (torch.uint8, 0, torch.float16, True),
        (torch.int8, 127, torch.bfloat16, True),
        (torch.uint8, 15, torch.float16, True),
        (torch.int32, 1023, torch.float16, True),
        (torch.int8, 0, torch.bfloat16, False),
        (torch.int32, 2047, torch.float16, False),
    ],
)
def test_every_weight_that_fits_a_mantissa(integer, mask, real, is_rewritten, device):
    """Each pair of bytes, and so each difference."""
    pairs = torch.cartesian_prod(*[torch.arange(256) * 5] * 2).T.contiguous()
    packed, zeros = pairs.to(device, integer)
    out, eye = torch.zeros(65536, device=device), torch.eye(64, dtype=real, device=device)
    with pretended_gpu() if device == "cpu" else on_gpu(dequantize, OURS):
        compiled = triton.jit(dequantize.fn)[(1,)](out, eye, packed, zeros, 16, mask)
    remarks = getattr(compiled, "variants", [compiled])[0].metadata.tilewright_remarks
    assert (REWRITES["weights"] in remarks) == is_rewritten
    if device == "cuda":
        want = (packed & mask) - (zeros & mask) if mask else packed
        assert torch.equal(out, want.to(real).float())
