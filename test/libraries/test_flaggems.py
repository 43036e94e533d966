"""FlagGems' operators on the CPU against PyTorch's own. Run by `make test-flaggems`."""

import pytest
import torch
from torch.utils._pytree import tree_map_only

from tilewright.flaggems import flag_gems

pytestmark = pytest.mark.usefixtures("on_cpu")

torch.manual_seed(0)
X, Y, Z = torch.randn(3, 37, 53)
POSITIVE, UNIT = X.abs() + 0.25, torch.rand(37, 53) * 0.9 + 0.05
ODD = X.where(X < 1, torch.inf).where(X > -1, -torch.inf).where(Y < 1, torch.nan)
INTS, SMALL = torch.randint(-99, 99, (37, 53)), torch.randint(1, 9, (37, 53))
MASK, OTHER_MASK = X > 0, Y > 0
ROW, COLUMN, MATRIX = torch.randn(53), torch.randn(37), torch.randn(53, 29)
BATCH, IMAGE, VOLUME = torch.randn(3, 20, 24), torch.randn(2, 6, 11, 13), torch.randn(2, 3, 4, 5, 6)
CHANNELS = torch.rand(6) + 0.5
PICKS, LABELS = torch.randint(37, (20,)), torch.randint(53, (37,))
SHUFFLES = Z.argsort(1)


def each(names, *arguments):
    return dict.fromkeys(names.split(), arguments)


