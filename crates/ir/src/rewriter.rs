//! Every edit of the IR. A rewriter also reads, since it dereferences to its `Ir`.

use crate::define::Arity;
use crate::storage::{BlockData, OpData, RegionData, Slot, Span, UseLink, ValueData};
use crate::{Attr, Block, Erasure, Ir, Loc, Op, OpKind, Region, Type, Use, Value, ValueDef};
use smallvec::SmallVec;

/// The distance between the positions of appended ops.
const ORDER_GAP: u64 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InsertPoint {
    /// New ops belong to no block.
    Detached,
    Before(Op),
    End(Block),
}

/// The parts of an op that is about to be created. Typed views have a shorter `build`.
#[derive(Clone, Debug)]
pub struct NewOp {
    pub kind: OpKind,
    pub operands: SmallVec<[Value; 6]>,
    /// The length of each operand group. Needed only where more than one varies.
    pub segments: SmallVec<[u32; 6]>,
    pub result_types: SmallVec<[Type; 2]>,
    /// One slot for each attribute of the definition.
    pub properties: SmallVec<[Option<Attr>; 4]>,
    /// A dictionary.
    pub discardable: Option<Attr>,
    /// Regions that no op owns yet. Empty ones are added up to the definition's count.
    pub regions: SmallVec<[Region; 2]>,
    pub successors: SmallVec<[Block; 2]>,
}

impl NewOp {
    pub fn new(kind: OpKind) -> Self {
        Self {
            kind,
            operands: SmallVec::new(),
            segments: SmallVec::new(),
            result_types: SmallVec::new(),
            properties: SmallVec::from_elem(None, kind.attrs.len()),
            discardable: None,
            regions: SmallVec::new(),
            successors: SmallVec::new(),
        }
    }

    /// Everything about `op` but its regions.
    pub fn like(ir: &Ir, op: Op) -> Self {
        Self {
            kind: ir.kind(op),
            operands: ir.operands(op).into(),
            segments: ir.segments(op).into(),
            result_types: ir.results(op).iter().map(|&result| ir.ty(result)).collect(),
            properties: ir.properties(op).into(),
            discardable: ir.data(op).discardable,
            regions: SmallVec::new(),
            successors: ir.successors(op).into(),
        }
    }

    /// Appends the operands of the definition's next field.
    pub fn add_group(&mut self, values: &[Value]) {
        self.operands.extend_from_slice(values);
        self.segments.push(values.len() as u32);
    }

    /// Sets or removes a property, or else a discardable attribute.
    pub fn set_attr(&mut self, name: &str, value: Option<Attr>) {
        match self.kind.attr_slot(name) {
            Some(slot) => self.properties[slot] = value,
            None => self.discardable = with_entry(self.discardable, name, value),
        }
    }
}

fn with_entry(dict: Option<Attr>, name: &str, value: Option<Attr>) -> Option<Attr> {
    let mut entries = dict.and_then(Attr::as_dict).unwrap_or_default().to_vec();
    entries.retain(|entry| entry.0 != name);
    entries.extend(value.map(|value| (crate::intern_str(name), value)));
    (!entries.is_empty()).then(|| Attr::dict(entries))
}

pub struct Rewriter<'ir> {
    ir: &'ir mut Ir,
    pub point: InsertPoint,
    /// The location that new ops get.
    pub loc: Loc,
    /// While patterns are applied: the ops that may now match one.
    pub(crate) touched: Option<Vec<Op>>,
}

impl std::ops::Deref for Rewriter<'_> {
    type Target = Ir;

    #[inline]
    fn deref(&self) -> &Ir {
        self.ir
    }
}

impl<'ir> Rewriter<'ir> {
    pub fn new(ir: &'ir mut Ir) -> Self {
        Self { ir, point: InsertPoint::Detached, loc: Loc::UNKNOWN, touched: None }
    }

    /// For rolling back to a clone, and for the public fields.
    pub fn ir_mut(&mut self) -> &mut Ir {
        self.ir
    }

