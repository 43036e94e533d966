"""Launches among threads, forks and signals, and whole processes with odd surroundings."""

import os
import re
import shutil
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl

import tilewright
from places import ROOT
from tilewright.backend.launcher import launches_of

pytestmark = pytest.mark.usefixtures("on_cpu")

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


@pytest.fixture
def python(tmp_path):
    def run(*parts, **environment):
        script = tmp_path / "script.py"
        script.write_text("".join(map(textwrap.dedent, parts)))
        done = subprocess.run(
            [sys.executable, script],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@triton.jit
def count_visits(visits):
    row = tl.program_id(2) * tl.num_programs(1) + tl.program_id(1)
    at = visits + row * tl.num_programs(0) + tl.program_id(0)
    tl.store(at, tl.load(at) + 1)


@pytest.mark.parametrize("grid", [(0, 3, 1), (2, 1, 0), (1, 1, 1), (3, 5, 7), (50_000, 1, 3)])
def test_each_program_runs_once(grid):
    programs = grid[0] * grid[1] * grid[2]
    visits = torch.zeros(programs + 1, dtype=torch.int32)
    count_visits[grid](visits)
    assert visits.tolist() == [1] * programs + [0]


def test_launches_from_many_threads():
    def work(size):
        visits = torch.zeros(size, dtype=torch.int32)
        for _ in range(20):
            count_visits[(size,)](visits)
        return visits.unique().tolist()

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(work, [1, 10, 1000, 20_000, 50_000, 100_000])) == [[20]] * 6


