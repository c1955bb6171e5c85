//! MLIR's bytecode, in both directions, and input that may be either bytecode or text.
//!
//! A file is a header and then sections: tables of strings, op names, attributes, types, properties
//! and resources, and the ops, which refer to those by number. `format` has the numbers that MLIR's
//! `BytecodeFormat` document fixes, and `properties` derives each op's layout from the op table.
//!
//! Start at [`Input`] for reading, and at [`write()`] for writing.

mod format;
mod input;
mod properties;
mod read;
mod write;

pub use format::NEWEST_VERSION;
pub use input::{Bytecode, Input};
pub use write::{WriteOptions, Written, write};
