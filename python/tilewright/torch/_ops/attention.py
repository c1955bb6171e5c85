"""Scaled dot-product attention of `[batch, heads, length, depth]` tensors, and its gradient."""

import math
from collections.abc import Callable

from ..._core import Builder, Expr, Tensor
from .._values import Unsupported
from .table import Index, Result, Scalar, aten, element, lowers, widened

_SWAPPED = [0, 1, 3, 2]


def _scale(query: Tensor, scale: Scalar | None) -> Expr:
    depth, dtype = query.shape[-1], widened(query.dtype)
    if scale is None and isinstance(depth, int):
        scale = 1 / math.sqrt(depth or 1)
    return Expr(Expr(depth, "f64").rsqrt() if scale is None else scale, dtype)


def _scoring(scale: Expr, dropout: Scalar, is_causal: bool, mask: Tensor | None) -> Callable[[Expr, Index], Expr]:
    if dropout != 0:
        raise Unsupported("it has dropout")

    def score(product: Expr, index: Index) -> Expr:
        result = product * scale
        if mask is not None and mask.dtype == "bool":
            result = mask.broadcast_at(index).select(result, -math.inf)
        elif mask is not None:
            result = result + element(mask, index, result.dtype)
        return index[-1].le(index[-2]).select(result, -math.inf) if is_causal else result

    return score


def _scores(b: Builder, query: Tensor, key: Tensor, score: Callable[[Expr, Index], Expr]) -> Tensor:
    products = b.grouped_matmul(query, b.transpose(key, _SWAPPED))
    return b.compute(products.shape, lambda index: score(products.at(index), index))


def _log_sum_exp(b: Builder, scores: Tensor) -> Tensor:
    """Zero for a query that sees no key."""
    greatest = b.reduce_formula(scores.shape, [3], "max", scores.at)
    sums = b.reduce_formula(scores.shape, [3], "sum", lambda index: (scores.at(index) - greatest.at(index[:3])).exp())

    def total(index: Index) -> Expr:
        return greatest.at(index).ne(-math.inf).select(greatest.at(index) + sums.at(index).log(), 0)

    return b.compute(sums.shape, total)


@lowers(aten._scaled_dot_product_flash_attention_for_cpu)
def attention(
    b: Builder,
    out: Result,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: Scalar = 0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: Scalar | None = None,
) -> list[Tensor]:
    score = _scoring(_scale(query, scale), dropout, is_causal, attn_mask)
    # Only the gradient needs the second result. Otherwise it is dead code.
    return [b.attention(query, key, value, score), _log_sum_exp(b, _scores(b, query, key, score))]


def _summed_over_groups(b: Builder, gradient: Tensor, like: Tensor) -> Tensor:
    """From a gradient for each query head, one for each head of `like`."""
    batch, heads, *rest = like.shape
    if gradient.shape[1] == heads:
        return gradient
    grouped = b.reshape(gradient, [batch, heads, b.size_div(gradient.shape[1], heads), *rest])
    return b.reduce_formula(grouped.shape, [2], "sum", grouped.at)


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward)
def attention_backward(
    b: Builder,
    out: Result,
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    log_sum_exp: Tensor,
    dropout: Scalar,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: Scalar | None = None,
) -> list[Tensor]:
    factor, dtype = _scale(query, scale), out.wide
    scores = _scores(b, query, key, _scoring(factor, dropout, is_causal, attn_mask))
    weights = b.compute(scores.shape, lambda index: (scores.at(index) - log_sum_exp.at(index[:3])).exp())
    of_weights = b.grouped_matmul(gradient, b.transpose(value, _SWAPPED))
    offsets = b.reduce_formula(
        result.shape, [3], "sum", lambda index: gradient.at(index).cast(dtype) * result.at(index).cast(dtype)
    )
    of_products = b.compute(
        scores.shape, lambda index: weights.at(index) * (of_weights.at(index) - offsets.at(index[:3])) * factor
    )
    of_key = b.matmul_as(b.transpose(of_products, _SWAPPED), query, dtype)
    of_value = b.matmul_as(b.transpose(weights, _SWAPPED), gradient, dtype)
    return [
        b.grouped_matmul(of_products, key),
        _summed_over_groups(b, of_key, key),
        _summed_over_groups(b, of_value, value),
    ]
