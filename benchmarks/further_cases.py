"""The cases of further_kernels.py, and matrix products with other blocks and shapes."""

from functools import partial

import torch
import torch.nn.functional as F
from triton import cdiv, next_power_of_2

import further_kernels as kernels
from cpu_cases import Case, Dim, product


def _flat(kernel, peer, inputs, *sizes) -> Case:
    """A kernel that takes its inputs, the output and its length, and then `sizes`."""
    out = torch.empty_like(peer(*inputs))
    n = out.numel()
    return Case(lambda: kernel[(cdiv(n, 1024),)](*inputs, out, n, *sizes, 1024), out, peer, inputs)


def gelu(dim: Dim) -> Case:
    return _flat(kernels.gelu, F.gelu, (torch.randn(dim(1024), dim(3072)),))


def gelu_tanh(dim: Dim) -> Case:
    peer = partial(F.gelu, approximate="tanh")
    return _flat(kernels.gelu_tanh, peer, (torch.randn(dim(1024), dim(3072)),))


def layer_norm(dim: Dim) -> Case:
    rows, cols = dim(4096), dim(768)
    x, out, weight, bias = (torch.randn(s) for s in [(rows, cols)] * 2 + [cols] * 2)
    return Case(
        lambda: kernels.layer_norm[(rows,)](x, weight, bias, out, cols, 1024),
        out,
        lambda t, w, b: F.layer_norm(t, (cols,), w, b),
        (x, weight, bias),
    )


def argmax(dim: Dim) -> Case:
    rows, cols = dim(4096), dim(1000)
    x, out = torch.randn(rows, cols), torch.empty(rows)
    return Case(
        lambda: kernels.argmax[(rows,)](x, out, cols, next_power_of_2(cols)),
        out,
        lambda t: t.argmax(1).to(t.dtype),
        (x,),
    )


def short_softmax(dim: Dim) -> Case:
    rows, cols = dim(60000), dim(49)
    x, out = (torch.randn(rows, cols) for _ in range(2))
    block = next_power_of_2(cols)
    return Case(
        lambda: kernels.short_softmax[(cdiv(rows, 32),)](x, out, rows, cols, 32, block),
        out,
        lambda t: t.softmax(1),
        (x,),
    )


def add_bias(dim: Dim) -> Case:
    channels, inner = dim(512), dim(49)
    inputs = torch.randn(dim(128), channels, inner), torch.randn(channels, 1)
    return _flat(kernels.add_bias, torch.add, inputs, channels, inner)


def slice_columns(dim: Dim) -> Case:
    kept, cols = dim(20), dim(32)
    inputs = (torch.randn(dim(100_000), cols),)
    return _flat(kernels.slice_columns, lambda t: t[:, :kept].contiguous(), inputs, kept, cols)


def zero_pad(dim: Dim) -> Case:
    side = dim(56)
    inputs = (torch.randn(dim(1024), side, side),)
    return _flat(kernels.zero_pad, lambda t: F.pad(t, (1,) * 4), inputs, side, side)


def upsample(dim: Dim) -> Case:
    side = dim(60)
    peer = partial(F.interpolate, scale_factor=2)
    return _flat(kernels.upsample, peer, (torch.randn(1, dim(256), side, side),), side)


def max_pool(dim: Dim) -> Case:
    side = dim(56)
    inputs = (torch.randn(1, dim(512), 2 * side, 2 * side),)
    return _flat(kernels.max_pool, partial(F.max_pool2d, kernel_size=2), inputs, side)


def _rotation(dim: Dim, kernel, peer) -> Case:
    tokens = dim(1024)
    x, out = (torch.randn(tokens, 32, 128) for _ in range(2))
    cos, sin = (torch.randn(tokens, 1, 64) for _ in range(2))
    return Case(lambda: kernel[(tokens,)](x, cos, sin, out, 32, 64), out, peer, (x, cos, sin))


def rope(dim: Dim) -> Case:
    def peer(x, cos, sin):
        low, high = x.chunk(2, -1)
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

    return _rotation(dim, kernels.rope, peer)


def rope_pairs(dim: Dim) -> Case:
    def peer(x, cos, sin):
        even, odd = x[..., ::2], x[..., 1::2]
        return torch.stack([even * cos - odd * sin, odd * cos + even * sin], -1).flatten(-2)

    return _rotation(dim, kernels.rope_pairs, peer)


