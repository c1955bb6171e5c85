//! Where Tenstorrent's layouts put each element of a tensor, and moving data between them.
//!
//!   index --collapse--> point of a plane --split--> shard --> tile --> face --> byte
//!
//! A [`Spec`] says what a type says, in any of its spellings, and may be impossible. A
//! [`Placement`] is the one model that they all come down to, and is always valid. Its bytes are
//! the shards end to end, in row-major order of the grid. Nothing here knows the IR.

macro_rules! ensure {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::Error::new(format!($($message)+)));
        }
    };
}

mod advice;
mod blocks;
mod chip;
mod collapse;
mod convert;
mod cursor;
mod format;
mod picture;
mod placement;
mod runs;
mod scalars;
mod spec;
mod stream;
mod summary;

pub use advice::{Problem, review};
pub use chip::{Chip, Core, Home, Location, Space};
pub use collapse::{Sum, Term, row_major};
pub use convert::{Loss, convert, loss};
pub use format::{DataType, Element, Tile};
pub use picture::picture;
pub use placement::Placement;
pub use spec::{Paging, Scheme, Spec};
pub use summary::summary;

use std::fmt;

/// Why a layout is impossible, with the numbers that disagree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub message: String,
    /// The layout may be legal, but data cannot be placed by it here.
    pub is_unsupported: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_unsupported: false }
    }

    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_unsupported: true }
    }

    fn too_large() -> Self {
        Self::new("the layout is too large: its size in bytes needs over 62 bits")
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Sizes as MLIR writes them: `2x3`.
pub fn sizes_text(sizes: &[impl ToString]) -> String {
    let each: Vec<String> = sizes.iter().map(ToString::to_string).collect();
    if each.is_empty() { "rank 0".to_owned() } else { each.join("x") }
}

/// An index as `(1, 2)`.
pub fn index_text(index: &[usize]) -> String {
    format!("({})", index.iter().map(usize::to_string).collect::<Vec<_>>().join(", "))
}

/// Keeps a size so far below the end of `usize` that rounding it up cannot overflow.
fn bounded(size: Option<usize>) -> Result<usize, Error> {
    size.filter(|&size| size <= usize::MAX >> 2).ok_or_else(Error::too_large)
}

fn product<'a>(sizes: impl IntoIterator<Item = &'a usize>) -> Result<usize, Error> {
    bounded(sizes.into_iter().try_fold(1usize, |all, &size| all.checked_mul(size)))
}

/// Most divisors here are powers of two, and a division costs more than the test.
#[inline(always)]
fn div_rem(number: usize, divisor: usize) -> (usize, usize) {
    match divisor & divisor.wrapping_sub(1) {
        0 => (number >> divisor.trailing_zeros(), number & (divisor - 1)),
        _ => (number / divisor, number % divisor),
    }
}

/// Writes the index that has this row-major `number` among those below `sizes`.
fn unravel(mut number: usize, sizes: &[usize], index: &mut [usize]) {
    for (entry, &size) in index.iter_mut().zip(sizes).rev() {
        (*entry, number) = (number % size, number / size);
    }
}
