//! Conversions of one op to ops of a lower level: structured ops to loops, and `affine` to `scf`,
//! `memref` and `arith`.

mod affine;
mod loops;

pub use affine::{expand_expr, lower_affine};
pub use loops::{LoopKind, linalg_to_loops, linalg_to_loops_of};
