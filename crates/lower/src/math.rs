//! `exp`, `log`, `tanh`, `erf` and `pow` as arithmetic that vectorizes.
//!
//! This covers `f32`, and `f16` and `bf16` by way of it; `f64` goes to the C library. The
//! polynomials are minimax fits for relative error. `docs/numerics.md` has the measured errors.

use super::rearrange;
use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use tilewright_extensions::numerics::fusable_product;
use tilewright_ir::dialects::arith::{self, CmpFPredicate as Is, FastMath};
use tilewright_ir::dialects::{math, vector};
use tilewright_ir::interfaces::constant_uniform;
use tilewright_ir::{Attr, Op, OpKind, Rewriter, Type, Value, match_op};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

// Coefficients, from the constant term up.
/// `e^r`, for `|r| <= ln(2) / 2`.
const EXP: &[f64] = &[1.0, 1.0, 0.49999994, 0.16666521, 0.04166839, 0.008368736, 0.0013814559];
/// `(ln(1 + f) - f) / f^2`, for `1 + f` between `sqrt(1/2)` and `sqrt(2)`.
const LOG: &[f64] = &[
    -0.49999988,
    0.33333325,
    -0.25001583,
    0.20001979,
    -0.16609073,
    0.14181738,
    -0.1324297,
    0.12904921,
    -0.07622394,
];

/// An odd function that levels off at one, as `x * P(x^2) / Q(x^2)`.
struct Sigmoid {
    numerator: &'static [f64],
    denominator: &'static [f64],
    /// Here the quotient has just passed one.
    saturated: f64,
}

const TANH: Sigmoid = Sigmoid {
    numerator: &[1.0, 0.13382685, 0.0034974543, 2.0635773e-05, 1.3384226e-08],
    denominator: &[1.0, 0.46716005, 0.025884349, 0.00032885122, 7.790222e-07],
    saturated: 10.0,
};
const ERF: Sigmoid = Sigmoid {
    numerator: &[
        std::f64::consts::FRAC_2_SQRT_PI,
        0.18971634,
        0.051498212,
        0.0035810221,
        0.00023037913,
    ],
    denominator: &[
        1.0,
        0.5014641,
        0.11279859,
        0.014426395,
        0.0010537887,
        2.3159597e-05,
        -1.1221237e-07,
    ],
    saturated: 4.1,
};

/// The leading bits of `ln(2)`, so few that their product with an exponent is exact.
const LN_2_HIGH: f64 = 0.693359375;
/// Whole powers up to this one are multiplied out.
const MAX_MULTIPLIED_POWER: f64 = 4.0;

pub fn inline(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        if let Some(division) = rw.view::<arith::DivF>(op) {
            multiply_by_reciprocal(rw, division);
        }
        if rw.kind(op).dialect() != "math" {
            continue;
        }
        let (operands, ty) = (rw.operands(op).to_vec(), rw.ty(rw.result(op, 0)));
        let (f, x) = (&mut Formula(rw.before(op)), operands[0]);
        let is_power = f.0.is::<math::PowF>(op) || f.0.is::<math::FPowI>(op);
        let exponent = operands.get(1).and_then(|&y| constant_uniform(f.0, y)).filter(|_| is_power);
        let exponent = exponent.and_then(|y| y.as_float().or(y.as_int().map(|y| y as f64)));
        if let Some(times) =
            exponent.filter(|y| y.fract() == 0.0 && (1.0..=MAX_MULTIPLIED_POWER).contains(y))
        {
            let power = (1..times as usize).fold(x, |power, _| f.mul(power, x));
            rw.replace_op(op, &[power]);
            continue;
        }
        let formula: fn(&mut Formula, &[Value]) -> Value = match_op!(f.0, op, {
            math::Exp(_) => |f, x| f.exp(x[0]),
            math::Log(_) => |f, x| f.log(x[0]),
            math::Tanh(_) => |f, x| f.sigmoid(x[0], &TANH),
            math::Erf(_) => |f, x| f.sigmoid(x[0], &ERF),
            math::PowF(_) => |f, x| f.pow(x[0], x[1]),
            _ => continue
        });
        if matches!(ty.element().bits(), Some(16 | 32)) {
            let widened: Vec<_> =
                operands.iter().map(|&x| f.cast(arith::ExtF::KIND, x, Type::f32())).collect();
            let result = formula(f, &widened);
            let result = f.cast(arith::TruncF::KIND, result, ty.element());
            rw.replace_op(op, &[result]);
        }
    }
}

