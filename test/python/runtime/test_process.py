"""Whole processes with odd surroundings."""

import shutil
from pathlib import Path

import pytest

import tilewright
from runtime.scripts import AXPY, MEET, SQUARES, WITHOUT_TORCH
from tilewright.backend.compiler import LEVELS

pytestmark = pytest.mark.usefixtures("on_cpu")


# A second thread may join the launch only when the waiting programs have taken all the memory.
@pytest.mark.parametrize(
    ("threads", "shortages"),
    [
        ("1", ["more programs to wait at once"]),
        ("2", ["more programs to wait at once", "the kernel's temporary blocks"]),
    ],
)
def test_compiling_and_launching_near_the_address_limit_work_or_raise(
    python, tmp_path, threads, shortages
):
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
    output = python(WITHOUT_TORCH, SQUARES, MEET, script, TILEWRIGHT_THREADS=threads, **settings)
    assert "no memory is left for the compiler" in output
    assert output.endswith(tuple(f"True\nno memory for {each}\n" for each in shortages))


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
    settings = {"TILEWRIGHT_THREADS": "3", "TILEWRIGHT_CPU": LEVELS[0]}
    bare = {"PATH": "", "TRITON_CACHE_DIR": str(tmp_path / "cache")}
    assert python(WITHOUT_TORCH, SQUARES, report, **settings, **bare) == f"{LEVELS[0]} 2\n"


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
        from tilewright.backend.compiler import LEVELS
        from tilewright.cli import main
        sys.stderr = sys.stdout
        with contextlib.suppress(SystemExit):
            main(["--version"])
        os.environ["TILEWRIGHT_CPU"] = "pentium"
        assert main(["doctor"]) == 1
        os.environ["TILEWRIGHT_CPU"] = LEVELS[0]
        assert main(["doctor"]) == 0
    """
    output = python(WITHOUT_TORCH, script, TILEWRIGHT_THREADS="5")
    assert output.startswith(f"tilewright {tilewright.__version__}\n")
    assert "'pentium' is not a value of TILEWRIGHT_CPU" in output
    assert f"processor   {LEVELS[0]}" in output
    assert "threads     5" in output
