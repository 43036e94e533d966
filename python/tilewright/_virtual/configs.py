"""Autotuners on the virtual device, where times would say nothing about a GPU."""

import math
from collections.abc import Callable
from typing import Any

from tilewright import _virtual
from tilewright._virtual.backend import tensors_behind
from tilewright.errors import KernelError

_REFERENCE = "_tilewright_reference"
# Block sizes change the order of sums, and where a kernel rounds to a short float. These are shares
# of the largest value.
_TOLERANCES = {1: 0.15, 2: 0.03, 4: 0.01, 8: 1e-6}


def _difference(got: Any, wanted: Any) -> str | None:
    if not got.is_floating_point():
        apart = got != wanted
    else:
        size, got, wanted = got.element_size(), got.double(), wanted.double()
        scale = wanted.nan_to_num(0, 0, 0).abs().max()
        apart = ~got.isclose(wanted, 0, _TOLERANCES[size] * float(scale), equal_nan=True)
    if not apart.any():
        return None
    at = tuple(apart.nonzero()[0].tolist())
    count = f"{int(apart.sum())} of {apart.numel()} elements"
    return f"{count}, such as {got[at].item():g} for {wanted[at].item():g} at {list(at)}"


def _results_of(call: Callable[[], None], named: dict[str, Any]) -> dict[str, Any]:
    """What `call` leaves in each tensor that it changes. It is undone."""
    import torch

    with torch._C.DisableTorchFunction(), torch.no_grad():
        tensors = {name: t for name, value in named.items() for t in tensors_behind([value])}
        storages = {
            name: (t.untyped_storage(), t.untyped_storage().clone()) for name, t in tensors.items()
        }
    try:
        call()
        with torch._C.DisableTorchFunction():
            return {
                name: tensor.detach().clone() for name, tensor in tensors.items() if tensor.numel()
            }
    finally:
        with torch._C.DisableTorchFunction():
            for storage, before in storages.values():
                storage.copy_(before)


def bench(stock: Any, tuner: Any, *args: Any, config: Any, **named: Any) -> Any:
    """As `Autotuner._bench`. The first configuration that compiles wins."""
    settings = _virtual.settings()
    # `nargs` is new in each launch.
    first = tuner.nargs.get(_REFERENCE)
    if first and not (settings and settings.all_configs):
        return [math.inf] * 3

    def compile_only(call: Any, quantiles: Any) -> list[float]:
        if config.pre_hook:  # it may set the blocks of descriptors
            config.pre_hook(tuner.nargs | named | config.all_kwargs())
        tuner.fn.run(*args, **named | config.all_kwargs() | {"warmup": True})
        tuner.nargs[_REFERENCE] = config, {}
        return [1.0] * 3

    def compare(call: Any, quantiles: Any) -> list[float]:
        import torch

        results = _results_of(call, tuner.nargs | named)
        winner, wanted = tuner.nargs.setdefault(_REFERENCE, (config, results))
        for name, got in results.items():
            with torch._C.DisableTorchFunction():
                difference = _difference(got, wanted[name]) if winner is not config else None
            if difference:
                kernel = tuner.base_fn.__name__
                fault = f"two configurations of `{kernel}` disagree on `{name}` in {difference}"
                _virtual.note("faulty", kernel, fault)
                raise KernelError(f"{fault}:\n  {config}\n  {winner}")
        return [1.0 if winner is config else 2.0] * 3

    own = dict(vars(tuner))
    tuner.do_bench = compare if settings and settings.all_configs else compile_only
    try:
        return stock(tuner, *args, config=config, **named)
    finally:
        del tuner.do_bench
        vars(tuner).update({k: v for k, v in own.items() if k == "do_bench"})
