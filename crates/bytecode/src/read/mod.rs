//! The reader. It trusts no length, count or index, and takes time and memory in step with the file.
//!
//! `tables` splits the file up. `ops` then walks the ops, and has `entries` decode each attribute and
//! type when it is first used. Like the parser of text, it leaves all else to the verifier.

mod affine;
mod attrs;
mod cursor;
mod elements;
mod entries;
mod ops;
mod properties;
mod tables;
mod types;
mod values;

use crate::Bytecode;
use cursor::{Cursor, Read, fault};
use tables::{Header, Tables};
use tilewright_ir::{Diagnostic, Ir, Loc, Op, ParseOptions};

pub fn read(ir: &mut Ir, bytecode: &Bytecode, options: &ParseOptions) -> Result<Op, Diagnostic> {
    let explain = |found: Box<cursor::Fault>| {
        let message = format!("{}, at byte {}: {}", bytecode.name, found.at, found.message);
        Diagnostic { help: found.help, ..Diagnostic::error(Loc::UNKNOWN, message) }
    };
    let mut file = Cursor::new(&bytecode.bytes);
    let header = Header::read(&mut file).map_err(explain)?;
    let origin = format!(
        "it is version {} of MLIR's bytecode, written by {}",
        header.version,
        header.producer()
    );
    module(ir, bytecode, header, file, options)
        .map_err(|found| explain(found).note(Loc::UNKNOWN, origin))
}

fn module<'a>(
    ir: &mut Ir,
    bytecode: &'a Bytecode,
    header: Header<'a>,
    sections: Cursor<'a>,
    options: &ParseOptions,
) -> Read<Op> {
    let tables = Tables::read(header, sections)?;
    // An op's position is its offset among the ops, so that weights do not count towards the limit.
    let Some(base) = ir.sources.add_binary(&bytecode.name, tables.ops.rest().len()) else {
        return Err(fault(tables.ops.at(), "the ops are over the limit of 4 GiB"));
    };
    ops::read_module(entries::Decoder::new(ir, &bytecode.bytes, &tables, *options), base)
}
