"""Tiles that a thread keeps for its later programs must be what each of them would have loaded."""

import pytest
import torch
import triton
import triton.language as tl

from CPU.test_dot import small_integers
from newcomer_kernels import conv_nchw

pytestmark = pytest.mark.usefixtures("on_cpu")


@triton.jit
def routed(x, w, routes, gains, out, K):
    """Each program takes the weights, the length and the gain that its route names."""
    pid = tl.program_id(0)
    i = tl.arange(0, 32)
    expert, length = tl.load(routes + 2 * pid), tl.load(routes + 2 * pid + 1)
    gain = tl.load(gains + pid)
    ws = w + (expert * 32 + i[None, :]) * K + i[:, None]
    acc = tl.zeros((32, 32), tl.float32)
    for start in range(0, K, 32):
        a = tl.load(x + (pid * 32 + i[:, None]) * K + start + i[None, :])
        b = tl.load(ws + start, start + i[:, None] < length, 0.0)
        acc = tl.dot(a, b * gain, acc)
    tl.store(out + (pid * 32 + i[:, None]) * 32 + i[None, :], acc)


# The last asks for more tiles than a thread can keep.
@pytest.mark.parametrize("programs, experts, k", [(1, 1, 32), (60, 2, 96), (120, 6, 2048)])
def test_a_tile_is_reused_only_for_the_same_scalars(programs, experts, k):
    x = small_integers((programs * 32, k), torch.float32)
    lengths = k - torch.randint(2, (programs,)) * 7
    routes = torch.stack((torch.randint(experts, (programs,)), lengths), 1)
    gains, out = torch.randint(1, 3, (programs,)).float(), torch.empty(programs, 32, 32)
    w = torch.empty(experts, 32, k)
    # The second launch has the same keys, but other weights.
    for _ in range(2):
        w.copy_(small_integers((experts * 32, k), torch.float32).view_as(w))
        routed[(programs,)](x, w, routes, gains, out, k)
        live = torch.arange(k) < lengths[:, None, None]
        weights = w[routes[:, 0]] * live * gains[:, None, None]
        assert out.equal(x.view(programs, 32, k) @ weights.mT)


@triton.jit
def rewritten(w, out, rounds):
    i = tl.arange(0, 32)
    at = i[None, :] * 32 + i[:, None]
    acc = tl.zeros((32, 32), tl.float32)
    for _ in range(rounds):
        tile = tl.load(w + at)
        acc = tl.dot(tl.full((32, 32), 1.0, tl.float32), tile, acc)
        tl.store(w + at, tl.full((32, 32), 2.0, tl.float32))
    tl.store(out + at, acc)


def test_a_program_sees_its_own_stores():
    w, out = torch.ones(32, 32), torch.empty(32, 32)
    rewritten[(1,)](w, out, 4)
    assert out.eq(32 * (1 + 2 + 2 + 2)).all()


@pytest.mark.parametrize("images, filters", [(1, 7), (3, 100)])
def test_a_convolution_runs_every_program_once(images, filters):
    """Its gathered tiles are the same for all y, so the programs change their order."""
    x = small_integers((images * 5, 81), torch.float32).view(images, 5, 9, 9)
    w = small_integers((filters, 45), torch.float32).view(filters, 5, 3, 3)
    bias, y = torch.ones(filters), torch.zeros(images, filters, 9, 9)
    grid = triton.cdiv(images * 81, 32), triton.cdiv(filters, 32), 2
    conv_nchw[grid](x, w, bias, y, images, 5, 9, 9, filters, 3, 32, 32, 32)
    assert y.equal(torch.conv2d(x, w, bias, padding=1))
