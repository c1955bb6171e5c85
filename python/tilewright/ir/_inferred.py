"""The types of results that MLIR's builders infer and that the op table does not, since the ops' syntax spells them."""

from collections.abc import Callable, Mapping

from ._attributes import Attribute, DenseI64ArrayAttr
from ._context import ROWS
from ._types import IndexType, MemRefType, Type, VectorType


def _extracted(source: Type, attributes: Mapping[str, Attribute]) -> list[Type]:
    vector, depth = VectorType(source), len(DenseI64ArrayAttr(attributes["static_position"]))
    if depth >= vector.rank:
        return [vector.element_type]
    return [VectorType.get(vector.shape[depth:], vector.element_type, scalable=vector.scalable_dims[depth:])]


def _interleaved(source: Type, attributes: Mapping[str, Attribute]) -> list[Type]:
    vector = VectorType(source)
    *outer, last = vector.shape or [1]
    return [VectorType.get([*outer, 2 * last], vector.element_type, scalable=vector.scalable_dims)]


def _metadata(source: Type, attributes: Mapping[str, Attribute]) -> list[Type]:
    memref = MemRefType(source)
    base = MemRefType.get([], memref.element_type, memory_space=memref.memory_space)
    return [base, *[IndexType.get()] * (1 + 2 * memref.rank)]


# Each takes the type of the first operand, and the attributes.
INFERRED: dict[str, Callable[[Type, Mapping[str, Attribute]], list[Type]]] = {
    "vector.extract": _extracted,
    "vector.interleave": _interleaved,
    "memref.extract_strided_metadata": _metadata,
}


def infers_results(name: str) -> bool:
    return name in INFERRED or (name in ROWS and ROWS[name].infers_results)