/// One division serves all lanes and every iteration, where the op's flags allow that.
fn multiply_by_reciprocal(rw: &mut Rewriter, division: arith::DivF) -> Option<()> {
    let divisor = rw.defined_by::<vector::Broadcast>(division.rhs(rw))?.source(rw);
    division.fastmath(rw).contains(FastMath::ARCP).then_some(())?;
    let (dividend, f) = (division.lhs(rw), &mut Formula(rw.before(division.0)));
    let one = 1.0.like(f.0, divisor);
    let reciprocal = f.binary(arith::DivF::KIND, one, divisor);
    let reciprocal = build::broadcast(f.0, reciprocal, f.0.ty(dividend));
    let product = f.mul(dividend, reciprocal);
    rw.replace_op(division.0, &[product]);
    Some(())
}

/// A value, or a number that takes the type of the value beside it.
trait Operand: Copy {
    fn like(self, rw: &mut Rewriter, other: Value) -> Value;
}

impl Operand for Value {
    fn like(self, _: &mut Rewriter, _: Value) -> Value {
        self
    }
}

impl Operand for f64 {
    fn like(self, rw: &mut Rewriter, other: Value) -> Value {
        emit::constant(rw, Attr::number(self, rw.ty(other)))
    }
}

struct Formula<'a, 'ir>(&'a mut Rewriter<'ir>);

impl Formula<'_, '_> {
    fn binary(&mut self, kind: OpKind, a: Value, b: impl Operand) -> Value {
        let b = b.like(self.0, a);
        emit::arithmetic(self.0, kind, &[a, b])
    }

    fn add(&mut self, a: Value, b: impl Operand) -> Value {
        self.binary(arith::AddF::KIND, a, b)
    }

    fn mul(&mut self, a: Value, b: impl Operand) -> Value {
        self.binary(arith::MulF::KIND, a, b)
    }

    fn mul_add(&mut self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let b = b.like(self.0, a);
        let product = fusable_product(self.0, a, b);
        self.add(product, c)
    }

    fn cast(&mut self, kind: OpKind, x: Value, element: Type) -> Value {
        let ty = self.0.ty(x).with_element(element);
        if ty == self.0.ty(x) {
            return x;
        }
        let cast = self.0.create_simple(kind, &[x], &[ty]);
        self.0.result(cast, 0)
    }

    fn test(&mut self, x: Value, predicate: Is, limit: impl Operand) -> Value {
        let (limit, ty) = (limit.like(self.0, x), self.0.ty(x).with_element(Type::bool()));
        arith::CmpF::build(self.0, ty, x, limit, predicate).result(self.0)
    }

    fn choose(&mut self, condition: Value, yes: impl Operand, no: Value) -> Value {
        let yes = yes.like(self.0, no);
        rearrange::select(self.0, condition, yes, no)
    }

    /// Lets a NaN through, in the form that is one instruction for each side.
    fn clamp(&mut self, x: Value, least: f64, most: f64) -> Value {
        [(Is::Olt, least), (Is::Ogt, most)].into_iter().fold(x, |x, (predicate, limit)| {
            let limit = limit.like(self.0, x);
            let is_beyond = self.test(x, predicate, limit);
            self.choose(is_beyond, limit, x)
        })
    }

