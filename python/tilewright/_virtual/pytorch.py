"""Makes PyTorch show one CUDA device. Tensors go through a mode, and the rest is replaced here."""

import collections
import contextlib
import functools
import inspect
import os
import threading
import types
from collections.abc import Callable
from typing import Any

import torch
from torch._subclasses import FakeTensor
from torch.utils import checkpoint

from tilewright import _gpu, _virtual
from tilewright._virtual import generators, graphs, operators, places, streams
from tilewright._virtual.places import Place
from tilewright._virtual.tensors import VirtualDevice, in_mode

# Tests that need much ask for it first, and would take minutes here.
_MOST_MEMORY = 4 << 30
# Libraries choose their kernels by these names.
_NAMES = {70: "V100", 75: "T4", 80: "A100", 86: "A10", 89: "L40S", 90: "H100", 100: "B200"}


def _constant(value: Any) -> Callable[..., Any]:
    return lambda *_, **__: value


def _properties() -> types.SimpleNamespace:
    capability = _virtual.capability()
    shared = _gpu.architecture(capability)["shared_bytes"]
    name = f"NVIDIA {_NAMES.get(capability, f'sm_{capability}')} (virtual)"
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return types.SimpleNamespace(
        name=name,
        gcnArchName=name,
        major=capability // 10,
        minor=capability % 10,
        total_memory=min(memory // 2, _MOST_MEMORY),
        multi_processor_count=_virtual.MULTIPROCESSORS,
        max_threads_per_multi_processor=2048,
        max_threads_per_block=1024,
        regs_per_multiprocessor=65536,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=shared,
        shared_memory_per_multiprocessor=shared + 1024,
        L2_cache_size=50 << 20,
        warp_size=32,
        is_integrated=0,
        is_multi_gpu_board=0,
        uuid="00000000-0000-0000-0000-000000000000",
    )


class _Device(contextlib.nullcontext[None]):
    """Stands in for `torch.cuda.device`."""

    def __init__(self, device: Any) -> None:
        super().__init__()
        self.idx = 0


def _set_device(device: Any) -> None:
    if not isinstance(device, int) or device >= 0:
        places.place_named(device)


def _stand_ins() -> dict[str, Any]:
    properties, generator = _properties(), generators.default
    constants = {
        "is_available is_initialized is_tf32_supported": True,
        "is_bf16_supported": properties.major >= 8,
        "device_count": 1,
        "current_device current_device_index current_device_idx get_sync_debug_mode": 0,
        "memory_allocated max_memory_allocated memory_reserved max_memory_reserved": 0,
        "synchronize init _lazy_init _sleep ipc_collect set_sync_debug_mode": None,
        "empty_cache reset_peak_memory_stats reset_accumulated_memory_stats": None,
        "reset_max_memory_allocated set_per_process_memory_fraction": None,
        "memory_summary": "",
        "memory_stats": collections.defaultdict(int),
        "mem_get_info get_memory_info": (properties.total_memory,) * 2,
        "get_device_properties": properties,
        "get_device_capability": (properties.major, properties.minor),
        "get_device_name": properties.name,
        "get_arch_list": [f"sm_{_virtual.capability()}"],
        "current_accelerator": torch.device("cuda"),
        "default_stream": streams.DEFAULT,
        "graph_pool_handle": (0, 1),
    }
    functions = {
        "set_device set_device_index": _set_device,
        "device device_of device_index": _Device,
        "Stream ExternalStream": streams.Stream,
        "Event": streams.Event,
        "current_stream": streams.current_stream,
        "set_stream": streams.set_stream,
        "stream StreamContext": streams.using,
        "CUDAGraph": graphs.CUDAGraph,
        "graph": graphs.graph,
        "is_current_stream_capturing": graphs.is_capturing,
        "default_generators": (generator,),
        "manual_seed manual_seed_all": lambda seed: generator.manual_seed(seed) and None,
        "seed seed_all": lambda: generator.seed() and None,
        "initial_seed": generator.initial_seed,
        "get_rng_state": lambda device=None: generator.get_state(),
        "get_rng_state_all": lambda: [generator.get_state()],
        "set_rng_state": lambda state, device=None: generator.set_state(state) and None,
        "set_rng_state_all": lambda states: generator.set_state(*states) and None,
    }
    every = functions | {names: _constant(value) for names, value in constants.items()}
    return {name: value for names, value in every.items() for name in names.split()}


def _replace_the_device() -> None:
    cuda = torch.cuda
    for name, value in _stand_ins().items():
        for module in (
            cuda,
            cuda.random,
            cuda.memory,
            cuda.graphs,
            cuda.streams,
            torch.accelerator,
        ):
            if name in vars(module) and not inspect.ismodule(vars(module)[name]):
                setattr(module, name, value)
    cuda.nvtx.range_push = cuda.nvtx.range_pop = cuda.nvtx.mark = _constant(0)
    torch.Stream, torch.Event, torch.Generator = streams.Stream, streams.Event, generators.Generator
    cuda._initialized = True  # or a checkpoint would not save the generator's state
    torch.backends.cudnn.is_acceptable = _constant(False)
    torch.Tensor.record_stream = _constant(None)
    torch.version.cuda = torch.version.cuda or "12.8"
    torch._C._get_accelerator = _constant(torch.device("cuda"))
    torch._C._cuda_getCurrentRawStream = lambda device: streams.current_stream().cuda_stream


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """`around` takes what it replaces, and then the arguments."""
    stock = getattr(owner, name)
    wrapper = functools.wraps(stock)(lambda *a, **k: around(stock, *a, **k))
    is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
    setattr(owner, name, staticmethod(wrapper) if is_static else wrapper)


def _backward(stock: Any, roots: Any, *rest: Any, **named: Any) -> Any:
    with places.backward_from(roots):
        return in_mode(stock)(roots, *rest, **named)


def _compile(_: Any, model: Any = None, **options: Any) -> Any:
    """Inductor would write code for a GPU's libraries."""
    _virtual.note("eager", "torch.compile")
    return (lambda function: function) if model is None else model


def _over_gloo(stock: Any, *args: Any, **kwargs: Any) -> Any:
    given = inspect.signature(stock).bind(*args, **kwargs)
    given.arguments.pop("device_id", None)
    if "nccl" in str(given.arguments.get("backend") or "nccl"):
        given.arguments["backend"] = "gloo"
    return stock(*given.args, **given.kwargs)


def _make_wrapper(stock: Any, *args: Any, **kwargs: Any) -> Any:
    """Autograd would end the process over a tensor that is really on `cuda`."""
    if place := places.place_named(kwargs.get("device")):
        kwargs["device"] = places.CPU
    return places.mark(stock(*args, **kwargs), place if place is Place.DEVICE else None)


def _make_fake(
    stock: Any, kind: Any, mode: Any, meta: Any, device: Any, *rest: Any, **named: Any
) -> Any:
    return stock(
        kind, mode, meta, places.CPU if places.place_named(device) else device, *rest, **named
    )


def _tag(storage: Any) -> str | None:
    is_on_device = places.place_of_storage(getattr(storage, "_untyped_storage", storage))
    return str(places.CUDA) if is_on_device is Place.DEVICE else None


def _restore(storage: Any, location: str) -> Any:
    if place := places.place_named(location):
        places.mark_storage(storage, place)
    return storage if place else None


def install() -> None:
    _replace_the_device()
    _wrap(torch, "from_numpy", lambda stock, array: places.mark(stock(array), Place.HOST))
    _wrap(torch, "compile", _compile)
    _wrap(torch.Tensor, "_make_wrapper_subclass", _make_wrapper)
    _wrap(FakeTensor, "__new__", _make_fake)
    _wrap(torch.library.Library, "impl", operators.register)
    for module in (torch.autograd, torch.autograd.graph):
        _wrap(module, "_engine_run_backward", _backward)
    for name in ("init_process_group", "new_group") * torch.distributed.is_available():
        _wrap(torch.distributed, name, _over_gloo)
    # PyTorch saves a tensor before that has its mark, and would find another device later.
    checkpoint._allowed_determinism_checks_to_fns["default"] = lambda t: (t.shape, t.dtype)
    torch.serialization.register_package(0, _tag, _restore)
    # A mode belongs to one thread.
    _wrap(threading.Thread, "_bootstrap_inner", lambda stock, thread: in_mode(stock)(thread))
    VirtualDevice().__enter__()
