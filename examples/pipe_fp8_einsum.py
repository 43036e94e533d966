"""The fp8 einsum `bhr,hdr->bhd`, with a scale for each 128 columns of `x` and 128 x 128 of `y`.

Its positions are plain counters, which the compiler turns into cursors. With `CURSORS` the kernel
carries cursors itself, to compare the two. Run it to check it, on a Hopper GPU or on the CPU.
"""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from tilewright import tle

BLOCK = tl.constexpr(128)


@triton.jit
def locate(tile, B, D, ROWS: tl.constexpr):
    down, across = tl.cdiv(B, ROWS), tl.cdiv(D, BLOCK)
    return tile // (down * across), tile % down * ROWS, tile // down % across


@triton.jit
def load_tiles(writer, x, y, tiles, B, D, R, CURSORS: tl.constexpr):
    ROWS: tl.constexpr = x.block_shape[1]
    at = writer.cursor(0) if CURSORS else 0
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        head, row, column = locate(tile, B, D, ROWS)
        for r in range(0, R, BLOCK):
            slot = writer.acquire(at)
            tle.gpu.copy(x, slot.x, [ROWS, BLOCK], [head, row, r])
            tle.gpu.copy(y, slot.y, [BLOCK, BLOCK], [head, column * BLOCK, r])
            writer.commit(at)
            at = at.advance() if CURSORS else at + 1


@triton.jit
def multiply(reader, x_scales, y_scales, out, tiles, B, H, D, R, ROWS: tl.constexpr,
             CURSORS: tl.constexpr):  # fmt: skip
    at = reader.cursor(0) if CURSORS else 0
    steps = tl.cdiv(R, BLOCK)
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        head, row, column = locate(tile, B, D, ROWS)
        rows = row + tl.arange(0, ROWS)
        row_scales = x_scales + (tl.minimum(rows, B - 1) * H + head) * steps
        block_scales = y_scales + (head * tl.cdiv(D, BLOCK) + column) * steps
        total = tl.zeros((ROWS, BLOCK), tl.float32)
        for step in range(steps):
            scales = tl.load(row_scales + step) * tl.load(block_scales + step)
            slot = reader.wait(at).slot
            product = tl.dot(
                tl.load(tle.gpu.local_ptr(slot.x)), tl.load(tle.gpu.local_ptr(slot.y)).T
            )
            reader.release(at)
            total += product * scales[:, None]
            at = at.advance() if CURSORS else at + 1
        columns = column * BLOCK + tl.arange(0, BLOCK)[None, :]
        inside = (rows[:, None] < B) & (columns < D)
        tl.store(out + (rows[:, None] * H + head) * D + columns, total, inside)


@triton.jit
def einsum_kernel(x, y, x_scales, y_scales, out, tiles, B, H, D, R, STAGES: tl.constexpr,
                  CURSORS: tl.constexpr):  # fmt: skip
    ROWS: tl.constexpr = x.block_shape[1]
    operands = tle.pipe(
        capacity=STAGES,
        x=tle.gpu.alloc([STAGES, ROWS, BLOCK], x.dtype),
        y=tle.gpu.alloc([STAGES, BLOCK, BLOCK], y.dtype),
    )
    reader, writer = operands.reader(), operands.writer()
    tle.gpu.warp_specialize(
        [
            (multiply, (reader, x_scales, y_scales, out, tiles, B, H, D, R, ROWS, CURSORS)),
            (load_tiles, (writer, x, y, tiles, B, D, R, CURSORS)),
        ],
        worker_num_warps=[1],
        worker_num_regs=[40],
    )


def einsum(x, x_scales, y, y_scales, stages=7, cursors=False):
    """Gives bf16. All four are contiguous, and `r` is a multiple of 16."""
    (B, H, R), D, rows, block = x.shape, y.shape[1], 64, BLOCK.value
    out = torch.empty((B, H, D), dtype=torch.bfloat16, device=x.device)
    tiles = H * triton.cdiv(B, rows) * triton.cdiv(D, block)
    limit = torch.cuda.get_device_properties(x.device).multi_processor_count if x.is_cuda else 4
    einsum_kernel[(min(tiles, limit),)](
        TensorDescriptor.from_tensor(x.transpose(0, 1), [1, rows, block]),
        TensorDescriptor.from_tensor(y, [1, block, block]),
        *(x_scales, y_scales, out, tiles, B, H, D, R, stages, cursors),
    )
    return out


def random_operands(B, H, D, R, device):
    blocks = triton.cdiv(R, BLOCK.value)
    return (
        torch.randn(B, H, R, device=device).to(torch.float8_e4m3fn),
        torch.rand(B, H, blocks, device=device),
        torch.randn(H, D, R, device=device).to(torch.float8_e4m3fn),
        torch.rand(H, triton.cdiv(D, BLOCK.value), blocks, device=device),
    )


def reference(x, x_scales, y, y_scales):
    block, (_, D, R) = BLOCK.value, y.shape
    x = x.double() * x_scales.repeat_interleave(block, 2)[..., :R]
    y = y.double() * y_scales.repeat_interleave(block, 1).repeat_interleave(block, 2)[:, :D, :R]
    return torch.einsum("bhr,hdr->bhd", x, y)


if __name__ == "__main__":
    device = triton.runtime.driver.active.get_active_torch_device()
    operands = random_operands(70, 3, 200, 1200, device)
    torch.testing.assert_close(
        einsum(*operands).double(), reference(*operands), atol=5e-2, rtol=1e-2
    )
    print(f"einsum is right on {device}")
