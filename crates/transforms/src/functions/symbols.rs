//! Which symbols are used, and erasing the private ones that are not.

use rustc_hash::FxHashSet;
use tilewright_ir::interfaces::{SymbolTables, symbol_name};
use tilewright_ir::{Attr, AttrKind, Ir, Op, Rewriter, Trait};

/// Whether `op` is a symbol that nothing outside its module can name.
pub fn is_private(ir: &Ir, op: Op) -> bool {
    let visibility = ir.attr(op, "sym_visibility").and_then(Attr::as_str);
    symbol_name(ir, op).is_some()
        && visibility == Some("private")
        && !ir.has_trait(op, Trait::Unregistered)
}

/// What the attributes of `op` itself name. `@a::@b` names both.
pub fn referenced_symbols(ir: &Ir, op: Op, tables: &mut SymbolTables) -> Vec<Op> {
    let mut pending: Vec<_> = ir.properties(op).iter().flatten().copied().collect();
    pending.extend(ir.discardable_attrs(op).iter().map(|entry| entry.1));
    let mut found = Vec::new();
    while let Some(attr) = pending.pop() {
        match attr.kind() {
            AttrKind::Array(items) => pending.extend(items),
            AttrKind::Dict(entries) => pending.extend(entries.iter().map(|entry| entry.1)),
            AttrKind::Symbol(path) => {
                let prefix = |end| Attr::new(AttrKind::Symbol(path[..end].to_vec()));
                found
                    .extend((1..=path.len()).filter_map(|end| tables.resolve(ir, op, prefix(end))));
            }
            _ => {}
        }
    }
    found
}

/// Erases the private symbols within `root` that `may_go` picks, unless an op that stays names them.
pub fn erase_dead_symbols(rw: &mut Rewriter, root: Op, may_go: impl Fn(&Ir, Op) -> bool) {
    let is_candidate = |ir: &Ir, op| op != root && is_private(ir, op) && may_go(ir, op);
    let (mut tables, mut live, mut pending) =
        (SymbolTables::default(), FxHashSet::default(), vec![root]);
    while let Some(op) = pending.pop() {
        if live.insert(op) {
            pending.extend(referenced_symbols(rw, op, &mut tables));
            pending.extend(rw.children(op).filter(|&child| !is_candidate(rw, child)));
        }
    }
    for op in rw.preorder(root) {
        if !rw.is_erased(op) && is_candidate(rw, op) && !live.contains(&op) {
            rw.erase(op);
        }
    }
}
