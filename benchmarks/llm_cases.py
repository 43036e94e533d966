"""The Triton kernels that large language models spend their time in, at real models' sizes.

They are vLLM's, flash-linear-attention's, Liger's and torch.compile's, unmodified, and each is
called through its own launch code.

Run with `gpu.py --cases llm_cases serving`. The cases of `autotuned` compile hundreds of kernels.
KERNEL_DEVICE=cpu builds the same calls for the CPU, with fewer tokens.
"""

import os
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
import triton.language as tl

from vllm_kernels import load

Call = Callable[[], Any]
DEVICE = os.environ.get("KERNEL_DEVICE", "cuda")
SHRINK = 1 if DEVICE == "cuda" else 8
HEADS, KV_HEADS, HEAD, PAGE, HIDDEN = 32, 8, 128, 16, 4096
LAYERS = "model_executor.layers"


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, device=DEVICE, dtype=torch.bfloat16).to(dtype)


def integers(values: Any) -> torch.Tensor:
    return torch.as_tensor(values).to(DEVICE, torch.int32)


def filling(result: torch.Tensor, launch: Call) -> Call:
    def call() -> torch.Tensor:
        launch()
        return result

    return call


def page_table(sequences: int, length: int) -> torch.Tensor:
    return integers(torch.randperm(sequences * length // PAGE).view(sequences, -1))


def paged_attention(sequences: int, queries: int, context: int) -> Call:
    attend = load("v1.attention.ops.triton_unified_attention").unified_attention
    table = page_table(sequences, context)
    q = normal(sequences * queries, HEADS, HEAD)
    k, v = (normal(table.numel(), PAGE, KV_HEADS, HEAD) for _ in range(2))
    starts, lengths = (
        integers(torch.arange(sequences + 1) * queries),
        integers([context] * sequences),
    )
    out = torch.empty_like(q)
    return filling(
        out,
        lambda: attend(
            q,
            k,
            v,
            out,
            starts,
            queries,
            lengths,
            context,
            HEAD**-0.5,
            True,
            (-1, -1),
            table,
            0,
            None,
            None,
            None,
        ),
    )


def prefill_attention() -> Call:
    attend = load("v1.attention.ops.triton_prefill_attention").context_attention_fwd
    length = 2048 // SHRINK
    q, k, v = (normal(4 * length, heads, HEAD) for heads in (HEADS, KV_HEADS, KV_HEADS))
    starts, lengths, out = (
        integers(torch.arange(4) * length),
        integers([length] * 4),
        torch.empty_like(q),
    )
    return filling(out, lambda: attend(q, k, v, out, starts, lengths, length))


def latent_decode() -> Call:
    attend = load("v1.attention.ops.triton_decode_attention").decode_attention_fwd
    sequences, context, heads, splits = 32 // SHRINK, 2048, 16, 4
    table = page_table(sequences, context)
    q, cache = normal(sequences, heads, 576), normal(table.numel(), PAGE, 1, 576)
    out, sums = normal(sequences, heads, 512), normal(sequences, heads)
    parts, one = (
        normal(sequences, heads, splits, 513, dtype=torch.float32),
        torch.ones((), device=DEVICE),
    )
    lengths = integers([context] * sequences)
    return filling(
        out,
        lambda: attend(
            q,
            cache,
            cache[..., :512],
            out,
            sums,
            table,
            lengths,
            parts,
            splits,
            576**-0.5,
            PAGE,
            k_scale=one,
            v_scale=one,
            is_mla=True,
        ),
    )


def experts(tokens: int) -> Call:
    moe = load(f"{LAYERS}.fused_moe.fused_moe")
    count, top, hidden, width = 128 // SHRINK, 8, 2048, 1536
    config = moe.get_default_config(tokens, count, width // 2, hidden, top, None)
    rows, chosen = config["BLOCK_SIZE_M"], torch.rand(tokens, count).topk(top).indices.flatten()
    groups = [(chosen == expert).nonzero().flatten() for expert in range(count)]
    groups = [F.pad(group, (0, -len(group) % rows), value=tokens * top) for group in groups]
    owners = integers(
        [expert for expert, group in enumerate(groups) for _ in range(len(group) // rows)]
    )
    order = integers(torch.cat(groups))
    x, weights, out = (
        normal(tokens, hidden),
        normal(count, width, hidden),
        normal(tokens, top, width),
    )
    used = integers([len(order)])
    return filling(
        out,
        lambda: moe.invoke_fused_moe_triton_kernel(
            x,
            weights,
            out,
            None,
            None,
            None,
            order,
            owners,
            used,
            False,
            top,
            config,
            tl.bfloat16,
            *[False] * 5,
        ),
    )


def block_fp8_matmul() -> Call:
    multiply = load(f"{LAYERS}.quantization.utils.fp8_utils").w8a8_triton_block_scaled_mm
    a, b = (normal(rows, HIDDEN, dtype=torch.float8_e4m3fn) for rows in (4096 // SHRINK**2, HIDDEN))
    a_scale, b_scale = (
        torch.rand(rows, HIDDEN // 128, device=DEVICE) for rows in (len(a), HIDDEN // 128)
    )
    return lambda: multiply(a, b, a_scale, b_scale, [128, 128], torch.bfloat16)


def int8_matmul() -> Call:
    multiply = load(f"{LAYERS}.quantization.compressed_tensors.triton_scaled_mm").triton_scaled_mm
    a, b = ((normal(rows, HIDDEN) * 20).to(torch.int8) for rows in (4096 // SHRINK**2, HIDDEN))
    a_scale, b_scale = (torch.rand(len(side), 1, device=DEVICE) for side in (a, b))
    return lambda: multiply(a, b.T, a_scale, b_scale, torch.bfloat16)


def int4_matmul() -> Call:
    multiply = load(f"{LAYERS}.quantization.awq_triton").awq_gemm_triton
    width = 14336 // SHRINK
    x, scales = (
        normal(16, HIDDEN, dtype=torch.float16),
        normal(HIDDEN // 128, width, dtype=torch.float16) / 64,
    )
    weights, zeros = (
        integers(torch.randint(2**31, (rows, width // 8))) for rows in (HIDDEN, HIDDEN // 128)
    )
    return lambda: multiply(x, weights, scales, zeros, 8)


def mamba_prefill() -> Call:
    scan = load(f"{LAYERS}.mamba.ops.ssd_combined").mamba_chunk_scan_combined_varlen
    sequences, length, chunk, heads = 4, 2048 // SHRINK, 256, 64
    tokens, chunks = sequences * length, length // chunk
    x, step, b, c = (
        normal(tokens, heads, 64),
        normal(tokens, heads) - 4,
        normal(tokens, 1, 128),
        normal(tokens, 1, 128),
    )
    decay, out = -torch.rand(heads, device=DEVICE) - 1, torch.empty_like(x)
    bounds = (
        torch.arange(sequences + 1) * length,
        torch.arange(sequences * chunks + 1) * chunk,
        torch.arange(1, sequences + 1) * chunks - 1,
        torch.arange(sequences * chunks) // chunks,
    )
    indices = [integers(values) for values in bounds]
    return filling(out, lambda: scan(x, step, decay, b, c, chunk, *indices, out, dt_softplus=True))


def gradients(function: Callable[..., torch.Tensor], *inputs: torch.Tensor) -> Call:
    for tensor in inputs:
        tensor.requires_grad_()
    upstream = torch.randn_like(function(*inputs))
    return lambda: torch.autograd.grad(function(*inputs), inputs, upstream)


def gated_delta_rule() -> Call:
    from fla.ops.gated_delta_rule import chunk_gated_delta_rule

    shape = (4, 2048 // SHRINK, 16)
    q, k, v = (
        F.normalize(normal(*shape, HEAD), dim=-1),
        F.normalize(normal(*shape, HEAD), dim=-1),
        normal(*shape, HEAD),
    )
    gate, beta = F.logsigmoid(normal(*shape, dtype=torch.float32)), normal(*shape).sigmoid()
    return lambda: chunk_gated_delta_rule(q, k, v, gate, beta)[0]


def cross_entropy() -> Call:
    from liger_kernel.transformers.cross_entropy import LigerCrossEntropyLoss

    logits = normal(2048 // SHRINK**2, 128256)
    targets = torch.randint(128256, (len(logits),), device=DEVICE)
    return gradients(lambda x: LigerCrossEntropyLoss()(x.clone(), targets), logits)


def flex_attention() -> Call:
    from torch.nn.attention import flex_attention as flex

    length = 2048 // SHRINK
    mask = flex.create_block_mask(
        lambda b, h, q, k: (q >= k) & (q - k < 1024), None, None, length, length, DEVICE
    )
    attend = torch.compile(flex.flex_attention)
    return gradients(
        lambda q, k, v: attend(q, k, v, block_mask=mask),
        *(normal(4, 16, length, HEAD) for _ in range(3)),
    )


def llama_block() -> Call:
    """What torch.compile writes around a Llama block's matmuls, for any number of tokens."""

    def block(
        x: torch.Tensor, weight: torch.Tensor, gate_up: torch.Tensor, angles: torch.Tensor
    ) -> torch.Tensor:
        first, second = F.rms_norm(x, (HIDDEN,), weight).unflatten(-1, (HEADS, HEAD)).chunk(2, -1)
        cos, sin = angles.cos()[:, None], angles.sin()[:, None]
        turned = torch.cat((first * cos - second * sin, second * cos + first * sin), -1).flatten(-2)
        gate, up = gate_up.chunk(2, -1)
        return torch.cat((x + turned, F.silu(gate) * up), -1)

    tokens = 1000 // SHRINK
    return gradients(
        torch.compile(block, dynamic=True),
        normal(4, tokens, HIDDEN),
        normal(HIDDEN),
        normal(4, tokens, 2 * 14336),
        normal(tokens, HEAD // 2),
    )


SUITES: dict[str, dict[str, Callable[[], Call]]] = {
    "serving": {
        "paged_prefill": lambda: paged_attention(4, 2048 // SHRINK, 2048 // SHRINK),
        "paged_decode": lambda: paged_attention(64 // SHRINK, 1, 2048),
        "prefill_attention": prefill_attention,
        "latent_decode": latent_decode,
        "experts_prefill": lambda: experts(4096 // SHRINK**2),
        "experts_decode": lambda: experts(16),
        "block_fp8_matmul": block_fp8_matmul,
        "int8_matmul": int8_matmul,
        "int4_matmul": int4_matmul,
    },
    "training": {
        "cross_entropy": cross_entropy,
        "flex_attention": flex_attention,
        "llama_block": llama_block,
    },
    "autotuned": {"mamba_prefill": mamba_prefill, "gated_delta_rule": gated_delta_rule},
}

# All but the integer matmul sum floats in an order that a schedule may change.
APPROXIMATE = {name for cases in SUITES.values() for name in cases} - {"int8_matmul"}
