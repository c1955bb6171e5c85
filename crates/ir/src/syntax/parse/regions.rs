//! Reads regions and blocks, and keeps the names of values and blocks.
//!
//! A name that is used before its definition gets a stand-in value, which the definition replaces.

use super::locations::{Located, Trailing};
use super::{Parsed, Parser, SyntaxError, fail};
use crate::{Block, NewOp, OpKind, Region, Trait, Type, TypeKind, Value};
use rustc_hash::FxHashMap;

/// An argument that an op's syntax declares for the entry block of its region.
#[derive(Clone, Copy)]
pub(crate) struct Argument<'a> {
    name: &'a str,
    at: usize,
    pub ty: Type,
    location: Option<Trailing<'a>>,
}

#[derive(Default)]
pub(super) struct Names<'a> {
    /// The first of the consecutive values that a name stands for, their count, and its offset.
    values: FxHashMap<&'a str, (Value, usize, usize)>,
    /// The keys of `values`, those of the innermost region last.
    defined: Vec<&'a str>,
    /// Stand-ins by name and result number, with the offset of the first use.
    early: FxHashMap<(&'a str, usize), (Value, usize)>,
    /// The current region's blocks, with the offset of the first use of any not yet defined.
    blocks: FxHashMap<&'a str, (Block, Option<usize>)>,
}

