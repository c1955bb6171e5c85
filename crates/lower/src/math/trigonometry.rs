//! Sine, cosine and tangent by way of an angle within an eighth of a turn, and their inverses.

use super::coefficients::{ASIN, ATAN, COS, SIN};
use super::number::{Number, Operand};
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};
use tilewright_ir::dialects::arith::CmpFPredicate as Is;
use tilewright_ir::dialects::math;
use tilewright_ir::{OpKind, Type};

/// `pi / 2` as the sum of three floats.
const QUARTER_TURN_SINGLE: [f64; 3] =
    [FRAC_PI_2 as f32 as f64, -4.371138828673793e-08, -1.7151245100058819e-15];
const QUARTER_TURN_DOUBLE: [f64; 3] = [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];
/// The bits of `2 / pi`, in digits so short that their product with an `f32` is exact in `f64`.
const QUARTERS_PER_RADIAN: [u32; 8] =
    [0xA2F983, 0x6E4E44, 0x1529FC, 0x2757D1, 0xF534DD, 0xC0DB62, 0x95993C, 0x439041];
const DIGIT_BITS: i32 = 24;

/// `|x|` as a number of quarter turns and a small rest.
struct Angle<'b> {
    x: Number<'b>,
    /// An integer whose two lowest bits count.
    quarters: Number<'b>,
    rest_sin: Number<'b>,
    rest_cos: Number<'b>,
}

/// Where three parts of `pi / 2` do not give the rest exactly enough.
fn is_far(x: Number) -> Number {
    let limit = x.by_width(262_144.0, 1e11);
    let limit = if x.builder.instructions.fused_multiply_add { limit } else { 1.0 };
    x.abs().is(Is::Ogt, limit)
}

impl<'b> Angle<'b> {
    fn of(x: Number<'b>) -> Self {
        let magnitude = x.abs();
        let shifted = magnitude.mul_add(FRAC_2_PI, x.shifter());
        let (count, parts) =
            (shifted - x.shifter(), x.by_width(QUARTER_TURN_SINGLE, QUARTER_TURN_DOUBLE));
        let rest = parts.into_iter().fold(magnitude, |rest, part| count.mul_add(-part, rest));
        let [shifted, rest] = match x.is_double() {
            true => [shifted, rest],
            false => is_far(x).choose_rarely(|| reduce_exactly(magnitude), [shifted, rest]),
        };
        let square = rest * rest;
        let rest_cos = square.mul_add(square.fitted(&COS), 1.0);
        Self { x, quarters: shifted.bits(), rest_sin: rest.odd_series(&SIN), rest_cos }
    }

    /// Bit `position` of the integer `quarters`, as its top bit.
    fn on_top(quarters: Number<'b>, position: i64) -> Number<'b> {
        quarters << (quarters.by_width(31, 63) - position)
    }

    fn is_odd(&self) -> Number<'b> {
        Self::on_top(self.quarters, 0).has_top_bit()
    }

    fn sin(&self) -> Number<'b> {
        let sign = Self::on_top(self.quarters, 1) ^ self.x.bits();
        let sin = self.is_odd().choose(self.rest_cos, self.rest_sin).flipped_by(sign);
        self.or_by_library(math::Sin::KIND, sin)
    }

    fn cos(&self) -> Number<'b> {
        let sign = Self::on_top(self.quarters + 1, 1);
        let cos = self.is_odd().choose(self.rest_sin, self.rest_cos).flipped_by(sign);
        self.or_by_library(math::Cos::KIND, cos)
    }

    fn tan(&self) -> Number<'b> {
        let (is_odd, sin, cos) = (self.is_odd(), self.rest_sin, self.rest_cos);
        let sign = Self::on_top(self.quarters, 0) ^ self.x.bits();
        let tan = (is_odd.choose(cos, sin) / is_odd.choose(sin, cos)).flipped_by(sign);
        self.or_by_library(math::Tan::KIND, tan)
    }

    /// A far `f64` needs a table with over a thousand bits of `pi`, which the C library has.
    fn or_by_library(&self, function: OpKind, result: Number<'b>) -> Number<'b> {
        if !self.x.is_double() {
            return result;
        }
        is_far(self.x).choose_rarely(|| [self.x.unary(function)], [result])[0]
    }
}

/// The shifted count of quarter turns in any `f32`, and the rest. Whole turns drop out of the
/// product with each digit, so the sum keeps the bits that matter.
fn reduce_exactly(x: Number) -> [Number; 2] {
    let wide = x.to_float(Type::f64());
    let (mut count, mut fraction) = (0.0.like(wide), 0.0.like(wide));
    for (place, digit) in (1..).zip(QUARTERS_PER_RADIAN) {
        let turns = wide * (f64::from(digit) / 4.0 / 2f64.powi(DIGIT_BITS * place));
        let sum = (turns - turns.round()).mul_add(4.0, fraction);
        let whole = sum.round();
        (count, fraction) = (count + whole, sum - whole);
    }
    [count + x.shifter(), fraction * FRAC_PI_2].map(|number| number.to_float(Type::f32()))
}

pub fn sin(x: Number) -> Number {
    Angle::of(x).sin()
}

pub fn cos(x: Number) -> Number {
    Angle::of(x).cos()
}

pub fn tan(x: Number) -> Number {
    Angle::of(x).tan()
}

pub fn sincos(x: Number) -> [Number; 2] {
    let angle = Angle::of(x);
    [angle.sin(), angle.cos()]
}

/// `pi / 2 - angle`.
fn complement(angle: Number) -> Number {
    let parts = angle.by_width(QUARTER_TURN_SINGLE, QUARTER_TURN_DOUBLE);
    parts[0] - (angle - parts[1])
}

pub fn atan(x: Number) -> Number {
    let magnitude = x.abs();
    let is_steep = magnitude.is(Is::Ogt, 1.0);
    let angle = is_steep.choose(1.0 / magnitude, magnitude).odd_series(&ATAN);
    is_steep.choose(complement(angle), angle).with_sign_of(x)
}

pub fn atan2<'b>(y: Number<'b>, x: Number<'b>) -> Number<'b> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.is(Is::Ogt, run);
    let slope = is_steep.choose(run, rise) / is_steep.choose(rise, run);
    // Two zeros and two infinities have no quotient.
    let of_equals = run.is(Is::Ogt, 0.0).choose(1.0, run);
    let angle = rise.is(Is::Oeq, run).choose(of_equals, slope).odd_series(&ATAN);
    let angle = is_steep.choose(complement(angle), angle);
    x.bits().has_top_bit().choose(PI - angle, angle).with_sign_of(y)
}

/// Whether `|x|` is over a half, and there `acos(|x|) / 2`, elsewhere `asin(|x|)`.
fn small_arcsine(x: Number) -> (Number, Number) {
    let magnitude = x.abs();
    let is_large = magnitude.is(Is::Ogt, 0.5);
    let square = is_large.choose(magnitude.mul_add(-0.5, 0.5), x * x);
    let sine = is_large.choose(square.sqrt(), magnitude);
    (is_large, (sine * square).mul_add(square.fitted(&ASIN), sine))
}

pub fn asin(x: Number) -> Number {
    let (is_large, angle) = small_arcsine(x);
    is_large.choose(complement(angle + angle), angle).with_sign_of(x)
}

pub fn acos(x: Number) -> Number {
    let (is_large, angle) = small_arcsine(x);
    let half = x.is(Is::Olt, 0.0).choose(complement(angle), angle);
    is_large.choose(half + half, complement(angle.with_sign_of(x)))
}
