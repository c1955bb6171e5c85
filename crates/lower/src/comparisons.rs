//! Compares a float with a constant in its own type, where an importer has widened both first.

use tilewright_ir::dialects::arith;
use tilewright_ir::interfaces::constant_uniform;
use tilewright_ir::{Attr, Op, Rewriter};
use tilewright_transforms::emit;

pub fn narrow(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        rw.view(op).and_then(|test| narrow_one(rw, test));
    }
}

fn narrow_one(rw: &mut Rewriter, test: arith::CmpF) -> Option<()> {
    let narrow = rw.operand(rw.defined_by::<arith::ExtF>(test.lhs(rw))?.0, 0);
    let (limit, ty) = (constant_uniform(rw, test.rhs(rw))?.as_float()?, rw.ty(narrow));
    if Attr::float(limit, ty.element()).as_float() != Some(limit) || ty.is_tensor() {
        return None;
    }
    let limit = emit::number(rw.before(test.0), limit, ty);
    rw.set_operands(test.0, &[narrow, limit]);
    Some(())
}
