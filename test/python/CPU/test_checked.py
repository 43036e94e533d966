"""Checked mode reports each kind of fault in time and in full, and nothing in a valid kernel."""

import ctypes
import importlib.util
import inspect
import re

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import tilewright
from places import line_of
from tilewright import KernelError, tle, wrap
from versions import has_block_pointers

pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.fixture(autouse=True)
def checked(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CHECK", "1")


def fault(text):
    return pytest.raises(KernelError, match=re.escape(text))


def neighbours(count):
    """Two arrays with storages of their own, the second right behind the first."""
    memory = bytearray(8 * count)
    return [np.frombuffer(memory, np.float32, count, 4 * count * i) for i in range(2)]


@triton.jit
def copy(x, out, n, step, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + i * step, i < n)
    tl.store(out + i, values, i < n)


def test_a_stray_load_is_reported_in_full():
    with pytest.raises(KernelError) as caught:
        copy[(4,)](torch.ones(100), torch.zeros(128), 128, 1, 32)
    assert str(caught.value).splitlines() == [
        f"{line_of(copy, 'tl.load')}: out-of-bounds load from `x` at offset 100, "
        "in lane 4 of program (3, 0, 0) of `copy`",
        "    values = tl.load(x + i * step, i < n)",
        "The storage of `x` has offsets 0 to 99. Of the 32 lanes, 28 are out of bounds.",
    ]


def test_a_store_into_another_argument_is_stopped_before_it_happens():
    out, x = neighbours(20)
    x[:] = 1
    with fault("store to `out` at offset 20, in lane 20") as caught:
        copy[(1,)](wrap(x), wrap(out), 32, 0, 32)
    assert "The lane lands in `x`." in str(caught.value)
    assert not out.any()


def test_the_earliest_program_is_reported():
    for _ in range(20):
        with fault("lane 8 of program (31, 0, 0)"):
            copy[(4000,)](torch.ones(1000), torch.zeros(128000), 128000, 1, 32)


@pytest.mark.parametrize(
    "view",
    [
        lambda x: torch.from_numpy(x)[40:50],
        lambda x: triton.reinterpret(torch.from_numpy(x).view(torch.int32)[40:], tl.float32),
        lambda x: wrap(x[40::-1]),
        lambda x: wrap(np.lib.stride_tricks.as_strided(x[40:], (3,), (0,))),
        lambda x: wrap(torch.from_numpy(x)[40:50]),
        lambda x: wrap(torch.from_numpy(x)[40:50].numpy()),
    ],
)
def test_a_view_may_reach_all_of_its_storage_and_no_more(view):
    x, out = view(np.arange(64, dtype=np.float32)), torch.zeros(64)
    copy[(2,)](x, out, 41, -1, 32)
    assert out[:41].tolist() == list(range(40, -1, -1))
    with fault("`x` at offset -41, in lane 9 of program (1, 0, 0)") as caught:
        copy[(2,)](x, out, 42, -1, 32)
    assert "offsets -40 to 23" in str(caught.value)


def test_empty_tensors():
    copy[(1,)](torch.empty(0), torch.empty(0), 0, 1, 32)
    with fault("The storage of `x` holds no element"):
        copy[(1,)](torch.ones(9)[4:4], torch.empty(2), 2, 1, 32)


@pytest.mark.parametrize("index", [-1, 10, 2**40, -(2**60), 2**61 + 10])
def test_wild_indices_and_atomics(index):
    @triton.jit
    def count(indices, bins):
        at = tl.arange(0, 2)[:, None] * 4 + tl.arange(0, 4)[None, :]
        tl.atomic_add(bins + tl.load(indices + at), 1)

    indices, bins = torch.arange(8), torch.zeros(10, dtype=torch.int16).int()
    indices[6] = index
    with fault("out-of-bounds atomic on `bins` at offset") as caught:
        count[(1,)](indices, bins)
    assert "lane (1, 2) of" in str(caught.value)
    assert not bins.any()


def test_an_element_must_fit_whole(monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_CHECK", "bounds")

    @triton.jit
    def wide(x, at):
        tl.store((x + at).to(tl.pointer_type(tl.int32)), 0)

    wide[(1,)](torch.zeros(10, dtype=torch.int8), 6)
    with fault("`x` at byte offset 7"):
        wide[(1,)](torch.zeros(10, dtype=torch.int8), 7)


@triton.jit
def poke(at):
    tl.store(at, 1.0)


@triton.jit
def choose(a, b, n, at, HOW: tl.constexpr):
    """Stores through `b` if `n` is odd, and else through `a`."""
    i = tl.arange(0, 2)
    if HOW == "where":
        poke(tl.where((i + n) % 2 == 0, a, b) + at * (1 - i))
    elif HOW == "if":
        p = a + i * 0
        if n % 2 == 1:
            p = b + tl.load(b + i).to(tl.int32) * 0
        poke(p + at)
    elif HOW == "for":
        p, q = a + i * 0, b + i * 0
        for _ in range(n):
            p, q = q, p
        poke(p + at)
    else:
        p, q = a.to(tl.int64), b.to(tl.int64)
        while n > 0:
            p, q, n = q, p, n - 1
        poke((p + 4 * at).to(a.dtype))


@pytest.mark.parametrize("how", ["where", "if", "for", "integers"])
def test_a_pointer_belongs_to_the_argument_that_it_was_chosen_from(how):
    a, b = map(wrap, neighbours(8))
    choose[(1,)](a, b, 2, 7, how)
    choose[(1,)](a, b, 3, 7, how)
    with fault(f"{line_of(poke, 'tl.store')}: out-of-bounds store to `a` at offset 8") as caught:
        choose[(1,)](a, b, 2, 8, how)
    assert str(caught.value).endswith(": called from here")
    with fault("store to `b` at offset -2"):
        choose[(1,)](a, b, 3, -2, how)


def test_pointers_from_memory():
    @triton.jit
    def gather(table, out):
        row = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.float32))
        tl.store(out + tl.program_id(0), tl.sum(tl.load(row + tl.arange(0, 4))))

    rows, out = [torch.full((4,), float(i)) for i in range(3)], torch.zeros(3)
    table = torch.tensor([row.data_ptr() for row in rows])
    gather[(3,)](table, out)
    assert out.tolist() == [0, 4, 8]
    table[1] = 0
    with fault("load from address 0x0, in lane 0 of program (1, 0, 0)"):
        gather[(3,)](table, out)


