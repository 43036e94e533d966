"""Several kinds of device in one process: nothing that is made for one reaches another."""

from unittest import mock

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import tilewright
from nvidia import OURS, STOCK, idle_gpu
from tilewright import _gpu


@triton.jit
def scale(x, out, factor, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i) * factor)


def under_stock_and_ours(function):
    found = set()
    for options in (STOCK, OURS):
        with _gpu.compiling_with(options):
            found.add(function())
    return found


def test_amd_kernels_keep_their_cache_keys():
    signature = {"x": "*fp32", "out": "*fp32", "factor": "fp32", "BLOCK": "constexpr"}
    source, target = ASTSource(scale, signature, {"BLOCK": 256}), GPUTarget("hip", "gfx942", 64)
    assert len(under_stock_and_ours(lambda: triton.compile(source, target=target).hash)) == 1


@pytest.mark.parametrize("cuda, keys", [("13.0", 2), (None, 1)], ids=["nvidia", "other"])
def test_inductors_cache_keys_cover_our_passes_only_on_nvidia(cuda, keys):
    from torch._inductor.runtime.triton_compat import triton_key

    with mock.patch.object(torch.version, "cuda", cuda):
        assert len(under_stock_and_ours(triton_key)) == keys


@pytest.mark.parametrize("order", [1, -1], ids=["cpu first", "gpu first"])
def test_each_device_gets_its_own_configuration(order):
    timed, best = [], {"cpu": 64, "cuda": 32}

    def backend():
        return triton.runtime.driver.active.get_current_target().backend

    def timer(call, quantiles):
        call()
        return [timed[-1] != best[backend()]] * len(quantiles)

    def note(arguments):
        timed.append(arguments["BLOCK"])

    configurations = [triton.Config({"BLOCK": block}, pre_hook=note) for block in best.values()]
    tuned, x = triton.autotune(configurations, [], do_bench=timer)(scale), torch.ones(64)
    for is_tuned in (False, True):
        for device in (tilewright.cpu, idle_gpu)[::order]:
            timed.clear()
            with device():
                tuned[(1,)](x, x, 1.0)
                assert timed[-1] == best[backend()] and (len(timed) == 1) == is_tuned


def test_a_gpus_timer_is_not_kept_for_the_cpu():
    configurations = [triton.Config({"BLOCK": block}) for block in (32, 64)]
    tuned, x = triton.autotune(configurations, [])(scale), torch.ones(64)
    timer = mock.Mock(return_value=[1.0] * 3)
    with idle_gpu():
        triton.runtime.driver.active.get_benchmarker = lambda: timer
        tuned[(1,)](x, x, 1.0)
    with tilewright.cpu():
        tuned[(1,)](x, x, 1.0)
    assert timer.call_count == 2 and min(tuned.configs_timings.values()) != [1.0] * 3


@triton.jit
def ask_for_target(out):
    tl.store(out, 1 if tl.target_info.is_cuda() else 2)


def test_a_cpu_kernel_compiles_and_loads_while_the_gpu_is_active(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    source, out = ASTSource(ask_for_target, {"out": "*i64"}), torch.zeros(1, dtype=torch.int64)
    with idle_gpu() as ran:
        triton.compile(source, target=GPUTarget("cpu", "", 32))[(1, 1, 1)](out)
    assert out == 2 and not ran
