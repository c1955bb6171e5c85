"""Other libraries' arrays as NumPy arrays over the same memory, and elements as the bits that kernels read."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _dlpack
from ._dlpack import BFLOAT16, STAND_INS
from ._errors import misuse
from .ir import FloatType, IntegerType, ShapedType, Type

Array: TypeAlias = NDArray[Any]

_REFUSALS = (BufferError, RuntimeError, TypeError, ValueError)
_STAND_IN_NAMES = {dtype: dtype.names[0] for dtype in STAND_INS.values() if dtype.names}
_STAND_IN_NAMED = {name: dtype for dtype, name in _STAND_IN_NAMES.items()}


def is_torch(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _shared(value: Any) -> Array:
    """DLPack comes first, since `__array__` is free to copy."""
    if isinstance(value, np.ndarray) or not hasattr(value, "__dlpack__"):
        return np.asarray(value)
    try:
        return _dlpack.view(value)
    except _REFUSALS:
        if not hasattr(value, "__array__"):
            raise
        return np.asarray(value)


def _takes_updates(value: Any, array: Array, what: str) -> bool:
    """Whether `value` may be written to, and shows what is written to `array`, which `as_numpy` has made of it."""
    if not array.flags.writeable or isinstance(value, np.ndarray) or not array.size:
        return array.flags.writeable
    if is_torch(value):
        return not value.is_neg()
    # What gives a copy gives another one the next time.
    if not np.may_share_memory(array, as_numpy(value, what)):
        return False
    # An immutable array, such as JAX's, may have an old capsule, which cannot say so. Its view for NumPy does.
    try:
        other = np.asarray(value)
    except _REFUSALS:
        return True
    return other.flags.writeable or not np.may_share_memory(array, other)


def as_numpy(value: Any, what: str) -> Array:
    """Shares the memory of `value` wherever it has any."""
    if is_torch(value):
        torch = sys.modules["torch"]
        if value.device.type != "cpu" or value.layout != torch.strided:
            raise misuse(f"{what} must be a dense tensor on the CPU, but is {value.layout} on {value.device}")
        if value.requires_grad and torch.is_grad_enabled():
            raise misuse(f"{what} requires a gradient, which a kernel lacks\nhelp: use .detach() or torch.no_grad()")
        value = value.detach().resolve_conj().resolve_neg()
        if (stand_in := _STAND_IN_NAMED.get(str(value.dtype).removeprefix("torch."))) is not None:
            bits = torch.int16 if stand_in == BFLOAT16 else torch.int8
            return value.view(bits).numpy().view(stand_in)  # type: ignore[no-any-return]
        return value.numpy()  # type: ignore[no-any-return]
    try:
        array = _shared(value)
    except _REFUSALS as cause:
        raise misuse(f"{what} is not an array on the CPU: {cause}") from None
    return array.view(_STAND_IN_NAMED[array.dtype.name]) if array.dtype.name in _STAND_IN_NAMED else array


def dtype_name(dtype: np.dtype[Any]) -> str:
    return _STAND_IN_NAMES.get(dtype, dtype.name)


def stood_for(dtype: np.dtype[Any]) -> Type | None:
    """The element type of an array that NumPy has no type of its own for."""
    stand_in = _STAND_IN_NAMED.get(dtype_name(dtype))
    return next((Type.parse(name) for name, known in STAND_INS.items() if known is stand_in), None)


def element_of(of: Type) -> Type:
    return of.element_type if isinstance(of, ShapedType) else of


def dtype_of(of: Type) -> np.dtype[Any]:
    element = element_of(of)
    if isinstance(element, FloatType):
        name = element._raw.parts()[0]
        return STAND_INS[name] if name in STAND_INS else np.dtype(f"f{element.width // 8}")
    if not isinstance(element, IntegerType):
        return np.dtype("i8")
    size = next(size for size in (1, 2, 4, 8) if 8 * size >= element.width)
    return np.dtype(bool if element.width == 1 else f"{'u' if element.is_unsigned else 'i'}{size}")


def _spare_bits(of: Type) -> int:
    """How many bits of its storage an integer such as `i4` leaves unused."""
    element = element_of(of)
    return 8 * dtype_of(of).itemsize - element.width if isinstance(element, IntegerType) and element.width > 1 else 0


def _from_python(value: Any, of: Type, what: str) -> Array:
    """Numbers and lists have no element type of their own, so they take that of the parameter."""
    array, wanted = as_numpy(value, what), dtype_of(of)
    if array.dtype.kind not in {"b": "b", "i": "biu", "u": "biu"}.get(wanted.kind, "biuf") and array.size:
        return array
    if wanted in _STAND_IN_NAMES:
        bits = element_of(of)._raw.nearest_bits(array.astype("f8").ravel().tolist())
        return np.array(bits, f"u{wanted.itemsize}").view(wanted).reshape(array.shape)
    width = 8 * wanted.itemsize
    if (
        wanted.kind in "iu"
        and array.size
        and not -(1 << width - 1) <= int(array.min()) <= int(array.max()) < 1 << width
    ):
        raise misuse(f"{what} does not fit `{of}`")
    return array.astype(wanted)


def typed(value: Any, of: Type, what: str, *, is_written: bool = False) -> Array:
    """`value` as an array with the elements of the type `of`. An integer's sign is the program's business."""
    is_literal = type(value) in (bool, int, float, list, tuple)
    array, wanted = _from_python(value, of, what) if is_literal else as_numpy(value, what), dtype_of(of)
    both_integers = {array.dtype.kind, wanted.kind} <= {"i", "u"} and array.itemsize == wanted.itemsize
    if not both_integers and array.dtype.newbyteorder("=") != wanted:
        raise misuse(
            f"{what} must be `{of}`, but the array holds {dtype_name(array.dtype)}\n"
            f"help: convert it to {dtype_name(wanted)}"
        )
    if is_written and (is_literal or not _takes_updates(value, array, what)):
        raise misuse(f"{what} is written to, so it must be a writable array that shares its memory")
    return array


def is_dense(array: Array, of: Type) -> bool:
    """Whether a kernel can use the memory of `array` as it is."""
    is_aligned = array.ctypes.data % array.itemsize == 0
    return array.flags.c_contiguous and is_aligned and array.dtype.isnative and not _spare_bits(of)


def dense_copy(array: Array, of: Type, what: str) -> Array:
    copy = array.astype(array.dtype.newbyteorder("="), order="C")
    if spare := _spare_bits(of):
        width = 8 * copy.itemsize - spare
        if copy.size and not -(1 << width - 1) <= int(copy.min()) <= int(copy.max()) < 1 << width:
            raise misuse(f"{what} has a value that does not fit `{of}`")
        copy &= (1 << width) - 1
    return copy


def decoded(stored: Array, of: Type) -> Array:
    """What a kernel has written, as elements of the type `of`."""
    array, spare = stored.view(dtype_of(of)), _spare_bits(of)
    return np.asarray(array << spare >> spare) if spare else array


def exported(array: Array, to_torch: bool) -> Any:
    name = _STAND_IN_NAMES.get(array.dtype)
    if to_torch:
        torch = sys.modules["torch"]
        if name is None:
            return torch.from_numpy(array)
        if not hasattr(torch, name):
            raise misuse(f"torch has no {name} for the result\nhelp: pass NumPy arrays, with ml_dtypes")
        return torch.from_numpy(array.view(f"i{array.itemsize}")).view(getattr(torch, name))
    if name is None:
        return array
    try:
        import ml_dtypes

        return array.view(getattr(ml_dtypes, name))
    except (ImportError, AttributeError):
        raise misuse(f"NumPy has no {name} for the result\nhelp: install ml_dtypes, or pass torch tensors") from None
