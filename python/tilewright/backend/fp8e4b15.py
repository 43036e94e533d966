"""Converts `fp8e4b15` on the CPU as Triton does on NVIDIA GPUs.

The IR has no such type. Its seven bits of magnitude are bits 7 to 13 of the equal `fp16`.
"""

from typing import Any

import triton.language as tl


def convert(value: Any, to: Any, rounding: Any = None, _semantic: Any = None) -> Any:
    ops = _semantic

    def constant(number: int) -> Any:
        return ops.scalar_constant(number, tl.uint16)

    if value.dtype.is_fp8e4b15():
        code = ops.cast(ops.bitcast(value, tl.uint8), tl.uint16)
        magnitude = ops.shl(ops.and_(code, constant(0x7F)), constant(7))
        sign = ops.shl(ops.and_(code, constant(0x80)), constant(8))
        return ops.cast(ops.bitcast(ops.or_(magnitude, sign), tl.float16), to.scalar)

    if not value.dtype.is_floating():
        value = ops.cast(value, tl.float32)
    half = ops.cast(value, tl.float16, "rtz" if value.dtype.primitive_bitwidth > 16 else None)
    bits = ops.bitcast(half, tl.uint16)
    # Saturate at 1.75, and round ties away from zero.
    magnitude = ops.minimum(
        ops.and_(bits, constant(0x7FFF)), constant(0x3F00), tl.PropagateNan.NONE
    )
    magnitude = ops.lshr(ops.add(magnitude, constant(0x40), False), constant(7))
    sign = ops.and_(ops.lshr(bits, constant(8)), constant(0x80))
    return ops.bitcast(ops.cast(ops.or_(magnitude, sign), tl.uint8), tl.float8e4b15)
