//! `arith.maximumf` and `arith.minimumf` on x86-64, without the slow blends that LLVM takes.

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
    /// The result of `op`, if it is a maximum or minimum that this CPU has a better way to.
    pub fn extreme(&mut self, op: Op, x: &[Reg]) -> Option<Reg> {
        let (ir, &[a, b]) = (self.ir, x) else { return None };
        let is_maximum = ir.is::<arith::MaximumF>(op);
        if !is_maximum && !ir.is::<arith::MinimumF>(op) {
            return None;
        }
        let bits = a.ty.lanes? as u32 * a.ty.bits();
        // With a constant, LLVM does well by itself.
        let has_constant =
            ir.operands(op).iter().any(|&operand| constant_attr(ir, operand).is_some());
        if has_constant || a.ty.is_half() || !matches!(bits, 128 | 256 | 512) {
            None
        } else if self.unit.has("avx512dq") && self.unit.has("avx512vl") {
            Some(self.by_range(a, b, if is_maximum { MAXIMUM } else { MINIMUM }))
        } else if self.unit.has("sse3") {
            Some(if is_maximum { self.maximum_by_bits(a, b) } else { self.minimum_by_bits(a, b) })
        } else {
            None
        }
    }

    fn by_range(&mut self, a: Reg, b: Reg, kind: i64) -> Reg {
        let (ty, lanes) = (a.ty, a.ty.lanes.unwrap_or(1) as u32);
        let bits = lanes * ty.bits();
        let all_lanes = Ty::of(Scalar::Int(lanes.max(8))).constant(-1);
        let mut arguments = vec![a, b, I32.constant(kind), ty.constant(0), all_lanes];
        arguments.extend((bits == 512).then_some(I32.constant(CURRENT_ROUNDING)));
        let name = format!(
            "llvm.x86.avx512.mask.range.{}.{bits}",
            if ty.bits() == 32 { "ps" } else { "pd" }
        );
        let extreme = self.b.call(ty, &name, &arguments);
        let (has_nan, nan) = (self.b.compare("uno", a, b), self.b.binary("fadd", a, b));
        self.b.select(has_nan, nan, extreme)
    }

    /// The bits of `a` if it wins the comparison, and else those of `b`: one `maxps` or `minps`.
    fn winner(&mut self, predicate: &str, a: Reg, b: Reg) -> Reg {
        let wins = self.b.compare(predicate, a, b);
        let winner = self.b.select(wins, a, b);
        self.b.bits_of(winner)
    }

    /// The two orders differ only for zeros, whose `or` has the sign, and for NaN, whose `or` is NaN.
    fn minimum_by_bits(&mut self, a: Reg, b: Reg) -> Reg {
        let (one_way, other_way) = (self.winner("olt", a, b), self.winner("olt", b, a));
        let either = self.b.binary("or", one_way, other_way);
        self.b.cast("bitcast", either, a.ty)
    }

    /// A tie or a NaN gives `b`. So a NaN in `a` sets every bit, and a positive `a` clears the sign.
    fn maximum_by_bits(&mut self, a: Reg, b: Reg) -> Reg {
        let (winner, is_nan) = (self.winner("ogt", a, b), self.b.compare("uno", a, a));
        let nan = self.b.cast("sext", is_nan, winner.ty);
        let magnitude = self.b.binary("or", winner, nan);
        let own_bits = self.b.bits_of(a);
        let sign = self.b.with_constant("or", own_bits, i64::MAX >> (64 - a.ty.bits()));
        let signed = self.b.binary("and", magnitude, sign);
        self.b.cast("bitcast", signed, a.ty)
    }
}
