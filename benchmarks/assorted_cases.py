"""Workloads for `gpu.py`: six kernels in a user's style, and four from `torch.compile`.

A model that had read only the user's documentation wrote them.
"""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl

from dynamic_cases import randn


@triton.jit
def _biased_attention(
    q, k, v, table, lengths, out, tokens, heads, reach, scale,
    HEAD: tl.constexpr, PADDED: tl.constexpr, ROWS: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    batch, head = tl.program_id(1) // heads, tl.program_id(1) % heads
    rows = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    dims = tl.arange(0, PADDED)
    base = (batch * tokens * heads + head) * HEAD
    stride = heads * HEAD
    inside = (rows[:, None] < tokens) & (dims[None, :] < HEAD)
    query = tl.load(q + base + rows[:, None] * stride + dims[None, :], inside, 0.0)
    length = tl.load(lengths + batch)
    top = tl.full([ROWS], float("-inf"), tl.float32)
    total = tl.zeros([ROWS], tl.float32)
    acc = tl.zeros([ROWS, PADDED], tl.float32)
    for start in range(0, length, KEYS):
        keys = start + tl.arange(0, KEYS)
        offsets = base + keys[:, None] * stride + dims[None, :]
        mask = (keys[:, None] < length) & (dims[None, :] < HEAD)
        scores = tl.dot(query, tl.trans(tl.load(k + offsets, mask, 0.0))) * scale
        distance = tl.minimum(tl.maximum(keys[None, :] - rows[:, None], -reach), reach)
        scores += tl.load(table + head * (2 * reach + 1) + reach + distance)
        scores = tl.where(keys[None, :] < length, scores, float("-inf"))
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp(scores - new_top[:, None])
        fade = tl.exp(top - new_top)
        total = total * fade + tl.sum(weights, 1)
        values = tl.load(v + offsets, mask, 0.0)
        acc = tl.dot(weights.to(values.dtype), values, acc * fade[:, None])
        top = new_top
    tl.store(out + base + rows[:, None] * stride + dims[None, :], acc / total[:, None], inside)


def biased_attention(batch=6, tokens=750, heads=12, head=80, reach=64):
    """A speech encoder's attention over padded clips, with a learned bias for each distance."""
    q, k, v = (randn(batch, tokens, heads, head, dtype=torch.float16) for _ in range(3))
    table = randn(heads, 2 * reach + 1)
    lengths = torch.randint(tokens // 2, tokens + 1, (batch,), device="cuda", dtype=torch.int32)
    out = torch.empty_like(q)

    def call():
        _biased_attention[triton.cdiv(tokens, 64), batch * heads](
            q, k, v, table, lengths, out, tokens, heads, reach, head**-0.5,
            HEAD=head, PADDED=triton.next_power_of_2(head), ROWS=64, KEYS=64,
        )  # fmt: skip
        return out

    return call


@triton.jit
def _scale_gradients(
    x, dy, mean, rstd, dscale, dshift, rows, cols, share, ROWS: tl.constexpr, COLS: tl.constexpr
):
    col = tl.program_id(0) * COLS + tl.arange(0, COLS)
    first = tl.program_id(1) * share
    last = tl.minimum(first + share, rows)
    scale, shift = tl.zeros([COLS], tl.float32), tl.zeros([COLS], tl.float32)
    for start in range(first, last, ROWS):
        row = start + tl.arange(0, ROWS)
        mask = (row[:, None] < last) & (col[None, :] < cols)
        offsets = row[:, None] * cols + col[None, :]
        grad = tl.load(dy + offsets, mask, 0.0).to(tl.float32)
        centred = tl.load(x + offsets, mask, 0.0) - tl.load(mean + row, row < last, 0.0)[:, None]
        scale += tl.sum(grad * centred * tl.load(rstd + row, row < last, 0.0)[:, None], 0)
        shift += tl.sum(grad, 0)
    tl.store(dscale + tl.program_id(1) * cols + col, scale, col < cols)
    tl.store(dshift + tl.program_id(1) * cols + col, shift, col < cols)


def scale_gradients(rows=19_700, cols=1_000, parts=48):
    """Partial sums, down the columns, for the gradients of a layer norm's scale and shift."""
    x, dy = (randn(rows, cols, dtype=torch.bfloat16) for _ in range(2))
    mean, rstd = randn(rows), randn(rows).abs()
    dscale, dshift = randn(parts, cols), randn(parts, cols)

    def call():
        _scale_gradients[triton.cdiv(cols, 64), parts](
            x, dy, mean, rstd, dscale, dshift, rows, cols, triton.cdiv(rows, parts), 32, 64
        )
        return dscale, dshift

    return call


@triton.jit
def _unfold(x, out, n, channels, height, width, out_h, out_w, size, step, pad, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    channel = i % channels
    tap = i // channels % (size * size)
    pixel = i // (channels * size * size)
    col = pixel % out_w * step - pad + tap % size
    row = pixel // out_w % out_h * step - pad + tap // size
    image = pixel // (out_w * out_h)
    inside = (i < n) & (row >= 0) & (row < height) & (col >= 0) & (col < width)
    value = tl.load(x + ((image * height + row) * width + col) * channels + channel, inside, 0.0)
    tl.store(out + i, value, i < n)


def unfold(batch=10, height=113, width=151, channels=44):
    """The patches of a 3 x 3 convolution with stride 2, channels last."""
    x = randn(batch, height, width, channels, dtype=torch.float16)
    out_h, out_w = (height + 1) // 2, (width + 1) // 2
    out = x.new_empty(batch * out_h * out_w, 9 * channels)

    def call():
        n = out.numel()
        _unfold[(triton.cdiv(n, 1024),)](
            x, out, n, channels, height, width, out_h, out_w, 3, 2, 1, BLOCK=1024
        )
        return out

    return call


@triton.jit
def _chain(decay_a, sum_a, decay_b, sum_b):
    return decay_a * decay_b, sum_a * decay_b + sum_b


@triton.jit
def _advantages(rewards, values, done, out, steps, gamma, lam, BLOCK: tl.constexpr):
    env = tl.program_id(0)
    t = tl.arange(0, BLOCK)
    mask = t < steps
    alive = 1.0 - tl.load(done + env * steps + t, mask, 1).to(tl.float32)
    now = tl.load(values + env * (steps + 1) + t, mask, 0.0)
    after = tl.load(values + env * (steps + 1) + t + 1, mask, 0.0)
    delta = tl.load(rewards + env * steps + t, mask, 0.0) + gamma * after * alive - now
    _, advantage = tl.associative_scan((gamma * lam * alive, delta), 0, _chain, reverse=True)
    tl.store(out + env * steps + t, advantage, mask)


def advantages(envs=8_192, steps=1_000):
    """Generalized advantage estimation, as a reverse scan of each episode."""
    rewards, values, done = randn(envs, steps), randn(envs, steps + 1), randn(envs, steps) > 2.3
    out = torch.empty_like(rewards)

    def call():
        block = triton.next_power_of_2(steps)
        _advantages[(envs,)](rewards, values, done, out, steps, 0.99, 0.95, BLOCK=block)
        return out

    return call


@triton.jit
def _pack_groups(w, packed, scales, lows, rows, cols, ROWS: tl.constexpr, GROUP: tl.constexpr):
    row = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    group = tl.program_id(1)
    col = group * GROUP + tl.arange(0, GROUP)
    x = tl.load(w + row[:, None] * cols + col[None, :], row[:, None] < rows, 0.0).to(tl.float32)
    low = tl.min(x, 1)
    scale = tl.maximum(tl.max(x, 1) - low, 1e-6) / 15
    levels = tl.minimum((x - low[:, None]) / scale[:, None] + 0.5, 15.0).to(tl.uint8)
    even, odd = tl.split(tl.reshape(levels, [ROWS, GROUP // 2, 2]))
    byte = group * (GROUP // 2) + tl.arange(0, GROUP // 2)
    offsets = row[:, None] * (cols // 2) + byte[None, :]
    tl.store(packed + offsets, even | (odd << 4), row[:, None] < rows)
    tl.store(scales + row * tl.num_programs(1) + group, scale, row < rows)
    tl.store(lows + row * tl.num_programs(1) + group, low, row < rows)


def pack_groups(rows=10_921, cols=2_880):
    """Weights to four bits, with a scale and an offset for each 64."""
    w = randn(rows, cols, dtype=torch.bfloat16)
    packed = w.new_empty(rows, cols // 2, dtype=torch.uint8)
    scales, lows = (w.new_empty(rows, cols // 64) for _ in range(2))

    def call():
        _pack_groups[triton.cdiv(rows, 32), cols // 64](w, packed, scales, lows, rows, cols, 32, 64)
        return packed, scales, lows

    return call


@triton.jit
def _wave_step(now, before, speed, out, nz, ny, nx, dt, Y: tl.constexpr, X: tl.constexpr):
    x = tl.program_id(0) * X + tl.arange(0, X)[None, :]
    y = tl.program_id(1) * Y + tl.arange(0, Y)[:, None]
    z = tl.program_id(2)
    i = (z * ny + y) * nx + x
    mask = (x < nx) & (y < ny)
    centre = tl.load(now + i, mask)
    around = tl.load(now + i - 1, mask & (x > 0), 0.0)
    around += tl.load(now + i + 1, mask & (x < nx - 1), 0.0)
    around += tl.load(now + i - nx, mask & (y > 0), 0.0)
    around += tl.load(now + i + nx, mask & (y < ny - 1), 0.0)
    around += tl.load(now + i - nx * ny, mask & (z > 0), 0.0)
    around += tl.load(now + i + nx * ny, mask & (z < nz - 1), 0.0)
    c = tl.load(speed + i, mask) * dt
    step = 2 * centre - tl.load(before + i, mask) + c * c * (around - 6 * centre)
    tl.store(out + i, step, mask)


def wave_step(nz=141, ny=203, nx=250):
    """One step of the acoustic wave equation in three dimensions."""
    now, before, speed, out = (randn(nz, ny, nx) for _ in range(4))

    def call():
        grid = triton.cdiv(nx, 64), triton.cdiv(ny, 8), nz
        _wave_step[grid](now, before, speed, out, nz, ny, nx, 0.01, Y=8, X=64)
        return out

    return call


def modulated_norm():
    """A diffusion block's group norm, modulation by the time step, and SiLU."""

    def block(x, weight, bias, emb):
        scale, shift = emb[:, :, None, None].chunk(2, 1)
        return F.silu(F.group_norm(x, 32, weight, bias) * (1 + scale) + shift)

    shapes = (6, 320, 60, 90), (320,), (320,), (6, 640)
    inputs = [randn(*shape, dtype=torch.float16) for shape in shapes]
    compiled = torch.compile(block, dynamic=True)
    return lambda: compiled(*inputs)


def focal_loss():
    """A detector's focal loss against class numbers, forward and backward."""

    def loss(logits, labels):
        target = (labels[..., None] == torch.arange(logits.size(-1), device="cuda")).float()
        p = logits.sigmoid()
        miss = p * (1 - target) + (1 - p) * target
        entropy = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        return ((0.75 - 0.5 * target) * miss**2 * entropy).sum((1, 2))

    logits = randn(4, 22_743, 91, grad=True)
    labels = torch.randint(-1, 91, (4, 22_743), device="cuda")
    compiled = torch.compile(loss, dynamic=True)

    def call():
        losses = compiled(logits, labels)
        return losses.detach(), *torch.autograd.grad(losses, logits, torch.ones_like(losses))

    return call


def cost_volume():
    """A stereo network's correlation of two feature maps at twelve disparities."""

    def volume(left, right):
        shifted = (F.pad(right, (d, 0))[..., : left.size(-1)] for d in range(12))
        return torch.stack([(left * each).mean(1) for each in shifted], 1).softmax(1)

    left, right = (randn(4, 24, 94, 311) for _ in range(2))
    compiled = torch.compile(volume)
    return lambda: compiled(left, right)


def factored_update():
    """Adafactor's update of one matrix, from the means of its squared rows and columns."""

    def update(weight, grad, rows, cols):
        square = grad * grad + 1e-30
        rows, cols = rows.lerp(square.mean(1), 0.1), cols.lerp(square.mean(0), 0.1)
        step = grad * (rows / rows.mean()).rsqrt()[:, None] * cols.rsqrt()
        return weight - 1e-2 * step / step.square().mean().sqrt().clamp(min=1), rows, cols

    inputs = randn(5_461, 2_050), randn(5_461, 2_050), randn(5_461).abs(), randn(2_050).abs()
    compiled = torch.compile(update)
    return lambda: compiled(*inputs)


WRITTEN = [biased_attention, scale_gradients, unfold, advantages, pack_groups, wave_step]
COMPILED = [modulated_norm, focal_loss, cost_volume, factored_update]
SUITES = {
    "assorted_written": {build.__name__: build for build in WRITTEN},
    "assorted_compiled": {build.__name__: build for build in COMPILED},
}
APPROXIMATE = {"biased_attention", "scale_gradients", "advantages", *SUITES["assorted_compiled"]}
