"""Passes NumPy and DLPack arrays to kernels."""

import ctypes
import math
from types import SimpleNamespace
from typing import Any

import triton

Sizes = tuple[int, ...]

_ELEMENTS = {
    **{name: name for name in ("float16", "bfloat16", "float32", "float64")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **{"bool": "int1", "float8_e4m3fn": "float8e4nv", "float8_e5m2": "float8e5"},
    **{"float8_e4m3fnuz": "float8e4b8", "float8_e5m2fnuz": "float8e5b16"},
}

_DLPACK_KINDS = {
    **{0: "int{}", 1: "uint{}", 2: "float{}", 4: "bfloat{}", 5: "complex{}", 6: "bool"},
    **{10: "float8_e4m3fn", 11: "float8_e4m3fnuz", 12: "float8_e5m2", 13: "float8_e5m2fnuz"},
}
_DLPACK_HOST_DEVICES = (1, 3, 11)  # the CPU, and its memory as pinned by CUDA and by ROCm


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Array:
    """A view of an array, with the part of `torch.Tensor`'s interface that Triton uses."""

    is_cpu = True

    def __init__(
        self, owner: object, address: int, element: str, shape: Sizes, strides: Sizes | None
    ) -> None:
        if element not in _ELEMENTS:
            raise TypeError(f"Triton has no type for elements of {element}")
        self.dtype = getattr(triton.language, _ELEMENTS[element])
        self.shape = shape
        self._owner = owner
        self._address = address
        self._strides = strides or tuple(math.prod(shape[i + 1 :]) for i in range(len(shape)))

    def data_ptr(self) -> int:
        return self._address

    def stride(self, axis: int | None = None) -> Any:
        """In elements, as kernels count."""
        return self._strides if axis is None else self._strides[axis]

    def element_size(self) -> int:
        return max(1, int(self.dtype.primitive_bitwidth) // 8)

    # The autotuner's `reset_to_zero` and `restore_value` call the next three, which need NumPy.

    def zero_(self) -> None:
        self._bits().fill(0)

    def clone(self) -> "Array":
        copy = wrap(self._bits().copy())
        copy.dtype = self.dtype
        return copy

    def copy_(self, source: "Array") -> None:
        self._bits()[...] = source._bits()

    def _bits(self) -> Any:
        import numpy

        size = self.element_size()
        layout = {
            "version": 3,
            "data": (self._address, False),
            "typestr": f"=u{size}",
            "shape": self.shape,
            "strides": tuple(stride * size for stride in self._strides),
        }
        return numpy.asarray(SimpleNamespace(__array_interface__=layout))


def _from_numpy(array: Any) -> Array:
    if not (array.dtype.isnative and array.flags.aligned):
        raise ValueError("a kernel needs elements that are aligned and in native byte order")
    strides = tuple(stride // max(array.itemsize, 1) for stride in array.strides)
    return Array(array, array.ctypes.data, array.dtype.name, array.shape, strides)


def _from_dlpack(array: Any) -> Array:
    if array.__dlpack_device__()[0] not in _DLPACK_HOST_DEVICES:
        raise ValueError(f"this {type(array).__name__} is not in the CPU's memory")
    # The capsule is never consumed, so it keeps the memory alive and its destructor releases it.
    capsule = array.__dlpack__()
    prototype = ctypes.PYFUNCTYPE(ctypes.POINTER(_DLTensor), ctypes.py_object, ctypes.c_char_p)
    tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor").contents
    kind = _DLPACK_KINDS.get(tensor.code) if tensor.lanes == 1 else None
    return Array(
        SimpleNamespace(capsule=capsule, base=array),
        (tensor.data or 0) + tensor.byte_offset,
        kind.format(tensor.bits) if kind else f"DLPack's type {tensor.code} (x{tensor.lanes})",
        tuple(tensor.shape[: tensor.ndim]),
        tuple(tensor.strides[: tensor.ndim]) if tensor.strides else None,
    )


def wrap(array: Any) -> Array:
    """Lets a kernel read and write a NumPy or DLPack array in place."""
    if isinstance(array, Array):
        return array
    if hasattr(array, "__array_interface__") and hasattr(array, "ctypes"):
        return _from_numpy(array)
    if hasattr(array, "__dlpack__"):
        return _from_dlpack(array)
    raise TypeError(f"expected a NumPy or DLPack array, but got {type(array).__name__}")


def _span(address: int, size: int, shape: Any, byte_strides: Any) -> tuple[int, int]:
    if 0 in shape:
        return address, address
    reaches = [(extent - 1) * stride for extent, stride in zip(shape, byte_strides, strict=True)]
    below, above = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
    return address + below, address + above + size


def storage_of(tensor: Any) -> tuple[int, int] | None:
    """The addresses from and before which the memory lies that `tensor` is a view of, if known."""
    found = None
    if isinstance(tensor, Array):
        size = tensor.element_size()
        found = _span(tensor.data_ptr(), size, tensor.shape, [s * size for s in tensor.stride()])
        tensor = tensor._owner
    # NumPy's views and Triton's `reinterpret` both call what they wrap their `base`.
    while tensor is not None:
        if hasattr(tensor, "untyped_storage"):
            storage = tensor.untyped_storage()
            return storage.data_ptr(), storage.data_ptr() + storage.nbytes()
        if hasattr(tensor, "ctypes"):
            found = _span(tensor.ctypes.data, tensor.itemsize, tensor.shape, tensor.strides)
        tensor = getattr(tensor, "base", None)
    return found


def is_read_only(tensor: Any) -> bool:
    flags = getattr(tensor._owner, "flags", None) if isinstance(tensor, Array) else None
    return flags is not None and not flags.writeable


def view_of(tensor: Any) -> tuple[int, list[tuple[int, int]]] | None:
    """The lowest address of its elements, and its axes as extents and strides in bytes.

    They go from the widest stride down to one of single bytes. Axes that overlap become one that
    covers them both.
    """
    if not all(hasattr(tensor, name) for name in ("shape", "stride", "element_size")):
        return None
    size = tensor.element_size()
    strides = [stride * size for stride in tensor.stride()]
    axes = [(size, 1)]
    for stride, extent in sorted(zip(map(abs, strides), tensor.shape, strict=True)):
        covered = sum((count - 1) * step for count, step in axes) + 1
        if extent > 1 and stride > covered:
            axes.insert(0, (extent, stride))
        elif extent > 1 and len(axes) > 1 and stride == math.prod(axes[0]):
            axes[0] = axes[0][0] * extent, axes[0][1]
        elif extent > 1:
            axes = [(covered + (extent - 1) * stride, 1)]
    return _span(tensor.data_ptr(), size, tensor.shape, strides)[0], axes
