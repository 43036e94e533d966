"""A sixth ten `dot` kernels, which a model wrote in the styles of language models' libraries.

It had not read the compiler, and fixed the kernels, sizes and launch options before it compiled
any. Run with `gpu.py --cases sixth_llm_cases`.
"""

import torch
from triton import cdiv

import sixth_llm_kernels as kernels
from fourth_llm_cases import DEVICE, FP8, FP16, FP32, ints, rand, randn, starts, zeros


def uniform(low, high, *shape, dtype=torch.int32):
    return torch.randint(low, high, shape, device=DEVICE, dtype=dtype)


def packed_prefill(lengths=(2891, 640, 1777, 213, 1536, 1135), heads=32, kv_heads=8):
    d, n, bounds = 128, sum(lengths), ints(starts(lengths))
    q, k, v = randn(n, heads, d), randn(n, kv_heads, d), randn(n, kv_heads, d)
    out, lse = zeros(n, heads, d), zeros(n, heads, dtype=FP32)

    def call():
        kernels.packed_prefill[cdiv(max(lengths), 128), heads, len(lengths)](
            q, k, v, out, lse, bounds, d**-0.5, heads, kv_heads, d, BM=128, BN=64,
            num_warps=8, num_stages=3,
        )  # fmt: skip
        return out, lse

    return call


def paged_window_sinks(
    new=(1024, 700, 1311, 1061), cached=(3072, 0, 1490, 6001), kv_heads=8, window=2048
):
    d, group, page, bounds = 64, 8, 16, ints(starts(new))
    totals = [a + b for a, b in zip(new, cached, strict=True)]
    lengths, width = ints(totals), cdiv(max(totals), page)
    table = torch.randperm(len(new) * width, device=DEVICE).int().view(-1, width)
    k, v = (randn(table.numel(), page, kv_heads, d) for _ in range(2))
    q, out = randn(sum(new), kv_heads * group, d), zeros(sum(new), kv_heads * group, d)
    sinks = randn(kv_heads * group, dtype=FP32)

    def call():
        kernels.paged_window[cdiv(max(new) * group, 128), kv_heads, len(new)](
            q, k, v, out, sinks, table, bounds, lengths, d**-0.5, width, kv_heads, group, d, page,
            window, BM=128, BN=64, num_warps=4, num_stages=3,
        )  # fmt: skip
        return out

    return call


