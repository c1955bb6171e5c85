"""Affine expressions, maps and sets. An expression is held as the text that the parser has simplified."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

from .. import _core
from .._errors import misuse
from ._context import Context, current_context
from ._types import listed

_Operand: TypeAlias = "AffineExpr | int"
_VARIABLE = re.compile(r"\b([ds])(\d+)")


def _variables(dims: int, symbols: int) -> str:
    return f"({listed(f'd{at}' for at in range(dims))})[{listed(f's{at}' for at in range(symbols))}]"


def _parse(dims: int, symbols: int, results: Iterable[object]) -> _core.Attribute:
    return _core.Attribute(f"affine_map<{_variables(dims, symbols)} -> ({listed(results)})>")


def _checked(exprs: Iterable[Any]) -> "list[AffineExpr]":
    return [AffineExpr(expr) for expr in exprs]


class _Printed:
    """Equal to what reads alike."""

    @property
    def context(self) -> Context:
        return current_context()

    def dump(self) -> None:
        print(self, file=sys.stderr)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"


class AffineExpr(_Printed):
    """An object always has the class of its outermost part. Calling a class casts to it, or raises."""

    _text: str
    # A map with this as its one result.
    _raw: _core.Attribute

    def __new__(cls, expr: "AffineExpr") -> Self:
        if not isinstance(expr, cls):
            raise misuse(f"cannot cast {expr!r} to {cls.__name__}")
        return expr

    @staticmethod
    def _of(text: str) -> Any:
        used = _VARIABLE.findall(text)
        dims, symbols = (1 + max((int(at) for kind, at in used if kind == wanted), default=-1) for wanted in "ds")
        raw = _parse(dims, symbols, [text])
        text, sides = raw.parts()[3][0], raw.sides()
        leaf = {"d": AffineDimExpr, "s": AffineSymbolExpr}.get(text[0], AffineConstantExpr)
        made: AffineExpr = object.__new__(AffineBinaryExpr._CLASSES[sides[0]] if sides else leaf)
        made._text, made._raw = text, raw
        return made

    @classmethod
    def isinstance(cls, other: object) -> bool:
        return isinstance(other, cls)

    def maybe_downcast(self) -> Self:
        return self

    @staticmethod
    def get_dim(position: int, context: Context | None = None) -> "AffineExpr":
        return AffineExpr._of(f"d{position:d}")

    @staticmethod
    def get_symbol(position: int, context: Context | None = None) -> "AffineExpr":
        return AffineExpr._of(f"s{position:d}")

    @staticmethod
    def get_constant(value: int, context: Context | None = None) -> "AffineExpr":
        return AffineExpr._of(f"{value:d}")

    def get_add(lhs: _Operand, rhs: _Operand) -> "AffineExpr":
        return AffineExpr._of(f"({lhs}) + ({rhs})")

    def get_mul(lhs: _Operand, rhs: _Operand) -> "AffineExpr":
        return AffineExpr._of(f"({lhs}) * ({rhs})")

    def get_mod(lhs: _Operand, rhs: _Operand) -> "AffineExpr":
        return AffineExpr._of(f"({lhs}) mod ({rhs})")

    def get_floor_div(lhs: _Operand, rhs: _Operand) -> "AffineExpr":
        return AffineExpr._of(f"({lhs}) floordiv ({rhs})")

    def get_ceil_div(lhs: _Operand, rhs: _Operand) -> "AffineExpr":
        return AffineExpr._of(f"({lhs}) ceildiv ({rhs})")

    __add__ = __radd__ = get_add
    __mul__ = __rmul__ = get_mul
    __mod__ = get_mod

    def __rmod__(self, other: int) -> "AffineExpr":
        return AffineExpr.get_mod(other, self)

    def __sub__(self, other: _Operand) -> "AffineExpr":
        return AffineExpr._of(f"({self}) - ({other})")

    def __rsub__(self, other: int) -> "AffineExpr":
        return AffineExpr.get_constant(other) - self

    def _substituted(self, kind: str, replacement: Callable[[int], object]) -> "AffineExpr":
        """With each dimension (`d`) or each symbol (`s`) replaced, by its position."""
        return AffineExpr._of(re.sub(rf"\b{kind}(\d+)", lambda found: f"({replacement(int(found[1]))})", self._text))

    def _with_parts(self, old: "AffineExpr", new: "AffineExpr") -> "AffineExpr":
        if self == old:
            return new
        if not isinstance(self, AffineBinaryExpr):
            return self
        return type(self).get(self.lhs._with_parts(old, new), self.rhs._with_parts(old, new))

    def compose(self, map: "AffineMap") -> "AffineExpr":
        return self._substituted("d", lambda at: map._results[at] if at < len(map._results) else f"d{at}")

    def shift_dims(self, num_dims: int, shift: int, offset: int = 0) -> "AffineExpr":
        return self._substituted("d", lambda at: f"d{at + shift * (offset <= at < num_dims)}")

    def shift_symbols(self, num_symbols: int, shift: int, offset: int = 0) -> "AffineExpr":
        return self._substituted("s", lambda at: f"s{at + shift * (offset <= at < num_symbols)}")

    @staticmethod
    def simplify_affine_expr(expr: "AffineExpr", num_dims: int, num_symbols: int) -> "AffineExpr":
        return AffineMap(_parse(num_dims, num_symbols, [expr]).simplified()).results[0]

    def __str__(self) -> str:
        return self._text


class AffineDimExpr(AffineExpr):
    get = staticmethod(AffineExpr.get_dim)

    @property
    def position(self) -> int:
        return int(self._text[1:])


class AffineSymbolExpr(AffineExpr):
    get = staticmethod(AffineExpr.get_symbol)

    @property
    def position(self) -> int:
        return int(self._text[1:])


class AffineConstantExpr(AffineExpr):
    get = staticmethod(AffineExpr.get_constant)

    @property
    def value(self) -> int:
        return int(self._text)


class AffineBinaryExpr(AffineExpr):
    _CLASSES: ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, operator: str = "") -> None:
        cls._CLASSES.setdefault(operator, cls)

    @property
    def lhs(self) -> AffineExpr:
        return AffineExpr._of(self._raw.sides()[1])

    @property
    def rhs(self) -> AffineExpr:
        return AffineExpr._of(self._raw.sides()[2])

    get: ClassVar[Any]


class AffineAddExpr(AffineBinaryExpr, operator="Add"):
    get = staticmethod(AffineExpr.get_add)


class AffineMulExpr(AffineBinaryExpr, operator="Mul"):
    get = staticmethod(AffineExpr.get_mul)


class AffineModExpr(AffineBinaryExpr, operator="Mod"):
    get = staticmethod(AffineExpr.get_mod)


class AffineFloorDivExpr(AffineBinaryExpr, operator="FloorDiv"):
    get = staticmethod(AffineExpr.get_floor_div)


class AffineCeilDivExpr(AffineBinaryExpr, operator="CeilDiv"):
    get = staticmethod(AffineExpr.get_ceil_div)


class AffineMap(_Printed):
    n_dims: int
    n_symbols: int
    is_projected_permutation: bool

    def __init__(self, raw: _core.Attribute) -> None:
        self._raw = raw
        _, self.n_dims, self.n_symbols, self._results, self.is_projected_permutation = raw.parts()

    @staticmethod
    def get(
        dim_count: int, symbol_count: int, exprs: Sequence[AffineExpr], context: Context | None = None
    ) -> "AffineMap":
        return AffineMap(_parse(dim_count, symbol_count, _checked(exprs)))

    @staticmethod
    def get_empty(context: Context | None = None) -> "AffineMap":
        return AffineMap.get(0, 0, [])

    @staticmethod
    def get_constant(value: int, context: Context | None = None) -> "AffineMap":
        return AffineMap.get(0, 0, [AffineExpr.get_constant(value)])

    @staticmethod
    def get_identity(n_dims: int, context: Context | None = None) -> "AffineMap":
        return AffineMap.get_minor_identity(n_dims, n_dims)

    @staticmethod
    def get_minor_identity(n_dims: int, n_results: int, context: Context | None = None) -> "AffineMap":
        return AffineMap(_parse(n_dims, 0, [f"d{dim}" for dim in range(n_dims - n_results, n_dims)]))

    @staticmethod
    def get_permutation(permutation: Sequence[int], context: Context | None = None) -> "AffineMap":
        if sorted(permutation) != list(range(len(permutation))):
            raise misuse(f"{permutation} is not a permutation")
        return AffineMap(_parse(len(permutation), 0, [f"d{dim}" for dim in permutation]))

    @staticmethod
    def compress_unused_symbols(maps: "Sequence[AffineMap]", context: Context | None = None) -> "list[AffineMap]":
        """The same maps, with only the symbols that one of them uses."""
        found = _VARIABLE.findall(listed(result for each in maps for result in each._results))
        used = sorted({int(at) for kind, at in found if kind == "s"})
        renumbered = [
            [expr._substituted("s", lambda at: f"s{used.index(at)}") for expr in each.results] for each in maps
        ]
        return [AffineMap.get(each.n_dims, len(used), exprs) for each, exprs in zip(maps, renumbered, strict=True)]

    def get_submap(self, result_positions: Sequence[int]) -> "AffineMap":
        if not set(result_positions) <= set(range(len(self._results))):
            raise misuse(f"`{self}` does not have the results {list(result_positions)}")
        return AffineMap(_parse(self.n_dims, self.n_symbols, [self._results[at] for at in result_positions]))

    def get_major_submap(self, n_results: int) -> "AffineMap":
        return self.get_submap(range(n_results))

    def get_minor_submap(self, n_results: int) -> "AffineMap":
        return self.get_submap(range(len(self._results) - n_results, len(self._results)))

    def replace(self, expr: AffineExpr, replacement: AffineExpr, n_result_dims: int, n_result_syms: int) -> "AffineMap":
        return AffineMap.get(
            n_result_dims, n_result_syms, [each._with_parts(expr, replacement) for each in self.results]
        )

    @property
    def results(self) -> list[AffineExpr]:
        return list(map(AffineExpr._of, self._results))

    @property
    def n_inputs(self) -> int:
        return self.n_dims + self.n_symbols

    @property
    def is_permutation(self) -> bool:
        return self.is_projected_permutation and len(self._results) == self.n_dims

    def __str__(self) -> str:
        return str(self._raw)[len("affine_map<") : -1]


class IntegerSetConstraint(NamedTuple):
    """`expr == 0`, or `expr >= 0`."""

    expr: AffineExpr
    is_eq: bool


class IntegerSet(_Printed):
    """The points that meet all of some constraints."""

    n_dims: int
    n_symbols: int
    constraints: list[IntegerSetConstraint]

    def __init__(self, raw: _core.Attribute) -> None:
        _, exprs, flags = raw.parts()
        self._raw, sides = raw, AffineMap(exprs)
        self.n_dims, self.n_symbols = sides.n_dims, sides.n_symbols
        self.constraints = list(map(IntegerSetConstraint, sides.results, flags))

    @staticmethod
    def get(
        num_dims: int,
        num_symbols: int,
        exprs: Sequence[AffineExpr],
        eq_flags: Sequence[bool],
        context: Context | None = None,
    ) -> "IntegerSet":
        if not exprs or len(exprs) != len(eq_flags):
            raise misuse("a set needs at least one expression, and one flag for each")
        pairs = zip(_checked(exprs), eq_flags, strict=True)
        constraints = listed(f"{expr} {'==' if is_eq else '>='} 0" for expr, is_eq in pairs)
        return IntegerSet(_core.Attribute(f"affine_set<{_variables(num_dims, num_symbols)} : ({constraints})>"))

    @staticmethod
    def get_empty(num_dims: int, num_symbols: int, context: Context | None = None) -> "IntegerSet":
        return IntegerSet.get(num_dims, num_symbols, [AffineExpr.get_constant(1)], [True])

    def get_replaced(
        self,
        dim_exprs: Sequence[AffineExpr],
        symbol_exprs: Sequence[AffineExpr],
        num_result_dims: int,
        num_result_symbols: int,
    ) -> "IntegerSet":
        if (len(dim_exprs), len(symbol_exprs)) != (self.n_dims, self.n_symbols):
            raise misuse(f"`{self}` needs one expression for each dimension and each symbol")
        new = {"d": _checked(dim_exprs), "s": _checked(symbol_exprs)}
        texts = [_VARIABLE.sub(lambda at: f"({new[at[1]][int(at[2])]})", str(each.expr)) for each in self.constraints]
        flags = [each.is_eq for each in self.constraints]
        return IntegerSet.get(num_result_dims, num_result_symbols, list(map(AffineExpr._of, texts)), flags)

    @property
    def is_canonical_empty(self) -> bool:
        return self == IntegerSet.get_empty(self.n_dims, self.n_symbols)

    @property
    def n_inputs(self) -> int:
        return self.n_dims + self.n_symbols

    @property
    def n_equalities(self) -> int:
        return sum(each.is_eq for each in self.constraints)

    @property
    def n_inequalities(self) -> int:
        return len(self.constraints) - self.n_equalities

    def __str__(self) -> str:
        return str(self._raw)[len("affine_set<") : -1]
