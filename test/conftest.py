import pytest
import triton

import tilewright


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
