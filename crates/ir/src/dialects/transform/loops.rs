//! The `transform.loop`, `transform.scf` and `transform.affine` steps.

use super::handles::*;
use super::verify_steps;
use crate::define::fields::*;

ops! {
    /// Simplifies minima and maxima under given bounds.
    SimplifyBoundedAffineOps = "transform.affine.simplify_bounded_affine_ops" {
        operands { target: One(OP_HANDLE), bounded_values: Many(OP_HANDLE) }
        attrs { lower_bounds: I64Array, upper_bounds: I64Array }
        traits [Step, Consumes(&["target"])]
        with {
            format: "$target `with` `[` ($bounded_values^ `:` type($bounded_values))? `]` \
                     `within` $lower_bounds `and` $upper_bounds attr-dict `:` type($target)",
            verify: verify_steps::simplify_bounded_affine_ops,
        }
    }

    /// Drops the terms of minima and maxima that never win.
    SimplifyMinMaxAffineOps = "transform.affine.simplify_min_max_affine_ops" {
        operands { target: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Merges a perfect nest into one loop.
    Coalesce = "transform.loop.coalesce" {
        operands { target: One(OP_HANDLE) }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type($target, $transformed)" }
    }

    /// Turns an `scf.forall` into nested `scf.for` loops.
    ForallToFor = "transform.loop.forall_to_for" {
        operands { target: One(OP_HANDLE) }
        results { transformed: Many(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Turns an `scf.forall` into an `scf.parallel`.
    ForallToParallel = "transform.loop.forall_to_parallel" {
        operands { target: One(OP_HANDLE) }
        results { transformed: Many(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Merges two independent loops with equal bounds.
    FuseSibling = "transform.loop.fuse_sibling" {
        operands { target: One(OP_HANDLE), source: One(OP_HANDLE) }
        results { fused_loop: One(OP_HANDLE) }
        traits [Step, Consumes(&["target", "source"])]
        with { format: "$target `into` $source attr-dict `:` functional-type(operands, results)" }
    }

    /// Moves matching extractions and insertions out of a loop.
    HoistLoopInvariantSubsets = "transform.loop.hoist_loop_invariant_subsets" {
        operands { target: One(OP_HANDLE) }
        traits [Step]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Moves a loop into a new function.
    Outline = "transform.loop.outline" {
        operands { target: One(OP_HANDLE) }
        attrs { func_name: Str }
        results { function: One(OP_HANDLE), call: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Turns an `scf.parallel` into nested `scf.for` loops.
    ParallelForToNestedFors = "transform.loop.parallel_for_to_nested_fors" {
        operands { target: One(OP_HANDLE) }
        results { transformed: Many(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Splits off the partial last iteration, or the first one.
    Peel = "transform.loop.peel" {
        operands { target: One(handle_to!("scf.for")) }
        defaults {
            peel_front: Stored<Bool> = false, fail_if_already_divisible: Stored<Bool> = false,
        }
        results { peeled_loop: One(OP_HANDLE), remainder_loop: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Overlaps the stages of consecutive iterations.
    Pipeline = "transform.loop.pipeline" {
        operands { target: One(handle_to!("scf.for")) }
        defaults { iteration_interval: Stored<I64> = 1, read_latency: Stored<I64> = 10 }
        results { transformed: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` functional-type(operands, results)" }
    }

    /// Replaces a loop that runs once by its body.
    PromoteIfOneIteration = "transform.loop.promote_if_one_iteration" {
        operands { target: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Repeats a loop's body.
    Unroll = "transform.loop.unroll" {
        operands { target: One(OP_HANDLE) }
        attrs { factor: Positive }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Replaces a loop with a copy of its body for each iteration. It came after MLIR 22.
    UnrollFull = "transform.loop.unroll_full" {
        operands { target: One(OP_HANDLE) }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Unrolls a loop and merges the copies of its inner loops.
    UnrollAndJam = "transform.loop.unroll_and_jam" {
        operands { target: One(OP_HANDLE) }
        attrs { factor: Positive }
        traits [Step, Consumes(&["target"])]
        with { format: "$target attr-dict `:` type($target)" }
    }

    /// Replaces an `scf.if` by one of its branches.
    TakeAssumedBranch = "transform.scf.take_assumed_branch" {
        operands { target: One(OP_HANDLE) }
        flags { take_else_branch }
        traits [Step]
        with {
            format: "$target (`take_else_branch` $take_else_branch^)? attr-dict `:` \
                     functional-type(operands, results)",
        }
    }
}
