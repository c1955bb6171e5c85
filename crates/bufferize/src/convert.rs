//! The rewrite: visits ops in order, makes the copies that were decided, and applies each rule.
//!
//! A converted result is wrapped in `bufferization.to_tensor`, which the op's users then look
//! through. So the IR is valid after each op, and whatever stays on tensors needs no special case.

use super::buffers::{always_fits, are_same, buffer_type};
use super::decisions::Decisions;
use super::interface::Summary;
use super::ops::{Globals, rule_of, touches_tensors};
use super::report::{Reason, Report};
use super::{CopyOp, Layout, Options};
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{bufferization, func, memref};
use tilewright_ir::{
    Attr, Block, Diagnostic, InsertPoint, Ir, Mixed, NewOp, Op, Region, Rewriter, Type, TypeKind,
    Use, Value,
};
use tilewright_transforms::emit::{self, standing_place};

pub(super) type Converted<T = ()> = Result<T, Diagnostic>;

pub(super) struct Converter<'a, 'ir> {
    pub rw: &'a mut Rewriter<'ir>,
    pub options: &'a Options,
    pub decisions: Decisions,
    pub summaries: FxHashMap<Op, Summary>,
    pub callees: FxHashMap<Op, Op>,
    /// The type of each function, once its body or a call in a cycle has settled it.
    pub signatures: FxHashMap<Op, Type>,
    pub globals: Globals,
    /// The buffers of the tensors that stay.
    exposed: FxHashMap<Value, Value>,
    report: Report,
}

impl<'a, 'ir> Converter<'a, 'ir> {
    pub fn new(rw: &'a mut Rewriter<'ir>, options: &'a Options) -> Self {
        Self {
            rw,
            options,
            decisions: Decisions::default(),
            summaries: FxHashMap::default(),
            callees: FxHashMap::default(),
            signatures: FxHashMap::default(),
            globals: Globals::default(),
            exposed: FxHashMap::default(),
            report: Report::default(),
        }
    }

    /// Removes the wrappers in `root` that nothing needs any more.
    pub fn finish(self, root: Op) -> Report {
        for op in self.rw.preorder(root) {
            let is_unused =
                |wrapper: bufferization::ToTensor| !self.rw.is_used(wrapper.result(self.rw));
            if self.rw.view(op).is_some_and(is_unused) {
                self.rw.erase(op);
            }
        }
        self.report
    }

    /// Converts `op` and all that it holds, except functions.
    pub fn convert(&mut self, op: Op) -> Converted {
        let rule =
            touches_tensors(self.rw, op).then(|| rule_of(self.rw, op, self.options)).flatten();
        let copied_view = self.copy_operands(op, rule.is_some())?;
        if !rule.is_some_and(|rule| rule.converts_regions) {
            for region in self.rw.regions(op).to_vec() {
                self.convert_region(region)?;
            }
        }
        if let Some(rule) = rule {
            self.rw.before(op);
            (rule.rewrite)(self, op)?;
        }
        if let Some((needs_contents, reason)) = copied_view
            && let Some(&[view]) = self.rw.erasure(op).map(|erasure| &erasure.replacements[..])
        {
            let users: FxHashSet<Op> = self.rw.users(view).collect();
            self.rw.after_value(view);
            let copy = self.copy_of(view, needs_contents, reason)?;
            self.rw.replace_uses_if(view, copy, |_, at| users.contains(&at.op));
        }
        Ok(())
    }

    pub fn convert_region(&mut self, region: Region) -> Converted {
        let blocks = in_order_of_dominance(self.rw, region);
        let branches_convert = |block: &&Block| {
            let terminator =
                self.rw.last_op(**block).filter(|&op| !self.rw.successors(op).is_empty());
            terminator.is_none_or(|op| rule_of(self.rw, op, self.options).is_some())
        };
        if blocks.len() > 1 && blocks.iter().all(|block| branches_convert(&block)) {
            for argument in blocks[1..]
                .iter()
                .flat_map(|&block| self.rw.arguments(block).to_vec())
                .collect::<Vec<_>>()
            {
                if self.rw.ty(argument).is_tensor() {
                    self.retype(
                        argument,
                        self.type_for(self.rw.ty(argument), self.options.unknown_layout),
                    );
                }
            }
        }
        for block in blocks {
            for op in self.rw.ops(block).collect::<Vec<_>>() {
                if !self.rw.is::<func::Func>(op) {
                    self.convert(op)?;
                }
            }
        }
        Ok(())
    }

    /// Rewrites `op` into other ops on tensors, none of which may conflict, and converts those.
    pub fn convert_through(&mut self, op: Op, rewrite: impl FnOnce(&mut Rewriter)) -> Converted {
        let (block, mark) = (self.rw.parent_block(op), self.rw.op_count());
        rewrite(self.rw);
        let mut made: Vec<Op> =
            self.rw.ops_since(mark).filter(|&new| self.rw.parent_block(new) == block).collect();
        made.sort_by(|&a, &b| self.rw.is_before(b, a).cmp(&self.rw.is_before(a, b)));
        made.into_iter().try_for_each(|new| self.convert(new))
    }

