//! The ops of the `complex` dialect that the bodies of named `linalg` ops need.

use super::arith::FastMath;
use crate::define::fields::*;

macro_rules! binary {
    ($(#[doc = $doc:literal] $view:ident = $name:literal;)*) => { ops! {
        $(#[doc = $doc] $view = $name {
            operands { lhs: One(COMPLEX), rhs: One(COMPLEX) }
            defaults { fastmath: Stored<FastMath> = FastMath::NONE }
            results { result: One(COMPLEX) }
            traits [Pure, SameType(&["result", "lhs", "rhs"])]
            with { format: "$lhs `,` $rhs (`fastmath` `` $fastmath^)? attr-dict `:` type($result)" }
        })*
    } };
}

binary! {
    /// Adds complex numbers.
    Add = "complex.add";
    /// Subtracts complex numbers.
    Sub = "complex.sub";
    /// Multiplies complex numbers.
    Mul = "complex.mul";
    /// Divides complex numbers.
    Div = "complex.div";
}