impl<'a> Parser<'a, '_> {
    pub fn operand(&mut self) -> Parsed<Value> {
        let (at, name) = (self.at(), self.prefixed(b'%', "SSA operand")?);
        let number = self.after("#", |p| p.decimal("a result number"))?.unwrap_or(0) as usize;
        match self.names.values.get(name) {
            Some(&(first, count, _)) if number < count => Ok(Value::at(first.index() + number)),
            Some(&(_, count, _)) => {
                fail(at, format!("reference to invalid result number: '{name}' has {count}"))
            }
            None => Ok(self
                .names
                .early
                .entry((name, number))
                .or_insert_with(|| {
                    let holder = self.rw.new_block(&[Type::new(TypeKind::None)]);
                    (self.rw.arguments(holder)[0], at)
                })
                .0),
        }
    }

    /// Any number of operands, between commas.
    pub fn operands(&mut self) -> Parsed<Vec<Value>> {
        if self.sees("%") { self.separated(Self::operand) } else { Ok(Vec::new()) }
    }

    /// Operands, and after a colon their types.
    pub fn typed_operands(&mut self) -> Parsed<Vec<Value>> {
        let values = self.operands()?;
        if !values.is_empty() {
            self.expect(":")?;
            let (at, types) = (self.at(), self.types()?);
            self.check_types(at, &values, &types)?;
        }
        Ok(values)
    }

    /// Whether `value` is a stand-in whose type the text has not given yet.
    pub(super) fn is_untyped(&self, value: Value) -> bool {
        *self.rw.ty(value).kind() == TypeKind::None && self.is_stand_in(value)
    }

    fn is_stand_in(&self, value: Value) -> bool {
        matches!(self.rw.def(value), crate::ValueDef::Argument(block, _) if self.rw.parent_region(block).is_none())
    }

    /// Holds the operands to the types that the text gives them at the offset `at`.
    pub fn check_types(&mut self, at: usize, values: &[Value], types: &[Type]) -> Parsed {
        if values.len() != types.len() {
            return fail(
                at,
                format!(
                    "number of operands and types do not match: got {} operands and {} types",
                    values.len(),
                    types.len()
                ),
            );
        }
        for (&value, &ty) in values.iter().zip(types) {
            if self.rw.ty(value) == ty {
                continue;
            }
            if !self.is_untyped(value) {
                return Err(self.type_mismatch(at, value, ty));
            }
            self.rw.set_type(value, ty);
        }
        Ok(())
    }

    #[cold]
    fn type_mismatch(&self, at: usize, value: Value, ty: Type) -> Box<SyntaxError> {
        let covers = |&(first, count, _): &(Value, usize, usize)| {
            (first.index()..first.index() + count).contains(&value.index())
        };
        let defined = self
            .names
            .values
            .iter()
            .find(|entry| covers(entry.1))
            .map(|(name, entry)| (*name, entry.2));
        let early = || {
            self.names
                .early
                .iter()
                .find(|entry| entry.1.0 == value)
                .map(|(key, entry)| (key.0, entry.1))
        };
        let (name, prior) = defined.or_else(early).unwrap_or(("%", at));
        let message = format!(
            "use of value '{name}' expects different type than prior uses: '{ty}' vs '{}'",
            self.rw.ty(value)
        );
        SyntaxError::new(at, message).note(prior, "prior use here")
    }

    pub(super) fn define(
        &mut self,
        name: &'a str,
        at: usize,
        first: Value,
        count: usize,
    ) -> Parsed {
        if let Some((_, _, prior)) = self.names.values.insert(name, (first, count, at)) {
            return Err(SyntaxError::new(at, format!("redefinition of SSA value '{name}'"))
                .note(prior, "previously defined here"));
        }
        self.names.defined.push(name);
        for number in 0..if self.names.early.is_empty() { 0 } else { count } {
            let Some((stand_in, used_at)) = self.names.early.remove(&(name, number)) else {
                continue;
            };
            let value = Value::at(first.index() + number);
            let (ty, used_as) = (self.rw.ty(value), self.rw.ty(stand_in));
            if ty != used_as && !self.is_untyped(stand_in) {
                let error = SyntaxError::new(
                    at,
                    format!("definition of SSA value '{name}#{number}' has type '{ty}'"),
                );
                return Err(
                    error.note(used_at, format!("previously used here with type '{used_as}'"))
                );
            }
            self.rw.replace_uses(stand_in, value);
        }
        Ok(())
    }

    pub(super) fn check_all_defined(&self) -> Parsed {
        self.check_blocks_defined()?;
        match self.names.early.iter().min_by_key(|entry| entry.1.1) {
            Some(((name, _), &(_, at))) => {
                fail(at, format!("use of undeclared SSA value name '{name}'"))
            }
            None => Ok(()),
        }
    }

    fn check_blocks_defined(&self) -> Parsed {
        let first_use = self.names.blocks.values().filter_map(|entry| entry.1).min();
        first_use.map_or(Ok(()), |at| fail(at, "reference to an undefined block"))
    }

    pub fn successor(&mut self) -> Parsed<Block> {
        let (at, name) = (self.at(), self.prefixed(b'^', "block name")?);
        Ok(self.names.blocks.entry(name).or_insert_with(|| (self.rw.new_block(&[]), Some(at))).0)
    }

    /// The name of an argument, whose type is `ty` until the caller learns better.
    pub fn argument(&mut self, ty: Type) -> Parsed<Argument<'a>> {
        let (at, name) = (self.at(), self.prefixed(b'%', "an argument name")?);
        Ok(Argument { name, at, ty, location: self.trailing_location()? })
    }

    /// `%name: type`, then whatever `between` reads, then an optional location.
    pub fn typed_argument_with(
        &mut self,
        between: impl FnOnce(&mut Self) -> Parsed,
    ) -> Parsed<Argument<'a>> {
        let (at, name) = (self.at(), self.prefixed(b'%', "an argument name")?);
        let ty = self.colon_type()?;
        between(self)?;
        Ok(Argument { name, at, ty, location: self.trailing_location()? })
    }

    pub fn typed_argument(&mut self) -> Parsed<Argument<'a>> {
        self.typed_argument_with(|_| Ok(()))
    }

    pub fn skip_location(&mut self) -> Parsed {
        self.trailing_location().map(drop)
    }

    fn bind_arguments(
        &mut self,
        region: Region,
        block: Block,
        arguments: &[Argument<'a>],
    ) -> Parsed {
        self.rw.start_block(
            region,
            block,
            &arguments.iter().map(|argument| argument.ty).collect::<Vec<_>>(),
        );
        // Nothing is in scope at the start of a function.
        let are_parameters = self.names.defined.is_empty();
        for (position, argument) in arguments.iter().enumerate() {
            let value = self.rw.arguments(block)[position];
            if are_parameters {
                let name = argument.name.trim_start_matches('%');
                self.rw.ir_mut().parameter_names.insert(value, name.into());
            }
            self.define(argument.name, argument.at, value, 1)?;
            if let Some(location) = argument.location {
                self.attach_location(Located::Argument(value), location);
            }
        }
        Ok(())
    }

    /// `{ ... }`. If there are `arguments`, the entry block has them and no label.
    pub fn region(&mut self, arguments: &[Argument<'a>]) -> Parsed<Region> {
        self.expect("{")?;
        let region = self.rw.new_region();
        let (outer_values, outer_blocks) =
            (self.names.defined.len(), std::mem::take(&mut self.names.blocks));
        let mut blocks = Vec::new();
        if !arguments.is_empty() || !(self.sees("^") || self.sees("}")) {
            if self.sees("^") {
                return fail(self.at(), "invalid block name in region with named arguments");
            }
            blocks.push(self.rw.new_block(&[]));
            self.bind_arguments(region, blocks[0], arguments)?;
        }
        while !self.eat("}") {
            match blocks.last() {
                Some(&block) if !self.sees("^") => self.nested(|p| p.op_in(block)).map(drop)?,
                _ => blocks.push(self.block_label(region)?),
            }
        }
        self.check_blocks_defined()?;
        self.names.blocks = outer_blocks;
        for name in self.names.defined.drain(outer_values..) {
            self.names.values.remove(name);
        }
        self.rw.set_blocks(region, &blocks);
        Ok(region)
    }

    fn block_label(&mut self, region: Region) -> Parsed<Block> {
        let (at, name) = (self.at(), self.prefixed(b'^', "block name")?);
        let (block, undefined) =
            self.names.blocks.entry(name).or_insert_with(|| (self.rw.new_block(&[]), Some(at)));
        let (block, Some(_)) = (*block, undefined.take()) else {
            return fail(at, format!("redefinition of block '{name}'"));
        };
        let arguments =
            if self.sees("(") { self.list("()", Self::typed_argument)? } else { Vec::new() };
        self.bind_arguments(region, block, &arguments)?;
        self.expect(":").map(|()| block)
    }

    /// A region of an op of `kind`, with the block and the terminator that its syntax may leave out.
    pub fn body(&mut self, kind: OpKind, arguments: &[Argument<'a>]) -> Parsed<Region> {
        let region = self.region(arguments)?;
        self.complete_region(kind, region);
        Ok(region)
    }

    fn complete_region(&mut self, kind: OpKind, region: Region) {
        let terminator = kind.terminator();
        if self.rw.blocks(region).is_empty()
            && (terminator.is_some() || kind.traits.contains(&Trait::NoTerminator))
        {
            self.rw.add_block(region, &[]);
        }
        let (Some(terminator), Some(&block)) = (terminator, self.rw.blocks(region).last()) else {
            return;
        };
        let may_end = |op| {
            self.rw.has_trait(op, Trait::Terminator) || self.rw.has_trait(op, Trait::Unregistered)
        };
        if !self.rw.last_op(block).is_some_and(may_end) {
            self.rw.loc = self.loc_at(self.previous_end() - 1);
            let op = self.rw.at_end(block).create(NewOp::new(terminator));
            if let Some(&inner) = self.rw.regions(op).first() {
                self.complete_region(terminator, inner);
            }
        }
    }
}
