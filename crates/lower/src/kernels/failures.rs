//! What decides whether a kernel fails.
//!
//! A failure must point at the op that failed, and a shared kernel knows only the ops of its first
//! nest. A later nest may still call it if it can only fail where the first has failed already.

use rustc_hash::FxHashSet;
use tilewright_ir::dialects::cf;
use tilewright_ir::interfaces::{is_pure, is_speculatable};
use tilewright_ir::{Ir, Op, Value};

/// The positions of the parameters that decide it. `None` if the contents of memory may too.
pub fn deciding_parameters(ir: &Ir, kernel: Op) -> Option<Vec<usize>> {
    let parameters = ir.arguments(ir.body(kernel));
    let (mut pending, mut seen) = (Vec::new(), FxHashSet::default());
    for op in ir.preorder(kernel).into_iter().filter(|&op| may_fail(ir, op)) {
        pending.extend(ir.operands(op));
        // The loops and branches around it decide whether it runs.
        for outer in ir.ancestors(op).skip(1).take_while(|&outer| outer != kernel) {
            pending.extend(controls(ir, outer)?);
        }
    }
    while let Some(value) = pending.pop() {
        if seen.insert(value) && !parameters.contains(&value) {
            pending.extend(sources(ir, value)?);
        }
    }
    Some((0..parameters.len()).filter(|&at| seen.contains(&parameters[at])).collect())
}

fn may_fail(ir: &Ir, op: Op) -> bool {
    ir.is::<cf::Assert>(op)
        || matches!(ir.kind(op).dialect(), "arith" | "index") && !is_speculatable(ir, op)
}

/// The bounds of a counted loop, or the condition of a branch.
fn controls(ir: &Ir, op: Op) -> Option<Vec<Value>> {
    match ir.name(op) {
        "scf.for" => Some(ir.operands(op)[..3].to_vec()),
        "scf.if" | "scf.parallel" => Some(ir.operands(op).to_vec()),
        _ => None,
    }
}

/// What `value` is computed from, unless it is loaded, or carried by a loop.
fn sources(ir: &Ir, value: Value) -> Option<Vec<Value>> {
    if let Some(op) = ir.defining_op(value) {
        return (is_pure(ir, op) && ir.regions(op).is_empty()).then(|| ir.operands(op).to_vec());
    }
    let body = ir.defining_block(value)?;
    let looped = ir.block_owner(body)?;
    let counts = ir.name(looped) == "scf.parallel" || ir.arguments(body)[0] == value;
    controls(ir, looped).filter(|_| counts)
}