    fn polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let highest = coefficients[coefficients.len() - 1].like(self.0, x);
        coefficients
            .iter()
            .rev()
            .skip(1)
            .fold(highest, |sum, &coefficient| self.mul_add(sum, x, coefficient))
    }

    fn sigmoid(&mut self, x: Value, fit: &Sigmoid) -> Value {
        let x = self.clamp(x, -fit.saturated, fit.saturated);
        let square = self.mul(x, x);
        let [above, below] =
            [fit.numerator, fit.denominator].map(|half| self.polynomial(square, half));
        let above = self.mul(above, x);
        let quotient = self.binary(arith::DivF::KIND, above, below);
        self.clamp(quotient, -1.0, 1.0)
    }

    /// `e^x = 2^n * e^r`, with `n` whole and `r` small.
    fn exp(&mut self, x: Value) -> Value {
        // Adding this rounds to a whole number, and leaves it in the low bits with twice the bias.
        const SHIFTER: f64 = (3 << 22) as f64 + 254.0;
        // At the lower bound both scales are zero, so masked scores make no slow denormals.
        let x = self.clamp(x, -176.0, 89.0);
        let shifted = self.mul_add(x, LOG2_E, SHIFTER);
        let n = self.add(shifted, -SHIFTER);
        let rough = self.mul_add(n, -LN_2_HIGH, x);
        let r = self.mul_add(n, LN_2_HIGH - LN_2, rough);
        let power = self.polynomial(r, EXP);
        // In two halves, 2^n reaches both the denormals and infinity.
        let both = self.cast(arith::Bitcast::KIND, shifted, Type::int(32));
        let half = self.binary(arith::ShRUI::KIND, both, 1.0);
        [half, self.binary(arith::SubI::KIND, both, half)].into_iter().fold(
            power,
            |power, exponent| {
                let bits = self.binary(arith::ShLI::KIND, exponent, 23.0);
                let scale = self.cast(arith::Bitcast::KIND, bits, Type::f32());
                self.mul(power, scale)
            },
        )
    }

    /// `(m, n)` such that a positive, finite `x` is `m * 2^n`, with `m` as near to one as can be.
    fn split_exponent(&mut self, x: Value) -> (Value, Value) {
        let is_denormal = self.test(x, Is::Olt, f64::from(f32::MIN_POSITIVE));
        let raised = self.mul(x, f64::from(1 << 23));
        let normal = self.choose(is_denormal, raised, x);
        let bits = self.cast(arith::Bitcast::KIND, normal, Type::int(32));
        let past =
            self.binary(arith::SubI::KIND, bits, f64::from((FRAC_1_SQRT_2 as f32).to_bits()));
        let exponent = self.binary(arith::ShRSI::KIND, past, 23.0);
        let scale = self.binary(arith::ShLI::KIND, exponent, 23.0);
        let bits = self.binary(arith::SubI::KIND, bits, scale);
        let n = self.cast(arith::SIToFP::KIND, exponent, Type::f32());
        let lowered = self.add(n, -23.0);
        (self.cast(arith::Bitcast::KIND, bits, Type::f32()), self.choose(is_denormal, lowered, n))
    }

    /// `logarithm`, unless `x` is zero, negative, infinite or NaN.
    fn with_log_limits(&mut self, x: Value, logarithm: Value) -> Value {
        let cases = [
            (Is::Oeq, f64::INFINITY, f64::INFINITY),
            (Is::Oeq, 0.0, f64::NEG_INFINITY),
            (Is::Ult, 0.0, f64::NAN),
        ];
        cases.into_iter().fold(logarithm, |result, (predicate, limit, special)| {
            let applies = self.test(x, predicate, limit);
            self.choose(applies, special, result)
        })
    }

    fn log(&mut self, x: Value) -> Value {
        let (m, n) = self.split_exponent(x);
        let f = self.add(m, -1.0);
        let (square, curve) = (self.mul(f, f), self.polynomial(f, LOG));
        let low = self.mul(n, LN_2 - LN_2_HIGH);
        let small = self.mul_add(square, curve, low);
        let small = self.add(small, f);
        let logarithm = self.mul_add(n, LN_2_HIGH, small);
        self.with_log_limits(x, logarithm)
    }

    /// `e^(y * ln|x|)`. The product needs more bits than the result, so it is formed in `f64`.
    fn pow(&mut self, x: Value, y: Value) -> Value {
        let magnitude = emit::arithmetic(self.0, math::AbsF::KIND, &[x]);
        let (m, n) = self.split_exponent(magnitude);
        let n = self.with_log_limits(magnitude, n);
        let [m, n, wide_y] =
            [m, n, y].map(|value| self.cast(arith::ExtF::KIND, value, Type::f64()));
        // ln(m) = 2 * atanh(s), whose series has the odd powers of s.
        let (below, above) = (self.add(m, -1.0), self.add(m, 1.0));
        let s = self.binary(arith::DivF::KIND, below, above);
        let (square, series) =
            (self.mul(s, s), [1, 3, 5, 7, 9, 11, 13].map(|k| 2.0 * LOG2_E / f64::from(k)));
        let series = self.polynomial(square, &series);
        let log2 = self.mul_add(series, s, n);
        let exponent = self.mul(log2, wide_y);
        let power = self.wide_exp2(exponent);
        let mut power = self.cast(arith::TruncF::KIND, power, Type::f32());

        let [is_whole, is_even] = [1.0, 0.5].map(|scale| {
            let scaled = self.mul(y, scale);
            let floor = emit::arithmetic(self.0, math::Floor::KIND, &[scaled]);
            self.test(scaled, Is::Oeq, floor)
        });
        let is_even = self.binary(arith::AndI::KIND, is_whole, is_even);
        let is_odd = self.binary(arith::XOrI::KIND, is_whole, is_even);
        let signed = self.binary(math::CopySign::KIND, power, x);
        power = self.choose(is_odd, signed, power);
        let (is_negative, is_finite) =
            (self.test(x, Is::Olt, 0.0), self.test(x, Is::Ogt, f64::NEG_INFINITY));
        let is_negative = self.binary(arith::AndI::KIND, is_negative, is_finite);
        let undefined = self.choose(is_negative, f64::NAN, power);
        power = self.choose(is_whole, power, undefined);
        // As in C, these are one even where the other operand is infinite or NaN.
        let (is_unit, is_zeroth) = (self.test(magnitude, Is::Oeq, 1.0), self.test(y, Is::Oeq, 0.0));
        let is_even_unit = self.binary(arith::AndI::KIND, is_unit, is_even);
        let is_one = self.test(x, Is::Oeq, 1.0);
        [is_even_unit, is_zeroth, is_one]
            .into_iter()
            .fold(power, |power, case| self.choose(case, 1.0, power))
    }

    /// `2^x` in `f64`, as exact as an `f32` result needs.
    fn wide_exp2(&mut self, x: Value) -> Value {
        const SHIFTER: f64 = (3i64 << 51) as f64 + 1023.0;
        let x = self.clamp(x, -200.0, 200.0);
        let shifted = self.add(x, SHIFTER);
        let n = self.add(shifted, -SHIFTER);
        let r = self.binary(arith::SubF::KIND, x, n);
        let taylor =
            (1..10).scan(1.0, |term, k| Some(std::mem::replace(term, *term * LN_2 / f64::from(k))));
        let power = self.polynomial(r, &taylor.collect::<Vec<_>>());
        let bits = self.cast(arith::Bitcast::KIND, shifted, Type::int(64));
        let bits = self.binary(arith::ShLI::KIND, bits, 52.0);
        let scale = self.cast(arith::Bitcast::KIND, bits, Type::f64());
        self.mul(power, scale)
    }
}
