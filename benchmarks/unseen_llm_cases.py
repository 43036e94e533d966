"""A second ten kernels of language models, chosen without knowing which ones Tilewright speeds up.

They are those of LMDeploy 0.18.0, SGLang 1.0.1, LightLLM 1.0.1 and fla-core 0.6.2, unmodified, and
each is called through its own launch code, with the configuration it takes on an H100.

Run with `gpu.py --cases unseen_llm_cases`. Most of the launch code insists on CUDA.
"""

from collections.abc import Callable, Sequence
from types import SimpleNamespace

import torch
import torch.nn.functional as F
import triton.language as tl

from further_llm_cases import (
    DEVICE,
    GROUP,
    HEAD,
    NEW,
    SGLANG,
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

LMDEPLOY = "lmdeploy.pytorch.kernels.cuda"
FP8 = torch.float8_e4m3fn
PAGE = 64


def scattered(counts: Sequence[int]) -> torch.Tensor:
    """A row for each request, with its `count` places in a shuffled cache, then zeros."""
    rows = torch.randperm(sum(counts)).split(list(counts))
    width = max(counts) + -max(counts) % 16
    return integers(torch.stack([F.pad(row, (0, width - len(row))) for row in rows]))


def nibbles(rows: int, columns: int) -> torch.Tensor:
    """Random 4-bit numbers, eight columns to a word."""
    octets = torch.randint(256, (rows, columns // 2), device=DEVICE, dtype=torch.uint8)
    return octets.view(torch.int32)


def varlen_prefill() -> Call:
    """LMDeploy: Qwen2.5-32B, with each request's keys and values laid end to end."""
    attend = load(f"{LMDEPLOY}.flashattention").flash_attn_varlen_func
    q, (k, v) = normal(sum(NEW), 40, HEAD), (normal(8, sum(TOTAL), HEAD) for _ in range(2))
    tables = bounds(NEW), bounds(TOTAL)
    return lambda: attend(q, k, v, *tables, max(NEW), max(TOTAL), causal=True)


def sink_decode() -> Call:
    """LMDeploy: a full layer of gpt-oss-120b, with 64 requests of 1,024 to 8,191 tokens."""
    attend = load(f"{LMDEPLOY}.pagedattention").flash_attn_with_kvcache
    requests, heads, head = 64, 64, 64
    lengths = torch.randint(1024, 8192, (requests,))
    pages = ((lengths + PAGE - 1) // PAGE).tolist()
    q, sinks = normal(requests, heads, head), normal(heads)
    k, v = (normal(sum(pages), PAGE, 8, head) for _ in range(2))
    tables = integers(lengths), scattered(pages)
    return lambda: attend(q, k, v, *tables, sinks=sinks)


def sparse_indexer() -> Call:
    """LMDeploy: DeepSeek-V3.2 scores 16,384 keys in FP8 for each of the last 1,024 tokens."""
    score = load(f"{LMDEPLOY}.ds_index").fp8_index
    tokens, context, heads = 1024, 16384, 64
    pages = context // PAGE
    q = normal(tokens, heads, HEAD, dtype=FP8), scales(tokens, heads)
    k = normal(pages, PAGE, HEAD, dtype=FP8), scales(pages, PAGE)
    tables = bounds([tokens]), integers([context]), scattered([pages])
    # The later columns hold the causal mask's infinities, which have no difference to measure.
    return lambda: score(*q, *k, *tables, tokens, context, causal=True)[:, : context - tokens]


def awq_gate_up() -> Call:
    """LMDeploy: Qwen2.5-32B's gate and up projections in AWQ. Tunes two configurations."""
    multiply = load(f"{LMDEPLOY}.awq_kernels").awq_linear
    tokens, hidden, width = 64, 5120, 2 * 27648
    x, weights = normal(tokens, hidden, dtype=torch.float16), nibbles(hidden, width)
    scale, zeros = scales(hidden // GROUP, width).half(), nibbles(hidden // GROUP, width)
    return lambda: multiply(x, weights, scale, zeros)


def fused_lora_down() -> Call:
    """LMDeploy: four adapters on Llama 3 8B's down projection. Tunes two configurations."""
    adapt = load(f"{LMDEPLOY}.fused_lora").fused_lora
    ranks, width, hidden = [16, 64, 32, 64], 14336, 4096
    x, a, b = normal(sum(NEW), width), normal(sum(ranks), width) / 128, normal(sum(ranks), hidden)
    adapters = torch.full((len(ranks),), 2.0, device=DEVICE), bounds(ranks[:-1]), integers(ranks)
    requests = bounds(NEW[:-1]), integers(NEW), integers(torch.arange(len(NEW)) % len(ranks))
    return lambda: adapt(x, a, b, *adapters, *requests, max(ranks), max(NEW))


def block_fp8_gate_up() -> Call:
    """SGLang: an eighth of DeepSeek-V3's dense gate and up projections, scaled by blocks."""
    multiply = load(f"{SGLANG}.gemm.fp8_kernel").w8a8_block_fp8_matmul_triton
    tokens, hidden, width = 4096, 7168, 4608
    x, weights = (normal(rows, hidden, dtype=FP8) for rows in (tokens, width))
    x_scale, scale = scales(tokens, hidden // GROUP), scales(width // GROUP, hidden // GROUP)
    return lambda: multiply(x, weights, x_scale, scale, [GROUP, GROUP], torch.bfloat16)


def bf16_experts() -> Call:
    """SGLang: Qwen3-30B-A3B's gate and up projections, in a prefill of 4,096 tokens."""
    multiply = load(f"{SGLANG}.moe.fused_moe_triton_kernels").invoke_fused_moe_kernel
    configs = load("sglang.srt.layers.moe.moe_runner.triton_utils.fused_moe_triton_config")
    tokens, count, top, hidden, width = 4096, 128, 8, 2048, 1536
    config = dict(configs.get_moe_configs(count, width // 2, None)[tokens])
    use_tma = config.pop("USE_TMA", False)
    rows, (chosen, groups) = config["BLOCK_SIZE_M"], routes(tokens, count, top)
    groups = [F.pad(group, (0, -len(group) % rows), value=tokens * top) for group in groups]
    owners = [expert for expert, group in enumerate(groups) for _ in range(len(group) // rows)]
    order, out = integers(torch.cat(groups)), normal(tokens * top, width)
    return filling(
        out,
        multiply,
        A=normal(tokens, hidden),
        B=normal(count, width, hidden),
        C=out,
        topk_weights=scales(tokens, top),
        topk_ids=integers(chosen),
        sorted_token_ids=order,
        expert_ids=integers(owners),
        num_tokens_post_padded=integers([len(order)]),
        mul_routed_weight=False,
        top_k=top,
        config=config,
        compute_type=tl.bfloat16,
        per_channel_quant=False,
        b_use_tma=use_tma,
        **dict.fromkeys(("bias", "A_scale", "B_scale", "B_zp")),
        **dict.fromkeys(
            ("use_fp8_w8a8", "use_int8_w8a8", "use_int8_w8a16", "use_int4_w4a16"), False
        ),
    )


def lightning_prefill() -> Call:
    """SGLang: a quarter of MiniMax-M1's heads of linear attention, by chunks, in float32."""
    attend = load(f"{SGLANG}.attention.linear.lightning_attn").lightning_attention
    tokens, heads = 8192, 16
    q, k, v = (F.silu(normal(1, heads, tokens, HEAD, dtype=torch.float32)) for _ in range(3))
    slopes = torch.logspace(-0.5, -8, heads, base=2, device=DEVICE)
    return lambda: attend(q, k, v, slopes)[0]


def absorbed_decode() -> Call:
    """LightLLM: an eighth of DeepSeek-V3's heads, with 64 requests of 1,024 to 8,191 tokens."""
    module = load("lightllm.models.deepseek2.triton_kernel.gqa_flash_decoding")
    requests, heads, latent, rope = 64, 16, 512, 64
    lengths = torch.randint(1024, 8192, (requests,)).tolist()
    q, q_rope = normal(requests, heads, latent), normal(requests, heads, rope)
    cache = normal(sum(lengths), 1, latent + rope).split(latent, -1)
    state = SimpleNamespace(
        batch_size=requests,
        max_len_in_batch=max(lengths),
        total_token_num=sum(lengths),
        b_req_idx=integers(torch.arange(requests)),
        b_seq_len=integers(lengths),
        req_manager=SimpleNamespace(req_to_token_indexs=scattered(lengths)),
    )
    attend, out = module.gqa_token_decode_attention_flash_decoding, torch.zeros_like(q)
    sizes = heads, latent, rope, HEAD
    return filling(out, attend, q, q_rope, *cache, state, *sizes, 192**-0.5, out=out)


def causal_backward() -> Call:
    """fla: the gradients of Llama 3 8B's attention, for a sequence of 4,096 tokens."""
    from fla.ops.attn.parallel import parallel_attn_bwd, parallel_attn_fwd

    q, k, v, upstream = (normal(1, 4096, heads, HEAD) for heads in (32, 8, 8, 32))
    options = {"g_cumsum": None, "sink_bias": None, "scale": HEAD**-0.5}
    out, sums = parallel_attn_fwd(q, k, v, **options)
    return lambda: parallel_attn_bwd(q, k, v, out, lse=sums, do=upstream, **options)[:3]


SUITES: dict[str, dict[str, Callable[[], Call]]] = {
    "unseen_dots": {
        build.__name__: build
        for build in (
            varlen_prefill,
            sink_decode,
            sparse_indexer,
            awq_gate_up,
            fused_lora_down,
            block_fp8_gate_up,
            bf16_experts,
            lightning_prefill,
            absorbed_decode,
            causal_backward,
        )
    }
}

# All of them sum floats in an order that a schedule may change.
APPROXIMATE = set(SUITES["unseen_dots"])
