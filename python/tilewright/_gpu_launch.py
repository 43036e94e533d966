"""Under `@triton.jit`, picks a variant of a GPU kernel by what is true of each launch.

The compiler derives guards for some kernels: conditions such as that 4 divides a size. A launch
evaluates them, and the results are the key of its binary. The choice is made in the compiled
kernel's own `run`, because libraries keep compiled kernels and launch them with new arguments.
"""

import contextlib
import copy
import dataclasses
import functools
import hashlib
import sys
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import triton
from triton import knobs
from triton._C.libtriton import get_cache_invalidating_env_vars
from triton.compiler import CompiledKernel, make_backend
from triton.runtime import cache, driver
from triton.runtime.jit import JITFunction

from tilewright import _cache, _compat, _cuda, _dispatch, _drivers, _gpu

# Beyond these, a launch takes the best variant that it satisfies, or one that assumes nothing.
MOST_VARIANTS = 4
_GUARD_BITS = 2
# A kernel's table of launchers starts afresh at this size.
_MOST_LAUNCHERS = 4096
# The TTIR of a kernel that has guards, in the cache entry of its general binary.
_FILE = "tilewright.ttir"
_JIT_GLOBALS = vars(sys.modules[JITFunction.__module__])

Compile = Callable[..., Any]


def _levels(key: int) -> list[int]:
    return [key >> shift & (1 << _GUARD_BITS) - 1 for shift in range(0, 64, _GUARD_BITS)]


def parameters_of(source: Any) -> list[Any]:
    """Those that are left in the IR."""
    return [
        each
        for each in source.fn.params
        if source.signature.get(each.name, "constexpr") != "constexpr"
        and (each.num,) not in source.constants
    ]


@functools.cache
def _multiprocessors(device: Any) -> int:
    return int(driver.active.utils.get_device_properties(device)["multiprocessor_count"])


def are_plain(signature: dict[str, Any]) -> bool:
    """Whether each parameter is one argument, unlike a tuple's members or a descriptor's fields."""
    kinds = signature.values()
    return all(isinstance(kind, str) and not kind.startswith("tensordesc") for kind in kinds)


def guard_options(source: Any) -> _gpu.Options:
    opaque = [
        str(number)
        for number, parameter in enumerate(parameters_of(source))
        if parameter.do_not_specialize or parameter.do_not_specialize_on_alignment
    ]
    return {"opaque": ",".join(opaque)}


def guard_evaluator(guards: bytes, source: Any) -> Callable[..., int]:
    positions = tuple(parameter.num for parameter in parameters_of(source))
    multiprocessors = _multiprocessors(driver.active.get_current_device())
    return _dispatch.bind_guards(guards, positions, multiprocessors)


def _has_calls(hook: Any) -> bool:
    return bool(hook.calls) if type(hook) is knobs.HookChain else hook is not None


def is_capturing() -> bool:
    cuda = sys.modules.get("torch.cuda")
    return bool(cuda and cuda.is_initialized() and cuda.is_current_stream_capturing())


@dataclasses.dataclass(frozen=True)
class Recipe:
    """What it takes to compile a kernel again."""

    source: Any
    target: Any
    # Triton's.
    options: dict[str, Any]
    compile: Compile
    # In generic form. Variants come from this, whatever has become of the source since.
    ttir: str = ""
    # Whether its first binary was compiled ahead of its launches, with few guards.
    is_ahead: bool = False

    def build(self, source: Any) -> Any:
        return self.compile(source, target=self.target, options=dict(self.options))

    def settings(self) -> Any:
        return make_backend(self.target).parse_options(dict(self.options))

    def with_options(self, changes: dict[str, Any]) -> "Recipe":
        return dataclasses.replace(self, options=self.options | changes)

    def with_ttir_of(self, kernel: Any) -> "Recipe":
        if isinstance(kernel, Variants):
            return kernel.recipe
        ttir = kernel.asm.get("ttir")
        return dataclasses.replace(self, ttir=_compat.generic_form(ttir) if ttir else "")


def launcher_of(kernel: Any) -> "_dispatch.Launcher":
    """A plain kernel must be loaded."""
    if isinstance(kernel, Switch):
        return kernel.launch if kernel.run is kernel._run else kernel.run, None, None
    return _cuda.quickened(kernel), kernel.function, kernel.packed_metadata


