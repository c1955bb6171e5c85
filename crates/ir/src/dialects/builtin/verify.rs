//! What the `builtin` ops must satisfy beyond their rows.

use crate::verify::Verdict;
use crate::{Ir, Op};

pub(super) fn module(ir: &Ir, op: Op) -> Verdict {
    for (name, _) in ir.discardable_attrs(op) {
        ensure!(
            name.contains('.'),
            "can only contain attributes with dialect-prefixed names, found: '{name}'"
        );
    }
    Ok(())
}

pub(super) fn unrealized_conversion_cast(ir: &Ir, op: Op) -> Verdict {
    ensure!(!ir.results(op).is_empty(), "expected at least one result for cast operation");
    Ok(())
}
