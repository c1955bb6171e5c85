//! Keeps vectors in registers across sequential loops: hoists transfers on memrefs, and broadcasts
//! that the next iteration undoes.

use super::access::Access;
use super::carried::{add_carried, carried_position, loop_init, yield_also};
use super::counted::Counted;
use crate::refusal::Safety;
use crate::{emit, simplify};
use tilewright_analysis::bounds;
use tilewright_analysis::memory::{Effects, may_alias, viewed};
use tilewright_ir::dialects::{memref, vector};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, Op, Rewriter};

fn always_runs(ir: &Ir, looped: Op) -> bool {
    Loop(looped).ranges(ir).is_some_and(|ranges| {
        let mut bounds = bounds::Bounds::new(ir);
        let [lower, upper] = [0, 1].map(|at| bounds.of(ranges[0][at]));
        bounds.proves_lt(&lower, &upper)
    })
}

/// Hoists out of each loop within `root`, innermost first. Returns whether any transfer moved.
pub fn hoist_transfers(rw: &mut Rewriter, root: Op, only_if_runs: bool) -> bool {
    let mut changed = false;
    for mut looped in rw.postorder(root) {
        if looped == root || Loop::of(rw, looped).is_none() {
            continue;
        }
        simplify::hoist_invariants(rw, looped);
        if Counted::expect(rw, "", looped).is_err() || (only_if_runs && !always_runs(rw, looped)) {
            continue;
        }
        let Effects { touches: mut touched, unknown: None, printer: None } =
            Effects::within(rw, looped)
        else {
            continue;
        };
        for op in rw.ops(rw.body(looped)).collect::<Vec<_>>() {
            let is_ready = |read: &Access| {
                !read.is_write
                    && rw.ty(read.whole).is_memref()
                    && read.is_invariant(rw, looped)
                    && !rw.is_defined_inside(read.whole, looped)
            };
            let Some(read) =
                Access::of(rw, op).filter(|_| rw.parent_op(op) == Some(looped)).filter(is_ready)
            else {
                continue;
            };
            let others: Vec<_> = touched
                .iter()
                .filter(|touch| may_alias(rw, touch.view, read.whole) && touch.op != op)
                .collect();
            let write = if others.iter().any(|touch| touch.writes) {
                let Some(write) =
                    matching_write(rw, looped, &read, others.iter().map(|touch| touch.op))
                else {
                    continue;
                };
                Some(write)
            } else {
                None
            };
            rw.before(looped).move_here(op);
            if let Some(write) = write {
                let contents;
                (looped, contents) = add_carried(rw, looped, read.part);
                rw.replace_uses_if(read.part, contents, |_, found| found.op != looped);
                let last = yield_also(rw, looped, rw.operand(write, 0));
                rw.after(looped).move_here(write);
                rw.set_operand(write, 0, last);
            }
            touched.retain(|touch| touch.op != op && Some(touch.op) != write);
            changed = true;
        }
    }
    changed
}

/// The one later write of the window of `read`, if all `others` that use its buffer miss that window.
fn matching_write(
    ir: &Ir,
    looped: Op,
    read: &Access,
    others: impl Iterator<Item = Op>,
) -> Option<Op> {
    // MLIR leaves pairs on views where they are, and the next steps of a script may count on that.
    let is_view = viewed(ir, read.whole).is_some()
        && ir.defined_by::<memref::AssumeAlignment>(read.whole).is_none();
    let mut others: Vec<_> = others
        .map(|op| Access::of(ir, op).filter(|other| other.whole == read.whole))
        .collect::<Option<_>>()?;
    others.retain(|other| !other.is_disjoint(ir, read));
    let [write] = &others[..] else { return None };
    let is_pair = write.is_write
        && write.matches(ir, read)
        && write.is_invariant(ir, looped)
        && ir.is_before(read.op, write.op);
    (is_pair && !is_view && read.may_forward(ir)).then_some(write.op)
}

/// Where a loop within `root` extracts from what it carries and yields a broadcast of the same
/// type, makes it carry the smaller value. Returns whether any did.
pub fn hoist_broadcasts(rw: &mut Rewriter, root: Op, safety: Safety) -> bool {
    let mut changed = false;
    for op in rw.postorder(root) {
        while let Some(extract) = rw.view::<vector::Extract>(op) {
            let (carried, part) = (extract.source(rw), extract.result(rw));
            let Some(init) =
                loop_init(rw, carried).filter(|init| rw.parent_op(op) == Some(init.op))
            else {
                break;
            };
            let (Ok(looped), Some(position)) =
                (Counted::expect(rw, "", init.op), carried_position(rw, init))
            else {
                break;
            };
            let (body, result) = (rw.body(looped.0), rw.result(looped.0, position));
            let is_undone = |broadcast: &vector::Broadcast| {
                rw.ty(broadcast.source(rw)) == rw.ty(part)
                    && rw.only_use(broadcast.vector(rw)).is_some()
                    && rw.only_use(carried).is_some()
            };
            let is_steady = extract
                .dynamic_position(rw)
                .iter()
                .all(|&index| !rw.is_defined_inside(index, looped.0));
            let broadcast = rw.defined_by::<vector::Broadcast>(rw.yielded(body)[position]);
            let Some(broadcast) = broadcast.filter(|found| is_steady && is_undone(found)) else {
                break;
            };

            let range = looped.range(rw);
            let second = emit::add(rw.before(looped.0), range.lower, 1);
            safety.assume_at_most(
                rw,
                second,
                range.upper,
                "a loop that a broadcast was hoisted from has no iteration",
            );
            rw.move_here(op);
            rw.set_operand(op, 0, rw.operand(init.op, init.operand));
            rw.replace_uses(part, carried);
            rw.set_operand(init.op, init.operand, part);
            rw.set_operand(
                rw.last_op(body).expect("the loop's yield"),
                position,
                broadcast.source(rw),
            );
            rw.after(looped.0).move_here(broadcast.0);
            rw.replace_uses(result, broadcast.vector(rw));
            rw.set_operand(broadcast.0, 0, result);
            [carried, result].into_iter().for_each(|value| rw.set_type(value, rw.ty(part)));
            changed = true;
        }
    }
    changed
}
