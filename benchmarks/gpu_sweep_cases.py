"""FlagGems operators beyond those of `gpu_cases`, to show that nothing else gets slower."""

from collections.abc import Callable
from typing import Any

import flag_gems as gems
import torch
import torch.nn.functional as F

from gpu_cases import Call, half, on

MATRIX = (4096, 4096)
RAGGED = (3000, 1234)
CUBE = (64, 512, 512)
IMAGES = (32, 64, 56, 56)
VOLUMES = (4, 16, 32, 48, 48)
SIGNALS = (32, 128, 2000)


def given(function: Callable[..., Any], make: Callable[[], tuple[Any, ...]]) -> Callable[[], Call]:
    def build() -> Call:
        inputs = make()
        return lambda: function(*inputs)

    return build


def below(limit: int, *shape: int) -> torch.Tensor:
    return torch.randint(limit, shape, device="cuda")


def fp8_einsum() -> Call:
    x, y = (half(*shape).to(torch.float8_e4m3fn) for shape in ((16, 16, 7168), (16, 1024, 7168)))
    x_scale, y_scale = half(16, 16, 56).float().abs(), half(16, 8, 56).float().abs()
    return lambda: gems.fp8_einsum("bhr,hdr->bhd", x, x_scale, y, y_scale)


def layer_norm_backward() -> Call:
    x, upstream, weight = half(*MATRIX), half(*MATRIX), half(4096)
    _, mean, rstd = torch.native_layer_norm(x, [4096], weight, weight, 1e-5)
    return lambda: gems.layer_norm_backward(
        upstream, x, [4096], mean, rstd, weight, weight, [True] * 3
    )


def avg_pool_backward() -> Call:
    x = half(*IMAGES)
    pooled = F.avg_pool2d(x, 3, 2, 1)
    return lambda: gems.avg_pool2d_backward(pooled, x, [3, 3], [2, 2], [1, 1], False, True, None)


REDUCTIONS = {
    "amax": on(lambda x: gems.amax(x, [1]), CUBE),
    "amin": on(lambda x: gems.amin(x, [1]), RAGGED),
    "max_all": on(gems.max, MATRIX),
    "min_all": on(gems.min, RAGGED),
    "min_dim": on(lambda x: gems.min_dim(x, 1), CUBE),
    "all": on(gems.all, MATRIX),
    "all_dim": on(lambda x: gems.all_dim(x, 2), CUBE),
    "any": on(gems.any, MATRIX),
    "any_dim": on(lambda x: gems.any_dim(x, 1), RAGGED),
    "std": on(lambda x: gems.std(x, [2]), CUBE),
    "prod": on(lambda x: gems.prod_dim(x, 2), (1024, 1024, 16)),
    "sum": on(gems.sum, MATRIX),
    "sum_dim": on(lambda x: gems.sum_dim(x, [1]), CUBE),
    "mean": on(gems.mean, MATRIX),
    "mean_dim": on(lambda x: gems.mean_dim(x, [1]), RAGGED),
    "argmax": on(lambda x: gems.argmax(x, 1), CUBE),
    "argmin": on(lambda x: gems.argmin(x, 1), MATRIX),
    "var_mean": on(lambda x: gems.var_mean(x, [1]), MATRIX),
    "vector_norm": on(lambda x: gems.vector_norm(x, 2, [1]), RAGGED),
    "logsumexp": on(lambda x: gems.logsumexp(x, [1]), MATRIX),
    "count_nonzero": on(lambda x: gems.count_nonzero(x, 1), MATRIX),
    "aminmax": on(lambda x: gems.aminmax(x, 1), MATRIX),
    "cumsum": on(lambda x: gems.cumsum(x, 1), MATRIX),
    "cummax": on(lambda x: gems.cummax(x, 1), RAGGED),
    "cummin": on(lambda x: gems.cummin(x, 1), MATRIX),
    "argsort": on(gems.argsort, (1024, 1024)),
    "dot": on(gems.dot, (1 << 24,), (1 << 24,)),
    "mse_loss": on(gems.mse_loss, MATRIX, MATRIX),
    "smooth_l1_loss": on(gems.smooth_l1_loss, MATRIX, MATRIX),
    "pairwise_distance": on(gems.pairwise_distance, MATRIX, MATRIX),
    "cross_entropy": given(gems.cross_entropy_loss, lambda: (half(*MATRIX), below(4096, 4096))),
}

NORMS = {
    "softmax": on(lambda x: gems.softmax(x, 1), MATRIX),
    "softmax_middle": on(lambda x: gems.softmax(x, 1), CUBE),
    "softmax_backward": on(lambda g, y: gems.softmax_backward(g, y, 1, y.dtype), RAGGED, RAGGED),
    "log_softmax": on(lambda x: gems.log_softmax(x, 1), RAGGED),
    "log_softmax_backward": on(
        lambda g, y: gems.log_softmax_backward(g, y, 1, y.dtype), MATRIX, MATRIX
    ),
    "layer_norm": on(lambda x, w: gems.layer_norm(x, [1234], w, w), RAGGED, (1234,)),
    "layer_norm_backward": layer_norm_backward,
    "group_norm": on(lambda x, w: gems.group_norm(x, w, w, 32, 64, 3136, 32), IMAGES, (64,)),
    "instance_norm": on(gems.instance_norm, IMAGES),
    "rms_norm": on(lambda x, w: gems.rms_norm(x, [4096], w), MATRIX, (4096,)),
    "skip_layer_norm": on(
        lambda x, r, w: gems.skip_layer_norm(x, r, [4096], w, w), MATRIX, MATRIX, (4096,)
    ),
    "weight_norm": on(gems.weight_norm_interface, MATRIX, (4096, 1)),
}

