"""`tl.dot_scaled` against the decoded operands' product."""

import pytest
import torch
import triton
import triton.language as tl

M, N, K = 16, 32, 64
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
FORMATS = {"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2, "bf16": torch.bfloat16}


@triton.jit
def tile(base, rows: tl.constexpr, columns: tl.constexpr):
    return base + tl.arange(0, rows)[:, None] * columns + tl.arange(0, columns)[None, :]


@triton.jit
def kernel(out, a, a_scale, b, b_scale, A: tl.constexpr, B: tl.constexpr, K_PACK: tl.constexpr):
    """A and B are (format, rows, columns) of the operands as stored."""
    m: tl.constexpr = 16
    n: tl.constexpr = 32
    product = tl.dot_scaled(
        tl.load(tile(a, A[1], A[2])),
        tl.load(tile(a_scale, m, 2)),
        tl.constexpr(A[0]),
        tl.load(tile(b, B[1], B[2])),
        tl.load(tile(b_scale, n, 2)),
        tl.constexpr(B[0]),
        lhs_k_pack=K_PACK,
        rhs_k_pack=K_PACK,
    )
    tl.store(tile(out, m, n), product)


def operand(name, lines, k_pack):
    """Elements as stored, their scales, and the values that both stand for. K is the last axis."""
    if name == "e2m1":
        codes = torch.randint(16, (lines, K), dtype=torch.uint8)
        low, high = (codes[:, ::2], codes[:, 1::2]) if k_pack else (codes[::2], codes[1::2])
        stored, values = low | high << 4, E2M1[codes.long()]
    else:
        stored = values = torch.randn(lines, K).to(FORMATS[name])
    scales = torch.randint(124, 130, (lines, K // 32), dtype=torch.uint8)
    scales[1, 0], scales[2] = 255, 0
    factors = scales.view(torch.float8_e8m0fnu).double().repeat_interleave(32, 1)
    return stored, scales, values.double() * factors


@pytest.mark.parametrize(
    ("lhs", "rhs", "k_pack"),
    [
        ("e2m1", "e4m3", True),
        ("bf16", "e2m1", True),
        ("e5m2", "e5m2", True),
        ("e2m1", "e2m1", False),
    ],
)
def test_dot_scaled(lhs, rhs, k_pack):
    torch.manual_seed(0)
    a, a_scale, a_values = operand(lhs, M, k_pack)
    b, b_scale, b_values = operand(rhs, N, k_pack)
    b = b.T.contiguous()
    out = torch.empty(M, N)
    kernel[(1,)](out, a, a_scale, b, b_scale, (lhs, *a.shape), (rhs, *b.shape), k_pack)

    want = a_values @ b_values.T
    assert torch.equal(out.isnan(), want.isnan())
    # The bound of a sum of K products in f32, whose smallest step is 2^-149.
    bound = K * (2**-24 * (a_values.abs() @ b_values.abs().T) + 2**-146)
    assert not ((out - want).abs() > bound).any()
