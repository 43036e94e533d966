"""The NVIDIA route: text survives the trip, caches stay apart, and failures fall back to stock."""

import inspect
import json
import os
import subprocess
import sys
from unittest import mock

import pytest
import torch
import triton
import triton.language as tl
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

import cpu_cases
import tilewright
from CPU import test_field_cases
from GPU.test_gpu_layouts import arguments, random_bits
from nvidia import OURS, STOCK, compile_for, needs_gpu
from tilewright import _gpu, _native
from versions import has_block_pointers

ROUND_TRIP = {"always-export": 1, "guard": 0, "narrow": 0, "align": 0, "schedule": 0, "layouts": 0}
ROUND_TRIP |= {"waits": 0}


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    """A cubin holds the date of its source file, so one from an earlier checkout would differ."""
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))


class Launched(Exception):
    pass


def first_launch(function):
    def stop(kernel, *args, grid, warmup, **kwargs):
        raise Launched(kernel, args, kwargs)

    with mock.patch.object(triton.JITFunction, "run", stop), pytest.raises(Launched) as stopped:
        function()
    return stopped.value.args


def with_last_parameters(test):
    given = {}
    for mark in filter(lambda mark: mark.name == "parametrize", getattr(test, "pytestmark", [])):
        names, last = mark.args[0].split(", "), mark.args[1][-1]
        values = getattr(last, "values", last if len(names) > 1 else [last])
        given.update(zip(names, values, strict=True))
    return lambda: test(**given)


LAUNCHES = {
    name: with_last_parameters(test)
    for name, test in inspect.getmembers(test_field_cases)
    if name.startswith("test_")
} | {
    case.__name__: lambda case=case: case(lambda size: max(16, size // 512 * 16)).launch()
    for case in cpu_cases.CASES.values()
}


@pytest.mark.parametrize("name", LAUNCHES)
def test_round_trip_builds_the_same_cubin(name):
    if "block_pointer" in name and not has_block_pointers():
        pytest.skip("this Triton has no block pointers")
    kernel, args, kwargs = first_launch(LAUNCHES[name])
    if "tl.dot" in kernel.src:  # A tile that suits a CPU takes ptxas half a minute.
        pairs = zip(args, kernel.params, strict=False)
        args = [min(value, 32) if param.is_constexpr else value for value, param in pairs]
    stock, again = (compile_for(90, side, kernel, *args, **kwargs) for side in (STOCK, ROUND_TRIP))
    assert again.hash != stock.hash and again.asm["cubin"] == stock.asm["cubin"]


@pytest.fixture
def stock():
    return compile_for(90, STOCK, random_bits, *arguments())


def test_stock_and_optimized_binaries_have_their_own_cache_entries(stock):
    ours = compile_for(90, OURS, random_bits, *arguments())
    assert ours.hash != stock.hash and ours.asm["cubin"] != stock.asm["cubin"]
    assert not hasattr(stock.metadata, "tilewright_remarks")


@pytest.mark.parametrize("value, expected", [("0", STOCK), ("1", OURS), (None, OURS)])
def test_the_environment_turns_it_off(value, expected, stock, monkeypatch):
    monkeypatch.delenv("TILEWRIGHT_GPU", raising=False)
    if value:
        monkeypatch.setenv("TILEWRIGHT_GPU", value)
    compiled = triton.compile(stock.src, stock.metadata.target)
    assert hasattr(compiled.metadata, "tilewright_remarks") == (expected is OURS)


def test_remarks_name_a_line_and_costs():
    remarks = compile_for(90, OURS, random_bits, *arguments()).metadata.tilewright_remarks
    *decisions, barriers = remarks.splitlines()
    assert all("test_gpu_layouts.py:" in line and "(cost " in line for line in decisions)
    assert "test_gpu_layouts.py:" in barriers and barriers.endswith("accesses in order: 1")


def raising(result):
    raise tilewright.CompileError("broken pass")


def unreadable(result):
    return _native.Result(b"nonsense", "")


def impossible_to_lower(result):
    conversion = b'"builtin.unrealized_conversion_cast"'
    return _native.Result(result.output.replace(b'"tt.splat"', conversion, 1), "")


@pytest.mark.parametrize("fault", [raising, unreadable, impossible_to_lower])
def test_a_failure_gives_the_stock_kernel_and_one_warning(fault, stock):
    def translate(pipeline, text, translate=_native.translate, **options):
        result = translate(pipeline, text, **options)
        return fault(result) if pipeline == "nvidia-ttgir" else result

    with (
        mock.patch.object(_native, "translate", translate),
        pytest.warns(tilewright.FallbackWarning) as seen,
    ):
        compiled = compile_for(90, OURS, random_bits, *arguments())
    assert len(seen) == 1 and compiled.asm["cubin"] == stock.asm["cubin"]


def test_too_much_shared_memory_gives_the_stock_kernel(stock):
    with mock.patch.dict(_gpu.architecture(90), shared_bytes=-1):
        compiled = compile_for(90, OURS, random_bits, *arguments())
    assert "shared memory" in compiled.metadata.tilewright_remarks
    assert compiled.asm["cubin"] == stock.asm["cubin"]


def test_a_users_hook_still_runs():
    hook = mock.Mock(return_value=("", ""))
    with triton.knobs.runtime.scope():
        triton.knobs.runtime.add_stages_inspection_hook = hook
        compiled = compile_for(90, OURS, random_bits, *arguments())
    assert hook.called and "layouts changed" in compiled.metadata.tilewright_remarks


@gluon.jit
def chosen_layouts(x, out):
    narrow: tl.constexpr = gl.BlockedLayout([1], [32], [4], [0])
    wide: tl.constexpr = gl.BlockedLayout([4], [32], [4], [0])
    values = gl.load(x + gl.arange(0, 512, layout=narrow))
    gl.store(out + gl.arange(0, 512, layout=wide), gl.convert_layout(values, wide))


def test_gluon_kernels_keep_their_layouts():
    compiled = compile_for(90, OURS, chosen_layouts, torch.empty(512), torch.empty(512))
    assert "convert_layout" in compiled.asm["ttgir"]


COMPILED_MODEL = """
import gc, json, torch
from torch._inductor.async_compile import AsyncCompile
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

AsyncCompile.wait_pool_ready()
assert AsyncCompile.use_process_pool()
model = lambda x: torch.nn.functional.pad(x, (2, 2, 2, 2), mode="replicate").relu()
x = torch.randn(8, 61, 67, device="cuda")
assert torch.equal(torch.compile(model, dynamic=True)(x), model(x))
tuners = [found for found in gc.get_objects() if type(found) is CachingAutotuner]
print(json.dumps([launcher.cache_hash for tuner in tuners for launcher in tuner.launchers]))
"""


@needs_gpu
def test_torch_compile_with_workers_and_a_warm_cache(tmp_path):
    def runs_our_kernels(switch):
        caches = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path), "TRITON_CACHE_DIR": str(tmp_path / "t")}
        env = os.environ | caches | {"TILEWRIGHT_GPU": switch, "TORCHINDUCTOR_COMPILE_THREADS": "2"}
        printed = subprocess.check_output([sys.executable, "-c", COMPILED_MODEL], env=env)
        folders = [tmp_path / "t" / name for name in json.loads(printed.splitlines()[-1])]
        return {
            any("tilewright_remarks" in f.read_text() for f in d.glob("*.json")) for d in folders
        }

    assert [runs_our_kernels(switch) for switch in "010"] == [{False}, {True}, {False}]
