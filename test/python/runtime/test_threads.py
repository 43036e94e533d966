"""Launches from several threads and after forks, and the threads that they run on."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import triton
import triton.language as tl

from runtime.scripts import MEET, SQUARES, WITHOUT_TORCH
from tilewright.backend.launcher import launches_of

pytestmark = pytest.mark.usefixtures("on_cpu")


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
