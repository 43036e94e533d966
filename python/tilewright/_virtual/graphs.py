"""CUDA graphs, as lists of PyTorch's operators and Triton's launches.

A GPU runs nothing while it captures. We run everything, since later calls need tensors to work on,
and undo the writes when the capture ends.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from tilewright._virtual.places import Place, place_of, storage_of, tensors_in

_recorder: "_Recorder | None" = None


class _Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.steps: list[Callable[[], Any]] = []
        # By address: a storage, and what it held before the capture.
        self.before: dict[int, tuple[Any, Any]] = {}
        self.is_in_step = False

    @contextlib.contextmanager
    def step(self, written: Any) -> Iterator[None]:
        with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch():
            for storage in map(storage_of, tensors_in(written)):
                if storage is not None and storage.data_ptr() not in self.before:
                    self.before[storage.data_ptr()] = storage, storage.clone()
        self.is_in_step = True
        try:
            yield
        finally:
            self.is_in_step = False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        with torch._C.DisableTorchFunction():
            places = {place_of(tensor) for tensor in tensors_in((args, *kwargs.values()))}
            is_on_host = places and places <= {Place.HOST, Place.PINNED}
            if is_on_host or func.is_view or torch.Tag.inplace_view in func.tags:
                return func(*args, **kwargs)
            if func is torch.ops.aten._local_scalar_dense.default or _has_unknown_shape(func, args):
                forbid_in_capture(func)
            named = dict(zip((a.name for a in func._schema.arguments), args, strict=False)) | kwargs
            written = [named.get(a.name) for a in func._schema.arguments if a.is_write]
            # No schema says that batch norm writes these.
            with self.step([*written, named.get("running_mean"), named.get("running_var")]):
                result = func(*args, **kwargs)
            self._record(func, args, kwargs, [] if written else list(tensors_in([result])))
        return result

    def _record(self, func: Any, args: Any, kwargs: Any, results: list[torch.Tensor]) -> None:
        def replay() -> None:
            for kept, new in zip(results, tensors_in([func(*args, **kwargs)]), strict=False):
                kept.copy_(new)

        # These keep their shapes, whatever becomes of the tensors that the caller has.
        args, kwargs, results = tree_map_only(torch.Tensor, _kept, (args, kwargs, results))
        if "empty" not in func.__name__:
            self.steps.append(replay)


def _kept(tensor: torch.Tensor) -> torch.Tensor:
    """A scalar from the host becomes part of the graph."""
    is_scalar = tensor.dim() == 0 and place_of(tensor) is Place.HOST
    return tensor.detach().clone() if is_scalar else tensor.detach()


def _has_unknown_shape(func: Any, args: Any) -> bool:
    if func is torch.ops.aten.index.Tensor:
        return any(index.dtype == torch.bool for index in tensors_in(args[1]))
    return func.overloadpacket in (torch.ops.aten.nonzero, torch.ops.aten.masked_select)


def is_capturing() -> bool:
    return _recorder is not None


def forbid_in_capture(operation: Any) -> None:
    """For one that waits for the device."""
    if is_capturing():
        raise RuntimeError(
            f"CUDA error: operation not permitted when stream is capturing ({operation})"
        )


def launch(run: Callable[[], None], tensors: list[torch.Tensor]) -> None:
    """Runs a Triton kernel, and records it unless an operator that was recorded launches it."""
    if _recorder is None or _recorder.is_in_step:
        return run()
    _recorder.steps.append(run)
    with _recorder.step(tensors):
        run()


class CUDAGraph:
    def __init__(self, keep_graph: bool = False) -> None:
        self._steps: list[Callable[[], Any]] | None = None

    def capture_begin(self, pool: Any = None, capture_error_mode: str = "global") -> None:
        global _recorder
        if _recorder is not None:
            raise RuntimeError("Cannot begin a capture while another is under way.")
        _recorder = _Recorder().__enter__()

    def capture_end(self) -> None:
        global _recorder
        recorder, _recorder = _recorder, None
        if recorder is None:
            raise RuntimeError("Called capture_end with no capture under way.")
        recorder.__exit__(None, None, None)
        with torch._C.DisableTorchFunction():
            for storage, contents in recorder.before.values():
                storage.copy_(contents)
        self._steps = recorder.steps

    def replay(self) -> None:
        if self._steps is None:
            raise RuntimeError("Called CUDAGraph::replay without a preceding successful capture.")
        with torch._C.DisableTorchFunction(), torch.inference_mode():
            for step in self._steps:
                step()

    def reset(self) -> None:
        self._steps = None

    def pool(self) -> tuple[int, int]:
        return 0, 1

    def instantiate(self, generator: Any = None) -> None:
        """There is nothing to prepare."""

    register_generator_state = instantiate


@contextlib.contextmanager
def graph(cuda_graph: CUDAGraph, pool: Any = None, stream: Any = None, **_: Any) -> Iterator[None]:
    with stream or contextlib.nullcontext():
        cuda_graph.capture_begin()
        try:
            yield
        finally:
            cuda_graph.capture_end()
