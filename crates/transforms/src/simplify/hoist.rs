//! Moves ops that compute the same in every iteration out of loops.

use super::loops::iterations;
use tilewright_ir::dialects::scf;
use tilewright_ir::interfaces::{Loop, constant_int, is_pure, is_speculatable};
use tilewright_ir::{Ir, Op, Rewriter, Trait};

/// Hoists from every loop within `root`, innermost first. Says whether anything moved.
pub fn licm(rw: &mut Rewriter, root: Op) -> bool {
    let loops: Vec<_> = rw
        .postorder(root)
        .into_iter()
        .filter(|&op| op != root && Loop::of(rw, op).is_some())
        .collect();
    loops.into_iter().filter(|&looped| hoist_invariants(rw, looped)).count() > 0
}

/// As in MLIR, of the `scf` loops only one that counts by one is moved as a whole.
fn is_movable_loop(ir: &Ir, op: Op) -> bool {
    let counts_by_one =
        ir.view::<scf::For>(op).is_some_and(|looped| constant_int(ir, looped.step(ir)) == Some(1));
    counts_by_one || Loop::of(ir, op).is_none() || ir.kind(op).dialect() == "affine"
}

/// Hoists from one loop. An op that may trap moves only if the loop is known to run.
pub fn hoist_invariants(rw: &mut Rewriter, looped: Op) -> bool {
    hoist_invariants_if(rw, looped, |_, _| true)
}

/// As [`hoist_invariants`], for the ops that `is_wanted` picks.
pub fn hoist_invariants_if(
    rw: &mut Rewriter,
    looped: Op,
    is_wanted: impl Fn(&Ir, Op) -> bool,
) -> bool {
    let ranges = Loop(looped).ranges(rw).filter(|_| rw.attr(looped, "unsignedCmp").is_none());
    let runs = ranges
        .is_some_and(|ranges| ranges.into_iter().all(|range| iterations(rw, range) > Some(0)));
    let mut changed = false;
    for op in rw.children(looped).collect::<Vec<_>>() {
        let is_outside = |&value: &_| !rw.is_defined_inside(value, looped);
        if !rw.has_trait(op, Trait::Terminator)
            && rw.operands(op).iter().all(is_outside)
            && is_wanted(rw, op)
            && (is_speculatable(rw, op) || (runs && is_pure(rw, op) && !rw.is::<scf::While>(op)))
            && rw.preorder(op).into_iter().all(|inner| is_movable_loop(rw, inner))
            && rw.captured_values(op).iter().all(is_outside)
        {
            rw.scoped(|rw| rw.before(looped).move_here(op));
            changed = true;
        }
    }
    changed
}
