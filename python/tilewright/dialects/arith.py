"""The `arith` dialect."""

from typing import Any

import numpy as np

from .. import _arrays, ir
from . import _builders


class CmpIPredicate(_builders.Case):
    """A comparison of integers."""

    eq = 0
    ne = 1
    slt = 2
    sle = 3
    sgt = 4
    sge = 5
    ult = 6
    ule = 7
    ugt = 8
    uge = 9


class CmpFPredicate(_builders.Case):
    """A comparison of floats. One that is unordered also holds for NaN."""

    AlwaysFalse = 0
    OEQ = 1
    OGT = 2
    OGE = 3
    OLT = 4
    OLE = 5
    ONE = 6
    ORD = 7
    UEQ = 8
    UGT = 9
    UGE = 10
    ULT = 11
    ULE = 12
    UNE = 13
    UNO = 14
    AlwaysTrue = 15

    def __str__(self) -> str:
        return self.name.lower().removeprefix("always")


class FastMathFlags(_builders.Flags):
    """What an op may assume about floats."""

    none = 0
    reassoc = 1
    nnan = 2
    ninf = 4
    nsz = 8
    arcp = 16
    contract = 32
    afn = 64
    fast = 127


class IntegerOverflowFlags(_builders.Flags):
    """Which kinds of overflow do not happen."""

    none = 0
    nsw = 1
    nuw = 2


class RoundingMode(_builders.Case):
    """How a float is made narrower."""

    to_nearest_even = 0
    downward = 1
    upward = 2
    toward_zero = 3
    to_nearest_away = 4


class AtomicRMWKind(_builders.Case):
    """How an atomic update combines two elements."""

    addf = 0
    addi = 1
    andi = 2
    assign = 3
    maximumf = 4
    maxnumf = 5
    maxs = 6
    maxu = 7
    minimumf = 8
    minnumf = 9
    mins = 10
    minu = 11
    mulf = 12
    muli = 13
    ori = 14
    xori = 15


def _constant_of(of: ir.Type, value: Any) -> ir.Attribute:
    if isinstance(value, ir.Attribute):
        return value
    if not isinstance(of, ir.ShapedType):
        return ir.FloatAttr.get(of, value) if isinstance(of, ir.FloatType) else ir.IntegerAttr.get(of, value)
    if np.ndim(value) == 0:
        return ir.DenseElementsAttr.get_splat(of, _constant_of(of.element_type, value))
    return ir.DenseElementsAttr.get(_arrays.typed(value, of, "the constant"), type=of)


class ConstantOp(ir.OpView):
    """A number, an array or an attribute as a value. An attribute needs no `result` type."""

    OPERATION_NAME = "arith.constant"

    def __init__(self, result: ir.Type | None, value: Any, *, loc: Any = None, ip: Any = None) -> None:
        self._build(None, loc, ip, value=value if result is None else _constant_of(result, value))

    @classmethod
    def create_index(cls, value: int, *, loc: Any = None, ip: Any = None) -> "ConstantOp":
        return cls(ir.IndexType.get(), value, loc=loc, ip=ip)

    @property
    def type(self) -> ir.Type:
        return self.result.type

    @property
    def literal_value(self) -> Any:
        return self.value.value


def constant(result: ir.Type | None, value: Any, *, loc: Any = None, ip: Any = None) -> ir.Value:
    return ConstantOp(result, value, loc=loc, ip=ip).result


__getattr__ = _builders.add_builders(globals())
