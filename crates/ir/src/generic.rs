//! An op as the generic form and bytecode give it: a name, and attributes by their names.

use crate::define::Arity;
use crate::define::fields::{AttrType, I32Array};
use crate::{
    Attr, Diagnostic, Ir, Loc, NewOp, Op, OpKind, ParseOptions, Trait, dialects, nearest_name,
};
use smallvec::SmallVec;

/// The property that holds the length of each operand group.
pub const SEGMENT_SIZES: &str = "operandSegmentSizes";

fn is_segment_sizes(name: &str) -> bool {
    name == SEGMENT_SIZES || name == "operand_segment_sizes"
}

impl OpKind {
    /// The row for this name: the table's, or one for an op of another dialect if that is allowed.
    pub fn resolve(name: &str, options: &ParseOptions) -> Result<Self, Diagnostic> {
        if let Some(kind) = dialects::op_named(name) {
            return Ok(kind);
        }
        if name.is_empty() || name.contains('\0') {
            return Err(fault!("empty operation name is invalid"));
        }
        let dialect = name.split('.').next().unwrap_or_default();
        if dialects::is_complete(dialect) && name.contains('.') {
            let message = format!(
                "unregistered operation '{name}' found in dialect ('{dialect}') that does not allow unknown operations"
            );
            return Err(unknown_op(name, message));
        }
        if options.allow_unregistered || dialects::tt::is_dialect(dialect) {
            return Ok(dialects::unregistered(name));
        }
        Err(unknown_op(
            name,
            format!("operation '{name}' being parsed with an unregistered dialect"),
        ))
    }

    /// Whether the lengths of the operand groups are among its properties.
    pub fn states_segments(self) -> bool {
        self.has_segments() && !self.traits.contains(&Trait::EqualGroups)
    }
}

#[cold]
pub(crate) fn unknown_op(name: &str, message: String) -> Diagnostic {
    let error = Diagnostic::error(Loc::UNKNOWN, message);
    if let Some(nearest) = nearest_name(name, dialects::all_ops().map(|kind| kind.0.name)) {
        return error.help(format!("did you mean `{nearest}`?"));
    }
    match name.split_once('.') {
        Some((dialect, _)) if !dialect.is_empty() && !dialects::is_complete(dialect) => {
            error.help(format!(
                "`{dialect}` is not one of the dialects in docs/ops.md; `opt --allow-unregistered-dialect` passes its ops through in generic form"
            ))
        }
        _ => error,
    }
}

impl NewOp {
    /// Completes an op that has its operands and regions with its properties and its other
    /// attributes. The reason for a refusal follows the op's name.
    pub fn complete(&mut self, entries: Vec<(&'static str, Attr)>) -> Result<(), String> {
        match self.kind.regions.iter().filter(|field| field.arity == Arity::One).count() {
            needed if self.regions.len() >= needed => {}
            1 => return Err("requires one region".to_owned()),
            needed => return Err(format!("requires {needed} regions")),
        }
        if self.kind.has_segments() {
            let given = entries.iter().find(|entry| is_segment_sizes(entry.0));
            self.segments = self.checked_segments(given.map(|entry| entry.1))?;
        }
        self.add_attrs(entries);
        self.unset_stored_defaults();
        Ok(())
    }

    /// Each entry becomes a property, or else a discardable attribute.
    pub(crate) fn add_attrs(&mut self, entries: Vec<(&'static str, Attr)>) {
        let mut discardable = self.discardable.and_then(Attr::as_dict).unwrap_or_default().to_vec();
        let earlier = discardable.len();
        for (name, value) in entries {
            // MLIR writes out a cache of the maps, which would go stale here.
            let is_derived = name == "linalg.memoized_indexing_maps"
                || (is_segment_sizes(name) && self.kind.has_segments());
            let known = discardable[..earlier].binary_search_by_key(&name, |entry| entry.0);
            match (self.kind.attr_slot(name), known) {
                (Some(slot), _) => self.properties[slot] = Some(value),
                _ if is_derived => {}
                (None, Ok(known)) => discardable[known].1 = value,
                (None, Err(_)) => discardable.push((name, value)),
            }
        }
        discardable.sort_by_key(|entry| entry.0);
        discardable.dedup_by_key(|entry| entry.0);
        self.discardable = (!discardable.is_empty()).then(|| Attr::dict(discardable));
    }

    /// A default that the generic form spells out is left unset, so that equal ops look equal.
    pub fn unset_stored_defaults(&mut self) {
        for (field, slot) in self.kind.0.attrs.iter().zip(&mut self.properties) {
            slot.take_if(|attr| field.constraint.is_stored && field.default() == Some(*attr));
        }
    }

    fn checked_segments(&self, given: Option<Attr>) -> Result<SmallVec<[u32; 6]>, String> {
        let (groups, total) = (self.kind.operands.len(), self.operands.len());
        let sizes = match given.and_then(I32Array::decode) {
            _ if !self.kind.states_segments() => vec![(total / groups) as i64; groups],
            Some(sizes) => sizes.to_vec(),
            None if total == 0 => vec![0; groups],
            None => return Err(format!("requires the attribute '{SEGMENT_SIZES}'")),
        };
        let lengths: Option<SmallVec<[u32; 6]>> =
            sizes.iter().map(|&size| size.try_into().ok()).collect();
        let adds_up = |lengths: &SmallVec<_>| {
            lengths.len() == groups
                && lengths.iter().map(|&length: &u32| length as usize).sum::<usize>() == total
        };
        lengths.filter(adds_up).ok_or_else(|| {
            format!(
                "needs {groups} operand segment sizes that add up to its {total} operands, but has {sizes:?}"
            )
        })
    }
}

impl Ir {
    /// What the generic form shows within `<{...}>` for an op of the table, sorted by name.
    pub fn stated_properties(&self, op: Op) -> Vec<(&'static str, Attr)> {
        let (kind, mut entries) = (self.kind(op), Vec::new());
        for (field, value) in kind.0.attrs.iter().zip(self.properties(op)) {
            let stored = || field.constraint.is_stored.then(|| field.default())?;
            entries.extend(value.or_else(stored).map(|value| (field.name, value)));
        }
        if kind.states_segments() {
            let sizes: Vec<_> = self.segments(op).iter().map(|&size| size.into()).collect();
            entries.push((SEGMENT_SIZES, I32Array::encode(&sizes)));
        }
        entries.sort_by_key(|entry| entry.0);
        entries
    }
}
