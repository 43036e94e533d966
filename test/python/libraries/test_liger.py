"""Liger's operators, unmodified, against PyTorch: forward and backward."""

import pytest
import torch
import torch.nn.functional as F

liger = pytest.importorskip("liger_kernel.transformers.functional")

pytestmark = pytest.mark.usefixtures("on_cpu")

ROWS, WIDTH, VOCABULARY = 10, 200, 1003
LABELS = torch.tensor([5, 1002, -100, 0, 77, 512, 3, -100, 900, 41])
ANGLES = torch.linspace(0, 9, 7 * 12).reshape(1, 7, 12).repeat(1, 1, 2)


def rope(q, k):
    def turn(x):
        first, second = x.chunk(2, dim=-1)
        return x * ANGLES.cos() + torch.cat([-second, first], dim=-1) * ANGLES.sin()

    return torch.cat([turn(q), turn(k)], dim=1)


# Each has the shapes of its inputs, Liger's function and PyTorch's.
CASES = {
    "rms_norm": (
        [(ROWS, WIDTH), (WIDTH,)],
        lambda x, w: liger.liger_rms_norm(x, w, 1e-6),
        lambda x, w: F.rms_norm(x, (WIDTH,), w, 1e-6),
    ),
    "layer_norm": (
        [(ROWS, WIDTH), (WIDTH,), (WIDTH,)],
        lambda x, w, b: liger.liger_layer_norm(x, w, b, 1e-6),
        lambda x, w, b: F.layer_norm(x, (WIDTH,), w, b, 1e-6),
    ),
    "rope": (
        [(2, 6, 7, 24), (2, 3, 7, 24)],
        lambda q, k: torch.cat(liger.liger_rope(q, k, ANGLES.cos(), ANGLES.sin()), dim=1),
        rope,
    ),
    "swiglu": ([(ROWS, WIDTH)] * 2, liger.liger_swiglu, lambda a, b: F.silu(a) * b),
    "geglu": (
        [(ROWS, WIDTH)] * 2,
        liger.liger_geglu,
        lambda a, b: F.gelu(a, approximate="tanh") * b,
    ),
    "cross_entropy": (
        [(ROWS, VOCABULARY)],
        lambda x: liger.liger_cross_entropy(x, LABELS, label_smoothing=0.1),
        lambda x: F.cross_entropy(x, LABELS, label_smoothing=0.1),
    ),
    "fused_linear_cross_entropy": (
        [(ROWS, 16), (VOCABULARY, 16)],
        lambda x, w: liger.liger_fused_linear_cross_entropy(x, w, LABELS),
        lambda x, w: F.cross_entropy(x @ w.T, LABELS),
    ),
}


def value_and_gradients(function, inputs, dtype):
    leaves = [x.to(dtype, copy=True).requires_grad_() for x in inputs]
    # Liger overwrites some of its inputs and gradients, so it gets copies.
    value = function(*(leaf.clone() for leaf in leaves))
    upstream = (torch.arange(value.numel()).reshape(value.shape) % 7 - 2.5).to(value.dtype)
    return [value.detach().clone(), *torch.autograd.grad(value, leaves, upstream)]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-6), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("name", CASES)
def test_matches_pytorch(name, dtype, tolerance, launches):
    shapes, ligers, pytorchs = CASES[name]
    torch.manual_seed(0)
    inputs = [torch.randn(shape).to(dtype) for shape in shapes]
    found = value_and_gradients(ligers, inputs, dtype)
    assert launches
    for ours, exact in zip(
        found, value_and_gradients(pytorchs, inputs, torch.float64), strict=True
    ):
        assert (ours - exact).norm() <= tolerance * exact.norm()
