"""Writes a kernel for a seed, with the sizes and buffers of one launch.

Every access stands on a line of its own, which names it in the model and in the PTX.
"""

import dataclasses
import random

PARAMETERS = "x, y, table, out, a, b, c, n, m, pitch, scale, bias"
HEADER = f"import triton\nimport triton.language as tl\n@triton.jit\ndef kernel({PARAMETERS}):\n"
ELEMENTS = ["int8", "int16", "int32", "float16", "float16", "float32", "float32"]
# How a pointer to `out` reaches a load. `y` is `out` under another name.
ROUTES = [
    "out",
    "y",
    "y if a > 0 else x",
    "tl.where(a > 0, out, x)",
    "out.to(tl.int64).to(x.dtype)",
]


@dataclasses.dataclass
class Case:
    lines: list[str] = dataclasses.field(default_factory=list)
    element: str = "float32"
    scalars: dict = dataclasses.field(default_factory=dict)
    programs: int = 1
    warps: int = 4
    # Elements by which `x` is off a 16-byte boundary.
    skew: int = 0
    # The lines of two accesses to one buffer that must stay in order, and whether they are
    # lane for lane to the same addresses.
    ordered: tuple[int, int, bool] | None = None
    is_warmed_up: bool = False
    has_assertions: bool = False
    options: dict = dataclasses.field(default_factory=dict)

    @property
    def source(self):
        return HEADER + "".join(f"    {line}\n" for line in self.lines)


