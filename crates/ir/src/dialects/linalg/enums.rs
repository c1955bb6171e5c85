//! The enums of the `linalg` dialect.

use crate::Attr;
use crate::define::fields::*;

enums! {
    /// Whether the iterations of a loop are independent, or combine into one output element.
    IteratorType: Named("linalg.iterator_type") {
        Parallel "parallel" = 0,
        Reduction "reduction" = 1,
    }

    /// How an input is converted to the element type of the output.
    TypeFn: Named("linalg.type_fn") {
        CastSigned "cast_signed" = 0,
        CastUnsigned "cast_unsigned" = 1,
    }

    /// A function of one element.
    UnaryFn: Named("linalg.unary_fn") {
        Exp "exp" = 0,
        Log "log" = 1,
        Abs "abs" = 2,
        Ceil "ceil" = 3,
        Floor "floor" = 4,
        NegF "negf" = 5,
        Reciprocal "reciprocal" = 6,
        Round "round" = 7,
        Sqrt "sqrt" = 8,
        Rsqrt "rsqrt" = 9,
        Square "square" = 10,
        Tanh "tanh" = 11,
        Erf "erf" = 12,
    }

    /// A function of two elements.
    BinaryFn: Named("linalg.binary_fn") {
        Add "add" = 0,
        Sub "sub" = 1,
        Mul "mul" = 2,
        Div "div" = 3,
        DivUnsigned "div_unsigned" = 4,
        MaxSigned "max_signed" = 5,
        MinSigned "min_signed" = 6,
        MaxUnsigned "max_unsigned" = 7,
        MinUnsigned "min_unsigned" = 8,
        PowF "powf" = 9,
    }

    /// A function of three elements.
    TernaryFn: Named("linalg.ternary_fn") {
        Select "select" = 0,
    }

    /// The unary, then the binary, then the ternary functions, and then the unary ones that came
    /// after MLIR 22.
    ElementwiseKind: Named("linalg.elementwise_kind") {
        Exp "exp" = 0,
        Log "log" = 1,
        Abs "abs" = 2,
        Ceil "ceil" = 3,
        Floor "floor" = 4,
        NegF "negf" = 5,
        Reciprocal "reciprocal" = 6,
        Round "round" = 7,
        Sqrt "sqrt" = 8,
        Rsqrt "rsqrt" = 9,
        Square "square" = 10,
        Tanh "tanh" = 11,
        Erf "erf" = 12,
        Add "add" = 13,
        Sub "sub" = 14,
        Mul "mul" = 15,
        Div "div" = 16,
        DivUnsigned "div_unsigned" = 17,
        MaxSigned "max_signed" = 18,
        MinSigned "min_signed" = 19,
        MaxUnsigned "max_unsigned" = 20,
        MinUnsigned "min_unsigned" = 21,
        PowF "powf" = 22,
        Select "select" = 23,
        Sin "sin" = 24,
        Cos "cos" = 25,
        Tan "tan" = 26,
        Acos "acos" = 27,
        Acosh "acosh" = 28,
        Asin "asin" = 29,
        Asinh "asinh" = 30,
        Atan "atan" = 31,
        Atanh "atanh" = 32,
        Log10 "log10" = 33,
        Log1p "log1p" = 34,
        Log2 "log2" = 35,
    }

    /// How many inputs a function has.
    ElementwiseArityGroup: Integer(32) {
        Unary "Unary" = 1,
        Binary "Binary" = 2,
        Ternary "Ternary" = 3,
    }

    /// The number past the last [`ElementwiseKind`] of each arity.
    ElementwiseCaseLimits: Integer(32) {
        LastUnary "LastUnary" = 13,
        LastBinary "LastBinary" = 23,
        LastTernary "LastTernary" = 24,
    }

    /// The form F(m, r): `m` outputs of a filter of `r` taps at once.
    WinogradFmr: Integer(32) {
        F2x3 "F_2_3" = 0,
        F4x3 "F_4_3" = 1,
        F2x5 "F_2_5" = 2,
    }

}

attr_types! {
    Iterators, "an array of iterator types":
        &'a [IteratorType] => |all: &[IteratorType]| Attr::array(all.iter().map(|&one| IteratorType::encode(one))),
        Vec<IteratorType> => |attr| list(attr, IteratorType::decode);
}

impl ElementwiseKind {
    pub fn arity(self) -> ElementwiseArityGroup {
        match self as u64 {
            kind if kind < ElementwiseCaseLimits::LastUnary as u64 => ElementwiseArityGroup::Unary,
            kind if kind < ElementwiseCaseLimits::LastBinary as u64 => {
                ElementwiseArityGroup::Binary
            }
            kind if kind < ElementwiseCaseLimits::LastTernary as u64 => {
                ElementwiseArityGroup::Ternary
            }
            _ => ElementwiseArityGroup::Unary,
        }
    }
}

impl WinogradFmr {
    /// `(m, r)`.
    pub fn sizes(self) -> (i64, i64) {
        match self {
            Self::F2x3 => (2, 3),
            Self::F4x3 => (4, 3),
            Self::F2x5 => (2, 5),
        }
    }
}
