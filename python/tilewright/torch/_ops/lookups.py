"""Ops that read at positions from data. One that is out of range stops the kernel."""

from collections.abc import Sequence
from typing import Any

from ..._core import Builder, Expr, Tensor
from .table import Index, Result, Size, Span, at_least_1d, aten, axis_of, lowers, product, replaced


@lowers(aten.embedding)
def embedding(b: Builder, out: Result, table: Tensor, rows: Tensor, *_: Any) -> Tensor:
    return b.compute(out.shape, lambda index: table.at([rows.at(index[:-1]), index[-1]]))


@lowers(aten.index_select.default)
def index_select(b: Builder, out: Result, x: Tensor, dim: int, positions: Tensor) -> Tensor:
    x, positions, axis = at_least_1d(b, x), at_least_1d(b, positions), axis_of(x, dim)
    shape = replaced(x.shape, axis, positions.shape[0])
    return b.compute(shape, lambda index: x.at(replaced(index, axis, positions.at([index[axis]]))))


@lowers(aten.gather.default)
def gather(b: Builder, out: Result, x: Tensor, dim: int, positions: Tensor, **_: Any) -> Tensor:
    x, positions, axis = at_least_1d(b, x), at_least_1d(b, positions), axis_of(x, dim)
    if 0 in positions.shape:
        return b.full(out.shape, 0, out.dtype)
    return b.compute(positions.shape, lambda index: x.at(replaced(index, axis, positions.at(index))))


class Selection:
    """The elements `x[indices]`, by NumPy's rules for tensors among the indices."""

    def __init__(self, b: Builder, x: Tensor, indices: Sequence[Tensor | None]) -> None:
        positions = [it for entry in indices for it in _as_positions(b, entry)]
        self._sizes = x.shape
        self._given = {axis: entry for axis, entry in enumerate(positions) if entry is not None}
        common, axes = b.broadcast_shape(list(self._given.values())), list(self._given)
        # Adjacent indices leave their dimensions in place. Others bring them to the front.
        first = axes[0] if axes[-1] - axes[0] == len(axes) - 1 else 0
        self._common = slice(first, first + len(common))
        others = [size for axis, size in enumerate(x.shape) if axis not in self._given]
        self.shape: list[Size] = [*others[:first], *common, *others[first:]]
        # A mask's count is known only at run time, where it may be 1.
        if len(positions) != len(indices) or any(entry is not it for entry, it in zip(indices, positions, strict=True)):
            self._given = {axis: b.broadcast_to(entry, common) for axis, entry in self._given.items()}

    def place(self, index: Index) -> Index:
        others = iter(index[: self._common.start] + index[self._common.stop :])

        def entry(axis: int, size: Size) -> Expr:
            given = self._given.get(axis)
            return next(others) if given is None else given.broadcast_at(index[self._common]).wrapped_index(size)

        return [entry(axis, size) for axis, size in enumerate(self._sizes)]


def is_mask(entry: Tensor | None) -> bool:
    return entry is not None and entry.dtype in ("bool", "u8")


def _as_positions(b: Builder, entry: Tensor | None) -> Sequence[Tensor | None]:
    if entry is None or not is_mask(entry):
        return [entry]
    found = b.nonzero(entry)
    return [b.reshape(b.narrow(found, 1, Span(axis, 1)), found.shape[:1]) for axis in range(entry.rank)]


@lowers(aten.index.Tensor, aten._unsafe_index.Tensor)
def index(b: Builder, out: Result, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    selection = Selection(b, x, indices)
    return b.compute(selection.shape, lambda index: x.at(selection.place(index)))


@lowers(aten.nonzero.default)
def nonzero(b: Builder, out: Result, x: Tensor) -> Tensor:
    return b.nonzero(x)


@lowers(aten.masked_select.default)
def masked_select(b: Builder, out: Result, x: Tensor, mask: Tensor) -> Tensor:
    shape = b.broadcast_shape([x, mask])
    x, mask = (b.reshape(b.broadcast_to(it, shape), [product(shape)]) for it in (x, mask))
    return index(b, out, x, [mask])


@lowers(aten.masked_scatter.default)
def masked_scatter(b: Builder, out: Result, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    count, available = product(out.shape), product(source.shape)
    x, mask = (b.reshape(b.broadcast_to(it, out.shape), [count]) for it in (x, mask))
    ranks, source = b.scan(b.cast(mask, "i64"), 0, "sum"), b.reshape(source, [available])
    # One more element keeps the lookup of those that are not masked in range.
    source = b.pad(source, [1], [0], Expr(0, source.dtype))
    merged = b.compute([count], lambda index: mask.at(index).select(source.at([ranks.at(index)]), x.at(index)))
    return b.reshape(merged, out.shape)
