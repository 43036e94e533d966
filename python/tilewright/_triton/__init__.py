"""Every patch of Triton and Inductor. docs/compatibility.md lists them."""

from tilewright._triton import compiler, devices, inductor, launches, patching  # noqa: F401

patching.install()
