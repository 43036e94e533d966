"""What a launch must show before its kernel is timed."""

import json

import pytest
import torch
import triton
import triton.language as tl

from nvidia import STOCK, launcher_on_cpu, needs_gpu, pretended_gpu, recipe_of
from tilewright import _compat, _gpu, _native
from tilewright._tune import probe, profile, report, trials
from tune.workloads import Bench, choices, process

SIZE = 256


def bump(base, other, distance, KIND: tl.constexpr):
    """Adds 1 to the elements at a distance from `base`."""
    i = tl.arange(0, 128)
    at = base + distance + i
    if KIND == "store":
        tl.store(at, tl.load(at) + 1)
    elif KIND == "load":
        tl.store(base + i, tl.load(at) + 1)
    elif KIND == "atomic":
        tl.atomic_add(at, 1)
    elif KIND == "swap":
        tl.atomic_cas(at, i * 0, i * 0 + 1)
    elif KIND == "either":
        tl.store(tl.where(i % 2 == 0, at, other + i), 1)
    elif KIND == "shifted":
        tl.store(at - 1, 1, i > 0)
    elif KIND == "descriptor":
        view = tl.make_tensor_descriptor(base + distance, [2, 64], [64, 1], [2, 64])
        view.store([0, 0], view.load([0, 0]) + 1)
    else:
        tl.store(base + i, tl.load(other + distance + i))


def pool(x, lengths, out):
    i, top = tl.arange(0, 128), tl.zeros([128], tl.int32)
    for row in range(tl.load(lengths)):
        top = tl.maximum(top, tl.load(x + row * 128 + i))
    tl.store(out + i, top)


def report_on_cpu(function, arguments, folder):
    """The first argument counts as a copy, and each tensor as an allocation of its own."""
    with pretended_gpu(options=STOCK):
        recipe = recipe_of(triton.jit(function)[(1,)](*arguments))
    slots = json.loads(_native.translate("nvidia-kernel", recipe.ttir).output)["report"]
    found = torch.zeros(slots, dtype=torch.int64)
    allocations = {
        n: (each.data_ptr(), each.data_ptr() + each.nbytes, n == 0)
        for n, each in enumerate(arguments[:2])
    }
    ttir = _compat.without_descriptors(
        probe.ttir_of(recipe, allocations, found.data_ptr()), "probe"
    )
    launcher_on_cpu(triton.jit(function), (1,), ttir, folder)(*arguments)
    return found.tolist()


KINDS = ["store", "load", "atomic", "swap", "either", "shifted", "descriptor"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("distance", [0, 128, 132, -4, -SIZE, SIZE])
def test_an_access_that_leaves_a_copy_is_noticed_and_does_no_harm(kind, distance, tmp_path):
    before, base, after, _, other = torch.zeros(5, SIZE, dtype=torch.int32)
    has_strayed = report_on_cpu(bump, (base, other, distance, kind), tmp_path)[probe.HAS_STRAYED]
    assert has_strayed != (0 <= distance <= 128) and (has_strayed or base.sum() >= 64)
    assert not before.any() and not after.any()


def test_an_offset_from_what_is_only_read_is_let_be(tmp_path):
    base, other, after = torch.arange(3 * SIZE, dtype=torch.int32).view(3, SIZE)
    assert not report_on_cpu(bump, (base, other, SIZE, "other"), tmp_path)[probe.HAS_STRAYED]
    assert torch.equal(base[:128], after[:128])


@pytest.mark.parametrize(("length", "share"), [(0, 1 / 513), (2, 1)])
def test_loads_that_were_not_reached_do_not_count(length, share, tmp_path):
    x, lengths, out = torch.full((3, SIZE), length, dtype=torch.int32)
    assert probe.share_of_loads(report_on_cpu(pool, (x, lengths, out), tmp_path)) == share


def test_allocations_are_those_of_the_copies():
    memory, other = torch.ones(50), torch.ones(3)
    arguments = [memory[1:], 7, other, memory]
    buffers, _ = trials.redirect(arguments, [memory])
    copy = buffers[0].live.data_ptr(), buffers[0].live.data_ptr() + 200, True
    plain = other.data_ptr(), other.data_ptr() + 12, False
    assert trials.allocations_of(arguments, buffers) == {0: copy, 2: plain, 3: copy}


def test_tuning_waits_for_a_launch_that_does_the_work(path):
    bench = Bench(lambda metadata: 10 - (metadata.num_warps == 2))
    bench.share_of_loads = 0.01
    with process(path, bench) as launched:
        kernel, arguments = triton.jit(pool), torch.zeros(3, SIZE, dtype=torch.int32)
        for _ in range(6):
            kernel[(1,)](*arguments)
        assert bench.probes == 3 and choices(path) == [] and report.IDLE in report.table()
        bench.share_of_loads = 1
        for _ in range(12):
            kernel[(1,)](*arguments)
    assert [metadata.num_warps for metadata in launched] == [4] * 7 + [2] * 11
    assert bench.probes == 4 and report.IDLE not in report.table()


@pytest.mark.parametrize(("function", "warps"), [(pool, 4), (bump, 2)])
def test_more_spills_are_refused_where_data_decides_what_runs(path, monkeypatch, function, warps):
    spills = property(lambda binary: int(binary.metadata.num_warps == 2), lambda binary, n: None)
    monkeypatch.setattr(triton.compiler.CompiledKernel, "n_spills", spills, raising=False)
    x = torch.zeros(SIZE, dtype=torch.int32)
    with process(path, Bench(lambda metadata: 10 - (metadata.num_warps == 2))) as launched:
        triton.jit(function)[(1,)](x, x, *([x] if function is pool else [0, "store"]))
    assert launched[0].num_warps == warps


@pytest.fixture
def tuning(path, monkeypatch):
    monkeypatch.setenv("TILEWRIGHT_PROFILE", str(path))
    monkeypatch.setenv("TILEWRIGHT_TUNE", "1")
    profile._open.cache_clear()
    triton.set_allocator(lambda size, *_: torch.empty(size, dtype=torch.int8, device="cuda"))


@needs_gpu
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_far", [False, True])
def test_tuning_harms_no_tensor_that_is_reached_from_another(path, tuning, kind, is_far):
    def results(options):
        tensors = [torch.zeros(SIZE, dtype=torch.int32, device="cuda") for _ in range(8)]
        first, *_, other, base = sorted(tensors, key=torch.Tensor.data_ptr)
        distance = (first.data_ptr() - base.data_ptr()) // 4 * is_far
        with _gpu.compiling_with(options):
            triton.jit(bump)[(1,)](base, other, distance, kind)
        return torch.stack(sorted(tensors, key=torch.Tensor.data_ptr))

    assert torch.equal(results({}), results(None))
    assert ("reaches beyond" in report.table()) == is_far == (choices(path) == [])


@needs_gpu
def test_a_warm_up_on_nothing_is_not_tuned(path, tuning):
    kernel, (x, lengths, out) = triton.jit(pool), torch.zeros(3, SIZE, dtype=torch.int32).cuda()
    kernel[(1,)](x, lengths, out)
    assert choices(path) == []
    kernel[(1,)](x + 5, lengths + 2, out)
    assert len(choices(path)) == 1 and out[0] == 5


@needs_gpu
def test_a_kernel_that_writes_pinned_memory_is_left_untuned(tuning):
    base = torch.zeros(SIZE, dtype=torch.int32).pin_memory()
    triton.jit(bump)[(1,)](base, base, 0, "store")
    torch.cuda.synchronize()
    assert base.sum() == 128 and "host's memory" in report.table()
