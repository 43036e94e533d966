"""Ten more kernels of language models, chosen without knowing which ones Tilewright speeds up.

They are those of SGLang 1.0.1, LightLLM 1.0.1, torchao 0.18.0 and Mamba 2.3.2.post1, unmodified,
and each is called through its own launch code, with the configuration it takes on an H100.

Run with `gpu.py --cases further_llm_cases`. KERNEL_DEVICE=cpu builds smaller inputs on the CPU,
but the launch code of `fp8_experts` and `mamba_chunk_state` insists on CUDA.
"""

import os
from collections.abc import Callable, Sequence
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import torch
import torch.nn.functional as F
import triton.language as tl

from library_kernels import load

Call = Callable[[], Any]
DEVICE = os.environ.get("KERNEL_DEVICE", "cuda")
SHRINK = 1 if DEVICE == "cuda" else 8
HEAD, GROUP = 128, 128
SGLANG = "sglang.kernels.ops"

# One prefill step of a server: each request's new tokens (8,192 in all), and those already cached.
NEW = [tokens // SHRINK for tokens in (3011, 1790, 1536, 977, 613, 265)]
CACHED = [tokens // SHRINK for tokens in (0, 2048, 0, 412, 3300, 1207)]
TOTAL = [new + cached for new, cached in zip(NEW, CACHED, strict=True)]


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.randn(shape, device=DEVICE, dtype=torch.bfloat16).to(dtype)


def scales(*shape: int) -> torch.Tensor:
    return (torch.rand(shape, device=DEVICE) + 1) / 64


def integers(values: Any, dtype: torch.dtype = torch.int32) -> torch.Tensor:
    return torch.as_tensor(values).to(DEVICE, dtype)


def bounds(lengths: Sequence[int]) -> torch.Tensor:
    return integers([0, *accumulate(lengths)])


def routes(tokens: int, experts: int, top: int) -> tuple[torch.Tensor, list[torch.Tensor]]:
    """Each token's experts, and each expert's positions in that table."""
    chosen = torch.rand(tokens, experts).topk(top).indices
    return chosen, [(chosen.flatten() == expert).nonzero().flatten() for expert in range(experts)]


def filling(result: torch.Tensor, launch: Callable[..., Any], *args: Any, **kwargs: Any) -> Call:
    def call() -> torch.Tensor:
        launch(*args, **kwargs)
        return result

    return call


def window_extend() -> Call:
    """SGLang: a sliding-window layer of Gemma 3 27B."""
    attend = load(f"{SGLANG}.attention.extend_attention").extend_attention_fwd
    window = 1023 // SHRINK
    cached = [min(tokens, window) for tokens in CACHED]
    q, k, v = (normal(sum(NEW), heads, HEAD) for heads in (32, 16, 16))
    caches = [normal(sum(cached), 16, HEAD) for _ in range(2)]
    tables = bounds(NEW), bounds(cached), integers(torch.randperm(sum(cached)), torch.int64)
    out = torch.zeros_like(q)
    return filling(
        out,
        attend,
        *(q, k, v, out, *caches, *tables),
        custom_mask=None,
        is_causal=True,
        mask_indptr=None,
        max_len_extend=max(NEW),
        k_scale=1.0,
        v_scale=1.0,
        sliding_window_size=window,
    )


def grouped_decode() -> Call:
    """SGLang: Qwen3-32B, with 48 requests of 1,024 to 8,191 tokens."""
    attend = load(f"{SGLANG}.attention.decode_attention").decode_attention_fwd
    requests, heads, splits = 48 // SHRINK, 64, 8
    lengths = torch.randint(1024, 8192, (requests,)).tolist()
    q = normal(requests, heads, HEAD)
    k, v = (normal(sum(lengths), 8, HEAD) for _ in range(2))
    tables = bounds(lengths), integers(torch.randperm(sum(lengths)), torch.int64)
    parts, sums = (
        torch.zeros(requests, heads, splits, *rest, device=DEVICE) for rest in ([HEAD], [])
    )
    out, counts = torch.zeros_like(q), integers([splits] * requests)
    return filling(
        out, attend, q, k, v, out, *tables, parts, sums, counts, splits, HEAD**-0.5, 1.0, 1.0
    )


def sparse_prefill() -> Call:
    """SGLang: an eighth of DeepSeek-V3.2's heads. Each token attends to 2,048 earlier ones."""
    attend = load(f"{SGLANG}.attention.dsa.triton_sparse_mla_prefill").sparse_mla_prefill
    tokens, context, top = 1024 // SHRINK, 16384 // SHRINK, 2048 // SHRINK
    q, cache = normal(tokens, 16, 576), normal(context, 576)
    chosen = integers(torch.rand(tokens, context).tril(context - tokens).topk(top).indices)
    lengths = integers([top] * tokens)
    return lambda: attend(q, cache, chosen, 192**-0.5, topk_length=lengths)


def lora_gate_up() -> Call:
    """SGLang: four adapters of rank 32 on Llama 3 8B's gate and up projections."""
    shrink = load(f"{SGLANG}.lora.dense.sgemm_lora_a").sgemm_lora_a_fwd
    expand = load(f"{SGLANG}.lora.dense.gate_up_lora_b").gate_up_lora_b_fwd
    adapters, rank, hidden, width = 4, 32, 4096, 14336 // SHRINK
    lengths = [tokens // 2 for tokens in NEW]
    batch = SimpleNamespace(
        bs=len(lengths),
        max_len=max(lengths),
        seg_lens=integers(lengths),
        seg_indptr=bounds(lengths),
        weight_indices=integers(torch.arange(len(lengths)) % adapters),
        lora_ranks=integers([rank] * adapters),
        scalings=torch.full((adapters,), 2.0, device=DEVICE),
        permutation=None,
    )
    x = normal(sum(lengths), hidden)
    a, b = normal(adapters, 2 * rank, hidden) / 64, normal(adapters, 2 * width, rank)
    return lambda: expand(shrink(x, a, batch, stack_num=2), b, batch, width)


def int4_experts() -> Call:
    """SGLang: a quarter of Qwen3-235B-A22B's gate and up projections in GPTQ, decoding."""
    multiply = load(f"{SGLANG}.moe.fused_moe_triton_kernels").invoke_fused_moe_kernel
    configs = load("sglang.srt.layers.moe.moe_runner.triton_utils.fused_moe_triton_config")
    tokens, count, top, hidden, width = 64 // SHRINK, 128 // SHRINK, 8, 4096, 768
    config = configs.get_default_config(tokens, count, width // 2, hidden, top, "int4_w4a16", False)
    rows, (chosen, groups) = config["BLOCK_SIZE_M"], routes(tokens, count, top)
    groups = [F.pad(group, (0, -len(group) % rows), value=tokens * top) for group in groups]
    owners = [expert for expert, group in enumerate(groups) for _ in range(len(group) // rows)]
    order, out = integers(torch.cat(groups)), normal(tokens * top, width)
    return filling(
        out,
        multiply,
        A=normal(tokens, hidden),
        B=torch.randint(256, (count, width, hidden // 2), device=DEVICE, dtype=torch.uint8),
        bias=None,
        C=out,
        A_scale=None,
        B_scale=scales(count, width, hidden // GROUP).bfloat16(),
        B_zp=None,
        topk_weights=scales(tokens, top),
        topk_ids=integers(chosen),
        sorted_token_ids=order,
        expert_ids=integers(owners),
        num_tokens_post_padded=integers([len(order)]),
        mul_routed_weight=False,
        top_k=top,
        config=config,
        compute_type=tl.bfloat16,
        use_fp8_w8a8=False,
        use_int8_w8a8=False,
        use_int8_w8a16=False,
        use_int4_w4a16=True,
        per_channel_quant=False,
        block_shape=[0, GROUP],
    )


def cached_prefill() -> Call:
    """LightLLM: Llama 3 8B, with keys and values gathered token by token from the cache."""
    module = load("lightllm.models.llama.triton_kernel.context_flashattention_nopad")
    q, (k, v) = normal(sum(NEW), 32, HEAD), normal(sum(TOTAL), 16, HEAD).chunk(2, 1)
    slots = torch.randperm(sum(TOTAL)).split(TOTAL)
    table = integers(torch.stack([F.pad(row, (0, 16384 - len(row))) for row in slots]))
    requests = integers(torch.arange(len(NEW))), bounds(NEW[:-1]), integers(TOTAL), integers(CACHED)
    out = torch.zeros_like(q)
    return filling(out, module.context_attention_fwd, q, k, v, out, *requests, max(NEW), table)


def latent_prefill() -> Call:
    """LightLLM: an eighth of DeepSeek-V3's heads, with keys and values decompressed."""
    module = load("lightllm.models.deepseek2.triton_kernel.context_flashattention_nopad_with_v")
    q, q_rope = normal(sum(NEW), 16, HEAD + 64).split(HEAD, -1)
    (k, v), k_rope = normal(sum(TOTAL), 16, 2 * HEAD).chunk(2, -1), normal(sum(TOTAL), 1, 64)
    requests = bounds(NEW[:-1]), bounds(TOTAL[:-1]), integers(TOTAL), integers(CACHED)
    attend, out = module.context_attention_fwd_with_v, normal(*q.shape)
    return filling(out, attend, q, q_rope, k, k_rope, v, out, *requests, max(NEW), 192**-0.5)


def fp8_experts() -> Call:
    """LightLLM: an eighth of DeepSeek-V3's gate and up projections, scaled by blocks."""
    multiply = load("lightllm.common.fused_moe.grouped_fused_moe").grouped_matmul
    tokens, count, top, hidden, width = 2048 // SHRINK**2, 256 // SHRINK, 8, 7168, 512
    _, groups = routes(tokens, count, top)
    table = integers(torch.stack([F.pad(row, (0, tokens * top - len(row))) for row in groups]))
    out = normal(tokens * top, width)
    return filling(
        out,
        multiply,
        token_num_mul_topk_num=tokens * top,
        token_inputs=normal(tokens, hidden),
        token_input_scale=None,
        expert_to_token_num=integers([len(group) for group in groups]),
        expert_to_token_index=table,
        expert_to_weights=scales(*table.shape),
        expert_weights=normal(count, width, hidden, dtype=torch.float8_e4m3fn),
        expert_to_weights_scale=scales(count, width // GROUP, hidden // GROUP),
        topk_num=top,
        out=out,
        mul_routed_weight=False,
        use_fp8_w8a8=True,
    )


def fp8_training() -> Call:
    """torchao: Llama 3 8B's up projection, scaled by blocks. Tunes six configurations."""
    module = load("torchao.prototype.blockwise_fp8_training.kernels")
    tokens, hidden, width = 4096 // SHRINK**2, 4096, 14336 // SHRINK
    x, weights = (normal(rows, hidden, dtype=torch.float8_e4m3fn) for rows in (tokens, width))
    x_scale, scale = scales(hidden // GROUP, tokens), scales(width // GROUP, hidden // GROUP)
    return lambda: module.triton_fp8_gemm_1x128_128x128(
        x, weights.T, x_scale.T, scale.T, GROUP, torch.bfloat16
    )


def mamba_chunk_state() -> Call:
    """Mamba: each chunk's state in Mamba-2 2.7B's training. Tunes nine configurations."""
    states = load("mamba_ssm.ops.triton.ssd_chunk_state")._chunk_state_fwd
    batch, length, chunk, heads = 8 // SHRINK, 2048, 256, 80
    x, b = normal(batch, length, heads, 64), normal(batch, length, 1, 128)
    step = F.softplus(normal(batch, heads, length // chunk, chunk, dtype=torch.float32) - 4)
    decay = -step.cumsum(-1)
    return lambda: states(b, x, step, decay)


SUITES: dict[str, dict[str, Callable[[], Call]]] = {
    "further": {
        build.__name__: build
        for build in (
            window_extend,
            grouped_decode,
            sparse_prefill,
            lora_gate_up,
            int4_experts,
            cached_prefill,
            latent_prefill,
            fp8_experts,
            fp8_training,
            mamba_chunk_state,
        )
    }
}

# All of them sum floats in an order that a schedule may change.
APPROXIMATE = set(SUITES["further"])