def test_a_tensor_that_tells_only_its_address():
    class Bare:
        dtype, memory = torch.float32, (ctypes.c_float * 4)(1, 2, 3, 4)

        def data_ptr(self):
            return ctypes.addressof(self.memory)

    out = torch.zeros(4)
    copy[(1,)](Bare(), out, 4, 1, 32)
    assert out.tolist() == [1, 2, 3, 4]


def test_tuples():
    @triton.jit
    def fill(SIZE: tl.constexpr, unused, outputs):
        for which in tl.static_range(2):
            tl.store(outputs[which] + tl.arange(0, SIZE), 1.0)

    with fault("store to `outputs[1]` at offset 7"):
        fill[(1,)](8, None, (torch.zeros(8), torch.zeros(7)))


@pytest.mark.skipif(not has_block_pointers(), reason="this Triton has no block pointers")
def test_block_pointers():
    @triton.jit
    def total(x, out, rows, AXES: tl.constexpr):
        block = tl.make_block_ptr(x, (rows, 6), (6, 1), (0, 0), (4, 8), (1, 0))
        sums = tl.zeros((4, 8), tl.float32)
        for _ in range(0, rows, 4):
            sums += tl.load(block, boundary_check=AXES, padding_option="zero")
            block = tl.advance(block, (4, 0))
        tl.store(out, tl.sum(sums))

    out = torch.zeros(1)
    total[(1,)](torch.ones(10, 6), out, 10, (0, 1))
    assert out == 60
    with fault("load from `x` at offset 60, in lane (2, 0)"):
        total[(1,)](torch.ones(10, 6), out, 10, (1,))


