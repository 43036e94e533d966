"""The part of `triton.language` that generated kernels use, on NumPy.

A generated kernel is ordinary Python, so its model is its own source run with this module as `tl`.
"""

import builtins
import functools
import operator
import types

import numpy as np

int8, int16, int32, int64, uint8, uint32 = map(np.dtype, ("i1", "i2", "i4", "i8", "u1", "u4"))
float16, float32, float64 = map(np.dtype, ("f2", "f4", "f8"))


class Undefined(Exception):
    """The kernel left its buffers, or its lanes stored different values to one place."""


def _array(x):
    return x.lanes if isinstance(x, Tile | Pointer) else x


def _lift(function):
    return lambda *operands: Tile(function(*map(_array, operands)))


def _quotient(a, b):
    # Rounds toward zero. Kernels discard the lanes that divide by 0.
    b = np.where(b == 0, 1, b).astype(a.dtype)
    return (a - np.fmod(a, b)) // b


class Tile:
    """A block or a scalar. Its arithmetic wraps, and a literal takes its type."""

    def __init__(self, lanes):
        self.lanes = np.asarray(lanes)

    def to(self, dtype):
        if isinstance(dtype, pointer_type):
            return Pointer(self.lanes, dtype.element)
        return Tile(self.lanes.astype(dtype))

    def __bool__(self):
        return bool(self.lanes)

    def __index__(self):
        return int(self.lanes)

    __getitem__ = _lift(operator.getitem)
    __radd__ = _lift(operator.add)
    __rmul__ = _lift(operator.mul)
    __rsub__ = _lift(lambda a, b: b - a)
    __floordiv__ = _lift(_quotient)
    __mod__ = _lift(lambda a, b: a - _quotient(a, b) * b)


for _name in "add sub mul and or xor lshift rshift lt le gt ge eq ne neg invert".split():  # noqa: SIM905
    setattr(Tile, f"__{_name}__", _lift(getattr(operator, f"__{_name}__")))


class pointer_type:
    def __init__(self, element):
        self.element = element


class Pointer:
    def __init__(self, addresses, element):
        self.lanes, self.element = np.asarray(addresses, int64), element

    def __add__(self, offsets):
        distance = np.asarray(_array(offsets)).astype(int64) * self.element.itemsize
        return Pointer(self.lanes + distance, self.element)

    def __sub__(self, offsets):
        return self + -offsets

    def __getitem__(self, axes):
        return Pointer(self.lanes[axes], self.element)

    def to(self, dtype):
        return Tile(self.lanes).to(dtype)


def kind(element):
    """Integers may be read at any width. Floats stay small and whole, so sums are exact."""
    return element.itemsize if element.kind == "f" else 1


class Memory:
    """The bytes from address `origin` on. `kinds` has the `kind` of each, or 0 in a guard page."""

    def __init__(self, origin, contents, kinds):
        self.origin, self.contents, self.kinds = origin, contents, kinds

    def locate(self, pointer, mask):
        """The memory as an array of the pointer's elements, and the live lanes' indices in it."""
        at, size = pointer.lanes[mask] - self.origin, pointer.element.itemsize
        if ((at < 0) | (at >= len(self.kinds)) | (at % size != 0)).any():
            raise Undefined
        if (self.kinds[at] != kind(pointer.element)).any():
            raise Undefined
        return self.contents.view(pointer.element), at // size


memory = None


class make_block_ptr:
    def __init__(self, base, shape, strides, offsets, block_shape, order):
        self.base, self.block_shape = base, block_shape
        self.shape, self.strides, self.offsets = (
            np.array([int(x) for x in values]) for values in (shape, strides, offsets)
        )

    def expand(self, checked):
        indices = np.moveaxis(np.indices(self.block_shape), 0, -1) + self.offsets
        inside = ((indices >= 0) & (indices < self.shape))[..., list(checked)].all(-1)
        return self.base + indices @ self.strides, inside


def advance(block, steps):
    offsets = block.offsets + [int(step) for step in steps]
    return make_block_ptr(block.base, block.shape, block.strides, offsets, block.block_shape, ())


def _access(pointer, mask, checked):
    if isinstance(pointer, make_block_ptr):
        pointer, mask = pointer.expand(checked)
    mask = np.broadcast_to(_array(mask), pointer.lanes.shape)
    return *memory.locate(pointer, mask), mask


def load(pointer, mask=True, other=0, boundary_check=(), padding_option=""):
    cells, at, mask = _access(pointer, mask, boundary_check)
    result = np.broadcast_to(_array(other), mask.shape).astype(cells.dtype)
    result[mask] = cells[at]
    return Tile(result)


def store(pointer, value, mask=True, boundary_check=()):
    cells, at, mask = _access(pointer, mask, boundary_check)
    values = np.broadcast_to(value.lanes, mask.shape).astype(cells.dtype)[mask]
    cells[at] = values
    if (cells[at] != values).any():
        raise Undefined


def atomic_add(pointer, value, mask=True):
    cells, at, mask = _access(pointer, mask, ())
    np.add.at(cells, at, np.broadcast_to(value.lanes, mask.shape)[mask])


def where(condition, a, b):
    chosen = np.where(condition.lanes, _array(a), _array(b))
    return Pointer(chosen, a.element) if isinstance(a, Pointer) else Tile(chosen)


def range(*bounds):
    return (Tile(np.int32(i)) for i in builtins.range(*bounds))


def program_id(axis):
    return Tile(np.int32(program))


program = 0
arange = _lift(functools.partial(np.arange, dtype=int32))
minimum, maximum, min, max = map(_lift, (np.minimum, np.maximum, np.min, np.max))
sum = _lift(lambda x, axis: x.sum(axis, x.dtype))
cumsum = _lift(lambda x, axis: x.cumsum(axis, x.dtype))
argmax = _lift(lambda x, axis: x.argmax(axis).astype(int32))
broadcast_to, reshape, trans = map(_lift, (np.broadcast_to, np.reshape, np.transpose))
permute = trans
dot = _lift(lambda a, b: a.astype(float32) @ b.astype(float32))

triton = types.SimpleNamespace(jit=lambda function=None, **options: function or (lambda f: f))
