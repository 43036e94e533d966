"""Ctrl-C and other signals, during a launch or a compilation."""

import os
import signal
import threading

import pytest
import torch
import triton
import triton.language as tl

from runtime.scripts import AXPY, SQUARES, WITHOUT_TORCH, on_alarm

pytestmark = pytest.mark.usefixtures("on_cpu")


def test_a_signal_ends_a_long_grid():
    @triton.jit
    def count(counter):
        tl.atomic_add(counter, 1)

    counter = torch.zeros(1, dtype=torch.int64)
    count[(1,)](counter)
    with on_alarm(0.2, signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        count[2**30, 2**10](counter)
    assert 1 < counter.item() < 2**40


def test_ctrl_c_does_not_wait_for_many_slow_programs():
    @triton.jit
    def dawdle(started, flag, turns):
        tl.atomic_add(started, 1)
        for _ in range(turns):
            tl.load(flag, volatile=True)

    started, flag = torch.zeros(1, dtype=torch.int32), torch.zeros(1, dtype=torch.int32)
    dawdle[(2**20,)](started, flag, 16)  # so that its programs are known to be quick
    ctrl_c = threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ctrl_c.start()
            dawdle[(2**20,)](started.zero_(), flag, 2**27)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert started.item() < 1000  # less than one thread would claim of quick programs


@triton.jit
def wait_for_flag(flag, stuck):
    if tl.program_id(0) == stuck:
        while tl.atomic_add(flag, 0) == 0:
            pass


@triton.jit
def stir_for_ages(flag, stuck):
    block = tl.arange(0, 64)
    for _ in range(tl.where(tl.program_id(0) == stuck, 2**62, 1)):
        block = block * block + 3
    tl.store(flag + tl.program_id(0), tl.sum(block))


@pytest.mark.parametrize("kernel", [wait_for_flag, stir_for_ages])
@pytest.mark.parametrize("programs, stuck", [(1, 0), (4, 0), (4, 2), (4, 3)])
def test_ctrl_c_ends_a_program_that_never_would(kernel, programs, stuck):
    flag = torch.zeros(programs, dtype=torch.int32)
    kernel[(programs,)](flag, 16 if stuck == 0 else 17)  # compiles it
    with on_alarm(0.1, signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        kernel[(programs,)](flag, stuck)


def test_ctrl_c_ends_nested_loops_of_constant_length():
    @triton.jit
    def iterate(x):
        a = tl.load(x + tl.arange(0, 1024))
        for _i in range(1000):
            for _j in range(1000):
                for _k in range(1000):
                    a = a * a + 0.1
        tl.store(x + tl.arange(0, 1024), a)

    x = torch.zeros(1024)
    iterate.warmup(x, grid=(1,))._init_handles()
    with on_alarm(0.1, signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        iterate[(1,)](x)


def test_ctrl_c_ends_many_waiting_programs_and_the_kernel_runs_again():
    @triton.jit
    def meet(arrived, goal):
        tl.atomic_add(arrived, 1)
        while tl.atomic_add(arrived, 0) < goal:
            pass

    arrived = torch.zeros(1, dtype=torch.int32)
    meet[(100,)](arrived, 100)
    with on_alarm(0.1, signal.default_int_handler), pytest.raises(KeyboardInterrupt):
        meet[(100,)](arrived, 999)
    meet[(100,)](arrived.zero_(), 100)
    assert arrived.item() == 100


def test_a_signal_handler_may_launch_in_the_middle_of_a_program():
    @triton.jit
    def keep(x, flag):
        block = tl.load(x + tl.arange(0, 1024))
        tl.store(x + tl.arange(0, 1024), 0)
        while tl.load(flag, volatile=True) == 0:
            pass
        tl.store(x + tl.arange(0, 1024), block + 1)

    def handler(*_):
        keep[(1,)](inner, raised)
        flag.fill_(1)

    outer, inner = torch.arange(1024), -torch.arange(1024)
    flag, raised = torch.zeros(1), torch.ones(1)
    keep[(1,)](inner, raised)
    with on_alarm(0.05, handler):
        keep[(1,)](outer, flag)
    assert torch.equal(outer, 1 + torch.arange(1024))
    assert torch.equal(inner, 2 - torch.arange(1024))


def test_a_fault_handler_set_while_another_thread_compiles_stays(python):
    """From TTIR, since Triton's own passes put back the handlers that they found."""
    script = """
        import ctypes, faulthandler, signal, threading, time
        from tilewright import _native

        def handler():
            action = (ctypes.c_void_p * 20)()
            ctypes.CDLL(None).sigaction(signal.SIGSEGV, None, action)
            return action[0]

        first, ttir = handler(), open(os.environ["TTIR"]).read()
        busy = threading.Thread(target=_native.translate, args=["cpu-llvm", ttir])
        busy.start()
        while handler() == first and busy.is_alive():
            time.sleep(0.0005)
        faulthandler.enable()
        mine = handler()
        busy.join()
        _native.translate("cpu-llvm", ttir)
        print(handler() == mine)
    """
    assert python(WITHOUT_TORCH, SQUARES, script, TTIR=AXPY) == "True\n"
