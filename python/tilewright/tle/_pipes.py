"""Pipes, their two kinds of endpoint, and positions in them."""

import functools
from typing import Any, NamedTuple

import triton.language as tl

from tilewright.tle._buffers import buffer, scalar_integer
from tilewright.tle._values import Value, builtin, i32, mark, part, plain, quoted


class pipe_cursor(Value):
    """A position in any pipe of one capacity: an `i32` stage and an `i1` phase."""

    _static: int
    stage, phase = part(0), part(1)

    @property
    def capacity(self) -> Any:
        return tl.constexpr(self._static)

    @builtin
    def advance(self, _semantic: Any = None) -> "pipe_cursor":
        """The next position."""
        following = _semantic.add(self.stage, 1, False)
        wraps = _semantic.equal(following, _semantic.to_tensor(self._static))
        stage = _semantic.where(wraps, _semantic.to_tensor(0), following)
        return pipe_cursor(self._static, stage, _semantic.xor_(self.phase, wraps))


class pipe_slot(Value):
    """Has one attribute for each field: a buffer, less its first dimension."""

    _static: tuple[str, ...]

    def __getattr__(self, name: str) -> Any:
        fields = vars(self).get("_static", ())
        if name not in fields:
            raise AttributeError(f"the slot has no field '{name}', only {list(fields)}")
        return self._parts[fields.index(name)]


class pipe_wait_result(Value):
    slot, is_closed = part(0), part(1)


class _Declaration(NamedTuple):
    name: str
    capacity: int
    readers: tuple[str, ...] | None
    one_shot: bool
    fields: tuple[str, ...]
    reader: int | None = None
    is_an_end: bool = False


class _PipeHandle(Value):
    """The parts are the pipe's handle, that of its signal for draining, and a buffer a field."""

    _static: _Declaration

    @property
    def capacity(self) -> Any:
        return tl.constexpr(self._static.capacity)

    @builtin
    def cursor(self, iter: Any = 0, _semantic: Any = None) -> pipe_cursor:
        """The position of an iteration."""
        capacity, iter = self._static.capacity, plain(iter)
        if isinstance(iter, pipe_cursor):
            if iter._static != capacity:
                raise ValueError(
                    f"a cursor of capacity {iter._static} does not fit pipe "
                    f"'{self._static.name}', whose capacity is {capacity}"
                )
            return iter
        if isinstance(iter, int):
            if iter < 0:
                raise ValueError(f"an iteration cannot be negative, but is {iter}")
            lap, stage = divmod(iter, capacity)
            return pipe_cursor(capacity, *map(_semantic.to_tensor, (stage, lap % 2 == 1)))

        iter = scalar_integer(iter, "a position that is no cursor", _semantic)
        if iter.dtype.primitive_bitwidth < 32:
            iter = _semantic.cast(iter, tl.int32)
        stage = _semantic.mod(iter, capacity)
        parity = _semantic.mod(_semantic.floordiv(iter, capacity), 2)
        for remainder in (stage, parity):
            remainder.handle.set_attr("tw.position", _semantic.builder.get_unit_attr())
        phase = _semantic.not_equal(parity, _semantic.to_tensor(0))
        return pipe_cursor(capacity, _semantic.cast(stage, tl.int32), phase)

    def _step(self, semantic: Any, name: str, at: pipe_cursor, **attributes: Any) -> Any:
        if self._static.reader is not None:
            attributes["reader"] = i32(self._static.reader)
        return mark(semantic, name, (self._parts[0], *at._parts), tl.int1, **attributes)

    def _slot(self, at: pipe_cursor) -> pipe_slot:
        handle, _, *buffers = self._parts
        views = [field._select(self._static.reader, *at._parts, handle) for field in buffers]
        return pipe_slot(self._static.fields, *views)


class _End(_PipeHandle):
    @property
    def pipe(self) -> "pipe_value":
        return pipe_value(self._static._replace(is_an_end=True), *self._parts)


class pipe_writer(_End):
    @builtin
    def acquire(self, iter: Any, _semantic: Any = None) -> pipe_slot:
        """Waits until the slot is free, and gives it."""
        at = self.cursor(iter, _semantic=_semantic)
        if not self._static.one_shot:
            self._step(_semantic, "acquire", at)
        return self._slot(at)

    @builtin
    def commit(self, iter: Any, _semantic: Any = None) -> None:
        """Hands the slot to the readers."""
        self._step(_semantic, "commit", self.cursor(iter, _semantic=_semantic))

    @builtin
    def close(self, iter: Any, _semantic: Any = None) -> None:
        """Acquires and commits a slot, for which the readers find `is_closed` true."""
        if self._static.one_shot:
            raise ValueError(f"pipe '{self._static.name}' is one_shot, and cannot be closed")
        at = self.cursor(iter, _semantic=_semantic)
        self._step(_semantic, "acquire", at)
        self._step(_semantic, "commit", at, closing=True)


