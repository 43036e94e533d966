"""Patches of Triton's compiler: the NVIDIA back end, the disk cache and the language."""

import contextvars
import functools
import importlib
import sys
from collections.abc import Sequence
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from typing import Any

import triton

from tilewright import _cache, _gpu
from tilewright._drivers import runs_on_cpu
from tilewright._triton.patching import patch

_CUDA_BACKEND = "triton.backends.nvidia.compiler.CUDABackend"
_EXTRA_CPU = "triton.language.extra.cpu"
_is_launch = contextvars.ContextVar("tilewright_launch", default=False)
_is_our_entry = contextvars.ContextVar("tilewright_cache", default=False)


@patch(
    f"{_CUDA_BACKEND}.add_stages(self, stages, options, language)",
    f"{_CUDA_BACKEND}.hash(self)",
    when=lambda: "nvidia" in triton.backends.backends,
)
def gpu_passes(add_stages: Any, backend_hash: Any) -> Sequence[Any]:
    """The hash is part of every key, so stock and optimized binaries never meet in the cache."""
    return (
        lambda backend, *given: _gpu.add_stages(functools.partial(add_stages, backend), *given),
        lambda backend: backend_hash(backend) + _gpu.key_suffix(),
    )


@patch(
    "triton.JITFunction._do_compile"
    "(self, key, signature, device, constexprs, options, attrs, warmup)"
)
def gpu_variants(stock: Any) -> Sequence[Any]:
    from tilewright._gpu_launch import Recipe, compile_for_launches, has_one_binary
    from tilewright._tune.kernel import following_profile

    def compile_kernel(build: Any, source: Any, target: Any, options: Any, **rest: Any) -> Any:
        if rest or target.backend != "cuda" or has_one_binary(options):
            return build(source, target=target, options=options, **rest)
        recipe = Recipe(source, target, dict(options), build)
        kernel = compile_for_launches(recipe) if _is_launch.get() else recipe.build(source)
        return following_profile(kernel, recipe)

    def do_compile(function: Any, *arguments: Any, **named: Any) -> Any:
        if getattr(function.compile, "func", None) is not compile_kernel:
            function.compile = functools.partial(compile_kernel, function.compile)
        # A warm-up promises that no later launch compiles, so it gets the general kernel.
        with _gpu.setting(_is_launch, not named.get("warmup", arguments[-1])):
            return stock(function, *arguments, **named)

    return [do_compile]


@patch(
    "triton.compiler.compiler.get_cache_key(src, backend, ...)",
    "triton.compiler.compiler.get_cache_manager(key)",
)
def checked_cache(stock_key: Any, stock_manager: Any) -> Sequence[Any]:
    """`triton.compile` computes a key, and then opens its entry. Stock's stay Triton's own."""

    def get_cache_key(source: Any, backend: Any, *rest: Any, **named: Any) -> Any:
        target = backend.target
        _is_our_entry.set(runs_on_cpu(target) or (target.backend == "cuda" and _gpu.is_enabled()))
        return stock_key(source, backend, *rest, **named)

    return get_cache_key, lambda key: (_cache.Entry if _is_our_entry.get() else stock_manager)(key)


@patch()
def cpu_libdevice() -> Sequence[Any]:
    """Serves the package that kernels written for the triton-cpu fork import `libdevice` from."""

    class Finder(MetaPathFinder, Loader):
        def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
            return ModuleSpec(name, self, is_package=True) if name == _EXTRA_CPU else None

        def exec_module(self, module: Any) -> None:
            libdevice = importlib.import_module("tilewright.libdevice")
            module.libdevice = sys.modules[f"{_EXTRA_CPU}.libdevice"] = libdevice

    sys.meta_path.append(Finder())
    return []


@patch(
    "triton.compiler.code_generator.CodeGenerator._verify_loop_carried_variable"
    "(self, name, loop_val, live_val)",
    after="tilewright.tle",
)
def loop_carried_pipes(stock: Any) -> Sequence[Any]:
    """Triton compares only the types of tensors, so a cursor could change capacity unnoticed."""
    from tilewright.tle._values import check_loop_carried

    def verify(generator: Any, name: str, new: Any, old: Any) -> None:
        check_loop_carried(name, new, old)
        stock(generator, name, new, old)

    return [verify]