    /// New ops go before `op`, and take its location.
    pub fn before(&mut self, op: Op) -> &mut Self {
        (self.point, self.loc) = (InsertPoint::Before(op), self.ir.loc(op));
        self
    }

    /// New ops go after `op`, in the order of their creation, and take its location.
    pub fn after(&mut self, op: Op) -> &mut Self {
        (self.point, self.loc) = (self.point_after(op), self.ir.loc(op));
        self
    }

    /// New ops go to the first place where `value` is defined.
    pub fn after_value(&mut self, value: Value) -> &mut Self {
        match self.def(value) {
            ValueDef::Result(op, _) => self.after(op),
            ValueDef::Argument(block, _) => self.at_start(block),
        }
    }

    pub fn at_start(&mut self, block: Block) -> &mut Self {
        self.point = self.first_op(block).map_or(InsertPoint::End(block), InsertPoint::Before);
        self
    }

    pub fn at_end(&mut self, block: Block) -> &mut Self {
        self.point = InsertPoint::End(block);
        self
    }

    /// Runs `edit`, then returns to the present insertion point and location.
    pub fn scoped<T>(&mut self, edit: impl FnOnce(&mut Self) -> T) -> T {
        let saved = (self.point, self.loc);
        let result = edit(self);
        (self.point, self.loc) = saved;
        result
    }

    /// The block that new ops go to.
    pub fn block(&self) -> Option<Block> {
        match self.point {
            InsertPoint::Detached => None,
            InsertPoint::Before(op) => self.parent_block(op),
            InsertPoint::End(block) => Some(block),
        }
    }

    fn point_after(&self, op: Op) -> InsertPoint {
        let end = self.parent_block(op).map_or(InsertPoint::Detached, InsertPoint::End);
        self.next_op(op).map_or(end, InsertPoint::Before)
    }

    fn touch(&mut self, op: Op) {
        if let Some(touched) = &mut self.touched {
            touched.push(op);
        }
    }

    fn data_mut(&mut self, op: Op) -> &mut OpData {
        &mut self.ir.ops[op.index()]
    }

    fn new_values(&mut self, types: &[Type], def: impl Fn(u32) -> ValueDef) -> Span {
        let first = self.ir.values.len();
        let values =
            types.iter().zip(0..).map(|(&ty, at)| ValueData { ty, def: def(at), first_use: None });
        self.ir.values.extend(values);
        Span::append(&mut self.ir.value_pool, (first..first + types.len()).map(Value::at))
    }

    pub fn create(&mut self, mut new: NewOp) -> Op {
        let op = Op::at(self.ir.ops.len());
        let fixed_regions = new.kind.regions.iter().filter(|field| field.arity == Arity::One);
        for _ in new.regions.len()..fixed_regions.count() {
            new.regions.push(self.new_region());
        }
        for region in &new.regions {
            self.ir.regions[region.index()].parent = Some(op);
        }
        if !new.kind.has_segments() {
            new.segments.clear();
        }
        let data = OpData {
            kind: new.kind,
            loc: self.loc,
            operands: self.link_operands(op, &new.operands),
            results: self.new_values(&new.result_types, |at| ValueDef::Result(op, at)),
            segments: Span::append(&mut self.ir.segment_pool, new.segments),
            regions: Span::append(&mut self.ir.region_pool, new.regions),
            successors: Span::append(&mut self.ir.block_pool, new.successors),
            properties: Span::append(&mut self.ir.property_pool, new.properties).start,
            discardable: new.discardable,
            parent: None,
            prev: None,
            next: None,
            order: 0,
            erasure: None,
        };
        self.ir.ops.push(data);
        self.link_op(op);
        op
    }

    /// Creates an op without properties, in which at most one operand group varies.
    pub fn create_simple(&mut self, kind: OpKind, operands: &[Value], results: &[Type]) -> Op {
        self.create(NewOp {
            operands: operands.into(),
            result_types: results.into(),
            ..NewOp::new(kind)
        })
    }