WINDOWS = {
    "avg_pool2d": on(lambda x: gems.avg_pool2d(x, 3, 2, 1), IMAGES),
    "avg_pool2d_backward": avg_pool_backward,
    "avg_pool3d": on(lambda x: gems.avg_pool3d(x, 2), VOLUMES),
    "adaptive_avg_pool2d": on(lambda x: gems.adaptive_avg_pool2d(x, [7, 7]), IMAGES),
    "max_pool2d": on(lambda x: gems.max_pool2d_with_indices(x, 3, 2, 1), IMAGES),
    "max_pool3d": on(lambda x: gems.max_pool3d_with_indices(x, 2), VOLUMES),
    "im2col": on(lambda x: gems.im2col(x, [3, 3], [1, 1], [1, 1], [2, 2]), IMAGES),
    "reflection_pad1d": on(lambda x: gems.reflection_pad1d(x, [3, 3]), SIGNALS),
    "reflection_pad2d": on(lambda x: gems.reflection_pad2d(x, [2] * 4), IMAGES),
    "reflection_pad3d": on(lambda x: gems.reflection_pad3d(x, [1] * 6), VOLUMES),
    "replication_pad1d": on(lambda x: gems.replication_pad1d(x, [3, 3]), SIGNALS),
    "replication_pad2d": on(lambda x: gems.replication_pad2d(x, [2] * 4), IMAGES),
    "upsample_nearest1d": on(lambda x: gems.upsample_nearest1d(x, [4000]), SIGNALS),
    "upsample_nearest2d": on(lambda x: gems.upsample_nearest2d(x, [112, 112]), IMAGES),
    "upsample_nearest3d": on(lambda x: gems.upsample_nearest3d(x, [48, 64, 64]), VOLUMES),
    "upsample_linear1d": on(lambda x: gems.upsample_linear1d(x, [3000], False), SIGNALS),
    "upsample_bilinear2d": on(lambda x: gems.upsample_bilinear2d(x, [80, 80]), IMAGES),
    "upsample_bicubic2d": on(lambda x: gems.upsample_bicubic2d(x, [80, 80]), IMAGES),
    "grid_sample": on(gems.grid_sample, (8, 32, 64, 64), (8, 64, 64, 2)),
}

MOVES = {
    "pixel_shuffle": on(lambda x: gems.pixel_shuffle(x, 2), IMAGES),
    "pixel_unshuffle": on(lambda x: gems.pixel_unshuffle(x, 2), IMAGES),
    "channel_shuffle": on(lambda x: gems.channel_shuffle(x, 4), IMAGES),
    "flip": on(lambda x: gems.flip(x, [1]), MATRIX),
    "roll": on(lambda x: gems.roll(x, [5], [1]), RAGGED),
    "rot90": on(gems.rot90, MATRIX),
    "tile": on(lambda x: gems.tile(x, (2, 2)), RAGGED),
    "cat": on(lambda x, y: gems.cat([x, y], 1), RAGGED, RAGGED),
    "stack": on(lambda x, y: gems.stack([x, y], 1), RAGGED, RAGGED),
    "hstack": on(lambda x, y: gems.hstack([x, y]), MATRIX, MATRIX),
    "vstack": on(lambda x, y: gems.vstack([x, y]), RAGGED, RAGGED),
    "tril": on(gems.tril, MATRIX),
    "triu": on(gems.triu, RAGGED),
    "diag_embed": on(gems.diag_embed, (64, 512)),
    "kron": on(gems.kron, (64, 64), (48, 48)),
    "contiguous": on(lambda x: gems.contiguous(x.t()), MATRIX),
    "t_copy": on(gems.t_copy, RAGGED),
    "permute_copy": on(lambda x: gems.permute_copy(x, [0, 2, 1]), CUBE),
    "unfold_copy": on(lambda x: gems.unfold_copy(x, 1, 8, 4), RAGGED),
    "repeat_interleave": on(lambda x: gems.repeat_interleave_self_int(x, 3, 1), RAGGED),
    "slice_scatter": on(lambda x, y: gems.slice_scatter(x, y, 1, 0, 4096, 2), MATRIX, (4096, 2048)),
    "select_scatter": on(lambda x, y: gems.select_scatter(x, y, 1, 7), CUBE, (64, 512)),
    "diff": on(gems.diff, RAGGED),
}

