//! Gives undefined memory a chosen content, by rewriting the program, so that both engines see it.
//!
//! Undefined data reaches a result exactly if the result depends on that content. So a padding that
//! is computed on and then cut away is no finding.

use tilewright_driver::Stage;
use tilewright_ir::conventions::UNWRITTEN;
use tilewright_ir::dialects::{bufferization, memref, tensor, ub};
use tilewright_ir::{Ir, Op, Rewriter, Type};
use tilewright_transforms::emit;

/// NaN survives a multiplication by zero, and the others a maximum or a minimum.
pub const FILLINGS: [f64; 3] = [f64::NAN, 16384.0, -16384.0];

/// The ops that make undefined data which can be filled.
pub fn sources(stage: &Stage) -> Vec<Op> {
    let ir = &stage.ir;
    ir.preorder(stage.module).into_iter().filter(|&op| is_source(ir, op)).collect()
}

/// The name that `source` has in the user's program.
pub fn written_as(ir: &Ir, source: Op) -> &str {
    ir.attr(source, UNWRITTEN).and_then(|name| name.as_str()).unwrap_or(ir.name(source))
}

fn is_source(ir: &Ir, op: Op) -> bool {
    let &[result] = ir.results(op) else { return false };
    let (ty, element) = (ir.ty(result), ir.ty(result).element());
    let is_bare = |op: bufferization::AllocTensor| op.copy(ir).is_none();
    let makes_tensor = ir.is::<tensor::Empty>(op)
        || ir.view(op).is_some_and(is_bare)
        || ty.is_tensor() && ir.attr(op, UNWRITTEN).is_some();
    let makes_buffer = ir.is::<memref::Alloc>(op) || ir.is::<memref::Alloca>(op);
    let is_number = element.is_float() || element.is_signless_int() || element.is_index();
    // Every thread of a block would fill a buffer that they share, at times that nothing orders.
    is_number
        && (makes_tensor && ty == Type::tensor(ty.shape(), element)
            || makes_buffer && ty.space().is_none()
            || ir.is::<ub::Poison>(op) && ir.is_used(result) && (ty.is_scalar() || ty.is_vector()))
}

/// `stage` with each of `sources` holding its number. Integers get what of it they can hold.
pub fn filled(stage: &Stage, sources: impl IntoIterator<Item = (Op, f64)>) -> Stage {
    let mut stage = stage.clone();
    let rw = &mut Rewriter::new(&mut stage.ir);
    for (source, number) in sources {
        let (value, ty) = (rw.result(source, 0), rw.ty(rw.result(source, 0)));
        let largest =
            ty.element().bits().map_or(f64::MAX, |bits| 2_f64.powi(bits as i32 - 1) - 1.0);
        let number = match ty.element().is_float() {
            true => number,
            false if number.is_nan() => 1.0,
            false => number.clamp(-largest - 1.0, largest),
        };
        if rw.is::<ub::Poison>(source) {
            let constant = emit::number(rw.before(source), number, ty);
            rw.replace_uses(value, constant);
            continue;
        }
        let scalar = emit::number(rw.after(source), number, ty.element());
        let fill = emit::fill(rw, scalar, value);
        if let Some(&full) = rw.results(fill).first() {
            rw.replace_uses_if(value, full, |_, found| found.op != fill);
        }
    }
    stage
}
