//! MLIR's bytecode, in both directions.
//!
//! A file is a header and then sections: tables of strings, op names, attributes, types, properties
//! and resources, and the ops, which refer to those by number. `format` has the numbers that MLIR's
//! `BytecodeFormat` document fixes, and `properties` derives each op's layout from the op table.
//!
//! Start at [`Bytecode`] for reading, and at [`write()`] for writing.

mod format;
mod properties;
mod read;
mod write;

pub use format::{MAGIC, NEWEST_VERSION};
pub use write::{WriteOptions, Written, write};

use tilewright_ir::{Bytes, Diagnostic, Ir, Op, ParseOptions};

#[derive(Clone, Debug)]
pub struct Bytecode {
    /// The file's name as diagnostics show it.
    pub name: String,
    /// Large constants stay parts of these.
    pub bytes: Bytes,
}

impl Bytecode {
    pub fn copied(name: &str, bytes: &[u8]) -> Self {
        Self { name: name.to_owned(), bytes: Bytes::copy_from_slice(bytes) }
    }

    /// Reads it into a `builtin.module` that is in no block. It is not verified.
    pub fn parse(&self, ir: &mut Ir, options: &ParseOptions) -> Result<Op, Diagnostic> {
        read::read(ir, self, options)
    }
}
