//! Sums that start from a tensor without contents, a common slip in written programs.

use crate::emit;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{Structured, inits};
use tilewright_ir::{Ir, Op, Rewriter, Type, Use};

/// The outputs of structured ops within `root` that are read, but are a `tensor.empty`.
pub fn undefined_starts(ir: &Ir, root: Op) -> Vec<Use> {
    let ops = ir.preorder(root).into_iter().filter(|&op| Structured::of(ir, op).is_some());
    let outputs = ops.flat_map(|op| inits(ir, op).map(move |operand| Use { op, operand }));
    let is_empty =
        |at: &Use| ir.defined_by::<tensor::Empty>(ir.operand(at.op, at.operand)).is_some();
    outputs.filter(|at| is_empty(at) && Structured(at.op).reads_operand(ir, at.operand)).collect()
}

/// Lets them start from zeros, so that every call and both engines agree. Says whether it did.
pub fn start_from_zeros(rw: &mut Rewriter, root: Op) -> bool {
    let mut starts = undefined_starts(rw, root);
    starts.retain(|at| {
        let element = rw.ty(rw.operand(at.op, at.operand)).element();
        element.is_float() || element.bits().map(Type::int) == Some(element)
    });
    for &Use { op, operand } in &starts {
        let (empty, element) = (rw.operand(op, operand), rw.ty(rw.operand(op, operand)).element());
        let zero = emit::zero(rw.before(op), element);
        let fill = emit::fill(rw, zero, empty);
        rw.set_operand(op, operand, rw.result(fill, 0));
    }
    !starts.is_empty()
}
