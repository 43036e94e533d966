"""Kernels whose layouts change build for each architecture, and compute what they did before."""

import pytest
import torch
import triton
import triton.language as tl

from nvidia import OURS, STOCK, compile_for, launcher_on_cpu, needs_gpu, on_gpu, without_layouts


@triton.jit
def clamped_tile(x, out, rows, cols, pitch, pad):
    i, j = tl.program_id(0) * 32 + tl.arange(0, 32), tl.arange(0, 64)
    row = tl.where(i < pad, 0, tl.where(i - pad >= rows, rows - 1, i - pad))
    col = tl.where(j < pad, 0, tl.where(j - pad >= cols, cols - 1, j - pad))
    tile = tl.load(x + row[:, None] * pitch + col[None, :])
    tl.store(out + i[:, None] * 64 + j[None, :], tile)


@triton.jit
def window_sums(x, out, rows, cols, pitch, pad):
    i, j = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None], tl.arange(0, 64)[None, :]
    total = tl.zeros((16, 64), tl.int32)
    for step in range(pad + 1):
        row, col = i + step, (j + step) // 2
        if step % 2 == 0:
            total += tl.load(x + row * pitch + col, (row < rows) & (col < cols), 0)
        else:
            total -= 1
    tl.store(out + i * 64 + j, total)


@triton.jit
def keep_odd(x, out, rows, cols, pitch, pad):
    lanes, written, start = tl.arange(0, 1024), 0, 0
    out += tl.program_id(0) * 2048
    while start < pad * 1024:
        values = tl.load(x + start + lanes)
        keep = values & 1
        tl.store(out + written + tl.cumsum(keep) - 1, values, keep == 1)
        written += tl.sum(keep)
        start += 1024


@triton.jit
def row_peaks(x, out, rows, cols, pitch, pad):
    i, j = tl.program_id(0) * 8 + tl.arange(0, 8), tl.arange(0, 256)
    peak, where = tl.max(tl.load(x + i[:, None] * 256 + j[None, :]), 1, return_indices=True)
    tl.store(out + i, peak)
    tl.store(out + 16 + i, where)


@triton.jit
def random_bits(x, out, rows, cols, pitch, pad):
    lanes = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    first, second, _, _ = tl.randint4x(rows, lanes)
    tl.store(out + lanes, first)
    tl.store(out + 2048 + lanes, second)


@triton.jit
def transposed_gather(x, out, rows, cols, pitch, pad):
    i, j = tl.program_id(0) * 32 + tl.arange(0, 32), tl.arange(0, 64)
    tile = tl.load(x + tl.minimum(j, rows - 1)[:, None] * pitch + (i // 2)[None, :])
    tl.store(out + i[:, None] * 64 + j[None, :], tl.trans(tile) + i[:, None])


KERNELS = [clamped_tile, window_sums, keep_odd, row_peaks, random_bits, transposed_gather]
each_kernel = pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.__name__)


def arguments(device="cpu"):
    x = torch.randint(
        -99, 99, (4096,), generator=torch.Generator().manual_seed(0), dtype=torch.int32
    )
    return x.to(device), torch.zeros(4096, dtype=torch.int32, device=device), 27, 59, 61, 2


def result_of(launch, device="cpu"):
    given = arguments(device)
    launch(*given)
    assert given[1].any()
    return given[1]


def gathers_by_columns():
    """Older Tritons give a load without a contiguous axis a column-major layout."""
    return "order = [0, 1]" in compile_for(90, STOCK, clamped_tile, *arguments()).asm["ttgir"]


@each_kernel
@pytest.mark.parametrize("capability", [80, 90, 100])
def test_rewritten_kernels_build(kernel, capability):
    has_room = kernel in (keep_odd, row_peaks, random_bits) or gathers_by_columns()
    compiled = compile_for(capability, {"layouts": 1}, kernel, *arguments())
    assert (
        "layouts changed" if has_room else "layouts kept"
    ) in compiled.metadata.tilewright_remarks
    assert compiled.asm["cubin"].startswith(b"\x7fELF")


@each_kernel
def test_rewritten_kernels_compute_the_same_on_the_cpu(kernel, tmp_path):
    ttgir = compile_for(90, {"waits": 0}, kernel, *arguments()).asm["ttgir"]
    ttir = without_layouts(ttgir, tmp_path)
    expected, got = (result_of(launcher_on_cpu(kernel, (2,), ir, tmp_path)) for ir in (None, ttir))
    assert torch.equal(got, expected)


@needs_gpu
@each_kernel
@pytest.mark.parametrize(
    "options", [OURS, *({"force": number} for number in range(0, 20, 3))], ids=str
)
def test_rewritten_kernels_compute_the_same_on_the_gpu(kernel, options):
    results = []
    for side in (STOCK, options):
        with on_gpu(kernel, side):
            results.append(result_of(kernel[(2,)], "cuda"))
    assert torch.equal(*results)
