//! The `arith` dialect: arithmetic on scalars, and on each element of vectors and tensors.

mod syntax;
mod verify;

use crate::define::fields::*;

enums! {
    /// A comparison of integers: `s` is signed and `u` unsigned.
    CmpIPredicate: Integer(64) {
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

    /// A comparison of floats: with a NaN, `o` is false and `u` is true.
    CmpFPredicate: Integer(64) {
        False "false" = 0,
        Oeq "oeq" = 1,
        Ogt "ogt" = 2,
        Oge "oge" = 3,
        Olt "olt" = 4,
        Ole "ole" = 5,
        One "one" = 6,
        Ord "ord" = 7,
        Ueq "ueq" = 8,
        Ugt "ugt" = 9,
        Uge "uge" = 10,
        Ult "ult" = 11,
        Ule "ule" = 12,
        Une "une" = 13,
        Uno "uno" = 14,
        True "true" = 15,
    }

    /// How a float is narrowed.
    RoundingMode: Integer(32) {
        ToNearestEven "to_nearest_even" = 0,
        Downward "downward" = 1,
        Upward "upward" = 2,
        TowardZero "toward_zero" = 3,
        ToNearestAway "to_nearest_away" = 4,
    }

}

flag_sets! {
    /// The liberties that an op may take with floats.
    FastMath: "arith.fastmath", "," {
        NONE "none" = 0, FAST "fast" = 127, REASSOC "reassoc" = 1, NNAN "nnan" = 2, NINF "ninf" = 4,
        NSZ "nsz" = 8, ARCP "arcp" = 16, CONTRACT "contract" = 32, AFN "afn" = 64,
    }

    /// The kinds of wrap-around that are promised not to happen.
    Overflow: "arith.overflow", ", " { NONE "none" = 0, NSW "nsw" = 1, NUW "nuw" = 2 }
}

/// Spells out the families of binary ops, whose rows differ in name and traits only.
macro_rules! families {
    (
        float { $(#[doc = $fd:literal] $f:ident = $fn:literal $([$ft:expr])?;)* }
        integer { $(#[doc = $id:literal] $i:ident = $in:literal $([$it:expr])?;)* }
        wrapping { $(#[doc = $wd:literal] $w:ident = $wn:literal $([$wt:expr])?;)* }
        exact { $(#[doc = $ed:literal] $e:ident = $en:literal $([$et:expr])?;)* }
        $($others:tt)*
    ) => { ops! {
        $(#[doc = $fd] $f = $fn {
            operands { lhs: One(FLOAT_LIKE), rhs: One(FLOAT_LIKE) }
            defaults { fastmath: Stored<FastMath> = FastMath::NONE }
            results { result: One(FLOAT_LIKE) }
            traits [Pure, Elementwise, SameType(&["result", "lhs", "rhs"]) $(, $ft)?]
            with { format: "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" }
        })*
        $(#[doc = $id] $i = $in {
            operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
            results { result: One(INT_OR_INDEX_LIKE) }
            traits [Pure, Elementwise, SameType(&["result", "lhs", "rhs"]) $(, $it)?]
            with { format: "$lhs `,` $rhs attr-dict `:` type($result)" }
        })*
        $(#[doc = $wd] $w = $wn {
            operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
            defaults { overflow_flags as "overflowFlags": Stored<Overflow> = Overflow::NONE }
            results { result: One(INT_OR_INDEX_LIKE) }
            traits [Pure, Elementwise, SameType(&["result", "lhs", "rhs"]) $(, $wt)?]
            with {
                format: "$lhs `,` $rhs (`overflow` `` $overflowFlags^)? attr-dict `:` type($result)",
                computed_name: syntax::product_name,
            }
        })*
        $(#[doc = $ed] $e = $en {
            operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
            flags { is_exact as "isExact" }
            results { result: One(INT_OR_INDEX_LIKE) }
            traits [Pure, Elementwise, SameType(&["result", "lhs", "rhs"]) $(, $et)?]
            with { format: "$lhs `,` $rhs (`exact` $isExact^)? attr-dict `:` type($result)" }
        })*
        $($others)*
    } };
}

families! {
    float {
        /// Adds floats.
        AddF = "arith.addf" [Commutative];
        /// Subtracts floats.
        SubF = "arith.subf";
        /// Multiplies floats.
        MulF = "arith.mulf" [Commutative];
        /// Divides floats.
        DivF = "arith.divf";
        /// Float remainder, with the dividend's sign.
        RemF = "arith.remf";
        /// The larger float, or NaN if either is.
        MaximumF = "arith.maximumf" [Commutative];
        /// The smaller float, or NaN if either is.
        MinimumF = "arith.minimumf" [Commutative];
        /// The larger float, ignoring a NaN.
        MaxNumF = "arith.maxnumf" [Commutative];
        /// The smaller float, ignoring a NaN.
        MinNumF = "arith.minnumf" [Commutative];
    }
    integer {
        /// Bitwise and.
        AndI = "arith.andi" [Commutative];
        /// Bitwise or.
        OrI = "arith.ori" [Commutative];
        /// Bitwise exclusive or.
        XOrI = "arith.xori" [Commutative];
        /// The larger signed integer.
        MaxSI = "arith.maxsi" [Commutative];
        /// The larger unsigned integer.
        MaxUI = "arith.maxui" [Commutative];
        /// The smaller signed integer.
        MinSI = "arith.minsi" [Commutative];
        /// The smaller unsigned integer.
        MinUI = "arith.minui" [Commutative];
        /// Signed division, rounded up.
        CeilDivSI = "arith.ceildivsi" [MayTrap];
        /// Unsigned division, rounded up.
        CeilDivUI = "arith.ceildivui" [MayTrap];
        /// Signed division, rounded down.
        FloorDivSI = "arith.floordivsi" [MayTrap];
        /// Signed remainder, with the dividend's sign.
        RemSI = "arith.remsi" [MayTrap];
        /// Unsigned remainder.
        RemUI = "arith.remui" [MayTrap];
    }
    wrapping {
        /// Adds integers, wrapping around.
        AddI = "arith.addi" [Commutative];
        /// Subtracts integers, wrapping around.
        SubI = "arith.subi";
        /// Multiplies integers, wrapping around.
        MulI = "arith.muli" [Commutative];
        /// Shifts left.
        ShLI = "arith.shli";
    }
    exact {
        /// Signed division, rounded toward zero.
        DivSI = "arith.divsi" [MayTrap];
        /// Unsigned division.
        DivUI = "arith.divui" [MayTrap];
        /// Shifts right, copying the sign.
        ShRSI = "arith.shrsi";
        /// Shifts right, filling with zeros.
        ShRUI = "arith.shrui";
    }

    /// Adds unsigned integers and gives the carry.
    AddUIExtended = "arith.addui_extended" {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        results { sum: One(INT_OR_INDEX_LIKE), overflow: One(BOOL_LIKE) }
        traits [
            Pure, Commutative, Elementwise, SameType(&["lhs", "rhs", "sum"]),
            BoolsLike("overflow", "sum"),
        ]
        with { format: "$lhs `,` $rhs attr-dict `:` type($sum) `,` type($overflow)" }
    }

    /// Reads the same bits as another type of equal width.
    Bitcast = "arith.bitcast" {
        operands { input as "in": One(ANY) }
        results { out: One(ANY) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::bitcast }
    }

    /// Compares floats.
    CmpF = "arith.cmpf" {
        operands { lhs: One(FLOAT_LIKE), rhs: One(FLOAT_LIKE) }
        attrs { predicate: CmpFPredicate }
        defaults { fastmath: Stored<FastMath> = FastMath::NONE }
        results { result: One(BOOL_LIKE) }
        traits [Pure, Elementwise, SameType(&["lhs", "rhs"]), BoolsLike("result", "lhs")]
        with {
            format: "$predicate `,` $lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` \
                     type($lhs)",
        }
    }

    /// Compares integers.
    CmpI = "arith.cmpi" {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        attrs { predicate: CmpIPredicate }
        results { result: One(BOOL_LIKE) }
        traits [Pure, Elementwise, SameType(&["lhs", "rhs"]), BoolsLike("result", "lhs")]
        with { format: "$predicate `,` $lhs `,` $rhs attr-dict `:` type($lhs)" }
    }

    /// An integer, float or shaped constant.
    Constant = "arith.constant" {
        attrs { value: TypedAttr }
        results { result: One(ANY) }
        traits [Pure, ConstantLike, SameType(&["value", "result"])]
        with {
            format: "attr-dict $value",
            computed_name: syntax::constant_name,
            verify: verify::constant,
        }
    }

    /// Widens a float.
    ExtF = "arith.extf" {
        operands { input as "in": One(FLOAT_LIKE) }
        options { fastmath: FastMath }
        results { out: One(FLOAT_LIKE) }
        traits [Pure, Elementwise]
        with {
            format: "$in (`fastmath` `` $fastmath^)? attr-dict `:` type($in) `to` type($out)",
            verify: verify::widen,
        }
    }

    /// Widens an integer by copying its sign.
    ExtSI = "arith.extsi" {
        operands { input as "in": One(INT_LIKE) }
        results { out: One(INT_LIKE) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::widen }
    }

    /// Widens an integer with zeros.
    ExtUI = "arith.extui" {
        operands { input as "in": One(INT_LIKE) }
        results { out: One(INT_LIKE) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::widen }
    }

    /// Float to signed integer, rounded toward zero.
    FPToSI = "arith.fptosi" {
        operands { input as "in": One(FLOAT_LIKE) }
        results { out: One(INT_LIKE) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::convert }
    }

    /// Float to unsigned integer, rounded toward zero.
    FPToUI = "arith.fptoui" {
        operands { input as "in": One(FLOAT_LIKE) }
        results { out: One(INT_LIKE) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::convert }
    }

    /// Converts between `index` and a signed integer.
    IndexCast = "arith.index_cast" {
        operands { input as "in": One(ANY) }
        results { out: One(ANY) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::index_cast }
    }

    /// Converts between `index` and an unsigned integer.
    IndexCastUI = "arith.index_castui" {
        operands { input as "in": One(ANY) }
        results { out: One(ANY) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::index_cast }
    }

    /// Both halves of a signed product.
    MulSIExtended = "arith.mulsi_extended" {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        results { low: One(INT_OR_INDEX_LIKE), high: One(INT_OR_INDEX_LIKE) }
        traits [Pure, Commutative, Elementwise, SameType(&["lhs", "rhs", "low", "high"])]
        with { format: "$lhs `,` $rhs attr-dict `:` type($lhs)" }
    }

    /// Both halves of an unsigned product.
    MulUIExtended = "arith.mului_extended" {
        operands { lhs: One(INT_OR_INDEX_LIKE), rhs: One(INT_OR_INDEX_LIKE) }
        results { low: One(INT_OR_INDEX_LIKE), high: One(INT_OR_INDEX_LIKE) }
        traits [Pure, Commutative, Elementwise, SameType(&["lhs", "rhs", "low", "high"])]
        with { format: "$lhs `,` $rhs attr-dict `:` type($lhs)" }
    }

    /// Flips a float's sign.
    NegF = "arith.negf" {
        operands { operand: One(FLOAT_LIKE) }
        defaults { fastmath: Stored<FastMath> = FastMath::NONE }
        results { result: One(FLOAT_LIKE) }
        traits [Pure, Elementwise, SameType(&["operand", "result"])]
        with { format: "$operand (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" }
    }

    /// Widens a float and multiplies it by a power-of-two scale.
    ScalingExtF = "arith.scaling_extf" {
        operands { input as "in": One(FLOAT_LIKE), scale: One(FLOAT_LIKE) }
        options { fastmath: FastMath }
        results { out: One(FLOAT_LIKE) }
        traits [Pure, Elementwise]
        with {
            format: "$in `,` $scale (`fastmath` `` $fastmath^)? attr-dict `:` type($in) `,` \
                     type($scale) `to` type($out)",
            verify: verify::widen,
        }
    }

    /// Divides a float by a power-of-two scale and narrows it.
    ScalingTruncF = "arith.scaling_truncf" {
        operands { input as "in": One(FLOAT_LIKE), scale: One(FLOAT_LIKE) }
        options { roundingmode: RoundingMode, fastmath: FastMath }
        results { out: One(FLOAT_LIKE) }
        traits [Pure, Elementwise]
        with {
            format: "$in `,` $scale ($roundingmode^)? (`fastmath` `` $fastmath^)? attr-dict `:` \
                     type($in) `,` type($scale) `to` type($out)",
            verify: verify::narrow,
        }
    }

    /// Picks one of two values, as a whole or by element.
    Select = "arith.select" {
        operands { condition: One(BOOL_LIKE), true_value: One(ANY), false_value: One(ANY) }
        results { result: One(ANY) }
        traits [Pure, Elementwise, SameType(&["true_value", "false_value", "result"])]
        with { custom: &syntax::SELECT, verify: verify::select }
    }

    /// Signed integer to float.
    SIToFP = "arith.sitofp" {
        operands { input as "in": One(INT_LIKE) }
        results { out: One(FLOAT_LIKE) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::convert }
    }

    /// Narrows a float.
    TruncF = "arith.truncf" {
        operands { input as "in": One(FLOAT_LIKE) }
        options { roundingmode: RoundingMode, fastmath: FastMath }
        results { out: One(FLOAT_LIKE) }
        traits [Pure, Elementwise]
        with {
            format: "$in ($roundingmode^)? (`fastmath` `` $fastmath^)? attr-dict `:` type($in) \
                     `to` type($out)",
            verify: verify::narrow,
        }
    }

    /// Keeps an integer's low bits.
    TruncI = "arith.trunci" {
        operands { input as "in": One(INT_LIKE) }
        defaults { overflow_flags as "overflowFlags": Stored<Overflow> = Overflow::NONE }
        results { out: One(INT_LIKE) }
        traits [Pure, Elementwise]
        with {
            format: "$in (`overflow` `` $overflowFlags^)? attr-dict `:` type($in) `to` type($out)",
            verify: verify::narrow,
        }
    }

    /// Unsigned integer to float.
    UIToFP = "arith.uitofp" {
        operands { input as "in": One(INT_LIKE) }
        results { out: One(FLOAT_LIKE) }
        traits [Pure, Elementwise]
        with { format: "$in attr-dict `:` type($in) `to` type($out)", verify: verify::convert }
    }
}