def test_tensor_descriptors():
    @triton.jit
    def transfer(source, out, rows):
        target = tl.make_tensor_descriptor(out, [rows, 8], [8, 1], [8, 8])
        target.store([0, 0], source.load([0, 0]))

    x, out = torch.ones(6, 8), torch.zeros(6, 8)
    transfer[(1,)](TensorDescriptor.from_tensor(x, [8, 8]), out, 6)
    assert out.all()
    with fault("store to `out` at offset 48, in lane (6, 0)"):
        transfer[(1,)](TensorDescriptor.from_tensor(x, [8, 8]), out, 7)
    with fault("load from `source` at offset 48"):
        transfer[(1,)](TensorDescriptor(x, [7, 8], [8, 1], [8, 8]), out, 6)


@triton.jit
def produce(writer, x, n):
    for step in range(n):
        slot = writer.acquire(step)
        tl.store(tle.gpu.local_ptr(slot.data), tl.load(x + step * 16 + tl.arange(0, 16)))
        writer.commit(step)


@triton.jit
def consume(reader, out, n):
    for step in range(n):
        values = tl.load(tle.gpu.local_ptr(reader.wait(step).slot.data))
        reader.release(step)
        tl.store(out + step * 16 + tl.arange(0, 16), values)


def test_pipes():
    @triton.jit
    def relay(x, out, n):
        pipe = tle.pipe(capacity=2, scope="cta", name="p", data=tle.gpu.alloc([2, 16], tl.float32))
        first = tl.program_id(0) * n * 16
        tle.gpu.warp_specialize(
            [(consume, (pipe.reader(), out + first, n)), (produce, (pipe.writer(), x + first, n))],
            [1],
            [40],
        )

    x, out = torch.arange(480.0), torch.zeros(480)
    relay[(6,)](x, out, 5)
    assert torch.equal(x, out)
    with fault(f"{line_of(produce, 'tl.load')}: out-of-bounds load from `x` at offset 470"):
        relay[(6,)](torch.ones(470), out, 5)


def test_torch_compile():
    from torch._inductor import config

    def read_past(x):
        out = torch.empty(32)
        copy[(1,)](x.sin(), out, 32, 1, 32)
        return out.cos()

    with config.patch(cpu_backend="triton", compile_threads=1):
        compiled, x = torch.compile(read_past, dynamic=False), torch.randn(32)
        torch.testing.assert_close(compiled(x), x.sin().cos())
        with fault("out-of-bounds load from `x` at offset 30"):
            compiled(torch.randn(30))


@triton.jit
def divide(a, b, out, n, HOW: tl.constexpr):
    i = tl.arange(0, 16)
    live = i < n
    quotient = tl.load(a + i, live, 5) // tl.load(b + i, live, 0)
    if HOW == "store":
        tl.store(out + i, quotient.to(tl.float32) + 1, live)
    elif HOW == "address":
        tl.store(out + i, tl.load(a + quotient % 4, live))
    elif HOW == "mask":
        tl.store(out + i, 1, live & (quotient > 0))
    elif HOW == "where":
        tl.store(out + i, tl.cumsum(tl.where(live, quotient, 0), 0))
    elif HOW == "times":
        tl.store(out, tl.sum(quotient * live))
    elif HOW == "dot":
        rows = tl.broadcast_to(quotient[:, None], (16, 16)).to(tl.float32)
        tl.store(out + i, tl.sum(tl.dot(rows, tl.full((16, 16), 1, tl.float32)), 1), live)
    elif HOW == "shapes":
        pairs = tl.trans(tl.reshape(quotient, (2, 8)))
        low, high = tl.split(pairs)
        again = tl.reshape(tl.trans(tl.join(low, high)), (16,))
        tl.store(out + 15 - i, tl.gather(again, 15 - i, 0), 15 - i < n)
    elif HOW == "flip":
        tl.store(out + 15 - i, tl.flip(quotient, 0), 15 - i < n)
    elif HOW == "sort":
        tl.store(out + i, tl.sort(tl.where(live, quotient, 9)))
    elif HOW == "histogram":
        tl.store(out + i, 1 + tl.histogram(quotient.to(tl.int32), 16, live))
    elif HOW == "other":
        tl.store(out + i, tl.load(a + i, i < 3, quotient), live)
    elif HOW == "loops":
        total = i.to(tl.int64)
        for _ in range(n):
            if tl.load(a) > 0:
                total += quotient
        while n > 0:
            total, n = total + 1, n - 1
        tl.store(out + i, total, live)
    elif tl.max(tl.where(live, quotient, 0)) > 0:
        tl.store(out, 1)


