"""Cases for `cpu.py --cases inference_cases`: what serving a language model runs.

Where PyTorch has several ways to do a job, the one that is fastest on this machine is the peer.
"""

import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from triton import cdiv, next_power_of_2

import inference_kernels as kernels
from cpu_cases import Case, Dim

aten = torch.ops.aten
BF16 = torch.bfloat16


def _fastest(inputs: tuple, *peers: Callable) -> Callable:
    def cost(peer: Callable) -> float:
        best = float("inf")
        for _ in range(4):
            start = time.process_time()
            peer(*inputs)
            best = min(best, time.process_time() - start)
            if best > 0.5:
                break
        return best

    return min(peers, key=cost)


def _never_compiled(peer: Callable) -> Callable:
    """torch.compile strips `disable` from the function that it gets, but not from one inside."""
    inner = torch.compiler.disable(peer)
    return lambda *inputs: inner(*inputs)


def _multiple(size: int, of: int) -> int:
    return cdiv(size, of) * of


def _gemv(dim: Dim, dtype: torch.dtype) -> Case:
    n, k = dim(4096), dim(4096)
    w, x, out = (torch.randn(s, dtype=dtype) for s in ((n, k), (k,), (n,)))

    def linear(w, x):
        return F.linear(x, w)

    return Case(
        lambda: kernels.gemv[(cdiv(n, 32),)](w, x, out, n, k, w.stride(0), 32, 256),
        out,
        _fastest((w, x), linear, torch.mv),
        (w, x),
    )


def gemv_f32(dim: Dim) -> Case:
    return _gemv(dim, torch.float32)


def gemv_bf16(dim: Dim) -> Case:
    return _gemv(dim, BF16)


def _linear(m: int, n: int, k: int, dtype: torch.dtype, bm: int, bn: int, bk: int) -> Case:
    x, w, bias, out = (torch.randn(s, dtype=dtype) for s in ((m, k), (n, k), (n,), (m, n)))
    grid = (cdiv(m, bm) * cdiv(n, bn),)

    def widened(x, w, bias):  # for processors without bf16 products
        return F.linear(x.float(), w.float(), bias.float()).to(dtype)

    def swapped(x, w, bias):
        return torch.addmm(bias[:, None], w, x.t()).t().contiguous()

    peers = (F.linear, swapped) if dtype == torch.float32 else (F.linear, swapped, widened)
    return Case(
        lambda: kernels.linear[grid](
            x, w, bias, out, m, n, k, *x.stride(), *w.stride(), bm, bn, bk
        ),
        out,
        _fastest((x, w, bias), *peers),
        (x, w, bias),
        flops=2 * m * n * k,
        exact=F.linear,
    )


def decode_f32_b1(dim: Dim) -> Case:
    return _linear(1, dim(4096), dim(4096), torch.float32, 16, 64, 64)


def decode_f32_b8(dim: Dim) -> Case:
    return _linear(8, dim(4096), dim(4096), torch.float32, 16, 64, 64)


def decode_bf16_b1(dim: Dim) -> Case:
    return _linear(1, dim(4096), dim(4096), BF16, 16, 64, 128)


def decode_bf16_b8(dim: Dim) -> Case:
    return _linear(8, dim(4096), dim(4096), BF16, 16, 64, 128)


def linear_32x32(dim: Dim) -> Case:
    return _linear(dim(512), dim(1024), dim(2048), torch.float32, 32, 32, 32)


def _w8a8(m: int, n: int, k: int, bm: int, bn: int, bk: int) -> Case:
    x = torch.randint(-127, 128, (m, k), dtype=torch.int8)
    w = torch.randint(
        -63, 64, (n, k), dtype=torch.int8
    )  # 7 bits: oneDNN's sums saturate without VNNI
    x_scale, w_scale, out = torch.rand(m) + 0.5, torch.rand(n) + 0.5, torch.empty(m, n)
    packed, no_zeros = (
        torch.ops.onednn.qlinear_prepack(w, [m, k]),
        torch.zeros(n, dtype=torch.int64),
    )
    inputs = (x, w, x_scale, w_scale)

    def int_mm(x, w, x_scale, w_scale):
        return torch._int_mm(x, w.t()) * x_scale[:, None] * w_scale

    def widened(x, w, x_scale, w_scale):
        return F.linear(x.to(w_scale.dtype), w.to(w_scale.dtype)) * x_scale[:, None] * w_scale

    @_never_compiled
    def qlinear(x, w, x_scale, w_scale):
        return torch.ops.onednn.qlinear_pointwise(
            x.view(torch.uint8) ^ 128,
            1.0,
            128,
            packed,
            w_scale,
            no_zeros,
            None,
            1.0,
            0,
            torch.float32,
            "none",
            [],
            "",
        ).mul_(x_scale[:, None])

    grid = (cdiv(m, bm) * cdiv(n, bn),)
    return Case(
        lambda: kernels.scaled_int8[grid](*inputs, out, m, n, k, bm, bn, bk),
        out,
        _fastest(inputs, int_mm, widened, qlinear),
        inputs,
        flops=2 * m * n * k,
        exact=widened,
    )


