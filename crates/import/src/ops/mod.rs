//! The tensor ops. An axis is a position within the rank: see [`Tensor::axis`].

mod convolution;
mod elementwise;
mod indexing;
mod layers;
mod loops;
mod order;
mod pooling;
mod products;
mod random;
mod reduce;
mod reshape;
mod slices;
mod windows;

pub use convolution::Convolution;
pub use layers::Normalized;
pub use order::Sorted;
pub use pooling::Pooling;
pub use products::Factor;
pub use reduce::Reduction;
pub use slices::{PadMode, Span};
pub use windows::Slide;

use crate::error::Result;
use crate::values::Tensor;

/// One of `count` positions, counted from the end if it is negative.
pub(crate) fn axis_among(axis: i64, count: usize) -> Result<usize> {
    let count = count as i64;
    ensure!(
        (-count..count).contains(&axis),
        "the axis {axis} is out of range for {count} dimensions"
    );
    Ok(axis.rem_euclid(count) as usize)
}

impl Tensor {
    /// One of its axes, counted from the end if it is negative.
    pub fn axis(&self, axis: i64) -> Result<usize> {
        axis_among(axis, self.rank())
    }

    pub(crate) fn check_axis(&self, axis: usize) -> Result {
        self.axis(axis as i64).map(drop)
    }
}

/// `list` with another entry at `position`.
pub(crate) fn replaced<T: Clone>(list: &[T], position: usize, entry: T) -> Vec<T> {
    spliced(list, position, &[entry])
}

/// `list` with any number of entries in the place of the one at `position`.
pub(crate) fn spliced<T: Clone>(list: &[T], position: usize, entries: &[T]) -> Vec<T> {
    [&list[..position], entries, &list[position + 1..]].concat()
}
