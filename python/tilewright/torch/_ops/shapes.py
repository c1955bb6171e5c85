"""Ops that only move elements: views, slices, concatenation and padding."""

from collections.abc import Sequence
from typing import Any

from ..._core import Builder, Expr, Tensor
from .._values import Unsupported, dense_order, traced
from .table import Index, Result, Scalar, Size, Span, aten, axis_of, lowers, prims, product, replaced, without


@lowers(aten.view.default, aten._unsafe_view, aten.squeeze.dims, aten.unsqueeze, aten.alias, aten.detach)
def reshape(b: Builder, out: Result, x: Tensor, *_: Any) -> Tensor:
    return b.reshape(x, out.shape)


@lowers(aten.view.dtype)
def reinterpret(b: Builder, out: Result, x: Tensor, dtype: Any) -> Tensor:
    if x.shape != out.shape or "bool" in (x.dtype, out.dtype):
        raise Unsupported("it changes the width of the elements")
    return b.compute(out.shape, lambda index: x.at(index).bitcast(out.dtype))


@lowers(aten.permute)
def permute(b: Builder, out: Result, x: Tensor, dims: Sequence[int]) -> Tensor:
    return b.transpose(x, [axis_of(x, dim) for dim in dims])


@lowers(aten.expand)
def expand(b: Builder, out: Result, x: Tensor, *_: Any, **__: Any) -> Tensor:
    return b.broadcast_to(x, out.shape)


@lowers(prims.broadcast_in_dim)
def broadcast_in_dim(b: Builder, out: Result, x: Tensor, shape: Any, dims: Sequence[int]) -> Tensor:
    return b.compute(out.shape, lambda index: x.broadcast_at([index[dim] for dim in dims]))


@lowers(aten.repeat)
def repeat(b: Builder, out: Result, x: Tensor, counts: Sequence[Size]) -> Tensor:
    return b.tile(b.reshape(x, [*[1] * (len(counts) - x.rank), *x.shape]), counts)


def _position(b: Builder, position: Size, size: Size) -> Size:
    """A negative one counts from the end."""
    return position + b.size_less(position, 0) * size


def _start(b: Builder, start: Size | None, size: Size) -> Size:
    return b.size_min(b.size_max(_position(b, start or 0, size), 0), size)


@lowers(aten.slice.Tensor)
def slice_along(
    b: Builder, out: Result, x: Tensor, dim: int = 0, start: Size | None = None, end: Any = None, step: Size = 1
) -> Tensor:
    axis = axis_of(x, dim)
    return b.narrow(x, axis, Span(_start(b, start, x.shape[axis]), out.shape[axis], step))


@lowers(aten.select.int)
def select(b: Builder, out: Result, x: Tensor, dim: int, position: Size) -> Tensor:
    axis = axis_of(x, dim)
    return b.narrow(x, axis, Span(_position(b, position, x.shape[axis]), 1))


@lowers(aten.split_with_sizes)
def split(b: Builder, out: Result, x: Tensor, sizes: Sequence[Size], dim: int = 0) -> list[Tensor]:
    parts = []
    start: Size = 0
    for size in sizes:
        parts.append(b.narrow(x, axis_of(x, dim), Span(start, size)))
        start = start + size
    return parts


def _with_part(b: Builder, x: Tensor, axis: int, span: Span, part: Tensor) -> Tensor:
    spans = replaced([Span(0, size) for size in x.shape], axis, span)
    return b.with_slice(x, spans, b.broadcast_to(b.cast(part, x.dtype), [span.length for span in spans]))


@lowers(aten.slice_scatter)
def slice_scatter(
    b: Builder,
    out: Result,
    x: Tensor,
    part: Tensor,
    dim: int = 0,
    start: Size | None = None,
    end: Any = None,
    step: Size = 1,
) -> Tensor:
    axis = axis_of(x, dim)
    return _with_part(b, x, axis, Span(_start(b, start, x.shape[axis]), part.shape[axis], step), part)


@lowers(aten.select_scatter)
def select_scatter(b: Builder, out: Result, x: Tensor, part: Tensor, dim: int, position: Size) -> Tensor:
    axis = axis_of(x, dim)
    part = b.reshape(b.broadcast_to(part, without(x.shape, [axis])), replaced(x.shape, axis, 1))
    return _with_part(b, x, axis, Span(_position(b, position, x.shape[axis]), 1), part)


def _on_diagonal(index: Index, starts: dict[int, int]) -> Index:
    """The last entry runs along the two axes of `starts`."""
    others = iter(index)
    return [index[-1] + starts[axis] if axis in starts else next(others) for axis in range(len(index) + 1)]


@lowers(aten.diagonal.default)
def diagonal(b: Builder, out: Result, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    starts = {axis_of(x, dim1): max(-offset, 0), axis_of(x, dim2): max(offset, 0)}
    return b.compute(out.shape, lambda index: x.at(_on_diagonal(index, starts)))


@lowers(aten.diagonal_scatter)
def diagonal_scatter(
    b: Builder, out: Result, x: Tensor, part: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    starts = {axis_of(x, dim1): max(-offset, 0), axis_of(x, dim2): max(offset, 0)}
    return b.scatter(
        x, part.shape, lambda index: _on_diagonal(index, starts), lambda index, _: part.at(index).cast(x.dtype)
    )


@lowers(aten.unfold)
def unfold(b: Builder, out: Result, x: Tensor, dim: int, size: Size, step: Size) -> Tensor:
    if not x.rank:
        return b.broadcast_to(x, out.shape)
    axis = axis_of(x, dim)
    return b.compute(out.shape, lambda index: x.at(replaced(index[:-1], axis, index[axis] * step + index[-1])))


@lowers(aten.as_strided)
def as_strided(
    b: Builder, out: Result, x: Tensor, shape: Any, strides: Sequence[Size], offset: Size | None = None
) -> Tensor:
    source = out.node.args[0]
    order = dense_order(traced(source))
    is_whole = hasattr(source.target, "is_view") and not source.target.is_view
    if order is None or not is_whole:
        raise Unsupported("it may reach memory outside its operand")
    memory = b.reshape(b.transpose(x, order), [product(x.shape)])

    def source_of(index: Index) -> Expr:
        steps = (entry * stride for entry, stride in zip(index, strides, strict=True))
        return memory.at([sum(steps, Expr(offset or 0, "index"))])

    return b.compute(out.shape, source_of)


@lowers(aten.flip)
def flip(b: Builder, out: Result, x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims if x.rank else ():
        x = b.flip(x, axis_of(x, dim))
    return x


@lowers(aten.cat.default)
def cat(b: Builder, out: Result, parts: Sequence[Tensor], dim: int = 0) -> Tensor:
    # An empty vector goes with any rank.
    filled = [b.cast(part, out.dtype) for part in parts if part.shape != [0]]
    return b.concat(filled, dim % len(out.shape)) if filled else parts[0]


def _pad(b: Builder, x: Tensor, amounts: Sequence[Size], mode: Expr | str) -> Tensor:
    """The amounts come in pairs, from the last dimension on."""
    whole = [*amounts, *[0] * (2 * x.rank - len(amounts))]
    return b.pad(x, whole[0::2][::-1], whole[1::2][::-1], mode)


@lowers(aten.constant_pad_nd)
def constant_pad(b: Builder, out: Result, x: Tensor, amounts: Sequence[Size], value: Scalar = 0) -> Tensor:
    return _pad(b, x, amounts, Expr(value, x.dtype))
