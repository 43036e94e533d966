"""Operators that libraries register from Python, with `torch.library`."""

from collections.abc import Callable
from typing import Any

import torch

from tilewright._virtual.places import is_on_device, tensors_in
from tilewright._virtual.tensors import in_mode

Kernel = Callable[..., Any]
# For each operator with a kernel for either device: both, by dispatch key. Each takes a key set.
_kernels: dict[str, dict[str, Kernel]] = {}


def _native_kernel(name: str) -> Kernel | None:
    is_known = torch._C._dispatch_has_kernel(name)
    if not is_known or not torch._C._dispatch_has_computed_kernel_for_dispatch_key(name, "CPU"):
        return None
    kernel: Kernel = torch.library.get_kernel(name, "CPU").call_boxed
    return kernel


def register(
    stock: Callable[..., None],
    library: Any,
    operator: Any,
    function: Kernel,
    dispatch_key: str = "",
    *,
    with_keyset: bool = False,
    **rest: Any,
) -> None:
    """As `Library.impl`. The dispatcher sees only CPU tensors, so we choose CPU or CUDA."""
    key = dispatch_key or library.dispatch_key
    module = getattr(function, "__module__", None) or ""
    is_pytorchs = module.startswith("torch.") and "CustomOpDef" not in function.__qualname__
    if is_pytorchs or function is torch.library.fallthrough_kernel or key == "Meta":
        return stock(library, operator, function, dispatch_key, with_keyset=with_keyset, **rest)
    function = in_mode(function)
    if key not in ("CPU", "CUDA"):
        return stock(library, operator, function, dispatch_key, with_keyset=with_keyset, **rest)

    name = operator if isinstance(operator, str) else operator.name()
    name = name if "::" in name else f"{library.ns}::{name}"
    is_new = name not in _kernels
    kernels = _kernels.setdefault(name, {})
    kernels[key] = function if with_keyset else lambda _, *args, **kwargs: function(*args, **kwargs)
    if not is_new:
        return None
    native = _native_kernel(name)

    def choose(keys: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = list(tensors_in((args, *kwargs.values())))
        side = "CUDA" if any(map(is_on_device, tensors)) else "CPU"
        if not (kernel := kernels.get(side, native)):
            raise NotImplementedError(
                f"Could not run '{name}' with arguments from the '{side}' backend."
            )
        return kernel(keys, *args, **kwargs)

    stock(library, operator, choose, "CPU", with_keyset=True, allow_override=True)
    library._registration_handles.append(_Forgetting(name))


class _Forgetting:
    """A library calls `destroy` when it ends."""

    def __init__(self, name: str) -> None:
        self.name = name

    def destroy(self) -> None:
        _kernels.pop(self.name, None)
