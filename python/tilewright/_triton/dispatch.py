"""Patches that send `kernel[grid](...)` to our C++, and what that asks of Python."""

import inspect
import os
import sys
import types
from collections.abc import Hashable, Sequence
from typing import Any

import triton

from tilewright import _compat, _drivers, _gpu
from tilewright._triton.patching import patch

# Triton passes these among a kernel's arguments.
_RESERVED = {"grid", "warmup", "debug", "instrumentation_mode", "fpsan_homomorphic_casts"}
# For a driver's `get_current_device`, a function that gives the same sooner.
_shortcuts: dict[Any, Any] = {}


def _plan(function: Any, caches: tuple[Any, ...]) -> Any:
    """The parameters of a kernel, or None if its launches are left to Triton. Notes the result."""
    _, keys, target, *_ = caches
    if (
        not _drivers.runs_on_cpu(target)
        and (torch := sys.modules.get("torch"))
        and torch.version.cuda
    ):
        _shortcuts[torch.cuda.current_device] = torch._C._cuda_getDevice
    parameters = function.signature.parameters
    is_ordinary = (
        (_drivers.runs_on_cpu(target) or (target.backend == "cuda" and _gpu.is_enabled()))
        and all(each.kind == each.POSITIONAL_OR_KEYWORD for each in parameters.values())
        and _RESERVED.isdisjoint(parameters)
    )
    plan = (
        tuple(parameters),
        {name: position for position, name in enumerate(parameters)},
        {n: p.default for n, p in parameters.items() if p.default is not inspect.Parameter.empty},
        dict.fromkeys(parameters),
        [None],
        "".join(
            "c" if each.is_constexpr else "n" if each.do_not_specialize else "s"
            for each in function.params
        ).encode(),
    )
    return keys.setdefault("tilewright", plan if is_ordinary else None)


def _learn(caches: tuple[Any, ...], fingerprint: Hashable, kernel: Any) -> None:
    """After Triton has launched `kernel`."""
    from tilewright._gpu_launch import launcher_of

    kernels, keys, *_ = caches
    found = [key for key, kept in list(kernels.items()) if kept is kernel]
    if len(found) == 1 and isinstance(kernel, triton.compiler.CompiledKernel):
        kernel._tilewright_launcher = *launcher_of(kernel), kernel.run
        keys[fingerprint] = fingerprint, found[0]


def _is_wanted() -> bool:
    return os.environ.get("TILEWRIGHT_GPU") != "0"


def _named_arguments(tuner: Any) -> Any:
    """Few launches read `nargs`, so ours leave only a tuple there."""
    fields = vars(tuner)
    if "nargs" not in fields:
        raise AttributeError("nargs")
    if type(named := fields["nargs"]) is tuple:
        named = fields["nargs"] = dict(zip(tuner.arg_names, named, strict=False))
    return named


@patch(
    "triton.runtime.KernelInterface.__getitem__(self, grid)",
    "triton.runtime.Autotuner.nargs",
    when=_is_wanted,
)
def warm_launches(stock: Any, _: None) -> Sequence[Any]:
    from tilewright import _dispatch

    # The C++ repeats Triton's rules for telling launches apart, and no signature shows those.
    if _compat.triton_version() > _compat.NEWEST_TRITON:
        raise NotImplementedError("this Triton is newer than any whose launches we know")
    runtime, knobs = triton.runtime, triton.knobs
    methods = runtime.JITFunction.run, runtime.Autotuner.run, runtime.Heuristics.run
    drivers = runtime.driver, _drivers.local, _drivers.is_default
    state = *drivers, _shortcuts, knobs.runtime, knobs.compilation
    untraced = runtime.JITFunction, runtime.Autotuner
    kinds = *untraced, types.MethodType, triton.Config, triton.language.constexpr
    _dispatch.install(*methods, triton.Config.all_kwargs, *kinds, *state, _plan, _learn)
    bind, modules = _dispatch.subscript, sys.modules

    def subscript(kernel: Any, grid: Any) -> Any:
        # torch.compile traces through other wrappers of a kernel, and cannot see into C++.
        if (
            type(kernel) not in untraced
            and "torch._dynamo" in modules
            and modules["torch"].compiler.is_dynamo_compiling()
        ):
            return stock(kernel, grid)
        return bind(kernel, grid)

    return subscript, property(_named_arguments, lambda tuner, new: vars(tuner).update(nargs=new))


@patch("triton.runtime.jit.ConstexprFunction.__call__(self, ...)", when=_is_wanted)
def grid_arithmetic(stock: Any) -> Sequence[Any]:
    """Most grids call `triton.cdiv`, which spends microseconds on unwrapping its arguments."""

    def call(function: Any, /, *args: Any, **named: Any) -> Any:
        for each in args:
            if type(each) is not int:
                return stock(function, *args, **named)
        return stock(function, *args, **named) if named else function.fn(*args)

    return [call]
