"""A fifth ten `dot` kernels, which a model wrote in the styles of language models' libraries.

It had not read the compiler, and fixed the kernels, sizes and launch options before it compiled
any. Run with `gpu.py --cases fifth_llm_cases`.
"""

import itertools

import torch
import triton

import fifth_llm_kernels as kernels
from fourth_llm_cases import DEVICE, FP8, FP16, FP32, ints, rand, randn, zeros


def words(*shape):
    return torch.randint(-(2**31), 2**31, shape, device=DEVICE).int()


def offsets(lengths):
    return ints([0, *itertools.accumulate(lengths)])


def shuffled_pages(lengths, page):
    """A table with a spare column, which holds page 0 as all unused entries do, and the count."""
    counts = [triton.cdiv(length, page) for length in lengths]
    table = zeros(len(lengths), max(counts) + 1, dtype=torch.int32)
    for row, pages in zip(table, torch.randperm(sum(counts)).split(counts), strict=True):
        row[: len(pages)] = pages.to(DEVICE)
    return table, sum(counts)


def mixed_batch(new=(1100, 600, *[1] * 24), cached=(900, 0, *range(400, 2800, 100)), kv_heads=8):
    d, group, page, tokens = 128, 4, 16, 4
    lengths = [a + b for a, b in zip(new, cached, strict=True)]
    table, pages = shuffled_pages(lengths, page)
    k, v = randn(pages, page, kv_heads, d), randn(pages, page, kv_heads, d)
    q, out = randn(sum(new), kv_heads * group, d), zeros(sum(new), kv_heads * group, d)
    seq_lens, starts = ints(lengths), offsets(new)

    def call():
        kernels.mixed_batch_attention[(sum(new) // tokens + len(new), kv_heads)](
            out, q, k, v, table, seq_lens, starts, d**-0.5, len(new),
            table.stride(0), *q.stride()[:2], *k.stride()[:3],
            GROUP=group, PAGE=page, HEAD=d, BLOCK_Q=tokens, BLOCK_M=tokens * group, TILE=32,
        )  # fmt: skip
        return out

    return call


def alibi_training(batch=2, length=3000, heads=32):
    d = 128
    q, k, v = (randn(batch, length, heads, d) for _ in range(3))
    out, lse = torch.zeros_like(q), zeros(batch, heads, length, dtype=FP32)
    slopes = 2 ** (-8 * torch.arange(1, heads + 1, device=DEVICE) / heads)

    def call():
        kernels.alibi_forward[(triton.cdiv(length, 128), batch * heads)](
            q, k, v, out, lse, slopes, d**-0.5, length, heads, *q.stride()[:3],
            HEAD=d, BLOCK_M=128, BLOCK_N=64, num_warps=8, num_stages=3,
        )  # fmt: skip
        return out, lse

    return call


def selected_latent_decode(tokens=64, heads=16, topk=2048, pool=400_000):
    latent, rope, splits = 512, 64, 4
    q, cache = randn(tokens, heads, latent + rope), randn(pool, latent + rope)
    chosen = torch.randperm(pool, device=DEVICE)[: tokens * topk].view(tokens, topk).int()
    chosen[::5, topk * 5 // 8 :] = -1
    partial = zeros(tokens, heads, splits, latent, dtype=FP32)
    lse = zeros(tokens, heads, splits, dtype=FP32)

    def call():
        kernels.selected_latent_attention[(tokens, triton.cdiv(heads, 16), splits)](
            q, cache, chosen, partial, lse, 192**-0.5, heads, topk,
            *q.stride()[:2], cache.stride(0),
            LATENT=latent, ROPE=rope, SPLITS=splits, BLOCK_H=16, BLOCK_N=32,
            num_warps=4, num_stages=2,
        )  # fmt: skip
        return partial, lse

    return call


def fp8_cache_decode(lengths=tuple(range(517, 6000, 115)), kv_heads=8):
    d, group, page, splits = 128, 8, 16, 8
    batch, heads = len(lengths), kv_heads * group
    table, pages = shuffled_pages(lengths, page)
    k, v = (randn(pages, page, kv_heads, d, dtype=FP8, scale=16) for _ in range(2))
    k_scale, v_scale = (rand(1) + 1) / 24, (rand(1) + 1) / 24
    q, seq_lens = randn(batch, heads, d), ints(lengths)
    partial = zeros(batch, heads, splits, d, dtype=FP32)
    lse = torch.full((batch, heads, splits), -1e30, device=DEVICE)

    def call():
        kernels.fp8_cache_attention[(batch, kv_heads, splits)](
            q, k, v, k_scale, v_scale, table, seq_lens, partial, lse, d**-0.5, heads,
            table.stride(0), *k.stride()[:3],
            GROUP=group, PAGE=page, HEAD=d, SPLITS=splits, BLOCK_H=16, BLOCK_N=64,
            num_warps=4, num_stages=2,
        )  # fmt: skip
        return partial, lse

    return call


def packed_query_gradient(lengths=(2911, 704, 1630, 215, 2732), kv_heads=8):
    d, group, n = 128, 4, sum(lengths)
    heads = kv_heads * group
    q, do, dq = randn(n, heads, d), randn(n, heads, d), zeros(n, heads, d)
    k, v, starts = randn(n, kv_heads, d), randn(n, kv_heads, d), offsets(lengths)
    # About what the forward pass would have saved.
    seen = torch.cat([torch.arange(1, length + 1, device=DEVICE) for length in lengths])
    lse, delta = seen.log()[:, None] + rand(n, heads), randn(n, heads, dtype=FP32)

    def call():
        kernels.packed_dq[(triton.cdiv(max(lengths), 128), heads, len(lengths))](
            q, k, v, do, dq, lse, delta, starts, d**-0.5, heads, q.stride(0), k.stride(0),
            GROUP=group, HEAD=d, BLOCK_M=128, BLOCK_N=64, num_warps=8, num_stages=3,
        )  # fmt: skip
        return dq

    return call


def gptq_projection(m=128, n=14336, k=4096):
    group = 128
    x, out = randn(m, k, dtype=FP16), zeros(m, n, dtype=FP16)
    packed, points = words(k // 8, n), words(k // group, n // 8)
    scales = (0.002 + 0.004 * rand(k // group, n)).to(FP16)

    def call():
        kernels.gptq_linear[(triton.cdiv(m, 64) * (n // 128),)](
            x, packed, scales, points, out, m, n, k,
            x.stride(0), packed.stride(0), scales.stride(0), points.stride(0),
            GROUP=group, BLOCK_M=64, BLOCK_N=128, BLOCK_K=32, num_warps=4, num_stages=4,
        )  # fmt: skip
        return out

    return call


def rowwise_fp8(m=3000, n=10240, k=8192):
    a, b, bias, out = randn(m, k, dtype=FP8), randn(n, k, dtype=FP8), randn(n), zeros(m, n)
    a_scale, b_scale = 0.5 + rand(m), (0.5 + rand(n)) * k**-0.5

    def call():
        kernels.rowwise_fp8_linear[(triton.cdiv(m, 128) * triton.cdiv(n, 256),)](
            a, b, a_scale, b_scale, bias, out, m, n, k, a.stride(0), b.stride(0), out.stride(0),
            BLOCK_M=128, BLOCK_N=256, BLOCK_K=128, GROUP_M=8, num_warps=8, num_stages=3,
        )  # fmt: skip
        return out

    return call


def small_experts_down(tokens=2048, experts=128, top=8, n=2048, k=768):
    rows, count = 64, tokens * top
    gates, picks = (rand(tokens, experts) + 0.05 * rand(experts)).topk(top)
    picks = picks.flatten().cpu()
    ids, owners = [], []
    for expert in range(experts):
        mine = (picks == expert).nonzero().flatten().tolist()
        ids += mine + [count] * (-len(mine) % rows)
        owners += [expert] * triton.cdiv(len(mine), rows)
    blocks = triton.cdiv(count + experts * (rows - 1), rows)
    padded = ints([len(ids)])
    ids = ints(ids + [count] * (blocks * rows - len(ids)))
    owners = ints(owners + [0] * (blocks - len(owners)))
    x, w, out = randn(count, k), randn(experts, n, k, scale=k**-0.5), zeros(count, n)

    def call():
        kernels.routed_down[(blocks * triton.cdiv(n, 128),)](
            x, w, out, gates, ids, owners, padded, n, k, len(ids), count,
            x.stride(0), *w.stride()[:2], out.stride(0),
            BLOCK_M=rows, BLOCK_N=128, BLOCK_K=64, GROUP_M=8, num_warps=4, num_stages=3,
        )  # fmt: skip
        return out

    return call


def expert_weight_gradient(counts=(2210, 1377, 3105, 640, 1893, 2566, 0, 4593), n=2816, k=2048):
    dy, x = randn(sum(counts), n, scale=0.02), randn(sum(counts), k)
    dw, starts = zeros(len(counts), n, k), offsets(counts)

    def call():
        kernels.grouped_weight_gradient[(triton.cdiv(n, 128) * triton.cdiv(k, 128), len(counts))](
            dy, x, dw, starts, n, k, dy.stride(0), x.stride(0),
            BLOCK_M=64, BLOCK_N=128, BLOCK_K=128, num_warps=4, num_stages=3,
        )  # fmt: skip
        return dw

    return call


def gated_linear_output(batch=2, length=4096, heads=32):
    d, chunk = 128, 64
    chunks = triton.cdiv(length, chunk)
    q, k, v = (randn(batch, length, heads, d) for _ in range(3))
    states, out = randn(batch, chunks, heads, d, d), torch.zeros_like(v)
    gates = (-0.1 * rand(batch, chunks, chunk, heads)).cumsum(2).flatten(1, 2)
    gates = gates[:, :length].contiguous()

    def call():
        kernels.gated_chunk_output[(d // 64, chunks, batch * heads)](
            q, k, v, states, gates, out, d**-0.5, length,
            H=heads, K=d, V=d, BT=chunk, BK=64, BV=64, num_warps=4, num_stages=3,
        )  # fmt: skip
        return out

    return call


SUITES = {
    "fifth_dots": {
        build.__name__: build
        for build in (
            mixed_batch,
            alibi_training,
            selected_latent_decode,
            fp8_cache_decode,
            packed_query_gradient,
            gptq_projection,
            rowwise_fp8,
            small_experts_down,
            expert_weight_gradient,
            gated_linear_output,
        )
    }
}
# These reduce floats, or add two products. The others must give stock's bits.
APPROXIMATE = {"mixed_batch", "alibi_training", "selected_latent_decode", "fp8_cache_decode"}
