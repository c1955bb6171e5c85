//! Comparing two arrays, allowing for the rounding that a reordered sum brings.

use std::fmt;

use crate::{Array, Element, row_major_strides};

/// The allowed error, as a fraction of the largest finite magnitude that is expected.
///
/// A bound per element would be wrong: a sum that cancels keeps the error of its large terms.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tolerance(pub f64);

impl Tolerance {
    pub const EXACT: Self = Self(0.0);

    /// Enough for reordered sums and fused multiplications in `element`.
    pub fn of(element: Element) -> Self {
        Self(match element {
            // Nothing is computed in it, but a wider sum may fall on the other side of a tie.
            Element::F8(small) => 0.5f64.powi(small.format().fraction_bits.max(1) as i32),
            Element::BF16 => 1e-1,
            Element::F16 => 5e-2,
            Element::F32 => 5e-4,
            Element::F64 => 1e-9,
            Element::Int(_) | Element::Index => 0.0,
        })
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Difference {
    Type {
        expected: String,
        found: String,
    },
    /// The first element that differs, and how many do.
    Values {
        index: Vec<usize>,
        expected: String,
        found: String,
        count: usize,
        total: usize,
    },
}

impl Array {
    /// How this array differs from `expected`, if it does. NaN equals NaN.
    pub fn difference(&self, expected: &Array, tolerance: Tolerance) -> Option<Difference> {
        let element = expected.element();
        if (self.element(), self.shape()) != (element, expected.shape()) {
            return Some(Difference::Type {
                expected: expected.type_name(),
                found: self.type_name(),
            });
        }
        let positions = 0..expected.len();
        let magnitudes = positions.clone().map(|at| element.decode(expected.get(at)).abs());
        let allowed = tolerance.0 * magnitudes.filter(|m| m.is_finite()).fold(0.0, f64::max);
        let mut differing = positions.filter(|&at| {
            let (want, got) = (expected.get(at), self.get(at));
            let (a, b) = (element.decode(want), element.decode(got));
            let close = (a - b).abs() <= allowed || (a.is_nan() && b.is_nan());
            want != got && !(element.is_float() && close)
        });
        let first = differing.next()?;
        let strides = row_major_strides(self.shape());
        Some(Difference::Values {
            index: strides
                .iter()
                .zip(self.shape())
                .map(|(step, size)| first / step % size)
                .collect(),
            expected: expected.element_text(first),
            found: self.element_text(first),
            count: 1 + differing.count(),
            total: self.len(),
        })
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type { expected, found } => write!(f, "it is {found}, not {expected}"),
            Self::Values { index, expected, found, count, total } => write!(
                f,
                "{count} of {total} elements differ; the first, at {index:?}, is {found}, not {expected}"
            ),
        }
    }
}