    /// Gives `op` a copy of each operand that it cannot use in place. For a view, the copy is left
    /// to be made of its result, and this says how.
    fn copy_operands(&mut self, op: Op, is_converted: bool) -> Converted<Option<(bool, Reason)>> {
        for operand in 0..self.rw.operands(op).len() {
            let Some(&copy) = self.decisions.out_of_place.get(&Use { op, operand }) else {
                continue;
            };
            if copy.is_view {
                return Ok(Some((copy.needs_contents, copy.reason)));
            }
            // An op that stays on tensors only reads. But its results may be its operands' buffers.
            let has_tensor_result =
                self.rw.results(op).iter().any(|&result| self.rw.ty(result).is_tensor());
            if is_converted
                || (has_tensor_result
                    && matches!(copy.reason, Reason::ReadAfterWrite { write, .. } if write.op != op))
            {
                self.before(op);
                let copy =
                    self.copy_of(self.rw.operand(op, operand), copy.needs_contents, copy.reason)?;
                self.rw.set_operand(op, operand, copy);
            }
        }
        Ok(None)
    }

    /// New ops go before `op`, or before the op around it if that must hold nothing else.
    pub fn before(&mut self, op: Op) {
        self.rw.point = InsertPoint::Before(standing_place(self.rw, op));
        self.rw.loc = self.rw.loc(op);
    }

    fn copy_of(&mut self, tensor: Value, needs_contents: bool, reason: Reason) -> Converted<Value> {
        let buffer = self.buffer(tensor);
        let copy = self.allocate_like(buffer, self.rw.ty(buffer).space(), reason)?;
        if needs_contents {
            self.copy(buffer, copy, reason);
        }
        Ok(self.tensor(copy, self.rw.ty(tensor)))
    }

    /// The memory space of a buffer for a tensor of this type, unless an op says otherwise.
    pub fn space_for(&self, tensor: Type) -> Option<Attr> {
        match tensor.kind() {
            TypeKind::Tensor { encoding, .. } if self.options.encoding_is_memory_space => *encoding,
            _ => None,
        }
    }

    pub fn type_for(&self, tensor: Type, layout: Layout) -> Type {
        buffer_type(tensor, layout, self.space_for(tensor))
    }

    /// The buffer that holds `tensor`. Any other value stands for itself.
    pub fn buffer(&mut self, tensor: Value) -> Value {
        if !self.rw.ty(tensor).is_tensor() {
            return tensor;
        }
        if let Some(wrapper) = self.rw.defined_by::<bufferization::ToTensor>(tensor) {
            return wrapper.buffer(self.rw);
        }
        let ty = self.type_for(self.rw.ty(tensor), self.options.unknown_layout);
        *self.exposed.entry(tensor).or_insert_with(|| {
            self.rw.scoped(|rw| {
                bufferization::ToBuffer::build(rw.after_value(tensor), ty, tensor)
                    .set_read_only(rw, true)
                    .buffer(rw)
            })
        })
    }

    /// The buffers of all operands.
    pub fn operands(&mut self, op: Op) -> Vec<Value> {
        (0..self.rw.operands(op).len()).map(|position| self.operand(op, position)).collect()
    }

    /// The buffer of the operand at `position`.
    pub fn operand(&mut self, op: Op, position: usize) -> Value {
        self.buffer(self.rw.operand(op, position))
    }

    /// `buffer` as a value of type `ty`, if that is a tensor.
    pub fn tensor(&mut self, buffer: Value, ty: Type) -> Value {
        if !ty.is_tensor() {
            return buffer;
        }
        let shaped = self.with_shape_of(buffer, ty);
        bufferization::ToTensor::build(self.rw, ty, shaped).result(self.rw)
    }

    /// `buffer`, cast to the rank and the static sizes of `like`.
    pub fn with_shape_of(&mut self, buffer: Value, like: Type) -> Value {
        let own = self.rw.ty(buffer);
        let ty = match own.is_unranked() || like.is_unranked() {
            true => buffer_type(like, Layout::FullyDynamic, own.space()),
            false => Type::memref_in(like.shape(), own.element(), own.layout(), own.space()),
        };
        emit::cast(self.rw, buffer, ty)
    }

    /// Erases `op`, whose results are now in `buffers`.
    pub fn replace(&mut self, op: Op, buffers: &[Value]) -> Converted {
        self.rw.before(op);
        let types = self.rw.types(self.rw.results(op));
        let values: Vec<Value> =
            buffers.iter().zip(types).map(|(&buffer, ty)| self.tensor(buffer, ty)).collect();
        self.rw.replace_op(op, &values);
        Ok(())
    }

