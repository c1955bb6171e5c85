//! Reads one op: its results' names, its generic or custom form, and its location.

use super::locations::Located;
use super::{Parsed, Parser, SyntaxError, fail};
use crate::dialects::{self, linalg};
use crate::generic::unknown_op;
use crate::{Block, Diagnostic, NewOp, Op, OpKind, Trait};
use smallvec::SmallVec;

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

    /// Appends an op that stands at the offset `at`.
    pub fn create_in(&mut self, block: Block, at: usize, mut new: NewOp) -> Op {
        new.unset_stored_defaults();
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
            .ok_or_else(|| placed(at, unknown_op(name, format!("custom op '{name}' is unknown"))))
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
        let kind = OpKind::resolve(&name, &self.options).map_err(|error| placed(at, error))?;
        let mut new = NewOp::new(kind);
        new.operands = self.list("()", Self::operand)?.into();
        if self.sees("[") {
            new.successors = self.list("[]", Self::successor)?.into();
        }
        let mut properties = Vec::new();
        if self.sees("<") && kind.traits.contains(&Trait::Unregistered) {
            new.properties[0] = Some(self.within("<>", Self::attr)?);
        } else if self.sees("<") {
            properties = self.within("<>", Self::dict)?;
        }
        if self.sees("(") {
            new.regions = self.list("()", |p| p.region(&[]))?.into();
        }
        let attributes = if self.sees("{") { self.dict()? } else { Vec::new() };
        self.expect(":")?;
        let (types_at, (inputs, results)) = (self.at(), self.signature()?);
        self.check_types(types_at, &new.operands, &inputs)?;
        new.result_types = results.into();
        new.complete(properties, attributes)
            .or_else(|reason| fail(at, format!("'{name}' op {reason}")))?;
        Ok(new)
    }

    /// `{name = value}`, if it is there, after any clauses of the newer syntax.
    pub fn attr_dict(&mut self, new: &mut NewOp) -> Parsed {
        self.clauses(new)?;
        if self.sees("{") { self.dict().map(|entries| new.add_attrs(entries)) } else { Ok(()) }
    }

    /// `attributes {name = value}`, if it is there.
    pub fn keyword_attr_dict(&mut self, new: &mut NewOp) -> Parsed {
        self.clauses(new)?;
        self.after("attributes", |p| p.dict().map(|entries| new.add_attrs(entries))).map(drop)
    }
}

#[cold]
fn placed(at: usize, error: Diagnostic) -> Box<SyntaxError> {
    SyntaxError::new(at, error.message).help(error.help)
}
