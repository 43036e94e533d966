"""The kernels of a Llama: five launches a layer, for a CPU or a GPU.

Each program takes ROWS tokens. That is 1 when decoding, and a block for `tl.dot` in a prompt.

A matrix is stored as panels of PANEL outputs, `[outputs / PANEL, inputs, PANEL]`, so that a program
reads one stretch of memory from start to end. If it is quantized, each GROUP inputs of an output
share a scale. An int32 holds eight 4-bit weights of one output, the first in its highest bits.
"""

import triton
import triton.language as tl

PANEL = tl.constexpr(32)
GROUP = tl.constexpr(32)

# These change with every token or prompt, and must not cause a compilation.
jit = triton.jit(do_not_specialize=["start", "tokens"])


@triton.jit
def _rows(tokens, ROWS: tl.constexpr):
    """This program's tokens, as a column, and which of them exist."""
    if ROWS == 1:
        return tl.zeros((1, 1), tl.int32), tl.full((1, 1), True, tl.int1)
    else:
        row = tl.program_id(1) * ROWS + tl.arange(0, ROWS)[:, None]
        return row, row < tokens


@triton.jit
def _dot(a, b):
    """`tl.dot` would pad a single row to the 16 of a tensor core."""
    if a.shape[0] == 1:
        return tl.sum(tl.trans(a) * b, 0, keep_dims=True)
    else:
        return tl.dot(a, b, input_precision="ieee")


@triton.jit
def _nibble(words, index):
    """A signed 4-bit weight, times 2**28."""
    return ((words << 4 * index) & -(1 << 28)).to(tl.float32)


@triton.jit
def _inputs(x, gains, row, live, k, INPUTS: tl.constexpr):
    inputs = tl.load(x + row * INPUTS + k, live, 0.0)
    if gains is not None:
        inputs *= tl.load(gains + k)
    return inputs


