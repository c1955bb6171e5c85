//! The values that a loop carries or shares between iterations.

use tilewright_ir::dialects::{affine, scf};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, NewOp, Op, Rewriter, Use, Value, ValueDef};

/// A loop whose last operands are the first values of the last arguments of its body.
fn carrying(ir: &Ir, op: Op) -> Option<Loop> {
    [scf::For::KIND, scf::Forall::KIND, affine::For::KIND]
        .contains(&ir.kind(op))
        .then_some(Loop(op))
}

/// The operand that gives `carried`, an argument of a loop's body, its first value.
pub fn loop_init(ir: &Ir, carried: Value) -> Option<Use> {
    let ValueDef::Argument(block, _) = ir.def(carried) else { return None };
    let looped = carrying(ir, ir.block_owner(block)?)?;
    let from_end = looped.carried(ir).iter().rev().position(|&value| value == carried)?;
    Some(Use { op: looped.0, operand: ir.operands(looped.0).len() - 1 - from_end })
}

/// Which of its loop's carried values the operand `init` starts.
pub fn carried_position(ir: &Ir, init: Use) -> Option<usize> {
    (init.operand + carrying(ir, init.op)?.inits(ir).len()).checked_sub(ir.operands(init.op).len())
}

/// The inverse of [`loop_init`].
pub fn carried_for(ir: &Ir, init: Use) -> Option<Value> {
    carried_position(ir, init).map(|position| Loop(init.op).carried(ir)[position])
}

/// Replaces a loop with one that also carries `init`, and returns it and the body's new argument.
/// The caller adds to the terminator.
pub fn add_carried(rw: &mut Rewriter, looped: Op, init: Value) -> (Op, Value) {
    let mut new = NewOp::like(rw, looped);
    new.operands.push(init);
    new.result_types.push(rw.ty(init));
    if let Some(inits) = new.segments.last_mut() {
        *inits += 1;
    }
    let extended = rw.scoped(|rw| rw.before(looped).create(new));
    rw.move_region(rw.regions(looped)[0], rw.regions(extended)[0]);
    rw.replace_op_with(looped, extended);
    (extended, rw.add_argument(rw.body(extended), rw.ty(init)))
}

/// Adds `next` to what the body of a sequential loop yields, and returns the loop's last result.
pub fn yield_also(rw: &mut Rewriter, looped: Op, next: Value) -> Value {
    let terminator = rw.last_op(rw.body(looped)).expect("the loop's yield");
    rw.set_operands(terminator, &[rw.operands(terminator), &[next]].concat());
    *rw.results(looped).last().expect("a result for each carried value")
}
