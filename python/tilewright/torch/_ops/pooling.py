"""Poolings, with fixed and with adaptive windows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._core import Builder, Expr, Tensor
from .convolutions import slides_of
from .table import Index, Result, Size, Slide, aten, lowers, per_axis, product, replaced, widened


class Pooling(NamedTuple):
    taps: list[Size]
    slides: list[Slide]
    rounds_up: bool


def _batched(b: Builder, x: Tensor, spatial: int) -> Tensor:
    return x if x.rank == spatial + 2 else b.reshape(x, [1, *x.shape])


def _spread(b: Builder, shares: Tensor, axis: int, size: Size, taps: Size, slide: Slide) -> Tensor:
    """For each of `size` elements, the sum of the shares of the windows that hold it."""
    count = shares.shape[axis]

    def share(index: Index, earlier: Index) -> Expr:
        position = index[axis] + slide.before
        window = position / slide.stride - earlier[0]
        holds = window.ge(0) & window.lt(count) & (position - window * slide.stride).lt(taps)
        return holds.select(shares.at(replaced(index, axis, window.max(0).min(count - 1))), 0)

    overlapping = b.size_div(taps + slide.stride - 1, slide.stride)
    return b.accumulate(replaced(shares.shape, axis, size), [overlapping], "sum", share)


def _register_windows(spatial: int, maximum: Any, average: Any, average_backward: Any) -> None:
    @lowers(maximum)
    def max_pool(
        b: Builder,
        out: Result,
        x: Tensor,
        taps: Sequence[Size],
        stride: Sequence[Size] = (),
        padding: Sequence[Size] = (0,),
        dilation: Sequence[Size] = (1,),
        ceil_mode: bool = False,
    ) -> list[Tensor]:
        how = Pooling(per_axis(taps, spatial), slides_of(spatial, stride or taps, padding, dilation), ceil_mode)
        image = _batched(b, x, spatial)
        maxima = b.pool(image, how, "max")
        return [maxima, b.pool_positions(image, how, maxima)]

    @lowers(average)
    def average_pool(
        b: Builder,
        out: Result,
        x: Tensor,
        taps: Sequence[Size],
        stride: Sequence[Size] = (),
        padding: Sequence[Size] = (0,),
        ceil_mode: bool = False,
        counts_padding: bool = True,
        divisor: int | None = None,
    ) -> Tensor:
        how = Pooling(per_axis(taps, spatial), slides_of(spatial, stride or taps, padding, [1]), ceil_mode)
        image = _batched(b, x, spatial)
        if divisor is None:
            return b.average_pool(image, how, counts_padding)
        sums = b.pool(b.cast(image, out.wide), how, "sum")
        return b.compute(sums.shape, lambda index: sums.at(index) / divisor)

    @lowers(average_backward)
    def average_pool_backward(
        b: Builder,
        out: Result,
        gradient: Tensor,
        x: Tensor,
        taps: Sequence[Size],
        stride: Sequence[Size],
        padding: Sequence[Size],
        ceil_mode: bool,
        *options: Any,
    ) -> Tensor:
        # Pooling ones gives what each window divides by.
        ones = b.full([1, 1, *x.shape[-spatial:]], 1, out.wide)
        how = Pooling(per_axis(taps, spatial), slides_of(spatial, stride or taps, padding, [1]), ceil_mode)
        means, sums = average_pool(b, out, ones, taps, stride, padding, ceil_mode, *options), b.pool(ones, how, "sum")
        windows = _batched(b, gradient, spatial)

        def share(index: Index) -> Expr:
            return windows.at(index).cast(out.wide) * (means.broadcast_at(index) / sums.broadcast_at(index))

        shares = b.compute(windows.shape, share)
        for axis, (size, length, slide) in enumerate(zip(x.shape[-spatial:], how.taps, how.slides, strict=True), 2):
            shares = _spread(b, shares, axis, size, length, slide)
        return shares


class _Window(NamedTuple):
    """Number `position` of the `count` windows that cover `size` elements."""

    start: Expr
    end: Expr

    @staticmethod
    def at(position: Expr, count: Size, size: Size) -> "_Window":
        return _Window(position * size / count, ((position + 1) * size + count - 1) / count)


def _longest_window(b: Builder, size: Size, count: Size) -> Size:
    return b.size_min(b.size_div(size + count - 1, count) + 1, size)


def _adaptive_mean(b: Builder, x: Tensor, axis: int, count: Size) -> Tensor:
    size = x.shape[axis]

    def share(index: Index, tap: Index) -> Expr:
        start, end = _Window.at(index[axis], count, size)
        value = x.at(replaced(index, axis, (start + tap[0]).min(end - 1)))
        return (start + tap[0]).lt(end).select(value / (end - start).cast(x.dtype), 0)

    return b.accumulate(replaced(x.shape, axis, count), [_longest_window(b, size, count)], "sum", share)


def _adaptive_mean_gradient(b: Builder, gradient: Tensor, axis: int, size: Size) -> Tensor:
    count = gradient.shape[axis]

    # The windows that hold an element are themselves a window, with the two counts swapped.
    def share(index: Index, tap: Index) -> Expr:
        first, last = _Window.at(index[axis], size, count)
        window = (first + tap[0]).min(last - 1)
        start, end = _Window.at(window, count, size)
        value = gradient.at(replaced(index, axis, window)) / (end - start).cast(gradient.dtype)
        return (first + tap[0]).lt(last).select(value, 0)

    return b.accumulate(replaced(gradient.shape, axis, size), [_longest_window(b, count, size)], "sum", share)


def _register_adaptive(spatial: int, maximum: Any, average: Any, average_backward: Any) -> None:
    @lowers(average)
    def average_pool(b: Builder, out: Result, x: Tensor, _: Any) -> Tensor:
        sizes, counts = x.shape[-spatial:], out.shape[-spatial:]
        pairs = zip(sizes, counts, strict=True)
        taps = [size // n for size, n in pairs if isinstance(size, int) and isinstance(n, int) and n and size % n == 0]
        if len(taps) == spatial:
            how = Pooling([*taps], slides_of(spatial, taps, [0], [1]), False)
            return b.average_pool(_batched(b, x, spatial), how, True)
        x = b.cast(x, out.wide)
        for axis in range(x.rank - spatial, x.rank):
            x = _adaptive_mean(b, x, axis, out.shape[axis])
        return x

    @lowers(average_backward)
    def average_pool_backward(b: Builder, out: Result, gradient: Tensor, x: Tensor) -> Tensor:
        gradient = b.cast(gradient, out.wide)
        for axis in range(x.rank - spatial, x.rank):
            gradient = _adaptive_mean_gradient(b, gradient, axis, x.shape[axis])
        return gradient

    @lowers(maximum)
    def max_pool(b: Builder, out: Result, x: Tensor, _: Any) -> list[Tensor]:
        sizes, counts = x.shape[-spatial:], out.shape[-spatial:]
        longest = [_longest_window(b, size, count) for size, count in zip(sizes, counts, strict=True)]

        # A tap beyond a shorter window repeats its last element.
        def place(index: Index, taps: Index) -> Index:
            windows = map(_Window.at, index[-spatial:], counts, sizes)
            return [(window.start + tap).min(window.end - 1) for window, tap in zip(windows, taps, strict=True)]

        def value(index: Index, taps: Index) -> Expr:
            return x.at(index[:-spatial] + place(index, taps))

        maxima = b.accumulate(out.shape, longest, "max", value)

        def position(index: Index, taps: Index) -> Expr:
            wins = value(index, taps).eq(maxima.at(index)) | value(index, taps).is_nan()
            return wins.select(Expr.flat_index(place(index, taps), sizes).cast("i64"), Expr.neutral("min", "i64"))

        return [maxima, b.accumulate(out.shape, longest, "min", position)]


def _register_max_backward(spatial: int, *ops: Any) -> None:
    @lowers(*ops)
    def max_pool_backward(b: Builder, out: Result, gradient: Tensor, x: Tensor, *others: Any) -> Tensor:
        positions, dtype = others[-1], widened(x.dtype)
        zeros = b.full([*x.shape[:-spatial], product(x.shape[-spatial:])], 0, dtype)
        return b.scatter(
            zeros,
            gradient.shape,
            lambda index: [*index[:-spatial], positions.at(index)],
            lambda index, old: old + gradient.at(index).cast(dtype),
        )


_register_windows(2, aten.max_pool2d_with_indices, aten.avg_pool2d, aten.avg_pool2d_backward)
_register_windows(3, aten.max_pool3d_with_indices, aten.avg_pool3d, aten.avg_pool3d_backward)
_register_adaptive(2, aten.adaptive_max_pool2d, aten._adaptive_avg_pool2d, aten._adaptive_avg_pool2d_backward)
_register_adaptive(3, aten.adaptive_max_pool3d, aten._adaptive_avg_pool3d, aten._adaptive_avg_pool3d_backward)
_register_max_backward(2, aten.max_pool2d_with_indices_backward, aten.adaptive_max_pool2d_backward)
_register_max_backward(3, aten.max_pool3d_with_indices_backward, aten.adaptive_max_pool3d_backward)
