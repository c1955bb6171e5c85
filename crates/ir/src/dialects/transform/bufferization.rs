//! The `transform.bufferization` steps.

use super::handles::*;
use super::verify_steps;
use crate::define::fields::*;

enums! {
    /// The layout that buffers get at function boundaries.
    LayoutOption: Integer(32) {
        InferLayoutMap "InferLayoutMap" = 0,
        IdentityLayoutMap "IdentityLayoutMap" = 1,
        FullyDynamicLayoutMap "FullyDynamicLayoutMap" = 2,
    }

}

ops! {
    /// Moves allocations out of loops.
    BufferLoopHoisting = "transform.bufferization.buffer_loop_hoisting" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Computes into the final destination instead of an empty tensor.
    EliminateEmptyTensors = "transform.bufferization.eliminate_empty_tensors" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Gives empty tensors buffers of their own.
    EmptyTensorToAllocTensor = "transform.bufferization.empty_tensor_to_alloc_tensor" {
        operands { target: One(handle_to!("tensor.empty")) }
        results { transformed: One(handle_to!("bufferization.alloc_tensor")) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Turns tensors into buffers, in place where that is safe.
    OneShotBufferize = "transform.bufferization.one_shot_bufferize" {
        operands { target: One(OP_HANDLE) }
        defaults {
            allow_return_allocs_from_loops: Stored<Bool> = false,
            allow_unknown_ops: Stored<Bool> = false,
            bufferize_function_boundaries: Stored<Bool> = false,
            dump_alias_sets: Stored<Bool> = false, test_analysis_only: Stored<Bool> = false,
            print_conflicts: Stored<Bool> = false, check_parallel_regions: Stored<Bool> = true,
            memcpy_op: Stored<Str> = "memref.copy",
        }
        options { function_boundary_type_conversion: LayoutOption }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with {
            format: "(`layout` `{` $function_boundary_type_conversion^ `}`)? $target attr-dict \
                     `:` functional-type($target, results)",
            verify: verify_steps::one_shot_bufferize,
        }
    }
}
