//! Reads one op: its results' names, its generic or custom form, and its location.

use super::locations::Located;
use super::{Parsed, Parser, SyntaxError, fail};
use crate::define::Arity;
use crate::define::fields::{AttrType, I32Array};
use crate::dialects::{self, linalg};
use crate::{Attr, Block, NewOp, Op, OpKind, Trait, nearest_name};
use smallvec::SmallVec;

const SEGMENTS: [&str; 2] = ["operandSegmentSizes", "operand_segment_sizes"];

impl Parser<'_, '_> {
    /// Reads an op and appends it to `block`.
    pub fn op_in(&mut self, block: Block) -> Parsed<Op> {
        let (start, mut names) = (self.at(), SmallVec::<[_; 2]>::new());
        while self.sees("%") {
            let (at, name) = (self.at(), self.prefixed(b'%', "a result name")?);
            match self.after(":", |p| p.decimal("a number of results"))? {
                Some(0) => return fail(at, "expected named operation to have at least 1 result"),
                count => names.push((name, at, count.unwrap_or(1) as usize)),
            }
            if !self.eat(",") {
                self.expect("=")?;
                break;
            }
        }
        let op = self.unnamed_op_in(block)?;
        let (named, results) = (
            names.iter().fold(0, |all: usize, name| all.saturating_add(name.2)),
            self.rw.results(op).len(),
        );
        if !names.is_empty() && results == 0 {
            return fail(start, "cannot name an operation with no results");
        }
        if !names.is_empty() && named != results {
            return fail(
                start,
                format!("operation defines {results} results but was provided {named} to bind"),
            );
        }
        let mut position = 0;
        for (name, at, count) in names {
            self.define(name, at, self.rw.result(op, position), count)?;
            position += count;
        }
        Ok(op)
    }

    fn unnamed_op_in(&mut self, block: Block) -> Parsed<Op> {
        let (at, is_generic) = (self.at(), self.sees("\""));
        let new = if is_generic { self.generic_op()? } else { self.custom_op()? };
        let op = self.create_in(block, at, new);
        if let Some(location) = self.trailing_location()? {
            self.attach_location(Located::Op(op), location);
        }
        if !is_generic && self.rw.kind(op).hooks.structured.is_some() {
            // Building the body reads the op's attributes.
            let built = crate::verify::fields(&self.rw, op)
                .map_err(|error| error.message)
                .and_then(|()| linalg::build_body(&mut self.rw, op));
            built
                .or_else(|reason| fail(at, format!("custom op '{}' {reason}", self.rw.name(op))))?;
        }
        Ok(op)
    }

    /// Appends an op that stands at the offset `at`. A default that the generic form spells out is left unset.
    pub fn create_in(&mut self, block: Block, at: usize, mut new: NewOp) -> Op {
        for (field, slot) in new.kind.0.attrs.iter().zip(&mut new.properties) {
            slot.take_if(|attr| field.constraint.is_stored && field.default() == Some(*attr));
        }
        self.rw.loc = self.loc_at(at);
        self.rw.at_end(block).create(new)
    }

    /// The row of an op whose name is written without quotes.
    pub fn op_name(&mut self) -> Parsed<OpKind> {
        let (at, name) = (self.at(), self.word("an operation")?);
        let in_default = || {
            dialects::op_named(&format!("{}.{name}", self.default_dialect))
                .filter(|_| !name.contains('.'))
        };
        dialects::op_named(name)
            .or_else(in_default)
            .ok_or_else(|| unknown_op(at, name, format!("custom op '{name}' is unknown")))
    }

    fn custom_op(&mut self) -> Parsed<NewOp> {
        let (at, kind) = (self.at(), self.op_name()?);
        if kind.traits.contains(&Trait::GenericSyntax) {
            return fail(
                at,
                format!("'{}' is written in the generic form, with quotes", kind.name),
            );
        }
        let outer = std::mem::replace(
            &mut self.default_dialect,
            kind.hooks.default_dialect.unwrap_or_default(),
        );
        let mut new = NewOp::new(kind);
        match kind.hooks.custom {
            Some(custom) => (custom.parse)(self, &mut new)?,
            None => self.formatted(&mut new)?,
        }
        self.default_dialect = outer;
        Ok(new)
    }

