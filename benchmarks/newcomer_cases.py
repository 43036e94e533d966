"""Cases for `cpu.py --cases newcomer_cases`: model-written kernels, with blocks chosen for a GPU.

Where PyTorch has several ways to do a job, the one that is fastest on this machine is the peer.
"""

import math

import torch
import torch.nn.functional as F
from triton import cdiv, next_power_of_2

import newcomer_kernels as kernels
from cpu_cases import Case, Dim
from inference_cases import _fastest, _multiple

aten = torch.ops.aten
BF16 = torch.bfloat16


def conv_nchw(dim: Dim) -> Case:
    batch, c, side, f = dim(4), dim(128), dim(28), dim(128)
    inputs = torch.randn(batch, c, side, side), torch.randn(f, c, 3, 3), torch.randn(f)
    out = torch.empty(batch, f, side, side)
    grid = (cdiv(batch * side * side, 128), cdiv(f, 64))
    return Case(
        lambda: kernels.conv_nchw[grid](*inputs, out, batch, c, side, side, f, 3, 128, 64, 32),
        out,
        lambda x, w, bias: F.conv2d(x, w, bias, padding=1),
        inputs,
        flops=2 * out.numel() * c * 9,
    )


def conv_nhwc_bf16(dim: Dim) -> Case:
    batch, c, side, f = dim(8), dim(128), dim(28), dim(256)
    x, w, out = (
        torch.randn(s, dtype=BF16).permute(0, 3, 1, 2)
        for s in ((batch, side, side, c), (f, 3, 3, c), (batch, side, side, f))
    )
    inputs = (x, w, torch.randn(f, dtype=BF16))
    grid = (cdiv(batch * side * side, 128), cdiv(f, 128))
    return Case(
        lambda: kernels.conv_nhwc[grid](*inputs, out, batch, c, side, side, f, 3, 128, 128, 64),
        out,
        lambda x, w, bias: F.conv2d(x, w, bias, padding=1).relu_(),
        inputs,
        flops=2 * out.numel() * c * 9,
    )


def split_k(dim: Dim) -> Case:
    m, n, k, split = dim(256), dim(256), dim(8192), 8
    grad, x, out = torch.randn(k, m), torch.randn(k, n), torch.empty(m, n)
    grid = (cdiv(m, 64), cdiv(n, 64), split)
    return Case(
        lambda: kernels.split_k[grid](grad, x, out.zero_(), m, n, k, split, 64, 64, 32),
        out,
        lambda grad, x: grad.t() @ x,
        (grad, x),
        flops=2 * m * n * k,
    )


def bmm_bf16(dim: Dim) -> Case:
    batch, m, n, k = dim(16), dim(384), dim(512), dim(256)
    a, b, out = (torch.randn(batch, *s, dtype=BF16) for s in ((m, k), (k, n), (m, n)))
    grid = (cdiv(m, 128), cdiv(n, 128), batch)
    return Case(
        lambda: kernels.batched_matmul[grid](a, b, out, m, n, k, 128, 128, 64),
        out,
        torch.bmm,
        (a, b),
        flops=2 * out.numel() * k,
    )


def w8a16_b4(dim: Dim) -> Case:
    """K is a multiple of 16, as PyTorch's kernel needs."""
    m, n, k = dim(4), dim(11008), _multiple(dim(4096), 16)
    x, out = torch.randn(m, k, dtype=BF16), torch.empty(m, n, dtype=BF16)
    w = torch.randint(-127, 128, (n, k), dtype=torch.int8)
    inputs = (x, w, torch.rand(n, dtype=BF16) + 0.5)

    def int8pack(x, w, scales):
        return aten._weight_int8pack_mm(x, w, scales)

    def widened(x, w, scales):
        return F.linear(x, w.to(x.dtype)) * scales

    return Case(
        lambda: kernels.w8a16[(cdiv(n, 64), cdiv(m, 16))](*inputs, out, m, n, k, 16, 64, 128),
        out,
        _fastest(inputs, int8pack, widened),
        inputs,
        flops=2 * m * n * k,
        exact=widened,
    )


