//! The writer. It walks the ops once, and numbers everything else as it is first used.
//!
//! `ops` writes the ops, `entries` encodes their attributes and types, and `tables` collects what
//! both refer to and lays out the file.

mod buffer;
mod entries;
mod ops;
mod tables;
mod values;

use crate::format::NEWEST_VERSION;
use std::io;
use tilewright_ir::{Bytes, Diagnostic, Ir, Loc, Op};

/// A file of bytecode, which shares its large constants with the IR.
pub struct Written(Vec<Bytes>);

impl Written {
    pub fn write_to(&self, out: &mut dyn io::Write) -> io::Result<()> {
        self.0.iter().try_for_each(|piece| out.write_all(piece))
    }

    pub fn to_vec(&self) -> Vec<u8> {
        self.0.concat()
    }
}

/// `root` and all that it holds, in this version of the format. It may use no value from outside.
pub fn write(ir: &Ir, root: Op, version: u64) -> Result<Written, Diagnostic> {
    if version > NEWEST_VERSION {
        let message = format!(
            "cannot write version {version} of MLIR's bytecode: the newest is {NEWEST_VERSION}"
        );
        return Err(Diagnostic::error(Loc::UNKNOWN, message));
    }
    let mut tables = tables::Tables::new(ir, version);
    let ops = ops::write_root(&mut tables, root)?;
    Ok(Written(tables.into_file(ops)?.into_pieces()))
}
