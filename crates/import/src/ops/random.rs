//! Random numbers as a hash of a seed and a position, so any schedule gives the same ones.

use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use std::f64::consts::TAU;

/// The bits of an `f32`'s significand.
const PRECISION: i64 = 24;

/// SplitMix64's output for step `position` from `seed`.
fn random_bits(seed: &Expr, position: &Expr) -> Expr {
    let constant = |bits: u64| bits as i64;
    let mix = |state: Expr| {
        let state = (&state ^ (&state >> 30)) * constant(0xBF58_476D_1CE4_E5B9);
        let state = (&state ^ (&state >> 27)) * constant(0x94D0_49BB_1331_11EB);
        &state ^ (&state >> 31)
    };
    mix(mix(seed.cast(DType::U64))
        + (position.cast(DType::U64) + 1) * constant(0x9E37_79B9_7F4A_7C15))
}

/// Number `part` of the two in `[0, 1)` that `bits` hold.
fn fraction(bits: &Expr, part: i64) -> Expr {
    let own = (bits >> (64 - PRECISION * (part + 1))) & ((1 << PRECISION) - 1);
    own.cast(DType::I32).cast(DType::F32) * 0.5f64.powi(PRECISION as i32)
}

impl Builder {
    /// `F32` numbers in `[0, 1)`. The seed is an integer expression without loops.
    pub fn random_uniform(&mut self, shape: &[Size], seed: &Expr) -> Result<Tensor> {
        self.compute(shape, |index| {
            fraction(&random_bits(seed, &Expr::flat_index(index, shape)), 0)
        })
    }

    /// `F32` numbers of the standard normal distribution, by Box and Muller's method.
    pub fn random_normal(&mut self, shape: &[Size], seed: &Expr) -> Result<Tensor> {
        self.compute(shape, |index| {
            let bits = random_bits(seed, &Expr::flat_index(index, shape));
            ((1.0 - fraction(&bits, 0)).log() * -2.0).sqrt() * (fraction(&bits, 1) * TAU).cos()
        })
    }
}