def window_attn(dim: Dim) -> Case:
    heads, length, window, width = dim(8), dim(2048), dim(256), 64
    q, k, v, out = (torch.randn(1, heads, length, width) for _ in range(4))
    gap = torch.arange(length)[:, None] - torch.arange(length)
    seen = (gap >= 0) & (gap < window)

    def masked(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, seen)

    def banded(q, k, v):
        parts = []
        for start in range(0, length, 192):
            m, n = slice(start, start + 192), slice(max(start - window, 0), start + 192)
            parts.append(
                F.scaled_dot_product_attention(q[:, :, m], k[:, :, n], v[:, :, n], seen[m, n])
            )
        return torch.cat(parts, 2)

    grid = (cdiv(length, 128), heads)
    return Case(
        lambda: kernels.window_attention[grid](
            q, k, v, out, length, window, width**-0.5, width, 128, 64
        ),
        out,
        _fastest((q, k, v), masked, banded),
        (q, k, v),
        flops=4 * heads * int(seen.sum()) * width,
        exact=masked,
    )


def attention_bwd(dim: Dim) -> Case:
    heads, length, width = dim(8), dim(768), 64
    q, k, v, grad = (torch.randn(1, heads, length, width) for _ in range(4))
    y, lse = aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, 0.0, True)
    rows_y, rows_lse = y.contiguous(), lse.contiguous()
    out, delta = torch.empty(3, *q.shape), torch.empty(heads * length)
    dq, dk, dv = out
    inputs = (grad, q, k, v, y, lse)

    def launch():
        kernels.attention_delta[(cdiv(len(delta), 128),)](
            rows_y, grad, delta, len(delta), width, 128
        )
        kernels.attention_backward[(cdiv(length, 64), heads)](
            q, k, v, grad, rows_lse, delta, dq.zero_(), dk, dv, length, width**-0.5, width, 64, 64
        )

    def flash(*inputs):
        return aten._scaled_dot_product_flash_attention_for_cpu_backward(*inputs, 0.0, True)

    return Case(
        launch,
        out,
        flash,
        inputs,
        flops=5 * heads * length * length * width,
        exact=lambda *inputs: torch.stack(flash(*inputs)),
    )


def multi_lora(dim: Dim) -> Case:
    batch, length, n, k, count, rank, alpha = (
        dim(8),
        dim(256),
        dim(2048),
        dim(2048),
        dim(6),
        16,
        0.1,
    )
    x, base, out = (torch.randn(batch, length, width) for width in (k, n, n))
    down, up = torch.randn(count, rank, k), torch.randn(count, n, rank)
    inputs = (x, down, up, base, torch.randint(count, (batch,)))

    def peer(x, down, up, base, adapters):
        return torch.baddbmm(base, x @ down[adapters].mT, up[adapters].mT, alpha=alpha)

    grid = (cdiv(length, 32), batch)
    return Case(
        lambda: kernels.multi_lora[grid](*inputs, out, length, n, k, alpha, rank, 32, 128, 64),
        out,
        peer,
        inputs,
        flops=2 * batch * length * rank * (n + k),
    )


def layer_norm_bwd(dim: Dim) -> Case:
    """The output's last two rows are the gradients of the weight and the bias."""
    rows, cols, programs = dim(4096), dim(2048), 132
    grad, x, weight = torch.randn(rows, cols), torch.randn(rows, cols), torch.randn(cols)
    _, mean, rstd = aten.native_layer_norm(x, (cols,), weight, None, 1e-5)
    out, partial = torch.empty(rows + 2, cols), torch.empty(programs, 2, cols)
    inputs = (grad, x, weight, mean, rstd)

    def launch():
        kernels.layer_norm_backward[(programs,)](
            *inputs, out, partial, rows, cols, next_power_of_2(cols)
        )
        torch.sum(partial, 0, out=out[rows:])

    def peer(grad, x, w, mean, rstd):
        return aten.native_layer_norm_backward(grad, x, (cols,), mean, rstd, w, w, (True,) * 3)

    return Case(launch, out, peer, inputs, exact=lambda *inputs: torch.vstack(peer(*inputs)))


def group_norm_silu(dim: Dim) -> Case:
    batch, groups, per_group, side = dim(4), 32, dim(10), dim(64)
    c = groups * per_group
    x, out = (torch.randn(batch, c, side, side, dtype=BF16) for _ in range(2))
    inputs = (x, torch.randn(c, dtype=BF16), torch.randn(c, dtype=BF16))
    return Case(
        lambda: kernels.group_norm_silu[(batch * groups,)](
            *inputs, out, side * side, per_group, groups, 1e-5, 2048
        ),
        out,
        lambda x, w, bias: F.silu(F.group_norm(x, groups, w, bias, 1e-5), inplace=True),
        inputs,
    )


