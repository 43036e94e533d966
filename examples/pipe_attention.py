"""Flash attention: one warp loads keys and values, and two warp groups each take half the queries.

A group starts the scores of one block and the output of the block before, and computes the softmax
while the second of those runs. Run it to check it against PyTorch, on a Hopper GPU or on the CPU.
"""

import math

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from tilewright import tle


@triton.jit
def locate(tile, N, BM: tl.constexpr, BN: tl.constexpr, CAUSAL: tl.constexpr):
    """A tile's head, its first query, and how many blocks of keys it sees."""
    per_head = tl.cdiv(N, BM)
    row = (per_head - 1 - tile % per_head) * BM
    return tile // per_head, row, tl.cdiv(tl.minimum(row + BM, N) if CAUSAL else N, BN)


@triton.jit
def load_tiles(queries, keys, values, q, k, v, tiles, N, CAUSAL: tl.constexpr):
    BM: tl.constexpr = q.block_shape[1]
    BN: tl.constexpr = k.block_shape[1]
    D: tl.constexpr = k.block_shape[2]
    turn, at = queries.cursor(0), keys.cursor(0)
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        head, row, blocks = locate(tile, N, BM, BN, CAUSAL)
        tle.gpu.copy(q, queries.acquire(turn).q, [BM, D], [head, row, 0])
        queries.commit(turn)
        turn = turn.advance()
        # The last block comes first: it is the only one that needs a mask.
        for block in range(blocks):
            column = (blocks - 1 - block) * BN
            tle.gpu.copy(k, keys.acquire(at).k, [BN, D], [head, column, 0])
            keys.commit(at)
            tle.gpu.copy(v, values.acquire(at).v, [BN, D], [head, column, 0])
            values.commit(at)
            at = at.advance()


@triton.jit
def attend(queries, keys, values, out, tiles, N, scale, HALF: tl.constexpr, BN: tl.constexpr,
           CAUSAL: tl.constexpr):  # fmt: skip
    ROWS: tl.constexpr = out.block_shape[1]
    D: tl.constexpr = out.block_shape[2]
    rows = HALF * ROWS + tl.arange(0, ROWS)[:, None]
    outgoing = tle.gpu.alloc([ROWS, D], out.dtype)
    turn, at = queries.cursor(0), keys.cursor(0)
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        head, row, blocks = locate(tile, N, 2 * ROWS, BN, CAUSAL)
        q = tle.gpu.local_ptr(queries.wait(turn).slot.q, (rows, tl.arange(0, D)[None, :]))
        scores = tl.dot(tl.load(q), tl.load(tle.gpu.local_ptr(keys.wait(at).slot.k)).T)
        keys.release(at)
        columns = (blocks - 1) * BN + tl.arange(0, BN)[None, :]
        scores = tl.where(columns <= row + rows if CAUSAL else columns < N, scores, -float("inf"))
        peak = tl.max(scores, 1) * scale
        weights = tl.exp2(scores * scale - peak[:, None])
        total = tl.sum(weights, 1)
        p = weights.to(out.dtype)
        result = tl.zeros((ROWS, D), tl.float32)

        for _ in range(1, blocks):
            before, at = at, at.advance()
            scores = tl.dot(tl.load(q), tl.load(tle.gpu.local_ptr(keys.wait(at).slot.k)).T)
            result = tl.dot(p, tl.load(tle.gpu.local_ptr(values.wait(before).slot.v)), result)
            keys.release(at)
            new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
            weights = tl.exp2(scores * scale - new_peak[:, None])
            decay, peak = tl.exp2(peak - new_peak), new_peak
            total = total * decay + tl.sum(weights, 1)
            values.release(before)
            result *= decay[:, None]
            p = weights.to(out.dtype)

        queries.release(turn)
        result = tl.dot(p, tl.load(tle.gpu.local_ptr(values.wait(at).slot.v)), result)
        values.release(at)
        turn, at = turn.advance(), at.advance()
        tl.store(tle.gpu.local_ptr(outgoing), result * (1 / total)[:, None])
        tle.gpu.copy(outgoing, out, [ROWS, D], [head, row + HALF * ROWS, 0])


@triton.jit
def attention_kernel(q, k, v, out, tiles, N, scale, STAGES: tl.constexpr, CAUSAL: tl.constexpr):
    BM: tl.constexpr = q.block_shape[1]
    BN: tl.constexpr = k.block_shape[1]
    D: tl.constexpr = k.block_shape[2]
    halves: tl.constexpr = ("top", "bottom")
    queries = tle.pipe(capacity=1, readers=halves, q=tle.gpu.alloc([1, BM, D], q.dtype))
    keys = tle.pipe(capacity=STAGES, readers=halves, k=tle.gpu.alloc([STAGES, BN, D], k.dtype))
    values = tle.pipe(capacity=STAGES, readers=halves, v=tle.gpu.alloc([STAGES, BN, D], v.dtype))
    tle.gpu.warp_specialize(
        [
            (attend, (queries.reader("top"), keys.reader("top"), values.reader("top"),
                      out, tiles, N, scale, 0, BN, CAUSAL)),
            (attend, (queries.reader("bottom"), keys.reader("bottom"), values.reader("bottom"),
                      out, tiles, N, scale, 1, BN, CAUSAL)),
            (load_tiles, (queries.writer(), keys.writer(), values.writer(),
                          q, k, v, tiles, N, CAUSAL)),
        ],
        worker_num_warps=[4, 1],
        worker_num_regs=[240, 24],
    )  # fmt: skip


def attention(q, k, v, causal=False, stages=2):
    """Self-attention of contiguous 16-bit tensors of shape (batch, heads, length, 64 or 128)."""
    (N, D), block = q.shape[-2:], 128
    out = torch.empty_like(q)
    tiles = q.shape[:-2].numel() * triton.cdiv(N, block)
    programs = tiles
    # Causal tiles differ in length, so the GPU's own scheduler shares them out better.
    if not causal:
        limit = torch.cuda.get_device_properties(q.device).multi_processor_count if q.is_cuda else 4
        programs = min(tiles, limit)
    descriptors = [
        TensorDescriptor.from_tensor(tensor.view(-1, N, D), [1, rows, D])
        for tensor, rows in ((q, block), (k, block), (v, block), (out, block // 2))
    ]
    scale = math.log2(math.e) / math.sqrt(D)
    attention_kernel[(programs,)](*descriptors, tiles, N, scale, stages, causal)
    return out


if __name__ == "__main__":
    device = triton.runtime.driver.active.get_active_torch_device()
    q, k, v = torch.randn(3, 2, 3, 333, 128, device=device).half()
    for causal in (False, True):
        expected = torch.nn.functional.scaled_dot_product_attention(
            q.float(), k.float(), v.float(), is_causal=causal
        )
        torch.testing.assert_close(
            attention(q, k, v, causal).float(), expected, atol=2e-3, rtol=2e-3
        )
    print(f"attention is right on {device}")