    /// Makes the users of a tensor, which is about to go, see `buffer` in its place.
    pub fn stand_in(&mut self, tensor: Value, buffer: Value) {
        self.rw.after_value(tensor);
        let wrapper = self.tensor(buffer, self.rw.ty(tensor));
        self.rw.replace_uses(tensor, wrapper);
    }

    /// Turns a tensor that is a block argument or a result into a buffer, where it stands.
    pub fn retype(&mut self, value: Value, ty: Type) {
        let tensor = self.rw.ty(value);
        self.rw.set_type(value, ty);
        let wrapper = bufferization::ToTensor::build(self.rw.after_value(value), tensor, value);
        self.rw.replace_uses_if(value, wrapper.result(self.rw), |_, at| at.op != wrapper.0);
    }

    /// A twin of `op`, before it, that takes over its regions. `edit` changes its other parts.
    pub fn rebuild(&mut self, op: Op, edit: impl FnOnce(&mut NewOp)) -> Op {
        let mut new = NewOp::like(self.rw, op);
        edit(&mut new);
        take_over_regions(self.rw, op, new)
    }

    /// A dense buffer of type `ty` with these sizes.
    pub fn allocate(&mut self, ty: Type, sizes: &[Mixed]) -> memref::Alloc {
        let dynamic = Mixed::split(&emit::sizes_for(self.rw, sizes, ty.shape())).1;
        let alignment = Some(self.options.alignment).filter(|&bytes| bytes > 0);
        memref::Alloc::build(self.rw, ty, &dynamic, &[]).set_alignment(self.rw, alignment)
    }

    pub fn allocate_like(
        &mut self,
        buffer: Value,
        space: Option<Attr>,
        reason: Reason,
    ) -> Converted<Value> {
        let ty = self.rw.ty(buffer);
        if ty.is_unranked() {
            let error =
                Diagnostic::error(self.rw.loc, "a tensor of unknown rank would have to be copied");
            return Err(reason.explain(self.rw, error).help("cast it to a ranked type first"));
        }
        let sizes = emit::dims(self.rw, buffer);
        let alloc = self.allocate(buffer_type(ty, Layout::Identity, space), &sizes);
        self.report.reasons.insert(alloc.0, reason);
        Ok(alloc.memref(self.rw))
    }

    /// Copies, unless both are evidently the same memory.
    pub fn copy(&mut self, source: Value, target: Value, reason: Reason) {
        if !are_same(self.rw, source, target) {
            let copy = match self.options.copy_op {
                CopyOp::Memref => memref::Copy::build(self.rw, source, target).0,
                CopyOp::Linalg => emit::copy(self.rw, source, target),
            };
            self.report.reasons.insert(copy, reason);
        }
    }

    /// A new dense buffer with the same contents.
    pub fn duplicate(&mut self, buffer: Value, why: &'static str) -> Converted<Value> {
        let copy = self.allocate_like(buffer, self.rw.ty(buffer).space(), Reason::Stated(why))?;
        self.copy(buffer, copy, Reason::Stated(why));
        Ok(copy)
    }

    /// `buffer` as the type `ty`: a cast where the layout is sure to fit, and otherwise a copy.
    pub fn coerce(&mut self, mut buffer: Value, ty: Type) -> Converted<Value> {
        if ty.is_memref() && !always_fits(self.rw.ty(buffer), ty) {
            let reason = Reason::Stated("another layout is required here");
            let copy = self.allocate_like(buffer, ty.space(), reason)?;
            if !always_fits(self.rw.ty(copy), ty) {
                let message =
                    format!("cannot make a buffer of type `{ty}` from `{}`", self.rw.ty(buffer));
                return Err(Diagnostic::error(self.rw.loc, message));
            }
            self.copy(buffer, copy, reason);
            buffer = copy;
        }
        Ok(emit::cast(self.rw, buffer, ty))
    }
}

/// Creates `new` before `op`, with the regions of `op`.
pub(crate) fn take_over_regions(rw: &mut Rewriter, op: Op, mut new: NewOp) -> Op {
    for region in rw.regions(op).to_vec() {
        let moved = rw.new_region();
        rw.move_region(region, moved);
        new.regions.push(moved);
    }
    rw.before(op).create(new)
}

/// Each block after those that dominate it, and the unreachable ones last.
fn in_order_of_dominance(ir: &Ir, region: Region) -> Vec<Block> {
    let blocks = ir.blocks(region);
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    let mut pending: Vec<Block> = blocks.iter().rev().copied().collect();
    while let Some(block) = pending.pop() {
        if seen.insert(block) {
            order.push(block);
            pending
                .extend(ir.last_op(block).map_or(&[][..], |terminator| ir.successors(terminator)));
        }
    }
    order
}
