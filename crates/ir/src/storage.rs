//! The flat tables behind a program, and every read-only question about them.
//!
//! Slots are never reused, so an id stays meaningful for ever, in clones too. An erased op keeps
//! its kind, location and results, and remembers what erased it. Edits are in `rewriter`.

use crate::define::{Arity, ValueField};
use crate::{Attr, Bytes, Loc, OpKind, Sources, Trait, Type, View};
use rustc_hash::FxHashMap;
use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(NonZeroU32);

        impl $name {
            pub(crate) fn at(index: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }

            /// A dense number, for side tables.
            #[inline]
            pub fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )*};
}

ids!(Op, Value, Block, Region, Slot);

/// One operand of one op.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    pub op: Op,
    pub operand: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueDef {
    Result(Op, u32),
    Argument(Block, u32),
}

/// What became of an erased op.
#[derive(Clone, Debug)]
pub struct Erasure {
    /// The schedule step that was running.
    pub step: Option<Op>,
    /// The values that took over its results. Empty if it was only erased.
    pub replacements: Vec<Value>,
    /// The op that took its place, where the rewrite named one.
    pub successor: Option<Op>,
}

/// A run of entries in one of the pools.
#[derive(Clone, Copy, Default)]
pub(crate) struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    pub fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Self {
        let start = pool.len();
        pool.extend(items);
        Self { start: start as u32, len: (pool.len() - start) as u32 }
    }

    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..(self.start + self.len) as usize
    }
}

#[derive(Clone, Copy)]
pub(crate) struct OpData {
    pub kind: OpKind,
    pub loc: Loc,
    pub operands: Span,
    /// The length of each operand group, where more than one can vary.
    pub segments: Span,
    pub results: Span,
    pub regions: Span,
    pub successors: Span,
    /// The first of one slot per attribute of the definition.
    pub properties: u32,
    pub discardable: Option<Attr>,
    pub parent: Option<Block>,
    pub prev: Option<Op>,
    pub next: Option<Op>,
    /// Grows along the block, with gaps for insertions.
    pub order: u64,
    /// Its entry in [`Ir::erasures`], once it is erased.
    pub erasure: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) struct ValueData {
    pub ty: Type,
    pub def: ValueDef,
    pub first_use: Option<Slot>,
}

/// An operand's place in the use list of its value.
#[derive(Clone, Copy)]
pub(crate) struct UseLink {
    pub user: Op,
    pub prev: Option<Slot>,
    pub next: Option<Slot>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct BlockData {
    pub arguments: Span,
    pub parent: Option<Region>,
    pub first: Option<Op>,
    pub last: Option<Op>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RegionData {
    pub blocks: Span,
    pub parent: Option<Op>,
}

#[derive(Clone, Default)]
pub struct Ir {
    pub sources: Sources,
    /// The schedule step that is running, which erased ops remember.
    pub step: Option<Op>,
    pub(crate) ops: Vec<OpData>,
    pub(crate) values: Vec<ValueData>,
    pub(crate) blocks: Vec<BlockData>,
    pub(crate) regions: Vec<RegionData>,
    /// Indexed by `Slot`, like `links`.
    pub(crate) operands: Vec<Value>,
    pub(crate) links: Vec<UseLink>,
    pub(crate) value_pool: Vec<Value>,
    pub(crate) block_pool: Vec<Block>,
    pub(crate) region_pool: Vec<Region>,
    pub(crate) segment_pool: Vec<u32>,
    pub(crate) property_pool: Vec<Option<Attr>>,
    pub(crate) erasures: Vec<Erasure>,
    pub(crate) constant_data: Vec<Arc<Bytes>>,
    /// What the text said about resources and block arguments, kept to be printed again.
    pub(crate) resource_alignments: FxHashMap<&'static str, u32>,
    pub(crate) argument_locations: FxHashMap<Value, Attr>,
    pub(crate) parameter_names: FxHashMap<Value, Arc<str>>,
}

/// Where group `group` lies among `total` values, when the groups that vary are equally long.
fn inferred_group(fields: &[ValueField], total: usize, group: usize) -> Range<usize> {
    let varies = |field: &&ValueField| field.arity != Arity::One;
    let varying = fields.iter().filter(varies).count();
    let each = total.saturating_sub(fields.len() - varying).checked_div(varying).unwrap_or(0);
    let before = fields[..group].iter().filter(varies).count();
    let start = group - before + before * each;
    start..start + if fields[group].arity == Arity::One { 1 } else { each }
}

impl Ir {
    pub fn new() -> Self {
        Self::default()
    }

    /// How many ops were ever created. Every `Op::index` is below it.
    pub fn op_count(&self) -> usize {
        self.ops.len()
    }

    /// How many values were ever created. Every `Value::index` is below it.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The live ops that were created since `op_count` was `mark`, oldest first.
    pub fn ops_since(&self, mark: usize) -> impl Iterator<Item = Op> + '_ {
        (mark..self.ops.len()).map(Op::at).filter(|&op| !self.is_erased(op))
    }

    #[inline]
    pub(crate) fn data(&self, op: Op) -> &OpData {
        &self.ops[op.index()]
    }

    #[inline]
    pub fn kind(&self, op: Op) -> OpKind {
        self.data(op).kind
    }

    pub fn name(&self, op: Op) -> &'static str {
        self.kind(op).name
    }

