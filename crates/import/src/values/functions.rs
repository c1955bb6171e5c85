//! Mathematical functions and activations, as expressions.

use super::{DType, Expr, IntoExpr, Number};
use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};
use tilewright_ir::OpKind;
use tilewright_ir::dialects::math;

/// Up to this, a whole power is multiplied out, which loses at most a few roundings.
const MAX_MULTIPLIED_POWER: i32 = 4;

macro_rules! functions {
    (of_floats { $($name:ident = $op:ident,)* } roundings { $($round:ident = $round_op:ident,)* }) => {
        impl Expr {
            $(pub fn $name(&self) -> Self {
                self.of_float(math::$op::KIND)
            })*

            $(/// An integer stays as it is.
            pub fn $round(&self) -> Self {
                if self.dtype().is_float() { self.of_float(math::$round_op::KIND) } else { self.clone() }
            })*
        }
    };
}

functions! {
    of_floats {
        acos = Acos, acosh = Acosh, asin = Asin, asinh = Asinh, atan = Atan, atanh = Atanh,
        cbrt = Cbrt, cos = Cos, cosh = Cosh, erf = Erf, erfc = Erfc, exp = Exp, exp2 = Exp2,
        expm1 = ExpM1, log = Log, log10 = Log10, log1p = Log1p, log2 = Log2, rsqrt = Rsqrt,
        sin = Sin, sinh = Sinh, sqrt = Sqrt, tan = Tan, tanh = Tanh,
    }
    roundings { ceil = Ceil, floor = Floor, round_even = RoundEven, round_away = Round, trunc = Trunc, }
}

impl Expr {
    fn of_float(&self, kind: OpKind) -> Self {
        match self.dtype() {
            dtype if dtype.is_float() => Self::apply(kind, dtype, vec![self.clone()]),
            dtype => Self::invalid(dtype, format!("expected a float, but found {dtype}")),
        }
    }

    pub fn atan2(&self, x: impl IntoExpr) -> Self {
        self.binary_float(x, math::Atan2::KIND)
    }

    pub fn copysign(&self, sign: impl IntoExpr) -> Self {
        self.binary_float(sign, math::CopySign::KIND)
    }

    pub fn pow(&self, exponent: impl IntoExpr) -> Self {
        let [base, exponent] = self.paired(exponent);
        let constant = exponent.as_number().and_then(Number::as_float);
        if let Some(power) =
            (1..=MAX_MULTIPLIED_POWER).find(|&power| constant == Some(power.into()))
        {
            return base.widely(|base| (1..power).fold(base.clone(), |all, _| all * &base));
        }
        match base.dtype() {
            dtype if dtype.is_float() => base.binary_float(exponent, math::PowF::KIND),
            dtype => {
                let operands = vec![base.cast(DType::I64), exponent.cast(DType::I64)];
                Self::apply(math::IPowI::KIND, DType::I64, operands).cast(dtype)
            }
        }
    }

    pub fn is_nan(&self) -> Self {
        if self.dtype().is_float() { self.ne(self) } else { Self::number(0, DType::Bool) }
    }

    pub fn is_infinite(&self) -> Self {
        match self.dtype().is_float() {
            true => self.abs().eq(f64::INFINITY),
            false => Self::number(0, DType::Bool),
        }
    }

    /// -1 or 1, or itself if it is zero or NaN.
    pub fn sign(&self) -> Self {
        let [one, minus_one] = [1, -1].map(|value: i64| Self::number(value, self.dtype()));
        self.gt(0).select(one, self.lt(0).select(minus_one, self))
    }

    pub fn relu(&self) -> Self {
        self.at_least(0)
    }

    pub fn leaky_relu(&self, slope: impl IntoExpr) -> Self {
        self.lt(0).select(self * slope, self)
    }

    pub fn sigmoid(&self) -> Self {
        self.widely(|x| 1.0 / ((-x).exp() + 1.0))
    }

    /// `log(1 + e^x)`, without overflow.
    pub fn softplus(&self) -> Self {
        self.widely(|x| x.relu() + (-x.abs()).exp().log1p())
    }

    pub fn gelu(&self) -> Self {
        self.widely(|x| &x * 0.5 * ((&x * FRAC_1_SQRT_2).erf() + 1.0))
    }

    /// The approximation of `gelu` by `tanh`.
    pub fn gelu_tanh(&self) -> Self {
        const CUBIC: f64 = 0.044715;
        self.widely(|x| &x * 0.5 * (((&x + x.pow(3) * CUBIC) * FRAC_2_PI.sqrt()).tanh() + 1.0))
    }

    /// An index that counts from the end of `size` where it is negative.
    pub fn wrapped_index(&self, size: &super::Size) -> Self {
        if self.dtype().is_float() {
            return Self::invalid(DType::Index, format!("an index cannot be {}", self.dtype()));
        }
        let index = self.cast(DType::I64);
        index.lt(0).select(&index + size, &index).cast(DType::Index)
    }
}
