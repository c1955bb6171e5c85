"""The table of lowerings, and the words that they share.

A lowering takes the builder, the `Result`, and the op's arguments as its schema orders them. It gives a tensor, or one
for each result. These are then converted to the traced type, and given the traced dimensions of size 1. So a lowering
may compute in a wider type, and ignore `keepdim`.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import torch
from torch.fx import Node

from ..._core import Builder, Expr, OpenSize, Tensor
from .._values import DTYPES, formula

aten, prims = torch.ops.aten, torch.ops.prims

Size: TypeAlias = int | OpenSize
Scalar: TypeAlias = int | float | OpenSize | Expr
Index: TypeAlias = list[Expr]
Lowering: TypeAlias = Callable[..., Any]

T = TypeVar("T")
L = TypeVar("L", bound=Lowering)

_LOWERINGS: dict[Any, Lowering] = {}


class Result:
    """What tracing has found out about the op's first result."""

    def __init__(self, node: Node, fake: Any, size: Callable[[Any], Size]) -> None:
        self.node, self.dtype = node, DTYPES[fake.dtype]
        self._fake, self._size = fake, size

    @functools.cached_property
    def shape(self) -> list[Size]:
        return self.shape_of(self._fake)

    def shape_of(self, fake: Any) -> list[Size]:
        return [size if isinstance(size, int) else self._size(formula(size)) for size in fake.shape]

    @property
    def wide(self) -> str:
        return widened(self.dtype)


class Span(NamedTuple):
    start: Size
    length: Size
    step: Size = 1


class Slide(NamedTuple):
    stride: int
    dilation: int
    before: Size
    after: Size


def lowers(*ops: Any) -> Callable[[L], L]:
    """An op without an overload stands for all that write to no argument."""

    def register(lowering: L) -> L:
        _LOWERINGS.update(dict.fromkeys(ops, lowering))
        return lowering

    return register


def lowering_of(op: Any) -> Lowering | None:
    if not hasattr(op, "overloadpacket") or op._schema.is_mutable:
        return None
    return _LOWERINGS.get(op) or _LOWERINGS.get(op.overloadpacket)


def widened(dtype: str) -> str:
    """The type that PyTorch computes in."""
    return "f32" if dtype in ("f16", "bf16") else dtype


def is_float(dtype: str) -> bool:
    return dtype in ("f16", "bf16", "f32", "f64")


def element(operand: Tensor | Scalar, index: Index, dtype: str) -> Expr:
    """Of a tensor or a number that is broadcast."""
    return Expr(operand.broadcast_at(index) if isinstance(operand, Tensor) else operand, dtype)


def product(sizes: Iterable[Size]) -> Size:
    return math.prod(sizes)  # type: ignore[type-var,return-value]


def axis_of(x: Tensor, dim: int) -> int:
    """A tensor without dimensions counts as having one."""
    return dim % max(x.rank, 1)


def axes_of(x: Tensor, dims: Sequence[int] | int | None) -> list[int]:
    """No dimensions mean all."""
    dims = [dims] if isinstance(dims, int) else dims
    return sorted(dim % x.rank for dim in dims) if dims and x.rank else list(range(x.rank))


def at_least_1d(b: Builder, x: Tensor) -> Tensor:
    return x if x.rank else b.reshape(x, [1])


def replaced(entries: Sequence[T], position: int, *new: T) -> list[T]:
    return [*entries[:position], *new, *entries[position + 1 :]]


def without(entries: Sequence[T], positions: Sequence[int]) -> list[T]:
    return [entry for position, entry in enumerate(entries) if position not in positions]


def per_axis(values: Sequence[Size] | Size, count: int) -> list[Size]:
    """One value serves all axes."""
    listed = list(values) if isinstance(values, Sequence) else [values]
    return listed * count if len(listed) == 1 else listed


def scaled(x: Expr, factor: Scalar) -> Expr:
    factor = Expr(factor, x.dtype)
    return x if factor.constant == 1 else x * factor