    pub fn loc(&self, op: Op) -> Loc {
        self.data(op).loc
    }

    pub fn has_trait(&self, op: Op, wanted: Trait) -> bool {
        self.kind(op).traits.contains(&wanted)
    }

    pub fn is<V: View>(&self, op: Op) -> bool {
        self.kind(op) == V::KIND
    }

    /// The typed view of `op`, if it is of that kind.
    pub fn view<V: View>(&self, op: Op) -> Option<V> {
        self.is::<V>(op).then(|| V::wrap(op))
    }

    /// The typed view of the op that defines `value`, if it is of that kind.
    pub fn defined_by<V: View>(&self, value: Value) -> Option<V> {
        self.view(self.defining_op(value)?)
    }

    pub fn is_erased(&self, op: Op) -> bool {
        self.data(op).erasure.is_some()
    }

    /// What became of an erased op. One that went with its parent was not replaced.
    pub fn erasure(&self, op: Op) -> Option<&Erasure> {
        self.data(op).erasure.map(|entry| &self.erasures[entry as usize])
    }

    #[inline]
    pub fn operands(&self, op: Op) -> &[Value] {
        &self.operands[self.data(op).operands.range()]
    }

    pub fn operand(&self, op: Op, position: usize) -> Value {
        self.operands(op)[position]
    }

    /// The positions of the operands of one field of the definition.
    pub fn operand_group_range(&self, op: Op, group: usize) -> Range<usize> {
        let segments = self.segments(op);
        if segments.is_empty() {
            return inferred_group(self.kind(op).operands, self.operands(op).len(), group);
        }
        let start = segments[..group].iter().sum::<u32>() as usize;
        start..start + segments[group] as usize
    }

    pub fn operand_group(&self, op: Op, group: usize) -> &[Value] {
        &self.operands(op)[self.operand_group_range(op, group)]
    }

    /// The length of each operand group. Empty where at most one group varies.
    pub fn segments(&self, op: Op) -> &[u32] {
        &self.segment_pool[self.data(op).segments.range()]
    }

    #[inline]
    pub fn results(&self, op: Op) -> &[Value] {
        &self.value_pool[self.data(op).results.range()]
    }

    pub fn result(&self, op: Op, position: usize) -> Value {
        self.results(op)[position]
    }

    pub fn result_group(&self, op: Op, group: usize) -> &[Value] {
        let results = self.results(op);
        &results[inferred_group(self.kind(op).results, results.len(), group)]
    }

    pub fn regions(&self, op: Op) -> &[Region] {
        &self.region_pool[self.data(op).regions.range()]
    }

    pub fn successors(&self, op: Op) -> &[Block] {
        &self.block_pool[self.data(op).successors.range()]
    }

    /// One slot for each attribute of the definition, in its order.
    pub fn properties(&self, op: Op) -> &[Option<Attr>] {
        let data = self.data(op);
        &self.property_pool[data.properties as usize..][..data.kind.attrs.len()]
    }

