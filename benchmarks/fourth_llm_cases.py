"""A fourth ten `dot` kernels, which a model wrote in the styles of language models' libraries.

It had not read the compiler, and fixed the kernels, sizes and launch options before it compiled
any. Run with `gpu.py --cases fourth_llm_cases`.
"""

import itertools

import torch
import triton

import fourth_llm_kernels as kernels

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
BF16, FP16, FP32, FP8 = torch.bfloat16, torch.float16, torch.float32, torch.float8_e4m3fn


def randn(*shape, dtype=BF16, scale=1.0):
    return (torch.randn(shape, device=DEVICE) * scale).to(dtype)


def rand(*shape):
    return torch.rand(shape, device=DEVICE)


def zeros(*shape, dtype=BF16):
    return torch.zeros(shape, device=DEVICE, dtype=dtype)


def ints(values):
    return torch.tensor(list(values), device=DEVICE, dtype=torch.int32)


def starts(lengths):
    return [0, *itertools.accumulate(lengths)]


def prefix_extend(new=(1024, 731, 1210, 388), cached=(2048, 517, 0, 3301), heads=28, kv_heads=4):
    d, n, pool = 128, sum(new), 2 * sum(cached)
    q, k, v = randn(n, heads, d), randn(n, kv_heads, d), randn(n, kv_heads, d)
    k_pool, v_pool, out = randn(pool, kv_heads, d), randn(pool, kv_heads, d), zeros(n, heads, d)
    indices = torch.randperm(pool, device=DEVICE)[: sum(cached)]
    qo, kv = ints(starts(new)), ints(starts(cached))

    def call():
        kernels.extend[(len(new), heads, triton.cdiv(max(new), 128))](
            q,
            k,
            v,
            out,
            k_pool,
            v_pool,
            qo,
            kv,
            indices,
            d**-0.5,
            heads // kv_heads,
            *q.stride()[:2],
            *k.stride()[:2],
            *k_pool.stride()[:2],
            HEAD=d,
            BLOCK_D=d,
            BLOCK_M=128,
            BLOCK_N=64,
            num_warps=8,
            num_stages=1,
        )
        return out

    return call