def adam(dim: Dim) -> Case:
    def peer(p, g, m, v):
        first, second = 0.9 * m + 0.1 * g, 0.99 * v + 0.01 * g * g
        return torch.stack([p - 0.01 * first / (second.sqrt() + 1e-3), first, second])

    n = dim(1500) * dim(1000)
    inputs, out = tuple(torch.rand(n) for _ in range(4)), torch.empty(3, n)
    return Case(lambda: kernels.adam[(cdiv(n, 1024),)](*inputs, out, n, 1024), out, peer, inputs)


def index_add(dim: Dim) -> Case:
    x, out = torch.randn(dim(8192), 256), torch.empty(dim(2000), 256)
    ids = torch.randint(len(out), (len(x),))
    return Case(
        lambda: kernels.index_add[(len(x),)](x, ids, out.zero_(), 256),
        out,
        lambda t, i: t.new_zeros(out.shape).index_add_(0, i, t),
        (x, ids),
    )


def histogram(dim: Dim) -> Case:
    x, out = torch.randint(64, (dim(2000) * dim(1000),), dtype=torch.int32), torch.empty(64)
    return Case(
        lambda: kernels.histogram[(cdiv(len(x), 4096),)](x, out.zero_(), len(x), 64, 4096),
        out,
        lambda t: t.bincount(minlength=64).float(),
        (x,),
    )


def dequantize(dim: Dim) -> Case:
    def peer(packed, scales):
        codes = torch.stack([packed & 15, packed >> 4], -1).view(rows, -1, 128)
        return ((codes.to(scales.dtype) - 8) * scales).view(rows, cols)

    rows, cols = dim(1024), 128 * dim(32)
    packed = torch.randint(256, (rows, cols // 2), dtype=torch.uint8)
    scales, out = torch.rand(rows, cols // 128, 1), torch.empty(rows, cols)
    block = next_power_of_2(cols)
    return Case(
        lambda: kernels.dequantize[(rows,)](packed, scales, out, cols, 128, block),
        out,
        peer,
        (packed, scales),
    )


def depthwise_conv(dim: Dim) -> Case:
    rows, length = dim(1536), dim(2000)
    x, out, weight = torch.randn(rows, length), torch.empty(rows, length), torch.randn(rows, 1, 4)
    return Case(
        lambda: kernels.depthwise_conv[rows, cdiv(length, 256)](x, weight, out, length, 4, 256),
        out,
        lambda t, w: F.conv1d(t, w, padding=3, groups=rows)[:, :length],
        (x, weight),
    )


def decode_attention(dim: Dim) -> Case:
    heads, length = dim(32), dim(1000)
    q, out = (torch.randn(1, heads, 1, 128) for _ in range(2))
    k, v = (torch.randn(1, heads, length, 128) for _ in range(2))
    return Case(
        lambda: kernels.decode_attention[(heads,)](q, k, v, out, length, 128**-0.5, 128, 64),
        out,
        F.scaled_dot_product_attention,
        (q, k, v),
    )


def sort_rows(dim: Dim) -> Case:
    x, out = (torch.randn(dim(1000), 256) for _ in range(2))
    return Case(
        lambda: kernels.sort_rows[(len(x),)](x, out, 256), out, lambda t: t.sort().values, (x,)
    )


def _square_product(dim: Dim, *blocks: int) -> Case:
    return product(*(torch.randn(dim(768), dim(768)) for _ in range(2)), blocks)


def matmul_16(dim: Dim) -> Case:
    return _square_product(dim, 16, 16, 16)


def matmul_32(dim: Dim) -> Case:
    return _square_product(dim, 32, 32, 32)


def matmul_64(dim: Dim) -> Case:
    return _square_product(dim, 64, 64, 32)


def matmul_256(dim: Dim) -> Case:
    return _square_product(dim, 128, 256, 64)


def matmul_thin(dim: Dim) -> Case:
    x = torch.randn(2, dim(2048))
    return product(x, torch.randn(x.shape[1], dim(2048)), (16, 64, 64))


def linear_thin(dim: Dim) -> Case:
    x = torch.randn(2, dim(2048))
    return product(x, torch.randn(dim(2048), x.shape[1]).t(), (16, 64, 64))


CASES = {
    name: case
    for name, case in list(globals().items())
    if getattr(case, "__module__", None) == __name__ and not name.startswith("_")
}
