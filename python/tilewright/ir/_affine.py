"""Affine expressions and maps, held as the text that the parser has simplified."""

import re
from collections.abc import Sequence
from typing import Any

from .. import _core
from ._context import Context
from ._types import listed


def _parse(dims: int, symbols: int, results: Sequence[object]) -> _core.Attribute:
    dim_names, symbol_names = listed(f"d{at}" for at in range(dims)), listed(f"s{at}" for at in range(symbols))
    return _core.Attribute(f"affine_map<({dim_names})[{symbol_names}] -> ({listed(results)})>")


class AffineExpr:
    def __new__(cls, text: "str | int | AffineExpr") -> Any:
        text = str(text)
        dims, symbols = (1 + max(map(int, re.findall(rf"\b{letter}(\d+)", text)), default=-1) for letter in "ds")
        text = _parse(dims, symbols, [text]).parts()[3][0]
        leaves = {r"d\d+": AffineDimExpr, r"s\d+": AffineSymbolExpr, r"-?\d+": AffineConstantExpr}
        made = object.__new__(next((leaf for form, leaf in leaves.items() if re.fullmatch(form, text)), AffineExpr))
        made._text = text
        return made

    _text: str

    @staticmethod
    def get_dim(position: int, context: Context | None = None) -> "AffineExpr":
        return AffineExpr(f"d{position:d}")

    @staticmethod
    def get_symbol(position: int, context: Context | None = None) -> "AffineExpr":
        return AffineExpr(f"s{position:d}")

    @staticmethod
    def get_constant(value: int, context: Context | None = None) -> "AffineExpr":
        return AffineExpr(f"{value:d}")

    def get_add(self: "AffineExpr | int", other: "AffineExpr | int") -> "AffineExpr":
        return AffineExpr(f"({self}) + ({other})")

    def get_mul(self: "AffineExpr | int", other: "AffineExpr | int") -> "AffineExpr":
        return AffineExpr(f"({self}) * ({other})")

    def get_mod(self: "AffineExpr | int", other: "AffineExpr | int") -> "AffineExpr":
        return AffineExpr(f"({self}) mod ({other})")

    def get_floor_div(self: "AffineExpr | int", other: "AffineExpr | int") -> "AffineExpr":
        return AffineExpr(f"({self}) floordiv ({other})")

    def get_ceil_div(self: "AffineExpr | int", other: "AffineExpr | int") -> "AffineExpr":
        return AffineExpr(f"({self}) ceildiv ({other})")

    __add__ = __radd__ = get_add
    __mul__ = __rmul__ = get_mul
    __mod__ = get_mod

    def __sub__(self, other: "AffineExpr | int") -> "AffineExpr":
        return AffineExpr(f"({self}) - ({other})")

    def __rsub__(self, other: int) -> "AffineExpr":
        return AffineExpr(other) - self

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AffineExpr) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"AffineExpr({self})"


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


class AffineMap:
    def __init__(self, raw: _core.Attribute) -> None:
        self._raw = raw
        self.n_dims: int
        self.n_symbols: int
        self.is_projected_permutation: bool
        _, self.n_dims, self.n_symbols, self._results, self.is_projected_permutation = raw.parts()

    @staticmethod
    def get(
        dim_count: int, symbol_count: int, exprs: Sequence[AffineExpr], context: Context | None = None
    ) -> "AffineMap":
        return AffineMap(_parse(dim_count, symbol_count, exprs))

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
            raise ValueError(f"{permutation} is not a permutation")
        return AffineMap(_parse(len(permutation), 0, [f"d{dim}" for dim in permutation]))

    @property
    def results(self) -> list[AffineExpr]:
        return list(map(AffineExpr, self._results))

    @property
    def n_inputs(self) -> int:
        return self.n_dims + self.n_symbols

    @property
    def is_permutation(self) -> bool:
        return self.is_projected_permutation and len(self._results) == self.n_dims

    def __eq__(self, other: object) -> bool:
        return isinstance(other, AffineMap) and self._raw == other._raw

    def __hash__(self) -> int:
        return hash(self._raw)

    def __str__(self) -> str:
        return str(self._raw)[len("affine_map<") : -1]

    def __repr__(self) -> str:
        return f"AffineMap({self})"
