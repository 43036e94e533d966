"""Kernels that between them use all of tilewright.tle."""

import triton
import triton.language as tl

from tilewright import tle
from tilewright.tle import gpu


@triton.jit
def square(SIZE: tl.constexpr):
    return tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]


@triton.jit
def feed(queries, keys, q, k, n):
    tl.store(gpu.local_ptr(queries.acquire(0).q), tl.load(q + square(64)))
    queries.commit(0)
    for i in range(n):
        gpu.copy(k + i * 4096 + square(64), keys.acquire(i).k, [64, 64])
        keys.commit(i)
    keys.close(n)


@triton.jit
def drain(queries, keys):
    q = gpu.local_ptr(queries.wait(0).slot.q)
    total = tl.zeros((64, 64), tl.float32)
    at = keys.cursor(0)
    got = keys.wait(at)
    count = 0
    while not got.is_closed:
        total = tl.dot(tl.load(q), tl.load(gpu.local_ptr(got.slot.k)).T, total)
        keys.release(at)
        at = at.advance()
        got = keys.wait(at)
        count += 1
    return total, count


@triton.jit(do_not_specialize=["n"])
def until_closed(q, k, out, count, n):
    queries = tle.pipe(capacity=1, one_shot=True, q=gpu.alloc([1, 64, 64], tl.float16))
    keys = tle.pipe(capacity=3, k=gpu.alloc([3, 64, 64], tl.float16))
    total, seen = gpu.warp_specialize(
        [
            (drain, (queries.reader(), keys.reader())),
            (feed, (queries.writer(), keys.writer(), q, k, n)),
        ],
        [2],
        [104],
    )
    tl.store(out + square(64), total)
    tl.store(count, seen)


