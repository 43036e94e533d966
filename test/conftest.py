import pytest
import triton

import tilewright
from tilewright.backend.compiler import LEVELS, host_target


@pytest.fixture
def on_cpu():
    """For tests of the CPU back end, which must also pass on a machine with a GPU."""
    with tilewright.cpu():
        yield


@pytest.fixture
def launches():
    """The names of the kernels that the test has launched so far."""
    seen = []

    def hook(metadata):
        seen.append(metadata.get()["name"])

    triton.knobs.runtime.launch_enter_hook.add(hook)
    yield seen
    triton.knobs.runtime.launch_enter_hook.remove(hook)


@pytest.fixture(params=LEVELS)
def level(request, monkeypatch, on_cpu):
    """Runs a test on each level of the instruction set that this processor has."""
    if LEVELS.index(request.param) > LEVELS.index(host_target()[0]):
        pytest.skip(f"this processor lacks {request.param}")

    def forget_kernels():
        host_target.cache_clear()
        for kernel in vars(request.module).values():
            if isinstance(kernel, triton.JITFunction):
                kernel.device_caches.clear()

    monkeypatch.setenv("TILEWRIGHT_CPU", request.param)
    forget_kernels()
    yield
    forget_kernels()
