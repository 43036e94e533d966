"""Each case pairs a Triton launch with the PyTorch function that a user would call instead."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from triton import cdiv, next_power_of_2

import kernels

Dim = Callable[[int], int]


@dataclass
class Case:
    launch: Callable[[], Any]
    out: torch.Tensor
    peer: Callable[..., torch.Tensor]
    inputs: tuple[torch.Tensor, ...]
    flops: float = 0.0
    exact: Callable[..., torch.Tensor] | None = None  # where the peer gives other values


def add(dim: Dim) -> Case:
    x, y, out = (torch.randn(dim(4000) * dim(4000)) for _ in range(3))
    n = x.numel()
    return Case(lambda: kernels.add[(cdiv(n, 1024),)](x, y, out, n, 1024), out, torch.add, (x, y))


def swiglu_bf16(dim: Dim) -> Case:
    gate, up, out = (torch.randn(dim(512), dim(11008), dtype=torch.bfloat16) for _ in range(3))
    n = out.numel()
    return Case(
        lambda: kernels.swiglu[(cdiv(n, 1024),)](gate, up, out, n, 1024),
        out,
        lambda g, u: F.silu(g) * u,
        (gate, up),
    )


def _uniform(seed: int, count: int) -> torch.Tensor:
    """The values of `tl.rand(seed, 0..count)`: the first word of Philox 4x32-10."""
    low = 0xFFFFFFFF
    c0 = np.arange(count, dtype=np.uint64)
    c1 = c2 = c3 = np.zeros_like(c0)
    k0, k1 = seed, 0
    for _ in range(10):
        p, q = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1, c2, c3 = (q >> 32) ^ c1 ^ k0, q & low, (p >> 32) ^ c3 ^ k1, p & low
        k0, k1 = (k0 + 0x9E3779B9) & low, (k1 + 0xBB67AE85) & low
    word = c0.astype(np.uint32).view(np.int32)
    return torch.tensor(
        np.where(word < 0, ~word, word).astype(np.float32) * np.float32(4.6566127342e-10)
    )


def dropout(dim: Dim) -> Case:
    x, out = (torch.rand(dim(2000) * dim(2000)) + 1 for _ in range(2))
    n, p, seed = x.numel(), 0.25, 7
    return Case(
        lambda: kernels.dropout[(cdiv(n, 1024),)](x, out, n, p, seed, 1024),
        out,
        lambda t: F.dropout(t, p),
        (x,),
        exact=lambda t: t * (_uniform(seed, n) > p) / (1 - p),
    )


def softmax(dim: Dim) -> Case:
    rows, cols = dim(2048), dim(1500)
    x, out = (torch.randn(rows, cols) for _ in range(2))
    block = next_power_of_2(cols)
    return Case(
        lambda: kernels.softmax[(rows,)](x, out, cols, block), out, lambda t: t.softmax(1), (x,)
    )


def rms_norm_bf16(dim: Dim) -> Case:
    rows, cols = dim(1024), dim(5120)
    x, out = (torch.randn(rows, cols, dtype=torch.bfloat16) for _ in range(2))
    weight = torch.randn(cols, dtype=torch.bfloat16)
    block = next_power_of_2(cols)
    return Case(
        lambda: kernels.rms_norm[(rows,)](x, weight, out, cols, 1e-6, block),
        out,
        lambda t, w: F.rms_norm(t, (cols,), w, 1e-6),
        (x, weight),
    )


def cross_entropy(dim: Dim) -> Case:
    rows, vocab = dim(256), dim(50257)
    logits, labels, out = torch.randn(rows, vocab), torch.randint(vocab, (rows,)), torch.empty(rows)
    return Case(
        lambda: kernels.cross_entropy[(rows,)](logits, labels, out, vocab, 4096),
        out,
        lambda t, y: F.cross_entropy(t, y, reduction="none"),
        (logits, labels),
    )


def column_sum(dim: Dim) -> Case:
    rows, cols = dim(4000), dim(3000)
    x, out = torch.randn(rows, cols), torch.empty(cols)
    return Case(
        lambda: kernels.column_sum[(cdiv(cols, 128),)](x, out, rows, cols, 32, 128),
        out,
        lambda t: t.sum(0),
        (x,),
    )


def cumsum(dim: Dim) -> Case:
    rows, cols = dim(2048), dim(2000)
    x, out = (torch.randn(rows, cols) for _ in range(2))
    block = next_power_of_2(cols)
    return Case(
        lambda: kernels.cumsum[(rows,)](x, out, cols, block), out, lambda t: t.cumsum(1), (x,)
    )


def transpose(dim: Dim) -> Case:
    rows, cols = dim(3000), dim(2000)
    x, out = torch.randn(rows, cols), torch.empty(cols, rows)
    return Case(
        lambda: kernels.transpose[(cdiv(rows, 64), cdiv(cols, 64))](x, out, rows, cols, 64),
        out,
        lambda t: t.t().contiguous(),
        (x,),
    )


def embedding_bag(dim: Dim) -> Case:
    table = torch.randn(dim(200_000), 128)
    bags, bag = dim(2048), dim(80)
    ids, out = torch.randint(len(table), (bags, bag)), torch.empty(bags, 128)
    return Case(
        lambda: kernels.embedding_bag[(bags,)](table, ids, out, bag, 128, 32),
        out,
        lambda t, i: F.embedding_bag(i, t, mode="sum"),
        (table, ids),
    )


def edge_pad(dim: Dim) -> Case:
    planes, height, width, pad = dim(256), dim(120), dim(150), 3
    x, out = (
        torch.randn(planes, height, width),
        torch.empty(planes, height + 2 * pad, width + 2 * pad),
    )
    n = out.numel()
    return Case(
        lambda: kernels.edge_pad[(cdiv(n, 1024),)](x, out, n, height, width, pad, 1024),
        out,
        lambda t: F.pad(t, (pad,) * 4, mode="replicate"),
        (x,),
    )


def product(a: torch.Tensor, b: torch.Tensor, blocks: tuple[int, ...] = (128, 128, 64)) -> Case:
    (m, k), n = a.shape, b.shape[1]
    out = torch.empty(m, n, dtype=a.dtype)
    grid = (cdiv(m, blocks[0]), cdiv(n, blocks[1]))
    return Case(
        lambda: kernels.matmul[grid](a, b, out, m, n, k, *a.stride(), *b.stride(), *blocks),
        out,
        torch.matmul,
        (a, b),
        flops=2 * m * n * k,
    )


def matmul_f32(dim: Dim) -> Case:
    return product(torch.randn(dim(1024), dim(1024)), torch.randn(dim(1024), dim(1024)))


def linear_bf16(dim: Dim) -> Case:
    x = torch.randn(dim(1000), dim(1536), dtype=torch.bfloat16)
    return product(x, torch.randn(dim(2048), x.shape[1], dtype=torch.bfloat16).t())


def matvec_bf16(dim: Dim) -> Case:
    rows, cols = dim(11008), dim(4096)
    weight, x, out = (
        torch.randn(s, dtype=torch.bfloat16) for s in ((rows, cols), (cols,), (rows,))
    )
    return Case(
        lambda: kernels.matvec[(cdiv(rows, 16),)](weight, x, out, rows, cols, 16, 256),
        out,
        lambda w, t: F.linear(t, w),
        (weight, x),
    )


def attention_f32(dim: Dim) -> Case:
    heads, length, width = dim(12), dim(1000), 64
    q, k, v, out = (torch.randn(1, heads, length, width) for _ in range(4))
    grid = (cdiv(length, 64), heads)
    return Case(
        lambda: kernels.causal_attention[grid](q, k, v, out, length, width**-0.5, width, 64, 64),
        out,
        lambda *t: F.scaled_dot_product_attention(*t, is_causal=True),
        (q, k, v),
        flops=2 * heads * length * length * width,
    )


CASES = {
    case.__name__: case
    for case in (
        add,
        swiglu_bf16,
        dropout,
        softmax,
        rms_norm_bf16,
        cross_entropy,
        column_sum,
        cumsum,
        transpose,
        embedding_bag,
        edge_pad,
        matmul_f32,
        linear_bf16,
        matvec_bf16,
        attention_f32,
    )
}