@contextmanager
def on_alarm(seconds, handler):
    previous = signal.signal(signal.SIGALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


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


def test_a_launch_runs_while_another_holds_the_pool(python):
    script = """
        import threading, time
        assert met(2, 2)
        threading.Thread(target=met, args=(2, 3), daemon=True).start()
        time.sleep(0.1)
        print(met(2, 2), flush=True)
        os._exit(0)
    """
    settings = {"TILEWRIGHT_WAIT_SECONDS": "0", "TILEWRIGHT_THREADS": "2"}
    assert python(WITHOUT_TORCH, SQUARES, MEET, script, **settings) == "True\n"


def test_a_launch_does_not_queue_behind_a_program_that_waits(python):
    script = """
        import signal, threading, time

        @triton.jit
        def wait_for(flag):
            if tl.program_id(0) == 0:
                while tl.atomic_add(flag, 0) == 0:
                    pass

        unset, already_set = map(tilewright.wrap, (np.zeros(1, np.int32), np.ones(1, np.int32)))
        wait_for[(2,)](already_set)
        threading.Thread(target=wait_for[(2,)], args=(unset,), daemon=True).start()
        time.sleep(0.5)
        signal.alarm(4)
        wait_for[(2,)](already_set)
        print("done", flush=True)
        os._exit(0)
    """
    settings = {"TRITON_DEFAULT_BACKEND": "cpu", "TILEWRIGHT_THREADS": "2"}
    assert python(WITHOUT_TORCH, SQUARES, script, **settings) == "done\n"


def test_a_grid_barrier_gets_the_threads_that_were_reported(python):
    script = """
        import signal, torch
        assert met(1, 1)
        with tilewright.cpu():
            device = triton.runtime.driver.active.utils.get_device_properties(0)
        signal.alarm(5)
        print(met(device["multiprocessor_count"], device["multiprocessor_count"]))
    """
    assert python(SQUARES, MEET, script, OMP_NUM_THREADS="2", OMP_THREAD_LIMIT="1") == "True\n"


def test_subnormals_do_not_depend_on_the_thread():
    @triton.jit
    def scale(x, out, factor, BLOCK: tl.constexpr):
        i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(out + i, tl.load(x + i) * factor)

    tiny, out = torch.full((1 << 22,), 1e-39), torch.zeros(1 << 22)
    expected = (tiny * 0.5).view(torch.int32)
    assert expected.all()
    try:
        torch.set_flush_denormal(True)
        for _ in range(30):
            scale[(4096,)](tiny, out.zero_(), 0.5, 1024)
            assert torch.equal(out.view(torch.int32), expected)
        assert (tiny[:1] * 0.5).view(torch.int32).item() == 0  # the caller keeps its mode
    finally:
        torch.set_flush_denormal(False)


def test_constants_and_arguments_do_not_depend_on_the_callers_mode(monkeypatch):
    @triton.jit
    def tiny(out, argument):
        tl.store(out, argument)
        tl.store(out + 1, tl.full((), 1e-39, tl.float32))
        tl.store(out + 2, tl.exp(tl.full((), -90.0, tl.float32)))

    monkeypatch.setattr(triton.knobs.compilation, "always_compile", True)
    out = torch.zeros(3)
    try:
        torch.set_flush_denormal(True)
        tiny[(1,)](out, 1e-39)
        assert (out[:1] * 0.5).view(torch.int32).item() == 0  # the caller keeps its mode
    finally:
        torch.set_flush_denormal(False)
    assert out.tolist() == pytest.approx([1e-39, 1e-39, 8.194e-40], rel=1e-3, abs=0)


def test_threads_follow_the_limits_of_openmp_and_pytorch(python):
    script = """
        import threading, torch

        def report():
            before = set(os.listdir("/proc/self/task"))
            check()
            with tilewright.cpu():
                device = triton.runtime.driver.active.utils.get_device_properties(0)
            print(device["multiprocessor_count"], len(set(os.listdir("/proc/self/task")) - before))

        for count in (1, 5):
            torch.set_num_threads(count)
            thread = threading.Thread(target=report)
            thread.start(), thread.join()
    """
    assert python(SQUARES, script, OMP_THREAD_LIMIT="3", TILEWRIGHT_THREADS="") == "1 0\n3 2\n"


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


def test_compiling_and_launching_near_the_address_limit_work_or_raise(python, tmp_path):
    script = """
        import mmap, resource

        def leave(room):
            used = int(open("/proc/self/statm").read().split()[0]) * mmap.PAGESIZE
            resource.setrlimit(resource.RLIMIT_AS, (used + room, resource.RLIM_INFINITY))

        assert met(1, 1)
        leave(100 << 20)
        try:
            check()
        except (tilewright.CompileError, MemoryError) as error:
            print(error)
        leave(4 << 20)
        print(met(1000, 1))
        leave(1 << 40)
        assert met(7, 7)
        leave(4 << 20)
        print(met(1001, 1001))
        leave(1 << 40)
        check()
    """
    settings = {"TILEWRIGHT_WAIT_SECONDS": "1", "TRITON_CACHE_DIR": str(tmp_path / "cache")}
    output = python(WITHOUT_TORCH, SQUARES, MEET, script, **settings)
    assert "no memory is left for the compiler" in output
    assert output.endswith("True\nno memory for more programs to wait at once\n")


def test_a_record_of_launches_holds_those_of_its_thread():
    def launch_on_two_threads():
        count_visits[(3,)](visits)
        with ThreadPoolExecutor() as threads:
            assert (
                len(threads.submit(launches_of, lambda: count_visits[(2,)](visits)).result()) == 1
            )
            threads.submit(count_visits[(1,)], visits)

    visits = torch.zeros(3, dtype=torch.int32)
    assert len(launches_of(launch_on_two_threads)) == 1
    assert visits.tolist() == [3, 2, 1]


def test_threads_meet_at_a_kernels_first_launch(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))

    @triton.jit
    def number(x, START: tl.constexpr):
        tl.store(x + tl.program_id(0), START + tl.program_id(0))

    def work(start):
        x = torch.zeros(5000, dtype=torch.int64)
        together.wait()
        number[(5000,)](x, start)
        return torch.equal(x, start + torch.arange(5000))

    together = threading.Barrier(6)
    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(work, [7, 7, 7, 8, 8, 9] * 2))


def test_the_workers_of_a_data_loader():
    def collate(sizes):
        visits = torch.zeros(sizes[0], dtype=torch.int32)
        count_visits[(sizes[0],)](visits)
        return visits.sum().item()

    sizes = [100_000, 200_001, 300_000, 5]
    assert collate(sizes) == sizes[0]  # the parent's threads are running when it forks
    loader = torch.utils.data.DataLoader(
        sizes, num_workers=2, collate_fn=collate, multiprocessing_context="fork", timeout=120
    )
    assert list(loader) == sizes


def test_two_ranks_share_an_empty_cache(python, tmp_path):
    script = """
        import torch, torch.distributed as dist

        def rank(index, store):
            dist.init_process_group("gloo", init_method=store, rank=index, world_size=2)
            dist.barrier()
            x = torch.full((64,), index + 2.0)
            with tilewright.cpu():
                square[(1,)](x)
            dist.all_reduce(x)
            assert (x == 4 + 9).all()
            dist.destroy_process_group()

        store = f"file://{__file__}.store"
        torch.multiprocessing.start_processes(rank, (store,), 2, start_method="fork")
        triton.knobs.compilation.listener = lambda *, cache_hit, **rest: print(cache_hit)
        check()
    """
    cache = str(tmp_path / "cache")
    assert python(SQUARES, script, TRITON_CACHE_DIR=cache, GLOO_SOCKET_IFNAME="lo") == "True\n"


