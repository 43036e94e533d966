"""A `TorchFunctionMode` that turns `cuda` into `cpu` on the way into PyTorch, and back after.

PyTorch turns a mode off while that handles a call. So its own code below a call sees CPU tensors
alone, and all code above sees the same two devices.
"""

import functools
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device

from tilewright._virtual import arithmetic, generators, graphs
from tilewright._virtual.places import (
    CPU,
    CUDA,
    Place,
    is_on_device,
    mark,
    place_named,
    place_of,
    tensors_in,
)

Handler = Callable[..., Any]
_Base = torch._C.TensorBase
_TWO_DEVICES = "Expected all tensors to be on the same device, but found at least two devices"
# These take tensors from both sides, and their result is where the first one is.
_MIXING = re.compile(
    r"_*(foreach_)?copy_|__set__|__[gs]etitem__|_*index(_put_?)?|\w+_as_?|new_\w+|set_|backward|grad"
    r"|_has_compatible_shallow_copy_type|is_same_size|is_set_to|tensor_split|module_load|ctc_loss"
    r"|_fused_\w+|_nested_\w+|__deepcopy__"
)
_METADATA = (
    "data_ptr dim element_size is_complex is_contiguous is_floating_point numel size storage_offset"
    " stride untyped_storage __len__"
)


