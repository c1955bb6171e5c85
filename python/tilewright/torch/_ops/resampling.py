"""Linear resizing of images, one axis at a time. The last comes first, so that later ones move whole rows."""

from collections.abc import Sequence

from ..._core import Builder, Expr, Tensor
from .._values import Unsupported
from .table import Index, Result, Scalar, Size, aten, is_float, lowers, replaced


def _source(position: Expr, size: Size, count: Size, align_corners: bool, scale: Scalar | None, dtype: str) -> Expr:
    """Where in `size` elements the result's element at `position` lies."""
    position = position.cast("i32").cast(dtype)
    if align_corners:
        return position * (Expr(size - 1, dtype) / Expr(count - 1, dtype).max(1))
    ratio = Expr(size, dtype) / Expr(count, dtype) if scale is None else (1 / Expr(scale, "f64")).cast(dtype)
    return Expr(size, "index").eq(count).select(position, ((position + 0.5) * ratio - 0.5).max(0))


def _resize(b: Builder, x: Tensor, axis: int, count: Size, align_corners: bool, scale: Scalar | None) -> Tensor:
    size = x.shape[axis]
    sources = b.compute([count], lambda index: _source(index[0], size, count, align_corners, scale, x.dtype))
    lower = b.compute([count], lambda index: sources.at(index).cast("i32").min(size - 1))
    upper = b.compute([count], lambda index: (lower.at(index) + 1).min(size - 1))
    weights = b.compute([count], lambda index: (sources.at(index) - lower.at(index).cast(x.dtype)).at_most(1))

    def mix(index: Index) -> Expr:
        first, second = (x.at(replaced(index, axis, side.at([index[axis]]))) for side in (lower, upper))
        weight = weights.at([index[axis]])
        return first * (1 - weight) + second * weight

    return b.compute(replaced(x.shape, axis, count), mix)


@lowers(aten.upsample_linear1d.default, aten.upsample_bilinear2d.default, aten.upsample_trilinear3d.default)
def upsample_linear(
    b: Builder, out: Result, x: Tensor, counts: Sequence[Size], align_corners: bool, *scales: Scalar | None
) -> Tensor:
    if not is_float(x.dtype):
        raise Unsupported("it resizes integers")
    x = b.cast(x, out.wide)
    for axis in reversed(range(2, x.rank)):
        scale = scales[axis - 2] if axis - 2 < len(scales) else None
        x = _resize(b, x, axis, out.shape[axis], align_corners, scale)
    return x
