from collections.abc import Callable
from typing import Any, NoReturn

Launch = tuple[object, int, int, int, bytes]

def load(object_file: bytes, /) -> object:
    """Links a kernel into the process until the returned handle is dropped."""

def bind(codes: bytes, reject: Callable[[int, Any, Exception], NoReturn], /) -> Callable[..., None]:
    """A function to be called as Triton calls a launcher.

    `codes` has a letter of `struct` for each argument: `x` skips it, and `E` is bfloat16.
    `reject(index, argument, cause)` is called for one that does not suit its letter.
    """

def set_journal(journal: list[Launch] | None, /) -> list[Launch] | None:
    """Has this thread's launches append (handle, *grid, slots). Returns its last journal."""
