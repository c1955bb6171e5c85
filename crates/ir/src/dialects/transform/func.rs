//! The `transform.func` steps.

use super::handles::*;
use super::verify_steps;
use crate::define::fields::*;

ops! {
    /// Replaces values by the results of a call.
    CastAndCall = "transform.func.cast_and_call" {
        operands {
            insertion_point: One(OP_HANDLE), inputs: Optional(VALUE_HANDLE),
            outputs: Optional(VALUE_HANDLE), function: Optional(OP_HANDLE),
        }
        options { function_name: Symbol }
        flags { insert_after }
        results { result: One(OP_HANDLE) }
        regions { conversions: One }
        traits [NoTerminator, GraphRegions, Step, AtMostOneBlock]
        with {
            format: "($function_name^)? ($function^)? (`(` $inputs^ `)`)? (`->` $outputs^)? \
                     (`after` $insert_after^):(`before`)? $insertion_point ($conversions^)? \
                     attr-dict `:` functional-type(operands, results)",
            verify: verify_steps::cast_and_call,
        }
    }

    /// Merges arguments that every call passes twice.
    DeduplicateFuncArgs = "transform.func.deduplicate_func_args" {
        operands { module: One(OP_HANDLE) }
        attrs { function_name: Symbol }
        results { transformed_module: One(OP_HANDLE), transformed_function: One(OP_HANDLE) }
        traits [Step, Consumes(&["module"])]
        with {
            format: "$function_name `at` $module attr-dict `:` functional-type(operands, results)",
        }
    }

    /// Reorders a function's arguments and results.
    ReplaceFuncSignature = "transform.func.replace_func_signature" {
        operands { module: One(OP_HANDLE) }
        attrs { function_name: Symbol, args_interchange: I32Array, results_interchange: I32Array }
        flags { adjust_func_calls }
        results { transformed_module: One(OP_HANDLE), transformed_function: One(OP_HANDLE) }
        traits [Step, Consumes(&["module"])]
        with {
            format: "$function_name `args_interchange` `=` $args_interchange \
                     `results_interchange` `=` $results_interchange `at` $module attr-dict `:` \
                     functional-type(operands, results)",
        }
    }
}
