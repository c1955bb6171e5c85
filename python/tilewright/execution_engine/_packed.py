"""Arguments and results behind the pointers of a call, as MLIR's C interface lays them out."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import ir
from .._arrays import Array, dtype_of
from .._errors import misuse
from ..runtime import array_at

_WORD = 8
_MEMREFS = ir.MemRefType | ir.RankedTensorType
_UNRANKED = ir.UnrankedMemRefType | ir.UnrankedTensorType

_malloc = ctypes.CDLL(None).malloc
_malloc.argtypes, _malloc.restype = [ctypes.c_size_t], ctypes.c_void_p


def address_of(pointer: Any) -> int:
    try:
        address = ctypes.cast(pointer, ctypes.c_void_p).value
    except ctypes.ArgumentError:
        address = None
    if not address or isinstance(pointer, int):
        raise misuse(f"expected a ctypes pointer, array or function, not {pointer!r}")
    return address


def _words(address: int, count: int) -> Any:
    return (ctypes.c_int64 * count).from_address(address)


def _returns_struct(signature: ir.FunctionType) -> bool:
    return len(signature.results) > 1 or any(isinstance(of, _MEMREFS | _UNRANKED) for of in signature.results)


def pointer_count(signature: ir.FunctionType) -> int:
    return len(signature.inputs) + bool(signature.results)


def _by_value(address: int, of: ir.Type) -> Array:
    """A scalar or a vector."""
    shape = of.shape if isinstance(of, ir.VectorType) else []
    return array_at(address, dtype_of(of), [int(np.prod(shape))], [1]).reshape(shape)


def _argument(pointer: int, of: ir.Type) -> Array:
    if not isinstance(of, _MEMREFS | _UNRANKED):
        return _by_value(pointer, of).copy()
    descriptor = _words(pointer, 1)[0]
    rank, descriptor = _words(descriptor, 2) if isinstance(of, _UNRANKED) else (of.rank, descriptor)
    _, aligned, offset, *fields = _words(descriptor, 3 + 2 * rank)
    return array_at(aligned + offset * dtype_of(of).itemsize, dtype_of(of), fields[:rank], fields[rank:])


def read_arguments(signature: ir.FunctionType, pointers: Sequence[int]) -> list[Array]:
    """Each memref is a view of the caller's memory."""
    return list(map(_argument, pointers[_returns_struct(signature) :], signature.inputs))


def _allocate(size: int) -> int:
    """As in MLIR, a result's memory comes from `malloc` and belongs to the caller."""
    if not (address := _malloc(max(size, 1))):
        raise MemoryError(f"cannot allocate {size} bytes")
    return int(address)


def _descriptor(result: Array) -> list[int]:
    address, strides = _allocate(result.nbytes), [int(np.prod(result.shape[at + 1 :])) for at in range(result.ndim)]
    array_at(address, result.dtype, result.shape, strides)[...] = result
    return [address, address, 0, *result.shape, *strides]


def _stored(result: Any, of: ir.Type) -> tuple[bytes, int]:
    """The bytes of a result, and what their address is a multiple of."""
    result = np.asarray(result)
    if not isinstance(of, _MEMREFS | _UNRANKED):
        return result.tobytes(), 1 << (result.nbytes - 1).bit_length()
    words = _descriptor(result)
    if isinstance(of, _UNRANKED):
        ranked = _allocate(_WORD * len(words))
        _words(ranked, len(words))[:] = words
        words = [result.ndim, ranked]
    return np.array(words, "i8").tobytes(), _WORD


def write_results(signature: ir.FunctionType, pointers: Sequence[int], results: Sequence[Any]) -> None:
    if not signature.results:
        return
    start, offset = _words(pointers[0], 1)[0] if _returns_struct(signature) else pointers[-1], 0
    for data, alignment in map(_stored, results, signature.results):
        offset += -offset % alignment
        ctypes.memmove(start + offset, data, len(data))
        offset += len(data)
