"""Changes Triton's active driver for a while: in the whole process, or in one thread."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any

from tilewright import _virtual


class _Local(threading.local):
    """Not a context variable, which torch.compile could not trace through `driver.active`."""

    driver: Any = None


local = _Local()
# The types of driver that a tuner has seen, and whether each is for the default kind of device.
is_default: dict[type, bool] = {}
_lock = threading.Lock()
# For each open `in_process`, from the oldest: the driver that it found.
_found: dict[object, Any] = {}


def runs_on_cpu(target: Any) -> bool:
    return bool(target.backend == "cpu" or (target.backend == "cuda" and _virtual.settings()))


@contextlib.contextmanager
def in_thread(driver: Any) -> Iterator[None]:
    outer, local.driver = local.driver, driver
    try:
        yield
    finally:
        local.driver = outer


@contextlib.contextmanager
def in_process(driver: Any) -> Iterator[None]:
    """Threads may end their scopes in any order. The last to end restores the first driver."""
    from triton.runtime import driver as config

    scope = object()
    with _lock:
        _found[scope] = config._active  # `active` would start the GPU's driver
        config.set_active(driver)
    try:
        yield
    finally:
        with _lock:
            later = list(_found)[list(_found).index(scope) + 1 :]
            if later:
                _found[later[0]] = _found.pop(scope)
            else:
                config.set_active(_found.pop(scope))
