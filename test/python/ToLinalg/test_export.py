"""The field cases and the benchmark's kernels, exported and then lowered by upstream alone."""

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.language.extra import libdevice

import cpu as benchmark
import cpu_cases
import exported
from CPU.test_field_cases import *  # noqa: F403
from tilewright import cli


@pytest.fixture(autouse=True)
def through_the_export(monkeypatch):
    exported.redirect_launches(monkeypatch)


@pytest.mark.parametrize("name", cpu_cases.CASES)
def test_benchmark_kernels(name):
    torch.manual_seed(0)
    case = cpu_cases.CASES[name](lambda size: max(2, round(size * 0.02)))
    case.out.fill_(float("nan"))
    case.launch()
    assert benchmark.is_right(case)


@triton.jit
def beyond_arith(x, known, unknown, narrow, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    values = tl.load(x + i)
    tl.store(known + i, libdevice.pow(libdevice.tanh(values) + 2, values))
    tl.store(unknown + i, libdevice.erfinv(values / 4))
    tl.store(narrow + i, (values * 200).to(tl.float8e4nv).to(tl.float32))


def test_functions_and_formats_that_upstream_may_lack():
    x = torch.linspace(-3, 3, 32)
    known, unknown, narrow = torch.empty(3, 32)
    beyond_arith[(1,)](x, known, unknown, narrow, BLOCK=32)
    torch.testing.assert_close(known, (x.tanh() + 2) ** x)
    torch.testing.assert_close(unknown, (x / 4).erfinv())
    assert narrow.equal((x * 200).clamp(-448, 448).to(torch.float8_e4m3fn).float())


@triton.jit
def take_turns(lock, sums, peaks, old):
    me = tl.program_id(0)
    tl.store(old + me, tl.atomic_cas(lock, me, me + 2))
    tl.atomic_add(sums + tl.arange(0, 4) % 2, 0.5)
    tl.atomic_max(peaks, 1.0 - me)


def test_atomics():
    lock, old = torch.zeros(1, dtype=torch.int32), torch.zeros(4, dtype=torch.int32)
    sums, peaks = torch.zeros(2), torch.tensor([-9.0])
    take_turns[(4,)](lock, sums, peaks, old)
    assert (lock.item(), old.tolist()) == (4, [0, 2, 2, 4])
    assert (sums.tolist(), peaks.item()) == ([4, 4], 1)


@triton.jit
def copy_corner(x, out, rows):
    source = tl.make_tensor_descriptor(x, (rows, 16), (16, 1), (8, 16))
    tl.store(out + tl.arange(0, 128), source.load((0, 0)).reshape(128))


def test_a_gpu_dump_with_tensor_descriptors(tmp_path, capsys):
    signature = {"x": "*fp32", "out": "*fp32", "rows": "i32"}
    source = triton.compiler.ASTSource(copy_corner, signature)
    ttir = triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["ttir"]
    assert "tt.descriptor_load" in ttir
    (tmp_path / "dump.ttir").write_text(ttir)
    assert cli.main(["linalg", str(tmp_path / "dump.ttir")]) == 0

    x, out = torch.arange(80.0), torch.ones(128)
    arguments = [*exported.memref(x.data_ptr()), *exported.memref(out.data_ptr()), 5]
    exported.call(exported.build(capsys.readouterr().out).copy_corner, (1,), arguments)
    assert out.tolist() == x.tolist() + [0] * 48


@triton.jit
def report(x):
    values = tl.load(x + tl.arange(0, 2))
    tl.device_assert(values != 0, "zero")
    tl.device_print("x", values)


def test_print_and_assert(capfd):
    report[(1,)](torch.tensor([7, -8], dtype=torch.int32), debug=True)
    exported.ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr().out == "pid (0, 0, 0) idx (0) x: 7\npid (0, 0, 0) idx (1) x: -8\n"
