"""The `ttgir` stage of a kernel with pipes, which stock Triton cannot compile."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import Any

from triton import knobs
from triton.runtime.errors import OutOfResources

from tilewright import _compat, _native
from tilewright.errors import CompileError

_SEPARATOR = "\n// -----\n"
# A few values that are spilled before a loop cost little.
_MOST_STACK_BYTES = 160
# Gives Triton's own stage, with the launch options that it is told to change.
StockStage = Callable[..., Callable[[Any, dict[str, Any]], Any]]


class _BuffersTooLarge(CompileError, OutOfResources):
    """Of the kind that makes the autotuner try its next configuration."""

    def __init__(self, message: str, required: int, limit: int) -> None:
        OutOfResources.__init__(self, required, limit, "shared memory")
        self.message = message

    def __str__(self) -> str:
        return self.message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.required, self.limit)


def uses_pipes(module: Any) -> bool:
    """Whether the kernel's author wrote them."""
    return "tilewright.tle" in sys.modules and 'symbol = "tw.' in module.str_nodebug()


def lay_out(
    module: Any,
    metadata: dict[str, Any],
    stock_stage: StockStage,
    options: dict[str, int | str],
    warps: int,
) -> list[Any]:
    """The TTGIR of the kernel, which has `warps`, and then that of each worker."""
    try:
        parts = _native.translate("nvidia-split-pipes", _compat.generic_text(module), **options)
    except CompileError as error:
        if "required" in (fields := error._fields):
            raise _BuffersTooLarge(str(error), fields["required"], fields["limit"]) from None
        raise

    laid_out: list[Any] = []
    for text in parts.output.decode().split(_SEPARATOR):
        part = _compat.parse_module(text.encode(), module.context)
        # The kernel's pipes are its pipeline: with no stages, Triton adds none of its own.
        stage = stock_stage(num_warps=part.get_int_attr("tw.warps") or warps, num_stages=0)
        laid_out.append(stage(part, {} if laid_out else metadata))
    return laid_out


def join(parts: list[Any]) -> Any:
    text = _SEPARATOR.join(map(_compat.generic_text, parts))
    joined = _native.translate("nvidia-join-pipes", text, triton=_compat.triton_version()[1])
    return _compat.parse_module(joined.output, parts[0].context)


def spills(cubin: bytes) -> bool:
    """Each partition has a share of the registers, and only ptxas knows if that is enough."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        usage = subprocess.check_output([knobs.nvidia.cuobjdump.path, "-res-usage", file.name])
    return any(int(size) > _MOST_STACK_BYTES for size in re.findall(rb"STACK:(\d+)", usage))


def make_ttgir(
    module: Any, metadata: dict[str, Any], stock_stage: StockStage, options: dict[str, int | str]
) -> Any:
    joined = join(lay_out(module, metadata, stock_stage, options, metadata["num_warps"]))
    metadata["tilewright_changed"] = True
    return joined
