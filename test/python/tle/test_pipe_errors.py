"""A kernel that misuses pipes gets an error that names its line."""

import pytest
import torch
import triton
import triton.language as tl

import tilewright
from places import line_of
from tilewright import tle
from tilewright.tle import gpu

pytestmark = pytest.mark.usefixtures("on_cpu")


def place_of(function, comment):
    return line_of(function, f"# {comment}") + ":"


@triton.jit
def produce(writer, fault):
    for i in range(4 if fault == 0 else 5):
        if fault != 1 or i < 4:
            writer.acquire(i)  # acquire
        writer.commit(i)  # commit
    if fault == 2:
        slot = writer.acquire(5)
        writer.commit(5)
        tl.store(gpu.local_ptr(slot.x), 1.0)  # write


@triton.jit
def consume(reader, out, fault):
    for i in range(1 if fault == 3 else 5):
        if fault != 4:
            reader.wait(i)  # wait
        reader.release(i)  # release
    if fault == 5:
        reader.release(4)  # again


@triton.jit(do_not_specialize=["fault"])
def faulty(out, fault):
    ring = tle.pipe(capacity=3, readers=("only",), x=gpu.alloc([3, 16], tl.float32))
    gpu.warp_specialize(
        [(consume, (ring.reader("only"), out, fault)), (produce, (ring.writer(), fault))], [1], [24]
    )


@pytest.mark.parametrize(
    ("fault", "function", "line", "message"),
    [
        (0, consume, "wait", "deadlock: reader 'only' waits for stage 1 of pipe 'ring'"),
        (1, produce, "commit", "commit without an acquire: the writer does not hold stage 1 of"),
        (2, produce, "write", "use after commit: the writer writes stage 2 of pipe 'ring'"),
        (3, produce, "acquire", "deadlock: the writer acquires stage 1 of pipe 'ring'"),
        (4, consume, "release", "release without a wait: reader 'only' does not hold stage 0"),
        (5, consume, "again", "release without a wait: reader 'only' does not hold stage 1"),
    ],
)
def test_broken_protocols(fault, function, line, message):
    with pytest.raises(tilewright.KernelError) as caught:
        faulty[(8,)](torch.zeros(16), fault)
    assert f"{place_of(function, line)} {message}" in str(caught.value)
    faulty[(8,)](torch.zeros(16), -1)


@triton.jit
def pass_on(reader, writer):
    reader.wait(0)
    writer.acquire(0)
    writer.commit(0)


def test_a_deadlock_lists_every_partition():
    @triton.jit
    def kernel():
        a, b = tle.pipe(capacity=1, name="a"), tle.pipe(capacity=2, name="b")
        gpu.warp_specialize(
            [(pass_on, (a.reader(), b.writer())), (pass_on, (b.reader(), a.writer()))], [1], [24]
        )

    with pytest.raises(tilewright.KernelError, match=r"stage 0 of pipe 'a'.*\n.*of pipe 'b'"):
        kernel[(1,)]()


