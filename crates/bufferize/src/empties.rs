//! Getting rid of `tensor.empty`, or making it small.
//!
//!   t = fill(empty); r = insert_slice t into d   =>   t = fill(extract_slice d); r = insert ...
//!
//! The contents of an empty tensor do not matter, so any tensor of its shape may stand for it.

use super::Options;
use super::interface::{Access, Query, Relation};
use super::ops::rule_of;
use tilewright_ir::dialects::{bufferization, tensor, vector};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{Ir, Mapping, Mixed, Op, Rewriter, Type, Use, Value};
use tilewright_transforms::emit::{self, standing_place};
use tilewright_transforms::simplify::init_of_same_shape;

/// Makes each empty tensor that ends up inserted somewhere a slice of that destination.
/// Says how many it replaced.
pub fn eliminate_empty_tensors(rw: &mut Rewriter, root: Op) -> usize {
    let mut replaced = 0;
    for op in rw.postorder(root) {
        if is_insertion(rw, op) && eliminate_before(rw, op).is_some() {
            replaced += 1;
        }
    }
    replaced
}

fn eliminate_before(rw: &mut Rewriter, insertion: Op) -> Option<()> {
    let &(start, _) = updates_behind(rw, rw.operand(insertion, 0)).last()?;
    rw.defined_by::<tensor::Empty>(rw.operand(start.op, start.operand))?;
    let user = standing_place(rw, start.op);
    if !rw.operands(insertion)[1..].iter().all(|&value| rw.is_visible_at(value, user)) {
        return None;
    }
    let place = place_of(rw.before(user), insertion)?;
    start_from(rw, start, place);
    Some(())
}

pub(super) fn is_insertion(ir: &Ir, op: Op) -> bool {
    let kinds = [
        tensor::InsertSlice::KIND,
        tensor::ParallelInsertSlice::KIND,
        bufferization::MaterializeInDestination::KIND,
    ];
    kinds.contains(&ir.kind(op)) && !ir.is_erased(op)
}

/// What `op` does with an operand, as far as can be said without an analysis.
pub(super) fn access_of(ir: &Ir, at: Use, options: &Options) -> Option<Access> {
    let query = Query { ir, options, callees: &|_| None, is_read: &|_| true };
    let rule =
        rule_of(ir, at.op, options).filter(|_| ir.ty(ir.operand(at.op, at.operand)).is_tensor())?;
    Some((rule.access)(&query, at))
}

/// The uses through which `value` came to be what it is, last first, while it stayed in one buffer.
pub(super) fn updates_behind(ir: &Ir, value: Value) -> Vec<(Use, Access)> {
    let options = &Options::default();
    let step = |value: Value| {
        let value = ir
            .defined_by::<vector::Mask>(value)
            .map_or(value, |mask| ir.yielded(ir.body(mask.0))[0]);
        let op = ir.defining_op(value)?;
        let is_whole = |access: &Access| match access.aliases[..] {
            [(_, Relation::Carried(_))] if may_change_shape(ir, value) => false,
            [(alias, Relation::Same | Relation::Carried(_))] => {
                alias == value && (access.writes || access.is_view())
            }
            _ => false,
        };
        let mut uses = (0..ir.operands(op).len()).map(|operand| Use { op, operand });
        uses.find_map(|at| Some((at, access_of(ir, at, options).filter(is_whole)?)))
    };
    std::iter::successors(step(value), |(at, _)| step(ir.operand(at.op, at.operand))).collect()
}

/// Whether the result of a loop may have other sizes than its init.
fn may_change_shape(ir: &Ir, result: Value) -> bool {
    !ir.ty(result).is_static() && init_of_same_shape(ir, result).is_none()
}

/// Builds the part of its destination that `insertion` will replace.
pub(super) fn place_of(rw: &mut Rewriter, insertion: Op) -> Option<Value> {
    let dest = rw.operand(insertion, 1);
    if let Some(slice) = Slice::of(rw, insertion) {
        let part = slice.build(rw, tensor::ExtractSlice::KIND);
        return Some(rw.result(part, 0));
    }
    if rw.ty(dest).is_tensor() {
        return Some(dest);
    }
    // Only one tensor may stand for a buffer, and the op has promised that none does yet.
    let materialize = bufferization::MaterializeInDestination(insertion);
    if !materialize.restrict(rw) {
        return None;
    }
    materialize.set_restrict(rw, false);
    let ty = Type::tensor(rw.ty(dest).shape(), rw.ty(dest).element());
    let wrapper = bufferization::ToTensor::build(rw, ty, dest);
    Some(wrapper.set_restrict(rw, true).set_writable(rw, true).result(rw))
}

/// Makes `place` the operand at `start`.
pub(super) fn start_from(rw: &mut Rewriter, start: Use, place: Value) {
    let old = rw.operand(start.op, start.operand);
    let place = emit::cast(rw, place, rw.ty(old));
    rw.set_operand(start.op, start.operand, place);
    if let Some(empty) = rw.defined_by::<tensor::Empty>(old).filter(|_| !rw.is_used(old)) {
        rw.erase(empty.0);
    }
}

/// Gives each use of an empty tensor its own, right before it and no larger than it needs.
/// Tensors that shared one then cannot conflict, and a tile's temporary is the size of the tile.
pub(super) fn localize(rw: &mut Rewriter, root: Op) {
    let mut pending: Vec<Op> =
        rw.preorder(root).into_iter().filter(|&op| rw.is::<tensor::Empty>(op)).collect();
    while let Some(empty) = pending.pop() {
        let whole = rw.result(empty, 0);
        for at in rw.uses(whole).collect::<Vec<_>>() {
            rw.before(at.op);
            if let Some(sizes) = sizes_of_view(rw, at.op) {
                let ty = rw.ty(rw.result(at.op, 0));
                let part = tensor::Empty::build(rw, ty, &Mixed::split(&sizes).1).0;
                rw.replace_op_with(at.op, part);
                pending.push(part);
            } else if let Some(size) = asked_size(rw, at.op, whole) {
                let size = emit::value(rw, size);
                rw.replace_op(at.op, &[size]);
            } else {
                let place = standing_place(rw, at.op);
                let own = rw.before(place).clone_op(empty, &mut Mapping::new());
                rw.set_operand(at.op, at.operand, rw.result(own, 0));
            }
        }
        rw.erase(empty);
    }
}

/// The sizes of the result of a slice, or of a reshape that has static ones.
fn sizes_of_view(ir: &Ir, op: Op) -> Option<Vec<Mixed>> {
    if ir.is::<tensor::ExtractSlice>(op) {
        return Some(Slice::of(ir, op)?.kept_sizes(ir));
    }
    [tensor::Cast::KIND, tensor::CollapseShape::KIND, tensor::ExpandShape::KIND]
        .contains(&ir.kind(op))
        .then_some(())?;
    let ty = Some(ir.ty(ir.result(op, 0))).filter(|ty| ty.is_static())?;
    Some(ty.shape().iter().map(|&size| size.into()).collect())
}

/// If `op` asks for a size, that size of `tensor`.
pub(super) fn asked_size(ir: &Ir, op: Op, tensor: Value) -> Option<Mixed> {
    let dim = ir.view::<tensor::Dim>(op)?;
    let position = usize::try_from(emit::fold(ir, dim.index(ir)).as_const()?).ok()?;
    (position < ir.ty(tensor).rank()).then(|| emit::find_dim(ir, tensor, position).ok())?
}