def _of_general(name: str) -> Any:
    return property(lambda switch: getattr(switch.general, name))


def _of_loaded(name: str) -> Any:
    def get(switch: "Switch") -> Any:
        # Each launch of the JIT reads `function` and `packed_metadata`, only to pass them to `run`.
        if sys._getframe(1).f_globals is _JIT_GLOBALS:
            return None
        return getattr(switch.load(switch.general), name)

    return property(get)


class _Launcher(functools.partial[None]):
    """Calls `Switch.launch`, and has the attributes of the general binary's launcher."""

    switch: "Switch"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.switch.load(self.switch.general).run, name)


class Switch(CompiledKernel):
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

    def __init__(self, source: Any, key_of: Callable[..., Any]) -> None:
        """Launches for which `key_of(x, y, z, *arguments)` is equal go to the same kernel."""
        self.src, self.key_of = source, key_of
        self._driver, self._device = driver.active, driver.active.get_current_device()
        self._launchers: dict[Hashable, _dispatch.Launcher] = {}
        self._is_module_shared = False
        self.launch = _dispatch.bind_switch(key_of, self._launchers, self._launcher_for)
        self.run = self._run = _Launcher(self.launch)
        self.run.switch = self

    def __del__(self) -> None:
        """Each variant unloads itself."""

    def choose(self, grid: tuple[int, int, int], arguments: tuple[Any, ...]) -> Any:
        """The compiled kernel for this launch, which may be a switch in turn."""
        raise NotImplementedError

    @property
    def name(self) -> Any:
        return (self.variants or [self.general])[0].name

    @property
    def module(self) -> Any:
        """Whoever takes it may set up state in it, as NVSHMEM does. From now on it alone runs."""
        self._is_module_shared = True
        self.forget_launches()
        return self.load(self.general).module

    def forget_launches(self) -> None:
        self._launchers.clear()

    @contextlib.contextmanager
    def on_own_device(self) -> Iterator[None]:
        """Stock Triton compiles and loads in the first launch. We may do so much later."""
        with _drivers.in_thread(self._driver), contextlib.ExitStack() as stack:
            if (current := self._driver.get_current_device()) != self._device:
                self._driver.set_current_device(self._device)
                stack.callback(self._driver.set_current_device, current)
            yield

    def load(self, kernel: Any) -> Any:
        if not isinstance(kernel, Switch) and kernel.module is None:
            with self.on_own_device():
                kernel._init_handles()
        return kernel

    def _init_handles(self) -> None:
        self.load(self.general)

    def variant_for(self, grid: tuple[int, ...], arguments: tuple[Any, ...]) -> Any:
        x, y, z = (*grid, 1, 1)[:3]
        kernel = self.general if self._is_module_shared else self.choose((x, y, z), arguments)
        return kernel.variant_for(grid, arguments) if isinstance(kernel, Switch) else kernel

    def _launcher_for(self, x: int, y: int, z: int, *arguments: Any) -> Any:
        kernel = self.general if self._is_module_shared else self.choose((x, y, z), arguments)
        launcher = launcher_of(self.load(kernel))
        if len(self._launchers) >= _MOST_LAUNCHERS:
            self.forget_launches()
        if self.is_choice_final():
            self._launchers[self.key_of(x, y, z, *arguments)] = launcher
        return launcher

    def is_choice_final(self) -> bool:
        return not is_capturing()  # the choice may have been the second best

    def launch_metadata(self, grid: Any, stream: Any, *arguments: Any) -> Any:
        runtime = knobs.runtime
        if _has_calls(runtime.launch_enter_hook) or _has_calls(runtime.launch_exit_hook):
            kernel = self.load(self.variant_for(grid, arguments))
            return kernel.launch_metadata(grid, stream, *arguments)
        return None

    def __getitem__(self, grid: tuple[int, int, int]) -> Callable[..., None]:
        def launch(*arguments: Any, stream: Any = None) -> None:
            if stream is None:
                stream = self._driver.get_current_stream(self._driver.get_current_device())
            metadata, runtime = self.launch_metadata(grid, stream, *arguments), knobs.runtime
            enter, leave = runtime.launch_enter_hook, runtime.launch_exit_hook
            self.launch(
                grid[0], grid[1], grid[2], stream, None, None, metadata, enter, leave, *arguments
            )

        return launch


