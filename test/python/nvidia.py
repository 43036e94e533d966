"""Compiling for NVIDIA GPUs without one, and running what comes out on the CPU."""

import contextlib
import itertools
import re
import types
from unittest import mock

import pytest
import torch
import triton
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import CompiledKernel

import tilewright
from tilewright import _compat, _gpu, _gpu_launch, _native

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")
STOCK, OURS = None, {}


class _PretendedModule(int):
    """From Triton 3.8, a kernel that outlives its driver gives its module to the real one."""


if torch.cuda.is_available() and hasattr(CompiledKernel, "__del__"):

    def _unload_if_real(kernel, stock=CompiledKernel.__del__):
        if not isinstance(vars(kernel).get("module"), _PretendedModule):
            stock(kernel)

    CompiledKernel.__del__ = _unload_if_real


@contextlib.contextmanager
def _gpu_driver(capability, options, on_launch):
    """A new GPU that runs nothing. Modules count from 1, and a function is its module, negated."""
    target, device, numbers = GPUTarget("cuda", capability, 32), object(), itertools.count(1)
    properties = {"max_shared_mem": 227 << 10, "multiprocessor_count": 132}
    driver = types.SimpleNamespace(
        get_current_device=lambda: device,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: target,
        launcher_cls=lambda source, metadata: lambda *given: on_launch(metadata, -given[4]),
        utils=types.SimpleNamespace(
            get_device_properties=lambda device: properties,
            load_binary=lambda *given: (_PretendedModule(n := next(numbers)), -n, 32, 0, 1024),
            unload_module=lambda module: None,
        ),
    )
    with mock.patch.object(triton.runtime.driver, "_active", driver), _gpu.compiling_with(options):
        yield


@contextlib.contextmanager
def pretended_gpu(capability=90, options=OURS):
    """Gives a list that receives the metadata of each launch."""
    launched = []
    with _gpu_driver(capability, options, lambda metadata, module: launched.append(metadata)):
        yield launched


@contextlib.contextmanager
def idle_gpu(is_ours=True):
    """An H100. Gives a list that receives the module of each launch."""
    ran = []
    with _gpu_driver(90, OURS if is_ours else STOCK, lambda metadata, module: ran.append(module)):
        yield ran


def compile_for(capability, options, kernel, *args, **kwargs):
    """The binary for all launches that specialize as these arguments do, on such a GPU."""
    with pretended_gpu(capability, options):
        return kernel.warmup(*args, grid=(1,), **kwargs)


@contextlib.contextmanager
def on_gpu(kernel, options):
    kernel.device_caches.clear()
    with _gpu.compiling_with(options):
        yield


class _Rewritten(BaseException):
    """Ends a compilation, which has no handler for it."""


def rewritten_ttir(kernel, grid, arguments, options=OURS):
    """The TTIR that this launch gives Triton on an H100, as the CPU can run it, and the remarks."""

    def translate(pipeline, *given, stock=_native.translate, **more):
        result = stock(pipeline, *given, **more, **{"always-export": 1})
        if pipeline == "nvidia-ttir":
            raise _Rewritten(result.output.decode(), result.remarks)
        return result

    with (
        pretended_gpu(options=options),
        mock.patch.object(_native, "translate", translate),
        triton.knobs.compilation.scope(),
        pytest.raises(_Rewritten) as stopped,
    ):
        triton.knobs.compilation.always_compile = True
        triton.jit(kernel.fn)[grid](**arguments)
    text, remarks = stopped.value.args
    rounded = r'"tt.elementwise_inline_asm"(\(.*?\)) <\{asm_string = "mul.rn.f32.*?\}>'
    return re.sub(rounded, r'"arith.mulf"\1', text), remarks


def generic_form(text, folder):
    context = ir.context()
    ir.load_dialects(context)
    (folder / "custom.mlir").write_text(text)
    module = ir.parse_mlir_module(str(folder / "custom.mlir"), context)
    module.context = context
    return _compat.generic_text(module)


def without_layouts(ttgir, folder):
    """TTIR of the same meaning: no encodings, and a cast that does nothing for each conversion."""
    text = generic_form(ttgir, folder)
    text = re.sub(r"^#\w+ = #ttg\..*$", "", text, flags=re.MULTILINE)
    text = re.sub(r", (#ttg\.slice<\{dim = \d+, parent = )*#(blocked|linear)\d*(\}>)*>", ">", text)
    return text.replace('"ttg.convert_layout"', '"tt.bitcast"')


def recipe_of(binary):
    options = {name: getattr(binary.metadata, name) for name in ("num_warps", "debug")}
    recipe = _gpu_launch.Recipe(binary.src, binary.metadata.target, options, triton.compile)
    return recipe.with_ttir_of(binary)


def launcher_on_cpu(kernel, grid, ttir, folder):
    """Launches `kernel`, or with `ttir` that in its place."""
    override = {}
    if ttir is not None:
        (folder / "override.ttir").write_text(ttir)
        override = {"ir_override": str(folder / "override.ttir")}

    def launch(*args, **kwargs):
        with tilewright.cpu():
            kernel[grid](*args, **kwargs, **override)

    return launch
