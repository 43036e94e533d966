"""The compiler's own pipes: which kernels get them, what they become, and that results stay."""

import re

import pytest
import torch
import triton
import triton.language as tl

from dot_generator import check
from fourth_llm_cases import attention_dkdv
from fourth_llm_kernels import attn_bwd_dkdv
from nvidia import OURS, STOCK, launcher_on_cpu, needs_gpu, on_gpu, pretended_gpu, rewritten_ttir
from tilewright import _compat, _gpu_pipes, _native

PIPES, DELAYED = check.REWRITES["pipes"], check.REWRITES["delayed"]
pytestmark = pytest.mark.skipif(not _compat.has_hopper_pipes(), reason="Triton is too new")


@triton.jit
def attention(out, q, k, v, starts, ROWS: tl.constexpr, DEPTH: tl.constexpr, FORM: tl.constexpr):
    """Causal, over a ragged batch."""
    start = tl.load(starts + tl.program_id(1))
    length = tl.load(starts + tl.program_id(1) + 1) - start
    rows, d = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, DEPTH)
    where, is_row = (start + rows)[:, None] * DEPTH + d, (rows < length)[:, None]
    if FORM == "stores first":
        tl.store(out + where, 0.0, is_row)
    queries = tl.load(q + where, is_row, 0.0)
    acc, total = tl.zeros([ROWS, DEPTH], tl.float32), tl.zeros([ROWS], tl.float32)
    top = tl.full([ROWS], -1e9, tl.float32)
    for n in range(0, tl.minimum(length, tl.program_id(0) * ROWS + ROWS), 64):
        columns = n + tl.arange(0, 64)
        at, is_column = (start + columns)[:, None] * DEPTH + d, (columns < length)[:, None]
        keys = tl.load(k + at, is_column, 1.0 if FORM == "pads with ones" else 0.0)
        scores = tl.where(columns[None, :] <= rows[:, None], tl.dot(queries, keys.T) * 0.1, -1e9)
        peak = tl.maximum(top, tl.max(scores, 1))
        weights, decay, top = tl.exp(scores - peak[:, None]), tl.exp(top - peak), peak
        total = total * decay + tl.sum(weights, 1)
        if FORM == "addresses by scores":
            at += (tl.max(peak) > 1e30).to(tl.int32) * DEPTH
        if FORM == "prints":
            tl.device_print("n", n)
        values = tl.load(v + at, is_column, 0.0)
        acc = tl.dot(weights.to(values.dtype), values, acc * decay[:, None])
    tl.store(out + where, acc / total[:, None], is_row)


def batch(lengths, rows=128, depth=128, form="", device="cpu", **options):
    torch.manual_seed(0)
    q, k, v = torch.randn(3, sum(lengths), depth, device=device).half()
    starts = torch.tensor([0, *lengths], device=device).cumsum(0).int()
    arguments = {"out": torch.zeros(q.shape, device=device), "q": q, "k": k, "v": v}
    arguments |= {"starts": starts, "ROWS": rows, "DEPTH": depth, "FORM": form}
    grid = triton.cdiv(max(lengths), rows), len(lengths)
    return grid, arguments | {"num_warps": rows // 16} | options


def binary_for(kernel, grid, arguments, options=OURS, capability=90):
    with pretended_gpu(capability, options):
        compiled = triton.jit(kernel.fn)[grid](**arguments)
    return getattr(compiled, "variants", [compiled])[0]


@pytest.mark.parametrize("rows", [64, 128])
def test_the_partitions_give_attention(rows, tmp_path):
    grid, arguments = batch(lengths := [700, 0, 1, 64], rows)
    ttir, remarks = rewritten_ttir(attention, grid, arguments)
    assert PIPES in remarks and (DELAYED in remarks) == (rows == 64)
    launcher_on_cpu(attention, grid, ttir, tmp_path)(**arguments, tilewright_checks=1)
    sequences = [arguments[name].split(lengths) for name in ("q", "k", "v", "out")]
    for q, k, v, out in zip(*sequences, strict=True):
        q, k, v = (each.float()[None] for each in (q, k, v))
        want = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=0.1)
        torch.testing.assert_close(out, want[0], atol=3e-3, rtol=0)


def test_the_consumer_only_waits_and_computes():
    binary = binary_for(attention, *batch([700]))
    consumer, producer = re.split(r"partition0\(", binary.asm["ttgir"].split("default {")[1])
    assert binary.metadata.num_warps == 12
    assert not re.search(r"tt\.load|local_load|local_alloc|\.barrier", consumer)
    assert "%clock" in consumer  # its two warp groups take turns
    assert "async_copy_global_to_local" in producer and "local_store" not in producer
    assert "exit;" in producer and "exit;" not in consumer


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"form": "stores first"}, "may write memory before"),
        ({"form": "pads with ones"}, "does not come straight from a load"),
        ({"form": "addresses by scores"}, "depends on what the loop computes"),
        ({"form": "prints"}, "do more than load"),
        ({"rows": 64, "depth": 32}, "blocks are so small"),
        ({"num_warps": 2}, "would not fit"),
    ],
)
def test_a_kernel_without_pipes_is_told_why(changes, reason):
    remarks = rewritten_ttir(attention, *batch([700], **changes))[1]
    assert PIPES not in remarks and re.search(f"pipes: none, since .*{reason}", remarks)


