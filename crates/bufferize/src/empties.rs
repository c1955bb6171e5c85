//! Getting rid of `tensor.empty`, or making it small.
//!
//!   t = fill(empty); r = insert_slice t into d   =>   t = fill(extract_slice d); r = insert ...
//!
//! The contents of an empty tensor do not matter, so any tensor of its shape may stand for it.

use super::Options;
use super::interface::{Access, Query, Relation};
use super::ops::{rule_of, window_of};
use tilewright_ir::dialects::{bufferization, tensor, vector};
use tilewright_ir::interfaces::{Slice, is_speculatable};
use tilewright_ir::{Ir, Mapping, Mixed, Op, Rewriter, Use, Value};
use tilewright_transforms::emit::{self, standing_place};

/// How many ops may be moved up so that a destination is known early enough.
const MAX_HOISTED: usize = 32;

/// Makes each empty tensor that ends up inserted somewhere a slice of that destination.
/// Says how many it replaced.
pub fn eliminate_empty_tensors(rw: &mut Rewriter, root: Op) -> usize {
    eliminate(rw, root, &Options::default())
}

pub(super) fn eliminate(rw: &mut Rewriter, root: Op, options: &Options) -> usize {
    // Later insertions first: a tile's destination may itself be an empty tensor that goes.
    let mut ops = rw.postorder(root);
    if options.for_run {
        ops.reverse();
    }
    let mut replaced = 0;
    for op in ops {
        let inserts = [tensor::InsertSlice::KIND, tensor::ParallelInsertSlice::KIND]
            .contains(&rw.kind(op))
            || rw.is::<bufferization::MaterializeInDestination>(op);
        if inserts && !rw.is_erased(op) && redirect(rw, op, options).is_some() {
            replaced += 1;
        }
    }
    replaced
}

/// What `op` does with an operand, as far as can be said without an analysis.
pub(super) fn access_of(ir: &Ir, at: Use, options: &Options) -> Option<Access> {
    let query = Query { ir, options, callees: &|_| None, is_read: &|_| true };
    let rule =
        rule_of(ir, at.op, options).filter(|_| ir.ty(ir.operand(at.op, at.operand)).is_tensor())?;
    Some((rule.access)(&query, at))
}

/// The uses through which `value` came to be what it is, last first, while it stayed in one buffer.
pub(super) fn updates_behind(ir: &Ir, value: Value, options: &Options) -> Vec<(Use, Access)> {
    let step = |value: Value| {
        let value = ir
            .defined_by::<vector::Mask>(value)
            .map_or(value, |mask| ir.yielded(ir.body(mask.0))[0]);
        let op = ir.defining_op(value)?;
        let is_whole = |access: &Access| match access.aliases[..] {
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

/// Starts the computation of what `insertion` inserts from the part that it will replace.
fn redirect(rw: &mut Rewriter, insertion: Op, options: &Options) -> Option<()> {
    let (source, dest) = (rw.operand(insertion, 0), rw.operand(insertion, 1));
    // A collapsed tensor can be computed in the expansion of its place, however strided that is.
    let collapse = rw.defined_by::<tensor::CollapseShape>(source);
    let collapse =
        collapse.filter(|collapse| options.for_run && rw.ty(collapse.src(rw)).is_static());
    let updates = updates_behind(rw, collapse.map_or(source, |collapse| collapse.src(rw)), options);
    let &(first, _) = updates.last()?;
    let start = rw.operand(first.op, first.operand);
    let is_from_dest = rw.defined_by::<tensor::ExtractSlice>(start).is_some_and(|slice| {
        slice.source(rw) == dest && window_of(rw, slice.0) == window_of(rw, insertion)
    });
    let at = if rw.defined_by::<tensor::Empty>(start).is_some() {
        first
    } else if options.for_run && !is_from_dest && start != dest {
        // What is overwritten unread is as good as empty.
        updates.iter().rfind(|(_, access)| access.writes && !access.reads)?.0
    } else {
        return None;
    };
    let user = standing_place(rw, at.op);
    let (needed, mut hoisted) = (rw.operands(insertion)[1..].to_vec(), Vec::new());
    let budget = if options.for_run { MAX_HOISTED } else { 0 };
    let is_repeated =
        options.for_run && rw.parent_block(user) != rw.parent_block(standing_place(rw, insertion));
    if is_repeated
        || !needed.iter().all(|&value| can_provide(rw, value, user, budget, &mut hoisted))
    {
        return None;
    }
    let old = rw.operand(at.op, at.operand);
    let part = match Slice::of(rw, insertion) {
        Some(slice) => {
            hoisted.iter().for_each(|&op| rw.before(user).move_here(op));
            let part = slice.build(rw.before(user), tensor::ExtractSlice::KIND);
            rw.result(part, 0)
        }
        None if rw.ty(dest).is_tensor() => {
            hoisted.iter().for_each(|&op| rw.before(user).move_here(op));
            dest
        }
        None => {
            // Only one tensor may stand for a buffer, and the op has promised that none does yet.
            let materialize = bufferization::MaterializeInDestination(insertion);
            materialize.restrict(rw).then(|| materialize.set_restrict(rw, false))?;
            hoisted.iter().for_each(|&op| rw.before(user).move_here(op));
            let ty = tilewright_ir::Type::tensor(rw.ty(dest).shape(), rw.ty(dest).element());
            let wrapper = bufferization::ToTensor::build(rw.before(user), ty, dest);
            wrapper.set_restrict(rw, true).set_writable(rw, true).result(rw)
        }
    };
    let ty = rw.ty(old);
    let part = match collapse {
        Some(collapse) => {
            let (groups, sizes) = (collapse.reassociation(rw), Mixed::join(ty.shape(), &[]));
            emit::expand(rw.before(user), part, &groups, &sizes)
        }
        None => emit::cast(rw.before(user), part, ty),
    };
    rw.set_operand(at.op, at.operand, part);
    if let Some(empty) = rw.defined_by::<tensor::Empty>(old).filter(|_| !rw.is_used(old)) {
        rw.erase(empty.0);
    }
    Some(())
}

/// Whether `value` is visible at `user`, or will be once `hoisted` are moved there, in order.
fn can_provide(ir: &Ir, value: Value, user: Op, budget: usize, hoisted: &mut Vec<Op>) -> bool {
    if ir.is_visible_at(value, user) {
        return true;
    }
    let Some(op) = ir.defining_op(value).filter(|&op| op != user) else { return false };
    if hoisted.contains(&op) {
        return true;
    }
    let is_cheap = !ir.ty(value).is_shaped()
        || ir.is::<tensor::Empty>(op)
        || ir.is::<tensor::ExtractSlice>(op);
    let movable = is_cheap
        && hoisted.len() < budget
        && ir.parent_block(op) == ir.parent_block(user)
        && ir.regions(op).is_empty()
        && (ir.ty(value).is_shaped() || is_speculatable(ir, op))
        && ir
            .operands(op)
            .iter()
            .all(|&operand| can_provide(ir, operand, user, budget - 1, hoisted));
    hoisted.extend(movable.then_some(op));
    movable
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
            } else if let Some(size) = asked_size(rw, at.op) {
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

fn asked_size(ir: &Ir, op: Op) -> Option<Mixed> {
    let dim = ir.view::<tensor::Dim>(op)?;
    let position = usize::try_from(emit::fold(ir, dim.index(ir)).as_const()?).ok()?;
    (position < ir.ty(dim.source(ir)).rank())
        .then(|| emit::find_dim(ir, dim.source(ir), position).ok())?
}
