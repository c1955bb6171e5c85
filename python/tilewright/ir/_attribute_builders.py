"""Functions that make attributes of Python values, by the name of the attribute's definition in MLIR."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, TypeVar

import numpy as np

from . import _attributes as attrs
from ._attributes import Attribute
from ._types import IndexType, Type

Builder = TypeVar("Builder", bound=Callable[..., Attribute])


class AttrBuilder:
    """Each takes `(value, context)`."""

    _known: ClassVar[dict[str, Callable[..., Attribute]]] = {}

    @classmethod
    def contains(cls, attribute_kind: str) -> bool:
        return attribute_kind in cls._known

    @classmethod
    def get(cls, attribute_kind: str) -> Callable[..., Attribute]:
        return cls._known[attribute_kind]

    @classmethod
    def insert(cls, attribute_kind: str, attr_builder: Callable[..., Attribute], replace: bool = False) -> None:
        if cls.contains(attribute_kind) and not replace:
            raise RuntimeError(f"a builder for '{attribute_kind}' is already registered")
        cls._known[attribute_kind] = attr_builder


def register_attribute_builder(kind: str, replace: bool = False) -> Callable[[Builder], Builder]:
    def register(builder: Builder) -> Builder:
        AttrBuilder.insert(kind, builder, replace)
        return builder

    return register


_Make = Callable[[Any], Any]


def _integer(type_text: str) -> _Make:
    return lambda value: attrs.IntegerAttr.get(Type.parse(type_text), value)


def _array_of(make: _Make) -> _Make:
    return lambda items: attrs.ArrayAttr.get(item if isinstance(item, Attribute) else make(item) for item in items)


def _elements(dtype: str, element: Type | None = None) -> _Make:
    return lambda values: attrs.DenseElementsAttr.get(np.array(values, dtype), type=element)


def _symbol(name: str | Iterable[str]) -> Attribute:
    return attrs.SymbolRefAttr.get([name] if isinstance(name, str) else list(name))


_SINGLE: dict[str, _Make] = {
    "AffineMap": attrs.AffineMapAttr.get,
    "Bool": attrs.BoolAttr.get,
    "Dict": attrs.DictAttr.get,
    "F32": attrs.FloatAttr.get_f32,
    "F64": attrs.FloatAttr.get_f64,
    "FlatSymbolRef": attrs.FlatSymbolRefAttr.get,
    "Str": attrs.StringAttr.get,
    "SymbolRef": _symbol,
    "Type": attrs.TypeAttr.get,
    "Index": _integer("index"),
    **{
        f"{sign}I{width}": _integer(f"{sign.lower()}i{width}")
        for sign in ("", "S", "U")
        for width in (1, 8, 16, 32, 64)
    },
}
_STANDARD: dict[str, _Make] = {
    **_SINGLE,
    **{f"{name}Array": _array_of(make) for name, make in _SINGLE.items()},
    **{
        f"Dense{name}Array": getattr(attrs, f"Dense{name}ArrayAttr").get
        for name in ("Bool", "I8", "I16", "I32", "I64", "F32", "F64")
    },
    "Array": attrs.ArrayAttr.get,
    "Dictionary": attrs.DictAttr.get,
    "IntegerSet": attrs.IntegerSetAttr.get,
    "MemRefType": attrs.TypeAttr.get,
    "SymbolName": attrs.StringAttr.get,
    "Unit": lambda is_set: attrs.UnitAttr.get() if is_set else None,
    "I64SmallVectorArray": _array_of(_SINGLE["I64"]),
    "IndexListArray": _array_of(_array_of(_SINGLE["I64"])),
    "F64Elements": _elements("f8"),
    "I32Elements": _elements("i4"),
    "I64Elements": _elements("i8"),
    "IndexElements": _elements("i8", IndexType.get()),
}


def _without_context(make: _Make) -> Callable[..., Attribute]:
    return lambda x, context=None: make(x)


for _name, _make in _STANDARD.items():
    AttrBuilder.insert(f"{_name}Attr", _without_context(_make))
