"""What builders share, under the names that MLIR's own and its generated classes use."""

import numbers
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, TypeAlias

from .. import ir
from ..ir import ArrayAttr, BoolAttr, IntegerAttr, Operation, OpView, Value
from ..ir._context import current_context
from ..ir._dialects import register_dialect
from ..ir._fields import value_of, values_of
from ..ir._types import DYNAMIC
from ..ir._views import register_operation
from ._builders import result_or_op

ValueLike: TypeAlias = Operation | OpView | Value
StaticIntLike: TypeAlias = int | IntegerAttr
MixedInt: TypeAlias = StaticIntLike | ValueLike
IntOrAttrList: TypeAlias = Sequence[StaticIntLike]
OptionalIntList: TypeAlias = ArrayAttr | IntOrAttrList | None
OptionalBoolList: TypeAlias = ArrayAttr | Sequence[bool | BoolAttr] | None
MixedValues: TypeAlias = Sequence[MixedInt] | ArrayAttr | ValueLike
DynamicIndexList: TypeAlias = Sequence[MixedInt | Sequence[MixedInt]]

get_op_result_or_value = value_of
get_op_results_or_values = values_of
get_op_result_or_op_results = result_or_op
_cext = SimpleNamespace(ir=ir, register_dialect=register_dialect, register_operation=register_operation)


def get_default_loc_context(location: ir.Location | None = None) -> ir.Context:
    return current_context(location.context if location else None)


def segmented_accessor(elements: Sequence[Any], raw_segments: ir.Attribute, idx: int) -> Sequence[Any]:
    """One group of the operands or results, by the attribute that has the groups' lengths."""
    lengths = list(ir.DenseI32ArrayAttr(raw_segments))
    return elements[sum(lengths[:idx]) : sum(lengths[: idx + 1])]


def equally_sized_accessor(
    elements: Sequence[Any], n_simple: int, n_variadic: int, n_preceding_simple: int, n_preceding_variadic: int
) -> tuple[int, int]:
    """Where a group starts, and how long each list is, if all lists are equally long."""
    length = (len(elements) - n_simple) // n_variadic
    return n_preceding_simple + n_preceding_variadic * length, length


def split_mixed(sizes: Any) -> tuple[list[int], list[Value]]:
    """The numbers of a list, with a marker for each value in it, and those values."""
    static, dynamic = [], []
    for size in () if sizes is None else sizes:
        if isinstance(size, numbers.Integral | IntegerAttr):
            static.append(int(size))
        else:
            static.append(DYNAMIC)
            dynamic.append(value_of(size))
    return static, dynamic


def split_scalable(sizes: Any) -> tuple[list[int], list[Value], list[bool]]:
    """As `split_mixed`, and which sizes are scalable, since they are written as `[n]`."""
    sizes = [] if sizes is None else list(sizes)
    scalable = [isinstance(size, list | tuple | ArrayAttr) and len(size) == 1 for size in sizes]
    return *split_mixed(size[0] if flag else size for size, flag in zip(sizes, scalable, strict=True)), scalable
