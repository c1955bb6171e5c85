//! Rewrites of large vector ops as smaller or simpler ones. Each is a pattern, and most take off one
//! dimension at a time and leave the rest to the next round.

pub mod lanes;
pub mod loops;
pub mod memory;
pub mod reduce;
pub mod unit_dims;
pub mod x86;

use tilewright_ir::Type;

/// How many copies of an op one rewrite may make.
const MAX_UNROLLED: i64 = 1 << 16;

/// Whether a rewrite may build something for each position of these dimensions.
fn can_unroll(ty: Type, dims: impl IntoIterator<Item = usize>) -> bool {
    let mut dims = dims.into_iter();
    let count = dims.try_fold(1_i64, |count, dim| {
        count.checked_mul(ty.shape()[dim]).filter(|_| !ty.scalable()[dim])
    });
    count.is_some_and(|count| count <= MAX_UNROLLED)
}

/// Every index below `shape`, in row-major order.
fn positions(shape: &[i64]) -> impl Iterator<Item = Vec<i64>> {
    let strides = Type::row_major_strides(shape);
    (0..shape.iter().product()).map(move |flat: i64| {
        strides.iter().zip(shape).map(|(stride, size)| flat / stride % size).collect()
    })
}
