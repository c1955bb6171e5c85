"""Attributes."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .. import _core
from .._errors import misuse
from ._affine import AffineMap, IntegerSet
from ._context import ClassProperty, Context, current_context, quoted
from ._interned import Interned
from ._locations import Location
from ._types import (
    DYNAMIC,
    F32Type,
    F64Type,
    FloatType,
    Foreign,
    IntegerType,
    NoneType,
    RankedTensorType,
    Type,
    foreign_text,
    listed,
    unchecked,
)

_BUILTIN_NAMES = {
    "bool": "integer",
    "foreign": "opaque",
    "map": "affine_map",
    "resource": "dense_resource_elements",
    "set": "integer_set",
    "strided": "strided_layout",
    "symbol": "symbol_ref",
    "symbols": "symbol_ref",
}


class Attribute(Interned):
    _NATIVE = _core.Attribute
    _CLASSES: ClassVar[dict[str, Any]] = {}
    _raw: _core.Attribute

    attr_name = ClassProperty(lambda cls: f"builtin.{_BUILTIN_NAMES.get(cls._KIND, cls._KIND)}")

    def __init__(self, cast_from_attr: "Attribute") -> None:
        self._cast_from(cast_from_attr)

    @property
    def type(self) -> Type:
        raw = self._raw.type()
        return Type._of(raw) if raw else NoneType.get()

    def get_named(self, name: str) -> "NamedAttribute":
        return NamedAttribute(name, self)


Attribute._CLASSES["opaque"] = Attribute


class NamedAttribute(NamedTuple):
    name: str
    attr: Attribute

    def __repr__(self) -> str:
        return f"NamedAttribute({self.name}={self.attr})"


def native(attribute: Attribute) -> _core.Attribute:
    if not isinstance(attribute, Attribute):
        raise misuse(f"expected an Attribute, not {attribute!r}")
    return attribute._raw


class UnitAttr(Attribute, kind="unit"):
    @classmethod
    def get(cls, context: Context | None = None) -> Self:
        return cls.parse("unit")


class IntegerAttr(Attribute, kind="integer"):
    @staticmethod
    def get(type: Type, value: int) -> "IntegerAttr":
        return IntegerAttr.parse(f"{operator.index(value):d} : {type}")

    @property
    def value(self) -> int:
        return self._fields[0]  # type: ignore[no-any-return]

    def __int__(self) -> int:
        return int(self.value)

    __index__ = __int__


class BoolAttr(IntegerAttr, kind="bool"):
    @staticmethod
    def get(value: bool, context: Context | None = None) -> "BoolAttr":  # type: ignore[override]
        return BoolAttr.parse("true" if value else "false")

    static_typeid = typeid = IntegerAttr.static_typeid  # type: ignore[assignment]

    def __bool__(self) -> bool:
        return bool(self.value)


class FloatAttr(Attribute, kind="float"):
    @classmethod
    def get(cls, type: Type, value: float, loc: Location | None = None) -> Self:
        return cls._of(_core.Attribute.float(value, Type(type)._raw))

    get_unchecked = unchecked(get)

    @classmethod
    def get_f32(cls, value: float, context: Context | None = None) -> Self:
        return cls.get(F32Type.get(), value)

    @classmethod
    def get_f64(cls, value: float, context: Context | None = None) -> Self:
        return cls.get(F64Type.get(), value)

    @property
    def value(self) -> float:
        return float(self._fields[0])

    def __float__(self) -> float:
        return self.value


class StringAttr(Attribute, kind="string"):
    @classmethod
    def get(cls, value: str | bytes, context: Context | None = None) -> Self:
        return cls._of(_core.Attribute.string(value.decode() if isinstance(value, bytes) else value))

    @property
    def value_bytes(self) -> bytes:
        return self.value.encode()

    @property
    def value(self) -> str:
        return str(self._fields[0])


class TypeAttr(Attribute, kind="type"):
    @classmethod
    def get(cls, value: Type, context: Context | None = None) -> Self:
        return cls.parse(str(Type(value)))

    @property
    def value(self) -> Type:
        return Type._of(self._fields[0])


class SymbolRefAttr(Attribute, kind="symbols"):
    @staticmethod
    def get(symbols: Sequence[str], context: Context | None = None) -> "SymbolRefAttr":
        return SymbolRefAttr.parse("::".join(f"@{quoted(name)}" for name in symbols))

    @property
    def value(self) -> Any:
        return list(self._fields[0])


class FlatSymbolRefAttr(SymbolRefAttr, kind="symbol"):
    @staticmethod
    def get(value: str, context: Context | None = None) -> "FlatSymbolRefAttr":  # type: ignore[override]
        return FlatSymbolRefAttr.parse(f"@{quoted(value)}")

    @property
    def value(self) -> str:
        return str(self._fields[0][0])


class AffineMapAttr(Attribute, kind="map"):
    @classmethod
    def get(cls, affine_map: AffineMap) -> Self:
        return cls._of(affine_map._raw)

    @property
    def value(self) -> AffineMap:
        return AffineMap(self._raw)


class IntegerSetAttr(Attribute, kind="set"):
    @classmethod
    def get(cls, integer_set: IntegerSet) -> Self:
        return cls._of(integer_set._raw)

    @property
    def value(self) -> IntegerSet:
        return IntegerSet(self._raw)


class OpaqueAttr(Attribute, Foreign, kind="foreign"):
    @classmethod
    def get(cls, dialect_namespace: str, buffer: bytes, type: Type, context: Context | None = None) -> Self:
        typed = "" if isinstance(type, NoneType) else f" : {type}"
        return cls._of(_core.Attribute(f"#{foreign_text(dialect_namespace, bytes(buffer).decode())}{typed}", True))

    @property
    def data(self) -> bytes:
        return self._data.encode()


class StridedLayoutAttr(Attribute, kind="strided"):
    @classmethod
    def get_fully_dynamic(cls, rank: int, context: Context | None = None) -> Self:
        return cls.get(DYNAMIC, [DYNAMIC] * rank)

    @classmethod
    def get(cls, offset: int, strides: Iterable[int], context: Context | None = None) -> Self:
        start, *steps = ("?" if number == DYNAMIC else f"{number:d}" for number in (offset, *strides))
        return cls.parse(f"strided<[{listed(steps)}], offset: {start}>")

    @property
    def strides(self) -> list[int]:
        return list(self._fields[0])

    @property
    def offset(self) -> int:
        return int(self._fields[1])


class _List(Attribute):
    def __len__(self) -> int:
        return len(self._fields[0])

    def __getitem__(self, index: int) -> Any:
        return self._fields[0][index]

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


class ArrayAttr(_List, kind="array"):
    @classmethod
    def get(cls, attributes: Iterable[Attribute], context: Context | None = None) -> Self:
        return cls._of(_core.Attribute.array(list(map(native, attributes))))

    def __getitem__(self, index: int) -> Attribute:
        return Attribute._of(self._fields[0][index])

    def __add__(self, others: Iterable[Attribute]) -> "ArrayAttr":
        return ArrayAttr.get([*self, *others])


class DictAttr(_List, kind="dictionary"):
    @classmethod
    def get(cls, value: Mapping[str, Attribute] | None = None, context: Context | None = None) -> Self:
        return cls._of(_core.Attribute.dictionary([(name, native(item)) for name, item in (value or {}).items()]))

    def __contains__(self, name: str) -> bool:
        return name in dict(self._fields[0])

    def __getitem__(self, key: int | str) -> Any:
        if isinstance(key, str):
            return Attribute._of(dict(self._fields[0])[key])
        name, raw = self._fields[0][key]
        return NamedAttribute(name, Attribute._of(raw))


class _DenseArray(_List):
    _ELEMENT: ClassVar[str]

    def __init_subclass__(cls, element: str = "") -> None:
        if element:
            super().__init_subclass__(f"array<{element}>")
            cls._ELEMENT = element

    @classmethod
    def get(cls, values: Iterable[Any], context: Context | None = None) -> Self:
        element = Type.parse(cls._ELEMENT)
        scalar: Callable[..., Attribute] = FloatAttr.get if isinstance(element, FloatType) else IntegerAttr.get
        items = listed(str(scalar(element, value)).split(" :")[0] for value in values)
        return cls.parse(f"array<{element}: {items}>" if items else f"array<{element}>")

    def __add__(self, others: Iterable[Any]) -> Self:
        return self.get([*self, *others])


class DenseBoolArrayAttr(_DenseArray, element="i1"):
    def __getitem__(self, index: int) -> bool:
        return bool(self._fields[0][index])


class DenseI8ArrayAttr(_DenseArray, element="i8"): ...


class DenseI16ArrayAttr(_DenseArray, element="i16"): ...


class DenseI32ArrayAttr(_DenseArray, element="i32"): ...


class DenseI64ArrayAttr(_DenseArray, element="i64"): ...


class DenseF32ArrayAttr(_DenseArray, element="f32"): ...


class DenseF64ArrayAttr(_DenseArray, element="f64"): ...


def element_for(dtype: np.dtype[Any], signless: bool) -> Type:
    from .._arrays import stood_for

    if (element := stood_for(dtype)) is not None:
        return element
    if dtype.kind not in "biuf":
        raise misuse(f"no element type stands for {dtype.name}; pass `type=`")
    prefix = {"f": "f", "i": "i" if signless else "si", "u": "i" if signless else "ui", "b": "i"}[dtype.kind]
    return Type.parse(f"{prefix}{1 if dtype.kind == 'b' else 8 * dtype.itemsize}")


class DenseElementsAttr(_List):
    @staticmethod
    def get(
        array: Any = None,
        signless: bool | Type = True,
        type: Type | None = None,
        shape: Sequence[int] | None = None,
        context: Context | None = None,
        *,
        attrs: list[Attribute] | None = None,
    ) -> "DenseElementsAttr":
        """Copies an array, whose bits are read as `type` if that is given, or takes a list of attributes."""
        array = attrs if array is None else array
        if isinstance(array, list) and array and isinstance(array[0], Attribute):
            # This form has no `signless`, so its type comes second.
            type = signless if isinstance(signless, Type) else type
            pieces = [DenseElementsAttr.get_splat(RankedTensorType.get([], item.type), item) for item in array]
            data = b"".join(piece._raw.bytes() for piece in pieces)
            type, own_shape = type or array[0].type, [len(array)]
        else:
            array = np.asarray(memoryview(array) if isinstance(array, bytes) else array)
            data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
            type, own_shape = type or element_for(array.dtype, bool(signless)), array.shape
        shaped = type if hasattr(type, "shape") else RankedTensorType.get(own_shape if shape is None else shape, type)
        return DenseElementsAttr._of(_core.Attribute.dense(shaped._raw, data))

    @staticmethod
    def get_splat(shaped_type: Type, element_attr: Attribute) -> "DenseElementsAttr":
        if getattr(shaped_type, "element_type", None) != element_attr.type:
            raise misuse(f"`{element_attr}` is not an element of `{shaped_type}`")
        return DenseElementsAttr.parse(f"dense<{str(element_attr).split(' :')[0]}> : {shaped_type}")

    @property
    def is_splat(self) -> bool:
        return bool(self._fields[0])

    def get_splat_value(self) -> Attribute:
        if not self.is_splat:
            raise ValueError("the elements differ")
        return Attribute._of(self._raw.element(0))

    def __len__(self) -> int:
        return math.prod(self.type.shape)

    def __getitem__(self, index: int) -> Any:
        raw = self._raw.element(range(len(self))[index])
        if raw is None:
            raise misuse(f"cannot read the elements of a `{self.type}`")
        return raw.parts()[1]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray[Any, Any]:
        from .._arrays import decoded, dtype_of, exported

        stored = exported(decoded(np.frombuffer(self._raw.bytes(), dtype_of(self.type)), self.type), False)
        shape = self.type.shape
        return np.array(np.broadcast_to(stored[0], shape) if self.is_splat else stored.reshape(shape), dtype)


class DenseIntElementsAttr(DenseElementsAttr, kind="integers"): ...


class DenseFPElementsAttr(DenseElementsAttr, kind="floats"): ...


class DenseResourceElementsAttr(DenseElementsAttr, kind="resource"):
    """Elements that are printed apart from the program, under a name."""

    @classmethod
    def get_from_buffer(
        cls,
        array: Any,
        name: str,
        type: Type,
        alignment: int | None = None,
        is_mutable: bool = False,
        context: Context | None = None,
    ) -> Self:
        """Copies the bytes. A name that the context has given out already gets a number."""
        taken = current_context(context)._resource_names
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        free = next(each for each in itertools.chain([name], numbered) if each not in taken)
        made = cls._of(_core.Attribute.dense(Type(type)._raw, memoryview(array).tobytes(), free))
        taken.add(free)
        return made


def integer(value: int, width: int = 64) -> IntegerAttr:
    return IntegerAttr.get(IntegerType.get_signless(width), value)
