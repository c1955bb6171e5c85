"""Short names for types: `T.tensor(4, 8, T.f32())`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .. import ir

index, none = ir.IndexType.get, ir.NoneType.get
f16, bf16, f32, f64 = ir.F16Type.get, ir.BF16Type.get, ir.F32Type.get, ir.F64Type.get
i, si, ui = ir.IntegerType.get_signless, ir.IntegerType.get_signed, ir.IntegerType.get_unsigned
bool, i8, i16, i32, i64 = (partial(i, width) for width in (1, 8, 16, 32, 64))
si8, si16, si32, si64 = (partial(si, width) for width in (8, 16, 32, 64))
ui8, ui16, ui32, ui64 = (partial(ui, width) for width in (8, 16, 32, 64))
complex = ir.ComplexType.get


def _split(shape: Sequence[Any], element_type: ir.Type | None) -> tuple[Sequence[Any], ir.Type]:
    """The element's type is either given by keyword or follows the sizes."""
    *sizes, last = shape if element_type is None else (*shape, element_type)
    return sizes, ir.Type(last)


def tensor(*shape: Any, element_type: ir.Type | None = None, encoding: str | None = None) -> ir.ShapedType:
    """Without sizes it is unranked."""
    sizes, element = _split(shape, element_type)
    if not sizes:
        return ir.UnrankedTensorType.get(element)
    return ir.RankedTensorType.get(sizes, element, None if encoding is None else ir.StringAttr.get(encoding))


def memref(
    *shape: Any,
    element_type: ir.Type | None = None,
    memory_space: int | None = None,
    layout: ir.Attribute | None = None,
) -> ir.ShapedType:
    """Without sizes it is unranked."""
    sizes, element = _split(shape, element_type)
    space = None if memory_space is None else ir.Attribute.parse(str(memory_space))
    return ir.MemRefType.get(sizes, element, layout, space) if sizes else ir.UnrankedMemRefType.get(element, space)


def vector(*shape: Any, element_type: ir.Type | None = None, **scalable: Any) -> ir.VectorType:
    return ir.VectorType.get(*_split(shape, element_type), **scalable)


def function(*, inputs: Sequence[ir.Type], results: Sequence[ir.Type]) -> ir.FunctionType:
    return ir.FunctionType.get(inputs, results)
