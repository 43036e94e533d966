"""Where PyTorch's CPU operators differ from its CUDA ones in the types that they use."""

from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils._pytree import tree_map_only

from tilewright._virtual.places import tensors_in

_SHORT = (torch.float16, torch.bfloat16)
# A GPU sums all these in fp32. So do we: the CPU's own fp16 is also far slower.
_PRODUCTS = {"__matmul__", "addmm", "baddbmm", "bmm", "einsum", "linear", "matmul", "mm"}
_LAYERS = {"cross_entropy", "nll_loss", "layer_norm", "group_norm", "rms_norm"}
_SCALED_BLOCK = 128
# CUDA's autocast gives fp32 for these, and the CPU's does not.
_AUTOCAST_TO_FP32 = set(
    """__pow__ __rpow__ __rdiv__ __rtruediv__ acos asin cosh cosine_similarity cumprod cumsum erfinv
    exp expm1 group_norm layer_norm log log10 log1p log2 log_softmax logsumexp norm normalize pow
    reciprocal rsqrt sinh softmax softmin softplus sum tan""".split()  # noqa: SIM905
)


def _cast(values: Any, sources: tuple[torch.dtype, ...], target: torch.dtype) -> Any:
    return tree_map_only(torch.Tensor, lambda t: t.to(target) if t.dtype in sources else t, values)


def _in_fp32(function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    given = tensors_in((args, *kwargs.values()))
    types = {tensor.dtype for tensor in given if tensor.is_floating_point()}
    wanted = kwargs.pop("out_dtype", None)
    if args and isinstance(args[-1], torch.dtype):
        *args, wanted = args
    if not wanted and (len(types) != 1 or not types <= set(_SHORT)):
        return function(*args, **kwargs)
    out = kwargs.pop("out", None)
    args, kwargs = _cast((args, kwargs), _SHORT, torch.float32)
    result = function(*args, **kwargs).to(wanted or types.pop())
    return result if out is None else out.resize_(result.shape).copy_(result)


def _dequantized(matrix: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    """Each scale serves the whole matrix, a row or column, or a block."""
    scales = torch.atleast_2d(scales)
    for axis, size in enumerate(matrix.shape):
        if scales.shape[axis] not in (1, size):
            scales = scales.repeat_interleave(_SCALED_BLOCK, axis).narrow(axis, 0, size)
    return matrix.float() * scales


def _scaled_mm(
    input: Any,
    mat2: Any,
    scale_a: Any,
    scale_b: Any,
    bias: Any = None,
    scale_result: Any = None,
    out_dtype: Any = None,
    use_fast_accum: bool = False,
    out: Any = None,
) -> Any:
    """The CPU's takes only one scale for a matrix."""
    if scale_a.dtype != torch.float32:
        raise NotImplementedError(f"the virtual device has no matmul scaled by {scale_a.dtype}")
    result = _dequantized(input, scale_a) @ _dequantized(mat2, scale_b)
    result = (result if bias is None else result + bias).to(out_dtype or input.dtype)
    return result if out is None else out.resize_(result.shape).copy_(result)


def as_on_gpu(name: str, function: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    """Calls `function`, whose tensors are on the device."""
    if torch.is_autocast_enabled("cpu"):  # which is for the host's tensors alone
        with torch.autocast("cpu", enabled=False):
            return as_on_gpu(name, function, args, kwargs)
    if function is torch._scaled_mm:
        return _scaled_mm(*args, **kwargs)
    if name == "histc" and args and not args[0].is_floating_point() and "out" not in kwargs:
        return function(args[0].double(), *args[1:], **kwargs).to(args[0].dtype)
    if name and torch.is_autocast_enabled("cuda") and kwargs.get("out") is None:
        short = torch.get_autocast_dtype("cuda")
        if name in _PRODUCTS:
            args, kwargs = _cast((args, kwargs), (*_SHORT, torch.float32), short)
        elif name in _AUTOCAST_TO_FP32:
            args, kwargs = _cast((args, kwargs), _SHORT, torch.float32)
        elif name not in ("backward", "grad"):
            with torch.autocast("cpu", short, cache_enabled=False):
                return function(*args, **kwargs)
    if name == "scaled_dot_product_attention":
        # The CPU lacks some of the kernels that one may ask for.
        with sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.MATH]):
            return function(*args, **kwargs)
    if name in _PRODUCTS or name in _LAYERS:
        return _in_fp32(function, args, kwargs)
    return function(*args, **kwargs)
