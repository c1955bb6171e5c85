//! The rules of `docs/numerics.md` that need a rewrite: which products may fuse with an addition,
//! which sums are kept in a wider type, and which types nothing is computed in.

mod byte_floats;
mod products;
mod wide_sums;

pub use byte_floats::refuse_byte_arithmetic;
pub use products::{fusable_product, mark_private_products, mark_terms_of_sums};
pub use wide_sums::{Conversions, widen_long_sums, widen_narrow_sum, widen_narrow_sums};
