//! MLIR after 22. In memory every op has MLIR 22's form, whichever form it was read in.
//!
//! `table` says how each op differs. The readers take both forms by it: the text parser in
//! `syntax::parse::clauses`, and generic ops and bytecode through [`NewOp::complete`](crate::NewOp::complete).
//! `convert` has the few differences that change which ops or results there are.

mod convert;
mod table;

pub use convert::{drop_unused_results, old_results, restated};

use crate::define::AttrField;
use crate::define::fields::{AttrType, I32Array};
use crate::dialects::op_named;
use crate::verify::Verdict;
use crate::{Attr, Diagnostic, Entries, EnumDef, Ir, Op, OpKind, SEGMENT_SIZES};
use rustc_hash::FxHashMap;
use std::sync::LazyLock;

/// How one op differs from its row.
#[derive(Clone, Copy)]
pub struct Change {
    /// The attributes that have left the braces, in the order of their clauses.
    pub(crate) moved: &'static [&'static str],
    pub(crate) style: Style,
    pub added: &'static [Added],
    pub renamed: Option<Renamed>,
    /// Operand groups after the row's own. They must be empty.
    pub added_groups: &'static [&'static str],
}

/// How attributes are written before the braces. A flag is always just its name.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Style {
    /// `a = 1 b = 2`.
    Assigned,
    /// `a = 1, b = 2`.
    Listed,
    /// `a(1) b(2)`.
    Called,
    /// `a<case>`.
    Joined,
    /// `<a = 1, b = 2>`.
    Angled,
    /// `<{a = 1 : i64}>`.
    Dictionary,
}

#[derive(Clone, Copy)]
pub struct Renamed {
    pub old: &'static str,
    pub new: &'static str,
}

/// A property that the row lacks. At its default it is left out.
pub struct Added {
    pub field: AttrField,
    /// What starts its clause, where that is not its name.
    pub(crate) keyword: Option<&'static str>,
    pub(crate) treatment: Treatment,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Treatment {
    /// MLIR 22 has it as a discardable attribute.
    Kept,
    /// It allows an optimization and changes no result, so it is left out.
    Hint,
    /// It changes what the op does. It is kept, for the verifier to refuse.
    Unsupported,
}

impl Change {
    pub fn of(kind: OpKind) -> Option<&'static Self> {
        static BY_KIND: LazyLock<FxHashMap<OpKind, &Change>> = LazyLock::new(|| {
            let row =
                |name: &str| op_named(name).unwrap_or_else(|| panic!("the op table has no {name}"));
            let each_op = |(names, change): &'static (&str, Change)| {
                names.split(' ').map(move |name| (row(name), change))
            };
            table::CHANGES.iter().flat_map(each_op).collect()
        });
        BY_KIND.get(&kind).copied()
    }

    pub(crate) fn added_named(&self, name: &str) -> Option<&'static Added> {
        self.added.iter().find(|added| added.field.name == name)
    }

    /// What the newer MLIR calls a property of the row.
    pub fn new_name(&self, name: &'static str) -> &'static str {
        self.renamed.filter(|renamed| renamed.old == name).map_or(name, |renamed| renamed.new)
    }

    pub(crate) fn old_name(&self, name: &'static str) -> &'static str {
        self.renamed.filter(|renamed| renamed.new == name).map_or(name, |renamed| renamed.old)
    }

    /// The lengths of the row's `own` groups, if `sizes` has the added ones too.
    pub(crate) fn own_segments<'s>(
        &self,
        sizes: &'s [i64],
        own: usize,
    ) -> Result<Option<&'s [i64]>, String> {
        if self.added_groups.is_empty() || sizes.len() != own + self.added_groups.len() {
            return Ok(None);
        }
        match self.added_groups.iter().zip(&sizes[own..]).find(|group| *group.1 != 0) {
            Some((name, _)) => Err(format!("has operands for '{name}', {NOT_SUPPORTED}")),
            None => Ok(Some(&sizes[..own])),
        }
    }
}

/// Ends the refusal of something that MLIR 22 lacks.
pub(crate) const NOT_SUPPORTED: &str = "which came after MLIR 22 and is not supported";

/// The refusal of an op that MLIR added later, and that the table lacks.
pub(crate) fn refusal(name: &str) -> Option<Diagnostic> {
    let (_, advice) =
        table::UNSUPPORTED_OPS.iter().find(|row| row.0.split(' ').any(|known| known == name))?;
    let error = fault!("this is '{name}', {NOT_SUPPORTED}");
    Some(if advice.is_empty() { error } else { error.help(*advice) })
}

/// MLIR 22 would ignore an attribute that a later one obeys. That is not done in silence.
pub(crate) fn check_attribute(kind: OpKind, name: &str, value: Attr) -> Verdict {
    if let Some(added) = Change::of(kind).and_then(|change| change.added_named(name)) {
        let is_harmless =
            added.treatment != Treatment::Unsupported || added.field.default() == Some(value);
        ensure!(is_harmless, "has the attribute '{name}', {NOT_SUPPORTED}");
    }
    Ok(())
}

/// The case of an enum that has a new name.
pub(crate) fn renamed_case(def: &EnumDef, name: &str) -> Option<u64> {
    def.case(table::RENAMED_CASES.iter().find(|renamed| renamed.new == name)?.old)
}

/// As [`Ir::stated_properties`], for the newer MLIR.
pub fn stated_properties(ir: &Ir, op: Op) -> Entries {
    let (kind, mut entries) = (ir.kind(op), ir.stated_properties(op));
    let Some(change) = Change::of(kind) else { return entries };
    for entry in &mut entries {
        entry.0 = change.new_name(entry.0);
    }
    if !change.added_groups.is_empty() {
        let own = (0..kind.operands.len()).map(|group| ir.operand_group(op, group).len() as i64);
        let sizes: Vec<_> = own.chain(change.added_groups.iter().map(|_| 0)).collect();
        entries.retain(|entry| entry.0 != SEGMENT_SIZES);
        entries.push((SEGMENT_SIZES, I32Array::encode(&sizes)));
    }
    entries.sort_by_key(|entry| entry.0);
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_changes_fit_the_op_table() {
        let mut seen = std::collections::HashSet::new();
        for (names, change) in table::CHANGES {
            for kind in names.split(' ').map(|name| op_named(name).unwrap()) {
                assert!(seen.insert(kind), "{kind:?} is there twice");
                for name in change.moved {
                    assert!(
                        kind.attr_slot(name).is_some() || change.added_named(name).is_some(),
                        "{kind:?} {name}"
                    );
                }
                assert!(
                    change.added.iter().all(|added| kind.attr_slot(added.field.name).is_none()),
                    "{kind:?}"
                );
            }
        }
        assert!(
            table::UNSUPPORTED_OPS
                .iter()
                .flat_map(|row| row.0.split(' '))
                .all(|name| op_named(name).is_none())
        );
    }
}
