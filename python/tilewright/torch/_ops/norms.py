"""Softmax, and the norms of layers, groups and batches."""

from collections.abc import Callable, Sequence
from typing import Any

from ..._core import Builder, Expr, Tensor
from .._values import Unsupported
from .table import Index, Result, Scalar, Size, at_least_1d, aten, axis_of, lowers


def _register_softmax(op: Any, build: Callable[[Builder, Tensor, int], Tensor]) -> None:
    @lowers(op)
    def lowering(b: Builder, out: Result, x: Tensor, dim: int, *_: Any, **__: Any) -> Tensor:
        return build(b, b.cast(at_least_1d(b, x), out.dtype), axis_of(x, dim))


_register_softmax(aten._softmax, Builder.softmax)
_register_softmax(aten._safe_softmax, Builder.safe_softmax)
_register_softmax(aten._log_softmax, Builder.log_softmax)


def _fixed(epsilon: Scalar) -> float:
    if not isinstance(epsilon, int | float):
        raise Unsupported("its epsilon is not fixed")
    return epsilon


def _affine(x: Expr, weight: Tensor | None, bias: Tensor | None, index: Index) -> Expr:
    x = x if weight is None else x * weight.at(index).cast(x.dtype)
    return x if bias is None else x + bias.at(index).cast(x.dtype)


@lowers(aten.native_layer_norm)
def layer_norm(
    b: Builder, out: Result, x: Tensor, shape: Sequence[Size], weight: Tensor | None, bias: Tensor | None, eps: Scalar
) -> list[Tensor]:
    first = x.rank - len(shape)
    values, mean, scale = b.normalize(x, range(first, x.rank), _fixed(eps))
    result = b.compute(x.shape, lambda index: _affine(values.at(index), weight, bias, index[first:]).cast(out.dtype))
    return [result, mean, scale]


@lowers(aten.native_group_norm)
def group_norm(
    b: Builder,
    out: Result,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    batch: Size,
    channels: Size,
    pixels: Size,
    groups: int,
    eps: Scalar,
) -> list[Tensor]:
    in_groups = [groups, b.size_div(channels, groups)]
    weight, bias = (it and b.reshape(it, in_groups) for it in (weight, bias))
    values, mean, scale = b.normalize(b.reshape(x, [batch, *in_groups, pixels]), [2, 3], _fixed(eps))
    result = b.compute(values.shape, lambda index: _affine(values.at(index), weight, bias, index[1:3]).cast(out.dtype))
    return [b.reshape(result, x.shape), mean, scale]


@lowers(aten._native_batch_norm_legit_no_training)
def batch_norm(
    b: Builder,
    out: Result,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: Any,
    eps: Scalar,
) -> list[Tensor]:
    dtype = out.wide

    def factor(index: Index) -> Expr:
        return _affine(1 / (variance.at(index).cast(dtype) + Expr(eps, dtype)).sqrt(), weight, None, index)

    scale = b.compute(mean.shape, factor)
    shift = b.compute(mean.shape, lambda index: _affine(-mean.at(index).cast(dtype), scale, bias, index))
    return [b.compute(x.shape, lambda index: _affine(x.at(index).cast(dtype), scale, shift, index[1:2]).cast(x.dtype))]
