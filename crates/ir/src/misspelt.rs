//! Attributes that look as if they were meant to change what an op computes, but are ignored.
//!
//! Any op may carry attributes that its row does not know, so these are valid, and only warned about.

use crate::{Diagnostic, Ir, Op, nearest_name};

/// Some structured ops obey these, so they are easily given to one that does not.
const OF_OTHER_STRUCTURED_OPS: [&str; 4] = ["strides", "dilations", "cast", "indexing_maps"];

/// A warning for each such attribute in `root`.
pub fn misspelt_attributes(ir: &Ir, root: Op) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for op in ir.preorder(root) {
        // A name with a dialect's prefix is meant for another reader.
        let names = ir.discardable_attrs(op).iter().map(|entry| entry.0);
        for name in names.filter(|name| !name.contains('.')) {
            let message = format!("`{}` has no attribute `{name}`, and ignores it", ir.name(op));
            warnings.extend(
                advice(ir, op, name)
                    .map(|help| Diagnostic::warning(ir.loc(op), message).help(help)),
            );
        }
    }
    warnings
}

fn advice(ir: &Ir, op: Op, name: &str) -> Option<String> {
    let kind = ir.kind(op);
    if let Some(meant) = nearest_name(name, kind.attrs.iter().map(|field| field.name)) {
        return Some(format!("did you mean `{meant}`?"));
    }
    (kind.hooks.structured.is_some() && OF_OTHER_STRUCTURED_OPS.contains(&name))
        .then(|| "use a named op that has it, or say it in a `linalg.generic`".to_owned())
}
