"""A third ten kernels of language models, chosen without knowing which ones Tilewright speeds up.

They are those of SGLang 1.0.1, LightLLM 1.0.1, LMDeploy 0.18.0 and Triton's attention tutorial,
unmodified, and each is called through its own launch code, with the configuration it takes on an
H100.

Run with `gpu.py --cases fresh_llm_cases`. KERNEL_DEVICE=cpu builds smaller inputs on the CPU, but
the launch code of `flash_decode` and `int4_decode_experts` insists on CUDA.
"""

import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace

import torch
import torch.nn.functional as F

from further_llm_cases import (
    CACHED,
    DEVICE,
    GROUP,
    HEAD,
    NEW,
    SGLANG,
    SHRINK,
    TOTAL,
    Call,
    bounds,
    filling,
    integers,
    normal,
    routes,
    scales,
)
from library_kernels import load
from unseen_llm_cases import FP8, LMDEPLOY, nibbles, scattered

LIGHTLLM = "lightllm.models.llama.triton_kernel"


def by_expert(groups: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    """LMDeploy's routing tables: the routes sorted by expert, and each expert's start and end."""
    counts = [len(group) for group in groups]
    return integers(torch.cat(list(groups))), bounds(counts[:-1]), bounds(counts)[1:].clone()


def uncached_prefill() -> Call:
    """LightLLM: Qwen2.5-7B, with six prompts of which nothing is cached."""
    module = load(f"{LIGHTLLM}.context_flashattention_nopad")
    q, (k, v) = normal(sum(NEW), 28, HEAD), normal(sum(NEW), 8, HEAD).chunk(2, 1)
    attend, out = module.context_attention_fwd_no_prompt_cache, torch.zeros_like(q)
    return filling(out, attend, q, k, v, out, bounds(NEW[:-1]), integers(NEW), max(NEW))


def capped_extend() -> Call:
    """SGLang: a sliding-window layer of Gemma 2 2B, with capped scores, in deterministic mode."""
    attend = load(f"{SGLANG}.attention.extend_attention").extend_attention_fwd_unified
    head, window = 256, 4095 // SHRINK
    q, (k, v) = normal(sum(NEW), 8, head), (normal(sum(TOTAL), 4, head) for _ in range(2))
    slots = integers(torch.randperm(sum(TOTAL)), torch.int64)
    out = torch.zeros_like(q)
    return filling(
        out,
        attend,
        *(q, out, k, v, 1.0, 1.0, bounds(NEW), bounds(TOTAL), slots, integers(CACHED), max(NEW)),
        logit_cap=50.0,
        sliding_window_size=window,
        window_start_pos=integers([0] * len(NEW)),
    )


def vision_attention() -> Call:
    """SGLang: a full layer of Qwen2.5-VL's encoder, with heads of 80, for four images."""
    attend = load(f"{SGLANG}.attention.prefill_attention").context_attention_fwd
    patches = [count // SHRINK for count in (64 * 64, 52 * 92, 34 * 46, 54 * 72)]
    q, k, v = (normal(sum(patches), 16, 80) for _ in range(3))
    images, out = (bounds(patches[:-1]), integers(patches), max(patches)), torch.zeros_like(q)
    return filling(out, attend, q, k, v, out, *images, is_causal=False)


def flash_decode() -> Call:
    """LightLLM: a quarter of Llama 3 70B's heads, with 128 requests of 1,024 to 8,191 tokens."""
    attend = load(f"{LIGHTLLM}.gqa_flash_decoding").gqa_token_decode_attention_flash_decoding
    requests, heads = 128 // SHRINK, 16
    lengths = torch.randint(1024, 8192, (requests,)).tolist()
    q, (k, v) = normal(requests, heads, HEAD), normal(sum(lengths), 4, HEAD).chunk(2, 1)
    state = SimpleNamespace(
        batch_size=requests,
        max_len_in_batch=max(lengths),
        b_req_idx=integers(torch.arange(requests)),
        b_seq_len=integers(lengths),
        req_manager=SimpleNamespace(req_to_token_indexs=scattered(lengths)),
    )
    out = torch.zeros_like(q)
    return filling(out, attend, q, state, heads, HEAD, k, v, out=out)


def tutorial_backward() -> Call:
    """Triton's tutorial: the gradients of OPT-1.3B's attention, for 8 times 2,048 tokens."""
    backward = load("06-fused-attention")._attention.backward
    batch, heads, length, head = 8 // SHRINK, 32, 2048 // SHRINK, 64
    q, k, v, upstream = (normal(batch, heads, length, head, dtype=torch.float16) for _ in range(4))
    # The forward kernel tunes dozens of configurations, so torch computes what it would save.
    out, sums = torch.empty_like(q), torch.empty(batch, heads, length, device=DEVICE)
    future = torch.full((length, length), -math.inf, device=DEVICE).triu(1)
    for row in range(batch):
        scores = q[row].float() @ k[row].float().mT * head**-0.5 + future
        out[row], sums[row] = scores.softmax(-1) @ v[row].float(), scores.logsumexp(-1)
    saved = q, k, v, out, sums / math.log(2)
    context = SimpleNamespace(saved_tensors=saved, sm_scale=head**-0.5, HEAD_DIM=head, causal=True)
    return lambda: backward(context, upstream)[:3]


def segmented_linear() -> Call:
    """SGLang: half of Ring-flash-linear-2.0's heads of linear attention, from saved states."""
    module = load(f"{SGLANG}.attention.linear.seg_la")
    requests, heads = len(NEW), 16
    q, k, v = (F.silu(normal(sum(NEW), heads, HEAD)) for _ in range(3))
    states = normal(requests, heads, HEAD, HEAD, dtype=torch.float32)
    slopes = torch.logspace(-0.5, -8, heads, base=2, device=DEVICE)
    batch = module.SegLaMeta(
        batch_size=requests,
        max_q_length=max(NEW),
        q_offsets=bounds(NEW),
        s_offsets=integers(torch.arange(requests)),
        q_lengths=integers(NEW),
        s_scales=integers([1] * requests),
    )
    # The kernel advances the states in place.
    return lambda: module.seg_la_fwd(q, k, v, states.clone(), slopes, batch)


def fp8_prefill_experts() -> Call:
    """LMDeploy: a quarter of Qwen3-235B-A22B's gate and up projections, scaled by blocks."""
    module = load(f"{LMDEPLOY}.moe.blocked_fp8")
    tokens, count, top, hidden, width = 4096 // SHRINK, 128 // SHRINK, 8, 4096, 768
    config, _ = module._origin_blocked_fp8_moe_configs(tokens, tokens * top, count, count)
    x = normal(tokens, hidden, dtype=FP8), scales(tokens, hidden // GROUP)
    weights = normal(count, width, hidden, dtype=FP8)
    scale, out = scales(count, width // GROUP, hidden // GROUP), normal(tokens, top, width)
    return filling(
        out,
        module.fused_moe_blocked_fp8_kernel_launcher,
        *(*x, weights, scale, out, *by_expert(routes(tokens, count, top)[1])),
        top_k=top,
        reindex_c=False,
        **config,
    )


def int4_decode_experts() -> Call:
    """LMDeploy: an eighth of Kimi K2 Thinking's gate and up projections, for 16 requests."""
    multiply = load(f"{LMDEPLOY}.compressed_tensors_w4a16").fused_moe_w4a16_kernel_launcher
    tokens, count, top, hidden, width = 16, 384 // SHRINK, 8, 7168, 512
    x, weights = normal(tokens, hidden), nibbles(count * width, hidden).view(count, width, -1)
    scale, out = scales(count, width, hidden // 32).bfloat16(), normal(tokens, top, width)
    tables = by_expert(routes(tokens, count, top)[1])
    return filling(out, multiply, x, weights, scale, out, *tables, top_k=top, reindex_c=False)


def smooth_quant_down() -> Call:
    """LMDeploy: InternLM2.5-20B's down projection in INT8. Tunes two configurations."""
    multiply = load(f"{LMDEPLOY}.w8a8_triton_kernels").matmul_kernel_dynamic_quant
    tokens, width, hidden = 3011 // SHRINK, 16384 // SHRINK, 6144
    x, weights = (
        torch.randint(-127, 128, (rows, width), device=DEVICE, dtype=torch.int8)
        for rows in (tokens, hidden)
    )
    x_scale, scale = scales(tokens, 1), scales(hidden, 1)
    return lambda: multiply(x, weights, x_scale, scale, output_dtype=torch.bfloat16)


def invariant_qkv() -> Call:
    """SGLang: Qwen2.5-14B's query, key and value projections, by the batch-invariant matmul."""
    module = load("sglang.srt.batch_invariant_ops.batch_invariant_ops")
    tokens, hidden, width = 4096 // SHRINK, 5120, 7168 // SHRINK
    x, weights, bias = normal(tokens, hidden), normal(width, hidden), normal(width)
    return lambda: module._matmul_persistent_triton(x, weights.T, torch.bfloat16, bias)


SUITES: dict[str, dict[str, Callable[[], Call]]] = {
    "fresh_dots": {
        build.__name__: build
        for build in (
            uncached_prefill,
            capped_extend,
            vision_attention,
            flash_decode,
            tutorial_backward,
            segmented_linear,
            fp8_prefill_experts,
            int4_decode_experts,
            smooth_quant_down,
            invariant_qkv,
        )
    }
}

# All but the integer matmul sum floats in an order that a schedule may change.
APPROXIMATE = set(SUITES["fresh_dots"]) - {"smooth_quant_down"}
