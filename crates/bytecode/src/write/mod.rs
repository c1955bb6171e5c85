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

#[derive(Clone, Copy, Debug)]
pub struct WriteOptions {
    /// Of the format.
    pub version: u64,
    /// With the ops and properties of MLIR after 22. The IR must verify.
    pub for_newer_mlir: bool,
}

impl Default for WriteOptions {
    fn default() -> Self {
        Self { version: NEWEST_VERSION, for_newer_mlir: false }
    }
}

/// `root` and all that it holds. It may use no value from outside.
pub fn write(ir: &Ir, root: Op, options: &WriteOptions) -> Result<Written, Diagnostic> {
    let version = options.version;
    if version > NEWEST_VERSION {
        let message = format!(
            "cannot write version {version} of MLIR's bytecode: the newest is {NEWEST_VERSION}"
        );
        return Err(Diagnostic::error(Loc::UNKNOWN, message));
    }
    let restated = options.for_newer_mlir.then(|| tilewright_ir::newer::restated(ir, root));
    let (ir, root) = restated.as_ref().map_or((ir, root), |(ir, root)| (ir, *root));
    let mut tables = tables::Tables::new(ir, *options);
    let ops = ops::write_root(&mut tables, root)?;
    Ok(Written(tables.into_file(ops)?.into_pieces()))
}
