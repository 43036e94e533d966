#!/usr/bin/env python3
"""Time NVIDIA's and PyTorch's own kernels on some of `llm_cases.py`, with the timer of `gpu.py`."""

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from gpu import microseconds
from llm_cases import HEAD, HEADS, HIDDEN, KV_HEADS, Call, integers, normal


def attention() -> Call:
    q, k, v = (
        normal(4, 2048, heads, HEAD).transpose(1, 2) for heads in (HEADS, KV_HEADS, KV_HEADS)
    )
    attend = sdpa_kernel(SDPBackend.CUDNN_ATTENTION)(F.scaled_dot_product_attention)
    return lambda: attend(q, k, v, is_causal=True, enable_gqa=True)


def block_fp8_matmul() -> Call:
    a, b = (normal(4096, HIDDEN, dtype=torch.float8_e4m3fn) for _ in range(2))
    a_scale, b_scale = torch.rand(32, 4096, device="cuda").T, torch.rand(32, 32, device="cuda").T
    return lambda: torch._scaled_mm(a, b.T, a_scale, b_scale, out_dtype=torch.bfloat16)


def experts_prefill() -> Call:
    """Its rows are already gathered, and evenly shared."""
    x, weights, ends = (
        normal(4096 * 8, 2048),
        normal(128, 1536, 2048),
        integers(torch.arange(1, 129) * 256),
    )
    return lambda: torch._grouped_mm(x, weights.mT, ends)


if __name__ == "__main__":
    flush = torch.empty(1 << 28, dtype=torch.uint8, device="cuda")
    for build in (attention, block_fp8_matmul, experts_prefill):
        (call := build())()
        time, kernel = microseconds(call, flush)
        print(f"{build.__name__:18} {time:8.1f} us  {kernel[:60]}")