def compressed_decode(batch=64, longest=4096):
    heads, page, splits, scale = 16, 64, 4, 192**-0.5
    lengths = [longest - (i * 977) % (longest * 3 // 4) for i in range(batch)]
    pages = triton.cdiv(longest, page)
    q, cache = randn(batch, heads, 576), randn(batch * pages * page, 576)
    table, lens = torch.randperm(batch * pages, device=DEVICE).int().view(batch, -1), ints(lengths)
    partial = zeros(batch, heads, splits, 512, dtype=FP32)
    lse = zeros(batch, heads, splits, dtype=FP32)

    def call():
        kernels.latent_decode[(batch, 1, splits)](
            q,
            cache,
            table,
            lens,
            partial,
            lse,
            scale,
            *q.stride()[:2],
            cache.stride(0),
            table.stride(0),
            heads,
            RANK=512,
            ROPE=64,
            PAGE=page,
            SPLITS=splits,
            BLOCK_H=16,
            BLOCK_N=32,
            num_warps=4,
            num_stages=2,
        )
        return partial, lse

    return call


def attention_dkdv(batch=4, tokens=2048, heads=32):
    d = 64
    q, k, v, do = (randn(batch, tokens, heads, d) for _ in range(4))
    dk, dv = torch.zeros_like(k), torch.zeros_like(v)
    lse, delta = (zeros(batch, heads, tokens, dtype=FP32) for _ in range(2))
    hidden = torch.ones(tokens, tokens, dtype=torch.bool, device=DEVICE).triu(1)
    for b, h in itertools.product(range(batch), range(heads)):
        s = (q[b, :, h].float() @ k[b, :, h].float().T * d**-0.5).masked_fill(hidden, -torch.inf)
        lse[b, h] = s.logsumexp(-1)
        delta[b, h] = (s.softmax(-1) @ v[b, :, h].float() * do[b, :, h]).sum(-1)

    def call():
        kernels.attn_bwd_dkdv[(triton.cdiv(tokens, 64), batch * heads)](
            q,
            k,
            v,
            do,
            dk,
            dv,
            lse,
            delta,
            d**-0.5,
            *q.stride()[:3],
            heads,
            tokens,
            D=d,
            BLOCK_M=64,
            BLOCK_N=64,
            num_warps=4,
            num_stages=3,
        )
        return dk, dv

    return call


def lora_shrink(lengths=(1500, 812, 2048, 333, 1024, 977, 640, 858), hidden=4096):
    ranks, stack, widest = [32, 16, 32, 64], 3, 192
    which = [i % 4 for i in range(len(lengths))]
    x, w = randn(sum(lengths), hidden), randn(4, widest, hidden, scale=0.02)
    out, tables = zeros(len(x), widest), (ints(starts(lengths)), ints(which), ints(ranks))

    def call():
        kernels.lora_shrink[(triton.cdiv(max(lengths), 16) * widest // 16, len(lengths))](
            x,
            w,
            out,
            *tables,
            hidden,
            stack,
            x.stride(0),
            *w.stride()[:2],
            out.stride(0),
            MAX_N=widest,
            BLOCK_S=16,
            BLOCK_N=16,
            BLOCK_K=256,
        )
        return out

    return call


def w4a16_matmul(m=48, n=28672, k=4096):
    def packed(*shape):
        return torch.randint(-(2**31), 2**31, shape, device=DEVICE).int()

    a, b, z = randn(m, k, dtype=FP16), packed(k // 8, n), packed(k // 128, n // 8)
    scales, c = (0.002 + 0.004 * rand(k // 128, n)).half(), zeros(m, n, dtype=FP16)

    def call():
        kernels.w4a16[(triton.cdiv(m, 32) * (n // 64),)](
            a,
            b,
            c,
            scales,
            z,
            m,
            n,
            k,
            *(t.stride(0) for t in (a, b, c, scales, z)),
            128,
            BLOCK_M=32,
            BLOCK_N=64,
            BLOCK_K=64,
            num_warps=4,
            num_stages=3,
        )
        return c

    return call


def w8a8_matmul(m=3000, n=7680, k=5120):
    a = torch.randint(-127, 128, (m, k), device=DEVICE, dtype=torch.int8)
    b = torch.randint(-127, 128, (n, k), device=DEVICE, dtype=torch.int8).T
    sa, sb, bias, c = 0.01 + 0.01 * rand(m), 0.001 * rand(n), randn(n), zeros(m, n)

    def call():
        kernels.w8a8[(triton.cdiv(m, 128) * triton.cdiv(n, 128),)](
            a,
            b,
            c,
            sa,
            sb,
            bias,
            m,
            n,
            k,
            *a.stride(),
            *b.stride(),
            *c.stride(),
            BLOCK_M=128,
            BLOCK_N=128,
            BLOCK_K=128,
            GROUP_M=8,
            num_warps=8,
            num_stages=3,
        )
        return c

    return call


def ssm_chunk_state(batch=4, chunks=16, heads=128, groups=8):
    size, p, n = 256, 64, 128
    x, b = randn(batch, chunks * size, heads, p), randn(batch, chunks * size, groups, n)
    dt = 0.05 * rand(batch, heads, chunks, size)
    da, states = (-dt).cumsum(-1), zeros(batch, chunks, heads, p, n, dtype=FP32)

    def call():
        kernels.chunk_state[(1, batch * chunks, heads)](
            x,
            b,
            states,
            dt,
            da,
            p,
            n,
            size,
            chunks * size,
            chunks,
            heads,
            heads // groups,
            *x.stride()[:3],
            *b.stride()[:3],
            BLOCK_M=64,
            BLOCK_N=128,
            BLOCK_K=32,
            num_warps=4,
            num_stages=4,
        )
        return states

    return call


def linear_attention(batch=4, chunks=64, heads=32):
    d, size = 128, 64
    q, k, v = (randn(batch, chunks, size, heads, d) for _ in range(3))
    h, g = randn(batch, chunks, heads, d, d), (-0.1 * rand(batch, chunks, size, heads)).cumsum(2)
    o = torch.zeros_like(v)

    def call():
        kernels.linear_attn_out[(d // 64, chunks, batch * heads)](
            q,
            k,
            v,
            h,
            g,
            o,
            d**-0.5,
            chunks * size,
            H=heads,
            K=d,
            V=d,
            BT=size,
            BK=64,
            BV=64,
            num_warps=4,
            num_stages=3,
        )
        return o

    return call


def linear_logsumexp(tokens=4096, vocab=32000, hidden=2048):
    per_split = 1024
    splits = triton.cdiv(vocab, per_split)
    x, w = randn(tokens, hidden), randn(vocab, hidden, scale=0.04)
    labels = torch.randint(vocab, (tokens,), device=DEVICE)
    lse, picked = (zeros(splits, tokens, dtype=FP32) for _ in range(2))

    def call():
        kernels.linear_lse[(triton.cdiv(tokens, 128), splits)](
            x,
            w,
            labels,
            lse,
            picked,
            tokens,
            vocab,
            hidden,
            per_split,
            x.stride(0),
            w.stride(0),
            BLOCK_M=128,
            BLOCK_N=128,
            BLOCK_K=64,
            num_warps=8,
            num_stages=3,
        )
        return lse, picked

    return call


def grouped_fp8(experts=16, busiest=900, n=3072, k=4096):
    counts = [(e * 389 + 211) % busiest for e in range(experts)]
    m = sum(counts)
    a, b = randn(m, k, dtype=FP8), torch.stack([randn(n, k, dtype=FP8) for _ in counts])
    sa, sb = 0.5 + rand(m, k // 128), 0.01 + 0.01 * rand(experts, n // 128, k // 128)
    segments, tiles = ints(starts(counts)), ints(starts(triton.cdiv(x, 64) for x in counts))
    c = zeros(m, n)

    def call():
        kernels.grouped_fp8[(n // 128, triton.cdiv(m, 64) + experts)](
            a,
            b,
            c,
            sa,
            sb,
            segments,
            tiles,
            experts,
            n,
            k,
            a.stride(0),
            *b.stride()[:2],
            sa.stride(0),
            *sb.stride()[:2],
            GROUP_N=128,
            GROUP_K=128,
            BLOCK_M=64,
            BLOCK_N=128,
            BLOCK_K=128,
            num_warps=4,
            num_stages=3,
        )
        return c

    return call


SUITES = {
    "fourth_dots": {
        build.__name__: build
        for build in (
            prefix_extend,
            compressed_decode,
            attention_dkdv,
            lora_shrink,
            w4a16_matmul,
            w8a8_matmul,
            ssm_chunk_state,
            linear_attention,
            linear_logsumexp,
            grouped_fp8,
        )
    }
}
# These reduce floats, or add two products. The others must give stock's bits.
APPROXIMATE = {
    "prefix_extend",
    "compressed_decode",
    "attention_dkdv",
    "linear_attention",
    "linear_logsumexp",
}
