"""Every patch of Triton and Inductor. docs/compatibility.md lists them."""

from tilewright._triton import (  # noqa: F401
    compiler,
    devices,
    dispatch,
    inductor,
    launches,
    max_autotune,
    patching,
    tuning,
    virtual,
)

patching.install()
