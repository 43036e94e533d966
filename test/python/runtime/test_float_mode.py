"""The caller's floating-point mode changes no result."""

import pytest
import torch
import triton
import triton.language as tl

pytestmark = pytest.mark.usefixtures("on_cpu")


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
