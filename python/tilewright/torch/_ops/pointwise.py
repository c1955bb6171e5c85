"""Ops that compute each element from the elements of their broadcast operands."""

import math
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import inductor_prims
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes
from torch.fx.node import map_arg

from ..._core import Builder, Expr, Tensor
from .._values import DTYPES, Unsupported, traced
from .table import Index, Result, Scalar, aten, element, is_float, lowers, prims, scaled, widened

Formula = Callable[..., Expr]


def _promoted(out: Result) -> str:
    """The type in which PyTorch compares the first two operands."""
    operands = map_arg(out.node.args[:2], traced)
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    dtype = elementwise_dtypes(
        *(it if not isinstance(it, torch.SymBool) else True for it in operands), type_promotion_kind=kind
    )[1]
    if dtype not in DTYPES:
        raise Unsupported(f"it computes in {dtype}")
    return DTYPES[dtype]


def pointwise(*ops: Any, dtype: Callable[[Result], str] = lambda out: out.wide) -> Callable[[Formula], Formula]:
    """The formula gets each tensor and number as an expression of `dtype`."""

    def register(formula: Formula) -> Formula:
        @lowers(*ops)
        def lowering(b: Builder, out: Result, *arguments: Any, **keywords: Any) -> Tensor:
            computed_in = dtype(out)

            def operand(value: Any, index: Index) -> Any:
                if isinstance(value, complex):
                    raise Unsupported("an operand is complex")
                if value is None or isinstance(value, str):
                    return value
                return element(value, index, computed_in).cast(widened(computed_in))

            def one(index: Index) -> Expr:
                named = {name: operand(value, index) for name, value in keywords.items()}
                return formula(*(operand(value, index) for value in arguments), **named).cast(out.dtype)

            return b.compute(out.shape, one)

        return formula

    return register


def _register(formulas: dict[str, Formula], dtype: Callable[[Result], str] = lambda out: out.wide) -> None:
    for name, formula in formulas.items():
        pointwise(getattr(aten, name), dtype=dtype)(formula)


