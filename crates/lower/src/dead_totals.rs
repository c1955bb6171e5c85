//! Stops computing what loops carry and nothing reads.
//!
//! The version of a tile for one row starts as a copy of the full tile that stores only that row.
//! The totals of the other rows feed each other from one iteration to the next, so each has a user.

use rustc_hash::FxHashSet;
use tilewright_ir::dialects::scf;
use tilewright_ir::interfaces::is_pure;
use tilewright_ir::{Ir, Op, Rewriter, Value, ValueDef};

/// Leaves the computations without users, for dead-code elimination to remove.
pub fn cut_off(rw: &mut Rewriter, function: Op) {
    let needed = needed_values(rw, function);
    for op in rw.preorder(function) {
        let Some(looped) = rw.view::<scf::For>(op) else { continue };
        let body = rw.body(op);
        for position in 0..rw.results(op).len() {
            let (running, result) = (rw.arguments(body)[1 + position], rw.result(op, position));
            if !needed.contains(&running) && !needed.contains(&result) {
                let start = looped.init_args(rw)[position];
                rw.replace_uses(result, start);
                rw.set_operand(rw.last_op(body).expect("a terminator"), position, running);
            }
        }
    }
}

/// The values on which some effect, branch or bound of a loop depends.
fn needed_values(ir: &Ir, function: Op) -> FxHashSet<Value> {
    let mut pending = Vec::new();
    for op in ir.preorder(function) {
        let parent = ir.parent_op(op);
        let ends_iteration =
            ir.is::<scf::Yield>(op) && parent.is_some_and(|p| ir.is::<scf::For>(p));
        let only_computes =
            is_pure(ir, op) && ir.regions(op).is_empty() && !ir.results(op).is_empty();
        match ir.view::<scf::For>(op) {
            Some(looped) => {
                pending.extend([looped.lower_bound(ir), looped.upper_bound(ir), looped.step(ir)])
            }
            None if ends_iteration || only_computes => {}
            None => pending.extend(ir.operands(op)),
        }
    }
    let mut needed = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if needed.insert(value) {
            pending.extend(sources(ir, value));
        }
    }
    needed
}

fn sources(ir: &Ir, value: Value) -> Vec<Value> {
    let carried = |op: Op, position: usize| {
        let looped = ir.view::<scf::For>(op)?;
        Some(vec![looped.init_args(ir)[position], ir.yielded(ir.body(op))[position]])
    };
    match ir.def(value) {
        ValueDef::Result(op, number) => {
            carried(op, number as usize).unwrap_or_else(|| ir.operands(op).to_vec())
        }
        ValueDef::Argument(block, number) => (ir.block_owner(block))
            .zip((number as usize).checked_sub(1))
            .and_then(|(op, position)| carried(op, position))
            .unwrap_or_default(),
    }
}
