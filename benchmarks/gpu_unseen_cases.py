"""Operators, shapes and types to which no price is fitted. Keep it so: they are the check."""

from collections.abc import Callable
from typing import Any

import flag_gems as gems
import torch
import torch.nn.functional as F

from gpu_cases import Call, gradients, liger_norm
from gpu_sweep_cases import below, given

TOKENS = (6144, 2880)
LOGITS = (700, 50257)
WIDE = (96, 100_004)
THIN = (200_000, 56)
SLABS = (48, 250, 1000)
FRAMES = (24, 48, 94, 94)
CLIPS = (2, 24, 20, 60, 60)
TRACKS = (16, 96, 7350)


def bf16(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def fp32(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda")


def on(
    make: Callable[..., torch.Tensor], function: Callable[..., Any], *shapes: tuple[int, ...]
) -> Callable[[], Call]:
    return given(function, lambda: tuple(make(*shape) for shape in shapes))


def liger(name: str, *shapes: tuple[int, ...]) -> Callable[[], Call]:
    def build() -> Call:
        from liger_kernel.transformers import functional

        x, *rest = (bf16(*shape) for shape in shapes)
        return gradients(lambda x: getattr(functional, name)(x * 1, *(r * 1 for r in rest)), x)

    return build


SUMS = {
    "var": on(bf16, lambda x: gems.var_dim(x, [1]), TOKENS),
    "nansum": on(fp32, lambda x: gems.nansum(x, 1), SLABS),
    "logcumsumexp": on(fp32, lambda x: gems.logcumsumexp(x, 1), (2000, 1000)),
    "cumprod": on(fp32, lambda x: gems.cumprod(x, 1), (2000, 3000)),
    "vdot": on(fp32, gems.vdot, (9_000_002,), (9_000_002,)),
    "vecdot": on(bf16, gems.linalg_vecdot, TOKENS, TOKENS),
    "dist": on(fp32, gems.dist, WIDE, WIDE),
    "renorm": on(fp32, lambda x: gems.renorm(x, 2, 0, 1.0), TOKENS),
    "huber_loss": on(bf16, gems.huber_loss, TOKENS, TOKENS),
    "add_rms_norm": on(
        bf16, lambda x, y, w: gems.add_rms_norm(x, y, [2880], w), TOKENS, TOKENS, (2880,)
    ),
    "safe_softmax": on(bf16, gems._safe_softmax, SLABS),
    "softmax_logits": on(bf16, lambda x: gems.softmax(x, 1), LOGITS),
    "softmax_wide": on(fp32, lambda x: gems.softmax(x, 1), WIDE),
    "log_softmax_thin": on(bf16, lambda x: gems.log_softmax(x, 1), THIN),
    "cross_entropy_logits": given(
        gems.cross_entropy_loss, lambda: (bf16(*LOGITS), below(50257, 700))
    ),
    "layer_norm_slabs": on(bf16, lambda x, w: gems.layer_norm(x, [1000], w, w), SLABS, (1000,)),
    "rms_norm_slabs": on(bf16, lambda x, w: gems.rms_norm(x, [1000], w), SLABS, (1000,)),
    "instance_norm_frames": on(bf16, gems.instance_norm, FRAMES),
    "sum_wide": on(bf16, lambda x: gems.sum_dim(x, [1]), WIDE),
    "sum_columns": on(fp32, lambda x: gems.sum_dim(x, [0]), TOKENS),
    "mean_thin": on(bf16, lambda x: gems.mean_dim(x, [1]), THIN),
    "cumsum_tracks": on(fp32, lambda x: gems.cumsum(x, 2), TRACKS),
    "mv_logits": on(bf16, gems.mv, LOGITS, (50257,)),
    "linear": on(bf16, gems.linear, (1000, 1100), (3000, 1100)),
    "bmm_ragged": on(bf16, gems.bmm, (12, 500, 330), (12, 330, 700)),
    "mm_odd_inner": on(bf16, gems.mm, (1536, 1001), (1001, 1536)),
    "conv1d": on(bf16, gems.conv1d, (16, 96, 2000), (64, 96, 5)),
    "adaptive_avg_pool1d": on(bf16, lambda x: gems.adaptive_avg_pool1d(x, [100]), TRACKS),
    "liger_rms_norm_2880": lambda: liger_norm("rms", 2880),
    "liger_layer_norm_1000": lambda: liger_norm("layer", 1000),
    "liger_softmax": liger("liger_softmax", (6000, 1500)),
}

EXACT = {
    "argmax_logits": on(bf16, lambda x: gems.argmax(x, 1), LOGITS),
    "max_slabs": on(bf16, lambda x: gems.max_dim(x, 2), SLABS),
    "amax_wide": on(fp32, lambda x: gems.amax(x, [1]), WIDE),
    "topk_tokens": on(fp32, lambda x: gems.topk(x, 8), (4000, 256)),
    "histc": on(fp32, lambda x: gems.histc(x, 64, -3, 3), SLABS),
    "avg_pool1d": on(bf16, lambda x: gems.avg_pool1d(x, [4]), TRACKS),
    "avg_pool2d_frames": on(fp32, lambda x: gems.avg_pool2d(x, 2), FRAMES),
    "max_pool2d_frames": on(bf16, lambda x: gems.max_pool2d_with_indices(x, 2, 2), FRAMES),
    "adaptive_max_pool2d": on(bf16, lambda x: gems.adaptive_max_pool2d(x, [23, 23]), FRAMES),
    "max_unpool2d": given(
        lambda pooled, at: gems.max_unpool2d(pooled, at, [94, 94]),
        lambda: F.max_pool2d(bf16(*FRAMES), 2, return_indices=True),
    ),
    "upsample_trilinear3d": on(
        fp32, lambda x: gems.upsample_trilinear3d(x, [30, 80, 80], False), CLIPS
    ),
    "upsample_nearest_exact2d": on(
        bf16, lambda x: gems._upsample_nearest_exact2d(x, [140, 140]), FRAMES
    ),
    "affine_grid": on(
        fp32, lambda x: gems.affine_grid_generator(x, [32, 3, 300, 300], False), (32, 2, 3)
    ),
    "constant_pad_frames": on(bf16, lambda x: gems.constant_pad_nd(x, (3, 3, 2, 2), 0.0), FRAMES),
    "replication_pad3d_clips": on(fp32, lambda x: gems.replication_pad3d(x, (2,) * 6), CLIPS),
    "narrow_copy": on(bf16, lambda x: gems.narrow_copy(x, 2, 100, 500), SLABS),
    "expand_copy": on(bf16, lambda x: gems.expand_copy(x, [48, 250, 1000]), (48, 1, 1000)),
    "block_diag": on(fp32, gems.block_diag, (1000, 1500), (700, 900)),
    "slice_backward": on(
        bf16, lambda g: gems.slice_backward(g, list(SLABS), 2, 0, 1000, 2), (48, 250, 500)
    ),
    "select_backward": on(fp32, lambda g: gems.select_backward(g, list(SLABS), 1, 7), (48, 1000)),
    "index_fill": given(gems.index_fill, lambda: (bf16(*SLABS), 1, below(250, 60), 2.0)),
    "index_put": given(
        gems.index_put, lambda: (bf16(*TOKENS), [fp32(6144).argsort()[:3000]], bf16(3000, 2880))
    ),
    "embedding_ragged": given(gems.embedding, lambda: (bf16(30000, 300), below(30000, 40000))),
    "cross": on(fp32, gems.linalg_cross, (2_000_000, 3), (2_000_000, 3)),
    "cat_frames": on(bf16, lambda x, y: gems.cat([x, y], 1), FRAMES, FRAMES),
    "transpose_slabs": on(fp32, lambda x: gems.contiguous(x.transpose(1, 2)), SLABS),
    "hardswish": on(bf16, gems.hardswish, (4099, 2050)),
    "mish": on(fp32, gems.mish, WIDE),
    "hypot": on(fp32, gems.hypot, SLABS, (250, 1)),
    "maximum": on(bf16, gems.maximum, SLABS, (1000,)),
    "isclose": on(bf16, gems.isclose, FRAMES, FRAMES),
    "gelu_and_mul": on(bf16, lambda x: gems.gelu_and_mul(x[:, :1440], x[:, 1440:]), TOKENS),
    "swiglu": on(bf16, gems.swiglu, (6000, 2200)),
    "glu_backward": on(bf16, gems.glu_backward, (48, 250, 500), SLABS),
    "liger_swiglu": liger("liger_swiglu", (3000, 5500), (3000, 5500)),
    "liger_geglu": liger("liger_geglu", (3000, 4300), (3000, 4300)),
}

SUITES = {"unseen": SUMS | EXACT}

# These sum or multiply floats in an order that a layout may change.
APPROXIMATE = set(SUMS)
