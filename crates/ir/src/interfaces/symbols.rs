//! Symbols: ops that are known by name within the closest symbol table.

use crate::{Attr, AttrKind, Ir, Op, Trait};
use rustc_hash::FxHashMap;

pub fn symbol_name(ir: &Ir, op: Op) -> Option<&'static str> {
    ir.attr(op, "sym_name")?.as_str()
}

/// The op called `name` directly in `table`. This scans; [`SymbolTables`] serves many look-ups.
pub fn find_symbol(ir: &Ir, table: Op, name: &str) -> Option<Op> {
    ir.children(table).find(|&op| symbol_name(ir, op) == Some(name))
}

/// The op that the symbol reference `reference` means where `user` stands.
pub fn resolve_symbol(ir: &Ir, user: Op, reference: Attr) -> Option<Op> {
    follow(ir, user, reference, |table, name| find_symbol(ir, table, name))
}

fn follow(
    ir: &Ir,
    user: Op,
    reference: Attr,
    mut find: impl FnMut(Op, &'static str) -> Option<Op>,
) -> Option<Op> {
    let AttrKind::Symbol(path) = reference.kind() else { return None };
    let table = ir.ancestors(user).find(|&op| ir.has_trait(op, Trait::SymbolTable))?;
    path.iter().try_fold(table, |table, name| find(table, name))
}

/// Indexes each table on first use. It does not see later changes.
#[derive(Default)]
pub struct SymbolTables(FxHashMap<Op, FxHashMap<&'static str, Op>>);

impl SymbolTables {
    /// As [`resolve_symbol`].
    pub fn resolve(&mut self, ir: &Ir, user: Op, reference: Attr) -> Option<Op> {
        follow(ir, user, reference, |table, name| {
            let index =
                || ir.children(table).filter_map(|op| Some((symbol_name(ir, op)?, op))).collect();
            self.0.entry(table).or_insert_with(index).get(name).copied()
        })
    }
}
