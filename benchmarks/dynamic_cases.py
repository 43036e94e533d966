"""Workloads for `gpu.py`: `torch.compile` with dynamic shapes, and kernels in a user's style.

A model that had not read the compiler wrote them. The suite `widths` repeats one at other widths.
"""

import functools

import torch
import torch.nn.functional as F
import triton
import triton.language as tl


def randn(*shape, dtype=torch.float32, grad=False):
    return torch.randn(*shape, dtype=dtype, device="cuda", requires_grad=grad)


def with_gradient(function, x, *more):
    """A call that runs the compiled function forward and backward."""
    compiled = torch.compile(function, dynamic=True)
    seed = torch.randn_like(function(x, *more))

    def call():
        y = compiled(x, *more)
        return y.detach(), *torch.autograd.grad(y, x, seed)

    return call


def stem_pool():
    """The end of a ResNet's stem, forward and backward."""
    return with_gradient(
        lambda x: F.max_pool2d(F.relu(x), 3, 2, 1), randn(12, 48, 118, 150, grad=True)
    )


def decoder_skip():
    """A U-Net's step up: interpolate, join the skip connection, and pad by reflection."""

    def step(low, skip):
        up = F.interpolate(low, size=skip.shape[-2:], mode="bilinear", align_corners=False)
        return F.pad(torch.cat([up, skip], 1), (1, 1, 1, 1), mode="reflect")

    compiled = torch.compile(step, dynamic=True)
    low, skip = randn(6, 40, 45, 61, dtype=torch.half), randn(6, 24, 91, 123, dtype=torch.half)
    return lambda: compiled(low, skip)


