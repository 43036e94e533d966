"""Record the Triton launches of a workload, so that each can be replayed with another binary."""

import contextlib
import signal
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
import triton
from triton._C.libtriton import ir
from triton.backends.nvidia.driver import CudaLauncher
from triton.compiler import CompiledKernel
from triton.runtime.autotuner import Autotuner

from gpu import processor_seconds
from tilewright import _compat, _gpu, _gpu_launch, _native

HEAD_START_CYCLES = 300_000
OPTIONS = (
    "num_warps",
    "num_stages",
    "num_ctas",
    "maxnreg",
    "enable_fp_fusion",
    "debug",
    "sanitize_overflow",
)

_loaded: dict[int, CompiledKernel] = {}


@dataclass
class Launch:
    kernel: CompiledKernel
    grid: tuple[int, int, int]
    arguments: tuple[Any, ...]
    # The bytes behind each tensor argument, and their values before the launch.
    memory: list[tuple[torch.Tensor, torch.Tensor]]
    # Keeps alive what the kernel reaches through tables of pointers.
    workload: Any = None

    def restore(self) -> None:
        for live, before in self.memory:
            live.copy_(before)

    def run(self, kernel: CompiledKernel) -> None:
        kernel[self.grid](*self.arguments)


def tensor_in(argument: Any) -> torch.Tensor | None:
    """See through descriptors, reinterpreted tensors and FlagGems' strided buffers."""
    if isinstance(argument, torch.Tensor):
        return argument
    inner = getattr(argument, "base", getattr(argument, "_base", None))
    return None if inner is None else tensor_in(inner)


def memory_of(arguments: tuple[Any, ...]) -> list[tuple[torch.Tensor, torch.Tensor]]:
    tensors = [t for t in map(tensor_in, arguments) if t is not None]
    storages = {t.untyped_storage().data_ptr(): t for t in tensors}
    views = [t.new_empty(0).set_(t.untyped_storage()) for t in storages.values()]
    return [(view, view.clone()) for view in views]


def track_loaded_kernels() -> None:
    """Call before any kernel is loaded: a launcher knows its kernel by a handle alone."""
    load = CompiledKernel._init_handles

    def load_and_track(kernel: CompiledKernel) -> None:
        load(kernel)
        _loaded[kernel.function] = kernel

    CompiledKernel._init_handles = load_and_track
    from torch._inductor import config

    config.use_static_cuda_launcher = False
    config.compile_threads = 1


@contextlib.contextmanager
def recording() -> Iterator[list[Launch]]:
    """Collect the first launch of each kernel and grid."""
    launches: list[Launch] = []
    launch = CudaLauncher.__call__

    def record(launcher: CudaLauncher, x: int, y: int, z: int, *rest: Any) -> None:
        # The stream, the function, two kinds of metadata and two hooks precede the arguments.
        kernel, arguments = _loaded[rest[1]], rest[6:]
        if not any(seen.kernel is kernel and seen.grid == (x, y, z) for seen in launches):
            launches.append(Launch(kernel, (x, y, z), arguments, memory_of(arguments)))
        launch(launcher, x, y, z, *rest)

    CudaLauncher.__call__ = record
    try:
        yield launches
    finally:
        CudaLauncher.__call__ = launch