_SAME_NAMES = """abs acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc exp exp2 expm1 floor log log10
log1p log2 relu rsqrt sigmoid sin sinh sqrt tan tanh trunc"""
_register({name: getattr(Expr, name) for name in _SAME_NAMES.split()})
_register(
    {
        "bitwise_and": operator.and_,
        "bitwise_not": operator.invert,
        "bitwise_or": operator.or_,
        "bitwise_xor": operator.xor,
        "conj_physical": lambda x: x,
        "fmax": Expr.max_number,
        "fmin": Expr.min_number,
        "fmod": operator.mod,
        "maximum": Expr.max,
        "minimum": Expr.min,
        "mul": operator.mul,
        "neg": operator.neg,
        "reciprocal": lambda x: 1 / x,
        "remainder": Expr.modulo,
        "silu": lambda x: x / ((-x).exp() + 1),
    }
)
_register({name: getattr(Expr, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}, _promoted)
_register({"isnan": Expr.is_nan, "isinf": Expr.is_infinite}, _promoted)
_register(
    {
        "logical_and": operator.and_,
        "logical_not": operator.invert,
        "logical_or": operator.or_,
        "logical_xor": operator.xor,
    }
)


@pointwise(aten.add)
def add(x: Expr, y: Expr, alpha: Scalar = 1) -> Expr:
    return x + scaled(y, alpha)


@pointwise(aten.sub)
def sub(x: Expr, y: Expr, alpha: Scalar = 1) -> Expr:
    return x - scaled(y, alpha)


@pointwise(inductor_prims.fma)
def fma(x: Expr, y: Expr, z: Expr) -> Expr:
    return x * y + z


@pointwise(aten.div, aten.true_divide)
def div(x: Expr, y: Expr, rounding_mode: str | None = None) -> Expr:
    if rounding_mode != "floor":
        return (x / y).trunc() if rounding_mode else x / y
    if not is_float(x.dtype):
        return x.floor_div(y)
    # The plain quotient may round up to a whole number. That of the exact multiple is off by a rounding at most.
    rest = x % y
    whole = ((x - rest) / y).round_even() - (rest.ne(0) & (rest.lt(0) ^ y.lt(0))).cast(x.dtype)
    return y.eq(0).select(x / y, whole.eq(0).select(Expr(0, x.dtype).copysign(x / y), whole))


@pointwise(aten.pow)
def power(x: Expr, y: Expr) -> Expr:
    if not is_float(x.dtype):
        # Only 1 and -1 have a whole reciprocal.
        return (
            y.lt(0).select(x.abs().eq(1).select(x.pow(y & 1), 0), x.pow(y.max(0))) if y.constant is None else x.pow(y)
        )
    shortcuts: dict[float | None, Callable[[], Expr]] = {
        0.5: x.sqrt,
        -0.5: x.rsqrt,
        -1: lambda: 1 / x,
        -2: lambda: 1 / (x * x),
    }
    return shortcuts.get(y.constant, lambda: x.pow(y))()


def _is_within_width(x: Expr, amount: Expr) -> Expr:
    return amount.ge(0) & amount.lt(int(x.dtype[1:]))


@pointwise(aten.bitwise_left_shift, aten.__lshift__)
def shift_left(x: Expr, amount: Expr) -> Expr:
    fits = _is_within_width(x, amount)
    return fits.select(x << fits.select(amount, 0), 0)


@pointwise(aten.bitwise_right_shift, aten.__rshift__)
def shift_right(x: Expr, amount: Expr) -> Expr:
    fits = _is_within_width(x, amount)
    return fits.select(x >> fits.select(amount, 0), -x.lt(0).cast(x.dtype))


@pointwise(aten.sign)
def sign(x: Expr) -> Expr:
    return x if x.dtype == "bool" else x.gt(0).cast(x.dtype) - x.lt(0).cast(x.dtype)


@pointwise(aten.signbit, dtype=_promoted)
def signbit(x: Expr) -> Expr:
    return (x.bitcast(f"i{x.dtype[1:]}") if is_float(x.dtype) else x).lt(0)


@pointwise(aten.angle)
def angle(x: Expr) -> Expr:
    return x.is_nan().select(x, x.lt(0).cast(x.dtype) * math.pi)


@pointwise(aten.hypot)
def hypot(x: Expr, y: Expr) -> Expr:
    large, small = x.abs().max(y.abs()), x.abs().min(y.abs())
    length = large.eq(0).select(large, large * ((small / large).pow(2) + 1).sqrt())
    return (x.is_infinite() | y.is_infinite()).select(Expr(math.inf, x.dtype), length)


@pointwise(aten.round)
def round_to(x: Expr, decimals: Expr | None = None) -> Expr:
    digits = (decimals and decimals.constant) or 0
    if not digits:
        return x.round_even()
    unit = 10 ** abs(digits)
    return (x * unit).round_even() / unit if digits > 0 else (x / unit).round_even() * unit


def _is_number(bound: Expr) -> bool:
    return bound.constant is not None and not math.isnan(bound.constant)


@pointwise(aten.clamp)
def clamp(x: Expr, low: Expr | None = None, high: Expr | None = None) -> Expr:
    if low is not None:
        x = x.at_least(low) if _is_number(low) else x.max(low)
    if high is not None:
        x = x.at_most(high) if _is_number(high) else x.min(high)
    return x


@pointwise(aten.hardtanh)
def hardtanh(x: Expr, low: Scalar = -1, high: Scalar = 1) -> Expr:
    return clamp(x, Expr(low, x.dtype), Expr(high, x.dtype))


@pointwise(aten.leaky_relu)
def leaky_relu(x: Expr, slope: Scalar = 0.01) -> Expr:
    return x.leaky_relu(slope)


@pointwise(aten.elu)
def elu(x: Expr, alpha: Scalar = 1, scale: Scalar = 1, input_scale: Scalar = 1) -> Expr:
    return scaled(x.gt(0).select(x, scaled(scaled(x, input_scale).expm1(), alpha)), scale)


@pointwise(aten.gelu)
def gelu(x: Expr, approximate: str = "none") -> Expr:
    return x.gelu_tanh() if approximate == "tanh" else x.gelu()


@lowers(aten.where.self)
def where(b: Builder, out: Result, condition: Tensor, yes: Tensor, no: Tensor) -> Tensor:
    def choice(index: Index) -> Expr:
        return condition.broadcast_at(index).select(element(yes, index, out.dtype), element(no, index, out.dtype))

    return b.compute(out.shape, choice)


@lowers(aten._to_copy, aten.clone, aten.lift_fresh_copy, aten._lazy_clone, prims.convert_element_type)
def convert(b: Builder, out: Result, x: Tensor, *_: Any, **__: Any) -> Tensor:
    # A negative float wraps around, as it does in PyTorch's loops.
    if is_float(x.dtype) and out.dtype in ("u8", "i8", "u16", "i16", "u32"):
        return b.compute(out.shape, lambda index: x.at(index).cast("i64").cast(out.dtype))
    return x


@lowers(aten.copy.default)
def copy(b: Builder, out: Result, target: Tensor, source: Tensor | Scalar, non_blocking: bool = False) -> Tensor:
    return b.broadcast_to(source, out.shape) if isinstance(source, Tensor) else b.full(out.shape, source, out.dtype)
