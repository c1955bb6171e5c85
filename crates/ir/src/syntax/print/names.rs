//! Names values and blocks as MLIR does.
//!
//! A region names all its own values first. Each region within it then counts on from there, so
//! siblings reuse numbers, except in the generic form.

use crate::interfaces::Structured;
use crate::{Attr, Block, Ir, Location, Op, PrintOptions, Region, Trait, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::rc::Rc;

#[derive(Clone, Default)]
pub(super) enum Stem {
    #[default]
    Unknown,
    Number(u32),
    Argument(u32),
    Text(Rc<str>),
}

#[derive(Clone, Default)]
pub(super) struct Name {
    pub stem: Stem,
    /// Its place among the results that share the stem, and their count.
    pub position: u32,
    pub count: u32,
}

#[derive(Clone, Copy, Default)]
struct Counters {
    number: u32,
    argument: u32,
    conflict: u32,
}

#[derive(Default)]
pub(super) struct Names {
    pub values: Vec<Name>,
    pub blocks: FxHashMap<Block, (&'static str, usize)>,
    generic: bool,
    from_locations: bool,
    next: Counters,
    taken: FxHashSet<Rc<str>>,
    /// The entries of `taken`, those of the innermost region last.
    taken_in_order: Vec<Rc<str>>,
}

impl Names {
    /// Names for everything that `op` defines or uses.
    pub fn of(ir: &Ir, op: Op, options: &PrintOptions) -> Self {
        let (generic, from_locations) = (options.generic, options.names_from_locations);
        let mut names = Self {
            values: vec![Name::default(); ir.value_count()],
            generic,
            from_locations,
            ..Self::default()
        };
        let is_closed =
            |op| ir.has_trait(op, Trait::IsolatedFromAbove) && ir.operands(op).is_empty();
        let root =
            ir.ancestors(op).find(|&op| is_closed(op) || ir.parent_op(op).is_none()).unwrap_or(op);
        names.name_results(ir, root);
        ir.regions(root).iter().rev().for_each(|&region| names.name_region(ir, region));
        names
    }

    fn name_region(&mut self, ir: &Ir, region: Region) {
        let (outer, outer_taken) = (self.next, self.taken_in_order.len());
        let mut inner = Vec::new();
        for (number, &block) in ir.blocks(region).iter().enumerate() {
            let stem = self.block_names(ir, block).map_or("bb", |names| names.0);
            self.blocks.insert(block, (stem, number));
            self.name_arguments(ir, block, number == 0);
            for op in ir.ops(block) {
                self.name_results(ir, op);
                inner.extend_from_slice(ir.regions(op));
            }
        }
        inner.into_iter().rev().for_each(|region| self.name_region(ir, region));
        if !self.generic {
            self.next = outer;
            for name in self.taken_in_order.drain(outer_taken..) {
                self.taken.remove(&name);
            }
        }
    }

    fn block_names(&self, ir: &Ir, block: Block) -> Option<(&'static str, &'static str)> {
        ir.kind(ir.block_owner(block).filter(|_| !self.generic)?).hooks.block_names
    }

    fn name_arguments(&mut self, ir: &Ir, block: Block, is_entry: bool) {
        let owner = ir.block_owner(block).filter(|_| !self.generic);
        let roles = owner.and_then(|op| {
            Some((ir.kind(op).hooks.init_argument_name?, Structured(op).inputs(ir).len()))
        });
        for (position, &argument) in ir.arguments(block).iter().enumerate() {
            let stem = match roles {
                _ if let Some(name) = self.located(ir.argument_location(argument)) => {
                    self.fresh(Some(name))
                }
                Some((init, inputs)) => {
                    self.fresh(Some(if position < inputs { "in" } else { init }.into()))
                }
                None if let Some((_, stem)) = self.block_names(ir, block) => {
                    self.fresh(Some(format!("{stem}{position}").into()))
                }
                None if is_entry => Stem::Argument(post_increment(&mut self.next.argument)),
                None => self.fresh(None),
            };
            self.assign(&[argument], stem);
        }
    }

    fn name_results(&mut self, ir: &Ir, op: Op) {
        let (kind, results) = (ir.kind(op), ir.results(op));
        if results.is_empty() {
            return;
        }
        let hint = match kind.hooks.computed_name {
            _ if let Some(name) = self.located(ir.loc(op).written) => Some(name),
            _ if self.generic => None,
            Some(compute) => compute(ir, op).map(Cow::Owned),
            None => kind.hooks.result_name.map(Cow::Borrowed),
        };
        if self.generic || hint.is_some() || kind.results.len() < 2 {
            let stem = self.fresh(hint);
            return self.assign(results, stem);
        }
        for (group, field) in kind.0.results.iter().enumerate() {
            if !ir.result_group(op, group).is_empty() {
                let stem = self.fresh(Some(field.name.into()));
                self.assign(ir.result_group(op, group), stem);
            }
        }
    }

    /// The name that a location gives, spelled so that it is read back as one.
    fn located(&self, location: Option<Attr>) -> Option<Cow<'static, str>> {
        let Location::Named { name, .. } =
            location.filter(|_| self.from_locations)?.as_location()?
        else {
            return None;
        };
        let name = name.as_str().filter(|name| !name.is_empty())?;
        let spell = |byte: u8| match byte {
            b' ' => "_".to_owned(),
            _ if byte.is_ascii_alphanumeric() || b"$._-".contains(&byte) => char::from(byte).into(),
            _ => format!("{byte:X}"),
        };
        let spelled: String = name.bytes().map(spell).collect();
        // Numbers and `arg0` are given out without a look at the names.
        let is_reserved =
            spelled.trim_start_matches("arg").starts_with(|c: char| c.is_ascii_digit());
        Some(if is_reserved { format!("_{spelled}") } else { spelled }.into())
    }

    fn fresh(&mut self, hint: Option<Cow<str>>) -> Stem {
        let Some(hint) = hint else { return Stem::Number(post_increment(&mut self.next.number)) };
        let mut name = Cow::Borrowed(&*hint);
        while self.taken.contains(&*name) {
            name = format!("{hint}_{}", post_increment(&mut self.next.conflict)).into();
        }
        let name: Rc<str> = name.into();
        self.taken.insert(name.clone());
        self.taken_in_order.push(name.clone());
        Stem::Text(name)
    }

    fn assign(&mut self, values: &[Value], stem: Stem) {
        for (value, position) in values.iter().zip(0..) {
            self.values[value.index()] =
                Name { stem: stem.clone(), position, count: values.len() as u32 };
        }
    }
}

fn post_increment(counter: &mut u32) -> u32 {
    *counter += 1;
    *counter - 1
}
