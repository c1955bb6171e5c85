//! The `index` dialect: arithmetic on `index` alone.

mod verify;

use crate::define::fields::*;

enums! {
    /// A comparison: `s` is signed and `u` unsigned.
    Predicate: Bare("index", "cmp_predicate") {
        Eq "eq" = 0,
        Ne "ne" = 1,
        Slt "slt" = 2,
        Sle "sle" = 3,
        Sgt "sgt" = 4,
        Sge "sge" = 5,
        Ult "ult" = 6,
        Ule "ule" = 7,
        Ugt "ugt" = 8,
        Uge "uge" = 9,
    }

}

/// Spells out the binary ops, whose rows differ in name and traits only.
macro_rules! families {
    (binary { $(#[doc = $doc:literal] $view:ident = $name:literal $([$trait:expr])?;)* } $($others:tt)*) => {
        ops! {
            $(#[doc = $doc] $view = $name {
                operands { lhs: One(INDEX), rhs: One(INDEX) }
                results { result: One(INDEX) }
                traits [Pure $(, $trait)?]
                with { format: "$lhs `,` $rhs attr-dict" }
            })*
            $($others)*
        }
    };
}

families! {
    binary {
        /// Adds indices.
        Add = "index.add" [Commutative];
        /// Subtracts indices.
        Sub = "index.sub";
        /// Multiplies indices.
        Mul = "index.mul" [Commutative];
        /// Signed division, rounded toward zero.
        DivS = "index.divs" [MayTrap];
        /// Unsigned division.
        DivU = "index.divu" [MayTrap];
        /// Signed division, rounded up.
        CeilDivS = "index.ceildivs" [MayTrap];
        /// Unsigned division, rounded up.
        CeilDivU = "index.ceildivu" [MayTrap];
        /// Signed division, rounded down.
        FloorDivS = "index.floordivs" [MayTrap];
        /// Signed remainder.
        RemS = "index.rems" [MayTrap];
        /// Unsigned remainder.
        RemU = "index.remu" [MayTrap];
        /// The larger index, read as signed.
        MaxS = "index.maxs" [Commutative];
        /// The larger index, read as unsigned.
        MaxU = "index.maxu" [Commutative];
        /// The smaller index, read as signed.
        MinS = "index.mins" [Commutative];
        /// The smaller index, read as unsigned.
        MinU = "index.minu" [Commutative];
        /// Shifts left.
        Shl = "index.shl";
        /// Shifts right, copying the sign.
        ShrS = "index.shrs";
        /// Shifts right, filling with zeros.
        ShrU = "index.shru";
        /// Bitwise and.
        And = "index.and" [Commutative];
        /// Bitwise or.
        Or = "index.or" [Commutative];
        /// Bitwise exclusive or.
        XOr = "index.xor" [Commutative];
    }

    /// A constant `i1`.
    BoolConstant = "index.bool.constant" {
        attrs { value: Bool }
        results { result: One(BOOL) }
        traits [Pure, ConstantLike]
        with {
            format: "attr-dict $value",
            computed_name: |ir, op| Some(BoolConstant(op).value(ir).to_string()),
        }
    }

    /// Converts between `index` and a signed integer.
    CastS = "index.casts" {
        operands { input: One(ANY_INT_OR_INDEX) }
        results { output: One(ANY_INT_OR_INDEX) }
        traits [Pure]
        with {
            format: "$input attr-dict `:` type($input) `to` type($output)",
            verify: verify::cast,
        }
    }

    /// Converts between `index` and an unsigned integer.
    CastU = "index.castu" {
        operands { input: One(ANY_INT_OR_INDEX) }
        results { output: One(ANY_INT_OR_INDEX) }
        traits [Pure]
        with {
            format: "$input attr-dict `:` type($input) `to` type($output)",
            verify: verify::cast,
        }
    }

    /// Compares indices.
    Cmp = "index.cmp" {
        operands { lhs: One(INDEX), rhs: One(INDEX) }
        attrs { pred: Predicate }
        results { result: One(BOOL) }
        traits [Pure]
        with { format: "$pred `(` $lhs `,` $rhs `)` attr-dict" }
    }

    /// A constant index.
    Constant = "index.constant" {
        attrs { value: IndexAttr }
        results { result: One(INDEX) }
        traits [Pure, ConstantLike]
        with {
            format: "attr-dict $value",
            computed_name: |ir, op| Some(format!("idx{}", Constant(op).value(ir))),
        }
    }

    /// The width of `index` in bits.
    SizeOf = "index.sizeof" {
        results { result: One(INDEX) }
        traits [Pure]
        with { format: "attr-dict" }
    }
}
