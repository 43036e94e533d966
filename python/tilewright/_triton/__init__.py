"""Every patch of Triton and Inductor. docs/compatibility.md lists them."""

from tilewright._triton import (  # noqa: F401
    compiler,
    devices,
    dispatch,
    inductor,
    launches,
    patching,
    tuning,
    virtual,
)

patching.install()
