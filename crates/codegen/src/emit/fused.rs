//! Fuses an addition with a product that is marked `fastmath<contract>`, and with no other.
//!
//! Left to itself, LLVM would decide by the uses that a product has after all copying and merging,
//! so that two copies of one value could get different bits.

use super::builder::Reg;
use super::function::Function;
use tilewright_ir::Op;
use tilewright_ir::dialects::arith::{self, FastMath};

impl Function<'_, '_> {
    /// The result of `op`, if it adds or subtracts such a product.
    pub fn fused_multiply_add(&mut self, op: Op) -> Option<Reg> {
        let ir = self.ir;
        let subtracts = ir.is::<arith::SubF>(op);
        if !subtracts && !ir.is::<arith::AddF>(op) {
            return None;
        }
        // A running sum is the first operand, and its term the second.
        let (position, product) = [1, 0].into_iter().find_map(|position| {
            let product = ir.defined_by::<arith::MulF>(ir.operand(op, position))?;
            // Few machines fuse in 16 bits, and results should not depend on that.
            let is_wide = ir.ty(product.result(ir)).element().bits() >= Some(32);
            let may_fuse = product.fastmath(ir).contains(FastMath::CONTRACT);
            let has_factors = ir.operands(product.0).iter().all(|&factor| self.knows(factor));
            (is_wide && may_fuse && has_factors).then_some((position, product))
        })?;
        let mut x = self.flat(&[product.lhs(ir), product.rhs(ir), ir.operand(op, 1 - position)]);
        if subtracts {
            let negated = if position == 1 { 0 } else { 2 };
            x[negated] = self.b.instruction(x[0].ty, format_args!("fneg {}", x[negated]));
        }
        Some(self.b.intrinsic("fmuladd", &x))
    }
}
