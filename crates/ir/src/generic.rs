//! An op as the generic form and bytecode give it: a name, and attributes by their names.

use crate::define::fields::{AttrType, I32Array};
use crate::define::{Arity, Spelling};
use crate::dialects::{gpu, linalg};
use crate::newer::{self, Change, Treatment};
use crate::{
    Attr, Diagnostic, Ir, Loc, NewOp, Op, OpKind, ParseOptions, Trait, dialects, nearest_name,
};
use smallvec::SmallVec;

/// The property that holds the length of each operand group.
pub const SEGMENT_SIZES: &str = "operandSegmentSizes";

/// Attributes by their names.
pub type Entries = Vec<(&'static str, Attr)>;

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
    if let Some(refusal) = newer::refusal(name) {
        return refusal;
    }
    let error = Diagnostic::error(Loc::UNKNOWN, message);
    if let Some(nearest) = nearest_name(name, dialects::all_ops().map(|kind| kind.0.name)) {
        return error.help(format!("did you mean `{nearest}`?"));
    }
    match name.split_once('.') {
        Some((dialect, _)) if !dialect.is_empty() && !dialects::is_complete(dialect) => {
            error.help(format!(
                "docs/ops.md lists the ops that are known; `opt --allow-unregistered-dialect` passes others of `{dialect}` through in generic form"
            ))
        }
        _ => error,
    }
}

impl NewOp {
    /// Completes an op that has its operands and regions with its properties and its other
    /// attributes. The reason for a refusal follows the op's name.
    pub fn complete(&mut self, properties: Entries, attributes: Entries) -> Result<(), String> {
        match self.kind.regions.iter().filter(|field| field.arity == Arity::One).count() {
            needed if self.regions.len() >= needed => {}
            1 => return Err("requires one region".to_owned()),
            needed => return Err(format!("requires {needed} regions")),
        }
        let given = properties.iter().chain(&attributes).find(|entry| is_segment_sizes(entry.0));
        let given = given.and_then(|entry| I32Array::decode(entry.1));
        let own = match Change::of(self.kind).zip(given) {
            Some((change, sizes)) => change.own_segments(sizes, self.kind.operands.len())?,
            None => None,
        };
        if self.kind.has_segments() {
            self.segments = self.checked_segments(own.or(given))?;
        }
        // A launch of MLIR 22 counts its shared buffers even if it has none.
        if own.is_some() && self.kind == gpu::Launch::KIND {
            self.set_attr(gpu::SHARED_COUNT, Some(Attr::i64(0)));
        }
        self.add_properties(properties)?;
        self.add_attrs(attributes);
        self.unset_stored_defaults();
        Ok(())
    }

    /// Takes what is given as properties, in MLIR 22 or later. One that neither has is refused,
    /// since it may change what the op does.
    pub(crate) fn add_properties(&mut self, entries: Entries) -> Result<(), String> {
        let change = Change::of(self.kind);
        let mut kept = Vec::with_capacity(entries.len());
        for (name, value) in entries {
            let name = change.map_or(name, |change| change.old_name(name));
            let slot = self.kind.attr_slot(name);
            // The rows of Tenstorrent's ops have only the properties that matter to layouts.
            let is_known = slot.is_some()
                || is_segment_sizes(name)
                || dialects::tt::is_dialect(self.kind.dialect());
            let spelling = slot.map(|slot| self.kind.attrs[slot].constraint.spelling);
            let is_flag = matches!(spelling, Some(Spelling::Flag));
            match change.and_then(|change| change.added_named(name)) {
                Some(added)
                    if added.treatment == Treatment::Hint
                        || added.field.default() == Some(value) => {}
                // MLIR shows a flag that it does not hold as an attribute as `false` while it is unset.
                None if is_flag && value == Attr::bool(false) => {}
                None if !is_known => return Err(format!("has no property '{name}'")),
                _ => kept.push((name, value)),
            }
        }
        self.add_attrs(kept);
        Ok(())
    }

    /// Each entry becomes a property, or else a discardable attribute.
    pub(crate) fn add_attrs(&mut self, entries: Entries) {
        if entries.is_empty() {
            return;
        }
        let change = Change::of(self.kind);
        // The newer parser leaves segment sizes on a `linalg.unpack`, which has no use for them.
        let derives_segments = self.kind.has_segments()
            || self.kind == linalg::Unpack::KIND
            || change.is_some_and(|change| !change.added_groups.is_empty());
        let mut discardable = self.discardable.and_then(Attr::as_dict).unwrap_or_default().to_vec();
        let earlier = discardable.len();
        for (name, value) in entries {
            let name = change.map_or(name, |change| change.old_name(name));
            // MLIR writes out a cache of the maps, which would go stale here.
            let is_derived = name == "linalg.memoized_indexing_maps"
                || (is_segment_sizes(name) && derives_segments);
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

    fn checked_segments(&self, given: Option<&[i64]>) -> Result<SmallVec<[u32; 6]>, String> {
        let (groups, total) = (self.kind.operands.len(), self.operands.len());
        let sizes = match given {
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
    pub fn stated_properties(&self, op: Op) -> Entries {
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
