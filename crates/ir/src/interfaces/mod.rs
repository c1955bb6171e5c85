//! What families of ops have in common, so that transforms need not know ops by name.
//!
//! Everything here expects verified ops.

mod constants;
mod effects;
mod handles;
mod loops;
mod shapes;
mod slice;
mod structured;
mod symbols;

pub use constants::{build_constant, constant_attr, constant_int, constant_uniform, fold_mixed};
pub use effects::{inits, is_pure, is_speculatable, only_reads, tied_init, tied_result};
pub use handles::{consumes, is_consumed};
pub use loops::{Loop, trip_count};
pub use shapes::*;
pub use slice::{Slice, dropped_dims, out_of_bounds};
pub use structured::{ContractionDims, Indexing, Structured, StructuredDef};
pub use symbols::{SymbolTables, find_symbol, resolve_symbol, symbol_name};
