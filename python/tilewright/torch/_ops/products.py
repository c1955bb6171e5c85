"""Matrix products and distances."""

import math

from ..._core import Builder, Expr, Tensor
from .table import Index, Result, Scalar, aten, element, lowers, scaled


@lowers(aten.mm.default, aten.bmm.default, aten._int_mm.default)
def matmul(b: Builder, out: Result, left: Tensor, right: Tensor) -> Tensor:
    return b.matmul_as(left, right, out.wide)


def _with_bias(b: Builder, out: Result, bias: Tensor, products: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    def total(index: Index) -> Expr:
        term = scaled(products.at(index), alpha)
        # With a factor of zero, not even a NaN of the bias shows.
        return (term if beta == 0 else term + scaled(element(bias, index, out.wide), beta)).cast(out.dtype)

    return b.compute(out.shape, total)


@lowers(aten.addmm.default, aten.baddbmm.default)
def addmm(
    b: Builder, out: Result, bias: Tensor, left: Tensor, right: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    return _with_bias(b, out, bias, b.with_shape(matmul(b, out, left, right), out.shape), beta, alpha)


@lowers(aten.addbmm.default)
def addbmm(
    b: Builder, out: Result, bias: Tensor, left: Tensor, right: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    def term(index: Index, summed: Index) -> Expr:
        (row, column), (batch, k) = index, summed
        return left.at([batch, row, k]).cast(out.wide) * right.at([batch, k, column]).cast(out.wide)

    return _with_bias(b, out, bias, b.accumulate(out.shape, right.shape[:2], "sum", term), beta, alpha)


@lowers(aten._cdist_forward.default)
def cdist(b: Builder, out: Result, left: Tensor, right: Tensor, p: float, mode: int | None) -> Tensor:
    def term(index: Index, summed: Index) -> Expr:
        *batch, row, column = index
        gap = element(left, [*batch, row, *summed], out.wide) - element(right, [*batch, column, *summed], out.wide)
        return gap.ne(0).cast(out.wide) if p == 0 else gap.abs().pow(1 if p == math.inf else p)

    sums = b.accumulate(out.shape, left.shape[-1:], "max" if p == math.inf else "sum", term)

    def root(index: Index) -> Expr:
        total = sums.at(index).max(0)
        return total if p in (0, math.inf) else total.sqrt() if p == 2 else total.pow(1 / p)

    return b.compute(out.shape, root)
