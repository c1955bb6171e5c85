//! Builds one `gpu.launch` from a structured op and the producers that it takes in.
//!
//! A `Kernel` computes one element of any member on demand, from the member's maps and body, and
//! remembers it. So fusion needs no rule of its own, and a row that is used twice stays in registers.
//! The three shapes of kernel only decide which thread asks for which elements:
//!
//! - `elements`: each thread takes a small tile, and does its sums alone;
//! - `rows`: a team of threads takes a row, and shares its sums;
//! - `product`: a block stages tiles of two operands in shared memory.
//!
//! All code is scalar, with a thread's elements side by side in memory. Lowering merges them
//! into 128-bit accesses.
//! An index past a ragged edge is clamped, so that every thread can load, and only its store is left out.

mod elements;
mod group;
mod kernel;
mod product;
mod rows;

pub use elements::Elements;
pub use group::{Group, check_member, result_loops};
pub use kernel::MAX_UNROLLED_TERMS;
pub use product::{Axes, Product};
pub use rows::Rows;

/// The elements that a thread moves at once: 128 bits of `f32`.
pub const RUN: i64 = 4;
/// The most elements of a result that one thread may hold.
const MAX_THREAD_TILE: i64 = 256;
