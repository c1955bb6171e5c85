//! How far two runs may differ, and the words for a difference that is larger.
//!
//! An error is measured against the largest finite element of the expected array, since a sum that
//! cancels keeps the error of its large terms. NaN and infinities must be where they were.

use super::data::Kind;
use super::traits::Arithmetic;
use tilewright_runtime::print::general_float;
use tilewright_runtime::{Array, row_major_strides};

/// Rounding errors of a sum add up like a random walk. This many deviations are allowed.
const DEVIATIONS: f64 = 4.0;
/// Units in the last place for everything but sums: the math functions, and fused multiplications.
const OTHER_ULPS: f64 = 16.0;
/// The same for 16-bit floats, whose functions are computed in `f32` and rounded once.
const OTHER_ULPS_OF_16_BITS: f64 = 4.0;
/// Winograd's transforms multiply by numbers far from one, and then cancel.
const WINOGRAD_GROWTH: f64 = 16.0;
/// No sum is long enough to excuse a larger relative error: that is another result.
const LARGEST_RELATIVE_ERROR: f64 = 0.125;

/// The error that each output may have, where the longest sum has this many `terms`.
pub fn allowed(expected: &[Array], kind: Kind, arithmetic: &Arithmetic, terms: f64) -> Vec<f64> {
    let unit = epsilon(arithmetic.precision);
    let is_small_and_whole = |value: f64| value == value.round() && value.abs() * unit <= 0.5;
    if kind == Kind::Whole
        && arithmetic.is_exact
        && expected.iter().flat_map(finite_floats).all(is_small_and_whole)
    {
        return vec![0.0; expected.len()];
    }
    let relative = relative_error(kind, arithmetic, terms).min(LARGEST_RELATIVE_ERROR);
    let largest = |array| finite_floats(array).map(f64::abs).fold(0.0, f64::max);
    expected.iter().map(|array| relative * largest(array)).collect()
}

fn epsilon(precision: u32) -> f64 {
    0.5_f64.powi(precision as i32 - 1)
}

fn relative_error(kind: Kind, arithmetic: &Arithmetic, terms: f64) -> f64 {
    let is_narrow = arithmetic.precision < f32::MANTISSA_DIGITS;
    let other_ulps = if is_narrow { OTHER_ULPS_OF_16_BITS } else { OTHER_ULPS };
    let of_others = other_ulps * epsilon(arithmetic.precision);
    let of_sums = DEVIATIONS * terms.sqrt() * epsilon(arithmetic.sum_precision);
    // Once a sum is so long that its terms fall below its last place, they are lost one-sidedly.
    let lost = match kind {
        Kind::Whole => 0.0,
        _ => (terms * epsilon(arithmetic.sum_precision)).powi(2) / 4.0,
    };
    let growth = if arithmetic.has_winograd { WINOGRAD_GROWTH } else { 1.0 };
    growth * (of_sums + of_others) + lost
}

fn finite_floats(array: &Array) -> impl Iterator<Item = f64> + '_ {
    let count = if array.element().is_float() { array.len() } else { 0 };
    (0..count).map(|at| array.element().decode(array.get(at))).filter(|value| value.is_finite())
}

/// The size of the error at each position where the arrays differ. It is infinite where either is.
fn errors<'a>(expected: &'a Array, found: &'a Array) -> impl Iterator<Item = (usize, f64)> + 'a {
    let element = expected.element();
    let (expected_bytes, found_bytes) = (expected.bytes(), found.bytes());
    let count = if expected_bytes == found_bytes { 0 } else { expected.len().min(found.len()) };
    (0..count).filter_map(move |at| {
        let (want, got) = (element.load(expected_bytes, at), element.load(found_bytes, at));
        let (a, b) = (element.decode(want), element.decode(got));
        let error = match element.is_float() {
            _ if want == got || (a.is_nan() && b.is_nan()) => return None,
            true if a.is_finite() && b.is_finite() => (a - b).abs(),
            true => f64::INFINITY,
            false => element.signed(want).abs_diff(element.signed(got)) as f64,
        };
        Some((at, error))
    })
}

pub fn largest_finite_error(expected: &Array, found: &Array) -> f64 {
    errors(expected, found)
        .map(|entry| entry.1)
        .filter(|error| error.is_finite())
        .fold(0.0, f64::max)
}

/// How `found` differs by more than `allowed`, such as `at [2] is 0, but was -1.5; ...`.
pub fn difference(expected: &Array, found: &Array, allowed: f64) -> Option<String> {
    if expected.type_name() != found.type_name() {
        return Some(format!("is {}, but was {}", found.type_name(), expected.type_name()));
    }
    let mut wrong = errors(expected, found).filter(|entry| entry.1 > allowed);
    let (first, error) = wrong.next()?;
    let strides = row_major_strides(expected.shape());
    let index: Vec<_> =
        strides.iter().zip(expected.shape()).map(|(step, size)| first / step % size).collect();
    let text = |array: &Array| match (array.element(), array.get(first)) {
        (tilewright_runtime::Element::F64, bits) => format!("{:?}", f64::from_bits(bits)),
        (element, bits) if element.is_float() => format!("{:?}", element.decode(bits) as f32),
        (_, bits) if array.is_unsigned() => bits.to_string(),
        (element, bits) => element.signed(bits).to_string(),
    };
    let size = match error.is_finite() {
        true => format!(
            ": an error of {}, where {} is allowed",
            general_float(error),
            general_float(allowed)
        ),
        false => String::new(),
    };
    Some(format!(
        "at {index:?} is {}, but was {}{size}; {} of {} elements differ",
        text(found),
        text(expected),
        1 + wrong.count(),
        expected.len()
    ))
}
