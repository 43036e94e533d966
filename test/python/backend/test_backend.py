"""The parts of Triton that work through our back end: options, tuning, hooks and the cache."""

import threading
import tracemalloc

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import tilewright
from tilewright import _native
from tilewright.backend import compiler

pytestmark = pytest.mark.usefixtures("on_cpu")


def add_one(x, count, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, i < count) + 1, i < count)


def blocks(meta):
    return (triton.cdiv(meta["count"], meta["BLOCK"]),)


@pytest.fixture
def compiles(monkeypatch, tmp_path):
    """Empties the caches, and lists the pipelines that run from now on."""
    compiler._translate.cache_clear()
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    seen, translate = [], _native.translate

    def spy(pipeline, source, **options):
        seen.append(pipeline)
        return translate(pipeline, source, **options)

    monkeypatch.setattr(_native, "translate", spy)
    return seen


def test_options_for_a_gpu_are_accepted_and_compile_nothing_new(compiles):
    kernel, x = triton.jit(add_one), torch.zeros(10)
    kernel[blocks](x, 10, 16)
    kernel[blocks](x, 10, 16, num_warps=8, num_stages=5, num_ctas=2, maxnreg=128)
    kernel[blocks](x, 10, 16, waves_per_eu=2, launch_pdl=True)
    assert (x == 3).all()
    assert compiles.count("cpu-llvm") == 1


def test_wrong_options_are_refused():
    kernel = triton.jit(add_one)
    with pytest.raises(KeyError, match="num_wraps"):
        kernel[blocks](torch.zeros(1), 1, 16, num_wraps=4)
    with pytest.raises(AssertionError, match="num_warps must be a power of 2"):
        kernel[blocks](torch.zeros(1), 1, 16, num_warps=3)


@pytest.mark.parametrize("prepare", [torch.from_numpy, tilewright.wrap])
def test_the_autotuner_compiles_and_times_each_kernel_once(compiles, prepare):
    configs = [
        triton.Config({"BLOCK": block}, num_warps=warps, num_stages=stages)
        for block in (64, 256)
        for warps in (2, 4)
        for stages in (1, 2, 3)
    ]
    kernel = triton.autotune(configs, key=["count"], restore_value=["x"])(triton.jit(add_one))
    x = np.arange(1000, dtype=np.float32)
    kernel[blocks](prepare(x), 1000)

    np.testing.assert_array_equal(x, np.arange(1000) + 1)
    assert compiles.count("cpu-llvm") == 2
    timings = {(c.kwargs["BLOCK"], *times) for c, times in kernel.configs_timings.items()}
    assert sorted(block for block, *_ in timings) == [64, 256]


@pytest.mark.filterwarnings("ignore:warmup, rep, and use_cuda_graph")
@pytest.mark.parametrize("options", [{"warmup": 25, "rep": 100}, {"use_cuda_graph": True}, None])
def test_a_tuner_with_its_own_timer_times_each_kernel_once(options):
    calls = []

    def timer(call, quantiles):
        calls.append(call)
        return [len(calls)] * len(quantiles)

    configs = [triton.Config({"BLOCK": b}, num_stages=s) for b in (64, 256) for s in (1, 2, 3)]
    tuner = triton.autotune(configs, key=[], **(options or {"do_bench": timer}))
    kernel = tuner(triton.jit(add_one))
    kernel[blocks](torch.zeros(1000), 1000)

    timings = {(c.kwargs["BLOCK"], *times) for c, times in kernel.configs_timings.items()}
    assert sorted(block for block, *_ in timings) == [64, 256]
    assert len(calls) == (0 if options else 2)


def test_heuristics():
    choose = triton.heuristics({"BLOCK": lambda args: triton.next_power_of_2(args["count"])})
    x = torch.zeros(100)
    choose(triton.jit(add_one))[(1,)](x, 100)
    assert (x == 1).all()


def test_do_bench_and_launch_hooks(launches):
    kernel, x = triton.jit(add_one), torch.zeros(10)
    assert triton.testing.do_bench(lambda: kernel[blocks](x, 10, 16), warmup=1, rep=2) > 0
    assert launches == ["add_one"] * int(x[0])


