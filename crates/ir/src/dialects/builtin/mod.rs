//! The `builtin` dialect: modules.

mod verify;

use crate::define::fields::*;

ops! {
    /// Holds functions, globals and other modules.
    Module = "builtin.module" {
        options { sym_name: SymbolName, sym_visibility: Str }
        regions { body_region as "bodyRegion": One }
        traits [
            IsolatedFromAbove, NoTerminator, NoRegionArguments, SymbolTable, AffineScope,
            GraphRegions, DefinesSymbol, OneBlock,
        ]
        with {
            format: "($sym_name^)? attr-dict-with-keyword $bodyRegion",
            default_dialect: "builtin",
            verify: verify::module,
        }
    }

    /// Stands for a conversion between types that a later step must resolve.
    UnrealizedConversionCast = "builtin.unrealized_conversion_cast" {
        operands { inputs: Many(ANY) }
        results { outputs: Many(ANY) }
        traits [Pure]
        with {
            format: "($inputs^ `:` type($inputs))? `to` type($outputs) attr-dict",
            verify: verify::unrealized_conversion_cast,
        }
    }
}
