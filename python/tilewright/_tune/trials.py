"""Runs binaries on the arguments of one launch, but lets them write only to copies.

Memory is copied and compared by kernels of our own. PyTorch's operators would not do: a library may
have replaced them with the very kernel that is being tuned, and hold its lock.
"""

import contextlib
import math
import statistics
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl

from tilewright._gpu_launch import Recipe, launcher_of
from tilewright._tune import probe

_BLOCK, _PROGRAMS, _ALIGNMENT = 4096, 512, 256
# Filling this twice empties the caches, and takes longer than the host needs to launch a trial.
_FLUSH_BYTES = 256 << 20
_FLOATS = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_BITS = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


class Untunable(Exception):
    """Says why."""


class Outcome(NamedTuple):
    # The largest difference from the reference, as a share of the largest value that differs, in
    # units of what another order of float sums may explain. 0 only if the bits are the same.
    error: float
    checksum: int


@triton.jit
def _copy(source, target, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    i = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + i, 0 if source is None else tl.load(source + i, i < count), i < count)


@triton.jit
def _compare(got, wanted, count, found, FLOAT: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    """Each program finds the largest difference, the largest value that differs, and a checksum."""
    difference, scale = tl.zeros([BLOCK], tl.float64), tl.zeros([BLOCK], tl.float64)
    checksum = tl.zeros([BLOCK], tl.int64)
    first, step = tl.program_id(0).to(tl.int64) * BLOCK, tl.num_programs(0).to(tl.int64) * BLOCK
    for start in range(first, count, step):
        i = start + tl.arange(0, BLOCK)
        a, b = tl.load(got + i, i < count, 0), tl.load(wanted + i, i < count, 0)
        checksum += a.to(tl.int64) * ((i * 0x1E3779B97F4A7C15) ^ (i >> 3) | 1)
        apart = tl.full([BLOCK], float("inf"), tl.float64)
        if FLOAT is not None:
            x, y = (
                a.to(FLOAT, bitcast=True).to(tl.float64),
                b.to(FLOAT, bitcast=True).to(tl.float64),
            )
            apart = tl.where(tl.abs(x - y) < apart, tl.maximum(tl.abs(x - y), 1e-300), apart)
            counts = (a != b) & (tl.abs(y) < float("inf"))
            scale = tl.where(counts, tl.maximum(scale, tl.abs(y)), scale)
        difference = tl.where(a != b, tl.maximum(difference, apart), difference)
    found += tl.program_id(0) * 3
    tl.store(found, tl.max(difference))
    tl.store(found + 1, tl.max(scale))
    tl.store(found + 2, (tl.sum(checksum) >> 12).to(tl.float64))


class _Span:
    """A whole allocation, as a kernel's argument."""

    def __init__(self, storage: Any, dtype: torch.dtype, skipped: int = 0, unused: int = 0) -> None:
        self.storage, self.dtype, self.start = storage, dtype, storage.data_ptr() + skipped
        self.count = (storage.nbytes() - unused) // dtype.itemsize

    def data_ptr(self) -> int:
        return int(self.start)

    def twin(self) -> "_Span":
        """It is aligned as this one is."""
        size = self.storage.nbytes() + _ALIGNMENT
        storage = torch.UntypedStorage(size, device=self.storage.device)
        skipped = (self.start - storage.data_ptr()) % _ALIGNMENT
        return _Span(storage, self.dtype, skipped, _ALIGNMENT)

    def fill(self, source: "_Span | None") -> None:
        _copy[(triton.cdiv(self.count, _BLOCK),)](source, self, self.count, _BLOCK)


def _tensor_of(argument: Any) -> Any:
    tensor = argument if hasattr(argument, "untyped_storage") else getattr(argument, "base", None)
    return tensor if hasattr(tensor, "untyped_storage") else None  # `triton.reinterpret` has a base


class Buffer:
    """Memory that the kernel writes: the program's, a copy for trials, and stock's result."""

    def __init__(self, storage: Any, dtypes: set[torch.dtype]) -> None:
        self.dtype = dtypes.pop() if len(dtypes) == 1 else torch.int8
        if storage.nbytes() % self.dtype.itemsize or storage.data_ptr() % self.dtype.itemsize:
            self.dtype = torch.int8
        self.original = _Span(storage, _BITS[min(self.dtype.itemsize, 8)])
        self.live, self.wanted = self.original.twin(), self.original.twin()

    def outcome(self) -> Outcome:
        is_float, is_on_gpu = self.dtype in _FLOATS, self.live.storage.device.type == "cuda"
        found = torch.empty(_PROGRAMS, 3, dtype=torch.float64, device="cpu", pin_memory=is_on_gpu)
        kind = getattr(tl, str(self.dtype).removeprefix("torch.")) if is_float else None
        _compare[(_PROGRAMS,)](self.live, self.wanted, self.live.count, found, kind, 512)
        if is_on_gpu:
            torch.cuda.synchronize()
        differences, scales, checksums = zip(*found.tolist(), strict=True)
        error = max(differences)
        if error and is_float:
            # Two units in the last place of a short float, and half the digits of a long one.
            unit = torch.finfo(self.dtype).eps
            allowed = max(scales) * (2 * unit if self.dtype.itemsize == 2 else unit**0.5)
            error = max(error / allowed, 1e-300) if allowed else math.inf
        return Outcome(error, hash(checksums))


def redirect(arguments: Sequence[Any], written: Sequence[Any]) -> tuple[list[Buffer], list[Any]]:
    """Buffers for what is `written`, and the arguments with addresses in their copies."""
    tensors = [_tensor_of(argument) for argument in written]
    if any(tensor is None for tensor in tensors):
        raise Untunable("it writes through an argument that is no tensor")
    storages = {each.untyped_storage().data_ptr(): each.untyped_storage() for each in tensors}
    buffers = {
        start: Buffer(
            storage, {t.dtype for t in tensors if t.untyped_storage().data_ptr() == start}
        )
        for start, storage in storages.items()
    }

    def moved(argument: Any) -> Any:
        tensor = _tensor_of(argument)
        start = None if tensor is None else tensor.untyped_storage().data_ptr()
        if start not in buffers or not argument.data_ptr():
            return argument
        return buffers[start].live.data_ptr() + argument.data_ptr() - start

    return list(buffers.values()), list(map(moved, arguments))


def allocations_of(arguments: Sequence[Any], buffers: list[Buffer]) -> probe.Allocations:
    """As trials see them."""
    copies = {buffer.original.data_ptr(): buffer.live.data_ptr() for buffer in buffers}
    found = {}
    for position, tensor in enumerate(map(_tensor_of, arguments)):
        if tensor is not None:
            start, size = tensor.untyped_storage().data_ptr(), tensor.untyped_storage().nbytes()
            begin = copies.get(start, start)
            found[position] = begin, begin + size, start in copies
    return found


class Trials:
    def __init__(self, grid: Sequence[int], arguments: Sequence[Any], written: Sequence[Any]):
        self.grid, self.arguments = grid, arguments
        self.buffers, self._redirected = redirect(arguments, written)
        if any(each.live.count and each.live.storage.device.type == "cpu" for each in self.buffers):
            raise Untunable("it writes the host's memory")
        self.flush = _Span(torch.UntypedStorage(_FLUSH_BYTES, device="cuda"), torch.int32)

    def restore(self) -> None:
        for buffer in self.buffers:
            buffer.live.fill(buffer.original)

    def _launch(self, binary: Any) -> None:
        run, *handles = launcher_of(binary)
        stream = torch.cuda.current_stream().cuda_stream
        run(*self.grid, stream, *handles, None, None, None, *self._redirected)

    def probe(self, recipe: Recipe, slots: int) -> float:
        """Must come before any trial. Gives the share of the kernel's loads that were reached."""
        found = torch.empty(slots, dtype=torch.int64, device="cpu", pin_memory=True)
        report = _Span(torch.UntypedStorage(found.nbytes, device="cuda"), torch.int64)
        allocations = allocations_of(self.arguments, self.buffers)
        try:
            binary = probe.build(recipe, allocations, report.data_ptr())
        except Exception as error:
            raise Untunable(f"its accesses cannot be checked: {error}") from error
        report.fill(None)
        self.restore()
        self._launch(binary)
        _Span(found.untyped_storage(), torch.int64).fill(report)
        torch.cuda.synchronize()
        if (numbers := found.tolist())[probe.HAS_STRAYED]:
            raise Untunable("it reaches beyond the allocation of a tensor that it writes")
        return probe.share_of_loads(numbers)

    def take_as_reference(self, binary: Any) -> None:
        self.restore()
        self._launch(binary)
        for buffer in self.buffers:
            buffer.wanted.fill(buffer.live)

    def outcome(self, binary: Any) -> Outcome:
        self.restore()
        self._launch(binary)
        each = [buffer.outcome() for buffer in self.buffers]
        return Outcome(max((e for e, _ in each), default=0), hash(tuple(c for _, c in each)))

    def microseconds(self, binaries: Sequence[Any], repeats: int) -> list[float]:
        """The median of each, with cold caches. They take turns, so that drift favours none."""
        spans: list[list[Any]] = [[] for _ in binaries]
        for _ in range(repeats):
            for binary, span in zip(binaries, spans, strict=True):
                start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
                self.restore()
                self.flush.fill(None)
                self.flush.fill(None)
                start.record()
                self._launch(binary)
                end.record()
                span.append((start, end))
        torch.cuda.synchronize()
        return [1000 * statistics.median(a.elapsed_time(b) for a, b in span) for span in spans]


@contextlib.contextmanager
def trials_of(
    grid: Sequence[int], arguments: Sequence[Any], written: Sequence[Any]
) -> Iterator[Trials]:
    # The launch may be meant for another stream than PyTorch's current one.
    torch.cuda.synchronize()
    try:
        trials = Trials(grid, arguments, written)
    except torch.OutOfMemoryError:
        raise Untunable("there is no room for two copies of what it writes") from None
    try:
        yield trials
    finally:
        torch.cuda.synchronize()