@contextlib.contextmanager
def remembered_tuning(choices: dict[str, str], most: int | None) -> Iterator[None]:
    """Have autotuners take the configurations named in `choices`, and add their new picks to it."""
    prune: Callable[..., list[triton.Config]] = Autotuner.prune_configs
    tuners = []

    def prune_to_choice(tuner: Autotuner, arguments: dict[str, Any]) -> list[triton.Config]:
        configs = prune(tuner, arguments)
        tuners.append(tuner)
        chosen = [c for c in configs if str(c) == choices.get(tuner.base_fn.__name__)]
        return chosen or configs[:: -(-len(configs) // most) if most else 1]

    Autotuner.prune_configs = prune_to_choice
    try:
        yield
    finally:
        Autotuner.prune_configs = prune
    choices.update({tuner.base_fn.__name__: str(tuner.best_config) for tuner in tuners})


@contextlib.contextmanager
def until(deadline: float) -> Iterator[None]:
    """Raise TimeoutError at `deadline`, and again each second if something swallows it."""

    def expire(*_: Any) -> None:
        raise TimeoutError("out of time")

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, max(deadline - time.time(), 1e-3), 1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def options_of(kernel: CompiledKernel) -> dict[str, Any]:
    return {name: getattr(kernel.metadata, name) for name in OPTIONS}


def recompile(kernel: CompiledKernel, options: _gpu.Options | None) -> CompiledKernel:
    with _gpu.compiling_with(options):
        return triton.compile(kernel.src, kernel.metadata.target, options_of(kernel))


def compile_seconds(launch: Launch, options: _gpu.Options | None) -> float:
    """What the first launch under `@triton.jit` spends in the compiler."""
    stock = launch.kernel
    with triton.knobs.compilation.scope(), _gpu.compiling_with(options):
        triton.knobs.compilation.always_compile = True
        start = processor_seconds()
        _gpu_launch.compile_as_launched(
            stock.src, stock.metadata.target, options_of(stock), launch.grid, launch.arguments
        )
        return processor_seconds() - start


def generic_text(kernel: CompiledKernel, stage: str) -> str:
    context = ir.context()
    ir.load_dialects(context)
    triton.compiler.make_backend(kernel.metadata.target).load_dialects(context)
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(kernel.asm[stage])
        file.flush()
        module = ir.parse_mlir_module(file.name, context)
    module.context = context
    return _compat.generic_text(module)


def with_answers(launch: Launch, ttir: str, options: _gpu.Options) -> _gpu.Options:
    """`options`, and what `launch` gives for the guards that they lead to."""
    source = launch.kernel.src
    if not _gpu_launch.are_plain(source.signature):
        return options
    options = options | _gpu_launch.guard_options(source)
    guards = _gpu.guards_of(ttir, options | _gpu.launch_options(launch.kernel.metadata))
    if not guards:
        return options
    answer = _gpu_launch.guard_evaluator(guards, source)
    return options | {"answers": answer(*launch.grid, *launch.arguments)}


def compile_variants(
    launch: Launch, variants: dict[str, _gpu.Options]
) -> dict[str, CompiledKernel]:
    """Variants that rewrite alike share a binary, and those that rewrite nothing are stock's."""
    stock = launch.kernel
    if "ttir" not in stock.asm:
        return dict.fromkeys(variants, stock)
    ttir, ttgir = generic_text(stock, "ttir"), generic_text(stock, "ttgir")
    binaries: dict[Any, CompiledKernel] = {(b"", b""): stock}
    kernels = {}
    for name, given in variants.items():
        options = with_answers(launch, ttir, given)
        early = _native.translate("nvidia-ttir", ttir, warps=stock.metadata.num_warps, **options)
        late = _native.translate("nvidia-ttgir", ttgir, **options)
        key = early.output, late.output, *([options.get("layouts")] if early.output else [])
        if key not in binaries:
            binaries[key] = recompile(stock, options)
            binaries[key]._init_handles()
        kernels[name] = binaries[key]
    return kernels


def differences(launch: Launch, kernels: list[CompiledKernel]) -> list[float]:
    """The relative distance between the memory that each kernel leaves and that of the first."""

    def distance(got: torch.Tensor, want: torch.Tensor) -> float:
        changed = (got.view(torch.uint8) != want.view(torch.uint8)).view(len(got), -1).any(1)
        if not changed.any():
            return 0.0
        error = (got.double() - want.double())[changed].norm()
        relative = error / want.double().nan_to_num(0, 0, 0).norm()
        return float(relative.nan_to_num(torch.inf).clamp(min=1e-30))

    results, expected = [], []
    for kernel in kernels:
        launch.restore()
        launch.run(kernel)
        expected = expected or [live.clone() for live, _ in launch.memory]
        pairs = zip(launch.memory, expected, strict=True)
        results.append(
            max((distance(live, want) for (live, _), want in pairs if len(want)), default=0)
        )
    return results


def microseconds(
    launch: Launch, kernels: list[CompiledKernel], flush: torch.Tensor, repeats: int
) -> list[float]:
    """The median time of each kernel with a cold L2. They take turns, and each comes first."""
    spans: list[list[Any]] = [[] for _ in kernels]
    turns = list(zip(kernels, spans, strict=True))
    for _ in range(repeats):
        turns.append(turns.pop(0))
        for kernel, span in turns:
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            launch.restore()
            flush.zero_()
            torch.cuda._sleep(HEAD_START_CYCLES)
            start.record()
            launch.run(kernel)
            end.record()
            span.append((start, end))
    torch.cuda.synchronize()
    return [1000 * statistics.median(a.elapsed_time(b) for a, b in span) for span in spans]
