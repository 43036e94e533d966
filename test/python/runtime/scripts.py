"""Parts of the scripts that tests run in a process of their own, and an alarm."""

import signal
from contextlib import contextmanager

from places import ROOT

AXPY = str(ROOT / "examples" / "c_api" / "axpy.ttir")


WITHOUT_TORCH = """
import sys

class HideTorch:
    def find_spec(name, path, target=None):
        if name == "torch":
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, HideTorch)
"""


SQUARES = """
import os, numpy as np, triton, triton.language as tl, tilewright

@triton.jit
def square(x):
    at = x + tl.program_id(0) * 64 + tl.arange(0, 64)
    tl.store(at, tl.load(at) * tl.load(at))

def check():
    x = np.arange(64 * 20000, dtype=np.float32)
    expected = x * x
    with tilewright.cpu():
        kernel = square[(20000,)](tilewright.wrap(x))
    assert (x == expected).all()
    return kernel

def pool_threads():
    tasks = os.listdir("/proc/self/task")
    return sum(open(f"/proc/self/task/{t}/comm").read() == "tilewright\\n" for t in tasks)
"""


@contextmanager
def on_alarm(seconds, handler):
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


MEET = """
@triton.jit
def meet(arrived, goal):
    tl.atomic_add(arrived, 1)
    while tl.atomic_add(arrived, 0) < goal:
        pass

def met(programs, goal):
    arrived = np.zeros(1, np.int32)
    try:
        with tilewright.cpu():
            meet[(programs,)](tilewright.wrap(arrived), goal)
    except tilewright.KernelError as error:
        return str(error)
    return arrived[0] == programs
"""
