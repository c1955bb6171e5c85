"""The indices of a formula, and its type variables."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, Self
from typing import TypeVar as _TypeVar

from ..... import ir
from ....._errors import misuse

Made = _TypeVar("Made")


class Expando(Generic[Made]):
    """Makes a thing of whatever name it is asked for, as in `D.m`."""

    def __init__(self, make: Callable[[str], Made]) -> None:
        self._make = make

    def __getattr__(self, name: str) -> Made:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._make(name)


class Named:
    """There is one object of a class for each name."""

    name: str
    _all: dict[str, Any]

    def __init_subclass__(cls) -> None:
        cls._all = {}

    def __new__(cls, name: str) -> Self:
        made: Self = cls._all.setdefault(name, super().__new__(cls))
        made.name = name
        return made

    @classmethod
    def create_expando(cls) -> Expando[Self]:
        return Expando(cls)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name})"


class AffineExprDef:
    """An index: loops, symbols and numbers, combined by `+`, `*`, `%` and `/`, which rounds down."""

    @staticmethod
    def coerce_from(py_value: "AffineExprDef | int") -> "AffineExprDef":
        if isinstance(py_value, AffineExprDef):
            return py_value
        return _Constant(operator.index(py_value))

    def _key(self) -> object:
        """Equal for indices that are written alike."""
        return self

    def _dims(self) -> Iterator["DimDef"]:
        return iter(())

    def _expr(self, values: "Mapping[AffineExprDef, ir.AffineExpr]") -> ir.AffineExpr:
        if self not in values:
            raise misuse(f"{self} is neither a loop of the op nor part of one of its attributes")
        return values[self]

    def __add__(self, other: "AffineExprDef | int") -> "AffineExprDef":
        return _Binary(ir.AffineExpr.get_add, self, other)

    def __mul__(self, other: "AffineExprDef | int") -> "AffineExprDef":
        return _Binary(ir.AffineExpr.get_mul, self, other)

    def __mod__(self, other: "AffineExprDef | int") -> "AffineExprDef":
        return _Binary(ir.AffineExpr.get_mod, self, other)

    def __floordiv__(self, other: "AffineExprDef | int") -> "AffineExprDef":
        return _Binary(ir.AffineExpr.get_floor_div, self, other)

    __radd__, __rmul__, __truediv__ = __add__, __mul__, __floordiv__


class _Constant(AffineExprDef):
    def __init__(self, value: int) -> None:
        self._value = value

    def _key(self) -> object:
        return self._value

    def _expr(self, values: Mapping[AffineExprDef, ir.AffineExpr]) -> ir.AffineExpr:
        return ir.AffineExpr.get_constant(self._value)


class _Binary(AffineExprDef):
    def __init__(self, combine: Callable[..., ir.AffineExpr], *sides: AffineExprDef | int) -> None:
        self._combine, self._sides = combine, list(map(AffineExprDef.coerce_from, sides))

    def _key(self) -> object:
        return self._combine, [side._key() for side in self._sides]

    def _dims(self) -> Iterator["DimDef"]:
        return (dim for side in self._sides for dim in side._dims())

    def _expr(self, values: Mapping[AffineExprDef, ir.AffineExpr]) -> ir.AffineExpr:
        return self._combine(*(side._expr(values) for side in self._sides))


class DimDef(Named, AffineExprDef):
    """A loop."""

    def __new__(cls, dimname: str) -> Self:
        return super().__new__(cls, dimname)

    def _dims(self) -> Iterator["DimDef"]:
        yield self


class SymbolDef(Named, AffineExprDef):
    """A size, or an element of an attribute."""

    def __new__(cls, symname: str) -> Self:
        return super().__new__(cls, symname)


class TypeVar(Named):
    """An element type, which the first operand that has it gives."""


D, S, TV = DimDef.create_expando(), SymbolDef.create_expando(), TypeVar.create_expando()
T, U, V, T1, T2 = TV.T, TV.U, TV.V, TV.T1, TV.T2
Batch = S.Batch
I32, I64, F32, F64 = TV.I32, TV.I64, TV.F32, TV.F64
