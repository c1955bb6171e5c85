"""PyTorch's formulas of sizes, which are SymPy's, as open sizes and scalar expressions."""

import functools
import operator
from collections.abc import Callable
from typing import Any

from .._core import Builder, Expr
from ._ops.table import Size
from ._values import Unsupported

# By the name of SymPy's class. Several operands are folded from the left.
_BINARY: dict[str, Callable[[Expr, Expr], Expr]] = {
    "Add": operator.add,
    "Mul": operator.mul,
    "Max": Expr.max,
    "Min": Expr.min,
    "Pow": Expr.pow,
    "PowByNatural": Expr.pow,
    "FloatPow": Expr.pow,
    "FloorDiv": Expr.floor_div,
    "CleanDiv": Expr.floor_div,
    "Mod": Expr.modulo,
    "PythonMod": Expr.modulo,
    "IntTrueDiv": lambda a, b: a.cast("f64") / b.cast("f64"),
    "FloatTrueDiv": operator.truediv,
    "Equality": Expr.eq,
    "Unequality": Expr.ne,
    "StrictLessThan": Expr.lt,
    "LessThan": Expr.le,
    "StrictGreaterThan": Expr.gt,
    "GreaterThan": Expr.ge,
    "And": operator.and_,
    "Or": operator.or_,
}
_UNARY: dict[str, Callable[[Expr], Expr]] = {
    "Abs": Expr.abs,
    "Not": operator.invert,
    "ToFloat": lambda x: x.cast("f64"),
    "TruncToFloat": Expr.trunc,
    "TruncToInt": lambda x: x.cast("i64"),
    "FloorToInt": lambda x: x.floor().cast("i64"),
    "CeilToInt": lambda x: x.ceil().cast("i64"),
    "RoundToInt": lambda x: x.round_even().cast("i64"),
    "OpaqueUnaryFn_sqrt": lambda x: x.cast("f64").sqrt(),
    "OpaqueUnaryFn_exp": lambda x: x.cast("f64").exp(),
    "OpaqueUnaryFn_log": lambda x: x.cast("f64").log(),
    "OpaqueUnaryFn_log2": lambda x: x.cast("f64").log2(),
}


class Symbols:
    """What each symbol stands for in one function."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._values: dict[Any, Size | Expr] = {}

    def is_unbound(self, formula: Any) -> bool:
        return bool(formula.is_Symbol) and formula not in self._values

    def bind(self, formula: Any, value: Size | Expr) -> None:
        """Learns from `formula == value`, if that is a symbol without a value."""
        if not self.is_unbound(formula):
            return
        is_size = isinstance(value, Expr) and formula.is_integer
        self._values[formula] = self._builder.size_of(value) if isinstance(value, Expr) and is_size else value

    def solve(self, formula: Any, size: Size) -> None:
        """Learns from `formula == size`, if that reads `a * symbol + b`."""
        constant, term = formula.as_coeff_Add()
        factor, symbol = term.as_coeff_Mul()
        if self.is_unbound(symbol) and factor.is_Integer and factor > 0:
            self.bind(symbol, self._builder.size_div(size - int(constant), int(factor)))

    def value(self, formula: Any) -> Size | float | Expr:
        """An integer as a size, and a constant as itself."""
        if formula.is_Float:
            return float(formula)
        return self.size(formula) if getattr(formula, "is_integer", False) else self.scalar(formula)

    def size(self, formula: Any) -> Size:
        builder, kind = self._builder, type(formula).__name__
        if formula.is_Integer:
            return int(formula)
        if formula.is_Symbol:
            value = self._bound(formula)
            return builder.size_of(value) if isinstance(value, Expr) else value
        if kind in ("Pow", "PowByNatural") and formula.args[1].is_Integer and formula.args[1] > 0:
            return functools.reduce(operator.mul, [self.size(formula.args[0])] * int(formula.args[1]))
        combine = {
            "Add": operator.add,
            "Mul": operator.mul,
            "Max": builder.size_max,
            "Min": builder.size_min,
            "FloorDiv": builder.size_div,
            "CleanDiv": builder.size_div,
            "Mod": self._remainder,
            "PythonMod": self._remainder,
        }.get(kind)
        if combine and all(part.is_integer for part in formula.args):
            return functools.reduce(combine, map(self.size, formula.args))
        return builder.size_of(self.scalar(formula).cast("i64"))

    def scalar(self, formula: Any) -> Expr:
        """An `i64`, an `f64` or a `bool`."""
        kind = type(formula).__name__
        if formula.is_Symbol:
            value = self._bound(formula)
            return value if isinstance(value, Expr) else Expr(value, "i64")
        if kind in ("BooleanTrue", "BooleanFalse"):
            return Expr(bool(formula), "bool")
        if formula.is_Number:
            return Expr(int(formula), "i64") if formula.is_Integer else Expr(float(formula), "f64")
        if kind in _UNARY:
            return _UNARY[kind](self.scalar(formula.args[0]))
        if kind not in _BINARY:
            raise Unsupported(f"the number {formula} cannot be computed")
        operands = [self.scalar(part) for part in formula.args]
        is_fraction = kind == "Pow" and not formula.is_integer
        if is_fraction or any(operand.dtype == "f64" for operand in operands):
            operands = [operand.cast("f64") for operand in operands]
        return functools.reduce(_BINARY[kind], operands)

    def _remainder(self, dividend: Size, divisor: Size) -> Size:
        return dividend - self._builder.size_div(dividend, divisor) * divisor

    def _bound(self, symbol: Any) -> Size | Expr:
        if symbol not in self._values:
            raise Unsupported(f"the number {symbol} follows from no input")
        return self._values[symbol]
