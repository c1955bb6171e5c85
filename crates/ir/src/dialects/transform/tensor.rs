//! The `transform.tensor` steps.

use super::handles::*;
use crate::define::fields::*;

ops! {
    /// Sizes a tensor for all iterations of the enclosing loops.
    MakeLoopIndependent = "transform.tensor.make_loop_independent" {
        operands { target: One(OP_HANDLE) }
        attrs { num_loops: I64 }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, $transformed)" }
    }
}
