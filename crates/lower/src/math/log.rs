//! Logarithms and inverse hyperbolic functions: `ln(m * 2^n) = ln(m) + n * ln(2)`, with `m` near one.

use super::coefficients::{ATANH, ATANH_REST, LOG};
use super::exp::ln_2_parts;
use super::number::{Number, Operand, Pair};
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};
use tilewright_ir::dialects::arith::CmpFPredicate as Is;

// What `f64` lacks of each constant.
const LOG2_E_REST: f64 = 2.0355273740931033e-17;
const LOG10_E_REST: f64 = 1.098319650216765e-17;
const LOG10_2_REST: f64 = -2.8037281277851704e-18;
const THIRD_REST: f64 = 1.850371707708594e-17;

/// `(m, n)` such that a positive, finite `x` is `m * 2^n`, with `m` as near to one as can be.
pub fn split_exponent(x: Number) -> (Number, Number) {
    let (places, whole) = (x.fraction_bits(), x.least_whole());
    let is_subnormal = x.is(Is::Olt, x.by_width(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
    let normal = is_subnormal.choose(x * whole, x);
    let least = x.bits_of(FRAC_1_SQRT_2);
    let past = normal.bits() + (x.bits_of(1.0) - least);
    let m = ((past & ((1 << places) - 1)) + least).bits_as_float();
    // Few CPUs convert vectors of `i64`, so the exponent becomes the lowest bits of a float.
    let shifted = ((past >> places) | x.bits_of(whole)).bits_as_float();
    let zero = whole + x.exponent_bias() as f64;
    (m, shifted - is_subnormal.choose(zero + places as f64, zero.like(x)))
}

/// `logarithm`, unless `x` is zero, negative, infinite or NaN.
pub fn with_limits<'b>(x: Number<'b>, logarithm: Number<'b>) -> Number<'b> {
    let cases = [
        (Is::Oeq, f64::INFINITY, f64::INFINITY),
        (Is::Oeq, 0.0, f64::NEG_INFINITY),
        (Is::Ult, 0.0, f64::NAN),
    ];
    cases.into_iter().fold(logarithm, |result, (predicate, limit, special)| {
        x.is(predicate, limit).choose(special, result)
    })
}

/// `ln(1 + f) - f + small`, for `1 + f` near one.
fn curve<'b>(f: Number<'b>, small: impl Operand<'b>) -> Number<'b> {
    if !f.is_double() {
        return (f * f).mul_add(f.fitted(&LOG), small);
    }
    // ln(1 + f) = 2 atanh(s), and 2s = f - s f = f - (1 - s) f^2 / 2.
    let s = f / (f + 2.0);
    let (square, half_square) = (s * s, f * f * 0.5);
    s.mul_add((square + square).mul_add(square.fitted(&ATANH), half_square), small) - half_square
}

/// `ln(x) + small`.
fn log_plus<'b>(x: Number<'b>, small: Option<Number<'b>>) -> Number<'b> {
    let ((m, n), (high, low)) = (split_exponent(x), ln_2_parts(x));
    let (f, small) = (m - 1.0, small.map_or_else(|| n * low, |small| n.mul_add(low, small)));
    with_limits(x, n.mul_add(high, curve(f, small) + f))
}

pub fn log(x: Number) -> Number {
    log_plus(x, None)
}

/// The logarithm to a base, of which those of `e` and of 2 are given in two parts.
fn log_to_base(x: Number, of_e: (f64, f64), of_two: (f64, f64)) -> Number {
    let (m, n) = split_exponent(x);
    let f = m - 1.0;
    let small = curve(f, -0.0).mul_add(of_e.0, f.mul_add(of_e.1, n * of_two.1));
    with_limits(x, n.mul_add(of_two.0, f.mul_add(of_e.0, small)))
}

pub fn log2(x: Number) -> Number {
    log_to_base(x, x.in_two_parts(LOG2_E, LOG2_E_REST), (1.0, 0.0))
}

pub fn log10(x: Number) -> Number {
    log_to_base(x, x.in_two_parts(LOG10_E, LOG10_E_REST), x.in_two_parts(LOG10_2, LOG10_2_REST))
}

pub fn log1p(x: Number) -> Number {
    let sum = x + 1.0;
    let lost = (x - (sum - 1.0)) / sum;
    x.is(Is::Oeq, 0.0).choose(x, log_plus(sum, Some(lost)))
}

/// `ln(x)` for a positive `f64`, to about 65 bits.
pub fn log_as_pair(x: Number) -> Pair {
    let ((m, n), (high, low)) = (split_exponent(x), ln_2_parts(x));
    // ln(m) / 2 = atanh(s) = s + s^3 / 3 + ..., where s = (m - 1) / (m + 1).
    let (above, below) = (m - 1.0, 1.0.like(m).exact_sum(m));
    let s = above / below.high;
    let back = s.exact_product(below.high);
    let s_low = (above - back.high - back.low - s * below.low) / below.high;
    let square = s.exact_product(s);
    let cube = square.high.exact_product(s);
    let third = cube.high.exact_product(1.0 / 3.0);
    let cube_low = square.low.mul_add(s, cube.low);
    let third_low = cube_low.mul_add(1.0 / 3.0, cube.high.mul_add(THIRD_REST, third.low));
    let slope = square.high.polynomial(&[1.0; 3]);
    let small = s_low.mul_add(slope, n.mul_add(low / 2.0, third_low));

    let first = (n * (high / 2.0)).exact_sum(s);
    let second = first.high.exact_sum(third.high);
    let small = small + first.low + second.low;
    let rest = (cube.high * square.high).mul_add(square.high.fitted(&ATANH_REST), small);
    let half = second.high.exact_sum(rest);
    Pair { high: with_limits(x, half.high * 2.0), low: half.low * 2.0 }
}

/// `ln(1 + excess)`, or `ln(2x)` where `x` is so large that `excess` may have overflowed.
fn log_of_about_twice<'b>(x: Number<'b>, excess: Number<'b>) -> Number<'b> {
    let is_large = x.is(Is::Ogt, x.least_whole());
    let logarithm = log1p(is_large.choose(x, excess));
    is_large.choose(logarithm + LN_2, logarithm)
}

pub fn asinh(x: Number) -> Number {
    let (magnitude, square) = (x.abs(), x * x);
    let excess = magnitude + square / ((square + 1.0).sqrt() + 1.0);
    log_of_about_twice(magnitude, excess).with_sign_of(x)
}

pub fn acosh(x: Number) -> Number {
    let past = x - 1.0;
    let excess = past + past.mul_add(past, past + past).sqrt();
    x.is(Is::Olt, 1.0).choose(f64::NAN, log_of_about_twice(x, excess))
}

pub fn atanh(x: Number) -> Number {
    let magnitude = x.abs();
    (log1p((magnitude + magnitude) / (1.0 - magnitude)) * 0.5).with_sign_of(x)
}
