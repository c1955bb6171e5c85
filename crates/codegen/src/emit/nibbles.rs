//! Converts the low four bits of each lane to a float by one permutation of a table, on AVX-512.

use super::builder::{I32, Reg, Ty, int};
use super::function::Function;
use tilewright_ir::Op;
use tilewright_ir::dialects::arith;

const NIBBLE_BITS: u32 = 4;
const ENTRIES: i64 = 1 << NIBBLE_BITS;

impl Function<'_, '_> {
    /// The result of `op`, a conversion to `ty`, if it takes nibbles that were cut from words.
    pub fn look_up_nibbles(&mut self, op: Op, is_signed: bool, ty: Ty) -> Option<Reg> {
        let cut = self.ir.defined_by::<arith::TruncI>(self.ir.operand(op, 0))?;
        let (word, nibble) = (self.ir.operand(cut.0, 0), self.ir.result(cut.0, 0));
        let suits = self.unit.has("avx512f")
            && ty.lanes == Some(ENTRIES as usize)
            && ty.bits() == I32.bits()
            && self.ir.ty(word).element().bits() == Some(I32.bits())
            && self.ir.ty(nibble).element().bits() == Some(NIBBLE_BITS);
        if !suits {
            return None;
        }
        let mut table = ty.number(0.0);
        for bits in 1..ENTRIES {
            let number = if is_signed && bits >= ENTRIES / 2 { bits - ENTRIES } else { bits };
            table = self.b.insert(table, Ty::of(ty.scalar).number(number as f64), int(bits));
        }
        let words = self.get(word);
        Some(self.b.call(ty, "llvm.x86.avx512.permvar.sf.512", &[table, words]))
    }
}