class Writer:
    def __init__(self, rng):
        self.rng, self.pick, self.chance = rng, rng.choice, lambda share: rng.random() < share
        self.case = Case(
            element=self.pick(ELEMENTS),
            programs=rng.randint(1, 4),
            warps=self.pick([1, 2, 4, 4, 4, 8]),
            skew=self.pick([0] * 9 + [1, 4]),
            is_warmed_up=self.chance(0.2),
            options=self.pick([{}, {}, {"force-indices": 1}, {"force": rng.randrange(12)}]),
        )
        self.scalars = self.case.scalars
        self.scalars.update(a=self.size(), b=self.size(), c=self.size() * self.pick([1, 1, -1]))

    def size(self, least=2):
        factor = self.pick([1, 2, 4, 4, 8, 8, 16])
        return (-(-least // factor) + self.rng.randrange(24) | 1) * factor

    def limit(self, extent):
        """A bound that every lane is below, or one that cuts a few off."""
        return self.size(extent if self.chance(0.5) else max(2, extent - 200))

    def add(self, *lines):
        self.case.lines += lines
        return HEADER.count("\n") + len(self.case.lines)

    def scalar(self):
        return self.pick(["a", "b", "c"] * 3 + ["3", "4", "16", "32", "1024"])

    def index(self, lane, length, depth=None):
        depth = self.pick([0, 1, 1, 2, 2, 3]) if depth is None else depth
        if depth == 0:
            return lane
        e, s, t = self.index(lane, length, depth - 1), self.scalar(), self.scalar()
        other = self.index(lane, length, self.rng.randrange(depth))
        bits, run = self.pick([1, 2, 3]), self.pick([4, 16, length])
        common = [f"{e} + {s}", f"{e} - {s}", f"{s} - {e}", f"{e} % {s}", f"{e} // {s}"]
        common += [f"{e} * {s} + {other}", f"({e} - {t}) % {s}", f"{e} // {s} * {t} + {e} % {s}"]
        rare = [
            *(f"{e} {op} {other}" for op in "+-&|^"),
            *(f"{e} {op} {s}" for op in "*&|^"),
            f"{e} << {bits}",
            f"{e} >> {bits}",
            f"{e} << ({s} & 3)",
            f"{e} >> ({s} & 3)",
            f"-{e}",
            f"{e} - {e} // {s} * {s}",
            f"({e} - {t}) // {s}",
            f"tl.minimum({e}, {self.pick([s, other])})",
            f"tl.maximum({e}, {self.pick([s, other])})",
            f"tl.where({other} < {s}, {e}, {self.pick([t, f'{e} + {t}'])})",
            f"{e}.to(tl.int64)",
            f"{e}.to(tl.{self.pick(['int8', 'int16'])}).to(tl.int32)",
            f"({e}.to(tl.uint32) {self.pick(['%', '//'])} 32).to(tl.int32)",
            f"tl.multiple_of({e} % {s}, {run})",
            f"tl.max_contiguous(tl.multiple_of({e} % {s}, {run}), {run})",
            f"tl.max_constancy({e} // {s}, {run})",
        ]
        if self.chance(0.12):
            return self.extreme(e, self.pick([s, s, other, f"({s} + {other} * 0).to(tl.int64)"]))
        return f"({self.pick(common if self.chance(0.55) else rare)})"

    def extreme(self, a, b):
        """A minimum or maximum as Inductor spells it, or a sum that only looks like one."""
        a, b = self.pick([(a, b), (b, a)])
        first, second = self.pick([("<=", "<"), (">=", ">")] * 4 + [("<", "<"), ("<=", ">")])
        return f"({a} * ({a} {first} {b}) + {b} * ({b} {second} {a}))"

    def wrap_bytes(self):
        """`v` as an index that counts from the end if it is negative."""
        self.case.has_assertions = True
        self.add("v = v.to(tl.int32)", "v = tl.where(v < 0, v + 41, v)")
        self.add('tl.device_assert((v >= 0) & (v < 41), "out of bounds")')
        return self.add("v = v // 3 + v % 3 * 7")

    def mask(self, lane, bound):
        forms = [f"{lane} < {bound}"] * 4 + [f"{lane}.to(tl.int64) < {bound}", f"{bound} > {lane}"]
        return f"({self.pick(forms)})"

    def finish(self, lanes, live):
        """Arithmetic on `v` whose rounding shows whether a product and a sum were contracted."""
        if self.case.element == "int8" and self.chance(0.7):
            return self.wrap_bytes()
        if "int" in self.case.element or self.chance(0.3):
            return self.add(self.pick(["v = v + 1", f"v = v + ({lanes}) % 8"]))
        self.add(f"w = tl.load(y + {lanes}, {live}, 0).to(tl.float32)", "v = v.to(tl.float32)")
        forms = [
            f"tl.where({live}, v * scale, 0.0) + bias",
            f"tl.where({lanes} < 512, v * scale, 0.0) + bias",
            f"tl.where(({lanes}) % a >= 0, v * scale, 0.0) + bias",
            "v * scale + w",
            "w * scale + v",
            "v * scale + w * bias",
            "(v * scale + bias) * w - v",
        ]
        return self.add(f"v = {self.pick(forms)}")

    def load(self, address, live):
        """`v` is one load, or the sum of a loop of them. `address` takes the name of an index."""
        masked = self.pick([f", {live}, 0"] * 4 + [""])
        self.add(f"v = tl.load({address('i')}{masked})")
        if self.chance(0.8):
            return
        self.add(f"t = {self.pick(['c', '-b', 'a * b'])}")
        self.add(f"for k in range(0, {self.pick(['9 * a, a', '9'])}):", "    t += b")
        moved = address(f"(i + {self.pick('kt')})")
        self.add(f"    v = tl.maximum(v, tl.load({moved}{masked})).to(v.dtype)")

    def row(self):
        length = self.pick([64, 256, 1024, 1024, 2048])
        start = self.pick(["tl.program_id(0)", "tl.program_id(0).to(tl.int64)"])
        self.scalars.update(n=self.limit(length * self.case.programs), m=2, pitch=self.size())
        self.add(f"i = {start} * {length} + tl.arange(0, {length})")
        self.add(f"live = {self.mask('i', 'n')}")
        self.load(lambda i: f"x + {self.index(i, length)}", "live")
        self.finish(self.index("i", length, self.pick([0, 0, 1, 2])), "live")
        self.add(f"tl.store(out + {self.pick(['i', 'i', 'pitch + i'])}, v, live)")

    def tile_lanes(self, rows, columns):
        self.scalars.update(n=self.limit(rows * self.case.programs), m=self.limit(columns))
        self.scalars.update(pitch=self.size(columns))
        self.add(f"i = tl.program_id(0) * {rows} + tl.arange(0, {rows})")
        self.add(f"j = tl.arange(0, {columns}){self.pick(['', '', '.to(tl.int64)'])}")
        self.add(f"live = {self.mask('i', 'n')}[:, None] & {self.mask('j', 'm')}[None, :]")

    def tile(self):
        rows, columns = self.pick([(32, 64), (16, 64), (4, 256), (64, 16), (8, 128)])
        self.tile_lanes(rows, columns)
        if is_gather := self.chance(0.25):
            self.add(f"chosen = tl.load(table + {self.index('i', rows, 1)})")

        def address(i):
            first = "chosen" if is_gather else self.index(i, rows)
            first, second = f"{first}[:, None]", f"{self.index('j', columns)}[None, :]"
            forms = [f"{first} * {self.scalar()} + {second}"] * 2 + [f"{first} + {second}"] * 2
            return "x + " + self.pick([*forms, f"{first} + {second} * {self.scalar()}"])

        self.load(address, "live")
        self.finish(self.pick(["i[:, None] * b + j[None, :]", "(i[:, None] + j * b)"]), "live")
        if self.chance(0.2):
            return self.add("tl.store(out + i, tl.max(v, 1), i < n)")
        return self.add("tl.store(out + i[:, None] * pitch + j[None, :], v, live)")

    def unravel(self):
        """As Inductor indexes with dynamic shapes: sizes have 64 bits, and are multiplied."""
        length = self.pick([256, 1024])
        self.scalars.update(n=self.limit(length * self.case.programs), m=2, pitch=self.size())
        self.case.options = self.pick([{}, {"force-indices": 1}, {"force-indices": 1}])
        self.add(f"i = tl.program_id(0) * {length} + tl.arange(0, {length})")
        self.add(f"live = {self.mask('i', 'n')}", "a, b = a.to(tl.int64), b.to(tl.int64)")
        self.add(f"row, column = i // a % {self.pick(['8', 'b'])}, i % a")
        row, column = (self.index(name, length, self.pick([0, 1, 2])) for name in ("row", "column"))
        first = self.pick(["", "i // (a * 4) * a * b + ", "c * b * b - b * b * c + "])
        self.add(f"v = tl.load(x + ({first}{row} * b + {column}), live, 0)")
        self.finish("i", "live")
        self.add(f"tl.store(out + {self.pick(['i', '(i // a * a + column)'])}, v, live)")

    def matmul(self):
        self.case.element = "float16"
        self.case.is_warmed_up = self.chance(0.4)
        self.tile_lanes(64, 64)
        if self.case.is_warmed_up and self.chance(0.7):
            self.scalars.update(
                {name: abs(size) // 8 * 8 + 4 for name, size in self.scalars.items()}
            )
            self.scalars["pitch"] += 8
        left = f"{self.index('i', 64)}[:, None]{self.pick(['', ' * a', ' * a'])}"
        self.add(f"left = x + {left} + j[None, :]")
        self.add(f"right = y + j[:, None] * b + {self.index('j', 64, self.pick([0, 1]))}[None, :]")
        self.add("v = tl.zeros((64, 64), tl.float32)", "for k in range(0, 192, 64):")
        self.add("    p = tl.load(left + k)", "    q = tl.load(right + k * b)")
        self.add("    v = tl.dot(p, q, v)")
        self.add("tl.store(out + i[:, None] * pitch + j[None, :], v, live)")

    def in_place(self):
        rows, columns = self.pick([(16, 64), (8, 128), (32, 32)])
        self.scalars.update(n=rows - self.rng.randrange(2), m=columns - self.pick([0, 1, 2, 4, 8]))
        self.scalars.update(pitch=self.scalars["m"])
        self.add(f"i, j = tl.arange(0, {rows})[:, None], tl.arange(0, {columns})[None, :]")
        self.add(
            "live, at = (i < n) & (j < m), tl.program_id(0) * 1024", f"p = {self.pick(ROUTES)}"
        )
        row = self.pick(["tl.minimum(i + 3, n - 1)", "(i + a) % n", "i"])
        column = self.pick(["tl.minimum(j + 3, m - 1)", "(j + b) % m", "tl.abs(m - 1 - j)", "j"])
        first = self.add(f"v = tl.load(p + at + {row} * pitch + {column}, live, 0)")
        write = self.pick(
            ["store", "store", "atomic_add" if "32" in self.case.element else "store"]
        )
        second = self.add(f"tl.{write}(out + at + i * pitch + j, v + 1, live)")
        self.case.ordered = first, second, (row, column) == ("i", "j")

    def read_back(self):
        self.scalars.update(n=self.size(800), m=2, pitch=self.size(1024))
        self.add("j, at = tl.arange(0, 1024), tl.program_id(0) * 2 * pitch")
        first = self.add("tl.store(out + at + j, j % 50, j < n)")
        self.add(f"p = {self.pick(ROUTES)}", "zero = tl.load(table) * (a - tl.abs(a))")
        second = self.add(f"v = tl.load(p + at + {self.pick(['zero + j', 'j'])}, j < n, 0)")
        self.add("tl.store(out + at + pitch + j, v + 1, j < n)")
        self.case.ordered = first, second, True


def draw(rng: random.Random):
    """A case, which may still divide by zero or reach too far."""
    writer = Writer(rng)
    kinds = [writer.row] * 7 + [writer.tile] * 8 + [writer.matmul, writer.in_place] * 2
    rng.choice([*kinds, writer.read_back, *[writer.unravel] * 4])()
    writer.scalars.update(scale=1.1, bias=0.3)
    return writer.case
