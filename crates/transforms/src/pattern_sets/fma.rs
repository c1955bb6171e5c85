//! `a * b + c` as `math.fma`, where the flags of both ops allow it.

use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::math;
use tilewright_ir::{Op, Pattern, Rewriter};

pub static UPLIFT_TO_FMA: [Pattern; 1] = [Pattern::on(arith::AddF::KIND, uplift)];

fn uplift(rw: &mut Rewriter, op: Op) -> Option<()> {
    let fused = |position: usize| {
        let product = rw.defined_by::<arith::MulF>(rw.operand(op, position))?;
        let flags = FastMath(product.fastmath(rw).0 & arith::AddF(op).fastmath(rw).0);
        flags.contains(FastMath::CONTRACT).then(|| (product, rw.operand(op, 1 - position), flags))
    };
    let (product, term, flags) = fused(0).or_else(|| fused(1))?;
    let (ty, lhs, rhs) = (rw.ty(term), product.lhs(rw), product.rhs(rw));
    let fma = rw.create_simple(math::Fma::KIND, &[lhs, rhs, term], &[ty]);
    math::Fma(fma).set_fastmath(rw, flags);
    rw.replace_op_with(op, fma);
    Some(())
}