@pytest.mark.parametrize(
    "how",
    [
        *("store", "address", "mask", "where", "times", "dot"),
        *("shapes", "flip", "sort", "histogram", "other", "loops", "branch"),
    ],
)
def test_only_a_live_lane_divides_by_zero(how):
    a, b, out = torch.full((10,), 6), torch.full((10,), 2), torch.zeros(16, dtype=torch.int64)
    divide[(1,)](a, b, out, 10, how)
    assert out[0] != 0
    b[7] = 0
    with fault(f"{line_of(divide, '//')}: division by zero, in lane 7 of program (0, 0, 0)"):
        divide[(1,)](a, b, out, 10, how)


@triton.jit
def fetch_one(x, i):
    return tl.load(x + i)


def test_a_load_inside_map_elementwise():
    @triton.jit
    def lookup(x, out):
        i = tl.arange(0, 8)
        tl.store(out + i, tl.map_elementwise(fetch_one, x + i * 0, i))

    out = torch.zeros(8)
    lookup[(1,)](torch.ones(8), out)
    assert out.all()
    with fault("out-of-bounds load from `x` at offset 7"):
        lookup[(1,)](torch.ones(7), out)


@triton.jit
def divide_two(a0, a1, b0, b1):
    return a0 // b0, a1 // b1, a0 % b0, a1 % b1


