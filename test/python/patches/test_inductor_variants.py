"""Under torch.compile, a GPU kernel is compiled for likely launches, and stays right for others."""

import pickle
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl
from torch._inductor.runtime import triton_helpers
from torch._inductor.runtime.hints import DeviceProperties, HeuristicType
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

from nvidia import needs_gpu, pretended_gpu
from tune.workloads import Bench, process


def unravel(x, out, rows, cols, xnumel, XBLOCK: tl.constexpr):
    i = tl.program_id(0).to(tl.int64) * XBLOCK + tl.arange(0, XBLOCK)
    at = i % cols * rows + i // cols % rows + i // (rows * cols)
    tl.store(out + i, tl.load(x + at, i < xnumel), i < xnumel)


def product(x, out, rows, cols, xnumel, XBLOCK: tl.constexpr):
    i, total = tl.arange(0, 64), tl.zeros([64, 64], tl.float32)
    for k in range(0, cols, 64):
        tile = tl.load(x + i[:, None] * cols + k + i, k + i[None, :] < cols, 0.0)
        total += tl.dot(tile, tile.T)
    tl.store(out + i[:, None] * 64 + i, total)


def from_a_worker(function, **settings):
    """What Inductor compiles, after its way from one process to another."""
    kernel, aligned = triton.jit(function), [["tt.divisibility", 16]]
    types = ["*fp16", "*fp16", "i64", "i64", "i32", "constexpr"]
    described = {
        "signature": dict(zip(kernel.arg_names, types, strict=True)),
        "device": DeviceProperties("cuda", 0, 132, 90),
        "constants": {},
        "configs": [{(0,): aligned, (1,): aligned}],
    }
    configs, settings = [triton.Config({"XBLOCK": 1024})], {"grid_type": "Grid1D"} | settings
    tuner = CachingAutotuner(
        kernel, described, configs, None, [], False, HeuristicType.POINTWISE, inductor_meta=settings
    )
    with mock.patch.object(triton_helpers, "set_driver_to_gpu"):
        result = tuner._precompile_config(configs[0])
    tuner.prepare_for_pickle()
    kernel.device_caches = None
    return pickle.loads(pickle.dumps(result))


def launch(launcher, rows, cols):
    launcher(torch.zeros(8).half(), torch.zeros(8).half(), rows, cols, 4096, stream=0)


@pytest.fixture
def compilations(monkeypatch):
    seen = []
    monkeypatch.setattr(triton.knobs.compilation, "listener", lambda **facts: seen.append(facts))
    return seen


def test_small_indices_are_expected_and_large_ones_compile_again(compilations):
    with pretended_gpu() as launched:
        launcher = from_a_worker(unravel).make_launcher()
        launch(launcher, 64, 64)
        assert len(compilations) == 1
        launch(launcher, 1 << 40, 64)
    small, general = (metadata.tilewright_remarks for metadata in launched)
    assert "small indices: for launches" in small and "added a version" in general


def test_an_odd_matmul_runs_the_plain_kernel_and_an_even_one_a_variant(compilations):
    with pretended_gpu() as launched:
        launcher = from_a_worker(product).make_launcher()
        launch(launcher, 64, 1001)
        assert len(compilations) == 1
        launch(launcher, 64, 1000)
    assert ["divides" in metadata.tilewright_remarks for metadata in launched] == [False, True]


def test_a_binary_that_is_stored_is_right_for_every_launch():
    with pretended_gpu():
        metadata = from_a_worker(unravel, store_cubin=True).kernel.metadata
    assert "added a version" in metadata.tilewright_remarks


def test_a_profile_reaches_inductors_kernels(tmp_path):
    for bench in (Bench(lambda metadata: 10 - (metadata.num_warps == 8)), None):
        with process(tmp_path / "profile.json", bench) as launched:
            launch(from_a_worker(unravel).make_launcher(), 64, 64)
        assert [metadata.num_warps for metadata in launched] == [8]


@needs_gpu
def test_compiled_functions_match_eager_at_small_and_large_sizes():
    def shuffled(x):
        return x.permute(2, 0, 1).flip(1).contiguous() + 1

    torch.compiler.reset()
    compiled = torch.compile(shuffled, dynamic=True)
    for shape in [(5, 7, 9), (33, 17, 1001), (2, 3, (1 << 27) + 5)]:
        x = torch.randint(100, shape, dtype=torch.int8, device="cuda")
        assert torch.equal(compiled(x), shuffled(x))
