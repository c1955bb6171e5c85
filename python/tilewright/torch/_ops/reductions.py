"""Sums, extremes, statistics and running sums."""

import math
from collections.abc import Sequence
from typing import Any

from ..._core import Builder, Expr, Tensor
from .table import (
    Index,
    Result,
    Scalar,
    at_least_1d,
    aten,
    axes_of,
    axis_of,
    lowers,
    prims,
    product,
    widened,
    without,
)

Dims = Sequence[int] | int | None


def _reduce(b: Builder, out: Result, x: Tensor, axes: Sequence[int], reduction: str) -> Tensor:
    """The terms are converted to the result's type first."""
    return b.reduce_formula(x.shape, axes, reduction, lambda index: x.at(index).cast(out.dtype).cast(out.wide))


def _register(reduction: str, *ops: Any) -> None:
    @lowers(*ops)
    def lowering(b: Builder, out: Result, x: Tensor, dims: Dims = None, *_: Any, **__: Any) -> Tensor:
        return _reduce(b, out, x, axes_of(x, dims), reduction)


_register("sum", aten.sum.default, aten.sum.dim_IntList)
_register("product", aten.prod.default, aten.prod.dim_int)
_register("max", aten.amax, aten.max.default)
_register("min", aten.amin, aten.min.default)


@lowers(aten.any.default, aten.any.dim, aten.any.dims)
def any_of(b: Builder, out: Result, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    axes = [] if dims == [] else axes_of(x, dims)
    return b.reduce_formula(x.shape, axes, "max", lambda index: x.at(index).cast("bool"))


@lowers(aten.mean.default, aten.mean.dim)
def mean(b: Builder, out: Result, x: Tensor, dims: Dims = None, *_: Any, **__: Any) -> Tensor:
    return b.mean_formula(x.shape, axes_of(x, dims), lambda index: x.at(index).cast(out.wide))


@lowers(aten.var_mean.correction)
def var_mean(
    b: Builder, out: Result, x: Tensor, dims: Dims = None, *, correction: Scalar | None = None, keepdim: bool = False
) -> list[Tensor]:
    axes, average = axes_of(x, dims), mean(b, out, x, dims)

    def square(index: Index) -> Expr:
        return (x.at(index).cast(out.wide) - average.at(without(index, axes))).pow(2)

    squares = b.reduce_formula(x.shape, axes, "sum", square)
    count = Expr(product(x.shape[axis] for axis in axes), out.wide)
    freedom = (count - Expr(1 if correction is None else correction, out.wide)).max(0)
    return [b.compute(squares.shape, lambda index: squares.at(index) / freedom), average]


@lowers(aten.var.correction)
def var(b: Builder, out: Result, x: Tensor, dims: Dims = None, **keywords: Any) -> Tensor:
    return var_mean(b, out, x, dims, **keywords)[0]


@lowers(prims.var)
def var_of_prims(b: Builder, out: Result, x: Tensor, dims: Dims, correction: Scalar | None = 1, **_: Any) -> Tensor:
    return var(b, out, x, dims, correction=correction)


def _register_search(reduction: str, position: Any, both: Any, running: Any) -> None:
    @lowers(position)
    def find(b: Builder, out: Result, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        if dim is None or not x.rank:
            x, dim = b.reshape(x, [product(x.shape)]), 0
        return b.arg_reduce(x, axis_of(x, dim), reduction)

    @lowers(both)
    def with_value(b: Builder, out: Result, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
        return [_reduce(b, out, x, axes_of(x, dim), reduction), find(b, out, x, dim)]

    @lowers(running)
    def so_far(b: Builder, out: Result, x: Tensor, dim: int) -> list[Tensor]:
        x, axis = at_least_1d(b, x), axis_of(x, dim)
        best = b.scan(x, axis, reduction)

        def if_best(index: Index) -> Expr:
            return (x.at(index).eq(best.at(index)) | x.at(index).is_nan()).select(index[axis].cast("i64"), 0)

        return [best, b.scan(b.compute(x.shape, if_best), axis, "max")]


_register_search("max", aten.argmax, aten.max.dim, aten.cummax.default)
_register_search("min", aten.argmin, aten.min.dim, aten.cummin.default)


def _register_scan(reduction: str, op: Any) -> None:
    @lowers(op)
    def lowering(b: Builder, out: Result, x: Tensor, dim: int, **_: Any) -> Tensor:
        return b.scan(b.cast(b.cast(at_least_1d(b, x), out.dtype), out.wide), axis_of(x, dim), reduction)


_register_scan("sum", aten.cumsum.default)
_register_scan("product", aten.cumprod.default)


@lowers(aten.logcumsumexp.default, aten._logcumsumexp.default)
def logcumsumexp(b: Builder, out: Result, x: Tensor, dim: int) -> Tensor:
    def add(first: Expr, second: Expr) -> Expr:
        large = first.max(second)
        return large.abs().eq(math.inf).select(large, large + (first.min(second) - large).exp().log1p())

    return b.scan_with(b.cast(at_least_1d(b, x), widened(x.dtype)), axis_of(x, dim), add)
