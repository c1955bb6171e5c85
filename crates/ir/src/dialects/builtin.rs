//! The `builtin` dialect.

use crate::define::fields::*;

ops! {
    /// Holds functions, globals and scripts.
    Module = "builtin.module" {
        options { sym_name: Str, sym_visibility: Str }
        regions { body_region as "bodyRegion": One }
        traits [IsolatedFromAbove]
        with { format: "($sym_name^)? attr-dict-with-keyword $bodyRegion" }
    }

    /// Stands for a conversion between types that has not been spelled out.
    UnrealizedConversionCast = "builtin.unrealized_conversion_cast" {
        operands { inputs: Many(ANY) }
        results { outputs: Many(ANY) }
        traits [Pure]
        with { format: "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict" }
    }
}
