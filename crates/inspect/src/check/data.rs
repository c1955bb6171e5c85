//! The seeded arguments that a program is checked on.

use super::sizes::Shapes;
use tilewright_driver::{Error, Signature};
use tilewright_runtime::{Array, Element};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Floats in [-1, 1).
    Mixed,
    /// Shows a padding of zero under a maximum.
    Negative,
    /// Mostly 1 and -1. Their sums do not round, so one term is missed however long the sum is.
    Whole,
    /// As `Mixed`, with one NaN and two infinities in each array. More would drown every sum.
    Special,
    Given,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mixed => "random data",
            Self::Negative => "all-negative data",
            Self::Whole => "small whole numbers",
            Self::Special => "data with NaN and infinities",
            Self::Given => "the given input",
        }
    }
}

pub struct Recipe<'a> {
    pub signature: &'a Signature,
    pub shapes: Shapes,
    /// The share of whole numbers that are not zero, which keeps their sums within the float type.
    pub density: f64,
}

impl Recipe<'_> {
    /// With `tame_integers`, those are 1 to 3, which serve as indices and divisors. Scalars and
    /// `index` always are.
    pub fn arguments(&self, kind: Kind, tame_integers: bool) -> Result<Vec<Array>, Error> {
        let array = |(position, shape): (usize, &Vec<usize>)| {
            let element = self.signature.element(position).unwrap_or(Element::Index);
            let seed = (position * 8 + kind as usize) as u64;
            let random = &mut fastrand::Rng::with_seed(seed);
            let is_wild =
                matches!(element, Element::Int(2..)) && !tame_integers && !shape.is_empty();
            let mut array = match (kind, element.is_float()) {
                (Kind::Negative, true) => {
                    Array::from_fn(element, shape, |_| element.encode(-0.0625 - random.f64()))
                }
                (Kind::Whole, true) => Array::from_fn(element, shape, |_| {
                    let magnitude =
                        if shape.is_empty() || random.f64() < self.density { 1.0 } else { 0.0 };
                    element.encode(if random.bool() { magnitude } else { 0.0 - magnitude })
                }),
                (Kind::Negative, _) if is_wild => {
                    Array::from_fn(element, shape, |_| random.i64(-100..-1) as u64)
                }
                (Kind::Whole, _) if is_wild => {
                    Array::from_fn(element, shape, |_| random.i64(-20..=20) as u64)
                }
                _ => Array::random(element, shape, seed),
            }?;
            if kind == Kind::Special && element.is_float() && array.len() > 1 {
                for special in [f64::INFINITY, f64::NEG_INFINITY, f64::NAN] {
                    array.set(random.usize(..array.len()), element.encode(special));
                }
            }
            Ok(array)
        };
        self.shapes.iter().enumerate().map(array).collect()
    }
}

/// `arguments` with each finite float moved by up to one unit in its last place.
pub fn nudged(arguments: &[Array], seed: u64) -> Vec<Array> {
    let (mut arguments, mut random) = (arguments.to_vec(), fastrand::Rng::with_seed(seed));
    for array in arguments.iter_mut().filter(|array| array.element().is_float()) {
        for position in 0..array.len() {
            let (bits, element) = (array.get(position), array.element());
            let moved = element.wrap(bits.wrapping_add_signed(random.i64(-1..=1)));
            if [bits, moved].iter().all(|&bits| element.decode(bits).is_normal()) {
                array.set(position, moved);
            }
        }
    }
    arguments
}
