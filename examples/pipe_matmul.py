"""A persistent fp16 matmul: one warp loads tiles, and two warp groups each multiply half the rows.

Run it to check it against PyTorch, on a Hopper GPU or on the CPU.
"""

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from tilewright import tle


@triton.jit
def corner_of(tile, M, N, BM: tl.constexpr, BN: tl.constexpr, GROUP: tl.constexpr):
    """Tiles go down GROUP rows before they move right, so that those in flight share the cache."""
    per_group = GROUP * tl.cdiv(N, BN)
    first = tile // per_group * GROUP
    rows = tl.minimum(tl.cdiv(M, BM) - first, GROUP)
    return (first + tile % per_group % rows) * BM, tile % per_group // rows * BN


@triton.jit
def load_tiles(writer, a, b, M, N, K, GROUP: tl.constexpr):
    BM: tl.constexpr = a.block_shape[0]
    BK: tl.constexpr = b.block_shape[0]
    BN: tl.constexpr = b.block_shape[1]
    at = writer.cursor(0)
    for tile in range(tl.program_id(0), tl.cdiv(M, BM) * tl.cdiv(N, BN), tl.num_programs(0)):
        m, n = corner_of(tile, M, N, BM, BN, GROUP)
        for k in range(0, K, BK):
            slot = writer.acquire(at)
            tle.gpu.copy(a, slot.a, [BM, BK], [m, k])
            tle.gpu.copy(b, slot.b, [BK, BN], [k, n])
            writer.commit(at)
            at = at.advance()


@triton.jit
def multiply(reader, c, M, N, K, HALF: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr):
    ROWS: tl.constexpr = c.block_shape[0]
    BN: tl.constexpr = c.block_shape[1]
    own_rows = (HALF * ROWS + tl.arange(0, ROWS)[:, None], tl.arange(0, BK)[None, :])
    outgoing = tle.gpu.alloc([ROWS, BN], c.dtype)
    at = reader.cursor(0)
    for tile in range(tl.program_id(0), tl.cdiv(M, 2 * ROWS) * tl.cdiv(N, BN), tl.num_programs(0)):
        m, n = corner_of(tile, M, N, 2 * ROWS, BN, GROUP)
        total = tl.zeros((ROWS, BN), tl.float32)
        for _ in range(0, K, BK):
            slot = reader.wait(at).slot
            left = tl.load(tle.gpu.local_ptr(slot.a, own_rows))
            total = tl.dot(left, tl.load(tle.gpu.local_ptr(slot.b)), total)
            reader.release(at)
            at = at.advance()
        tl.store(tle.gpu.local_ptr(outgoing), total)
        tle.gpu.copy(outgoing, c, [ROWS, BN], [m + HALF * ROWS, n])


@triton.jit
def matmul_kernel(a, b, c, M, N, K, STAGES: tl.constexpr, GROUP: tl.constexpr):
    BM: tl.constexpr = a.block_shape[0]
    BK: tl.constexpr = b.block_shape[0]
    BN: tl.constexpr = b.block_shape[1]
    tiles = tle.pipe(
        capacity=STAGES,
        readers=("top", "bottom"),
        a=tle.gpu.alloc([STAGES, BM, BK], a.dtype),
        b=tle.gpu.alloc([STAGES, BK, BN], b.dtype),
    )
    tle.gpu.warp_specialize(
        [
            (multiply, (tiles.reader("top"), c, M, N, K, 0, BK, GROUP)),
            (multiply, (tiles.reader("bottom"), c, M, N, K, 1, BK, GROUP)),
            (load_tiles, (tiles.writer(), a, b, M, N, K, GROUP)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[232, 40],
    )


def processors(device):
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).multi_processor_count
    return torch.get_num_threads()


def matmul(a, b, block=(128, 256, 64), stages=3, group=16):
    """`a @ b`. Rows must start at multiples of 16 bytes, as tensor descriptors require."""
    (M, K), N, (BM, BN, BK) = a.shape, b.shape[1], block
    c = a.new_empty((M, N))
    programs = min(triton.cdiv(M, BM) * triton.cdiv(N, BN), processors(a.device))
    matmul_kernel[(programs,)](
        TensorDescriptor.from_tensor(a, [BM, BK]),
        TensorDescriptor.from_tensor(b, [BK, BN]),
        TensorDescriptor.from_tensor(c, [BM // 2, BN]),
        *(M, N, K, stages, group),
    )
    return c


if __name__ == "__main__":
    device = triton.runtime.driver.active.get_active_torch_device()
    a, b = (torch.randn(shape, device=device).half() for shape in ((1000, 328), (328, 520)))
    torch.testing.assert_close(matmul(a, b).float(), a.float() @ b.float(), atol=2e-2, rtol=2e-3)
    print(f"matmul is right on {device}")
