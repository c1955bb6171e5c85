//! Computes what is inserted into a tensor in the place where it ends up, as `run` does.
//!
//! This goes further than `eliminate_empty_tensors`. A computation may start from any tensor that
//! it overwrites unread, it may end in a collapse, and the ops that name its place are moved up.

use super::empties::{asked_size, is_insertion, place_of, start_from, updates_behind};
use super::ops::window_of;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::is_speculatable;
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Use, Value};
use tilewright_transforms::emit::{self, standing_place};

/// How many ops may be moved up so that a destination is known early enough.
const MAX_HOISTED: usize = 32;

pub(super) fn compute_in_place(rw: &mut Rewriter, root: Op) {
    // Later insertions first: a tile's destination may itself be an empty tensor that goes.
    for op in rw.postorder(root).into_iter().rev() {
        if is_insertion(rw, op) {
            redirect(rw, op);
        }
    }
}

fn redirect(rw: &mut Rewriter, insertion: Op) -> Option<()> {
    let source = rw.operand(insertion, 0);
    // A collapsed tensor can be computed in the expansion of its place, however strided that is.
    let collapse = rw.defined_by::<tensor::CollapseShape>(source);
    let collapse = collapse.filter(|collapse| rw.ty(collapse.src(rw)).is_static());
    let start = free_start(rw, collapse.map_or(source, |collapse| collapse.src(rw)), insertion)?;
    let user = standing_place(rw, start.op);
    if rw.parent_block(user) != rw.parent_block(standing_place(rw, insertion)) {
        return None;
    }
    if collapse.is_none() {
        take_sizes_from(rw, source, rw.operand(start.op, start.operand));
    }
    let (needed, mut hoisted) = (&rw.operands(insertion)[1..], Vec::new());
    if !needed.iter().all(|&value| can_provide(rw, value, user, MAX_HOISTED, &mut hoisted)) {
        return None;
    }
    hoisted.iter().for_each(|&op| rw.before(user).move_here(op));
    let mut place = place_of(rw.before(user), insertion)?;
    if let Some(collapse) = collapse {
        let groups = collapse.reassociation(rw);
        let sizes = Mixed::join(rw.ty(collapse.src(rw)).shape(), &[]);
        place = emit::expand(rw, place, &groups, &sizes);
    }
    start_from(rw, start, place);
    Some(())
}

/// Answers the questions for the sizes of `result` by `start`, so that they need not wait for it.
fn take_sizes_from(rw: &mut Rewriter, result: Value, start: Value) {
    for user in rw.users(result).collect::<Vec<_>>() {
        if let Some(size) = asked_size(rw, user, start) {
            let size = emit::value(rw.before(user), size);
            rw.replace_op(user, &[size]);
        }
    }
}

/// The operand, among those that led to `inserted`, for which any tensor of its shape would do.
fn free_start(ir: &Ir, inserted: Value, insertion: Op) -> Option<Use> {
    let updates = updates_behind(ir, inserted);
    let &(first, _) = updates.last()?;
    let (start, dest) = (ir.operand(first.op, first.operand), ir.operand(insertion, 1));
    if ir.defined_by::<tensor::Empty>(start).is_some() {
        return Some(first);
    }
    let is_in_place = ir.defined_by::<tensor::ExtractSlice>(start).is_some_and(|slice| {
        slice.source(ir) == dest && window_of(ir, slice.0) == window_of(ir, insertion)
    });
    if is_in_place || start == dest {
        return None;
    }
    Some(updates.iter().rfind(|(_, access)| access.writes && !access.reads)?.0)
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
