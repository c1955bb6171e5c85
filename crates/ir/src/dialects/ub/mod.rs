//! The `ub` dialect: undefined behaviour, spelled out.

use crate::define::fields::*;
use crate::{Attr, AttrKind};

/// `#ub.poison`.
pub fn poison() -> Attr {
    Attr::new(AttrKind::Dialect { name: "ub.poison", parameters: Vec::new() })
}

ops! {
    /// A value that must not affect any result.
    Poison = "ub.poison" {
        defaults { value: Stored<AnyAttr> = poison() }
        results { result: One(ANY) }
        traits [Pure, ConstantLike]
        with { format: "attr-dict (`<` $value^ `>`)? `:` type($result)" }
    }

    /// Ends a block that never runs.
    Unreachable = "ub.unreachable" {
        traits [Terminator]
        with { format: "attr-dict" }
    }
}