def w8a8_b128(dim: Dim) -> Case:
    return _w8a8(dim(128), dim(2048), dim(2048), 64, 128, 128)


def _words(codes: torch.Tensor, order: tuple[int, ...] = tuple(range(8))) -> torch.Tensor:
    """Packs eight neighbours of the last axis; `order` is the nibble of each."""
    eights = codes.unflatten(-1, (-1, 8))
    return sum(eights[..., i] << 4 * nibble for i, nibble in enumerate(order)).contiguous()


def _int4(kernel, m: int, n: int, k: int, bm: int, bn: int, bk: int) -> Case:
    group = 128
    n, k = _multiple(n, 128), _multiple(k, group)
    codes, zeros = (torch.randint(16, (rows, n), dtype=torch.int32) for rows in (k, k // group))
    x, out = torch.randn(m, k, dtype=BF16), torch.empty(m, n, dtype=BF16)
    scales = torch.rand(k // group, n, dtype=BF16) + 0.5
    if kernel is kernels.gptq:
        words, zero_words = _words(codes.t()).t().contiguous(), _words(zeros)
    else:
        words, zero_words = (_words(t, (0, 4, 1, 5, 2, 6, 3, 7)) for t in (codes, zeros))
    packed = aten._convert_weight_to_int4pack_for_cpu(codes.t().contiguous(), 1)
    scales_and_zeros = torch.stack((scales, (8 - zeros) * scales), -1)

    def int4pack(x):
        return aten._weight_int4pack_mm_for_cpu(x, packed, group, scales_and_zeros)

    def exact(x):
        return (
            x @ ((codes.view(-1, group, n) - zeros[:, None]) * scales[:, None]).view(k, n).double()
        )

    grid = (cdiv(n, bn), cdiv(m, bm))
    return Case(
        lambda: kernel[grid](x, words, zero_words, scales, out, m, n, k, group, bm, bn, bk),
        out,
        int4pack,
        (x,),
        flops=2 * m * n * k,
        exact=exact,
    )


def gptq_b1(dim: Dim) -> Case:
    return _int4(kernels.gptq, 1, dim(4096), dim(4096), 16, 64, 64)


def gptq_b64(dim: Dim) -> Case:
    return _int4(kernels.gptq, dim(64), dim(2048), dim(2048), 64, 64, 64)


def awq_b1(dim: Dim) -> Case:
    return _int4(kernels.awq, 1, dim(4096), dim(4096), 16, 64, 64)


def awq_b64(dim: Dim) -> Case:
    return _int4(kernels.awq, dim(64), dim(2048), dim(2048), 64, 64, 64)


def paged_decode(dim: Dim) -> Case:
    """fp16 inside, since rounding the softmax to bf16 would not meet cpu.py's tolerance."""
    batch, kv_heads, share, width, page, pages = dim(8), 8, 4, 128, 16, dim(64)
    q = torch.randn(batch, kv_heads, share, width, dtype=torch.float16)
    k, v = (
        torch.randn(batch * pages, page, kv_heads, width, dtype=torch.float16) for _ in range(2)
    )
    table = torch.randperm(batch * pages, dtype=torch.int32).view(batch, pages)
    lengths = torch.randint(pages * page * 7 // 8, pages * page + 1, (batch,), dtype=torch.int32)
    inputs, out = (q, k, v, table, lengths), torch.empty(q.shape, dtype=BF16)

    def gathered(q, k, v, table, lengths, dtype=None):
        k, v = (
            t.index_select(0, table.flatten()).view(batch, -1, kv_heads, width).transpose(1, 2)
            for t in (k, v)
        )
        live = torch.arange(pages * page) < lengths[:, None, None, None]
        return F.scaled_dot_product_attention(*(t.to(dtype or t.dtype) for t in (q, k, v)), live)

    def widened(*inputs):
        return gathered(*inputs, torch.float32)

    return Case(
        lambda: kernels.paged_decode[(batch, kv_heads)](
            *inputs, out, width**-0.5, pages, kv_heads, share, width, page, 16, 64
        ),
        out,
        _fastest(inputs, gathered, widened),
        inputs,
        exact=gathered,
    )


def _moe(tokens: int, experts: int, n: int, k: int, bm: int) -> Case:
    top = 2
    x, w, out = torch.randn(tokens, k), torch.randn(experts, n, k), torch.empty(tokens * top, n)
    gates, chosen = (t.flatten() for t in torch.randn(tokens, experts).softmax(1).topk(top))
    lists = [(e, at) for e in range(experts) if len(at := (chosen == e).nonzero()[:, 0])]
    sorted_ids = torch.cat([F.pad(at, (0, -len(at) % bm), value=len(out)) for _, at in lists]).int()
    block_experts = torch.tensor(
        [e for e, at in lists for _ in range(cdiv(len(at), bm))], dtype=torch.int32
    )

    def by_expert(x, w, gates):
        y = x.new_empty(out.shape)
        for e, at in lists:
            y[at] = F.linear(x[at // top], w[e])
        return y.mul_(gates[:, None])

    grid = (len(block_experts) * cdiv(n, 64),)
    return Case(
        lambda: kernels.moe[grid](
            x, w, out, gates, sorted_ids, block_experts, len(out), n, k, top, bm, 64, 32
        ),
        out,
        by_expert,
        (x, w, gates),
        flops=2 * out.numel() * k,
    )


def moe_prefill(dim: Dim) -> Case:
    return _moe(dim(256), 8, dim(1024), dim(1024), 64)


def moe_decode(dim: Dim) -> Case:
    return _moe(4, 8, dim(2048), dim(1024), 16)


def embedding_bwd(dim: Dim) -> Case:
    tokens, vocab, width = dim(4096), dim(4000), dim(768)
    grad, ids, out = (
        torch.randn(tokens, width),
        torch.randint(vocab, (tokens,)),
        torch.empty(vocab, width),
    )

    def dense_backward(grad, ids):
        return aten.embedding_dense_backward(grad, ids, vocab, -1, False)

    def index_add(grad, ids):
        return grad.new_zeros(vocab, width).index_add_(0, ids, grad)

    grid = (cdiv(tokens, 32), cdiv(width, 128))
    return Case(
        lambda: kernels.embedding_backward[grid](grad, ids, out.zero_(), tokens, width, 32, 128),
        out,
        _fastest((grad, ids), dense_backward, index_add),
        (grad, ids),
    )


def top_k(dim: Dim) -> Case:
    """The check is of the logits that the indices name."""
    rows, vocab, k, block = dim(16), dim(128256), 32, 4096
    chunks = cdiv(vocab, block)
    logits, out = torch.randn(rows, vocab), torch.empty(rows, k)
    values, ids = torch.empty(rows, chunks * k), torch.empty(rows, chunks * k, dtype=torch.int64)
    top_ids = torch.empty(rows, k, dtype=torch.int64)

    def launch():
        kernels.top_k[(rows, chunks)](logits, None, values, ids, vocab, k, block)
        kernels.top_k[(rows, 1)](
            values, ids, out, top_ids, chunks * k, k, next_power_of_2(chunks * k)
        )
        torch.gather(logits, 1, top_ids, out=out)

    return Case(launch, out, lambda t: t.topk(k).values, (logits,))


CASES = {
    case.__name__: case
    for case in (
        gemv_f32,
        gemv_bf16,
        decode_f32_b1,
        decode_f32_b8,
        decode_bf16_b1,
        decode_bf16_b8,
        linear_32x32,
        w8a8_b128,
        gptq_b1,
        gptq_b64,
        awq_b1,
        awq_b64,
        paged_decode,
        moe_prefill,
        moe_decode,
        embedding_bwd,
        top_k,
    )
}
