"""Random expressions, as source text.

A shape is a string of up to four axes in the order of `AXES`, such as "", "c" or "prc". Numbers are
int32, with excursions to other types inside an expression.
"""

import math
from typing import NamedTuple

from .arena import BUFFERS, ELEMENTS

INTEGERS = ("int8", "int16", "int32", "int64")
AXES = {"b": "batch", "p": "plane", "r": "row", "c": "column"}
MOST_LANES = 1024


class Variable(NamedTuple):
    name: str
    kind: str  # "number", "index", "mask", "pointer", "block", or "counter", which is read-only
    shape: str
    element: str = "int32"


class Expressions:
    def __init__(self, rng):
        self.rng, self.variables = rng, []
        self.axes = rng.choice(["rc", "rc", "rc", "prc", "bprc"])
        long_rows = [64, 128, 256, 1024] if self.axes == "rc" else [64]
        self.extent = {"c": rng.choice([1, 2, 4, 8, 16, 16, 32, 32, *long_rows])}
        for axis in reversed(self.axes[:-1]):
            room = MOST_LANES // math.prod(self.extent.values())
            sizes = (1, 2, 4, 8, 16, 32) if self.axes == "rc" else (1, 2, 2, 4, 4, 8)
            self.extent[axis] = rng.choice([n for n in sizes if n <= room])

    def pick(self, *options):
        """One of `options`, which is called if it is a function."""
        chosen = self.rng.choice(options)
        return chosen() if callable(chosen) else chosen

    def chance(self, probability):
        return self.rng.random() < probability

    def names(self, kind, shape, element="int32"):
        return [v.name for v in self.variables if v[1:] == (kind, shape, element)]

    def reuse(self, kind, shape, probability, element="int32"):
        names = self.names(kind, shape, element)
        return self.rng.choice(names) if names and self.chance(probability) else None

    def extents(self, shape):
        return tuple(self.extent[axis] for axis in shape)

    def some_axes(self, shape):
        return "".join(axis for axis in shape if self.chance(0.6))

    def shape(self):
        return self.pick("", "r", "c", "c", "rc", self.axes, self.axes, self.some_axes(self.axes))

    def part(self, shape, make):
        """`make` for a shape that broadcasts to `shape`."""
        part = self.pick(shape, "", self.some_axes(shape), *shape)
        return self.along(part, shape, make(part))

    @staticmethod
    def along(part, shape, text):
        if part in ("", shape):
            return text
        return f"{text}[{', '.join(':' if axis in part else 'None' for axis in shape)}]"

    def lane_numbers(self, shape):
        """0, 1, 2 and so on, in row-major order."""
        text = "0"
        for axis in shape:
            text = f"({text} * {self.extent[axis]} + {self.along(axis, shape, AXES[axis])})"
        return text

    def small(self):
        """A scalar from a little below 0 to a little above the extents."""
        return self.pick("m", "n", "k", "one", *self.names("counter", ""))

    def amount(self):
        return self.pick(self.small, lambda: self.rng.randint(-4, 20), *self.extent.values())

    def constant_bound(self, axis):
        """Like a head size of 20 in a block of 32: the compiler knows which lanes are dead."""
        return self.rng.randint(1, self.extent[axis])

    def divisor(self):
        return self.pick("period", "period", 2, 3, 8, 16, 32, 50, -7, "(period * 4)")

    def index(self, shape, depth=2):
        """Offsets as kernels write them: mostly strided, and of a modest size."""
        if name := self.reuse("index", shape, 0.35):
            return name
        if len(shape) > 1 and (depth == 0 or self.chance(0.7)):
            rows, columns = (
                self.along(part, shape, self.index(part, max(depth - 1, 0)))
                for part in (shape[:-1], shape[-1])
            )
            width = self.extent[shape[-1]]
            if self.chance(0.2):
                return f"({rows} + {columns} * {math.prod(self.extents(shape[:-1]))})"
            return (
                f"({rows} * {self.pick('pitch', 'pitch', width, width + 3, '-pitch')} + {columns})"
            )
        if len(shape) <= 1 and (depth == 0 or self.chance(0.25)):
            return AXES[shape] if shape else self.small()
        x, byte = self.index(shape, depth - 1), self.pick("int8", "uint8")
        return self.pick(
            lambda: f"({x} + {self.amount()})",
            lambda: f"({x} + {self.amount()})",
            lambda: f"({self.small()} - {x})",
            lambda: f"({x} * {self.pick(2, 3, -1, -2, 'one', 'k')})",
            lambda: f"(({x} + {self.amount()}) % {self.divisor()})",
            lambda: f"(({x} + {self.amount()}) // {self.divisor()})",
            lambda: f"({x} // period * pitch + {x} % period)",
            lambda: f"({x} {self.pick('& 15', '& 31', '>> 1', '>> 4', '<< 1', '^ 1')})",
            lambda: f"tl.{self.pick('minimum', 'maximum')}({x}, {self.amount()})",
            lambda: f"tl.minimum(tl.maximum({x} - {self.amount()}, 0), n)",
            lambda: f"tl.where({self.mask(shape, 0)}, {x}, {self.part(shape, self.simple_index)})",
            lambda: f"({x} + {self.part(shape, self.simple_index)})",
            lambda: f"({x} + huge + huge)",
            lambda: f"(({x} + huge) % {self.divisor()})",
            lambda: f"({x} + {self.pick('n', 100, 120)}).to(tl.{byte}).to(tl.int32)",
            lambda: f"({self.load(shape, 0)} & 63)",
        )

    def simple_index(self, shape):
        return self.index(shape, 0)

    def mask(self, shape, depth=1):
        if name := self.reuse("mask", shape, 0.3):
            return name
        if len(shape) > 1 and self.chance(0.7):
            return f"({' & '.join(self.along(a, shape, self.mask(a, depth)) for a in shape)})"
        if len(shape) == 1 and self.chance(0.15):
            return f"({AXES[shape]} {self.pick('<', '<', '>=')} {self.constant_bound(shape)})"
        x, order = self.index(shape, depth), self.pick("<", "<", "<=", ">", ">=")
        if depth == 0 or self.chance(0.5):
            return f"({x} {order} {self.amount()})"
        return self.pick(
            lambda: f"({self.small()} {order} {x})",
            lambda: f"({x} {self.pick(order, '==', '!=')} {self.part(shape, self.simple_index)})",
            lambda: f"({x} + huge {order} {self.pick(0, 'huge', 'huge + n')})",
            lambda: f"({x}.to(tl.uint32) {order} n.to(tl.uint32))",
            lambda: f"({x}.to(tl.int64) + huge {order} huge.to(tl.int64) + n)",
            lambda: f"({self.mask(shape, 0)} {self.pick(*'&&|^')} {self.part(shape, self.mask)})",
            lambda: f"(~{self.mask(shape, 0)})",
            lambda: f"({self.number(shape, 1)} {order} 0)",
        )

    def buffer(self, element):
        return self.rng.choice([n for n, e in BUFFERS.items() if e == element and n != "out"])

    def element(self):
        return self.pick("int32", "int32", *BUFFERS.values())

    def pointer(self, shape, element, depth=1):
        if name := self.reuse("pointer", shape, 0.6, element):
            return name if self.chance(0.6) else f"({name} + {self.step(shape)})"
        if depth > 0 and self.chance(0.3):
            p, q = (self.pointer(shape, element, 0) for _ in range(2))
            options = [
                lambda: f"tl.where({self.part(shape, self.mask)}, {p}, {q})",
                lambda: f"{p}.to(tl.int64).to(tl.pointer_type(tl.{element}))",
            ]
            if element in INTEGERS:
                other = self.pointer(shape, self.pick(*INTEGERS), 0)
                options.append(f"{other}.to(tl.pointer_type(tl.{element}))")
            if shape == "":
                options.append(lambda: f"either({p}, {q}, {self.small()})")
            if len(shape) > 1:
                rows = self.along(shape[:-1], shape, self.pointer(shape[:-1], element))
                options.append(
                    f"({rows} + {self.along(shape[-1], shape, self.index(shape[-1], 1))})"
                )
            return self.pick(*options)
        base = self.reuse("pointer", "", 0.3, element)
        base = base or f"({self.buffer(element)} + {ELEMENTS // 2 + self.pick(0, 0, 1, 5)})"
        index = self.index(shape, depth + 1)
        return f"({base} {self.pick(*'+++-')} {index}{self.pick('', '', '.to(tl.int64)')})"

    def step(self, shape):
        return self.amount() if self.chance(0.7) else self.part(shape, self.simple_index)

    def box(self, shape, element):
        """A dense tensor that is smaller than the block, and starts or ends at a guard page."""
        offset, size, tests = "0", "1", []
        for axis in self.pick(shape, shape, shape, shape[::-1]):
            lane = self.along(axis, shape, AXES[axis])
            if self.chance(0.75 if axis == shape[-1] else 0.25):
                bound = self.constant_bound(axis)
            else:
                bound = "n" if axis == "c" else self.pick("m", "m", "(k + 1)")
            if self.chance(0.15):
                lane = f"({lane} - {self.pick('k', self.constant_bound(axis) - 1)})"
                tests.append(f"({lane} >= 0)")
            tests.append(f"({lane} < {bound})")
            offset, size = f"({offset} * {bound} + {lane})", f"{size} * {bound}"
        start = self.pick(0, f"({ELEMENTS} - {size})", f"({ELEMENTS} - {size})")
        return f"{self.buffer(element)} + {start} + {offset}", " & ".join(tests)

    def access(self, shape, element, depth=1):
        """A pointer and a mask, or None. Masked lanes often lie in a guard page."""
        if shape and self.chance(0.35 if len(shape) > 1 else 0.15):
            return self.box(shape, element)
        if self.chance(0.65):
            mask = self.part(shape, lambda part: self.mask(part, depth))
            return self.pointer(shape, element, depth), self.pick(mask, mask, None)
        buffer, index = self.buffer(element), self.index(shape, depth + 1)
        return self.pick(
            (f"{buffer} + ({index} - m)", f"{index} - m >= 0"),
            (f"{buffer} + ({ELEMENTS} - n) + {index}", f"{index} < n"),
            (f"{buffer} + ({ELEMENTS - 1} + m - {index})", f"{index} >= m"),
            # The live lanes are those whose sum has not wrapped.
            (f"{buffer} + (1024 - huge) + ({index} + huge)", f"({index} + huge) ^ huge >= 0"),
        )

    def load(self, shape, depth=1):
        if shape and (block := self.reuse("block", shape, 0.5)):
            axes = tuple(range(len(shape)))
            return f"tl.load({block}, boundary_check={axes}, padding_option='zero')"
        pointer, mask = self.access(shape, self.element(), depth)
        if mask is None:
            return f"tl.load({pointer}).to(tl.int32)"
        other = self.pick(0, 0, -3, lambda: f"{self.part(shape, self.simple_index)} & 63")
        return f"tl.load({pointer}, {mask}, {other}).to(tl.int32)"

    def reduction(self, shape, depth):
        lost = self.rng.choice([axis for axis in self.axes if axis not in shape])
        source = "".join(axis for axis in self.axes if axis in shape + lost)
        x, axis = self.number(source, depth), source.index(lost)
        if self.chance(0.25):
            kind = self.pick("sum", "max")
            return f"tl.{kind}(({x} % 64).to(tl.float32), {axis}).to(tl.int32)"
        return f"tl.{self.pick('sum', 'sum', 'max', 'min', 'argmax')}({x}, {axis})"

    def across_lanes(self, shape, depth):
        if shape != self.axes and (shape == "" or self.chance(0.7)):
            return self.reduction(shape, depth)
        x, extents = self.number(shape, depth), self.extents(shape)
        if len(shape) == 1 or self.chance(0.4):
            return f"tl.cumsum({x}, {self.rng.randrange(len(shape))})"
        if len(shape) == 2 and extents[0] <= 16 and self.chance(0.5):
            left = f"({x} % 8).to(tl.{self.pick('float16', 'float32')})"
            return (
                f"tl.dot(tl.dot({left}, tl.trans({left})), ({x} & 3).to(tl.float32)).to(tl.int32)"
            )
        order = tuple(self.rng.sample(range(len(shape)), len(shape)))
        return f"tl.reshape(tl.permute({x}, {order}), {extents})"

    def number(self, shape, depth=2):
        if name := self.reuse("number", shape, 0.4):
            return name
        if depth == 0 or self.chance(0.25):
            return self.load(shape) if self.chance(0.8) else self.index(shape, 1)
        if self.chance(0.25):
            return self.across_lanes(shape, depth - 1)
        x = self.number(shape, depth - 1)
        y = self.part(shape, lambda part: self.number(part, depth - 1))
        other = self.pick("int8", "int16", "int64", "uint8")
        real = self.pick("float16", "float32")
        return self.pick(
            lambda: f"({x} {self.pick(*'++-*^&|')} {y})",
            lambda: f"({x} {self.pick(*'++-*^&|')} {y})",
            lambda: f"tl.{self.pick('minimum', 'maximum')}({x}, {y})",
            lambda: f"tl.where({self.part(shape, self.mask)}, {x}, {y})",
            lambda: f"tl.where({y} > 0, {x} {self.pick('//', '%')} {y}, 1)",
            lambda: f"({x} {self.pick('//', '%')} {self.divisor()})",
            lambda: f"(({x}.to(tl.{other}) * {y}.to(tl.{other})) >> 2).to(tl.int32)",
            lambda: f"(({x} & 31).to(tl.{real}) * ({y} % 32).to(tl.{real})).to(tl.int32)",
        )

    def block(self, shape):
        if name := self.reuse("block", shape, 0.7):
            return f"tl.advance({name}, {self.listing(shape, self.amount)})"
        sizes = self.listing(shape, lambda: self.pick("n", "pitch", "period", 3, 20))
        strides = self.pick("(pitch, 1)", "(1, pitch)", "(-pitch, one)")
        if len(shape) == 1:
            strides = self.pick("(1,)", "(k,)", "(-2,)")
        if len(shape) > 2:
            strides = (
                f"{self.listing(shape[2:], lambda: self.pick('period', 64))[:-1]} {strides[1:]}"
            )
        offsets = self.listing(shape, lambda: self.pick(0, "k", "-m"))
        order = (3, 2, 1, 0)[-len(shape) :]
        base = self.pointer("", "int32")
        arguments = base, sizes, strides, offsets, self.extents(shape), order
        return f"tl.make_block_ptr({', '.join(map(str, arguments))})"

    @staticmethod
    def listing(shape, make):
        return "(" + "".join(f"{make()}, " for _ in shape).rstrip() + ")"
