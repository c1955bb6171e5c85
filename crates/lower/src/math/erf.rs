//! The error function and its complement.

use super::coefficients::{ERF, ERFC};
use super::number::{Number, Pair};
use super::{exp, sigmoid};
use tilewright_ir::dialects::arith::CmpFPredicate as Is;

fn erf_near_zero(x: Number) -> Number {
    x.mul_add((x * x).fitted(&ERF), x)
}

/// `erfc(|x|)` from 0.5 on, as `e^(-x^2)` times a factor that changes slowly.
fn tail(x: Number) -> Number {
    let underflow = x.by_width(10.1, 27.3);
    let x = x.abs().at_most(underflow);
    let factor = ((x - 3.0) / (x + 3.0)).fitted(&ERFC) / x.mul_add(2.0, 1.0);
    let Pair { high, low } = x.exact_product(x);
    let (power, exponent) = exp::exp_of_pair(Pair { high: -high, low: -low });
    exponent.scale(power * factor)
}

pub fn erf(x: Number) -> Number {
    if !x.is_double() {
        return sigmoid::ERF.at(x);
    }
    x.abs().is(Is::Olt, 1.0).choose(erf_near_zero(x), (1.0 - tail(x)).with_sign_of(x))
}

pub fn erfc(x: Number) -> Number {
    let tail = tail(x);
    let far = x.is(Is::Olt, 0.0).choose(2.0 - tail, tail);
    x.abs().is(Is::Olt, 0.5).choose(1.0 - erf_near_zero(x), far)
}
