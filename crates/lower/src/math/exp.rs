//! Exponentials and hyperbolic functions: `e^x = 2^n * e^r`, with `n` whole and `r` small.

use super::coefficients::{EXP, EXPM1, SINH};
use super::number::{Number, Operand, Pair};
use super::sigmoid;
use std::f64::consts::{LN_2, LOG2_E};
use tilewright_ir::dialects::arith::CmpFPredicate as Is;
use tilewright_ir::dialects::tw;

/// What `f64` lacks of `ln(2)`.
pub const LN_2_REST: f64 = 2.3190468138462996e-17;

/// `ln(2)` in two parts. The first has so few bits that its product with an exponent is exact.
pub fn ln_2_parts(x: Number) -> (f64, f64) {
    let unit = (1i64 << x.by_width(9, 40)) as f64;
    let high = (LN_2 * unit).round() / unit;
    (high, LN_2 - high + LN_2_REST)
}

/// The whole number `n` in a factor `2^n`.
#[derive(Clone, Copy)]
pub struct Exponent<'b> {
    n: Number<'b>,
    /// A float whose lowest bits hold `n` and twice the bias.
    shifted: Number<'b>,
}

impl<'b> Exponent<'b> {
    /// The nearest to `x * factor`.
    fn near(x: Number<'b>, factor: f64) -> Self {
        let shifter = x.shifter() + (2 * x.exponent_bias()) as f64;
        let shifted = x.mul_add(factor, shifter);
        Self { n: shifted - shifter, shifted }
    }

    fn less_one(self) -> Self {
        Self { n: self.n - 1.0, shifted: self.shifted - 1.0 }
    }

    /// `2^n`, if that is a normal number.
    fn power(self) -> Number<'b> {
        ((self.shifted.bits() - self.n.exponent_bias()) << self.n.fraction_bits()).bits_as_float()
    }

    /// `x * 2^n`, rounded once.
    pub fn scale(self, x: Number<'b>) -> Number<'b> {
        if x.builder.instructions.scales && x.ty().is_vector() {
            return x.binary(tw::Scale::KIND, self.n);
        }
        // In two halves, 2^n reaches both the subnormals and infinity.
        let both = self.shifted.bits();
        let half = both >> 1;
        [half, both - half]
            .into_iter()
            .fold(x, |x, exponent| x * (exponent << x.fraction_bits()).bits_as_float())
    }
}

/// At the lower limit both halves of the scale are zero, so masked scores make no slow subnormals.
/// At the upper one, even half of the result overflows.
fn within_limits(x: Number) -> Number {
    x.clamp(x.by_width(-176.0, -1418.0), x.by_width(90.0, 711.0))
}

fn reduce(x: Number) -> (Exponent, Number) {
    let (exponent, (high, low)) = (Exponent::near(x, LOG2_E), ln_2_parts(x));
    (exponent, exponent.n.mul_add(-low, exponent.n.mul_add(-high, x)))
}

fn exp_near_zero(r: Number) -> Number {
    r.polynomial(&[&[1.0, 1.0][..], r.by_width(EXP.single, EXP.double)].concat())
}

pub fn exp(x: Number) -> Number {
    let (exponent, r) = reduce(within_limits(x));
    exponent.scale(exp_near_zero(r))
}

pub fn exp2(x: Number) -> Number {
    let bias = x.exponent_bias() as f64;
    let x = x.clamp(-2.0 * bias, bias + 2.0);
    let exponent = Exponent::near(x, 1.0);
    exponent.scale(exp_near_zero((x - exponent.n) * LN_2))
}

/// `e^x` as a number near one, which is all but correctly rounded, and the exponent that it lacks.
pub fn exp_of_pair(x: Pair) -> (Number, Exponent) {
    let limited = within_limits(x.high);
    let tail = limited.is(Is::One, x.high).choose(0.0, x.low);
    let (exponent, (high, low)) = (Exponent::near(limited, LOG2_E), ln_2_parts(limited));
    let r = exponent.n.mul_add(-high, limited).exact_sum(exponent.n.mul_add(-low, tail));
    let linear = 1.0.like(limited).exact_sum(r.high);
    let small = r.low.mul_add(linear.high, linear.low);
    (linear.high + (r.high * r.high).mul_add(r.high.fitted(&EXPM1), small), exponent)
}

pub fn expm1(x: Number) -> Number {
    let (exponent, r) = reduce(x.clamp(-40.0, x.by_width(89.0, 710.0)));
    let small = (r * r).mul_add(r.fitted(&EXPM1), r);
    // The result may be finite where the whole scale is not.
    let half_scale = exponent.less_one().power();
    let half = half_scale.mul_add(small, half_scale - 0.5);
    x.abs().is(Is::Olt, 0.25 / x.least_whole()).choose(x, half + half)
}

/// `e^|x| / 2`.
fn half_exp(x: Number) -> Number {
    let (exponent, r) = reduce(within_limits(x.abs()));
    exponent.less_one().scale(exp_near_zero(r))
}

pub fn cosh(x: Number) -> Number {
    let half = half_exp(x);
    half + 0.25 / half
}

pub fn sinh(x: Number) -> Number {
    let (magnitude, half) = (x.abs(), half_exp(x));
    let is_small = magnitude.is(Is::Olt, 1.0);
    is_small.choose(magnitude.odd_series(&SINH), half - 0.25 / half).with_sign_of(x)
}

pub fn tanh(x: Number) -> Number {
    /// From here on the result rounds to one.
    const SATURATED: f64 = 22.0;
    if !x.is_double() {
        return sigmoid::TANH.at(x);
    }
    let grown = expm1(x.abs().at_most(SATURATED) * 2.0);
    (grown / (grown + 2.0)).with_sign_of(x)
}
