"""Shared memory and warp specialization."""

import dataclasses
from typing import Any

import triton
import triton.language as tl
from triton.language import core

from tilewright.tle._buffers import Contents, buffer
from tilewright.tle._values import builtin, i32_array, mark, plain

__all__ = [
    "alloc",
    "buffer",
    "copy",
    "local_ptr",
    "pipeline",
    "smem",
    "swizzled_shared_layout",
    "warp_specialize",
]

smem = tl.constexpr("smem")
# Triton's front end knows a loop by this very class.
pipeline = tl.range


@dataclasses.dataclass(frozen=True)
class swizzled_shared_layout:
    """A wish for how a buffer lies in shared memory. No result depends on it."""

    vectorSize: int
    perPhase: int
    maxPhase: int
    order: Any
    numCTAs: Any = None
    numCTAsPerCGA: Any = None
    numCTASplit: Any = None
    numCTAOrder: Any = None

    # Lets a kernel call the class and `make_default`.
    __triton_builtin__ = True

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, plain(getattr(self, field.name)))

    @staticmethod
    @triton.constexpr_function
    def make_default(rank: int) -> "swizzled_shared_layout":
        return swizzled_shared_layout(1, 1, 1, tuple(reversed(range(rank))))


def _is_power_of_two(number: Any) -> bool:
    return isinstance(number, int) and number > 0 and number & (number - 1) == 0


@builtin
def alloc(
    shape: Any,
    dtype: Any,
    layout: Any = None,
    scope: Any = smem,
    nv_mma_shared_layout: Any = True,
    _semantic: Any = None,
) -> buffer:
    """Uninitialized shared memory. The compiler chooses the layout, whatever the hints say."""
    shape, dtype = plain(shape), plain(dtype)
    if plain(scope) != smem.value:
        raise ValueError("a buffer takes only `scope=gpu.smem`")
    if not isinstance(plain(layout), swizzled_shared_layout | None):
        raise TypeError(f"a buffer's layout is a gpu.swizzled_shared_layout, not {plain(layout)}")
    is_shape = isinstance(shape, tuple) and shape and isinstance(shape[0], int) and shape[0] > 0
    if not is_shape or not all(map(_is_power_of_two, shape[1:])):
        raise ValueError(
            f"a buffer's shape is a positive constant and then powers of two, not {shape}"
        )
    is_number = isinstance(dtype, tl.dtype) and (dtype.is_int() or dtype.is_floating())
    if not is_number or dtype.primitive_bitwidth < 8:
        raise TypeError(f"a buffer holds integers or floats of at least 8 bits, not {dtype}")
    contents = f"tensor<{'x'.join(map(str, shape))}x{dtype.to_ir(_semantic.builder)}>"
    return buffer(Contents(dtype, shape), mark(_semantic, "alloc", contents=contents))


@builtin
def local_ptr(buffer: Any, indices: Any = None, offsets: Any = None, _semantic: Any = None) -> Any:
    """Pointers for `tl.load` and `tl.store`: to all of a buffer, or to the elements at `indices`.

    There is one index for each dimension. They are integers or tensors, and are broadcast.
    `offsets` counts elements in row-major order instead.
    """
    shape, indices = _contents(buffer).shape, plain(indices)
    if plain(offsets) is not None:
        if indices is not None:
            raise ValueError("local_ptr takes indices or offsets, but not both")
        indices = (0,) * (len(shape) - 1) + (plain(offsets),)
    if indices is not None:
        if not isinstance(indices, tuple) or len(indices) != len(shape):
            raise ValueError(
                f"a buffer of shape {list(shape)} needs {len(shape)} indices in a tuple"
            )
        indices = [_semantic.to_tensor(index) for index in indices]
        if not all(index.dtype.is_int() for index in indices):
            raise TypeError("indices must be integers")
        indices = [_semantic.cast(index, tl.int32) for index in indices]
    return buffer._pointers(_semantic, indices)


