"""More kernels in the styles of GPU libraries, to show what the first fifteen leave out."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def gelu(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, i < n)
    tl.store(out + i, 0.5 * v * (1 + tl.erf(v * 0.7071067811865476)), i < n)


@triton.jit
def gelu_tanh(x, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    v = tl.load(x + i, i < n)
    inner = 0.7978845608028654 * (v + 0.044715 * v * v * v)
    tl.store(out + i, 0.5 * v * (1 + libdevice.tanh(inner)), i < n)


@triton.jit
def layer_norm(x, weight, bias, out, cols, BLOCK: tl.constexpr):
    x += tl.program_id(0) * cols
    out += tl.program_id(0) * cols
    sums = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        sums += tl.load(x + j, j < cols, 0.0)
    mean = tl.sum(sums, 0) / cols
    squares = tl.zeros((BLOCK,), tl.float32)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        centred = tl.where(j < cols, tl.load(x + j, j < cols, 0.0) - mean, 0.0)
        squares += centred * centred
    scale = 1 / tl.sqrt(tl.sum(squares, 0) / cols + 1e-5)
    for start in range(0, cols, BLOCK):
        j = start + tl.arange(0, BLOCK)
        live = j < cols
        normal = (tl.load(x + j, live, 0.0) - mean) * scale
        tl.store(out + j, normal * tl.load(weight + j, live) + tl.load(bias + j, live), live)


@triton.jit
def argmax(x, out, cols, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    row = tl.load(x + tl.program_id(0) * cols + j, j < cols, -float("inf"))
    tl.store(out + tl.program_id(0), tl.argmax(row, 0).to(tl.float32))


@triton.jit
def short_softmax(x, out, rows, cols, BM: tl.constexpr, BN: tl.constexpr):
    i = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    j = tl.arange(0, BN)[None, :]
    live = (i < rows) & (j < cols)
    tile = tl.load(x + i * cols + j, live, -float("inf"))
    e = tl.exp(tile - tl.max(tile, 1)[:, None])
    tl.store(out + i * cols + j, e / tl.sum(e, 1)[:, None], live)


@triton.jit
def add_bias(x, bias, out, n, channels, inner, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    total = tl.load(x + i, i < n) + tl.load(bias + i // inner % channels, i < n)
    tl.store(out + i, total, i < n)


@triton.jit
def slice_columns(x, out, n, kept, cols, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i // kept * cols + i % kept, i < n), i < n)


@triton.jit
def zero_pad(x, out, n, height, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    col = i % (width + 2) - 1
    row = i // (width + 2) % (height + 2) - 1
    plane = i // ((width + 2) * (height + 2))
    inside = (col >= 0) & (col < width) & (row >= 0) & (row < height) & (i < n)
    tl.store(out + i, tl.load(x + (plane * height + row) * width + col, inside, 0.0), i < n)


@triton.jit
def upsample(x, out, n, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    col = i % (2 * width) // 2
    row = i // (2 * width) // 2
    tl.store(out + i, tl.load(x + row * width + col, i < n), i < n)


@triton.jit
def max_pool(x, out, n, width, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    corner = x + i // width * 4 * width + i % width * 2
    top = tl.maximum(tl.load(corner, i < n), tl.load(corner + 1, i < n))
    corner += 2 * width
    bottom = tl.maximum(tl.load(corner, i < n), tl.load(corner + 1, i < n))
    tl.store(out + i, tl.maximum(top, bottom), i < n)


@triton.jit
def rope(x, cos, sin, out, HEADS: tl.constexpr, HALF: tl.constexpr):
    j = tl.arange(0, HALF)
    c = tl.load(cos + tl.program_id(0) * HALF + j)[None, :]
    s = tl.load(sin + tl.program_id(0) * HALF + j)[None, :]
    at = (tl.program_id(0) * HEADS + tl.arange(0, HEADS))[:, None] * 2 * HALF + j[None, :]
    low, high = tl.load(x + at), tl.load(x + at + HALF)
    tl.store(out + at, low * c - high * s)
    tl.store(out + at + HALF, high * c + low * s)


@triton.jit
def rope_pairs(x, cos, sin, out, HEADS: tl.constexpr, HALF: tl.constexpr):
    j = tl.arange(0, HALF)
    c = tl.load(cos + tl.program_id(0) * HALF + j)[None, :]
    s = tl.load(sin + tl.program_id(0) * HALF + j)[None, :]
    at = (tl.program_id(0) * HEADS + tl.arange(0, HEADS))[:, None] * 2 * HALF + 2 * j[None, :]
    even, odd = tl.load(x + at), tl.load(x + at + 1)
    tl.store(out + at, even * c - odd * s)
    tl.store(out + at + 1, odd * c + even * s)


@triton.jit
def adam(p, g, m, v, out, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    grad = tl.load(g + i, live)
    first = 0.9 * tl.load(m + i, live) + 0.1 * grad
    second = 0.99 * tl.load(v + i, live) + 0.01 * grad * grad
    tl.store(out + i, tl.load(p + i, live) - 0.01 * first / (tl.sqrt(second) + 1e-3), live)
    tl.store(out + n + i, first, live)
    tl.store(out + 2 * n + i, second, live)


@triton.jit
def index_add(x, ids, out, DIM: tl.constexpr):
    j = tl.arange(0, DIM)
    row = tl.load(x + tl.program_id(0) * DIM + j)
    tl.atomic_add(out + tl.load(ids + tl.program_id(0)) * DIM + j, row)


@triton.jit
def histogram(x, out, n, BINS: tl.constexpr, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    counts = tl.histogram(tl.load(x + i, i < n), BINS, i < n)
    tl.atomic_add(out + tl.arange(0, BINS), counts.to(tl.float32))


@triton.jit
def dequantize(packed, scales, out, cols, GROUP: tl.constexpr, BLOCK: tl.constexpr):
    j = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + j
    code = (tl.load(packed + at // 2, j < cols) >> (at % 2 * 4)) & 15
    tl.store(
        out + at, (code.to(tl.float32) - 8) * tl.load(scales + at // GROUP, j < cols), j < cols
    )


@triton.jit
def depthwise_conv(x, weight, out, length, TAPS: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0)
    j = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    acc = tl.zeros((BLOCK,), tl.float32)
    for tap in range(TAPS):
        at = j + tap - (TAPS - 1)
        part = tl.load(x + row * length + at, (at >= 0) & (at < length), 0.0)
        acc += part * tl.load(weight + row * TAPS + tap)
    tl.store(out + row * length + j, acc, j < length)


@triton.jit
def decode_attention(q, k, v, out, length, scale, DIM: tl.constexpr, BN: tl.constexpr):
    d = tl.arange(0, DIM)
    query = tl.load(q + tl.program_id(0) * DIM + d) * scale
    peak, total, acc = -float("inf"), 0.0, tl.zeros((DIM,), tl.float32)
    for start in range(0, length, BN):
        j = start + tl.arange(0, BN)
        at = (tl.program_id(0) * length + j)[:, None] * DIM + d[None, :]
        score = tl.sum(tl.load(k + at, j[:, None] < length, 0.0) * query[None, :], 1)
        score = tl.where(j < length, score, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(score, 0))
        weight, fade = tl.exp(score - new_peak), tl.exp(peak - new_peak)
        acc = acc * fade + tl.sum(weight[:, None] * tl.load(v + at, j[:, None] < length, 0.0), 0)
        total = total * fade + tl.sum(weight, 0)
        peak = new_peak
    tl.store(out + tl.program_id(0) * DIM + d, acc / total)


@triton.jit
def sort_rows(x, out, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + at, tl.sort(tl.load(x + at)))
