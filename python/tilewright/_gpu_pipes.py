"""The `ttgir` stage of a kernel that uses `tilewright.tle`. Stock Triton cannot compile one."""

import sys
from collections.abc import Callable
from typing import Any

from triton.runtime.errors import OutOfResources

from tilewright import _compat, _native
from tilewright.errors import CompileError

_SEPARATOR = "\n// -----\n"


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
    return "tilewright.tle" in sys.modules and 'symbol = "tw.' in module.str_nodebug()


def make_ttgir(
    module: Any,
    metadata: dict[str, Any],
    stock_stage: Callable[..., Callable[[Any, dict[str, Any]], Any]],
    options: dict[str, int | str],
) -> Any:
    """`stock_stage` gives Triton's own stage, with the launch options that it is told to change."""
    try:
        parts = _native.translate("nvidia-split-pipes", _compat.generic_text(module), **options)
    except CompileError as error:
        if "required" in (fields := error._fields):
            raise _BuffersTooLarge(str(error), fields["required"], fields["limit"]) from None
        raise

    laid_out: list[str] = []
    for text in parts.output.decode().split(_SEPARATOR):
        part = _compat.parse_module(text.encode(), module.context)
        warps = part.get_int_attr("tw.warps") or metadata["num_warps"]
        # The kernel's pipes are its pipeline: with no stages, Triton adds none of its own.
        part = stock_stage(num_warps=warps, num_stages=0)(part, {} if laid_out else metadata)
        laid_out.append(_compat.generic_text(part))
    joined = _native.translate("nvidia-join-pipes", _SEPARATOR.join(laid_out))
    metadata["tilewright_changed"] = True
    return _compat.parse_module(joined.output, module.context)