    /// A region that no op owns yet.
    pub fn new_region(&mut self) -> Region {
        self.ir.regions.push(RegionData::default());
        Region::at(self.ir.regions.len() - 1)
    }

    /// A block that is in no region yet.
    pub fn new_block(&mut self, argument_types: &[Type]) -> Block {
        let block = Block::at(self.ir.blocks.len());
        let arguments = self.new_values(argument_types, |at| ValueDef::Argument(block, at));
        self.ir.blocks.push(BlockData { arguments, ..BlockData::default() });
        block
    }

    /// Gives a block that was named before its label its region and its arguments.
    pub fn start_block(&mut self, region: Region, block: Block, types: &[Type]) {
        let arguments = self.new_values(types, |at| ValueDef::Argument(block, at));
        let data = &mut self.ir.blocks[block.index()];
        (data.parent, data.arguments) = (Some(region), arguments);
    }

    /// Appends a new block to `region`.
    pub fn add_block(&mut self, region: Region, argument_types: &[Type]) -> Block {
        let block = self.new_block(argument_types);
        let blocks = [self.blocks(region), &[block]].concat();
        self.set_blocks(region, &blocks);
        block
    }

    /// Makes `blocks` the contents of `region`. The caller erases the ops of any that it drops.
    pub fn set_blocks(&mut self, region: Region, blocks: &[Block]) {
        for block in blocks {
            self.ir.blocks[block.index()].parent = Some(region);
        }
        let span = Span::append(&mut self.ir.block_pool, blocks.iter().copied());
        self.ir.regions[region.index()].blocks = span;
    }

    /// Moves all blocks of `from` into the empty region `to`.
    pub fn move_region(&mut self, from: Region, to: Region) {
        let blocks = self.blocks(from).to_vec();
        self.set_blocks(from, &[]);
        self.set_blocks(to, &blocks);
    }

    pub fn insert_argument(&mut self, block: Block, position: usize, ty: Type) -> Value {
        let span = self.new_values(&[ty], |_| ValueDef::Argument(block, 0));
        let argument = self.ir.value_pool[span.start as usize];
        let mut arguments = self.arguments(block).to_vec();
        arguments.insert(position, argument);
        self.set_arguments(block, arguments);
        argument
    }

    pub fn add_argument(&mut self, block: Block, ty: Type) -> Value {
        self.insert_argument(block, self.arguments(block).len(), ty)
    }

    /// Removes the arguments, which must be unused, at the positions for which `erase` holds.
    pub fn erase_arguments(&mut self, block: Block, erase: impl Fn(usize) -> bool) {
        let kept = self.arguments(block).iter().enumerate().filter(|(at, _)| !erase(*at));
        self.set_arguments(block, kept.map(|(_, &argument)| argument).collect());
    }

    fn set_arguments(&mut self, block: Block, arguments: Vec<Value>) {
        for (argument, at) in arguments.iter().zip(0..) {
            self.ir.values[argument.index()].def = ValueDef::Argument(block, at);
        }
        self.ir.blocks[block.index()].arguments = Span::append(&mut self.ir.value_pool, arguments);
    }

    fn link_op(&mut self, op: Op) {
        self.touch(op);
        let Some(block) = self.block() else { return };
        let (prev, next) = match self.point {
            InsertPoint::Before(next) => (self.prev_op(next), Some(next)),
            _ => (self.last_op(block), None),
        };
        let data = self.data_mut(op);
        (data.parent, data.prev, data.next) = (Some(block), prev, next);
        self.join(block, prev, Some(op));
        self.join(block, Some(op), next);
        self.assign_order(op);
    }

    fn join(&mut self, block: Block, first: Option<Op>, second: Option<Op>) {
        match first {
            Some(first) => self.data_mut(first).next = second,
            None => self.ir.blocks[block.index()].first = second,
        }
        match second {
            Some(second) => self.data_mut(second).prev = first,
            None => self.ir.blocks[block.index()].last = first,
        }
    }