@triton.jit
def _project(x, gains, weights, scales, row, live, INPUTS: tl.constexpr):
    """Rows of `x` times this program's panel."""
    IS_INT4: tl.constexpr = weights.dtype.element_ty == tl.int32
    k, n = tl.arange(0, GROUP), tl.arange(0, PANEL)[None, :]
    total = tl.zeros((row.shape[0], PANEL), tl.float32)
    for step in range(INPUTS // GROUP):
        group = tl.program_id(0) * (INPUTS // GROUP) + step
        if IS_INT4 and row.shape[0] == 1:
            # Each word is loaded once, and gives eight products.
            word = tl.arange(0, GROUP // 8)[:, None]
            words = tl.load(weights + (group * (GROUP // 8) + word) * PANEL + n)
            part = tl.zeros(words.shape, tl.float32)
            for i in tl.static_range(8):
                part += _nibble(words, i) * _inputs(
                    x, gains, row, live, step * GROUP + word * 8 + i, INPUTS
                )
            part = tl.sum(part, 0, keep_dims=True)
        else:
            if IS_INT4:
                words = tl.load(weights + (group * (GROUP // 8) + k[:, None] // 8) * PANEL + n)
                tile = _nibble(words, k[:, None] % 8)
            else:
                tile = tl.load(weights + (group * GROUP + k[:, None]) * PANEL + n).to(tl.float32)
            part = _dot(_inputs(x, gains, row, live, step * GROUP + k[None, :], INPUTS), tile)
        if scales is not None:
            part *= tl.load(scales + group * PANEL + n).to(tl.float32)
        total += part
    return total * 2.0**-28 if IS_INT4 else total


@triton.jit
def _project_normalized(
    x, gains, weights, scales, row, live, WIDTH: tl.constexpr, EPS: tl.constexpr
):
    """RMSNorm scales a whole row, so it may follow the product."""
    i = tl.arange(0, triton.next_power_of_2(WIDTH))[None, :]
    inputs = tl.load(x + row * WIDTH + i, live & (i < WIDTH), 0.0)
    norm = tl.rsqrt(tl.sum(inputs * inputs, 1, keep_dims=True) / WIDTH + EPS)
    return _project(x, gains, weights, scales, row, live, WIDTH) * norm


@triton.jit
def _pairs(block):
    """The even and the odd columns."""
    return tl.split(block.reshape(block.shape[0], block.shape[1] // 2, 2))


@jit
def project_qkv(
    x,
    gains,
    weights,
    scales,
    angles,
    queries,
    cache,
    start,
    tokens,
    context,
    WIDTH: tl.constexpr,
    EPS: tl.constexpr,
    HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    ROWS: tl.constexpr,
):
    """Norm, projection and rotary embedding. `cache` is `[2 * KV_HEADS, context, HEAD]`."""
    row, live = _rows(tokens, ROWS)
    y = _project_normalized(x, gains, weights, scales, row, live, WIDTH, EPS)
    head = tl.program_id(0) * PANEL // HEAD
    d = tl.program_id(0) * PANEL % HEAD + tl.arange(0, PANEL)[None, :]
    if head < HEADS + KV_HEADS:
        cos, sin = _pairs(tl.load(angles + (start + row) * HEAD + d, live, 0.0))
        real, imaginary = _pairs(y)
        y = tl.interleave(real * cos - imaginary * sin, imaginary * cos + real * sin)
    if head < HEADS:
        tl.store(queries + (row * HEADS + head) * HEAD + d, y, live)
    else:
        tl.store(cache + ((head - HEADS) * context + start + row) * HEAD + d, y, live)


@jit
def attend(
    queries,
    cache,
    out,
    start,
    tokens,
    context,
    HEADS: tl.constexpr,
    KV_HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    ROWS: tl.constexpr,
    KEYS: tl.constexpr = 64,
):
    """Causal attention of one head, with an online softmax."""
    row, live = _rows(tokens, ROWS)
    head, d = tl.program_id(0), tl.arange(0, HEAD)[None, :]
    keys = cache + head // (HEADS // KV_HEADS) * context * HEAD
    values = keys + KV_HEADS * context * HEAD
    query = tl.load(queries + (row * HEADS + head) * HEAD + d, live, 0.0) * HEAD**-0.5
    peak = tl.full((ROWS, 1), -float("inf"), tl.float32)
    weight = tl.zeros((ROWS, 1), tl.float32)
    total = tl.zeros((ROWS, HEAD), tl.float32)
    end = start + tl.minimum(tokens, (tl.program_id(1) + 1) * ROWS)
    for first in range(0, end, KEYS):
        t = first + tl.arange(0, KEYS)
        at, is_cached = t[:, None] * HEAD + d, t[:, None] < end
        score = _dot(query, tl.trans(tl.load(keys + at, is_cached, 0.0)))
        score = tl.where(t[None, :] <= start + row, score, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(score, 1, keep_dims=True))
        p, fade = tl.exp(score - new_peak), tl.exp(peak - new_peak)
        total = total * fade + _dot(p, tl.load(values + at, is_cached, 0.0))
        weight = weight * fade + tl.sum(p, 1, keep_dims=True)
        peak = new_peak
    tl.store(out + (row * HEADS + head) * HEAD + d, total / weight, live)


@jit
def project_swiglu(
    x,
    gains,
    weights,
    scales,
    out,
    tokens,
    WIDTH: tl.constexpr,
    EPS: tl.constexpr,
    ROWS: tl.constexpr,
):
    """Norm, projection and SwiGLU. The outputs of the gate and of `up` take turns in a panel."""
    row, live = _rows(tokens, ROWS)
    gate, up = _pairs(_project_normalized(x, gains, weights, scales, row, live, WIDTH, EPS))
    panel = row * tl.num_programs(0) + tl.program_id(0)
    at = panel * (PANEL // 2) + tl.arange(0, PANEL // 2)[None, :]
    tl.store(out + at, gate * tl.sigmoid(gate) * up, live)


@jit
def project_and_add(x, weights, scales, residual, tokens, INPUTS: tl.constexpr, ROWS: tl.constexpr):
    row, live = _rows(tokens, ROWS)
    y = _project(x, None, weights, scales, row, live, INPUTS)
    panel = row * tl.num_programs(0) + tl.program_id(0)
    at = residual + panel * PANEL + tl.arange(0, PANEL)[None, :]
    tl.store(at, tl.load(at, live) + y, live)


@triton.jit
def project_logits(x, gains, weights, scales, logits, WIDTH: tl.constexpr, EPS: tl.constexpr):
    row, live = _rows(1, 1)
    y = _project_normalized(x, gains, weights, scales, row, live, WIDTH, EPS)
    tl.store(logits + tl.program_id(0) * PANEL + tl.arange(0, PANEL)[None, :], y)