class Variants(Switch):
    """Chooses by the answers to the kernel's guards. `options` are those of our pipelines."""

    def __init__(self, recipe: Recipe, options: _gpu.Options, guards: bytes | None = None) -> None:
        self.recipe, self._options = recipe, options
        self.compiled: dict[int, Any] = {}
        if guards is None:
            guards = _guards_of(recipe, options)
        super().__init__(recipe.source, guard_evaluator(guards, recipe.source))

    @property
    def variants(self) -> list[Any]:
        return list(self.compiled.values())

    @functools.cached_property
    def general(self) -> Any:
        with self.on_own_device(), _gpu.compiling_with(self._options):
            return self.__dict__.setdefault("general", self.recipe.build(self.src))

    def choose(self, grid: tuple[int, int, int], arguments: tuple[Any, ...]) -> Any:
        key = self.key_of(*grid, *arguments)
        if key not in self.compiled:
            known = _levels(key)
            usable = [a for a in list(self.compiled) if all(map(int.__le__, _levels(a), known))]
            # CUDA may refuse to load a module while a graph is captured.
            if len(self.compiled) >= MOST_VARIANTS or (usable and is_capturing()):
                key = max(usable, key=lambda a: sum(_levels(a)), default=0)
        if key not in self.compiled:
            # If another thread was quicker, its binary must stay: it may be loaded and in use.
            self.compiled.setdefault(key, self.compile(key))
        return self.compiled[key]

    def compile(self, key: int) -> Any:
        ttir, source = self.recipe.ttir.encode(errors="surrogateescape"), copy.copy(self.src)
        source.hash = lambda: hashlib.sha256(ttir).hexdigest()
        source.make_ir = lambda *given: _gpu.Optimized(_compat.parse_module(ttir, given[-1]))
        options = self._options | guard_options(source) | {"answers": key}
        with self.on_own_device(), _gpu.compiling_with(options):
            kernel = self.recipe.build(source)
        kernel.src = self.src
        return kernel


def _guards_of(recipe: Recipe, options: _gpu.Options) -> bytes:
    if options.get("stock"):
        return b""
    launch = guard_options(recipe.source) | _gpu.launch_options(recipe.settings())
    return _gpu.guards_of(recipe.ttir, options | launch)


def has_one_binary(options: dict[str, Any]) -> bool:
    """Whether someone counts on one binary for each kernel."""
    # IR that is dumped or overridden goes by the kernel's source, which variants share.
    is_inspected = (
        knobs.compilation.dump_ir or knobs.compilation.override or options.get("ir_override")
    )
    # This hook is told of one binary, and may prepare it.
    return bool(is_inspected or knobs.runtime.jit_post_compile_hook)


def compile_for_launches(recipe: Recipe) -> Any:
    """As `triton.compile`. Gives `Variants` if the kernel has guards."""
    source, ours = recipe.source, _gpu.current_options()
    if ours is None or not are_plain(source.signature) or has_one_binary(recipe.options):
        return recipe.build(source)

    variables = get_cache_invalidating_env_vars()
    key = cache.get_cache_key(source, make_backend(recipe.target), recipe.settings(), variables)
    entry = _cache.Entry(hashlib.sha256(key.encode()).hexdigest())
    # A user's hook may change the TTIR, and this key does not cover it.
    is_cached = knobs.runtime.add_stages_inspection_hook is None
    if is_cached and not knobs.compilation.always_compile and (kept := entry.read(_FILE)):
        recipe = dataclasses.replace(recipe, ttir=kept.decode(errors="surrogateescape"))
        if guards := _guards_of(recipe, ours):
            return Variants(recipe, ours, guards)
    try:
        with _gpu.guarding(guard_options(source)):
            return recipe.build(source)
    except _gpu.HasGuards as found:
        ttir, guards = found.args
    if is_cached:
        entry.write(_FILE, ttir.encode(errors="surrogateescape"))
    return Variants(dataclasses.replace(recipe, ttir=ttir), ours, guards)


def compile_as_launched(
    source: Any,
    target: Any,
    options: dict[str, Any],
    grid: tuple[int, ...],
    arguments: tuple[Any, ...],
) -> Any:
    """The binary that this launch runs under `@triton.jit`."""
    kernel = compile_for_launches(Recipe(source, target, options, triton.compile))
    return kernel.variant_for(grid, arguments) if isinstance(kernel, Variants) else kernel
