//! Hoists the reads and writes of one window of a carried tensor, so that the loop carries the
//! window's contents.
//!
//!   for k iter(t) { t[w] = f(t[w]) }   =>   t[w] = for k iter(x = t[w]) { f(x) }
//!
//! Every other access to that tensor in the loop must be known to miss the window.

use super::access::Access;
use super::carried::{add_carried, carried_for, carried_position, loop_init, yield_also};
use tilewright_ir::dialects::{affine, scf, tensor};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, Op, Rewriter, Value};

/// Returns the loop that replaces `looped`, if anything was hoisted.
pub fn hoist_subsets(rw: &mut Rewriter, looped: Op) -> Option<Op> {
    if !rw.is::<scf::For>(looped) && !rw.is::<affine::For>(looped) {
        return None;
    }
    let (mut current, mut position) = (looped, 0);
    while let Some(&carried) = Loop(current).carried(rw).get(position) {
        let mut accesses = Vec::new();
        let complete = rw.ty(carried).is_tensor() && follow(rw, carried, &mut accesses).is_some();
        match complete.then(|| hoistable_group(rw, current, accesses)).flatten() {
            Some(group) => current = hoist(rw, current, position, &group),
            None => position += 1,
        }
    }
    (current != looped).then_some(current)
}

/// Lists the accesses along the one chain of updates from `carried` back to its loop's yield, each
/// version's reads before its write. `None` if the tensor is used in any other way.
fn follow(ir: &Ir, carried: Value, accesses: &mut Vec<Access>) -> Option<()> {
    let init = loop_init(ir, carried)?;
    let mut version = carried;
    loop {
        let mut updates = Vec::new();
        for found in ir.uses(version).filter(|found| !ir.is::<tensor::Dim>(found.op)) {
            match Access::of(ir, found.op) {
                Some(read) if !read.is_write => accesses.push(read),
                _ => updates.push(found),
            }
        }
        let [update] = updates[..] else { return None };
        (ir.parent_op(update.op) == Some(init.op)).then_some(())?;
        if ir.next_op(update.op).is_none() {
            return (Some(update.operand) == carried_position(ir, init)).then_some(());
        }
        version = if let Some(inner) = carried_for(ir, update) {
            follow(ir, inner, accesses)?;
            ir.result(update.op, carried_position(ir, update)?)
        } else {
            accesses.push(Access::of(ir, update.op).filter(|_| update.operand == 1)?);
            ir.result(update.op, 0)
        };
    }
}

/// All accesses to the first window that is read, then written, and touched by nothing else.
fn hoistable_group(ir: &Ir, looped: Op, mut accesses: Vec<Access>) -> Option<Vec<Access>> {
    let is_clear = |read: &Access| {
        let (same, others): (Vec<_>, Vec<_>) =
            accesses.iter().partition(|other| other.matches(ir, read));
        !same[0].is_write
            && same.iter().any(|access| access.is_write)
            && same.iter().all(|access| access.is_invariant(ir, looped) && access.may_forward(ir))
            && others.iter().all(|other| other.is_disjoint(ir, read))
    };
    let first = Access::of(ir, accesses.iter().find(|read| !read.is_write && is_clear(read))?.op)?;
    accesses.retain(|access| access.matches(ir, &first));
    Some(accesses)
}

fn hoist(rw: &mut Rewriter, looped: Op, position: usize, group: &[Access]) -> Op {
    let (read, init) = (&group[0], Loop(looped).inits(rw)[position]);
    let write = group.iter().rfind(|access| access.is_write).expect("a write of the window");
    rw.before(looped).move_here(read.op);
    rw.set_operand(read.op, 0, init);
    let (looped, mut contents) = add_carried(rw, looped, read.part);
    rw.replace_uses_if(read.part, contents, |_, found| found.op != looped);
    for access in &group[1..] {
        if !access.is_write {
            rw.replace_op(access.op, &[contents]);
            continue;
        }
        contents = rw.operand(access.op, 0);
        rw.replace_uses(rw.result(access.op, 0), rw.operand(access.op, 1));
        if access.op != write.op {
            rw.erase(access.op);
        }
    }
    let (last, result) = (yield_also(rw, looped, contents), rw.result(looped, position));
    rw.after(looped).move_here(write.op);
    rw.replace_uses(result, rw.result(write.op, 0));
    rw.set_operand(write.op, 0, last);
    rw.set_operand(write.op, 1, result);
    looped
}