@triton.jit(do_not_specialize=["fault"])
def alone(out, fault):
    ring = tle.pipe(capacity=1, x=gpu.alloc([1, 16], tl.float32))
    once = tle.pipe(capacity=1, one_shot=True)
    ring.writer().acquire(0)
    ring.writer().commit(0)
    slot = ring.reader().wait(0).slot
    tl.store(gpu.local_ptr(slot.x, (tl.arange(0, 16) + fault // 4,)), 0.0)  # index
    stale = gpu.local_ptr(slot.x)
    ring.reader().release(0)
    if fault == 1:
        ring.reader().wait(1)  # wait
    if fault == 2:
        once.writer().commit(0)
        once.writer().commit(0)  # commit
    if fault == 3:
        # The same stage is held again, but a lap later.
        ring.writer().acquire(1)
        ring.writer().commit(1)
        ring.reader().wait(1)
    tl.store(out + tl.arange(0, 16), tl.load(stale))  # read


@pytest.mark.parametrize(
    ("fault", "line", "message"),
    [
        (0, "read", "use after release: the reader reads stage 0 of pipe 'ring'"),
        (1, "wait", "deadlock: the reader waits for stage 0 of pipe 'ring'"),
        (2, "commit", "second commit: the writer refills stage 0 of pipe 'once'"),
        (3, "read", "use after release: the reader reads stage 0 of pipe 'ring'"),
        (4, "index", "assertion failed: an index of local_ptr lies outside its buffer"),
    ],
)
def test_faults_in_a_single_partition(fault, line, message):
    with pytest.raises(tilewright.KernelError) as caught:
        alone[(1,)](torch.zeros(16), fault)
    assert f"{place_of(alone, line)} {message}" in str(caught.value)


@triton.jit
def malformed(x, CASE: tl.constexpr):
    two = tle.pipe(capacity=2, readers=("left", "right"), a=gpu.alloc([2, 16], tl.float32))
    three = tle.pipe(capacity=3, one_shot=True, a=gpu.alloc([3, 16], tl.float32))
    at = two.cursor(0)
    pair = (at, at)
    if CASE == "capacity":
        three.writer().acquire(at)
    if CASE == "rebound":
        for _ in range(4):
            at = three.cursor(0)
    if CASE == "rebound in a tuple":
        for _ in range(4):
            pair = (pair[0].advance(), three.cursor(0))
    if CASE == "reader":
        two.reader("middle")
    if CASE == "nameless":
        two.reader()
    if CASE == "field":
        two.reader("left", fields=("b",))
    if CASE == "attribute":
        gpu.local_ptr(two.writer().acquire(0).b)
    if CASE == "shape":
        tle.pipe(capacity=4, a=gpu.alloc([3, 16], tl.float32))
    if CASE == "copy":
        gpu.copy(x + tl.arange(0, 8), two.writer().acquire(0).a, [8])
    if CASE == "close":
        three.writer().close(0)
    if CASE == "memory":
        gpu.alloc([4, 128, 128], tl.float32)  # memory
    if CASE == "loop":
        for _ in range(tl.program_id(0)):
            tle.pipe(capacity=1)  # loop
    if CASE == "leak":
        tl.store(x, gpu.local_ptr(three.writer().acquire(0).a, (0,)).to(tl.int64))  # leak
    if CASE == "pointers":
        pointers = gpu.local_ptr(three.writer().acquire(0).a)
        for i in range(tl.program_id(0)):
            tl.store(pointers, 0.0)  # pointers
            pointers = gpu.local_ptr(three.writer().acquire(i).a)


@pytest.mark.parametrize(
    ("case", "source", "message"),
    [
        (
            "capacity",
            "three.writer().acquire(at)",
            "cursor of capacity 2 does not fit pipe 'three'",
        ),
        (
            "rebound",
            "for _ in range(4):",
            "[pipe_cursor<2>] before this loop, but [pipe_cursor<3>]",
        ),
        ("rebound in a tuple", "for _ in range(4):", "a cursor cannot change its capacity"),
        ("reader", 'two.reader("middle")', "pipe 'two' has no reader 'middle'"),
        ("nameless", "two.reader()", "pipe 'two' needs a reader's name"),
        ("field", 'two.reader("left", fields=("b",))', "pipe 'two' has no field 'b'"),
        ("attribute", "acquire(0).b)", "the slot has no field 'b'"),
        ("shape", "[3, 16], tl.float32))", "first dimension must be the capacity, 4"),
        ("copy", "acquire(0).a, [8])", "with a buffer of shape [16]"),
        ("close", "three.writer().close(0)", "is one_shot, and cannot be closed"),
    ],
)
def test_errors_of_the_front_end(case, source, message):
    with pytest.raises(triton.CompilationError) as caught:
        malformed[(1,)](torch.zeros(16), case)
    *_, line, _caret, reason = str(caught.value).splitlines()
    assert line.endswith(source)
    assert message in reason


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ("memory", "need 262464 bytes of shared memory"),
        ("loop", "a pipe cannot be made in a loop"),
        ("leak", "serve only to load and store"),
        ("pointers", "must come from one call of local_ptr"),
    ],
)
def test_errors_of_the_compiler(case, message):
    with pytest.raises(tilewright.CompileError, match=message) as caught:
        malformed[(1,)](torch.zeros(16), case)
    assert str(caught.value).startswith(place_of(malformed, case))
