//! The rewrites that MLIR has too, as plain functions over the IR. Each builds what MLIR's builds.
//!
//! A transform checks on a read-only `Ir`, returns a plan or a refusal, and only then rewrites.
//! Handles and the ops of the transform dialect are the `schedule` crate's business.

pub mod checks;
pub mod convert;
pub mod emit;
pub mod functions;
pub mod gpu;
pub mod loops;
pub mod pads;
pub mod pattern_sets;
pub mod refusal;
pub mod simplify;
pub mod structured;
pub mod tt;
pub mod vector;
pub mod vectorize;