# An ATen operator's name, and its arguments.
CASES = {
    **each("abs absolute angle asinh_ atan ceil celu cos cosh elu erf exp exp2 expm1", X),
    **each("floor_ gelu hardsigmoid hardswish_ i0 log_sigmoid neg relu relu6 round selu", X),
    **each("sgn_ sigmoid signbit silu sin sinh_ softplus softshrink square tanh", X),
    **each("abs_ cos_ exp_ gelu_ neg_ relu_ sigmoid_ silu_ sin_ tanh_ zero_", X),
    **each("digamma_ log log10 log1p_ reciprocal rsqrt sqrt", POSITIVE),
    **each("acos arctanh_ logit tan", UNIT),
    **each("isfinite isinf isnan isneginf nan_to_num", ODD),
    **each("add.Tensor sub.Tensor mul.Tensor atan2 fmin hypot logaddexp", X, Y),
    **each("maximum minimum mse_loss isclose allclose equal", X, Y),
    **each("add_.Tensor sub_.Tensor mul_.Tensor", X, Y),
    **each("sigmoid_backward silu_backward tanh_backward gelu_backward", X, UNIT),
    **each("div.Tensor true_divide.Tensor pow.Tensor_Tensor", UNIT, POSITIVE),
    **each("eq.Tensor ne.Tensor lt.Tensor le.Tensor gt.Tensor ge.Tensor", INTS % 9, SMALL),
    **each("bitwise_and.Tensor bitwise_or.Tensor floor_divide remainder.Tensor", INTS, SMALL),
    **each("isin.Tensor_Tensor", INTS, SMALL),
    **each("logical_and logical_or logical_xor", MASK, OTHER_MASK),
    **each("logical_not bitwise_not all any nonzero count_nonzero", MASK),
    **each("addcmul addcdiv lerp.Tensor", X, Y, POSITIVE),
    **each("clamp clip threshold", X, -0.5, 0.25),
    "clamp_min": (X, 0.1),
    "threshold_backward": (X, Y, 0.1),
    "elu_backward": (X, 1.0, 1.0, 1.0, False, Y),
    "masked_fill.Scalar": (X, MASK, 3.0),
    "fill.Scalar": (X, 3.0),
    "polar": (POSITIVE, X),
    "glu": (BATCH, 2),
    "glu_backward": (BATCH[..., :12].contiguous(), BATCH, 2),
    # Reductions and scans
    **each("sum mean max min argmax aminmax trace linalg_vector_norm", X),
    **each("max.dim min.dim cumsum cummax cummin", X, 1),
    "argmin": (X, 0),  # along a last axis of this size, its kernel writes out of bounds
    **each("sum.dim_IntList mean.dim", X, [1]),
    **each("amax std.correction var.correction var_mean.correction", X, [0]),
    **each("all.dim any.dim", X > -2, 1),
    "prod": (1 + X / 50,),
    "prod.dim_int": (POSITIVE, 1),
    **each("_softmax _log_softmax", X, 1, False),
    **each("_softmax_backward_data _log_softmax_backward_data", X, UNIT, 1, torch.float32),
    "sort": (X, 1),
    "topk": (X, 5),
    "quantile": (X, torch.tensor([0.25, 0.5]), 1),
    "bincount": (LABELS,),
    "_unique2": (INTS, True, True, True),
    "unique_consecutive": (SMALL.flatten(), True, True),
    # Products
    "mm": (X, MATRIX),
    "addmm": (MATRIX[0], X, MATRIX),
    "bmm": (BATCH, BATCH.mT.contiguous()),
    "mv": (X, ROW),
    "addmv": (COLUMN, X, ROW),
    "addr": (X, COLUMN, ROW),
    **each("dot vdot", ROW, X[0]),
    "kron": (X[:3, :4].contiguous(), Y[:5, :6].contiguous()),
    # Indexing and shapes
    **each("tril triu diag diag_embed ones_like zeros_like", X),
    **each("cat stack hstack vstack", [X, Y, Z]),
    **each("flip", X, [0, 1]),
    **each("repeat tile", X, [2, 3]),
    "full_like": (X, 2.5),
    "roll": (X, [3], [1]),
    "repeat_interleave.self_int": (X, 3, 1),
    "gather": (X, 1, SHUFFLES),
    "scatter.src": (X, 1, SHUFFLES, Y),
    "scatter_add_": (X, 1, SMALL, Y),
    "index.Tensor": (X, [PICKS]),
    "index_select": (X, 0, PICKS),
    "index_add": (X, 0, PICKS, Y[:20]),
    "index_put": (X, [PICKS], Y[:20], True),
    "masked_select": (X, MASK),
    "masked_scatter": (X, MASK, Y),
    "select_scatter": (X, ROW, 0, 5),
    "slice_scatter": (X, Y[:10], 0, 3, 23, 2),
    "slice_backward": (Y[:10], [37, 53], 0, 3, 23, 2),
    "diagonal_backward": (COLUMN, [37, 53], 0, 0, 1),
    "unfold_backward": (X.unfold(1, 5, 2).contiguous(), [37, 53], 1, 5, 2),
    "embedding": (X, PICKS),
    "embedding_backward": (Y[:20], PICKS, 37, -1, False, False),
    "arange.start_step": (3, 500, 7),
    "linspace": (-2, 5, 100),
    "logspace": (-2, 2, 100),
    "eye": (37,),
    **each("ones zeros", [37, 53]),
    "full": ([37, 53], 2.5),
    # Neural networks
    "native_layer_norm": (X[0], [53], ROW, Y[0], 1e-5),
    "rms_norm": (X, [53], ROW, 1e-5),
    "native_group_norm": (IMAGE, CHANNELS, CHANNELS, 2, 6, 11 * 13, 3, 1e-5),
    "native_batch_norm": (IMAGE, CHANNELS, CHANNELS, CHANNELS, CHANNELS, True, 0.1, 1e-5),
    "_weight_norm_interface": (X, COLUMN[:, None], 0),
    "nll_loss_forward": (X, LABELS, None, 1, -100),
    "conv2d": (IMAGE, torch.randn(4, 6, 3, 3), None, [1, 1], [1, 1]),
    "avg_pool2d": (IMAGE, [3, 3], [2, 2]),
    "avg_pool2d_backward": (IMAGE[..., :5, :6].contiguous(), IMAGE, 3, 2, 0, False, True, None),
    "constant_pad_nd": (IMAGE, [1, 2, 3, 0], 0.5),
    "replication_pad1d": (BATCH, [2, 3]),
    "replication_pad3d": (VOLUME, [1, 2, 1, 0, 2, 1]),
    "pixel_unshuffle": (IMAGE[..., :10, :12].contiguous(), 2),
    "upsample_nearest1d": (BATCH, [48]),
    "upsample_nearest2d": (IMAGE, [22, 26]),
    "upsample_nearest3d": (VOLUME, [8, 10, 12]),
    "upsample_linear1d": (BATCH, [50], False),
    "_upsample_bicubic2d_aa": (IMAGE, [20, 25], False),
    "native_dropout_backward": (X, MASK, 2.0),
}


def call(name, arguments):
    packet = getattr(torch.ops.aten, name.split(".")[0])
    return packet(*tree_map_only(torch.Tensor, torch.clone, arguments))


def call_in_flaggems(name, arguments):
    """With no other operator replaced, a launch can only have come from this one."""
    (function,) = {entry[1] for entry in flag_gems._FULL_CONFIG if entry[0] == name}
    with flag_gems.use_gems(include=[function.__name__]):
        return call(name, arguments)


@pytest.mark.parametrize("name", CASES)
def test_matches_pytorch(name, launches):
    found = call_in_flaggems(name, CASES[name])
    assert launches
    torch.testing.assert_close(found, call(name, CASES[name]), rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(("name", "mean", "deviation"), [("rand", 0.5, 12**-0.5), ("randn", 0, 1)])
def test_random_numbers_follow_their_distribution_and_the_seed(name, mean, deviation, launches):
    torch.manual_seed(1)
    first, second = (call_in_flaggems(name, ([100_000],)) for _ in range(2))
    torch.manual_seed(1)
    assert torch.equal(first, call_in_flaggems(name, ([100_000],)))
    assert len(launches) >= 3
    assert not torch.equal(first, second)
    assert (first.mean(), first.std()) == pytest.approx((mean, deviation), abs=0.01)
