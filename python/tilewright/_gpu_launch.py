"""Under `@triton.jit`, picks a variant of a GPU kernel by what is true of each launch.

The compiler derives guards for some kernels: conditions such as that 4 divides a size. A launch
evaluates them, and the results are the key of its binary. The choice is made in the compiled
kernel's own `run`, because libraries keep compiled kernels and launch them with new arguments.
"""

import contextlib
import copy
import functools
import hashlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import triton
from triton import knobs
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.compiler import CompiledKernel, make_backend
from triton.runtime import cache, driver
from triton.runtime.jit import JITFunction

from tilewright import _cache, _compat, _drivers, _gpu, _guards

# Beyond these, a launch takes the best variant that it satisfies, or one that assumes nothing.
MOST_VARIANTS = 4
_GUARD_BITS = 2
# In place of the metadata of a launch that no hook waits for.
_UNWATCHED = object()
# The TTIR of a kernel that has guards, in the cache entry of its general binary.
_FILE = "tilewright.ttir"
_JIT_GLOBALS = vars(sys.modules[JITFunction.__module__])

Compile = Callable[..., Any]


def _levels(key: int) -> list[int]:
    return [key >> shift & (1 << _GUARD_BITS) - 1 for shift in range(0, 64, _GUARD_BITS)]


def _parameters(source: Any) -> list[Any]:
    """Those that are left in the IR."""
    return [p for p in source.fn.params if source.signature[p.name] != "constexpr"]


@functools.cache
def _multiprocessors(device: Any) -> int:
    return int(driver.active.utils.get_device_properties(device)["multiprocessor_count"])


def can_guard(source: Any) -> bool:
    """Whether each parameter is one argument, unlike a tuple's members or a descriptor's fields."""
    kinds = source.signature.values()
    return all(isinstance(kind, str) and not kind.startswith("tensordesc") for kind in kinds)


def guard_options(source: Any) -> _gpu.Options:
    opaque = [
        str(number)
        for number, parameter in enumerate(_parameters(source))
        if parameter.do_not_specialize or parameter.do_not_specialize_on_alignment
    ]
    return {"opaque": ",".join(opaque)}


def guard_evaluator(guards: bytes, source: Any) -> Callable[[int, int, int, tuple[Any, ...]], int]:
    positions = tuple(parameter.num for parameter in _parameters(source))
    multiprocessors = _multiprocessors(driver.active.get_current_device())
    return _guards.bind(guards, positions, multiprocessors)


def _has_calls(hook: Any) -> bool:
    return bool(getattr(hook, "calls", hook))


def _is_capturing() -> bool:
    cuda = sys.modules.get("torch.cuda")
    return bool(cuda and cuda.is_initialized() and cuda.is_current_stream_capturing())


def _of_general(name: str) -> Any:
    return property(lambda variants: getattr(variants.general, name))


def _of_loaded(name: str) -> Any:
    def get(variants: "Variants") -> Any:
        # Each launch of the JIT reads `function` and `packed_metadata`, only to pass them to `run`.
        if sys._getframe(1).f_globals is _JIT_GLOBALS:
            return None
        return getattr(variants.load(variants.general), name)

    return property(get)