def test_no_pipes_under_a_limit_on_registers_nor_on_other_gpus():
    assert binary_for(attention, *batch([700], maxnreg=200)).metadata.num_warps == 8
    for capability in (80, 100):
        launch = batch([700], num_stages=1)
        binary = binary_for(attention, *launch, check.FORCED, capability)
        assert PIPES not in binary.metadata.tilewright_remarks


def test_a_kernel_that_would_spill_keeps_the_other_steps(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(_gpu_pipes, "_MOST_STACK_BYTES", -1)
    binary = binary_for(attention, *batch([700]))
    assert "warp_specialize" not in binary.asm["ttgir"] and ".reqntid 256" in binary.asm["ptx"]
    metadata = binary.metadata
    assert metadata.tilewright_remarks.startswith("pipes: none, since registers would spill")
    assert metadata.num_warps == 8 and "order: " in metadata.tilewright_remarks


def test_callers_of_the_c_api_get_ttir_that_triton_can_compile():
    ttir = _compat.generic_form(binary_for(attention, *batch([700]), STOCK).asm["ttir"])
    outputs = [
        _native.translate("nvidia-ttir", ttir, warps=8, **more) for more in ({}, {"pipes": 1})
    ]
    assert [b'"tw.wait"' in each.output for each in outputs] == [False, True]


@triton.jit
def matmul(out, a, b, scales, skips, k, SCALED: tl.constexpr):
    rows, columns, depth = tl.arange(0, 128), tl.arange(0, 128), tl.arange(0, 64)
    acc = tl.zeros([128, 128], tl.float32)
    for part in range(2):
        for step in range(k // 64):
            if tl.load(skips + step) != part:
                left = tl.load(a + rows[:, None] * k + step * 64 + depth)
                right = tl.load(b + columns * k + step * 64 + depth[:, None])
                if SCALED:
                    scale = tl.load(scales + step * 128 + rows)[:, None] * tl.load(scales + step)
                    acc += tl.dot(left, right) * scale
                else:
                    acc = tl.dot(left, right, acc)
    tl.store(out + rows[:, None] * 128 + columns, acc)


def product(is_scaled, device="cpu"):
    torch.manual_seed(0)
    a, b = torch.randint(-3, 4, (2, 128, 640), device=device).half()
    scales, skips = torch.randint(3, (10, 128), device=device).float(), torch.arange(10) % 3
    arguments = {"out": torch.zeros(128, 128, device=device), "a": a, "b": b, "scales": scales}
    arguments |= {"skips": skips.to(device), "k": 640, "SCALED": is_scaled}
    arguments |= {"num_warps": 8, "num_stages": 1}
    times = torch.where(skips == 2, 2.0, 1.0).to(device)[:, None]
    weights = times * scales * scales.flatten()[:10, None] if is_scaled else times
    return arguments, (a.float() * weights.T.repeat_interleave(64, 1)) @ b.float().T


def test_scales_and_branches_in_nested_loops(tmp_path):
    arguments, want = product(is_scaled=True)
    ttir, remarks = rewritten_ttir(matmul, (1,), arguments)
    assert remarks.count("the producer copies this ahead") == 4
    launcher_on_cpu(matmul, (1,), ttir, tmp_path)(**arguments, tilewright_checks=1)
    assert torch.equal(arguments["out"], want)
    assert PIPES in binary_for(matmul, (1,), arguments).metadata.tilewright_remarks


@triton.jit
def sometimes_twice(out, a, b, scales, steps, IS_NESTED: tl.constexpr):
    """Its scales are loaded as a column."""
    i = tl.arange(0, 128)
    tile, acc = i[:, None] * 128 + i, tl.zeros([128, 128], tl.float32)
    left = tl.load(a + tile)
    for step in range(steps):
        scale = tl.load(scales + step * 128 + i[:, None])
        acc += tl.dot(left, tl.load(b + step * 16384 + tile)) * scale
        if IS_NESTED and step % 2 == 1:
            scale = tl.load(scales + step * 128 - 128 + i[:, None])
            acc += tl.dot(left, tl.load(b + step * 16384 - 16384 + tile)) * scale
    tl.store(out + tile, acc)


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_column_of_scales_and_a_dot_in_a_branch_beside_another(is_nested, tmp_path):
    torch.manual_seed(0)
    a, b = torch.randint(-2, 3, (2, 4, 128, 128)).half()
    scales, out = torch.randint(3, (4, 128, 1)).float(), torch.zeros(128, 128)
    arguments = {"out": out, "a": a, "b": b, "scales": scales, "steps": 4, "IS_NESTED": is_nested}
    arguments["num_warps"] = 8
    remarks = binary_for(sometimes_twice, (1,), arguments).metadata.tilewright_remarks
    assert (PIPES in remarks) != is_nested
    ttir, _ = rewritten_ttir(sometimes_twice, (1,), arguments)
    launcher_on_cpu(sometimes_twice, (1,), ttir, tmp_path)(**arguments)
    terms = a[0].float() @ b.float() * scales
    assert torch.equal(out, terms.sum(0) + terms[::2].sum(0) * is_nested)


@triton.jit
def scaled_by_blocks(out, a, b, scales, steps):
    rows, i = tl.arange(0, 64)[:, None], tl.arange(0, 128)
    acc = tl.zeros([64, 128], tl.float32)
    for step in range(steps):
        left = tl.load(a + step * 8192 + rows * 128 + i)
        right = tl.load(b + step * 16384 + i * 128 + i[:, None])
        acc += tl.dot(left, right) * tl.load(scales + step)
    tl.store(out + rows * 128 + i, acc)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_pipes_take_the_place_of_stages_that_triton_would_fence(device, tmp_path):
    torch.manual_seed(0)
    a, b = (torch.randint(-1, 2, (9, rows, 128), device=device).float() for rows in (64, 128))
    scales, out = torch.randint(3, (9, 1, 1), device=device).float(), a.new_zeros(64, 128)
    arguments = {"out": out, "scales": scales, "steps": 9, "num_stages": 2}
    arguments |= {"a": a.to(torch.float8_e4m3fn), "b": b.to(torch.float8_e4m3fn)}
    if device == "cuda":
        scaled_by_blocks[(1,)](**arguments)
    else:
        ttir, remarks = rewritten_ttir(scaled_by_blocks, (1,), arguments)
        assert (PIPES in remarks) == (_compat.triton_version() >= (3, 9))
        launcher_on_cpu(scaled_by_blocks, (1,), ttir, tmp_path)(**arguments)
    assert torch.equal(out, (a @ b.mT * scales).sum(0))


def test_a_plain_matmul_gets_pipes_only_on_request():
    arguments, _ = product(is_scaled=False)
    assert "only accumulates" in rewritten_ttir(matmul, (1,), arguments)[1]
    assert PIPES in rewritten_ttir(matmul, (1,), arguments, {"force-pipes": 1})[1]


@needs_gpu
@pytest.mark.parametrize("is_scaled", [False, True])
def test_a_matmul_with_pipes_on_the_gpu(is_scaled):
    arguments, want = product(is_scaled, "cuda")
    with on_gpu(matmul, {"force-pipes": 1}):
        matmul[(1,)](**arguments)
    assert torch.equal(arguments["out"], want)


@needs_gpu
@pytest.mark.parametrize("rows", [64, 128])
@pytest.mark.parametrize("lengths", [[700, 0, 1, 64, 333] * 20, [0, 1], [64]], ids=len)
def test_a_thousand_launches_give_stocks_bits(rows, lengths):
    grid, arguments = batch(lengths, rows, device="cuda")
    out = arguments["out"]
    with on_gpu(attention, STOCK):
        attention[grid](**arguments)
    want, differences = out.clone(), 0
    with on_gpu(attention, OURS):
        for _ in range(1000):
            out.zero_()
            attention[grid](**arguments)
            differences += (out != want).sum()
    assert differences == 0


@pytest.mark.parametrize("pipes", [0, 1])
def test_a_split_backward_pass_keeps_its_products_in_flight(pipes):
    launch = attention_dkdv(1, 1024, 2)
    with pretended_gpu(options={"pipes": pipes}):
        launch()
        device = triton.runtime.driver.active.get_current_device()
    (compiled,) = attn_bwd_dkdv.device_caches[device][0].values()
    binary = getattr(compiled, "variants", [compiled])[0]
    remarks, code = binary.metadata.tilewright_remarks, binary.asm["sass"]
    assert check.REWRITES["split"] in remarks and (PIPES in remarks) == bool(pipes)
    assert 0 < 2 * code.count("WARPGROUP.DEPBAR") < code.count("HGMMA")


@needs_gpu
@pytest.mark.parametrize("pipes", [0, 1])
def test_a_split_backward_pass_gives_stocks_bits(pipes):
    launch, results = attention_dkdv(1, 1024, 2), []
    for options in (STOCK, {"pipes": pipes}):
        with on_gpu(attn_bwd_dkdv, options):
            results.append(torch.stack(sums := launch()))
        torch._foreach_zero_(sums)
    assert torch.equal(*results)
