"""Streams and events. All work has ended by the time that it is queued."""

import contextlib
import itertools
import threading
import time
from typing import Any

from tilewright._virtual.places import CUDA


class Event:
    device = CUDA

    def __init__(self, *_: Any, **__: Any) -> None:
        self._seconds: float | None = None

    def record(self, stream: Any = None) -> None:
        self._seconds = time.perf_counter()

    def elapsed_time(self, end: "Event") -> float:
        if self._seconds is None or end._seconds is None:
            raise ValueError("Both events must be recorded before calculating elapsed time.")
        return (end._seconds - self._seconds) * 1e3

    def query(self) -> bool:
        return True

    def wait(self, stream: Any = None) -> None:
        """There is nothing to wait for."""

    synchronize = wait


class Stream:
    device, device_index, priority = CUDA, 0, 0
    _handles = itertools.count()

    def __init__(self, *_: Any, **__: Any) -> None:
        self.cuda_stream = self.stream_id = self.native_handle = next(self._handles)

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, -3

    def record_event(self, event: Event | None = None) -> Event:
        (event := event or Event()).record()
        return event

    def query(self) -> bool:
        return True

    def synchronize(self, other: Any = None) -> None:
        """There is nothing to wait for."""

    wait_event = wait_stream = synchronize

    def __enter__(self) -> "Stream":
        _current.outer = [*_current.outer, _current.stream]
        set_stream(self)
        return self

    def __exit__(self, *_: Any) -> None:
        *_current.outer, _current.stream = _current.outer


DEFAULT = Stream()


class _Current(threading.local):
    stream = DEFAULT
    outer: list[Stream] = []


_current = _Current()


def current_stream(device: Any = None) -> Stream:
    return _current.stream


def set_stream(stream: Stream) -> None:
    _current.stream = stream


def using(stream: Stream | None) -> contextlib.AbstractContextManager[Any]:
    return stream or contextlib.nullcontext()
