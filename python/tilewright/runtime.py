"""NumPy arrays as the descriptors that `ExecutionEngine` takes for memrefs, and back."""

import ctypes
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray


class C64(ctypes.Structure):
    _fields_ = (
        ("real", ctypes.c_float),
        ("imag", ctypes.c_float),
    )


class C128(ctypes.Structure):
    _fields_ = (
        ("real", ctypes.c_double),
        ("imag", ctypes.c_double),
    )


class F16(ctypes.Structure):
    _fields_ = (("f16", ctypes.c_int16),)


class BF16(ctypes.Structure):
    _fields_ = (("bf16", ctypes.c_int16),)


class F8E5M2(ctypes.Structure):
    _fields_ = (("f8E5M2", ctypes.c_int8),)


class UnrankedMemRefDescriptor(ctypes.Structure):
    _fields_ = (
        ("rank", ctypes.c_longlong),
        ("descriptor", ctypes.c_void_p),
    )


# The elements that ctypes has no type for, by NumPy's name or that of `ml_dtypes`.
_STRUCTS = {"complex64": C64, "complex128": C128, "float16": F16, "bfloat16": BF16, "float8_e5m2": F8E5M2}


def as_ctype(dtp: Any) -> Any:
    return _STRUCTS.get(np.dtype(dtp).name) or np.ctypeslib.as_ctypes_type(dtp)


def to_numpy(array: NDArray[Any]) -> NDArray[Any]:
    """The same memory, with numbers for elements where they are one of the structs above."""
    name = next((name for name, struct in _STRUCTS.items() if array.dtype == np.dtype(struct)), None)
    if name is None:
        return array
    if hasattr(np, name):
        return array.view(name)
    import ml_dtypes

    return array.view(getattr(ml_dtypes, name))


@functools.cache
def _descriptor_class(rank: int | None, element: Any) -> Any:
    fields = [("allocated", ctypes.c_longlong), ("aligned", ctypes.POINTER(element)), ("offset", ctypes.c_longlong)]
    if rank is not None:
        fields += [("shape", ctypes.c_longlong * rank), ("strides", ctypes.c_longlong * rank)]
    return type("MemRefDescriptor", (ctypes.Structure,), {"_fields_": fields})


def make_nd_memref_descriptor(rank: int, dtype: Any) -> Any:
    """The struct for a memref of this rank, whose elements have the ctypes type `dtype`."""
    return _descriptor_class(rank, dtype)


def make_zero_d_memref_descriptor(dtype: Any) -> Any:
    return _descriptor_class(None, dtype)


def get_ranked_memref_descriptor(nparray: NDArray[Any]) -> Any:
    """A descriptor of the array's own memory, which it keeps alive."""
    if any(stride % nparray.itemsize for stride in nparray.strides):
        raise ValueError(f"the strides {nparray.strides} are not whole elements")
    element = as_ctype(nparray.dtype)
    descriptor = _descriptor_class(nparray.ndim or None, element)()
    descriptor.allocated = nparray.ctypes.data
    descriptor.aligned = nparray.ctypes.data_as(ctypes.POINTER(element))
    descriptor._array = nparray
    if nparray.ndim:
        descriptor.shape = nparray.shape
        descriptor.strides = tuple(stride // nparray.itemsize for stride in nparray.strides)
    return descriptor


def get_unranked_memref_descriptor(nparray: NDArray[Any]) -> UnrankedMemRefDescriptor:
    ranked = get_ranked_memref_descriptor(nparray)
    unranked = UnrankedMemRefDescriptor(nparray.ndim, ctypes.addressof(ranked))
    unranked._ranked = ranked
    return unranked


def move_aligned_ptr_by_offset(aligned_ptr: Any, offset: int) -> Any:
    start = ctypes.cast(aligned_ptr, ctypes.c_void_p).value or 0
    return ctypes.cast(start + offset * ctypes.sizeof(aligned_ptr._type_), type(aligned_ptr))


def array_at(address: int, dtype: Any, shape: Any, strides: Any) -> NDArray[Any]:
    """A view of memory that NumPy does not own. The strides count elements."""
    dtype = np.dtype(dtype)
    if 0 in shape:
        return np.empty(tuple(shape), dtype)
    first = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, tuple(shape), [stride * dtype.itemsize for stride in strides])


def ranked_memref_to_numpy(ranked_memref: Any) -> NDArray[Any]:
    """A view of the memref whose descriptor is pointed to."""
    descriptor = ranked_memref[0]
    start = ctypes.cast(move_aligned_ptr_by_offset(descriptor.aligned, descriptor.offset), ctypes.c_void_p)
    shape, strides = getattr(descriptor, "shape", ()), getattr(descriptor, "strides", ())
    return to_numpy(array_at(start.value or 0, descriptor.aligned._type_, shape, strides))


def unranked_memref_to_numpy(unranked_memref: Any, np_dtype: Any) -> NDArray[Any]:
    unranked = unranked_memref[0]
    struct = make_nd_memref_descriptor(unranked.rank, as_ctype(np_dtype))
    return ranked_memref_to_numpy(ctypes.cast(unranked.descriptor, ctypes.POINTER(struct)))