    fn generic_op(&mut self) -> Parsed<NewOp> {
        let (at, name) = (self.at(), self.name_string()?);
        let kind = dialects::op_named(&name).map_or_else(|| self.unregistered(at, &name), Ok)?;
        let mut new = NewOp::new(kind);
        new.operands = self.list("()", Self::operand)?.into();
        if self.sees("[") {
            new.successors = self.list("[]", Self::successor)?.into();
        }
        let mut entries = Vec::new();
        if self.sees("<") && kind.traits.contains(&Trait::Unregistered) {
            new.properties[0] = Some(self.within("<>", Self::attr)?);
        } else if self.sees("<") {
            entries = self.within("<>", Self::dict)?;
        }
        if self.sees("(") {
            new.regions = self.list("()", |p| p.region(&[]))?.into();
        }
        if self.sees("{") {
            entries.extend(self.dict()?);
        }
        self.expect(":")?;
        let (types_at, (inputs, results)) = (self.at(), self.signature()?);
        self.check_types(types_at, &new.operands, &inputs)?;
        new.result_types = results.into();
        let needed = kind.regions.iter().filter(|field| field.arity == Arity::One).count();
        if new.regions.len() < needed {
            let regions =
                if needed == 1 { "one region".to_string() } else { format!("{needed} regions") };
            return fail(at, format!("'{name}' op requires {regions}"));
        }
        if kind.has_segments() {
            let given =
                entries.iter().find(|entry| SEGMENTS.contains(&entry.0)).map(|entry| entry.1);
            new.segments = segments(&new, given)
                .or_else(|reason| fail(at, format!("'{name}' op {reason}")))?;
        }
        add_attrs(&mut new, entries);
        Ok(new)
    }

    fn unregistered(&self, at: usize, name: &str) -> Parsed<OpKind> {
        let dialect = name.split('.').next().unwrap_or_default();
        if name.is_empty() || name.contains('\0') {
            fail(at, "empty operation name is invalid")
        } else if dialects::is_complete(dialect) && name.contains('.') {
            Err(unknown_op(
                at,
                name,
                format!(
                    "unregistered operation '{name}' found in dialect ('{dialect}') that does not allow unknown operations"
                ),
            ))
        } else if self.options.allow_unregistered || dialects::tt::is_dialect(dialect) {
            Ok(dialects::unregistered(name))
        } else {
            Err(unknown_op(
                at,
                name,
                format!("operation '{name}' being parsed with an unregistered dialect"),
            ))
        }
    }

    /// `{name = value}`, if it is there.
    pub fn attr_dict(&mut self, new: &mut NewOp) -> Parsed {
        if self.sees("{") { self.dict().map(|entries| add_attrs(new, entries)) } else { Ok(()) }
    }

    /// `attributes {name = value}`, if it is there.
    pub fn keyword_attr_dict(&mut self, new: &mut NewOp) -> Parsed {
        self.after("attributes", |p| p.dict().map(|entries| add_attrs(new, entries))).map(drop)
    }
}

#[cold]
fn unknown_op(at: usize, name: &str, message: String) -> Box<SyntaxError> {
    let dialect = name.split_once('.').map_or("", |parts| parts.0);
    let foreign = || {
        format!(
            "`{dialect}` is not one of the dialects in docs/ops.md; `opt --allow-unregistered-dialect` passes its ops through in generic form"
        )
    };
    let nearest = nearest_name(name, dialects::all_ops().map(|kind| kind.0.name));
    let help = nearest.map(|nearest| format!("did you mean `{nearest}`?"));
    SyntaxError::new(at, message).help(
        help.or_else(|| (!dialect.is_empty() && !dialects::is_complete(dialect)).then(foreign)),
    )
}

pub(crate) fn add_attrs(new: &mut NewOp, entries: Vec<(&'static str, Attr)>) {
    let mut discardable = new.discardable.and_then(Attr::as_dict).unwrap_or_default().to_vec();
    let earlier = discardable.len();
    for (name, value) in entries {
        // MLIR writes out a cache of the maps, which would go stale here.
        let is_derived = name == "linalg.memoized_indexing_maps"
            || (SEGMENTS.contains(&name) && new.kind.has_segments());
        match (
            new.kind.attr_slot(name),
            discardable[..earlier].binary_search_by_key(&name, |entry| entry.0),
        ) {
            (Some(slot), _) => new.properties[slot] = Some(value),
            _ if is_derived => {}
            (None, Ok(known)) => discardable[known].1 = value,
            (None, Err(_)) => discardable.push((name, value)),
        }
    }
    discardable.sort_by_key(|entry| entry.0);
    discardable.dedup_by_key(|entry| entry.0);
    new.discardable = (!discardable.is_empty()).then(|| Attr::dict(discardable));
}

/// The lengths of the operand groups of an op in generic form.
fn segments(new: &NewOp, given: Option<Attr>) -> Result<SmallVec<[u32; 6]>, String> {
    let (groups, total) = (new.kind.operands.len(), new.operands.len());
    let sizes = match given.and_then(I32Array::decode) {
        _ if new.kind.traits.contains(&Trait::EqualGroups) => vec![(total / groups) as i64; groups],
        Some(sizes) => sizes.to_vec(),
        None if total == 0 => vec![0; groups],
        None => return Err("requires the attribute 'operandSegmentSizes'".to_string()),
    };
    let lengths: Option<SmallVec<[u32; 6]>> =
        sizes.iter().map(|&size| size.try_into().ok()).collect();
    let adds_up = |lengths: &SmallVec<_>| {
        lengths.len() == groups
            && lengths.iter().map(|&length: &u32| length as usize).sum::<usize>() == total
    };
    lengths.filter(adds_up).ok_or_else(|| format!("needs {groups} operand segment sizes that add up to its {total} operands, but has {sizes:?}"))
}