def test_map_elementwise_in_packs():
    @triton.jit
    def kernel(a, b, out):
        i = tl.arange(0, 16)
        quotients, rests = tl.map_elementwise(divide_two, tl.load(a + i), tl.load(b + i), pack=2)
        tl.store(out + i, quotients)
        tl.store(out + 16 + i, rests)

    a, b, out = torch.arange(100, 116), torch.arange(1, 17), torch.zeros(2, 16, dtype=torch.int64)
    kernel[(1,)](a, b, out)
    assert torch.equal(out, torch.stack([a // b, a % b]))


def test_a_scalar_divisor():
    @triton.jit
    def wrap_around(out, n, period):
        i = tl.arange(0, 8)
        tl.store(out + i, i % period, i < n)

    wrap_around[(1,)](torch.zeros(8), 0, 0)
    with fault(f"The result reaches the store at {line_of(wrap_around, 'tl.store')}."):
        wrap_around[(1,)](torch.zeros(8), 8, 0)


@triton.jit
def overlap(out, step, BLOCK: tl.constexpr):
    at = out + tl.program_id(1) * step + tl.arange(0, BLOCK)
    tl.store(at, 1)
    tl.store(at, tl.load(at) + 1)


@pytest.mark.parametrize("dtype", [torch.int8, torch.float64])
def test_a_race_is_found_however_programs_are_scheduled(dtype):
    out = torch.zeros(80000, dtype=dtype)
    overlap[1, 20000](out, 4, 4)
    assert (out == 2).all()
    with fault("race: two programs store to `out` at offset 3 without atomics") as caught:
        overlap[1, 2](out, 3, 4)
    assert all(f"program (0, {y}, 0)" in str(caught.value) for y in range(2))
    assert "set TILEWRIGHT_CHECK=1,-races" in str(caught.value)


def test_a_race_through_two_arguments_of_different_widths():
    @triton.jit
    def halves(wide, narrow):
        if tl.program_id(0) == 0:
            tl.store(wide, 1)
        else:
            tl.store(narrow, 1)

    memory = torch.zeros(2, dtype=torch.int32)
    halves[(2,)](memory, memory.view(torch.int8)[4:])
    with fault("race"):
        halves[(2,)](memory, memory.view(torch.int8)[3:])


@pytest.mark.parametrize("narrow_first", [False, True])
def test_a_race_names_the_other_program_and_its_store(narrow_first):
    @triton.jit
    def two(first, second, flag):
        place = tl.program_id(0) + 10 * tl.program_id(1) + 100 * tl.program_id(2)
        if place == 0:
            tl.store(flag, 1)
        if place == 123:
            tl.store(first, 1)
        if place == 212:
            tl.store(second, 1)

    wide = torch.zeros(1, dtype=torch.int64)
    views = [wide, wide.view(torch.int16)[3:]]
    with fault("race") as caught:
        two[4, 3, 5](*views[:: -1 if narrow_first else 1], torch.zeros(1))
    for text in ("(3, 2, 1)", "(2, 1, 2)", line_of(two, "(first, 1"), line_of(two, "(second, 1")):
        assert text in str(caught.value)


@triton.jit
def under_lock(lock, out, at, HOW: tl.constexpr):
    if HOW == "unrelated":
        tl.atomic_add(lock, 1)
    else:
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
    tl.store(out + at + tl.arange(0, 4), tl.load(out + tl.arange(0, 4)) + 1)
    if HOW == "store":
        tl.store(lock, 0)
    else:
        tl.atomic_xchg(lock, 0)


@pytest.mark.parametrize("how", ["atomic", "store"])
def test_a_lock_orders_stores_and_a_fault_under_it_does_not_hang(how):
    lock, out = torch.zeros(1, dtype=torch.int32), torch.zeros(4)
    under_lock[(500,)](lock, out, 0, how)
    assert (out == 500).all()
    with fault("out-of-bounds store"):
        under_lock[(500,)](lock, out, 2, how)


def test_an_atomic_that_nobody_waits_for_orders_nothing():
    with fault("race"):
        under_lock[(2,)](torch.zeros(1, dtype=torch.int32), torch.zeros(4), 0, "unrelated")


def test_the_last_program_to_finish_may_overwrite_the_others():
    @triton.jit
    def finish(parts, done):
        tl.store(parts + tl.program_id(0), 1)
        if tl.atomic_add(done, 1) == 63:
            tl.store(parts + tl.arange(0, 64), tl.sum(tl.load(parts + tl.arange(0, 64))))

    parts = torch.zeros(64)
    finish[(64,)](parts, torch.zeros(1, dtype=torch.int32))
    assert (parts == 64).all()


def test_the_setting_selects_checks_and_each_has_its_own_binary(monkeypatch):
    kernels = set()
    for setting in ["0", "bounds,division", "1", "0", "races"]:
        monkeypatch.setenv("TILEWRIGHT_CHECK", setting)
        kernels.add(overlap[1, 1](torch.zeros(8), 3, 4).hash)
        if setting in ("1", "races"):
            with fault("race"):
                overlap[1, 2](torch.zeros(8), 3, 4)
        else:
            overlap[1, 2](torch.zeros(8), 3, 4)
    assert len(kernels) == 4
    monkeypatch.setenv("TILEWRIGHT_CHECK", "yes")
    with pytest.raises(tilewright.CompileError, match="'yes' is not a value of TILEWRIGHT_CHECK"):
        overlap[1, 1](torch.zeros(8), 3, 4)


def test_other_errors_stay_as_they_are():
    @triton.jit(debug=True)
    def insist(x):
        tl.device_assert(tl.load(x) > 0, "x is positive")

    with fault("assertion failed: x is positive"):
        insist[(1,)](torch.zeros(1))
    with pytest.raises(ValueError, match="argument `x`: the kernel runs on the CPU"):
        insist[(1,)](torch.zeros(1, device="meta"))


def test_a_copy_of_a_file_is_reported_under_its_own_name(tmp_path):
    for name in ("größe.py", "second.py"):
        path = tmp_path / name
        path.write_text(f"import triton, triton.language as tl\n{inspect.getsource(poke.fn)}")
        module = importlib.util.module_from_spec(importlib.util.spec_from_file_location("m", path))
        module.__loader__.exec_module(module)
        with fault(f"{path}:4: out-of-bounds"):
            module.poke[(1,)](torch.empty(0))
