"""Sorting, and searching in what is sorted."""

from typing import Any

from ..._core import Builder, Expr, Tensor
from .._values import Unsupported
from .table import Index, Result, Scalar, Size, Span, at_least_1d, aten, axis_of, element, lowers, product, replaced


@lowers(aten.sort.default, aten.sort.stable)
def sort(b: Builder, out: Result, x: Tensor, dim: int = -1, descending: bool = False, **_: Any) -> list[Tensor]:
    x, axis = at_least_1d(b, x), axis_of(x, dim)
    return b.top_k(x, axis, x.shape[axis], descending)


@lowers(aten.topk.default)
def topk(
    b: Builder, out: Result, x: Tensor, k: Size, dim: int = -1, largest: bool = True, is_sorted: bool = True
) -> list[Tensor]:
    return b.top_k(at_least_1d(b, x), axis_of(x, dim), k, largest)


@lowers(aten.kthvalue.default)
def kthvalue(b: Builder, out: Result, x: Tensor, k: Size, dim: int = -1, keepdim: bool = False) -> list[Tensor]:
    return [b.narrow(part, axis_of(x, dim), Span(k - 1, 1)) for part in topk(b, out, x, k, dim, False)]


def _register_median(whole: Any, along: Any, skips_nan: bool) -> None:
    @lowers(along)
    def median(b: Builder, out: Result, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
        x, axis = at_least_1d(b, x), axis_of(x, dim)
        size = x.shape[axis]
        numbers = b.reduce_formula(x.shape, [axis], "sum", lambda index: (~x.at(index).is_nan()).cast("i64"))

        # NaNs come last, so the first of them follows the numbers.
        def place(index: Index) -> Index:
            count = numbers.at(index)
            middle = (count - 1).max(0) / 2
            return [*index[:axis], middle if skips_nan else count.eq(size).select(middle, count), *index[axis:]]

        def chosen(part: Tensor) -> Tensor:
            return b.compute(replaced(x.shape, axis), lambda index: part.at(place(index)))

        return [chosen(part) for part in sort(b, out, x, axis)]

    @lowers(whole)
    def median_of_all(b: Builder, out: Result, x: Tensor) -> Tensor:
        if 0 in x.shape:
            raise Unsupported("its operand is empty")
        return median(b, out, b.reshape(x, [product(x.shape)]), 0)[0]


_register_median(aten.median.default, aten.median.dim, skips_nan=False)
_register_median(aten.nanmedian.default, aten.nanmedian.dim, skips_nan=True)


@lowers(aten.searchsorted.Tensor, aten.searchsorted.Scalar)
def searchsorted(
    b: Builder,
    out: Result,
    sequence: Tensor,
    values: Tensor | Scalar,
    *,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    **_: Any,
) -> Tensor:
    size = sequence.shape[-1]
    if not isinstance(size, int):
        raise Unsupported("the length of its sequence is not fixed")
    is_alike = isinstance(values, Tensor) and values.dtype == sequence.dtype
    if not is_alike and not (isinstance(values, int | float) and sequence.dtype in ("f32", "f64")):
        raise Unsupported("its operands have different types")

    def search(index: Index) -> Expr:
        value, row = element(values, index, sequence.dtype), index[: sequence.rank - 1]
        low, high = Expr(0, "index"), Expr(size, "index")
        for _ in range(size.bit_length()):
            middle = (low + high) / 2
            position = middle.min(size - 1)
            found = sequence.at([*row, position if sorter is None else sorter.at([*row, position])])
            is_before = low.lt(high) & ~(found.gt(value) if right or side == "right" else found.ge(value))
            low, high = is_before.select(middle + 1, low), is_before.select(high, middle)
        return low.cast(out.dtype)

    return b.compute(out.shape, search)


@lowers(aten.bucketize.Tensor, aten.bucketize.Scalar)
def bucketize(b: Builder, out: Result, values: Tensor | Scalar, boundaries: Tensor, **keywords: Any) -> Tensor:
    return searchsorted(b, out, boundaries, values, **keywords)