def shifted_windows():
    """Swin's layer norm, cyclic shift and partition into windows."""

    def partition(x, weight):
        batch, height, width, channels = x.shape
        x = torch.roll(F.layer_norm(x, (channels,), weight), (-3, -3), (1, 2))
        x = x.view(batch, height // 7, 7, width // 7, 7, channels)
        return x.permute(0, 1, 3, 2, 4, 5).reshape(-1, 49, channels)

    compiled = torch.compile(partition, dynamic=True)
    x, weight = randn(24, 56, 84, 96, dtype=torch.bfloat16), randn(96, dtype=torch.bfloat16)
    return lambda: compiled(x, weight)


def masked_mean_embedding():
    """A sentence encoder's lookup, mean over the real tokens, and normalization."""

    def encode(table, tokens, lengths):
        mask = (torch.arange(tokens.shape[1], device="cuda") < lengths[:, None])[..., None]
        return F.normalize((table[tokens] * mask).sum(1) / lengths[:, None], dim=-1)

    compiled = torch.compile(encode, dynamic=True)
    table, tokens = randn(50257, 312), torch.randint(50257, (700, 93), device="cuda")
    lengths = torch.randint(1, 94, (700,), device="cuda")
    return lambda: compiled(table, tokens, lengths)


@triton.jit
def _demosaic(raw, rgb, height, width, BLOCK: tl.constexpr):
    image = tl.program_id(1).to(tl.int64)
    pixel = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = pixel < height * width
    y, x = pixel // width, pixel % width
    corner = raw + image * height * width + (y - y % 2) * width + (x - x % 2)
    red = tl.load(corner, inside)
    green = (tl.load(corner + 1, inside) + tl.load(corner + width, inside)) // 2
    blue = tl.load(corner + width + 1, inside)
    out = rgb + (image * height * width + pixel) * 3
    tl.store(out, (red >> 4).to(tl.uint8), inside)
    tl.store(out + 1, (green >> 4).to(tl.uint8), inside)
    tl.store(out + 2, (blue >> 4).to(tl.uint8), inside)


def demosaic():
    """Twelve-bit Bayer frames to interleaved RGB."""
    raw = torch.randint(4096, (8, 1080, 1918), dtype=torch.int16, device="cuda")
    rgb = torch.empty(*raw.shape, 3, dtype=torch.uint8, device="cuda")

    def call():
        _demosaic[triton.cdiv(1080 * 1918, 1024), 8](raw, rgb, 1080, 1918, BLOCK=1024)
        return rgb

    return call


@triton.jit
def _box_overlaps(a, b, out, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    i = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    j = tl.program_id(1) * COLS + tl.arange(0, COLS)[None, :]
    ax, ay = tl.load(a + 4 * i, i < rows), tl.load(a + 4 * i + 1, i < rows)
    aw, ah = tl.load(a + 4 * i + 2, i < rows), tl.load(a + 4 * i + 3, i < rows)
    bx, by = tl.load(b + 4 * j, j < cols), tl.load(b + 4 * j + 1, j < cols)
    bw, bh = tl.load(b + 4 * j + 2, j < cols), tl.load(b + 4 * j + 3, j < cols)
    w = tl.maximum(tl.minimum(ax + aw, bx + bw) - tl.maximum(ax, bx), 0.0)
    h = tl.maximum(tl.minimum(ay + ah, by + bh) - tl.maximum(ay, by), 0.0)
    overlap = w * h
    iou = overlap / (aw * ah + bw * bh - overlap)
    tl.store(out + i.to(tl.int64) * cols + j, iou, (i < rows) & (j < cols))


def box_overlaps():
    """Intersection over union of each anchor with each proposal."""
    a, b = (torch.randint(1, 200, (n, 4), device="cuda").float() for n in (9001, 2503))
    out = torch.empty(9001, 2503, device="cuda")

    def call():
        _box_overlaps[triton.cdiv(9001, 32), triton.cdiv(2503, 64)](a, b, out, 9001, 2503, 32, 64)
        return out

    return call


@triton.jit
def _neighbour_means(x, starts, neighbours, out, width, EDGES: tl.constexpr, WIDTH: tl.constexpr):
    node = tl.program_id(0)
    first, last = tl.load(starts + node), tl.load(starts + node + 1)
    column = tl.arange(0, WIDTH)
    total = tl.zeros([WIDTH], tl.float32)
    for start in range(first, last, EDGES):
        edge = start + tl.arange(0, EDGES)
        other = tl.load(neighbours + edge, edge < last, 0)
        mask = (edge < last)[:, None] & (column < width)[None, :]
        total += tl.sum(tl.load(x + other[:, None] * width + column, mask, 0.0).to(tl.float32), 0)
    tl.store(out + node * width + column, total / tl.maximum(last - first, 1), column < width)


def neighbour_means(width=100):
    """GraphSAGE's aggregation over a graph in compressed rows."""
    nodes, block = 40000, triton.next_power_of_2(width)
    starts = F.pad(torch.randint(40, (nodes,), device="cuda").cumsum(0), (1, 0))
    neighbours = torch.randint(nodes, (int(starts[-1]),), device="cuda")
    x, out = randn(nodes, width, dtype=torch.half), randn(nodes, width)

    def call():
        _neighbour_means[(nodes,)](x, starts, neighbours, out, width, 16, block)
        return out

    return call


@triton.jit
def _nearest_centres(
    x, centres, norms, labels, n, k, DIM: tl.constexpr, ROWS: tl.constexpr, COLS: tl.constexpr
):
    row, d = tl.program_id(0) * ROWS + tl.arange(0, ROWS), tl.arange(0, DIM)
    points = tl.load(x + row[:, None] * DIM + d, row[:, None] < n, 0.0)
    best, label = tl.full([ROWS], float("inf"), tl.float32), tl.zeros([ROWS], tl.int32)
    for start in range(0, k, COLS):
        col = start + tl.arange(0, COLS)
        block = tl.load(centres + col[None, :] * DIM + d[:, None], col[None, :] < k, 0.0)
        distance = tl.load(norms + col, col < k, float("inf")) - 2 * tl.dot(points, block)
        least, place = tl.min(distance, 1, return_indices=True)
        label = tl.where(least < best, start + place, label)
        best = tl.minimum(best, least)
    tl.store(labels + row, label, row < n)


def nearest_centres():
    """The assignment step of k-means."""
    x, centres = randn(100000, 64, dtype=torch.half), randn(1000, 64, dtype=torch.half)
    norms = centres.float().square().sum(1)
    labels = torch.empty(len(x), dtype=torch.int32, device="cuda")

    def call():
        grid = (triton.cdiv(len(x), 64),)
        _nearest_centres[grid](x, centres, norms, labels, len(x), len(centres), 64, 64, 64)
        return labels

    return call


COMPILED = [stem_pool, decoder_skip, shifted_windows, masked_mean_embedding]
WRITTEN = [demosaic, box_overlaps, neighbour_means, nearest_centres]
SUITES = {
    "dynamic": {build.__name__: build for build in COMPILED},
    "written": {build.__name__: build for build in WRITTEN},
    "widths": {f"neighbours_{n}": functools.partial(neighbour_means, n) for n in (128, 200, 256)},
}
APPROXIMATE = {"shifted_windows", "masked_mean_embedding", "neighbour_means", *SUITES["widths"]}
