"""Buffers in shared memory, and views of their slots."""

from typing import Any, NamedTuple

import triton.language as tl

from tilewright.tle._values import Value, builtin, i32, mark, plain


class Contents(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]
    reader: int | None = None


class buffer(Value):
    """A whole buffer, one of its slots, or a slot that is held through a pipe.

    The parts are as many as it has of: the buffer's handle, a stage, a phase, the pipe's handle.
    """

    _static: Contents

    @property
    def dtype(self) -> Any:
        return self._static.dtype

    @property
    def shape(self) -> Any:
        return tl.tuple([tl.constexpr(size) for size in self._static.shape])

    @builtin
    def slot(self, stage: Any, _semantic: Any = None) -> "buffer":
        """The part at `stage` along the first dimension. No pipe guards it."""
        stage = plain(stage)
        if len(self._parts) > 1:
            raise ValueError("a slot has no slots")
        if isinstance(stage, int) and not 0 <= stage < self._static.shape[0]:
            raise ValueError(f"a buffer of {self._static.shape[0]} slots has no slot {stage}")
        stage = _semantic.cast(scalar_integer(stage, "a stage", _semantic), tl.int32)
        return self._select(None, stage)

    def _select(self, reader: int | None, *position: Any) -> "buffer":
        contents = Contents(self.dtype, self._static.shape[1:], reader)
        return buffer(contents, *self._parts, *position)

    def _first_element(self, semantic: Any, for_copy: bool = False) -> Any:
        reader = self._static.reader
        present = ", ".join(str(int(part < len(self._parts))) for part in range(4))
        return mark(
            semantic,
            "view",
            self._parts,
            tl.pointer_type(self.dtype),
            pure=True,
            operandSegmentSizes=f"array<i32: {present}>",
            reader=reader is not None and i32(reader),
            for_copy=for_copy,
        )

    def _pointers(self, semantic: Any, indices: Any = None, for_copy: bool = False) -> Any:
        """Pointers to the elements at `indices`, one for each dimension, or else to all."""
        shape = self._static.shape
        if indices is None:
            indices = [_along(axis, shape, semantic) for axis in range(len(shape))]
        offsets = semantic.to_tensor(0)
        for size, index in zip(shape, indices, strict=True):
            offsets = semantic.add(semantic.mul(offsets, size, False), index, False)
        return semantic.add(self._first_element(semantic, for_copy), offsets, False)


def _along(axis: int, shape: tuple[int, ...], semantic: Any) -> Any:
    if shape[axis] & (shape[axis] - 1):
        raise ValueError(f"no tensor has the shape {list(shape)}: select a slot, or give indices")
    index = semantic.arange(0, shape[axis])
    for other in range(len(shape)):
        if other != axis:
            index = semantic.expand_dims(index, other)
    return index


def scalar_integer(value: Any, what: str, semantic: Any) -> Any:
    if isinstance(value, int):
        value = semantic.to_tensor(value)
    if not isinstance(value, tl.tensor) or value.type.is_block() or not value.dtype.is_int():
        raise TypeError(f"{what} must be a scalar integer, not {value}")
    return value
