"""A random kernel, with the launches to try it on and what the model makes of them."""

import itertools
import random
import textwrap

import numpy as np

from . import model
from .arena import BUFFERS
from .expressions import AXES, INTEGERS, MOST_LANES, Expressions, Variable

SCALARS = ("chosen", "m", "n", "k", "one", "period", "pitch", "huge")
GRID = 2
IMPORTS = "import triton\nimport triton.language as tl\n"
HEADER = f"""

@triton.jit(noinline=True)
def either(p, q, x):
    if x > 3:
        return p + x
    if x < 0:
        return q
    return q + 1


@triton.jit(do_not_specialize={SCALARS})
def kernel({", ".join([*BUFFERS, *SCALARS])}):
    if tl.program_id(0) != chosen:
        return
    m += tl.program_id(0)
"""


def indented(lines):
    return ["    " + line for line in lines]


class Statements(Expressions):
    def __init__(self, rng, block_pointers):
        super().__init__(rng)
        self.kinds = ["number"] * 4 + ["pointer"] * 4 + ["index", "index", "mask"]
        self.kinds += ["block"] * block_pointers
        self.serial = itertools.count()

    def value(self, kind, shape, element):
        text = self.pointer(shape, element) if kind == "pointer" else getattr(self, kind)(shape)
        if not text.isidentifier():
            return text
        # Triton's front end does not see a loop swap two names for one value, so make a new value.
        return f"{text} | {text}" if kind == "mask" else f"{text} + 0"

    def define(self):
        kind, shape = self.pick(*self.kinds), self.shape()
        shape = shape or "c" if kind == "block" else shape
        element = self.element() if kind == "pointer" else "int32"
        variable = Variable(f"{kind}{next(self.serial)}", kind, shape, element)
        line = f"{variable.name} = {self.value(*variable[1:])}"
        self.variables.append(variable)
        return [line]

    def update(self):
        choices = [v for v in self.variables if v.kind != "counter"]
        if not choices:
            return self.define()
        name, kind, shape, element = self.rng.choice(choices)
        other = self.rng.choice(self.names(kind, shape, element))
        if other != name and self.chance(0.4):
            return [f"{name}, {other} = {other}, {name}"]
        if kind in ("pointer", "index") and self.chance(0.75):
            return [f"{name} {self.pick('+=', '+=', '-=')} {self.step(shape)}"]
        if kind == "number" and self.chance(0.7):
            return [f"{name} += {self.part(shape, self.number)}"]
        return [f"{name} = {self.value(kind, shape, element)}"]

    def store(self):
        shape = self.shape()
        if block := self.reuse("block", shape, 0.5):
            axes = tuple(range(len(shape)))
            return [f"tl.store({block}, {self.number(shape)}, boundary_check={axes})"]
        element = self.element()
        pointer, mask = self.access(shape, element)
        value = self.number(shape) if self.chance(0.8) else self.part(shape, self.number)
        if element.startswith("float"):
            value = f"{value} % 256"
        if element == "int32" and self.chance(0.2):
            return [f"tl.atomic_add({pointer}, {value}{f', {mask}' if mask else ''})"]
        return [f"tl.store({pointer}, {value}{f', {mask}' if mask else ''})"]

    def move(self):
        """Writes what it reads a little way off, or in reverse, in the same buffer."""
        shape, name = self.pick("c", "c", "r", self.axes), f"at{next(self.serial)}"
        index, mask = self.index(shape, 1), self.part(shape, self.mask)
        target = self.pick(index, f"{index} + {self.amount()}", f"(n - {index})", self.index(shape))
        value = f"tl.load({name} + {index}, {mask}, 0)"
        if self.chance(0.5):
            value = f"{value} + {self.part(shape, lambda part: self.number(part, 1))}"
        return [
            f"{name} = {self.pointer('', self.pick(*INTEGERS))}",
            f"tl.store({name} + {target}, {value}, {self.pick(mask, self.mask(shape))})",
        ]

    def scope(self, depth, in_loop, counter=None):
        outer = list(self.variables)
        if counter:
            self.variables.append(Variable(counter, "counter", ""))
        lines = []
        for _ in range(self.rng.randint(1, 3)):
            lines += self.statement(depth - 1, in_loop, self.update)
        self.variables = outer
        return indented(lines)

    def branch(self, depth, in_loop):
        lines = [f"if {self.mask('')}:", *self.scope(depth, in_loop)]
        if not in_loop and self.chance(0.25):
            return [*lines, "    return"]
        return [*lines, "else:", *self.scope(depth, in_loop)] if self.chance(0.5) else lines

    def loop(self, depth):
        counter, limit = f"i{next(self.serial)}", f"{self.number('', 0)} % 4 + 1"
        if self.chance(0.3):
            body = self.scope(depth, True, counter)
            return [f"{counter} = k", f"while {counter} < {limit}:", *body, f"    {counter} += 1"]
        bounds = self.pick(limit, "3", "k, 3", f"{limit}, -1, -2", "0, n, period + pitch // 3")
        return [f"for {counter} in range({bounds}):", *self.scope(depth, True, counter)]

    def statement(self, depth, in_loop, favourite):
        options = [favourite, favourite, self.define, self.update, self.store, self.move]
        if depth > 0:
            options += [lambda: self.branch(depth, in_loop), lambda: self.loop(depth)]
        return self.pick(*options)

    def observe(self, slot):
        """Stores a variable, or what it points to, in a part of `out` of its own."""
        name, kind, shape, _ = self.rng.choice(self.variables)
        if kind == "pointer":
            name = f"tl.load({name}, {self.mask(shape, 0)}, 0)"
        if kind == "block":
            axes = tuple(range(len(shape)))
            name = f"tl.load({name}, boundary_check={axes}, padding_option='zero')"
        return [f"tl.store(out + {slot * MOST_LANES} + {self.lane_numbers(shape)}, {name})"]


