//! The `transform.memref` steps.

use super::handles::*;
use crate::define::fields::*;

ops! {
    /// Replaces stack buffers by globals.
    AllocaToGlobal = "transform.memref.alloca_to_global" {
        operands { alloca: One(handle_to!("memref.alloca")) }
        results { get_global as "getGlobal": One(OP_HANDLE), global: One(OP_HANDLE) }
        traits [Step, Consumes(&["alloca"])]
        with { format: "$alloca attr-dict `:` functional-type(operands, results)" }
    }

    /// Forwards stored values and erases buffers that nothing reads.
    EraseDeadAllocAndStores = "transform.memref.erase_dead_alloc_and_stores" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` functional-type($target, results)" }
    }

    /// Sizes a stack buffer for all iterations of the enclosing loops.
    MakeLoopIndependent = "transform.memref.make_loop_independent" {
        operands { target: One(OP_HANDLE) }
        attrs { num_loops: I64 }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, $transformed)" }
    }

    /// Rotates a loop's iterations through several copies of a buffer.
    Multibuffer = "transform.memref.multibuffer" {
        operands { target: One(handle_to!("memref.alloc")) }
        attrs { factor: Positive }
        flags { skip_analysis }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }
}
