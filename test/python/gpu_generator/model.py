"""Runs a generated kernel's source on NumPy, and notes the true addresses of each access.

Integers are held in 64 bits and floats in doubles. A case in which that would matter is unfit.
"""

import operator
import sys
import types

import numpy as np

REACH = 1 << 19


class Unfit(Exception):
    pass


def plain(value):
    return value.array if isinstance(value, Lanes) else np.asarray(value)


def truncating(a, b):
    if (b == 0).any():
        raise Unfit
    return np.abs(a) // np.abs(b) * np.sign(a) * np.sign(b)


class Lanes:
    """Numbers, or with `memory` the offsets of pointers into it."""

    dtype = "same"

    def __init__(self, array, memory=None):
        self.array, self.memory = np.asarray(array), memory
        if np.abs(self.array.astype(float)).max() >= 1 << 31:
            raise Unfit

    def to(self, kind):
        if self.memory is not None:
            return self
        if kind == "uint32" and self.array.min() < 0:
            raise Unfit
        if kind in ("int8", "int16"):
            return Lanes(self.array.astype(kind).astype(np.int64))
        return self

    def __getitem__(self, where):
        return Lanes(self.array[where], self.memory)

    def __neg__(self):
        return Lanes(-self.array)

    def __bool__(self):
        return bool(self.array)

    def __index__(self):
        return int(self.array)


COMPARISONS = "lt", "le", "gt", "ge"
OPERATORS = {
    name: getattr(operator, f"__{name}__")
    for name in ("add", "sub", "mul", "and", "or", "xor", "lshift", "rshift", *COMPARISONS)
} | {"floordiv": truncating, "mod": lambda a, b: a - truncating(a, b) * b}
for name, apply in OPERATORS.items():
    setattr(Lanes, f"__{name}__", lambda a, b, f=apply: Lanes(f(a.array, plain(b)), a.memory))
    setattr(Lanes, f"__r{name}__", lambda b, a, f=apply: Lanes(f(plain(a), b.array), b.memory))


class Language:
    """Stands in for `triton.language`. `accesses` gives each line's offsets and masks."""

    int8, int16, int32, int64 = "int8", "int16", "int32", "int64"
    uint32, float32 = "uint32", "float32"

    def __init__(self):
        self.accesses, self.program = {}, 0
        for function in (np.minimum, np.maximum, np.max):
            setattr(self, function.__name__, lambda *a, f=function: Lanes(f(*map(plain, a))))
        self.abs = lambda value: Lanes(np.abs(value.array))
        self.multiple_of = self.max_contiguous = self.max_constancy = lambda value, _: value
        self.arange = lambda start, end: Lanes(np.arange(start, end))
        self.zeros = lambda shape, _: Lanes(np.zeros(shape))
        self.dot = lambda a, b, total: Lanes(a.array @ b.array + total.array)
        self.program_id = lambda _: Lanes(self.program)

    def where(self, test, a, b):
        if getattr(a, "memory", None) is not None:
            return a if test else b
        return Lanes(np.where(plain(test), plain(a), plain(b)))

    def device_assert(self, test, message):
        assert test.array.all(), message

    def _access(self, pointers, mask):
        offsets, mask = np.broadcast_arrays(pointers.array, plain(mask))
        if np.abs(offsets).max() >= REACH:
            raise Unfit
        line = sys._getframe(2).f_lineno
        self.accesses.setdefault(line, []).append((pointers.memory, offsets, mask))
        return offsets + REACH, mask

    def load(self, pointers, mask=True, other=0):
        at, mask = self._access(pointers, mask)
        values = np.where(mask, pointers.memory.values[at], other)
        return Lanes(values.astype(np.int64 if values.dtype.kind == "i" else float))

    def store(self, pointers, values, mask=True):
        at, mask = self._access(pointers, mask)
        pointers.memory.values[at[mask]] = np.broadcast_to(values.array, at.shape)[mask]

    def atomic_add(self, pointers, values, mask):
        at, mask = self._access(pointers, mask)
        memory = pointers.memory.values
        memory[at[mask]] += values.array[mask].astype(memory.dtype)


# Small integers, whose products a tensor core sums exactly.
NUMBERS = np.random.default_rng(0).integers(-40, 40, 2 * REACH + 2, dtype=np.int8)


def buffers_of(case):
    """Each pointer argument points at the middle of one."""

    def buffer(kind, first=0, skew=0):
        return types.SimpleNamespace(values=NUMBERS[first:][: 2 * REACH].astype(kind), skew=skew)

    out = buffer(case.element, 2)
    y = out if case.ordered else buffer(case.element, 1)
    return {"x": buffer(case.element, 0, case.skew), "y": y, "table": buffer("int32"), "out": out}


def run(case):
    """Gives the accesses by line, and what `out` then holds."""
    language, buffers, names = Language(), buffers_of(case), {}
    exec("\n" * 3 + case.source.split("\n", 3)[3], {"tl": language}, names)
    arguments = {name: Lanes(0, buffer) for name, buffer in buffers.items()}
    arguments |= {name: Lanes(value) for name, value in case.scalars.items()}
    for program in range(case.programs):
        language.program = program
        names["kernel"](**arguments)
    return language.accesses, buffers["out"].values