def distill_loss(dim: Dim) -> Case:
    rows, vocab, coldness = dim(192), dim(32000), 0.5
    student, teacher = (3 * torch.randn(rows, vocab) for _ in range(2))
    out = torch.empty(rows)

    def peer(student, teacher):
        s, t = ((logits * coldness).log_softmax(1) for logits in (student, teacher))
        return F.kl_div(s, t, reduction="none", log_target=True).sum(1)

    return Case(
        lambda: kernels.distill_loss[(rows,)](student, teacher, out, vocab, coldness, 4096),
        out,
        peer,
        (student, teacher),
    )


def gated_scan(dim: Dim) -> Case:
    batch, length, width = dim(8), dim(256), dim(2048)
    gates, x = torch.rand(batch, length, width) * 0.2 + 0.8, torch.randn(batch, length, width)
    out = torch.empty_like(x)

    @torch.compiler.disable  # it would unroll every step
    def steps(gates, x):
        h, state = torch.empty_like(x), torch.zeros_like(x[:, 0])
        for gate, value, to in zip(gates.unbind(1), x.unbind(1), h.unbind(1), strict=True):
            state = torch.addcmul(value, gate, state, out=to)
        return h

    return Case(
        lambda: kernels.gated_scan[(cdiv(width, 64), batch)](gates, x, out, length, width, 64, 64),
        out,
        lambda gates, x: steps(gates, x),
        (gates, x),
    )


def min_p_sample(dim: Dim) -> Case:
    """Both sides are given the same random numbers. The tokens are stored as float32."""
    rows, vocab, log_min_p = dim(32), dim(128256), math.log(0.05)
    uniform = torch.rand(rows, vocab).clamp_(min=1e-10)
    inputs = (2 * torch.randn(rows, vocab), uniform, torch.rand(rows) + 0.5)
    out = torch.empty(rows)

    def peer(logits, uniform, temperature):
        z = logits / temperature[:, None]
        kept = z >= z.amax(1, keepdim=True) + log_min_p
        return torch.where(kept, z - (-uniform.log()).log(), -math.inf).argmax(1)

    return Case(
        lambda: kernels.min_p_sample[(rows,)](*inputs, out, vocab, log_min_p, 4096),
        out,
        peer,
        inputs,
        exact=lambda *inputs: peer(*inputs).double(),
    )


def fake_mxfp8(dim: Dim) -> Case:
    groups = dim(2048) * dim(128)
    x, out = (torch.randn(groups, 32, dtype=BF16) for _ in range(2))

    def peer(x):
        value = x.float()
        peak = value.abs().amax(1, keepdim=True).clamp(min=1e-12)
        scale = (peak.view(torch.int32) & 0x7F800000).view(torch.float32) / 256
        code = (value / scale).clamp(-448, 448).to(torch.float8_e4m3fn)
        return (code.float() * scale).to(x.dtype)

    return Case(
        lambda: kernels.fake_quantize[(cdiv(groups, 128),)](x, out, groups, 32, 128),
        out,
        peer,
        (x,),
    )


def grid_sample(dim: Dim) -> Case:
    """Warps feature maps by a flow field of a few pixels."""
    batch, c, side = dim(8), dim(96), dim(64)
    x, out = (torch.randn(batch, c, side, side) for _ in range(2))
    still = F.affine_grid(torch.eye(2, 3).expand(batch, 2, 3), list(x.shape), align_corners=False)
    where = still + torch.randn(still.shape) * 4 / side
    grid = (cdiv(side * side, 128), cdiv(c, 16), batch)
    return Case(
        lambda: kernels.grid_sample[grid](x, where, out, side * side, c, side, side, 128, 16),
        out,
        lambda x, where: F.grid_sample(x, where, align_corners=False),
        (x, where),
    )


CASES = {
    case.__name__: case
    for case in (
        conv_nchw,
        conv_nhwc_bf16,
        split_k,
        bmm_bf16,
        w8a16_b4,
        window_attn,
        attention_bwd,
        multi_lora,
        layer_norm_bwd,
        group_norm_silu,
        distill_loss,
        gated_scan,
        min_p_sample,
        fake_mxfp8,
        grid_sample,
    )
}
