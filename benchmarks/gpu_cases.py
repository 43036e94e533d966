"""GPU workloads whose Triton kernels other people wrote: FlagGems, torch.compile and Liger.

Each entry builds its inputs and returns the call to time.
"""

from collections.abc import Callable
from typing import Any

import flag_gems as gems
import torch
import torch.nn.functional as F
from torch import nn

Call = Callable[[], Any]


def half(*shape: int) -> torch.Tensor:
    return torch.randn(shape, dtype=torch.float16, device="cuda")


def on(function: Callable[..., Any], *shapes: tuple[int, ...]) -> Callable[[], Call]:
    def build() -> Call:
        inputs = [half(*shape) for shape in shapes]
        return lambda: function(*inputs)

    return build


def gradients(
    function: Callable[..., torch.Tensor], x: torch.Tensor, *weights: torch.Tensor
) -> Call:
    x.requires_grad_()
    upstream = torch.randn_like(function(x))
    return lambda: torch.autograd.grad(function(x), (x, *weights), upstream)


def batch_norm() -> Call:
    x = half(20, 6, 65536)
    mean, variance, weight, bias = (half(6).abs() for _ in range(4))
    return lambda: gems.batch_norm(x, weight, bias, mean, variance, True, 0.1, 1e-5)


def max_pool_backward() -> Call:
    x = half(4, 3, 224, 224)
    pooled, winners = F.max_pool2d(x, 3, 2, 1, return_indices=True)
    return lambda: gems.max_pool2d_backward(pooled, x, winners, 3, 2, 1, 1, False)


def masked_select() -> Call:
    x, keep = half(4096, 4096), half(4096, 4096) < 0.3
    return lambda: gems.masked_select(x, keep)


def conv_net(dynamic: bool) -> Call:
    net = nn.Sequential(
        nn.Conv2d(3, 64, 3, 1, 1, bias=False),
        nn.BatchNorm2d(64),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(64, 128, 3, 1, 1, bias=False),
        nn.BatchNorm2d(128),
        nn.ReLU(),
        nn.AvgPool2d(2),
    )
    net = net.cuda().half()
    return gradients(torch.compile(net, dynamic=dynamic), half(32, 3, 112, 112), *net.parameters())


def transformer() -> Call:
    layer = nn.TransformerEncoderLayer(1024, 16, 4096, 0.0, "gelu", batch_first=True).cuda().half()
    return gradients(torch.compile(layer), half(8, 1000, 1024), *layer.parameters())


def liger_norm(name: str, width: int) -> Call:
    from liger_kernel.transformers import layer_norm, rms_norm

    norm = (
        {"rms": rms_norm.LigerRMSNorm, "layer": layer_norm.LigerLayerNorm}[name](width)
        .cuda()
        .half()
    )
    norm.in_place = False
    return gradients(norm, half(8192, width), *norm.parameters())


SUITES: dict[str, dict[str, Callable[[], Call]]] = {
    "operators": {
        "replication_pad3d": on(
            lambda x: gems.replication_pad3d(x, (2,) * 6), (2, 32, 16, 128, 128)
        ),
        "col2im": on(
            lambda x: gems.col2im(x, [128, 128], [3, 3], [2, 2], [1, 1], [2, 2]),
            (4, 32 * 9, 63 * 63),
        ),
        "batch_norm": batch_norm,
        "max_pool_backward": max_pool_backward,
        "masked_select": masked_select,
        "sort": on(gems.sort, (4096, 4096)),
        "topk": on(lambda x: gems.topk(x, 128), (64, 8192)),
        "rand": on(gems.rand_like, (4096, 4096)),
        "randn": on(gems.randn_like, (4096, 4096)),
        "dropout": on(lambda x: gems.dropout(x, 0.3), (4096, 4096)),
        "max": on(lambda x: gems.max_dim(x, 2), (64, 1024, 1024)),
        "mm": on(gems.mm, (4096, 4096), (4096, 4096)),
        "mm_unaligned": on(gems.mm, (4096, 4096), (4096, 4100)),
        "repeat": on(lambda x: gems.repeat(x, (1, 2, 1, 2)), (32, 64, 60, 60)),
        "constant_pad": on(lambda x: gems.constant_pad_nd(x, (1, 1, 1, 1), 0.0), (32, 64, 60, 60)),
    },
    "models": {
        "conv_net": lambda: conv_net(dynamic=False),
        "conv_net_dynamic": lambda: conv_net(dynamic=True),
        "transformer": transformer,
        "liger_rms_norm": lambda: liger_norm("rms", 4096),
        "liger_layer_norm": lambda: liger_norm("layer", 4096),
    },
}

# These sum floats in an order that a layout may change. The rest must match stock bit for bit.
APPROXIMATE = {"batch_norm", "mm", "mm_unaligned", *SUITES["models"]}