@triton.jit(do_not_specialize=["K"])
def software_pipeline(a, b, c, K, STAGES: tl.constexpr):
    """One partition that loads ahead of itself, and past the end, where no reader waits."""
    tiles = tle.pipe(
        capacity=STAGES,
        a=gpu.alloc([STAGES, 32, 64], a.dtype),
        b=gpu.alloc([STAGES, 32, 64], b.dtype),
    )
    writer, reader = tiles.writer(), tiles.reader()
    for early in tl.static_range(STAGES - 1):
        load_pair(writer, a, b, early)
    total = tl.zeros((64, 64), tl.float32)
    for k in range(0, K, 32):
        load_pair(writer, a, b, k // 32 + STAGES - 1)
        slot = reader.wait(k // 32).slot
        total = tl.dot(tl.load(gpu.local_ptr(slot.a)).T, tl.load(gpu.local_ptr(slot.b)), total)
        reader.release(k // 32)
    result = gpu.alloc([64, 64], tl.float32)
    tl.store(gpu.local_ptr(result), total)
    gpu.copy(result, c, [64, 64], [0, 0])


@triton.jit
def load_pair(writer, a, b, i):
    slot = writer.acquire(i)
    gpu.copy(a, slot.a, [32, 64], [i * 32, 0])
    gpu.copy(b, slot.b, [32, 64], [i * 32, 0])
    writer.commit(i)


@triton.jit
def write_rows(writer, x, rows, columns):
    count = 0
    for _ in range(rows):
        for _ in range(columns):
            slot = writer.acquire(count)
            values = tl.load(x + count * 32 + tl.arange(0, 32))
            tl.store(gpu.local_ptr(slot.same), values)
            tl.store(gpu.local_ptr(slot.twice), 2 * values)
            writer.commit(count)
            count += 1


@triton.jit
def read_same(reader, out, n):
    at = reader.cursor(0)
    for i in range(n):
        gpu.copy(reader.wait(at).slot.same, out + i * 32 + tl.arange(0, 32), [32])
        reader.release(at)
        at = at.advance()


@triton.jit
def read_twice(reader, out, n):
    if n == 0:
        return
    pointers = out + tl.arange(0, 32)
    for i in range(n):
        tl.store(pointers, tl.load(gpu.local_ptr(reader.wait(i).slot.twice)))
        reader.release(i)
        pointers += 32


@triton.jit(do_not_specialize=["rows", "columns"])
def two_readers(x, same, twice, rows, columns, CAPACITY: tl.constexpr):
    rows_pipe = tle.pipe(
        capacity=CAPACITY,
        readers=("first", "second"),
        same=gpu.alloc([CAPACITY, 32], tl.float32),
        twice=gpu.alloc([CAPACITY, 32], tl.float32),
    )
    gpu.warp_specialize(
        [
            (read_same, (rows_pipe.reader("first", fields=("same",)), same, rows * columns)),
            (read_twice, (rows_pipe.reader("second", fields=("twice",)), twice, rows * columns)),
            (write_rows, (rows_pipe.writer(), x, rows, columns)),
        ],
        [1, 2],
        [48, 48],
    )


@triton.jit
def send_and_collect(there, back, x, out, n):
    for i in range(n):
        gpu.copy(x, there.acquire(i).tile, [16, 64], [i * 16, 0])
        there.commit(i)
        gpu.copy(back.wait(i).slot.tile, out, [16, 64], [i * 16, 0])
        back.release(i)


@triton.jit
def negate_in_place(there, back, n):
    for i in range(n):
        values = tl.load(gpu.local_ptr(there.wait(i).slot.tile))
        tl.store(gpu.local_ptr(back.acquire(i).tile), -values)
        there.release(i)
        back.commit(i)


@triton.jit
def round_trip(x, out, n):
    """Two pipes over one buffer, and partitions that start twice."""
    shared = gpu.alloc([2, 16, 64], x.dtype)
    there, back = tle.pipe(capacity=2, tile=shared), tle.pipe(capacity=2, tile=shared)
    for _ in range(2):
        gpu.warp_specialize(
            [
                (send_and_collect, (there.writer(), back.reader(), x, out, n)),
                (negate_in_place, (there.reader(), back.writer(), n)),
            ],
            [4],
            [64],
        )


@triton.jit
def shuffle(x, order, out, last, limit, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """out[i, j] = x[order[i], COLUMNS - 1 - j], with -1 in columns from `limit`, 7 in row 0."""
    slots = gpu.alloc([3, ROWS, COLUMNS], x.dtype.element_ty)
    rows, columns = tl.arange(0, ROWS)[:, None], tl.arange(0, COLUMNS)[None, :]
    whole = gpu.local_ptr(slots.slot(2))
    tl.store(whole, tl.load(x + rows * COLUMNS + columns))
    picked = gpu.local_ptr(slots, (2, tl.load(order + rows), COLUMNS - 1 - columns))
    tl.store(whole, tl.load(picked, columns < limit, -1))
    tl.store(whole, 7, rows == 0)
    tl.store(out + rows * COLUMNS + columns, tl.load(whole))
    tl.store(last, tl.load(gpu.local_ptr(slots.slot(2), (ROWS - 1, 0)) + 1))


@triton.jit
def changed_after_load(x, out):
    """A load is a snapshot, even where a dot could read the buffer in place."""
    buffer = gpu.alloc([64, 128], tl.float16)
    rows, columns = tl.arange(0, 64)[:, None], tl.arange(0, 64)[None, :]
    left, right = (
        gpu.local_ptr(buffer, (rows, columns)),
        gpu.local_ptr(buffer, (rows, 64 + columns)),
    )
    tl.store(left, tl.load(x + square(64)))
    tl.store(right, tl.load(x + 4096 + square(64)))
    old = tl.load(right)
    total = tl.dot(tl.load(left), tl.load(right))
    tl.store(right, tl.load(x + 8192 + square(64)))
    tl.store(out + square(64), tl.dot(tl.load(right), old, total))


@triton.jit
def load_in_pairs(writer, a, b, n):
    for pair in range(n // 2):
        writer.acquire(2 * pair + 1)
        load_pair(writer, a, b, 2 * pair)
        load_pair(writer, a, b, 2 * pair + 1)


@triton.jit
def accumulate(reader, n):
    total = tl.zeros((64, 64), tl.float32)
    for i in range(n):
        slot = reader.wait(i).slot
        total = tl.dot(tl.load(gpu.local_ptr(slot.a)).T, tl.load(gpu.local_ptr(slot.b)), total)
        reader.release(i)
    return total


@triton.jit
def greedy_writer(a, b, c, n):
    """The writer needs both slots at once, so the reader must not hold one while it waits."""
    tiles = tle.pipe(
        capacity=2, a=gpu.alloc([2, 32, 64], a.dtype), b=gpu.alloc([2, 32, 64], b.dtype)
    )
    total = gpu.warp_specialize(
        [(accumulate, (tiles.reader(), n)), (load_in_pairs, (tiles.writer(), a, b, n))], [1], [40]
    )
    c.store([0, 0], total)


@triton.jit
def send_blocks(writer, x, flag, n):
    block = tl.make_block_ptr(x, (n * 8, 16), (16, 1), (0, 0), (8, 16), (1, 0))
    for i in range(n):
        tl.store(gpu.local_ptr(writer.acquire(i).tile), tl.load(block))
        writer.commit(i)
        block = tl.advance(block, (8, 0))
    tl.atomic_xchg(flag, 1)


@triton.jit
def add_blocks(reader, flag, n):
    while tl.atomic_add(flag, 0) == 0:
        pass
    even, odd = tl.zeros((8, 16), tl.float32), tl.zeros((8, 16), tl.float32)
    for i in range(n):
        even, odd = odd, even + tl.load(gpu.local_ptr(reader.wait(i).slot.tile))
        reader.release(i)
    return even - odd


@triton.jit
def spins_on_a_flag(x, flag, out, n):
    """Block pointers and tensors that swap cross a wait, and one wait is not on a pipe."""
    tiles = tle.pipe(capacity=8, tile=gpu.alloc([8, 8, 16], tl.float32))
    total = gpu.warp_specialize(
        [(add_blocks, (tiles.reader(), flag, n)), (send_blocks, (tiles.writer(), x, flag, n))],
        [1],
        [64],
    )
    tl.store(out + tl.arange(0, 8)[:, None] * 16 + tl.arange(0, 16), total)


@triton.jit
def _fill_then_reuse(writer, done, tiles, n, turn):
    for i in range(n):
        tl.store(tle.gpu.local_ptr(writer.acquire(turn * n + i).tile), i + tl.arange(0, 32))
        writer.commit(turn * n + i)
    writer.pipe.wait_drained()
    done.acquire(turn)
    tl.store(tle.gpu.local_ptr(tiles.slot(0)), tl.full((32,), 100 + turn, tl.float32))
    done.commit(turn)
    done.pipe.wait_drained()


@triton.jit
def _sum_then_reuse(reader, done, tiles, out, n, turn):
    total = tl.zeros((32,), tl.float32)
    for i in range(n):
        total += tl.load(tle.gpu.local_ptr(reader.wait(turn * n + i).slot.tile))
        reader.release(turn * n + i)
    reader.pipe.wait_drained()
    done.wait(turn)
    tl.store(out + turn * 64 + tl.arange(0, 32), total + tl.load(tle.gpu.local_ptr(tiles.slot(0))))
    done.release(turn)
    done.pipe.wait_drained()


@triton.jit
def drained_twice(out, n, CAPACITY: tl.constexpr):
    tiles = tle.gpu.alloc([CAPACITY, 32], tl.float32)
    data = tle.pipe(capacity=CAPACITY, readers=("a", "b"), tile=tiles)
    done = tle.pipe(capacity=1, readers=("a", "b"))
    for turn in range(2):
        tle.gpu.warp_specialize(
            [
                (_sum_then_reuse, (data.reader("a"), done.reader("a"), tiles, out, n, turn)),
                (_sum_then_reuse, (data.reader("b"), done.reader("b"), tiles, out + 32, n, turn)),
                (_fill_then_reuse, (data.writer(), done.writer(), tiles, n, turn)),
            ],
            [1, 1],
            [40, 40],
        )


ROW_MAJOR = tl.constexpr(tle.gpu.swizzled_shared_layout.make_default(rank=2))


@triton.jit
def reversed_tiles(x, out, n):
    swizzled: tl.constexpr = tle.gpu.swizzled_shared_layout(8, 1, 8, [1, 0], [1, 1])
    first = tle.gpu.alloc([8, 16], tl.float32, layout=swizzled)
    second = tle.gpu.alloc([8, 16], tl.float32, layout=ROW_MAJOR)
    third = tle.gpu.alloc([128], tl.float32, layout=tle.gpu.swizzled_shared_layout.make_default(1))
    flat = tl.arange(0, 128)
    for i in tle.pipeline(0, n, 1, num_stages=2):
        tl.store(tle.gpu.local_ptr(first, offsets=flat), tl.load(x + i * 128 + flat))
        tl.store(tle.gpu.local_ptr(second), tl.load(tle.gpu.local_ptr(first)))
        tl.store(tle.gpu.local_ptr(third), tl.load(tle.gpu.local_ptr(second, offsets=127 - flat)))
        tl.store(out + i * 128 + flat, tl.load(tle.gpu.local_ptr(third)))


@triton.jit
def exclusive_sums(x, before, totals, REVERSE: tl.constexpr):
    places = tl.arange(0, 4)[:, None] * 64 + tl.arange(0, 64)[None, :]
    sums, total = tle.cumsum(tl.load(x + places), axis=1, reverse=REVERSE)
    tl.store(before + places, sums)
    tl.store(totals + tl.arange(0, 4), total)


@triton.jit
def boxes(x, out, lasts, n, SLOTS: tl.constexpr, LAST_ROW: tl.constexpr):
    """Copies `n` boxes of any rank through a pipe, and notes the last row of each."""
    shape: tl.constexpr = x.block_shape
    pipe = tle.pipe(capacity=2, box=tle.gpu.alloc(SLOTS, x.dtype))
    outgoing = tle.gpu.alloc(shape, x.dtype)
    columns = tl.arange(0, shape[-1])
    for i in range(n):
        corner = (i * shape[0], 0, 0, 0, 0)[: len(shape)]
        tle.gpu.copy(x, pipe.writer().acquire(i).box, shape, corner)
        pipe.writer().commit(i)
        box = pipe.reader().wait(i).slot.box
        last_row = tle.gpu.local_ptr(box, offsets=LAST_ROW + columns)
        tl.store(lasts + i * shape[-1] + columns, tl.load(last_row))
        tl.store(tle.gpu.local_ptr(outgoing), tl.load(tle.gpu.local_ptr(box)) + 1)
        pipe.reader().release(i)
        tle.gpu.copy(outgoing, out, shape, corner)