@pytest.mark.parametrize("start", [WITHOUT_TORCH, "import torch"], ids=["own threads", "OpenMP"])
def test_the_interpreter_exits_while_threads_launch_and_compile(python, start):
    script = """
        import ctypes, threading, time
        from tilewright import _native

        # Gives the threads time after Python has ended (`Slow`), and after C++'s destructors.
        libc = ctypes.CDLL(None)
        libc.__cxa_atexit(libc.usleep, 200_000, None)

        @triton.jit
        def count(counter):
            tl.atomic_add(counter, 1)

        def launch_forever():
            with tilewright.cpu():
                count[2**30, 2**20](tilewright.wrap(counter))

        def compile_forever(ttir):
            while True:
                _native.translate("cpu-object", _native.translate("cpu-llvm", ttir).output.decode())

        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)

        counter, slow_exit = np.zeros(1, np.int64), Slow()
        ttir = open(os.environ["TTIR"]).read()
        threading.Thread(target=launch_forever, daemon=True).start()
        for _ in range(2):
            threading.Thread(target=compile_forever, args=[ttir], daemon=True).start()
        while not counter[0]:
            time.sleep(0.01)
        print("done")
    """
    assert python(start, SQUARES, script, TILEWRIGHT_THREADS="2", TTIR=AXPY) == "done\n"


def test_runs_without_torch_or_a_compiler_on_its_own_threads(python, tmp_path):
    report = "print(check().metadata.arch, pool_threads())"
    settings = {"TILEWRIGHT_THREADS": "3", "TILEWRIGHT_CPU": "baseline"}
    bare = {"PATH": "", "TRITON_CACHE_DIR": str(tmp_path / "cache")}
    assert python(WITHOUT_TORCH, SQUARES, report, **settings, **bare) == "baseline 2\n"


def test_borrows_torchs_threads_except_after_a_fork(python):
    """The first child loads our library only after its fork, and the second inherits it."""
    script = """
        import torch
        torch.ones(10**6).exp()
        for _ in range(2):
            if (child := os.fork()) == 0:
                check()
                os._exit(pool_threads())
            check()
            print(pool_threads(), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    """
    assert python(SQUARES, script, TILEWRIGHT_THREADS="2") == "0 1\n0 1\n"


@pytest.mark.parametrize(("block", "flag"), [(1, "int64"), (1024, "int8")])
def test_the_race_search_takes_about_four_bytes_an_element(python, block, flag):
    script = f"""
        @triton.jit
        def fill(x, flag, BLOCK: tl.constexpr):
            tl.store(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), 1)
            if tl.program_id(0) == 0:
                tl.store(flag, 1)

        def peak_after(programs):
            with tilewright.cpu():
                fill[(programs,)](tilewright.wrap(x), tilewright.wrap(flag), {block})
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024

        x, flag = np.ones(1 << 23, np.int64), np.ones(1, "{flag}")
        before = peak_after(1)
        print((peak_after(len(x) // {block}) - before) / len(x))
    """
    assert float(python(WITHOUT_TORCH, SQUARES, script, TILEWRIGHT_CHECK="1")) < 8


def test_a_broken_library_does_not_break_triton(python, tmp_path):
    package = tmp_path / "tilewright"  # beside the script, so first on its path
    shutil.copytree(
        Path(tilewright.__file__).parent, package, ignore=shutil.ignore_patterns("*.so")
    )
    (package / "libtilewright.so").write_text("damaged")
    script = """
        try:
            check()
        except tilewright.CompileError as error:
            print(error)
    """
    assert "Tilewright's library did not load" in python(WITHOUT_TORCH, SQUARES, script)


def test_the_command(python):
    script = """
        import contextlib, os
        from tilewright.cli import main
        sys.stderr = sys.stdout
        with contextlib.suppress(SystemExit):
            main(["--version"])
        os.environ["TILEWRIGHT_CPU"] = "pentium"
        assert main(["doctor"]) == 1
        os.environ["TILEWRIGHT_CPU"] = "baseline"
        assert main(["doctor"]) == 0
    """
    output = python(WITHOUT_TORCH, script, TILEWRIGHT_THREADS="5")
    assert output.startswith(f"tilewright {tilewright.__version__}\n")
    assert "'pentium' is not a value of TILEWRIGHT_CPU" in output
    assert "processor   baseline" in output
    assert "threads     5" in output
