"""Convolutions, and their gradients."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._core import Builder, Expr, Tensor
from .._values import Unsupported
from .table import Index, Result, Size, Slide, aten, lowers, per_axis, widened


class Convolution(NamedTuple):
    slides: list[Slide]
    groups: int
    bias: Tensor | None = None


def slides_of(count: int, stride: Sequence[Size], padding: Sequence[Size], dilation: Sequence[Size]) -> list[Slide]:
    slides = []
    for step, margin, gap in zip(*(per_axis(values, count) for values in (stride, padding, dilation)), strict=True):
        if not isinstance(step, int) or not isinstance(gap, int):
            raise Unsupported("its stride or dilation is not fixed")
        slides.append(Slide(step, gap, margin, margin))
    return slides


def _transposed(b: Builder, image: Tensor, weight: Tensor, how: Convolution, shape: Sequence[Size]) -> Tensor:
    """A transposed convolution that ends where `shape` does."""
    slides = []
    for slide, size, taps, wanted in zip(how.slides, image.shape[2:], weight.shape[2:], shape[2:], strict=True):
        whole = (size - 1) * slide.stride + (taps - 1) * slide.dilation + 1
        slides.append(slide._replace(after=whole - slide.before - wanted))
    return b.convolve_transposed(image, weight, how._replace(slides=slides))


@lowers(aten.convolution.default)
def convolution(
    b: Builder,
    out: Result,
    image: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[Size],
    padding: Sequence[Size],
    dilation: Sequence[Size],
    is_transposed: bool,
    output_padding: Any,
    groups: Size,
) -> Tensor:
    if not isinstance(groups, int):
        raise Unsupported("its number of groups is not fixed")
    how = Convolution(slides_of(image.rank - 2, stride, padding, dilation), groups, bias)
    return _transposed(b, image, weight, how, out.shape) if is_transposed else b.convolve(image, weight, how)


def _weight_gradient(b: Builder, image: Tensor, windows: Tensor, weight: Tensor, how: Convolution) -> Tensor:
    """`windows` has an element for each place of the filter on `image`."""
    features, channels, *taps = weight.shape
    margins = [0, 0, *(slide.before for slide in how.slides)]
    image = b.pad(image, margins, margins, Expr(0, image.dtype))
    groups = [how.groups, b.size_div(features, how.groups)]
    image = b.reshape(image, [image.shape[0], how.groups, channels, *image.shape[2:]])
    windows = b.reshape(windows, [windows.shape[0], *groups, *windows.shape[2:]])
    dtype = widened(weight.dtype)

    def term(index: Index, summed: Index) -> Expr:
        (group, feature, channel, *tap), (sample, *window) = index, summed
        places = zip(how.slides, window, tap, strict=True)
        pixel = image.at([sample, group, channel, *(at * it.stride + own * it.dilation for it, at, own in places)])
        return windows.at([sample, group, feature, *window]).cast(dtype) * pixel.cast(dtype)

    sums = b.accumulate([*groups, channels, *taps], [windows.shape[0], *windows.shape[3:]], "sum", term)
    return b.reshape(sums, weight.shape)


@lowers(aten.convolution_backward.default)
def convolution_backward(
    b: Builder,
    out: Result,
    gradient: Tensor,
    image: Tensor,
    weight: Tensor,
    bias_sizes: Any,
    stride: Sequence[Size],
    padding: Sequence[Size],
    dilation: Sequence[Size],
    is_transposed: bool,
    output_padding: Any,
    groups: Size,
    wanted: Sequence[bool],
) -> list[Tensor]:
    if not isinstance(groups, int):
        raise Unsupported("its number of groups is not fixed")
    how = Convolution(slides_of(image.rank - 2, stride, padding, dilation), groups)
    if is_transposed:
        # With much output padding, the filter fits more often than the image has elements.
        whole = b.convolve(gradient, weight, how)
        cuts = [own - found for own, found in zip(image.shape, whole.shape, strict=True)]
        of_image = b.pad(whole, [0] * image.rank, cuts, Expr(0, image.dtype))
        of_weight = _weight_gradient(b, gradient, image, weight, how)
    else:
        of_image = _transposed(b, gradient, weight, how, image.shape)
        of_weight = _weight_gradient(b, image, gradient, weight, how)
    others, dtype = [0, *range(2, gradient.rank)], widened(gradient.dtype)
    of_bias = b.reduce_formula(gradient.shape, others, "sum", lambda index: gradient.at(index).cast(dtype))
    return [of_image, of_weight, of_bias]
