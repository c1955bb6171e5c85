//! Conversions of one op to ops of another level: scalar ops on tensors to structured ops, those to
//! loops, and `affine` to `scf`, `memref` and `arith`.

mod affine;
mod elementwise;
mod loops;

pub use affine::{expand_expr, lower_affine};
pub use elementwise::elementwise_to_linalg;
pub use loops::{LoopKind, linalg_to_loops, linalg_to_loops_of};