def _plain(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _answer(on_device: Any) -> Handler:
    return lambda function, tensor: on_device if is_on_device(tensor) else function(tensor)


def _gradient(function: Any, tensor: Any) -> Any:
    return mark(function(tensor), place_of(tensor))


def _set_gradient(function: Any, tensor: Any, gradient: Any) -> Any:
    if gradient is not None:
        _check_together("grad", {place_of(tensor), place_of(gradient)})
    return function(tensor, gradient)


def _check_together(name: str, places: set[Place | None]) -> None:
    if Place.DEVICE in places and places & {Place.HOST, Place.PINNED}:
        raise RuntimeError(f"{_TWO_DEVICES}, cuda:0 and cpu! (in {name})")


def _with_lengths(function: Any, data: Any, *rest: Any) -> Any:
    """The lengths of packed sequences stay on the host."""
    result, lengths = function(data, *rest)
    return mark(result, place_of(data)), mark(lengths, Place.HOST)


def _to_list(function: Any, tensor: Any) -> Any:
    if is_on_device(tensor):
        graphs.forbid_in_capture("tolist")
    return function(tensor)


def _moved(source: Any, result: Any, place: Place | None) -> Any:
    """PyTorch makes no copy from the CPU to the CPU."""
    here = place_of(result)
    if place is Place.DEVICE or here is Place.DEVICE:
        is_shared = result is source or here is not None
        result = result.clone() if is_shared and place not in (None, here) else result
    return mark(result, place or place_of(source))


def _to(function: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    place = None
    if args and isinstance(args[0], torch.Tensor):
        place = place_of(args[0])
    elif args and not isinstance(args[0], torch.dtype | None):
        place = place_named(args[0])
        args = (CPU, *args[1:]) if place else args
    elif place := place_named(kwargs.get("device")):
        kwargs["device"] = CPU
    result = function(tensor, *args, **kwargs)
    # A new tensor must get its mark before a backward pass would lend it one.
    result = _moved(tensor, result if result is tensor else mark(result, place), place)
    if graphs.is_capturing() and place is Place.DEVICE and place_of(tensor) is Place.PINNED:
        result.copy_(tensor)  # the capture took the first copy for the host's own work
    return result


def _cuda(_: Any, tensor: Any, device: Any = None, *rest: Any, **kwargs: Any) -> Any:
    return _to(_Base.to, tensor, CUDA if device is None else device, **kwargs)


def _type(function: Any, tensor: Any, dtype: Any = None, **kwargs: Any) -> Any:
    if dtype is None:
        name = function(tensor)
        return name.replace("torch.", "torch.cuda.") if is_on_device(tensor) else name
    if isinstance(dtype, torch.dtype):
        return _to(_Base.to, tensor, dtype)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    result = function(tensor, name.replace(".cuda", ""), **kwargs)
    return _moved(tensor, result, Place.DEVICE if ".cuda" in name else Place.HOST)


def _to_numpy(function: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
    if is_on_device(tensor) and not kwargs.get("force"):
        raise TypeError(
            "can't convert cuda:0 device type tensor to numpy."
            " Use Tensor.cpu() to copy the tensor to host memory first."
        )
    return function(tensor.clone() if is_on_device(tensor) else tensor, *args, **kwargs)


def _pin(_: Any, tensor: Any, *rest: Any) -> Any:
    if is_on_device(tensor):
        raise RuntimeError("cannot pin a CUDA tensor: only dense CPU tensors can be pinned")
    return tensor if place_of(tensor) is Place.PINNED else mark(tensor.clone(), Place.PINNED)


def _repr(function: Any, tensor: Any, **kwargs: Any) -> str:
    text: str = function(tensor, **kwargs)
    return f"{text[:-1]}, device='{CUDA}')" if is_on_device(tensor) and text.endswith(")") else text


_HANDLERS: dict[Any, Handler] = {
    **{getattr(torch.Tensor, name): _plain for name in _METADATA.split()},
    **{
        getattr(_Base, name).__get__: _plain for name in ("shape", "dtype", "ndim", "requires_grad")
    },
    torch._C._nn._parse_to: _plain,
    _Base.device.__get__: _answer(CUDA),
    _Base.is_cuda.__get__: _answer(True),
    _Base.is_cpu.__get__: _answer(False),
    _Base.get_device: _answer(0),
    _Base.grad.__get__: _gradient,
    _Base.grad.__set__: _set_gradient,
    torch._pack_padded_sequence: _with_lengths,
    torch._pad_packed_sequence: _with_lengths,
    _Base.tolist: _to_list,
    _Base.to: _to,
    _Base.type_as: lambda _, *operands: _to(_Base.to, *operands),
    _Base.cuda: _cuda,
    _Base.cpu: lambda _, *args, **kwargs: _to(_Base.to, args[0], CPU, **kwargs),
    _Base.type: _type,
    _Base.numpy: _to_numpy,
    torch.Tensor.__array__: _to_numpy,
    torch.Tensor.__repr__: _repr,
    _Base.pin_memory: _pin,
    _Base.is_pinned: lambda _, tensor, *rest: place_of(tensor) is Place.PINNED,
}


@functools.cache
def _name_of(function: Any) -> tuple[str, bool]:
    """Also whether it takes tensors from both sides. A library's own operator decides that."""
    name = getattr(function, "__name__", "").partition(".")[0]
    is_foreign = re.match(r"torch\._ops\.(?!aten)", getattr(function, "__module__", None) or "")
    return ("", True) if is_foreign else (name, bool(_MIXING.fullmatch(name)))


def _place_of_operands(name: str, mixes: bool, tensors: list[torch.Tensor]) -> Place | None:
    if name in ("gru", "lstm", "rnn_relu", "rnn_tanh"):  # their lengths are on the host
        tensors = [tensor for tensor in tensors if tensor.is_floating_point()]
    places = [place_of(tensor) for tensor in tensors]
    if Place.DEVICE not in places:
        return None if None in places else Place.HOST
    if not mixes:
        # As on a GPU, a scalar may come from the host, but not take the result.
        is_in_place = name.endswith("_") and not name.endswith("__")
        counted = {
            at for t, at in zip(tensors, places, strict=True) if at is Place.DEVICE or t.dim()
        }
        _check_together(name, counted | {places[0]} if is_in_place else counted)
    if mixes and name not in ("", "grad") and places[0] in (Place.HOST, Place.PINNED):
        if name == "__getitem__" and any(t.dim() and is_on_device(t) for t in tensors):
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
            )
        return Place.HOST
    return Place.DEVICE


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    name, mixes = _name_of(function)
    # A list of numbers may be long.
    operands = args[:1] * (not isinstance(args[0], list)) if name == "tensor" and args else args
    tensors = list(tensors_in((*operands, *kwargs.values())))
    device = kwargs.get("device") if name else None
    if device is None and function in _device._device_constructors():
        # But for these, a tensor among the arguments is only a size.
        copies = name in ("tensor", "as_tensor", "asarray")
        device = _device.CURRENT_DEVICE or (None if copies else CPU)
    if place := place_named(device):
        kwargs["device"] = CPU
    elif device is None:
        place = _place_of_operands(name, mixes, tensors)
    if name and kwargs.pop("pin_memory", False):
        place = Place.PINNED

    args = generators.with_generator_named(args, kwargs) if name else args
    if name and isinstance(kwargs.get("generator"), generators.DeviceGenerator):
        if place in (Place.HOST, Place.PINNED):
            raise RuntimeError("Expected a 'cpu' device type for generator but found 'cuda'")
        place = Place.DEVICE if device is None else place

    if place is Place.DEVICE:
        with generators.drawing_for(name, function, kwargs):
            result = arithmetic.as_on_gpu(name, function, args, kwargs)
    else:
        result = function(*args, **kwargs)
    if name in ("as_tensor", "asarray") and args:
        return _moved(args[0] if tensors else result, result, place)
    return mark(result, place)


class VirtualDevice(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return _HANDLERS.get(func, _call)(func, *args, **(kwargs or {}))


def is_mode_on() -> bool:
    return any(
        type(mode) is VirtualDevice for mode in torch.overrides._get_current_function_mode_stack()
    )


def in_mode(function: Callable[..., Any]) -> Callable[..., Any]:
    """For the user's code that PyTorch calls from below a handled call, or in a new thread."""

    @functools.wraps(function)
    def entered(*args: Any, **kwargs: Any) -> Any:
        if is_mode_on():
            return function(*args, **kwargs)
        with VirtualDevice():
            return function(*args, **kwargs)

    return entered
