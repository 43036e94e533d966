"""A GPU kernel with variants offers all that stock Triton's compiled kernel does."""

import itertools
import json
import threading
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl

import tilewright
from nvidia import idle_gpu, needs_gpu


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """A general kernel that is already on disk would serve every launch."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


def signed_cycle(x, out, shift, period, n):
    i = tl.program_id(0) * 1024 + tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + period + (i - shift) % period, i < n), i < n)


def copy_row(x, out, n):
    i = tl.arange(0, 1024)
    tl.store(out + i, tl.load(x + i, i < n), i < n)


X = torch.zeros(1024, dtype=torch.float16)


def launch(*sizes):
    kernel = triton.jit(copy_row)
    return [kernel[(1,)](X, X.clone(), size) for size in sizes][-1]


def launch_cycle(*sizes):
    kernel, x = triton.jit(signed_cycle), torch.zeros(8192)
    return [kernel[(4,)](x, x.clone(), 0, 32, size) for size in sizes][-1]


@pytest.mark.parametrize(
    ("name", "loaded"), [("n_regs", 32), ("n_spills", 0), ("n_max_threads", 1024)]
)
def test_what_loading_reports_can_be_read_after_a_launch(name, loaded):
    with idle_gpu():
        assert getattr(launch_cycle(4004), name) == loaded


def test_every_attribute_can_be_read_after_a_launch():
    with idle_gpu(is_ours=False):
        names = [name for name in vars(launch(1004)) if not name.startswith("_")]
    assert {"n_regs", "n_spills", "n_max_threads", "function", "module"} < set(names)
    with idle_gpu():
        for name in names:
            kernel = launch(1004)
            assert kernel.variants and getattr(kernel, name) is not None, name
        assert kernel.function == -kernel.module
        assert kernel._run is kernel.run


def test_the_launcher_has_the_attributes_of_the_drivers():
    with idle_gpu():
        triton.runtime.driver.active.launcher_cls = lambda *given: mock.Mock(launch_pdl=False)
        assert launch(1004).run.launch_pdl is False


def test_a_late_reader_gets_the_device_of_the_launch():
    current, loaded_on = [1], []
    with idle_gpu():
        driver = triton.runtime.driver.active
        driver.get_current_device, driver.set_current_device = lambda: current[-1], current.append
        kernel = launch(1004)
    driver.utils.load_binary = lambda *given: loaded_on.append(given[-1]) or (1, -1, 40, 0, 1024)
    current.append(0)
    with tilewright.cpu():
        assert kernel.n_regs == 40
    assert loaded_on == [1] and current[-1] == 0


@pytest.mark.parametrize("handle", [lambda k: k.module, lambda k: -k.function])
@pytest.mark.parametrize("twice", [lambda: launch(1004, 1002), lambda: launch_cycle(4004, 4002)])
def test_the_post_compile_hook_can_prepare_every_module_that_runs(handle, twice):
    """PyTorch's NVSHMEM support sets up each module's device state in this way."""
    prepared = []

    def hook(key, fn, compile, **rest):
        kernel = fn.jit_function.device_caches[compile["device"]][0][key]
        assert kernel.run
        prepared.append(handle(kernel))

    with idle_gpu() as ran, mock.patch.object(triton.knobs.runtime, "jit_post_compile_hook", hook):
        twice()
    assert ran == prepared * 2


def test_a_module_that_was_taken_runs_every_later_launch():
    with idle_gpu() as ran:
        kernel = launch(1004)
        kernel.run(
            1, 1, 1, 0, kernel.function, kernel.packed_metadata, *[None] * 3, X, X.clone(), 1004
        )
        module = kernel.module
        for size in (1004, 1002):
            kernel[(1, 1, 1)](X, X.clone(), size)
    assert ran[0] == ran[1] != module and ran[2:] == [module, module]


def test_every_group_in_the_cache_holds_a_binary(tmp_path):
    """PyTorch 2.16 refuses to export a cache with any other group."""
    with idle_gpu():
        assert launch(1004).variants and launch_cycle(4004)
    groups = [json.loads(path.read_text())["child_paths"] for path in tmp_path.rglob("__grp__*")]
    assert groups and all({"copy_row.cubin", "signed_cycle.cubin"} & set(each) for each in groups)


def test_threads_that_need_one_variant_share_its_binary():
    both, calls = threading.Barrier(2, timeout=60), itertools.count()
    with idle_gpu(), triton.knobs.compilation.scope():
        kernel, found = launch(1004), []
        triton.knobs.compilation.listener = lambda **facts: (next(calls), both.wait())

        def choose():
            found.append(kernel.variant_for((1,), (X, X.clone(), 1002)))

        (other := threading.Thread(target=choose)).start()
        choose(), other.join()
    assert next(calls) == 2 and found[0] is found[1]


def test_a_capture_loads_a_variant_only_if_none_is_right():
    capturing = mock.patch.multiple(
        torch.cuda, is_initialized=lambda: True, is_current_stream_capturing=lambda: True
    )
    with idle_gpu() as ran:
        kernel = launch(1002)
        with capturing:
            for size in (1004, 1001):
                kernel[(1, 1, 1)](X, X.clone(), size)
        kernel[(1, 1, 1)](X, X.clone(), 1004)
    assert ran == [1, 1, 2, 3]


def buffers_on_gpu():
    return (torch.arange(8192, device="cuda") % 127).float(), torch.zeros(4096, device="cuda")


@needs_gpu
def test_registers_can_be_read_after_a_launch():
    assert triton.jit(signed_cycle)[(4,)](*buffers_on_gpu(), 0, 32, 4004).n_regs > 0


@needs_gpu
def test_a_new_variant_during_graph_capture():
    """Stock loads nothing at this point."""
    x, out = buffers_on_gpu()
    kernel, graph = triton.jit(signed_cycle), torch.cuda.CUDAGraph()
    kernel[(4,)](x, out, 0, 32, 4001)
    with torch.cuda.graph(graph):
        kernel[(4,)](x, out, 0, 32, 4006)
    graph.replay()
    assert torch.equal(out[:4006], x[32 + torch.arange(4006, device="cuda") % 32])