    /// Spreads `op` and as few followers as it takes over the room after its predecessor. A longer
    /// run must find more room per op, which keeps repeated insertion at one place cheap.
    fn assign_order(&mut self, op: Op) {
        let floor = self.prev_op(op).map_or(0, |prev| self.data(prev).order);
        let (mut count, mut after) = (1, self.next_op(op));
        let gap = loop {
            let Some(next) = after else { break ORDER_GAP };
            let gap = (self.data(next).order - floor) / (count + 1);
            if gap >= count {
                // A lone op leaves most of the room to those that will follow it.
                break if count == 1 { gap.div_ceil(16) } else { gap };
            }
            (count, after) = (count + 1, self.next_op(next));
        };
        let mut current = Some(op);
        for step in 1..=count {
            let Some(op) = current else { break };
            self.data_mut(op).order = floor + step * gap;
            current = self.next_op(op);
        }
    }

    /// Takes `op` out of its block. An insertion point before it moves to its follower.
    pub fn detach(&mut self, op: Op) {
        if self.point == InsertPoint::Before(op) {
            self.point = self.point_after(op);
        }
        let OpData { parent: Some(block), prev, next, .. } = *self.data(op) else { return };
        self.join(block, prev, next);
        let data = self.data_mut(op);
        (data.parent, data.prev, data.next) = (None, None, None);
    }

    /// Moves `op` to the insertion point.
    pub fn move_here(&mut self, op: Op) {
        self.detach(op);
        self.link_op(op);
    }

    /// Moves the ops of `block` to the insertion point, with `arguments` for its arguments. Its
    /// terminator is erased, and the values that it yielded are returned.
    pub fn inline_block(&mut self, block: Block, arguments: &[Value]) -> Vec<Value> {
        let parameters = self.arguments(block).to_vec();
        for (parameter, &argument) in parameters.into_iter().zip(arguments) {
            self.replace_uses(parameter, argument);
        }
        let yielded = self.yielded(block).to_vec();
        if let Some(terminator) = self.last_op(block) {
            self.erase(terminator);
        }
        while let Some(op) = self.first_op(block) {
            self.move_here(op);
        }
        yielded
    }

    fn link_operands(&mut self, user: Op, values: &[Value]) -> Span {
        let span = Span::append(&mut self.ir.operands, values.iter().copied());
        self.ir.links.resize(self.ir.operands.len(), UseLink { user, prev: None, next: None });
        span.range().for_each(|slot| self.link_use(slot));
        span
    }

    fn link_use(&mut self, slot: usize) {
        let ir = &mut *self.ir;
        let next = ir.values[ir.operands[slot].index()].first_use.replace(Slot::at(slot));
        (ir.links[slot].prev, ir.links[slot].next) = (None, next);
        if let Some(next) = next {
            ir.links[next.index()].prev = Some(Slot::at(slot));
        }
    }

    fn unlink_use(&mut self, slot: usize) {
        let (value, UseLink { prev, next, .. }) = (self.ir.operands[slot], self.ir.links[slot]);
        match prev {
            Some(prev) => self.ir.links[prev.index()].next = next,
            None => self.ir.values[value.index()].first_use = next,
        }
        if let Some(next) = next {
            self.ir.links[next.index()].prev = prev;
        }
        // The definition may now be dead, or have a single user.
        if self.touched.is_some() {
            let affected = [self.defining_op(value), self.only_use(value).map(|last| last.op)];
            affected.into_iter().flatten().for_each(|op| self.touch(op));
        }
    }

    pub fn set_operand(&mut self, op: Op, position: usize, value: Value) {
        let slot = self.data(op).operands.range().nth(position).expect("an operand of this op");
        self.unlink_use(slot);
        self.ir.operands[slot] = value;
        self.link_use(slot);
        self.touch(op);
    }

    /// Replaces the whole list. Where several groups vary, their lengths must stay.
    pub fn set_operands(&mut self, op: Op, values: &[Value]) {
        self.data(op).operands.range().for_each(|slot| self.unlink_use(slot));
        self.data_mut(op).operands = self.link_operands(op, values);
        self.touch(op);
    }

