//! Decides which multiplications may fuse with an addition, and so skip their rounding.
//!
//! Only a product that nothing else uses may: in `x * k - max(x * k)`, a fused subtraction would
//! see other bits than the maximum did. A schedule copies products into each of their users, and
//! after that all look private. So the decision is taken before any schedule, and travels with the
//! op as `fastmath<contract>`. A rewrite that drops the flag costs speed, and never a result.

use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, Rewriter, Value};
use tilewright_transforms::emit;

/// Marks each product within `root` whose only user is an addition or a subtraction.
pub fn mark_private_products(rw: &mut Rewriter, root: Op) {
    mark_where(rw, root, |ir, user| {
        let is_addition = ir.is::<arith::AddF>(user) || ir.is::<arith::SubF>(user);
        is_addition || sums_lanes(ir, user)
    });
}

/// Marks the products that are only summed. Steps that build a contraction anew leave these.
pub fn mark_terms_of_sums(rw: &mut Rewriter, root: Op) {
    mark_where(rw, root, |ir, user| sums_lanes(ir, user) || updates_accumulator(ir, user));
}

/// `a * b`, for a caller that will add it to something and show it to nothing else.
pub fn fusable_product(rw: &mut Rewriter, a: Value, b: Value) -> Value {
    if !rw.ty(a).element().is_float() {
        return emit::arithmetic(rw, arith::MulI::KIND, &[a, b]);
    }
    let product = arith::MulF::build(rw, rw.ty(a), a, b);
    product.set_fastmath(rw, FastMath::CONTRACT);
    product.result(rw)
}

fn mark_where(rw: &mut Rewriter, root: Op, may_absorb: fn(&Ir, Op) -> bool) {
    for op in rw.preorder(root) {
        let Some(product) = rw.view::<arith::MulF>(op) else { continue };
        let only_user = rw.only_use(product.result(rw)).map(|at| at.op);
        if only_user.is_some_and(|user| may_absorb(rw, user)) {
            product.set_fastmath(rw, FastMath(product.fastmath(rw).0 | FastMath::CONTRACT.0));
        }
    }
}

fn sums_lanes(ir: &Ir, op: Op) -> bool {
    let of_many = ir.view::<vector::MultiDimReduction>(op).map(|sum| sum.kind(ir));
    let of_one = ir.view::<vector::Reduction>(op).map(|sum| sum.kind(ir));
    of_many.or(of_one) == Some(CombiningKind::Add)
}

/// Whether `op` adds a term to the running value of a structured op that reduces.
fn updates_accumulator(ir: &Ir, op: Op) -> bool {
    let Some(owner) = ir.parent_op(op).and_then(|parent| Structured::of(ir, parent)) else {
        return false;
    };
    let accumulators = &ir.arguments(owner.body(ir))[owner.inputs(ir).len()..];
    ir.is::<arith::AddF>(op)
        && !owner.is_all_parallel(ir)
        && ir.operands(op).iter().any(|operand| accumulators.contains(operand))
}
