"""Ops that make a tensor from numbers."""

from typing import Any

from ..._core import Builder, Expr, Tensor
from .._values import Unsupported, dense_order, traced
from .table import Result, Scalar, aten, is_float, lowers, prims


@lowers(aten.full.default, aten.full_like.default, aten.fill.Scalar)
def full(b: Builder, out: Result, like: Any, value: Scalar, **_: Any) -> Tensor:
    if dense_order(traced(out.node)) is None:
        raise Unsupported("its result has gaps or repeats")
    return b.full(out.shape, value, out.dtype)


@lowers(aten.scalar_tensor.default)
def scalar_tensor(b: Builder, out: Result, value: Scalar, **_: Any) -> Tensor:
    return b.full([], value, out.dtype)


@lowers(aten.empty.memory_format, aten.empty_strided, aten.empty_permuted, aten.new_empty_strided)
def empty(b: Builder, out: Result, *_: Any, **__: Any) -> Tensor:
    return full(b, out, None, 0)


@lowers(aten.arange.start_step)
def arange(b: Builder, out: Result, start: Scalar, end: Any, step: Scalar = 1, **_: Any) -> Tensor:
    dtype = "f64" if is_float(out.dtype) else "i64"
    first, distance = Expr(start, dtype), Expr(step, dtype)
    return b.compute(out.shape, lambda index: (index[0].cast(dtype) * distance + first).cast(out.dtype))


@lowers(prims.iota.default)
def iota(b: Builder, out: Result, length: Any, *, start: Scalar, step: Scalar, **_: Any) -> Tensor:
    return arange(b, out, start, None, step)