    /// Replaces the operands of one field of the definition.
    pub fn set_operand_group(&mut self, op: Op, group: usize, values: &[Value]) {
        let mut operands = self.operands(op).to_vec();
        operands.splice(self.operand_group_range(op, group), values.iter().copied());
        if let Some(slot) = self.data(op).segments.range().nth(group) {
            self.ir.segment_pool[slot] = values.len() as u32;
        }
        self.set_operands(op, &operands);
    }

    pub fn set_successor(&mut self, op: Op, position: usize, block: Block) {
        let range = self.data(op).successors.range();
        self.ir.block_pool[range][position] = block;
        self.touch(op);
    }

    pub fn set_property(&mut self, op: Op, slot: usize, value: Option<Attr>) {
        let first = self.data(op).properties as usize;
        self.ir.property_pool[first + slot] = value;
        self.touch(op);
    }

    /// Sets or removes a property, or else a discardable attribute.
    pub fn set_attr(&mut self, op: Op, name: &str, value: Option<Attr>) {
        if let Some(slot) = self.kind(op).attr_slot(name) {
            return self.set_property(op, slot, value);
        }
        let data = self.data_mut(op);
        data.discardable = with_entry(data.discardable, name, value);
    }

    pub fn set_loc(&mut self, op: Op, loc: Loc) {
        self.data_mut(op).loc = loc;
    }

    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.ir.values[value.index()].ty = ty;
        if let Some(touched) = &mut self.touched {
            touched.extend(self.ir.users(value).chain(self.ir.defining_op(value)));
        }
    }

    pub fn replace_uses(&mut self, old: Value, new: Value) {
        self.replace_uses_if(old, new, |_, _| true);
    }

    pub fn replace_uses_if(&mut self, old: Value, new: Value, test: impl Fn(&Ir, Use) -> bool) {
        let uses: SmallVec<[Use; 4]> = self.uses(old).filter(|&found| test(self, found)).collect();
        for Use { op, operand } in uses {
            self.set_operand(op, operand, new);
        }
    }

    /// Gives the uses of the results of `op` to `values`, and erases it.
    pub fn replace_op(&mut self, op: Op, values: &[Value]) {
        self.retire(op, values.to_vec(), None);
    }

    /// As [`Rewriter::replace_op`] with the results of `new`. Handles follow even without results.
    pub fn replace_op_with(&mut self, op: Op, new: Op) {
        self.retire(op, self.results(new).to_vec(), Some(new));
    }

    /// As [`Rewriter::replace_op_with`], where `new` has other results than `op`.
    pub fn replace_op_by(&mut self, op: Op, new: Op, values: &[Value]) {
        self.retire(op, values.to_vec(), Some(new));
    }

    /// Erases `op` and all that it holds. Its results must be unused, or their users erased next.
    pub fn erase(&mut self, op: Op) {
        self.retire(op, Vec::new(), None);
    }

    fn retire(&mut self, op: Op, replacements: Vec<Value>, successor: Option<Op>) {
        if self.is_erased(op) {
            return;
        }
        for (position, &new) in replacements.iter().enumerate().take(self.results(op).len()) {
            self.replace_uses(self.result(op, position), new);
        }
        // The op around it may now be empty, or free of effects.
        if let Some(parent) = self.parent_op(op) {
            self.touch(parent);
        }
        self.detach(op);
        let (step, entry) = (self.ir.step, self.ir.erasures.len() as u32);
        self.ir.erasures.push(Erasure { step, replacements, successor });
        self.mark_erased(op, entry);
        if self.regions(op).is_empty() {
            return;
        }
        self.ir.erasures.push(Erasure { step, replacements: Vec::new(), successor: None });
        for inner in self.preorder(op).into_iter().skip(1) {
            self.mark_erased(inner, entry + 1);
        }
    }

    fn mark_erased(&mut self, op: Op, erasure: u32) {
        self.data(op).operands.range().for_each(|slot| self.unlink_use(slot));
        self.data_mut(op).erasure = Some(erasure);
    }
}
