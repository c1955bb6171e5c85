"""Reads DLPack's capsules, as `dlpack.h` lays them out.

`numpy.from_dlpack` will not do. It has no bfloat16 and no 8-bit floats, and its array is read-only on NumPy 1, or if
the exporter is older than DLPack 1.0.
"""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

# MLIR's names for the 8-bit floats, by DLPack's type code.
_BYTE_FLOATS = dict(
    enumerate(["f8E3M4", "f8E4M3", "f8E4M3B11FNUZ", "f8E4M3FN", "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU"], 7)
)
# By MLIR's name, what stands within this package for a type that NumPy lacks: its bits, in a record whose one field has
# the name that torch and ml_dtypes give the type.
BFLOAT16 = np.dtype([("bfloat16", "i2")])
STAND_INS: dict[str, np.dtype[Any]] = {
    "bf16": BFLOAT16,
    **{name: np.dtype([(f"float8_{name[2:].lower()}", "i1")]) for name in _BYTE_FLOATS.values()},
}

_MAJOR_VERSION = 1
_READ_ONLY = 1
# The CPU, and the memory that CUDA and ROCm pin or manage for it.
_HOST_DEVICES = (1, 3, 11, 13)
# By type code and bits.
_DTYPES: dict[tuple[int, int], np.dtype[Any]] = {
    **{(0, 8 * size): np.dtype(f"i{size}") for size in (1, 2, 4, 8)},
    **{(1, 8 * size): np.dtype(f"u{size}") for size in (1, 2, 4, 8)},
    **{(2, 8 * size): np.dtype(f"f{size}") for size in (2, 4, 8)},
    (4, 16): BFLOAT16,
    (6, 8): np.dtype(bool),
    **{(code, 8): STAND_INS[name] for code, name in _BYTE_FLOATS.items()},
}


class _Tensor(ctypes.Structure):
    """`DLTensor`, with which an old capsule starts."""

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


class _Versioned(ctypes.Structure):
    """`DLManagedTensorVersioned`."""

    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager_ctx", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Memory:
    """The base of our array. The capsule is never marked as used, so it frees the tensor when the array goes."""

    def __init__(self, capsule: object, interface: dict[str, Any]) -> None:
        self.capsule, self.__array_interface__ = capsule, interface


def _array(capsule: object, tensor: _Tensor, is_read_only: bool) -> NDArray[Any]:
    if tensor.device_type not in _HOST_DEVICES:
        raise BufferError(f"it is on a device of DLPack's type {tensor.device_type}")
    dtype = _DTYPES.get((tensor.code, tensor.bits))
    if dtype is None or tensor.lanes != 1:
        raise BufferError(f"its elements have DLPack's type code {tensor.code}, with {tensor.lanes}x{tensor.bits} bits")
    shape = tuple(tensor.shape[dim] for dim in range(tensor.ndim))
    if 0 in shape:
        return np.empty(shape, dtype)
    strides = tuple(tensor.strides[dim] * dtype.itemsize for dim in range(tensor.ndim)) if tensor.strides else None
    data = (tensor.data + tensor.byte_offset, is_read_only)
    interface = {"version": 3, "shape": shape, "strides": strides, "typestr": f"u{dtype.itemsize}", "data": data}
    return np.asarray(_Memory(capsule, interface)).view(dtype)


def view(exporter: Any) -> NDArray[Any]:
    """An array over the memory of `exporter`. It is writable unless the capsule says otherwise, which old ones cannot."""
    try:
        capsule = exporter.__dlpack__(max_version=(_MAJOR_VERSION, 0))
    except TypeError:
        capsule = exporter.__dlpack__()
    if _is_named(capsule, b"dltensor"):
        return _array(capsule, _Tensor.from_address(_pointer(capsule, b"dltensor")), is_read_only=False)
    managed = _Versioned.from_address(_pointer(capsule, b"dltensor_versioned"))
    if managed.major != _MAJOR_VERSION:
        raise BufferError(f"it has version {managed.major} of DLPack")
    return _array(capsule, managed.tensor, is_read_only=bool(managed.flags & _READ_ONLY))