class pipe_reader(_End):
    @builtin
    def wait(self, iter: Any, _semantic: Any = None) -> pipe_wait_result:
        """Waits until the slot is committed, and gives its `slot` and `is_closed`."""
        at = self.cursor(iter, _semantic=_semantic)
        return pipe_wait_result(None, self._slot(at), self._step(_semantic, "wait", at))

    @builtin
    def release(self, iter: Any, _semantic: Any = None) -> None:
        """Frees the slot, once every other reader has too."""
        at = self.cursor(iter, _semantic=_semantic)
        if not self._static.one_shot:
            self._step(_semantic, "release", at)


class pipe_value(_PipeHandle):
    @builtin
    def writer(self, _semantic: Any = None) -> pipe_writer:
        return pipe_writer(self._static._replace(reader=None), *self._parts)

    @builtin
    def reader(self, name: Any = None, fields: Any = None, _semantic: Any = None) -> pipe_reader:
        """The reader called `name`, which sees only `fields` if they are given."""
        declared, name, fields = self._static, plain(name), plain(fields)
        readers = declared.readers or (None,)
        if name not in readers:
            known = f"its readers are {list(readers)}" if declared.readers else "it names none"
            asked = "needs a reader's name" if name is None else f"has no reader '{name}'"
            raise ValueError(f"pipe '{declared.name}' {asked}: {known}")
        fields = declared.fields if fields is None else _names(fields, "fields")
        buffers = dict(zip(declared.fields, self._parts[2:], strict=True))
        for field in fields:
            if field not in buffers:
                raise ValueError(
                    f"pipe '{declared.name}' has no field '{field}', only {list(buffers)}"
                )
        seen = declared._replace(fields=fields, reader=readers.index(name))
        return pipe_reader(seen, *self._parts[:2], *(buffers[field] for field in fields))

    @builtin
    def wait_drained(self, _semantic: Any = None) -> None:
        """Waits until the writer and every reader have called this."""
        if not self._static.is_an_end:
            raise ValueError(
                "each end drains a pipe for itself, as in `writer.pipe.wait_drained()`"
            )
        signal = _PipeHandle(self._static._replace(capacity=1), self._parts[1])
        steps = ("acquire", "commit") if self._static.reader is None else ("wait", "release")
        # The first lap tells the writer that all have come, and the second tells the readers.
        for lap in range(2):
            for step in steps:
                signal._step(_semantic, step, signal.cursor(lap, _semantic=_semantic))


def _names(names: Any, what: str) -> tuple[str, ...]:
    is_valid = isinstance(names, tuple) and all(isinstance(name, str) and name for name in names)
    if not is_valid or not names or len(set(names)) < len(names):
        raise ValueError(f"`{what}` must be a tuple of different names, not {names!r}")
    return tuple(names)


@builtin
def pipe(
    *,
    capacity: Any,
    scope: Any = "cta",
    name: Any = None,
    readers: Any = None,
    one_shot: Any = False,
    _semantic: Any = None,
    _generator: Any = None,
    **fields: Any,
) -> pipe_value:
    """A ring of `capacity` slots. Each field is a buffer whose first dimension is `capacity`."""
    capacity, readers, one_shot = plain(capacity), plain(readers), bool(plain(one_shot))
    variable = getattr(_generator, "name_loc_as_prefix", None)
    name = str(plain(name) or variable or ", ".join(fields))
    if not isinstance(capacity, int) or capacity < 1:
        raise ValueError(f"`capacity` must be a positive constant, not {capacity}")
    if plain(scope) != "cta":
        raise ValueError(f"the only scope of a pipe is 'cta', not {plain(scope)!r}")
    if readers is not None:
        readers = _names(readers, "readers")
    for field, value in fields.items():
        if field == "type" or field.startswith("_"):
            raise ValueError(f"a field cannot be called '{field}'")
        if not isinstance(value, buffer) or len(value._parts) > 1:
            raise TypeError(f"field '{field}' must be a whole buffer from gpu.alloc")
        if value._static.shape[0] != capacity:
            raise ValueError(
                f"field '{field}' has the shape {list(value._static.shape)}, "
                f"but its first dimension must be the capacity, {capacity}"
            )
    ends = f"[{', '.join(map(quoted, readers or ['']))}]"
    buffers = [value._parts[0] for value in fields.values()]
    declare = functools.partial(mark, _semantic, "pipe", readers=ends)
    handle = declare(buffers, label=quoted(name), capacity=i32(capacity), one_shot=one_shot)
    signal = declare(label=quoted(f"{name}.wait_drained"), capacity=i32(1))
    declared = _Declaration(name, capacity, readers, one_shot, tuple(fields))
    return pipe_value(declared, handle, signal, *fields.values())
