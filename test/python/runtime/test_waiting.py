"""Programs that wait for each other run on any number of threads, or the launch says why not."""

import threading

import pytest
import torch
import triton
import triton.language as tl

from tilewright import tle
from tilewright.tle import gpu

pytestmark = pytest.mark.usefixtures("on_cpu", "threads", "mode")


@pytest.fixture(params=[1, 2, 5], ids="{} threads".format)
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["0", "1"], ids=["plain", "checked"])
def mode(request, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CHECK", request.param)


def zeros(*shape):
    return torch.zeros(shape, dtype=torch.int32)


@triton.jit
def wait_for(count, goal, HOW: tl.constexpr):
    if HOW == "volatile":
        while tl.load(count, volatile=True) < goal:
            pass
    elif HOW == "atomic":
        while tl.atomic_add(count, 0, sem="acquire") < goal:
            pass
    elif HOW == "carried":
        seen = 0
        while seen < goal:
            seen = tl.atomic_max(count, 0)
    else:
        attempts = 0
        while (tl.load(count, volatile=True) < goal) & (attempts < 2**30):
            attempts += 1


@triton.jit
def rotate(x, arrived, steps, HOW: tl.constexpr):
    """Each program keeps a block across two barriers a step."""
    p, n, i = tl.program_id(0), tl.num_programs(0), tl.arange(0, 64)
    for step in range(steps):
        block = tl.load(x + (p + 1) % n * 64 + i)
        tl.atomic_add(arrived, 1, sem="release")
        wait_for(arrived, (2 * step + 1) * n, HOW)
        tl.store(x + p * 64 + i, block)
        tl.atomic_add(arrived, 1, sem="release")
        wait_for(arrived, (2 * step + 2) * n, HOW)


@pytest.mark.parametrize("how", ["volatile", "atomic", "carried", "counted"])
def test_barriers_across_more_programs_than_threads(how):
    for programs, cooperative in [(1, False), (8, False), (8, True), (132, False)]:
        x = torch.randn(programs, 64)
        expected = x.roll(-3, 0)
        rotate[(programs,)](x, zeros(1), 3, how, launch_cooperative_grid=cooperative)
        assert torch.equal(x, expected)


@triton.jit
def pair_up(flags):
    p = tl.program_id(0)
    if p % 2 == 0:
        while tl.atomic_cas(flags + p + 1, 1, 1) != 1:
            pass
    tl.atomic_xchg(flags + p, 1)


@pytest.mark.parametrize("programs", [2, 64, 1024])
def test_each_even_program_waits_for_the_next(programs):
    """As in stream-K."""
    for _ in range(20):
        flags = zeros(programs)
        pair_up[(programs,)](flags)
        assert flags.all()


@triton.jit
def count_from_the_end(counts):
    p = tl.program_id(1) * tl.num_programs(0) + tl.program_id(0)
    behind = 0
    while behind == 0:
        behind = tl.load(counts + p + 1, cache_modifier=".cv")
    tl.store(counts + p, behind + 1)


def test_each_program_waits_for_the_next():
    counts = zeros(201)
    counts[-1] = 1
    count_from_the_end[20, 10](counts)
    assert counts.tolist() == list(range(201, 0, -1))


@triton.jit
def gather_flags(flags, out):
    tl.atomic_xchg(flags + tl.program_id(0), tl.program_id(0) + 1)
    seen = tl.zeros((32,), tl.int32)
    while tl.min(seen) == 0:
        seen = tl.load(flags + tl.arange(0, 32), volatile=True)
    tl.store(out + tl.program_id(0), tl.sum(seen))


def test_a_block_of_flags():
    out = zeros(32)
    gather_flags[(32,)](zeros(32), out)
    assert out.tolist() == [32 * 33 // 2] * 32


@triton.jit
def meet_under_a_lock(lock, count):
    seen, step = 0, 1
    while seen < tl.num_programs(0):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        seen = tl.load(count) + step
        tl.store(count, seen)
        tl.atomic_xchg(lock, 0)
        step = 0


def test_a_barrier_made_of_a_lock():
    count = zeros(1)
    meet_under_a_lock[(50,)](zeros(1), count)
    assert count.item() == 50


@triton.jit
def pass_on(writer, x, flags):
    p = tl.program_id(0)
    if p + 1 < tl.num_programs(0):
        wait_for(flags + p + 1, 1, "atomic")
    for i in range(4):
        row = tl.load(x + (p + 1) * 64 + i * 16 + tl.arange(0, 16))
        tl.store(gpu.local_ptr(writer.acquire(i).row), row)
        writer.commit(i)


@triton.jit
def put_down(reader, x, flags):
    p = tl.program_id(0)
    for i in range(4):
        row = tl.load(gpu.local_ptr(reader.wait(i).slot.row))
        tl.store(x + p * 64 + i * 16 + tl.arange(0, 16), row + 1)
        reader.release(i)
    tl.atomic_xchg(flags + p, 1)


@triton.jit
def relay(x, flags):
    rows = tle.pipe(capacity=2, row=gpu.alloc([2, 16], tl.int32))
    gpu.warp_specialize(
        [(put_down, (rows.reader(), x, flags)), (pass_on, (rows.writer(), x, flags))], [1], [64]
    )


def test_a_partition_waits_for_a_later_program():
    x = zeros(21, 64)
    x[-1] = torch.arange(64)
    relay[(20,)](x, zeros(20))
    assert torch.equal(x, x[-1] + torch.arange(20, -1, -1)[:, None])


def test_two_launches_wait_for_each_other():
    @triton.jit
    def meet(arrived):
        tl.atomic_add(arrived, 1)
        wait_for(arrived, 20, "volatile")

    meet[(20,)](arrived := zeros(1))
    other = threading.Timer(0.02, meet[(10,)], [arrived.zero_()])
    other.start()
    meet[(10,)](arrived)
    other.join()
    assert arrived.item() == 20
