"""Ops that write at positions from data, in order. One that is out of range stops the kernel."""

from collections.abc import Callable, Sequence

from ..._core import Builder, Expr, Tensor
from .lookups import Selection, is_mask
from .table import Index, Result, Scalar, Size, at_least_1d, aten, axis_of, element, lowers, product, replaced

_REDUCTIONS = {
    "add": "sum",
    "amax": "max",
    "amin": "min",
    "mean": "sum",
    "multiply": "product",
    "prod": "product",
    "sum": "sum",
}


def _write(
    b: Builder,
    x: Tensor,
    shape: Sequence[Size],
    place: Callable[[Index], Index],
    update: Callable[[Index], Expr],
    reduce: str | None,
    include_self: bool = True,
) -> Tensor:
    """Writes `update` to `place` for each index of `shape`. `reduce` is PyTorch's name of how it meets what is there."""
    if reduce is None:
        return b.scatter(x, shape, place, lambda index, _: update(index))
    reduction = _REDUCTIONS[reduce]
    start = x if include_self else b.scatter(x, shape, place, lambda *_: Expr.neutral(reduction, x.dtype))
    total = b.scatter(start, shape, place, lambda index, old: old.combine(reduction, update(index)))
    if reduce != "mean":
        return total
    counts = b.scatter(b.full(x.shape, int(include_self), "i64"), shape, place, lambda _, old: old + 1)

    def mean(index: Index) -> Expr:
        count = counts.at(index).max(1).cast(x.dtype)
        return total.at(index).floor_div(count) if x.dtype[0] in "iu" else total.at(index) / count

    return b.compute(x.shape, mean)


@lowers(aten.index_put.default, aten._unsafe_index_put.default)
def index_put(
    b: Builder, out: Result, x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    mask = indices[0]
    if len(indices) == 1 and mask is not None and is_mask(mask) and product(values.shape) == 1:

        def choice(index: Index) -> Expr:
            new = x.at(index) + values.item() if accumulate else values.item()
            return mask.at(index[: mask.rank]).select(new, x.at(index))

        return b.compute(x.shape, choice)
    selection = Selection(b, x, indices)
    values = b.reshape(values, values.shape[max(values.rank - len(selection.shape), 0) :])
    if any(map(is_mask, indices)):
        values = b.broadcast_to(values, selection.shape)
    reduce = "sum" if accumulate else None
    return _write(b, x, selection.shape, selection.place, lambda index: element(values, index, x.dtype), reduce)


@lowers(aten.put.default)
def put(b: Builder, out: Result, x: Tensor, positions: Tensor, values: Tensor, accumulate: bool = False) -> Tensor:
    x, positions, values = (b.reshape(it, [product(it.shape)]) for it in (x, positions, values))
    return b.reshape(index_put(b, out, x, [positions], values, accumulate), out.shape)


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce, aten.scatter_reduce.two)
def scatter(
    b: Builder,
    out: Result,
    x: Tensor,
    dim: int,
    positions: Tensor,
    source: Tensor | Scalar,
    reduce: str | None = None,
    include_self: bool = True,
) -> Tensor:
    if 0 in positions.shape:
        return x
    x, positions, axis = at_least_1d(b, x), at_least_1d(b, positions), axis_of(x, dim)
    updates = at_least_1d(b, source) if isinstance(source, Tensor) else b.full(positions.shape, source, x.dtype)

    def place(index: Index) -> Index:
        return replaced(index, axis, positions.at(index))

    return _write(b, x, positions.shape, place, updates.at, reduce, include_self)


@lowers(aten.scatter_add.default)
def scatter_add(b: Builder, out: Result, x: Tensor, dim: int, positions: Tensor, source: Tensor) -> Tensor:
    return scatter(b, out, x, dim, positions, source, "sum")


@lowers(aten.index_reduce.default)
def index_reduce(
    b: Builder,
    out: Result,
    x: Tensor,
    dim: int,
    positions: Tensor,
    source: Tensor,
    reduce: str,
    include_self: bool = True,
) -> Tensor:
    axis = axis_of(x, dim)
    x, positions, source = (at_least_1d(b, it) for it in (x, positions, source))

    def place(index: Index) -> Index:
        return replaced(index, axis, positions.at([index[axis]]))

    return _write(b, x, source.shape, place, source.at, reduce, include_self)
