//! `arith.maximumf` and `arith.minimumf` in three instructions on AVX-512, where LLVM takes six.

use super::builder::{I32, Reg, Scalar, Ty};
use super::function::Function;
use tilewright_ir::Op;
use tilewright_ir::dialects::arith;
use tilewright_ir::interfaces::constant_attr;

/// Tell `vrange` which operand to take, with its own sign. It orders the two zeros, but passes
/// over a NaN.
const MINIMUM: i64 = 0b0100;
const MAXIMUM: i64 = 0b0101;
pub const CURRENT_ROUNDING: i64 = 4;

impl Function<'_, '_> {
    pub fn extreme_by_range(&mut self, op: Op, x: &[Reg]) -> Option<Reg> {
        let (ir, ty) = (self.ir, x.first()?.ty);
        let kind = match ir.kind(op) {
            kind if kind == arith::MaximumF::KIND => MAXIMUM,
            kind if kind == arith::MinimumF::KIND => MINIMUM,
            _ => return None,
        };
        let (lanes, bits) = (ty.lanes?, ty.lanes? as u32 * ty.bits());
        // With a constant, LLVM does well by itself.
        let has_constant =
            ir.operands(op).iter().any(|&operand| constant_attr(ir, operand).is_some());
        let has_instruction = self.unit.has("avx512dq") && self.unit.has("avx512vl");
        if !has_instruction || has_constant || ty.is_half() || !matches!(bits, 128 | 256 | 512) {
            return None;
        }
        let all_lanes = Ty::of(Scalar::Int(lanes.max(8) as u32)).constant(-1);
        let mut arguments = vec![x[0], x[1], I32.constant(kind), ty.constant(0), all_lanes];
        arguments.extend((bits == 512).then_some(I32.constant(CURRENT_ROUNDING)));
        let name = format!(
            "llvm.x86.avx512.mask.range.{}.{bits}",
            if ty.bits() == 32 { "ps" } else { "pd" }
        );
        let extreme = self.b.call(ty, &name, &arguments);
        let (has_nan, nan) = (self.b.compare("uno", x[0], x[1]), self.b.binary("fadd", x[0], x[1]));
        Some(self.b.select(has_nan, nan, extreme))
    }
}
