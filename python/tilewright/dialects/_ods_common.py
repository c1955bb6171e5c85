"""The lists of sizes that builders take, under the names that MLIR's signatures use."""

import numbers
from collections.abc import Sequence
from typing import Any, TypeAlias

from ..ir import ArrayAttr, BoolAttr, IntegerAttr, Operation, OpView, Value
from ..ir._fields import value_of, values_of
from ..ir._types import DYNAMIC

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