def test_the_disk_cache_spares_a_compile(compiles):
    x = torch.zeros(10)
    for _ in range(2):
        triton.jit(add_one)[blocks](x, 10, 16)
        compiler._translate.cache_clear()
    assert (x == 2).all()
    assert compiles.count("cpu-llvm") == 1


def test_a_kernel_compiles_from_its_ttir_file(tmp_path):
    x = torch.zeros(10)
    path = tmp_path / "add_one.ttir"
    path.write_text(triton.jit(add_one)[blocks](x, 10, 16).asm["ttir"])
    triton.compile(str(path))[1, 1, 1](x, 5)
    assert x.tolist() == [2] * 5 + [1] * 5


def test_cpu_restores_the_driver():
    outer = triton.runtime.driver.active
    with pytest.raises(ZeroDivisionError), tilewright.cpu():
        assert triton.runtime.driver.active is not outer
        assert triton.runtime.driver.active.get_current_target().backend == "cpu"
        raise ZeroDivisionError
    assert triton.runtime.driver.active is outer


def test_overlapping_cpu_scopes_restore_the_driver():
    before = triton.runtime.driver.active
    entered, may_leave = threading.Event(), threading.Event()

    def other():
        with tilewright.cpu():
            entered.set(), may_leave.wait()

    thread = threading.Thread(target=other)
    with tilewright.cpu():
        thread.start(), entered.wait()
    while_the_other_is_open = triton.runtime.driver.active
    may_leave.set(), thread.join()
    assert while_the_other_is_open is not before
    assert triton.runtime.driver.active is before


def test_autotuning_in_two_threads_leaves_no_record_of_later_launches():
    kernel = triton.jit(add_one)

    def tune(arrive, proceed):
        def hook(_):
            arrive.set()
            proceed.wait(20)

        configs = [triton.Config({"BLOCK": b}, pre_hook=hook) for b in (64, 128)]
        triton.autotune(configs, ["count"])(kernel)[(1,)](torch.zeros(64), 64)

    # The first tuner starts first and ends first.
    first_in, second_in, first_done = (threading.Event() for _ in range(3))
    first = threading.Thread(target=tune, args=(first_in, second_in))
    second = threading.Thread(target=tune, args=(second_in, first_done))
    first.start(), first_in.wait(), second.start(), first.join(), first_done.set(), second.join()

    x = torch.zeros(64)
    tracemalloc.start()
    for _ in range(10_000):
        kernel[(1,)](x, 64, 64)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 300_000


@pytest.mark.parametrize("warps", [1, 8, 32])
def test_occupancy_can_be_computed_as_in_tritons_softmax_tutorial(warps):
    x, active = torch.zeros(10), triton.runtime.driver.active
    kernel = triton.jit(add_one).warmup(x, 10, 16, num_warps=warps, grid=(1,))
    kernel._init_handles()
    device = active.utils.get_device_properties(active.get_active_torch_device().index)
    by_registers = device["max_num_regs"] // (kernel.n_regs * device["warpSize"] * warps)
    occupancy = min(by_registers, device["max_shared_mem"] // kernel.metadata.shared)
    kernel[(device["multiprocessor_count"] * occupancy, 1, 1)](x, 10, 16)
    assert (x == 1).all()


def test_device_print(capfd):
    @triton.jit
    def kernel(x):
        tl.device_print("start")
        tl.device_print("x", tl.load(x + tl.arange(0, 2)))
        tl.device_print("bits", tl.load(x).to(tl.int16), hex=True)

    kernel[(1,)](torch.tensor([-2.0, 0.5]))
    assert capfd.readouterr().out.splitlines() == [
        "pid (0, 0, 0) start",
        "pid (0, 0, 0) idx (0) x: -2.000000",
        "pid (0, 0, 0) idx (1) x: 0.500000",
        "pid (0, 0, 0) idx () bits: 0xfffe",
    ]
