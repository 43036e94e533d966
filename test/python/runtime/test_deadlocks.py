"""Which waits are reported, and which are left to go on."""

import re
import signal

import pytest
import torch
import triton
import triton.language as tl

import tilewright
from runtime.scripts import MEET, SQUARES, WITHOUT_TORCH, on_alarm

pytestmark = pytest.mark.usefixtures("on_cpu")


def test_a_failure_under_a_lock_ends_those_that_wait_for_it():
    @triton.jit(debug=True)
    def take_turns(lock, flag):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        for _ in range(2**22):  # until another program waits
            tl.load(flag, volatile=True)
        tl.device_assert(tl.load(flag) != 0, "the flag is down")
        tl.atomic_xchg(lock, 0)

    with pytest.raises(tilewright.KernelError, match="the flag is down"):
        take_turns[(8,)](*torch.zeros(2, 4, dtype=torch.int32))


def test_a_grid_that_cannot_finish_says_why(python):
    script = "print(met(7, 9), met(20001, 20001), met(4225, 4225), sep='\\n\\n')"
    settings = {"TILEWRIGHT_WAIT_SECONDS": "1", "TILEWRIGHT_THREADS": "3"}
    never, too_many, right = python(WITHOUT_TORCH, SQUARES, MEET, script, **settings).split("\n\n")
    assert re.match(r".*script.py:\d+: deadlock: .* nothing has changed for 1 s\nIf another", never)
    assert "The rest of the grid cannot start: 8192 programs may wait at once." in too_many
    assert right == "True\n"


def test_a_deadlock_is_found_however_slow_its_trips_are(python):
    script = """
        import signal

        @triton.jit
        def watch_all(flags):
            while tl.min(tl.load(flags + tl.arange(0, 65536), volatile=True)) == 0:
                pass

        @triton.jit
        def back_off(flags):
            while tl.atomic_add(flags, 0) == 0:
                for _ in range(100_000):
                    tl.load(flags + 1, volatile=True)

        for kernel in watch_all, back_off:
            watch = tilewright.wrap(np.zeros(65536, np.int32))
            kernel.warmup(watch, grid=(1,))
            signal.alarm(20)
            try:
                kernel[(6,)](watch)
            except tilewright.KernelError as error:
                print("deadlock" in str(error))
            signal.alarm(0)
    """
    settings = {"TILEWRIGHT_WAIT_SECONDS": "1", "TRITON_DEFAULT_BACKEND": "cpu"}
    assert python(WITHOUT_TORCH, SQUARES, script, **settings) == "True\nTrue\n"


def test_a_long_computation_between_waits_is_no_deadlock(python):
    script = """
        import threading

        @triton.jit
        def late(flag, stop):
            if tl.program_id(0) == 1:
                while tl.atomic_add(flag + 1, 0) == 0:
                    pass
                for _ in range(2**12):
                    for _ in range(tl.where(tl.load(stop, volatile=True) == 0, 2**26, 0)):
                        tl.load(stop, volatile=True)
                tl.atomic_xchg(flag, 1)
            tl.atomic_xchg(flag + 1, 1, mask=tl.program_id(0) == 3)
            while tl.atomic_add(flag, 0) == 0:
                pass

        flag, stop = np.zeros(2, np.int32), np.zeros(1, np.int32)
        with tilewright.cpu():
            late.warmup(tilewright.wrap(flag), tilewright.wrap(stop), grid=(1,))
            threading.Timer(2, stop.put, [0, 1]).start()
            late[(4,)](tilewright.wrap(flag), tilewright.wrap(stop))
        print(flag[0])
    """
    settings = {"TILEWRIGHT_WAIT_SECONDS": "1", "TILEWRIGHT_THREADS": "1"}
    assert python(WITHOUT_TORCH, SQUARES, script, **settings) == "1\n"


@pytest.mark.parametrize("fence", ["atomic", "barrier", None])
def test_a_plain_load_may_steer_a_wait(fence):
    @triton.jit
    def follow(seen, flags, other, FENCE: tl.constexpr):
        later = tl.program_id(0) + 1
        while later < tl.num_programs(0):
            if FENCE == "atomic":
                tl.atomic_add(other, 0, sem="acquire")
            elif FENCE == "barrier":
                tl.debug_barrier()
            later += tl.load((flags if FENCE is None else seen) + later)
        tl.atomic_xchg(flags + tl.program_id(0), later - tl.num_programs(0) + 1)

    flags, other = torch.zeros(2, 100, dtype=torch.int32)
    follow.warmup(flags, flags, other, fence, grid=(1,))
    with on_alarm(20, signal.default_int_handler):
        follow[(100,)](flags, flags, other, fence)
    assert flags.tolist() == [1] * 100


def test_a_wait_for_a_program_that_computes_is_no_deadlock(python):
    script = """
        import threading

        @triton.jit
        def late(flag, stop):
            if tl.program_id(0) == 1:
                trips = tl.zeros((), tl.int64)
                while tl.load(stop, volatile=True) == 0:
                    trips += 1
                    tl.store(stop + 1, trips)
                tl.atomic_xchg(flag, 1)
            while tl.atomic_add(flag, 0) == 0:
                pass

        flag, stop = np.zeros(1, np.int32), np.ones(2, np.int64)
        with tilewright.cpu():
            late[(4,)](tilewright.wrap(flag), tilewright.wrap(stop))
            flag[0] = stop[0] = 0
            threading.Timer(1.5, stop.put, [0, 1]).start()
            late[(4,)](tilewright.wrap(flag), tilewright.wrap(stop))
        print(flag[0])
    """
    settings = {"TILEWRIGHT_WAIT_SECONDS": "1", "TILEWRIGHT_THREADS": "2"}
    assert python(WITHOUT_TORCH, SQUARES, script, **settings) == "1\n"