LOOKUPS = {
    "gather": given(gems.gather, lambda: (half(*MATRIX), 1, below(4096, 4096, 1024))),
    "index_select": given(gems.index_select, lambda: (half(*MATRIX), 1, below(4096, 2000))),
    "index": given(gems.index, lambda: (half(*MATRIX), [below(4096, 3000)])),
    "embedding": given(gems.embedding, lambda: (half(*MATRIX), below(4096, 8, 1000))),
    "take": given(gems.take, lambda: (half(*MATRIX), below(1 << 24, 1 << 22))),
    "scatter": given(
        gems.scatter, lambda: (half(*RAGGED), 1, half(*RAGGED).argsort(1), half(*RAGGED))
    ),
    "index_add": given(
        gems.index_add, lambda: (half(*RAGGED), 0, half(3000).argsort(), half(*RAGGED))
    ),
    "masked_fill": given(gems.masked_fill, lambda: (half(*MATRIX), half(*MATRIX) < 0, 1.5)),
    "masked_scatter": given(
        gems.masked_scatter, lambda: (half(*RAGGED), half(*RAGGED) < 0, half(*RAGGED))
    ),
    "where": given(gems.where_self, lambda: (half(*RAGGED) < 0, half(*RAGGED), half(1234))),
    "nonzero": given(gems.nonzero, lambda: (half(*RAGGED) < -1,)),
    "one_hot": given(gems.one_hot, lambda: (below(100, 1 << 16), 100)),
    "bucketize": given(gems.bucketize, lambda: (half(*RAGGED), half(64).sort().values)),
    "searchsorted": given(gems.searchsorted, lambda: (half(1000).sort().values, half(*RAGGED))),
}

PRODUCTS = {
    "router_gemm": given(
        gems.router_gemm, lambda: (half(512, 4096).bfloat16(), half(8, 4096).bfloat16())
    ),
    "fp8_einsum": fp8_einsum,
    "mm_odd": on(gems.mm, (2048, 2048), (2048, 2049)),
    "bmm": on(gems.bmm, (16, 1024, 512), (16, 512, 1024)),
    "addmm": on(gems.addmm, (2048,), (2048, 1024), (1024, 2048)),
    "baddbmm": on(gems.baddbmm, (8, 500, 500), (8, 500, 300), (8, 300, 500)),
    "mv": on(gems.mv, MATRIX, (4096,)),
    "addmv": on(gems.addmv, (3000,), RAGGED, (1234,)),
    "addr": on(gems.addr, RAGGED, (3000,), (1234,)),
    "outer": on(gems.outer, (4096,), (4096,)),
    "conv2d": on(lambda x, w: gems.conv2d(x, w, padding=1), IMAGES, (64, 64, 3, 3)),
    "fft": given(gems.fft, lambda: (torch.randn(4096, 1024, dtype=torch.cfloat, device="cuda"),)),
    "hadamard": on(gems.hadamard_transform, (8192, 1024)),
}

POINTWISE = {
    "uniform": on(gems.uniform_, MATRIX),
    "bernoulli": on(gems.bernoulli_, MATRIX),
    "exponential": on(gems.exponential_, MATRIX),
    "normal": on(gems.normal_, MATRIX),
    "glu": on(gems.glu, MATRIX),
    "gelu": on(gems.gelu, MATRIX),
    "silu": on(gems.silu, RAGGED),
    "silu_and_mul": on(gems.silu_and_mul, MATRIX, MATRIX),
    "add_broadcast": on(gems.add, IMAGES, (64, 1, 1)),
    "mul_transposed": on(lambda x, y: gems.mul(x, y.t()), MATRIX, MATRIX),
    "lerp": on(gems.lerp_tensor, RAGGED, RAGGED, (1234,)),
    "clamp": on(lambda x: gems.clamp(x, -1.0, 1.0), MATRIX),
    "prelu": on(gems.prelu, IMAGES, (64,)),
    "addcmul": on(gems.addcmul, MATRIX, MATRIX, (4096, 1)),
    "to_float": on(lambda x: gems.to_copy(x, dtype=torch.float32), MATRIX),
    "floor_divide": given(gems.floor_divide, lambda: (below(999, *RAGGED), below(9, *RAGGED) + 1)),
    "remainder": given(gems.remainder, lambda: (below(999, *RAGGED), below(9, *RAGGED) + 1)),
    "rotary": on(
        gems.apply_rotary_pos_emb, (8, 512, 16, 128), (8, 512, 4, 128), (512, 64), (512, 64)
    ),
}

SUITES: dict[str, dict[str, Callable[[], Call]]] = {
    "reductions": REDUCTIONS,
    "norms": NORMS,
    "windows": WINDOWS,
    "moves": MOVES,
    "lookups": LOOKUPS,
    "products": PRODUCTS,
    "pointwise": POINTWISE,
}

# These sum or multiply floats in an order that a layout may change.
APPROXIMATE = {
    *NORMS,
    *("std", "prod", "sum", "sum_dim", "mean", "mean_dim", "var_mean", "vector_norm", "logsumexp"),
    *("cumsum", "dot", "mse_loss", "smooth_l1_loss", "pairwise_distance", "cross_entropy"),
    *("adaptive_avg_pool2d", "router_gemm", "mv", "addmv"),
}
