//! The ops that only Tilewright has, outside its scripts.

use crate::define::fields::*;
use crate::{Diagnostic, Ir, Op, Type};

enums! {
    /// What the two words of a dot product hold, from their lowest bits up.
    DotKind: Integer(64) {
        U8S8 "u8s8" = 0,
        S8S8 "s8s8" = 1,
        S16 "s16" = 2,
        BF16 "bf16" = 3,
        U8U8 "u8u8" = 4,
    }
}

impl DotKind {
    /// The bits of one element of a word.
    pub fn bits(self) -> u32 {
        if self == Self::S16 || self == Self::BF16 { 16 } else { 8 }
    }

    pub fn elements_per_word(self) -> u32 {
        32 / self.bits()
    }

    /// Whether the elements of operand 0 or 1 are signed.
    pub fn is_signed(self, operand: usize) -> bool {
        match self {
            Self::U8U8 => false,
            Self::U8S8 => operand == 1,
            _ => true,
        }
    }

    pub fn sum_type(self) -> Type {
        if self == Self::BF16 { Type::f32() } else { Type::int(32) }
    }
}

ops! {
    /// The sum of the products of the elements in two 32-bit words. Integers wrap around, and
    /// subnormal floats may count as zero.
    Dot = "tw.dot" {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        attrs { kind: DotKind }
        results { result: One(ANY) }
        traits [Pure, Elementwise, SameType(&["lhs", "rhs"])]
        with {
            format: "$kind `,` $lhs `,` $rhs attr-dict `:` type($lhs) `->` type($result)",
            verify: words_to_sum,
        }
    }

    /// `lhs * 2^rhs`, rounded once. `rhs` must be a whole number that fits 32 bits, or NaN.
    Scale = "tw.scale" {
        operands { lhs: One(FLOAT_LIKE), rhs: One(FLOAT_LIKE) }
        results { result: One(FLOAT_LIKE) }
        traits [Pure, Elementwise, SameType(&["result", "lhs", "rhs"])]
        with { format: "$lhs `,` $rhs attr-dict `:` type($result)" }
    }
}

fn words_to_sum(ir: &Ir, op: Op) -> Result<(), Diagnostic> {
    let (words, sum) = (ir.ty(Dot(op).lhs(ir)), Dot(op).kind(ir).sum_type());
    if words.element() == Type::int(32) && ir.ty(Dot(op).result(ir)) == words.with_element(sum) {
        return Ok(());
    }
    Err(Diagnostic::error(
        ir.loc(op),
        format!("this `tw.dot` must take `i32` and give `{sum}`, in one shape"),
    ))
}