class _Launcher(functools.partial[None]):
    """Calls `Variants.launch`, and has the attributes of the general binary's launcher."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        variants = self.args[0]
        return getattr(variants.load(variants.general).run, name)


class Variants(CompiledKernel):
    """A compiled kernel whose launches each go to one of `variants`.

    A variant is wrong for other launches, so its binary is never shown as this kernel's. Whoever
    asks for that gets `general`, which is right for all, and is compiled only then.
    """

    asm, kernel, hash = _of_general("asm"), _of_general("kernel"), _of_general("hash")
    metadata, metadata_group = _of_general("metadata"), _of_general("metadata_group")
    function, packed_metadata = _of_loaded("function"), _of_loaded("packed_metadata")
    n_regs, n_spills = _of_loaded("n_regs"), _of_loaded("n_spills")
    n_max_threads = _of_loaded("n_max_threads")
    run: Any = None  # in place of Triton's property

    def __init__(
        self, source: Any, build: Compile, options: _gpu.Options, ttir: str, guards: bytes
    ) -> None:
        self.src = source
        self.run = self._run = _Launcher(Variants.launch, self)
        self._driver, self._device = driver.active, driver.active.get_current_device()
        self._build, self._options = build, options
        self._ttir = ttir.encode(errors="surrogateescape")
        self._evaluate = guard_evaluator(guards, source)
        self._compiled: dict[int, Any] = {}
        self._launchers: dict[int, tuple[Any, Any, Any]] = {}
        self._is_module_shared = False

    def __del__(self) -> None:
        """Each variant unloads itself."""

    @property
    def variants(self) -> list[Any]:
        return list(self._compiled.values())

    @property
    def name(self) -> Any:
        return (self.variants or [self.general])[0].name

    @functools.cached_property
    def general(self) -> Any:
        with self._on_own_device(), _gpu.compiling_with(self._options):
            return self.__dict__.setdefault("general", self._build(self.src))

    @property
    def module(self) -> Any:
        """Whoever takes it may set up state in it, as NVSHMEM does. From now on it alone runs."""
        self._is_module_shared = True
        self._launchers.clear()
        return self.load(self.general).module

    @contextlib.contextmanager
    def _on_own_device(self) -> Iterator[None]:
        """Stock Triton compiles and loads in the first launch. We may do so much later."""
        with _drivers.in_thread(self._driver), contextlib.ExitStack() as stack:
            if (current := self._driver.get_current_device()) != self._device:
                self._driver.set_current_device(self._device)
                stack.callback(self._driver.set_current_device, current)
            yield

    def load(self, kernel: Any) -> Any:
        if kernel.module is None:
            with self._on_own_device():
                kernel._init_handles()
        return kernel

    def _init_handles(self) -> None:
        self.load(self.general)

    def variant_for(self, grid: tuple[int, ...], arguments: tuple[Any, ...]) -> Any:
        if self._is_module_shared:
            return self.general
        x, y, z = (*grid, 1, 1)[:3]
        key = self._evaluate(x, y, z, arguments)
        if key not in self._compiled:
            known = _levels(key)
            usable = [a for a in list(self._compiled) if all(map(int.__le__, _levels(a), known))]
            # CUDA may refuse to load a module while a graph is captured.
            if len(self._compiled) >= MOST_VARIANTS or (usable and _is_capturing()):
                key = max(usable, key=lambda a: sum(_levels(a)), default=0)
        if key not in self._compiled:
            # If another thread was quicker, its binary must stay: it may be loaded and in use.
            self._compiled.setdefault(key, self._compile(key))
        return self._compiled[key]

    def _compile(self, key: int) -> Any:
        """From the TTIR that the guards are about, whatever has become of the source since."""
        source = copy.copy(self.src)
        source.make_ir = lambda *given: _gpu.Optimized(_compat.parse_module(self._ttir, given[-1]))
        variant: _gpu.Options = {"answers": key, "ttir": hashlib.sha256(self._ttir).hexdigest()}
        options = self._options | guard_options(source) | variant
        with self._on_own_device(), _gpu.compiling_with(options):
            kernel = self._build(source)
        kernel.src = self.src
        return kernel

    def launch_metadata(self, grid: Any, stream: Any, *arguments: Any) -> Any:
        runtime = knobs.runtime
        if _has_calls(runtime.launch_enter_hook) or _has_calls(runtime.launch_exit_hook):
            kernel = self.load(self.variant_for(grid, arguments))
            return kernel.launch_metadata(grid, stream, *arguments)
        return _UNWATCHED

    def launch(
        self,
        x: int,
        y: int,
        z: int,
        stream: Any,
        function: Any,
        packed: Any,
        metadata: Any,
        enter: Any,
        leave: Any,
        *arguments: Any,
    ) -> None:
        key = self._evaluate(x, y, z, arguments)
        if (chosen := self._launchers.get(key)) is None:
            kernel = self.load(self.variant_for((x, y, z), arguments))
            chosen = kernel.run, kernel.function, kernel.packed_metadata
            if not _is_capturing():  # the choice may have been the second best
                self._launchers[key] = chosen
        launch, function, packed = chosen
        if metadata is _UNWATCHED:
            # Not calling two empty chains of hooks makes up for the time that the choice took.
            metadata = enter = leave = None
        launch(x, y, z, stream, function, packed, metadata, enter, leave, *arguments)

    def __getitem__(self, grid: tuple[int, int, int]) -> Callable[..., None]:
        def launch(*arguments: Any, stream: Any = None) -> None:
            if stream is None:
                stream = self._driver.get_current_stream(self._driver.get_current_device())
            metadata, runtime = self.launch_metadata(grid, stream, *arguments), knobs.runtime
            enter, leave = runtime.launch_enter_hook, runtime.launch_exit_hook
            self.run(
                grid[0], grid[1], grid[2], stream, None, None, metadata, enter, leave, *arguments
            )

        return launch


def compile_for_launches(stock: Compile, source: Any, target: Any, options: dict[str, Any]) -> Any:
    """As `stock`, which is `triton.compile`. Gives `Variants` if the kernel has guards."""
    build = functools.partial(stock, target=target, options=dict(options))
    ours = _gpu.current_options()
    # IR that is dumped or overridden goes by the kernel's source, which variants share.
    is_inspected = (
        knobs.compilation.dump_ir or knobs.compilation.override or options.get("ir_override")
    )
    # This hook is told of one binary, and may prepare it.
    is_hooked = knobs.runtime.jit_post_compile_hook
    if ours is None or not can_guard(source) or is_inspected or is_hooked:
        return build(source)

    backend = make_backend(target)
    settings, variables = backend.parse_options(options), get_cache_invalidating_env_vars()
    key = cache.get_cache_key(source, backend, settings, variables)
    entry = _cache.Entry(hashlib.sha256(key.encode()).hexdigest())
    # A user's hook may change the TTIR, and this key does not cover it.
    is_cached = knobs.runtime.add_stages_inspection_hook is None
    extra = guard_options(source)
    if is_cached and not knobs.compilation.always_compile and (kept := entry.read(_FILE)):
        ttir = kept.decode(errors="surrogateescape")
        if guards := _gpu.guards_of(ttir, ours | extra | _gpu.launch_options(settings)):
            return Variants(source, build, ours, ttir, guards)
    try:
        with _gpu.guarding(extra):
            return build(source)
    except _gpu.HasGuards as found:
        ttir, guards = found.args
    if is_cached:
        entry.write(_FILE, ttir.encode(errors="surrogateescape"))
    return Variants(source, build, ours, ttir, guards)


def compile_as_launched(
    source: Any,
    target: Any,
    options: dict[str, Any],
    grid: tuple[int, ...],
    arguments: tuple[Any, ...],
) -> Any:
    """The binary that this launch runs under `@triton.jit`."""
    kernel = compile_for_launches(triton.compile, source, target, options)
    return kernel.variant_for(grid, arguments) if isinstance(kernel, Variants) else kernel
