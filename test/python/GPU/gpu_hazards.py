"""Kernels that stock Triton runs rightly by luck: their accesses stay narrow, or in order.

Each case takes `jit`, which gives a kernel with no binaries yet, and a device.
"""

import functools

import torch
import triton
import triton.language as tl

# Wider accesses.


@triton.jit
def windows(x, out, size, REVERSED: tl.constexpr):
    t = tl.program_id(0) * 32 + tl.arange(0, 32)
    k = tl.arange(0, 64)
    first = size - t if REVERSED else t * size + t
    tl.store(out + t[:, None] * 64 + k[None, :], tl.load(x + first[:, None] + k[None, :]))


@triton.jit
def toeplitz(w, x, out, middle, depth):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    k = tl.arange(0, 64)
    first = middle - i
    total = tl.zeros((64, 64), tl.float32)
    for s in range(0, depth, 64):
        a = tl.load(w + first[:, None] + (s + k)[None, :])
        total = tl.dot(a, tl.load(x + (s + k)[:, None] * 64 + k[None, :]), total)
    tl.store(out + i[:, None] * 64 + k[None, :], total)


@triton.jit
def signed_cycle(x, out, shift, period, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + period + (i - shift) % period, i < n), i < n)


@triton.jit
def hinted_cycle(x, out, period, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    j = tl.max_contiguous(tl.multiple_of(i % period, 1024), 1024)
    tl.store(out + i, tl.load(x + j, i.to(tl.int64) < n))


def counting(count, device, dtype=torch.float16):
    return (torch.arange(count, device=device) % 127).to(dtype)


def gathered_windows(jit, device, is_reversed):
    x, out = counting(1 << 19, device), torch.zeros(256, 64, device=device).half()
    jit(windows)[(8,)](x, out, 1000, is_reversed)
    t, k = torch.arange(256, device=device)[:, None], torch.arange(64, device=device)
    return out, x[(1000 - t if is_reversed else 1001 * t) + k]


def diagonal_band(jit, device):
    return gathered_windows(jit, device, False)


def reversed_windows(jit, device):
    return gathered_windows(jit, device, True)


def toeplitz_after_warm_up(jit, device):
    w, x = counting(2048, device) % 5, counting(256 * 64, device).view(256, 64) % 3
    out, kernel = torch.zeros(128, 64, device=device), jit(toeplitz)
    kernel.warmup(w, x, out, 1004, 256, grid=(2,))  # the binary that torch.compile gets too
    kernel[(2,)](w, x, out, 1004, 256)
    rows = w.cpu()[1004 - torch.arange(128)[:, None] + torch.arange(256)]
    return out.cpu(), rows.float() @ x.cpu().float()


def negative_remainder(jit, device):
    x, out = counting(128, device, torch.float32), torch.zeros(4004, device=device)
    jit(signed_cycle)[(4,)](x, out, 2048, 32, 4004)
    return out, x[32 + (torch.arange(4004, device=device) - 2048).fmod(32)]


def false_max_contiguous_without_its_mask(jit, device):
    x = counting(2048, device, torch.int8)
    out = torch.zeros(4096, device=device, dtype=torch.int8)
    jit(hinted_cycle)[(4,)](x, out, 1001, 4097)
    return out, x[torch.arange(4096, device=device) % 1001]


# Races. A tile of 15 by 63 halves lies at every 1024th element.


@triton.jit
def shift_tile(src, dst, rows, cols, step):
    i, j = tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
    y = tl.minimum(tl.maximum(i + step, 0), rows - 1)
    x = tl.minimum(tl.maximum(j + step, 0), cols - 1)
    live, at = (i < rows) & (j < cols), tl.program_id(0) * 1024
    tl.store(dst + at + i * cols + j, tl.load(src + at + y * cols + x, live), live)


@triton.jit
def shift_in_place(a, b, choice, rows, cols, step, ROUTE: tl.constexpr):
    if ROUTE == "one argument":
        shift_tile(a, a, rows, cols, step)
    elif ROUTE == "two arguments":
        shift_tile(b, a, rows, cols, step)
    elif ROUTE == "if":
        shift_tile(a if choice > 2 else b, a, rows, cols, step)
    elif ROUTE == "where":
        shift_tile(tl.where(choice > 2, a, b), a, rows, cols, step)


ROUTES = ["one argument", "two arguments", "if", "where"]


def in_place(route, jit, device):
    tiles = 1 << (16 if device == "cuda" else 4)
    y = (torch.arange(15, device=device) + 3).clamp(max=14)[:, None]
    sources = (y * 63 + (torch.arange(63, device=device) + 3).clamp(max=62)).flatten()
    tile, kernel = counting(1024, device) + 1, jit(shift_in_place)
    want = tile[sources]
    for _ in range(20):
        a = tile.repeat(tiles, 1)
        kernel[(tiles,)](a, a if route == "two arguments" else a.clone(), 3, 15, 63, 3, route)
        if not (a[:, :945] == want).all():
            break
    return a[:, :945], want.expand(tiles, -1)


@triton.jit
def read_back(a, b, starts, out, choice, n):
    j, row = tl.arange(0, 1024), tl.program_id(0)
    tl.store(a + row * n + j, j.to(tl.float16), j < n)
    p = b if choice > 2 else a
    tl.store(out + row * n + j, tl.load(p + tl.load(starts + row) + j, j < n), j < n)


def own_store_read_back(jit, device):
    rows = 1 << (15 if device == "cuda" else 4)
    a, out = torch.full((2, rows, 1000), -1.0, device=device).half()
    starts = torch.arange(rows, device=device, dtype=torch.int32) * 1000
    jit(read_back)[(rows,)](a, out, starts, out, 2, 1000)
    return out, torch.arange(1000, device=device).half().expand(rows, -1)


# Results that are promised to equal stock's, bit for bit.


@triton.jit
def padded_affine(x, out, scale, bias, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    y = tl.where(i < n, tl.load(x + i, i < n).to(tl.float32) * scale, 0.0)
    tl.store(out + i, y + bias)


def affine(jit, device):
    out = torch.zeros(65536, device=device)
    jit(padded_affine)[(64,)](counting(65537, device, torch.int8), out, 1.1, 0.3, 65537)
    return out


FATAL = {
    case.__name__: case
    for case in (
        diagonal_band,
        reversed_windows,
        toeplitz_after_warm_up,
        false_max_contiguous_without_its_mask,
    )
}
QUIET = {
    "negative_remainder": negative_remainder,
    "own_store_read_back": own_store_read_back,
    **{f"in place, {route}": functools.partial(in_place, route) for route in ROUTES},
}
LIKE_STOCK = {
    "multiply-add across a dropped mask": affine,
}