class Program:
    """Grows a statement at a time, and keeps only those that the model finds well defined."""

    def __init__(self, seed, arena, block_pointers=True):
        rng = random.Random(seed)
        self.arena, self.contents = arena, arena.random_contents(seed)
        self.writer = writer = Statements(rng, block_pointers)
        self.launches = [self._scalars(rng, *writer.extents("rc")) for _ in range(3)]
        self.lines = [f"{AXES[axis]} = tl.arange(0, {writer.extent[axis]})" for axis in writer.axes]
        self.expected = [self.contents] * len(self.launches)
        for _ in range(rng.randint(2, 3)):
            self._extend(writer.define)
        for _ in range(rng.randint(2, 4)):
            self._extend(lambda: writer.statement(3, False, lambda: writer.loop(rng.randint(1, 3))))
        self._extend(writer.store)
        for slot in range(3):
            self._extend(lambda slot=slot: writer.observe(slot))

    @staticmethod
    def _scalars(rng, rows, columns):
        return {
            "chosen": rng.randrange(GRID),
            "m": rng.randint(-2, rows + 2),
            "n": rng.choice([0, columns, columns - 1, *(rng.randint(1, columns + 9),) * 3]),
            "k": rng.randint(-1, 3),
            "one": rng.choice([1, 1, 1, 2]),
            "period": rng.choice([1, 3, 7, 17, 24, columns, columns + 5, 2 * columns]),
            "pitch": columns + rng.choice([0, 0, 1, 7]),
            "huge": rng.choice([2**31 - 1 - rng.randint(0, columns), 2**31 - 200, -(2**31) + 3]),
        }

    @staticmethod
    def _body(lines):
        return HEADER + textwrap.indent("\n".join(lines), "    ") + "\n"

    @property
    def source(self):
        return IMPORTS + self._body(self.lines)

    def _extend(self, write):
        for _ in range(20):
            variables = list(self.writer.variables)
            lines = self.lines + write()
            try:
                self.expected, self.lines = self.predict(lines), lines
                return
            except model.Undefined:
                self.writer.variables = variables

    def predict(self, lines):
        """The arena's contents after each launch of a kernel with this body."""
        scope = {"triton": model.triton, "tl": model, "range": model.range}
        exec(self._body(lines), scope)
        pointers = [
            model.Pointer(self.arena.origin + self.arena.spans[name].start, np.dtype(element))
            for name, element in BUFFERS.items()
        ]
        results = []
        for scalars in self.launches:
            model.memory = model.Memory(self.arena.origin, self.contents.copy(), self.arena.kinds)
            model.program = scalars["chosen"]
            with np.errstate(over="ignore"):
                scope["kernel"](*pointers, *(model.Tile(np.int32(x)) for x in scalars.values()))
            results.append(model.memory.contents)
        return results