def _contents(value: Any) -> Contents:
    if not isinstance(value, buffer):
        raise TypeError(f"expected a buffer or a field of a slot, not {value}")
    return value._static


def _without_leading_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return _without_leading_ones(shape[1:]) if shape[:1] == (1,) else shape


def _block_of(end: Any, offsets: Any) -> tuple[Any, tuple[int, ...]]:
    """The element type and shape of the global end of a copy."""
    if isinstance(end, core.tensor_descriptor_base):
        if offsets is None:
            raise ValueError("a copy to or from a tensor descriptor needs offsets")
        return end.dtype, plain(end.block_shape)
    if not isinstance(end, tl.tensor) or not end.dtype.is_ptr():
        raise TypeError(f"a copy joins a buffer with a tensor descriptor or pointers, not {end}")
    if offsets is not None:
        raise ValueError("a copy to or from pointers takes no offsets")
    return end.dtype.element_ty, plain(end.shape)


@builtin
def copy(src: Any, dst: Any, shape: Any, offsets: Any = None, _semantic: Any = None) -> None:
    """Copies a block between a buffer and a tensor descriptor at `offsets`, or pointers."""
    local, other = (dst, src) if isinstance(dst, buffer) else (src, dst)
    contents, shape, offsets = _contents(local), plain(shape), plain(offsets)
    dtype, block = _block_of(other, offsets)
    if len({_without_leading_ones(each) for each in (shape, block, contents.shape)}) > 1:
        raise ValueError(
            f"a copy of shape {list(shape)} does not join a block of shape {list(block)} "
            f"with a buffer of shape {list(contents.shape)}"
        )
    if dtype != contents.dtype:
        raise TypeError(f"a copy cannot join {dtype} with a buffer of {contents.dtype}")

    pointers = local._pointers(_semantic, for_copy=True)
    src, dst, shape = (src, pointers, contents.shape) if local is dst else (pointers, dst, block)
    if isinstance(src, tl.tensor):
        value = tl.load(src, _semantic=_semantic)
    else:
        value = src.load(offsets, _semantic=_semantic)
    if plain(value.shape) != shape:
        value = _semantic.reshape(value, list(shape), False)
    if isinstance(dst, tl.tensor):
        tl.store(dst, value, _semantic=_semantic)
    else:
        dst.store(offsets, value, _semantic=_semantic)


class _Partition:
    """The context of a call that stays out of line, unlike the calls inside it."""

    def __init__(self) -> None:
        self.is_entry = True

    def mangle(self) -> str:
        return "_partition" if self.is_entry else ""

    def initialize_callee(self, function: Any, builder: Any) -> None:
        if self.is_entry:
            function.set_attr("noinline", builder.get_bool_attr(True))
        self.is_entry = False


@builtin
def warp_specialize(
    functions_and_args: Any,
    worker_num_warps: Any,
    worker_num_regs: Any,
    _semantic: Any = None,
    _generator: Any = None,
) -> Any:
    """Runs each `(function, arguments)` on warps of its own, and gives the first one's results.

    The first runs on the kernel's `num_warps`. The others are the workers.
    """
    partitions = list(functions_and_args)
    warps, registers = plain(worker_num_warps), plain(worker_num_regs)
    if not len(partitions) - 1 == len(warps) == len(registers):
        raise ValueError("each partition after the first needs a number of warps and of registers")
    if not all(map(_is_power_of_two, warps)):
        raise ValueError(f"numbers of warps must be powers of two, not {list(warps)}")
    if not all(isinstance(count, int) and 24 <= count <= 256 for count in registers):
        raise ValueError(f"a worker has from 24 to 256 registers, not {list(registers)}")
    mark(_semantic, "warp_specialize", warps=i32_array(warps), registers=i32_array(registers))
    results = [
        _generator.call_JitFunction(plain(function), list(args), {}, caller_context=_Partition())
        for function, args in partitions
    ]
    if any(plain(result) is not None for result in results[1:]):
        raise ValueError("only the first partition may return values")
    return results[0]
