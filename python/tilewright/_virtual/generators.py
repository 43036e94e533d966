"""Random numbers on the device. As on a GPU, a generator's state is a seed and an offset.

The numbers are not a GPU's: each call seeds the CPU's generator from that state.
"""

import contextlib
import functools
import secrets
import struct
import threading
from collections.abc import Iterator
from typing import Any

import torch

from tilewright._virtual.places import CUDA, Place, place_named

_Native = torch._C.Generator
_STATE = struct.Struct("QQ")
_lock = threading.RLock()


class DeviceGenerator(_Native):  # type: ignore[misc, valid-type]
    device = CUDA
    _seed, _offset = 67280421310721, 0

    def manual_seed(self, seed: int) -> "DeviceGenerator":
        self._seed, self._offset = int(seed) % 2**64, 0
        return self

    def seed(self) -> int:
        return self.manual_seed(secrets.randbits(64))._seed

    def initial_seed(self) -> int:
        return self._seed

    def get_offset(self) -> int:
        return self._offset

    def set_offset(self, offset: int) -> "DeviceGenerator":
        self._offset = offset
        return self

    def get_state(self) -> torch.Tensor:
        state = list(_STATE.pack(self._seed, self._offset))
        return torch.tensor(state, dtype=torch.uint8, device="cpu")

    def set_state(self, state: torch.Tensor) -> "DeviceGenerator":
        self._seed, self._offset = _STATE.unpack(bytes(state.tolist()))
        return self

    def clone_state(self) -> "DeviceGenerator":
        return DeviceGenerator().set_state(self.get_state())


class _AnyGenerator(type(_Native)):  # type: ignore[misc]
    def __call__(cls, device: Any = "cpu") -> Any:
        return DeviceGenerator() if place_named(device) is Place.DEVICE else _Native(device)

    def __instancecheck__(cls, value: Any) -> bool:
        return isinstance(value, _Native)


class Generator(_Native, metaclass=_AnyGenerator):  # type: ignore[misc, valid-type]
    """Stands in for `torch.Generator`."""


default = DeviceGenerator()


@functools.cache
def _may_be_random(name: str, module: str | None) -> bool:
    if (module or "").startswith("torch.nn."):  # these are made of calls that we do not see
        return True
    packet = getattr(torch.ops.aten, name, None) if name and not name.startswith("__") else None
    overloads = packet.overloads() if hasattr(packet, "overloads") else ()  # type: ignore[union-attr]
    return any(torch.Tag.nondeterministic_seeded in getattr(packet, o).tags for o in overloads)


@contextlib.contextmanager
def _borrowing_the_cpus(generator: DeviceGenerator) -> Iterator[None]:
    with _lock:
        saved = torch.default_generator.get_state()
        torch.default_generator.manual_seed(hash((generator._seed, generator._offset, 0)) % 2**63)
        seeded = torch.default_generator.get_state()
        try:
            yield
        finally:
            with torch._C._DisableTorchDispatch():
                generator._offset += 4 * (not torch.default_generator.get_state().equal(seeded))
            torch.default_generator.set_state(saved)


def with_generator_named(args: Any, kwargs: dict[str, Any]) -> Any:
    """Gives `args`. A few functions, such as `torch.poisson`, take a generator as their last."""
    if not args or not isinstance(args[-1], _Native):
        return args
    kwargs["generator"] = args[-1]
    return args[:-1]


def drawing_for(
    name: str, function: Any, kwargs: dict[str, Any]
) -> contextlib.AbstractContextManager[None]:
    """Around a call whose result is on the device. Takes the generator out of `kwargs`."""
    given = kwargs.get("generator")
    if given is None and not _may_be_random(name, getattr(function, "__module__", None)):
        return contextlib.nullcontext()
    if given is not None and not isinstance(given, DeviceGenerator):
        raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
    if given is not None:
        kwargs["generator"] = torch.default_generator
    return _borrowing_the_cpus(given or default)
