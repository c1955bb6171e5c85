//! Analyses and rewrites, as plain functions over the IR.
//!
//! A transform checks on a read-only `Ir`, returns a plan or a refusal, and only then rewrites.
//! Handles and the ops of the transform dialect are the `schedule` crate's business.

pub mod bounds;
pub mod bufferize;
mod checks;
pub mod convert;
pub mod emit;
pub mod gpu;
pub mod graph;
pub mod loops;
pub mod lower;
pub mod memory;
pub mod numerics;
pub mod passes;
pub mod prepare;
pub mod simplify;
pub mod structured;
pub mod tt;
pub mod vector;
