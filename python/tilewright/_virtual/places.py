"""Where a tensor is. All are in the CPU's memory, so that is a mark on their storage.

A tensor that PyTorch's C++ made unseen has no mark, and is welcome on either side. Such are the
gradients in a backward pass, which count as being where its roots are.
"""

import contextlib
import enum
import threading
from collections.abc import Iterator
from typing import Any

import torch

CPU, CUDA = torch.device("cpu"), torch.device("cuda", 0)
_MARK = "_tilewright_place"


class Place(enum.Enum):
    HOST = enum.auto()
    PINNED = enum.auto()
    DEVICE = enum.auto()


class _State(threading.local):
    in_device_backward = False


_state = _State()


def storage_of(tensor: torch.Tensor) -> Any:
    """None for a tensor on `meta`, or one that has no storage. Needs torch functions disabled."""
    while torch._C._functorch.is_functorch_wrapped_tensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    try:
        return tensor.untyped_storage() if tensor.is_cpu else None
    except (RuntimeError, NotImplementedError):
        return None


def place_of_storage(storage: Any) -> Place | None:
    return getattr(storage, _MARK, None)


def mark_storage(storage: Any, place: Place) -> None:
    setattr(storage, _MARK, place)


def place_of(tensor: torch.Tensor) -> Place | None:
    with torch._C.DisableTorchFunction():
        storage = storage_of(tensor)
    if storage is None:
        return None
    return place_of_storage(storage) or (Place.DEVICE if _state.in_device_backward else None)


def is_on_device(tensor: torch.Tensor) -> bool:
    return place_of(tensor) is Place.DEVICE


def tensors_in(values: Any) -> Iterator[torch.Tensor]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple | dict):
            yield from tensors_in(value.values() if isinstance(value, dict) else value)


def mark(result: Any, place: Place | None) -> Any:
    """Gives `result`, whose tensors are now in `place` unless they were somewhere already."""
    with torch._C.DisableTorchFunction():
        for tensor in tensors_in([result]) if place else ():
            if (storage := storage_of(tensor)) is not None and not place_of_storage(storage):
                setattr(storage, _MARK, place)
    return result


def place_named(device: Any) -> Place | None:
    """Of the `device` argument of a function."""
    if device is None:
        return None
    device = torch.device("cuda", device) if isinstance(device, int) else torch.device(device)
    if device.type == "cuda" and device.index:
        raise RuntimeError("CUDA error: invalid device ordinal. The virtual device is cuda:0 alone")
    return {"cuda": Place.DEVICE, "cpu": Place.HOST}.get(device.type)


@contextlib.contextmanager
def backward_from(roots: Any) -> Iterator[None]:
    outer = _state.in_device_backward
    _state.in_device_backward = any(map(is_on_device, tensors_in([roots])))
    try:
        yield
    finally:
        _state.in_device_backward = outer
