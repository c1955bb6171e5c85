"""Python values as the operands and attributes that a row of the op table asks for."""

import numbers
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from .. import _core
from .._errors import misuse
from . import _attributes as attrs
from ._affine import AffineMap, IntegerSet
from ._attributes import Attribute
from ._operation import OperationBase
from ._structure import Live, Value
from ._types import IndexType, Type


def value_of(arg: Any) -> Value:
    """A value, or the only one of an op or a list of results."""
    if isinstance(arg, OperationBase):
        return arg.operation.result
    if isinstance(arg, Live) and len(arg) == 1:
        arg = arg[0]
    if not isinstance(arg, Value):
        raise misuse(f"expected a Value or an op with one result, not {arg!r}")
    return arg


def values_of(given: Any) -> list[Value]:
    if isinstance(given, OperationBase):
        return list(given.results)
    if given is None:
        return []
    return list(map(value_of, given)) if isinstance(given, Iterable) else [value_of(given)]


def _readings(value: Any) -> Iterator[Attribute]:
    """The attributes that `value` may stand for, the usual one first."""
    if isinstance(value, Attribute):
        yield value
        if isinstance(value, attrs.ArrayAttr | attrs.DenseI64ArrayAttr):
            yield from _readings(list(value))
    elif isinstance(value, str | numbers.Integral) and str(value) in ("parallel", "reduction"):
        yield attrs.StringAttr.get(str(value))
        yield from (Attribute.parse(f"#{dialect}.iterator_type<{value}>") for dialect in ("linalg", "vector"))
    elif isinstance(value, bool | np.bool_):
        yield attrs.BoolAttr.get(bool(value))
    elif isinstance(value, numbers.Integral):
        yield attrs.integer(int(value))
        yield attrs.IntegerAttr.get(IndexType.get(), int(value))
        yield from (attrs.integer(int(value), width) for width in (32, 16) if int(value).bit_length() < width)
    elif isinstance(value, numbers.Real):
        yield attrs.FloatAttr.get_f64(float(value))
    elif isinstance(value, str):
        yield attrs.StringAttr.get(value)
        yield attrs.FlatSymbolRefAttr.get(value)
        if value.startswith(("#", "[")):
            yield Attribute.parse(value)
    elif isinstance(value, Type):
        yield attrs.TypeAttr.get(value)
    elif isinstance(value, AffineMap):
        yield attrs.AffineMapAttr.get(value)
    elif isinstance(value, IntegerSet):
        yield attrs.IntegerSetAttr.get(value)
    elif isinstance(value, Mapping):
        yield attrs.DictAttr.get({name: usual_attribute(item) for name, item in value.items()})
    elif isinstance(value, Iterable):
        items = list(value)
        if all(isinstance(item, numbers.Integral | np.bool_ | attrs.IntegerAttr) for item in items):
            yield attrs.ArrayAttr.get(map(usual_attribute, items))
            integers = list(map(int, items))
            yield attrs.DenseI64ArrayAttr.get(integers)
            yield attrs.DenseElementsAttr.get(np.array(integers, "i8"))
            if all(item.bit_length() < 32 for item in integers):
                yield attrs.DenseI32ArrayAttr.get(integers)
            if set(integers) <= {0, 1}:
                yield attrs.DenseBoolArrayAttr.get(integers)
        yield from map(attrs.ArrayAttr.get, zip(*map(_readings, items), strict=False))


def usual_attribute(value: Any) -> Attribute:
    for reading in _readings(value):
        return reading
    raise misuse(f"{value!r} cannot be an attribute")


def attribute_for(row: _core.Row, name: str, value: Any) -> Attribute | None:
    """The reading of `value` that the row accepts for `name`. If there is none, the verifier will say so."""
    if value is None:
        return None
    if (name, "!") in row.attributes and not isinstance(value, attrs.UnitAttr):
        return attrs.UnitAttr.get() if value else None
    # A function of OpDSL stands for the case of its name.
    value = getattr(value, "fn_name", value)
    is_case = isinstance(value, str) or (isinstance(value, int) and 0 <= value < 1 << 64)
    if is_case and (case := row.case(name, value)):
        return Attribute._of(case)
    accepted = next((reading for reading in _readings(value) if row.accepts(name, reading._raw)), None)
    return usual_attribute(value) if accepted is None else accepted
