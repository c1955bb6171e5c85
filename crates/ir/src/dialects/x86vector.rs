//! The dot products of the `x86vector` dialect, and the loads that its patterns build. They run on
//! any CPU.

use crate::define::TypeConstraint;
use crate::define::fields::*;
use crate::verify::Verdict;
use crate::{FloatKind, Ir, Op, Type};

fn is_row(ty: Type, lengths: &[i64], element: Type) -> bool {
    lengths.iter().any(|&length| ty == Type::vector(&[length], element))
}

const FLOATS_4_TO_16: TypeConstraint =
    TypeConstraint::new("a vector of 4, 8 or 16 f32", |ty| is_row(ty, &[4, 8, 16], Type::f32()));
const FLOATS_4_OR_8: TypeConstraint =
    TypeConstraint::new("a vector of 4 or 8 f32", |ty| is_row(ty, &[4, 8], Type::f32()));
const FLOATS_8: TypeConstraint =
    TypeConstraint::new("a vector of 8 f32", |ty| is_row(ty, &[8], Type::f32()));
const WORDS_4_OR_8: TypeConstraint =
    TypeConstraint::new("a vector of 4 or 8 i32", |ty| is_row(ty, &[4, 8], Type::int(32)));
const HALVES: TypeConstraint = TypeConstraint::new("a ranked memref of bf16 or f16", |ty| {
    (MEMREF.accepts)(ty) && ty.element().is_float() && ty.element().bits() == Some(16)
});

ops! {
    /// Adds the products of two neighbouring pairs of `bf16` to each lane.
    DotBf16 = "x86vector.avx512.dot" {
        operands { src: One(FLOATS_4_TO_16), a: One(VECTOR_1D), b: One(VECTOR_1D) }
        results { dst: One(FLOATS_4_TO_16) }
        traits [Pure, SameType(&["a", "b"]), SameType(&["src", "dst"])]
        with {
            format: "$src `,` $a `,` $b attr-dict `:` type($a) `->` type($src)",
            verify: |ir, op| fills_lanes(ir, op, 2, Type::float(FloatKind::BF16)),
        }
    }

    /// Adds the products of four neighbouring pairs of signed bytes to each lane.
    DotInt8 = "x86vector.avx.dot.i8" {
        operands { w: One(WORDS_4_OR_8), a: One(VECTOR_1D), b: One(VECTOR_1D) }
        results { dst: One(WORDS_4_OR_8) }
        traits [Pure, SameType(&["a", "b"]), SameType(&["w", "dst"])]
        with {
            format: "$w `,` $a `,` $b attr-dict `:` type($a) `->` type($w)",
            verify: |ir, op| fills_lanes(ir, op, 4, Type::int(8)),
        }
    }

    /// The dot product of each half of two vectors, in all four lanes of that half.
    DotHalves = "x86vector.avx.intr.dot" {
        operands { a: One(FLOATS_8), b: One(FLOATS_8) }
        results { res: One(FLOATS_8) }
        traits [Pure, SameType(&["res", "a", "b"])]
        with { format: "$a `,` $b attr-dict `:` type($res)" }
    }

    /// The first element of a buffer, widened, in every lane.
    BroadcastFirst = "x86vector.avx.bcst_to_f32.packed" {
        operands { a: One(HALVES) }
        results { dst: One(FLOATS_4_OR_8) }
        traits [ReadsMemory]
        with { format: "$a attr-dict `:` type($a) `->` type($dst)" }
    }

    /// Elements 0, 2, 4 and so on of the memory where a buffer starts, widened.
    LoadEven = "x86vector.avx.cvt.packed.even.indexed_to_f32" {
        operands { a: One(HALVES) }
        results { dst: One(FLOATS_4_OR_8) }
        traits [ReadsMemory]
        with { format: "$a attr-dict `:` type($a) `->` type($dst)" }
    }

    /// Elements 1, 3, 5 and so on of the memory where a buffer starts, widened.
    LoadOdd = "x86vector.avx.cvt.packed.odd.indexed_to_f32" {
        operands { a: One(HALVES) }
        results { dst: One(FLOATS_4_OR_8) }
        traits [ReadsMemory]
        with { format: "$a attr-dict `:` type($a) `->` type($dst)" }
    }
}

fn fills_lanes(ir: &Ir, op: Op, per_lane: i64, element: Type) -> Verdict {
    let (sums, factors) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.operand(op, 1)));
    let wanted = Type::vector(&[sums.shape()[0] * per_lane], element);
    ensure!(factors == wanted, "the factors of '{sums}' must be '{wanted}', not '{factors}'");
    Ok(())
}