    /// The attributes that the definition does not know, sorted by name.
    pub fn discardable_attrs(&self, op: Op) -> &'static [(&'static str, Attr)] {
        self.data(op).discardable.and_then(Attr::as_dict).unwrap_or_default()
    }

    /// A property (or its default) or a discardable attribute, by the name that MLIR gives it.
    pub fn attr(&self, op: Op, name: &str) -> Option<Attr> {
        let kind = self.kind(op);
        match kind.attr_slot(name) {
            Some(slot) => self.properties(op)[slot].or_else(|| kind.attrs[slot].default()),
            None => self.data(op).discardable?.get(name),
        }
    }

    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].ty
    }

    pub fn types(&self, values: &[Value]) -> Vec<Type> {
        values.iter().map(|&value| self.ty(value)).collect()
    }

    pub fn def(&self, value: Value) -> ValueDef {
        self.values[value.index()].def
    }

    pub fn defining_op(&self, value: Value) -> Option<Op> {
        if let ValueDef::Result(op, _) = self.def(value) { Some(op) } else { None }
    }

    /// The block that has `value` as an argument or holds its defining op.
    pub fn defining_block(&self, value: Value) -> Option<Block> {
        match self.def(value) {
            ValueDef::Result(op, _) => self.parent_block(op),
            ValueDef::Argument(block, _) => Some(block),
        }
    }

    /// The location of the op that defines `value`, or that owns its block.
    pub fn value_loc(&self, value: Value) -> Loc {
        let op = self.defining_op(value).or_else(|| self.block_owner(self.defining_block(value)?));
        op.map_or(Loc::UNKNOWN, |op| self.loc(op))
    }

    /// The most recently added use comes first.
    pub fn uses(&self, value: Value) -> impl Iterator<Item = Use> + '_ {
        let first = self.values[value.index()].first_use;
        std::iter::successors(first, |slot| self.links[slot.index()].next).map(|slot| {
            let op = self.links[slot.index()].user;
            Use { op, operand: slot.index() - self.data(op).operands.start as usize }
        })
    }

    /// One entry per use, so an op may repeat.
    pub fn users(&self, value: Value) -> impl Iterator<Item = Op> + '_ {
        self.uses(value).map(|found| found.op)
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.values[value.index()].first_use.is_some()
    }

    pub fn only_use(&self, value: Value) -> Option<Use> {
        let mut uses = self.uses(value);
        uses.next().filter(|_| uses.next().is_none())
    }

    pub fn blocks(&self, region: Region) -> &[Block] {
        &self.block_pool[self.regions[region.index()].blocks.range()]
    }

    pub fn entry_block(&self, region: Region) -> Option<Block> {
        self.blocks(region).first().copied()
    }

    /// The entry block of the first region, for an op that is known to have one.
    pub fn body(&self, op: Op) -> Block {
        self.blocks(self.regions(op)[0])[0]
    }

    pub fn arguments(&self, block: Block) -> &[Value] {
        &self.value_pool[self.blocks[block.index()].arguments.range()]
    }

    /// The `loc(...)` that a block's argument was given.
    pub fn argument_location(&self, argument: Value) -> Option<Attr> {
        self.argument_locations.get(&argument).copied()
    }

    /// What a model or the text called a function's parameter, without the `%`.
    pub fn parameter_name(&self, parameter: Value) -> Option<&str> {
        let given = match self.def(parameter) {
            ValueDef::Argument(block, at) => self
                .block_owner(block)
                .and_then(|function| self.given_name(function, "arg_attrs", at as usize)),
            ValueDef::Result(..) => None,
        };
        given.or_else(|| self.parameter_names.get(&parameter).map(|name| &**name))
    }

    /// The name that a front end gave one of a function's `arg_attrs` or `res_attrs`.
    pub fn given_name(&self, function: Op, list: &str, position: usize) -> Option<&'static str> {
        self.attr(function, list)?
            .as_array()?
            .get(position)?
            .get(crate::conventions::NAME)?
            .as_str()
    }

    pub fn first_op(&self, block: Block) -> Option<Op> {
        self.blocks[block.index()].first
    }

    /// The terminator, in a block that has one.
    pub fn last_op(&self, block: Block) -> Option<Op> {
        self.blocks[block.index()].last
    }

    /// The operands of the block's terminator.
    pub fn yielded(&self, block: Block) -> &[Value] {
        self.last_op(block).map_or(&[], |terminator| self.operands(terminator))
    }

    pub fn next_op(&self, op: Op) -> Option<Op> {
        self.data(op).next
    }

    pub fn prev_op(&self, op: Op) -> Option<Op> {
        self.data(op).prev
    }

    pub fn ops(&self, block: Block) -> impl Iterator<Item = Op> + '_ {
        std::iter::successors(self.first_op(block), |&op| self.next_op(op))
    }

    pub fn parent_block(&self, op: Op) -> Option<Block> {
        self.data(op).parent
    }

    pub fn parent_region(&self, block: Block) -> Option<Region> {
        self.blocks[block.index()].parent
    }

    pub fn region_owner(&self, region: Region) -> Option<Op> {
        self.regions[region.index()].parent
    }

    pub fn block_owner(&self, block: Block) -> Option<Op> {
        self.region_owner(self.parent_region(block)?)
    }

    pub fn parent_op(&self, op: Op) -> Option<Op> {
        self.block_owner(self.parent_block(op)?)
    }

    /// Whether `first` comes before `second`. Both are in one block.
    pub fn is_before(&self, first: Op, second: Op) -> bool {
        self.data(first).order < self.data(second).order
    }
}
