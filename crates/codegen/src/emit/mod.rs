//! Writes LLVM IR as text.
//!
//! Every function is `i1 (ptr context, ptr slots, i64 depth)`: it reads its arguments from the
//! slots, writes its results there, and returns false once a run-time check has failed. A value
//! is a list of registers: one for a scalar or vector, a descriptor for a memref (see `types`).

mod affine;
mod builder;
mod calls;
mod control;
mod conversions;
mod dots;
mod entries;
mod external;
mod extremes;
mod function;
mod fused;
mod gather;
pub mod gpu;
pub mod interface;
mod interrupts;
mod memory;
mod nibbles;
mod parts;
mod program;
mod relayout;
mod scalar;
mod scale;
mod small_floats;
mod stack;
mod types;
mod vector;
mod views;
mod weights;

pub use entries::{Binding, SizeCheck, required_alignment};
pub use program::{ENTRY, Global, GlobalMemory, Program, emit};
pub use types::{MAX_UNRANKED, element_of};

use tilewright_ir::Diagnostic;

type Emitted<T = ()> = Result<T, Diagnostic>;
