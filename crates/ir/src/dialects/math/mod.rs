//! The `math` dialect: elementary functions and bit counts, on scalars and on each element.

use super::arith::FastMath;
use crate::define::fields::*;

/// Spells out the families whose rows differ in name only.
macro_rules! families {
    (
        unary { $(#[doc = $ud:literal] $u:ident = $un:literal;)* }
        binary { $(#[doc = $bd:literal] $b:ident = $bn:literal;)* }
        tests { $(#[doc = $td:literal] $t:ident = $tn:literal;)* }
        integer { $(#[doc = $id:literal] $i:ident = $in:literal;)* }
        $($others:tt)*
    ) => { ops! {
        $(#[doc = $ud] $u = $un {
            operands { operand: One(FLOAT_LIKE) }
            defaults { fastmath: Stored<FastMath> = FastMath::NONE }
            results { result: One(FLOAT_LIKE) }
            traits [Pure, Elementwise, SameType(&["result", "operand"])]
            with { format: "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" }
        })*
        $(#[doc = $bd] $b = $bn {
            operands { lhs: One(FLOAT_LIKE), rhs: One(FLOAT_LIKE) }
            defaults { fastmath: Stored<FastMath> = FastMath::NONE }
            results { result: One(FLOAT_LIKE) }
            traits [Pure, Elementwise, SameType(&["result", "lhs", "rhs"])]
            with { format: "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" }
        })*
        $(#[doc = $td] $t = $tn {
            operands { operand: One(FLOAT_LIKE) }
            defaults { fastmath: Stored<FastMath> = FastMath::NONE }
            results { result: One(BOOL_LIKE) }
            traits [Pure, Elementwise, BoolsLike("result", "operand")]
            with { format: "$operand attr-dict `:` type($operand)" }
        })*
        $(#[doc = $id] $i = $in {
            operands { operand: One(INT_OR_INDEX_LIKE) }
            results { result: One(INT_OR_INDEX_LIKE) }
            traits [Pure, Elementwise, SameType(&["result", "operand"])]
            with { format: "$operand attr-dict `:` type($result)" }
        })*
        $($others)*
    } };
}

families! {
    unary {
        /// Absolute value of a float.
        AbsF = "math.absf";
        /// Inverse cosine.
        Acos = "math.acos";
        /// Inverse hyperbolic cosine.
        Acosh = "math.acosh";
        /// Inverse sine.
        Asin = "math.asin";
        /// Inverse hyperbolic sine.
        Asinh = "math.asinh";
        /// Inverse tangent.
        Atan = "math.atan";
        /// Inverse hyperbolic tangent.
        Atanh = "math.atanh";
        /// Cube root.
        Cbrt = "math.cbrt";
        /// Rounds up.
        Ceil = "math.ceil";
        /// Cosine.
        Cos = "math.cos";
        /// Hyperbolic cosine.
        Cosh = "math.cosh";
        /// The error function.
        Erf = "math.erf";
        /// `1 - erf(x)`.
        Erfc = "math.erfc";
        /// `e^x`.
        Exp = "math.exp";
        /// `2^x`.
        Exp2 = "math.exp2";
        /// `e^x - 1`.
        ExpM1 = "math.expm1";
        /// Rounds down.
        Floor = "math.floor";
        /// Natural logarithm.
        Log = "math.log";
        /// Logarithm to base 10.
        Log10 = "math.log10";
        /// `ln(1 + x)`.
        Log1p = "math.log1p";
        /// Logarithm to base 2.
        Log2 = "math.log2";
        /// Rounds to the nearest integer, ties away from zero.
        Round = "math.round";
        /// Rounds to the nearest integer, ties to even.
        RoundEven = "math.roundeven";
        /// `1 / sqrt(x)`.
        Rsqrt = "math.rsqrt";
        /// Sine.
        Sin = "math.sin";
        /// Hyperbolic sine.
        Sinh = "math.sinh";
        /// Square root.
        Sqrt = "math.sqrt";
        /// Tangent.
        Tan = "math.tan";
        /// Hyperbolic tangent.
        Tanh = "math.tanh";
        /// Rounds toward zero.
        Trunc = "math.trunc";
    }
    binary {
        /// The angle of the point `(rhs, lhs)`.
        Atan2 = "math.atan2";
        /// The magnitude of `lhs` with the sign of `rhs`.
        CopySign = "math.copysign";
        /// A float to a float power.
        PowF = "math.powf";
    }
    tests {
        /// Whether a float is neither infinite nor NaN.
        IsFinite = "math.isfinite";
        /// Whether a float is infinite.
        IsInf = "math.isinf";
        /// Whether a float is NaN.
        IsNaN = "math.isnan";
        /// Whether a float is finite, non-zero and not subnormal.
        IsNormal = "math.isnormal";
    }
    integer {
        /// Absolute value of an integer.
        AbsI = "math.absi";
        /// Counts leading zero bits.
        CountLeadingZeros = "math.ctlz";
        /// Counts trailing zero bits.
        CountTrailingZeros = "math.cttz";
        /// Counts set bits.
        CtPop = "math.ctpop";
    }

    /// Keeps a float between two bounds.
    ClampF = "math.clampf" {
        operands { value: One(FLOAT_LIKE), min: One(FLOAT_LIKE), max: One(FLOAT_LIKE) }
        defaults { fastmath: Stored<FastMath> = FastMath::NONE }
        results { result: One(FLOAT_LIKE) }
        traits [Pure, Elementwise, SameType(&["value", "min", "max", "result"])]
        with {
            format: "$value `to` ` ` `[` $min `,` $max `]` (`fastmath` `` $fastmath^)? attr-dict \
                     `:` type($result)",
        }
    }

    /// `a * b + c` with one rounding.
    Fma = "math.fma" {
        operands { a: One(FLOAT_LIKE), b: One(FLOAT_LIKE), c: One(FLOAT_LIKE) }
        defaults { fastmath: Stored<FastMath> = FastMath::NONE }
        results { result: One(FLOAT_LIKE) }
        traits [Pure, Elementwise, SameType(&["a", "b", "c", "result"])]
        with { format: "$a `,` $b `,` $c (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" }
    }

    /// A float to an integer power.
    FPowI = "math.fpowi" {
        operands { lhs: One(FLOAT_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        defaults { fastmath: Stored<FastMath> = FastMath::NONE }
        results { result: One(FLOAT_LIKE) }
        traits [Pure, Elementwise, SameType(&["lhs", "result"])]
        with {
            format: "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($lhs) `,` \
                     type($rhs)",
            verify: same_shapes,
        }
    }

    /// An integer to a signed integer power.
    IPowI = "math.ipowi" {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        results { result: One(INT_OR_INDEX_LIKE) }
        traits [Pure, Elementwise, SameType(&["lhs", "rhs", "result"])]
        with { format: "$lhs `,` $rhs attr-dict `:` type($result)" }
    }

    /// Sine and cosine at once.
    Sincos = "math.sincos" {
        operands { operand: One(FLOAT_LIKE) }
        defaults { fastmath: Stored<FastMath> = FastMath::NONE }
        results { sin: One(FLOAT_LIKE), cos: One(FLOAT_LIKE) }
        traits [Pure, Elementwise, SameType(&["operand", "sin", "cos"])]
        with { format: "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($operand)" }
    }
}

fn same_shapes(ir: &crate::Ir, op: crate::Op) -> crate::verify::Verdict {
    let (base, power) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.operand(op, 1)));
    ensure!(
        (base == base.element()) == (power == power.element()),
        "requires the same shape for all operands and results"
    );
    Ok(())
}