def token_indexed_decode(batch=48, longest=4096, kv_heads=8):
    d, group, splits = 128, 8, 8
    lengths = [longest - i * 1237 % (longest * 7 // 8) for i in range(batch)]
    pool, heads, bounds = sum(lengths) + 1024, kv_heads * group, ints(starts(lengths))
    k, v, q = randn(pool, kv_heads, d), randn(pool, kv_heads, d), randn(batch, heads, d)
    slots, out = torch.randperm(pool, device=DEVICE)[: sum(lengths)], zeros(batch, heads, d)
    parts, lse = zeros(batch, heads, splits, d, dtype=FP32), zeros(batch, heads, splits, dtype=FP32)

    def call():
        kernels.token_decode[batch, kv_heads, splits](
            q, k, v, parts, lse, slots, bounds, d**-0.5, kv_heads, group, d, splits, BH=16, BN=64,
            num_warps=4, num_stages=2,
        )  # fmt: skip
        kernels.merge_splits[(batch * heads,)](parts, lse, out, d, splits, num_warps=4)
        return out

    return call


def fused_backward(batch=2, heads=16, tokens=2048):
    d, count = 128, batch * heads
    q, k, v, do = (randn(count, tokens, d) for _ in range(4))
    dq, dk, dv = (zeros(count, tokens, d) for _ in range(3))
    lse, delta = zeros(count, tokens, dtype=FP32), zeros(count, tokens, dtype=FP32)
    future = torch.full((tokens, tokens), -torch.inf, device=DEVICE).triu(1)
    # The forward pass goes head by head to keep its scores small.
    for i in range(count):
        scores = q[i].float() @ k[i].float().T * d**-0.5 + future
        lse[i], delta[i] = scores.logsumexp(1), (scores.softmax(1) @ v[i].float() * do[i]).sum(1)

    def call():
        kernels.fused_backward[tokens // 128, count](
            q, k, v, do, lse, delta, dq, dk, dv, d**-0.5, tokens, d, OWN=128, STEP=32,
            num_warps=8, num_stages=3,
        )  # fmt: skip
        return dq, dk, dv

    return call


def linear_gelu(m=8748, n=4304, k=1152):
    x, w = randn(m, k, dtype=FP16), randn(k, n, dtype=FP16, scale=k**-0.5)
    bias, pre, out = randn(n, dtype=FP16), zeros(m, n, dtype=FP16), zeros(m, n, dtype=FP16)

    def call():
        kernels.linear_gelu[(cdiv(m, 128) * cdiv(n, 128),)](
            x, w, bias, pre, out, m, n, k, BM=128, BN=128, BK=64, num_warps=8, num_stages=3
        )
        return pre, out

    return call


def asymmetric_w8a8(m=3000, n=4096, k=14336):
    x, w = uniform(-128, 128, m, k, dtype=torch.int8), uniform(-127, 128, n, k, dtype=torch.int8)
    x_scale, w_scale = (rand(m) + 0.5) / 64, (rand(n) + 0.5) / 8192
    x_zero, w_sum, out = uniform(-16, 16, m), w.sum(1, dtype=torch.int32), zeros(m, n)

    def call():
        kernels.asymmetric_w8a8[(cdiv(m, 128) * cdiv(n, 256),)](
            x, w, x_scale, x_zero, w_scale, w_sum, out, m, n, k, BM=128, BN=256, BK=128,
            num_warps=8, num_stages=3,
        )  # fmt: skip
        return out

    return call


def blockwise_fp8(m=4000, n=4608, k=7168):
    x, w, out = randn(m, k, dtype=FP8, scale=64), randn(n, k, dtype=FP8, scale=64), zeros(m, n)
    x_scale, w_scale = (rand(m, k // 128) + 0.5) / 64, (rand(n // 128, k // 128) + 0.5) / 4096

    def call():
        kernels.blockwise_fp8[(cdiv(m, 64) * (n // 128),)](
            x, w, x_scale, w_scale, out, m, n, k, BM=64, BN=128, BLOCK=128,
            num_warps=4, num_stages=4,
        )  # fmt: skip
        return out

    return call


def awq_split_k(m=48, n=8192, k=28672):
    group, splits = 128, 8
    w, zero = (uniform(-(2**31), 2**31 - 1, rows, n // 8) for rows in (k, k // group))
    x, scales = randn(m, k, dtype=FP16), ((rand(k // group, n) + 0.5) / 512).half()
    parts, out = zeros(splits, m, n, dtype=FP32), zeros(m, n, dtype=FP16)

    def call():
        kernels.awq_split_k[n // 128, cdiv(m, 64), splits](
            x, w, zero, scales, parts, m, n, k, group, splits, BM=64, BN=128, BK=64,
            num_warps=4, num_stages=3,
        )  # fmt: skip
        kernels.add_splits[(cdiv(m * n, 1024),)](parts, out, m * n, splits, BLOCK=1024)
        return out

    return call


def experts_swiglu(tokens=4096, experts=64, top=6, n=1408, k=2048):
    x, w, pairs, tile = randn(tokens, k), zeros(experts, 2 * n, k), tokens * top, 128
    w.normal_(std=k**-0.5)
    # Some experts are more popular than others.
    choice = (rand(tokens, experts) + 0.1 * rand(experts)).topk(top).indices.flatten()
    counts = choice.bincount(minlength=experts)
    padded = (counts + tile - 1) // tile * tile
    ends, (expert, pair) = padded.cumsum(0), choice.sort(stable=True)
    capacity, padding = cdiv(pairs + experts * (tile - 1), tile) * tile, padded - counts
    order = torch.full((capacity,), pairs, device=DEVICE, dtype=torch.int32)
    order[torch.arange(pairs, device=DEVICE) + (padding.cumsum(0) - padding)[expert]] = pair.int()
    owner = torch.searchsorted(ends, torch.arange(0, capacity, tile, device=DEVICE), right=True)
    owner, used, out = owner.int(), ends[-1:].int(), zeros(pairs, n)

    def call():
        kernels.experts_swiglu[(capacity // tile * (n // 128),)](
            x, w, out, order, owner, used, capacity, pairs, n, k, top, BM=tile, BN=128, BK=64,
            num_warps=8, num_stages=4,
        )  # fmt: skip
        return out

    return call


def lora_input_gradient(m=4090, n=4096, k=6144, rank=32):
    dy, w, dx = randn(m, k), randn(k, n, scale=k**-0.5), zeros(m, n)
    dh, a = randn(m, rank), randn(rank, n, scale=0.05)

    def call():
        kernels.lora_input_gradient[(cdiv(m, 128) * (n // 256),)](
            dy, w, dh, a, dx, 2.0, m, n, k, rank, BM=128, BN=256, BK=64, num_warps=8, num_stages=3
        )
        return dx

    return call


SUITES = {
    "sixth_dots": {
        build.__name__: build
        for build in (
            packed_prefill,
            paged_window_sinks,
            token_indexed_decode,
            fused_backward,
            linear_gelu,
            asymmetric_w8a8,
            blockwise_fp8,
            awq_split_k,
            experts_swiglu,
            lora_input_gradient,
        )
    }
}
# These reduce floats, or add two products. The others must give stock's bits.
APPROXIMATE = {
    "packed_prefill",
    "paged_window_sinks",
    "token_indexed_decode",
    "lora_input_gradient",
}
