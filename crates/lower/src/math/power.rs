//! Powers and the cube root.

use super::coefficients::CBRT;
use super::number::{Number, Operand, Pair};
use super::{exp, log};
use std::f64::consts::{LN_2, LOG2_E};
use tilewright_ir::Type;
use tilewright_ir::dialects::arith::CmpFPredicate as Is;
use tilewright_ir::dialects::math;

const CBRT_2: f64 = 1.2599210498948732;

/// `e^(y * ln|x|)`, with C's special cases. `y` may be an `f64` where `x` is an `f32`.
pub fn pow<'b>(x: Number<'b>, y: Number<'b>) -> Number<'b> {
    let magnitude = x.abs();
    let power = x.by_width::<fn(_, _) -> _>(single_power, double_power)(magnitude, y);

    let [is_whole, is_even] = [y, y * 0.5].map(|y| y.is(Is::Oeq, y.unary(math::Floor::KIND)));
    let is_even = is_whole & is_even;
    let power = (is_whole ^ is_even).choose(power.with_sign_of(x), power);
    let is_negative = x.is(Is::Olt, 0.0) & x.is(Is::Ogt, f64::NEG_INFINITY);
    let power = is_whole.choose(power, is_negative.choose(f64::NAN, power));
    // These are one even where the other operand is infinite or NaN.
    let is_one = (magnitude.is(Is::Oeq, 1.0) & is_even) | y.is(Is::Oeq, 0.0) | x.is(Is::Oeq, 1.0);
    is_one.choose(1.0, power)
}

/// The exponent needs more bits than the result, so it is formed in `f64`.
fn single_power<'b>(x: Number<'b>, y: Number<'b>) -> Number<'b> {
    let (m, n) = log::split_exponent(x);
    let [m, n, y] = [m, log::with_limits(x, n), y].map(|number| number.to_float(Type::f64()));
    // ln(m) = 2 * atanh(s), whose series has the odd powers of s.
    let s = (m - 1.0) / (m + 1.0);
    let series = [1, 3, 5, 7, 9, 11, 13].map(|k| 2.0 * LOG2_E / f64::from(k));
    let log2 = (s * s).polynomial(&series).mul_add(s, n);
    rough_exp2(log2 * y).to_float(Type::f32())
}

/// `2^x` in `f64`, as exact as an `f32` result needs.
fn rough_exp2(x: Number) -> Number {
    let (x, shifter) = (x.clamp(-200.0, 200.0), x.shifter() + x.exponent_bias() as f64);
    let shifted = x + shifter;
    let taylor =
        (1..10).scan(1.0, |term, k| Some(std::mem::replace(term, *term * LN_2 / f64::from(k))));
    let power = (x - (shifted - shifter)).polynomial(&taylor.collect::<Vec<_>>());
    power * (shifted.bits() << x.fraction_bits()).bits_as_float()
}

fn double_power<'b>(x: Number<'b>, y: Number<'b>) -> Number<'b> {
    let logarithm = log::log_as_pair(x);
    let Pair { high, low } = y.exact_product(logarithm.high);
    let (power, exponent) = exp::exp_of_pair(Pair { high, low: y.mul_add(logarithm.low, low) });
    exponent.scale(power)
}

/// The root of `m * 2^n` is that of `m * 2^(n - 3k)`, times `2^k`.
pub fn cbrt(x: Number) -> Number {
    let magnitude = x.abs();
    let (m, n) = log::split_exponent(magnitude);
    let shifter = x.shifter() + x.exponent_bias() as f64;
    let shifted = n.mul_add(1.0 / 3.0, shifter);
    let rest = (shifted - shifter).mul_add(-3.0, n);
    let to_the_rest = |base: f64| {
        let falling = rest.is(Is::Olt, 0.0).choose(1.0 / base, 1.0.like(x));
        rest.is(Is::Ogt, 0.0).choose(base, falling)
    };
    let (cube, guess) = (m * to_the_rest(2.0), m.fitted(&CBRT) * to_the_rest(CBRT_2));
    // One step of Halley's method triples the number of correct bits.
    let excess = (guess * guess).mul_add(guess, -cube);
    let root = guess - guess * excess / cube.mul_add(3.0, excess + excess);
    let root = root * (shifted.bits() << x.fraction_bits()).bits_as_float();
    // Zeros, infinities and NaN are their own roots.
    magnitude.is(Is::Ueq, magnitude + magnitude).choose(x, root.with_sign_of(x))
}
