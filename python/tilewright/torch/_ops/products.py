"""Matrix products and distances."""

import math

from torch.fx import Node

from ..._core import Builder, Expr, Tensor
from .._values import traced
from .table import Index, Result, Scalar, Size, aten, element, lowers, scaled


def _open_rows(out: Result, left: Node) -> list[Size] | None:
    """The dimensions that PyTorch has merged into the rows of a product, if several of them are open.

    They are kept apart, since the compiler proves little about a product of open sizes.
    """
    if left.target not in (aten.view.default, aten._unsafe_view.default) or traced(left).ndim != 2:
        return None
    shape = out.shape_of(traced(left.args[0]))
    is_merged = shape[-1:] == out.shape_of(traced(left))[-1:]
    return shape[:-1] if is_merged and sum(not isinstance(size, int) for size in shape[:-1]) > 1 else None


def _product(b: Builder, out: Result, left: Tensor, right: Tensor, rows: list[Size] | None) -> Tensor:
    if rows is None:
        return b.matmul_as(left, right, out.wide)
    depth, columns = right.shape
    left = b.reshape(left, [*rows, depth])

    def term(index: Index, k: Index) -> Expr:
        return left.at(index[:-1] + k).cast(out.wide) * right.at(k + index[-1:]).cast(out.wide)

    return b.accumulate([*rows, columns], [depth], "sum", term)


@lowers(aten.mm.default, aten.bmm.default, aten._int_mm.default)
def matmul(b: Builder, out: Result, left: Tensor, right: Tensor) -> Tensor:
    return b.cast(_product(b, out, left, right, _open_rows(out, out.node.args[0])), out.dtype)


def _with_bias(b: Builder, out: Result, bias: Tensor, products: Tensor, beta: Scalar, alpha: Scalar) -> Tensor:
    def total(index: Index) -> Expr:
        term = scaled(products.at(index), alpha)
        # With a factor of zero, not even a NaN of the bias shows.
        return (term if beta == 0 else term + scaled(element(bias, index, out.wide), beta)).cast(out.dtype)

    return b.compute(products.shape, total)


@lowers(aten.addmm.default, aten.baddbmm.default)
def addmm(
    b: Builder, out: Result, bias: Tensor, left: Tensor, right: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1
) -> Tensor:
    rows = _open_rows(out, out.node.args[1]) if bias.rank <= 1 else None
    return _with_bias(b, out, bias, _product(b, out, left, right, rows), beta, alpha)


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
