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
tf32, f8E5M2, f8E4M3 = ir.FloatTF32Type.get, ir.Float8E5M2Type.get, ir.Float8E4M3Type.get
f8E4M3FN, f8E4M3B11FNUZ, f8E3M4 = ir.Float8E4M3FNType.get, ir.Float8E4M3B11FNUZType.get, ir.Float8E3M4Type.get
f4E2M1FN, f6E2M3FN, f6E3M2FN = ir.Float4E2M1FNType.get, ir.Float6E2M3FNType.get, ir.Float6E3M2FNType.get
f8E8M0FNU = ir.Float8E8M0FNUType.get


def __getattr__(name: str) -> Any:
    # MLIR's module passes these on.
    if name not in ir.__all__:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return getattr(ir, name)


def complex(type: ir.Type) -> ir.ComplexType:
    return ir.ComplexType.get(type)


def opaque(dialect_namespace: str, type_data: str) -> ir.OpaqueType:
    return ir.OpaqueType.get(dialect_namespace, type_data)


def tuple(*elements: ir.Type) -> ir.TupleType:
    return ir.TupleType.get_tuple(elements)


def _split(shape: Sequence[Any], element_type: ir.Type | None) -> Any:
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


def vector(
    *shape: Any, element_type: ir.Type | None = None, scalable: Any = None, scalable_dims: Any = None
) -> ir.VectorType:
    sizes, element = _split(shape, element_type)
    return ir.VectorType.get(sizes, element, scalable=scalable, scalable_dims=scalable_dims)


def function(*, inputs: Sequence[ir.Type], results: Sequence[ir.Type]) -> ir.FunctionType:
    return ir.FunctionType.get(inputs, results)
