// Steps of a schedule, as the printer writes them: it gives this file back unchanged.
// RUN: tilewright opt %s

module attributes {transform.with_named_sequence} {
  transform.named_sequence @is_product(%arg0: !transform.any_op {transform.readonly}) -> !transform.any_op {
    %0 = transform.match.structured failures(propagate) %arg0 : (!transform.any_op) -> !transform.any_op {
    ^bb0(%arg1: !transform.any_op):
      %1 = transform.match.structured.rank %arg1 : (!transform.any_op) -> !transform.param<i64>
      transform.match.param.cmpi ge %1, %1 : !transform.param<i64>
      transform.match.structured.dim %arg1[except(-1)] {parallel} : !transform.any_op
      transform.match.structured.input %arg1[all] {projected_permutation} : !transform.any_op
      transform.match.structured.yield %arg1 : !transform.any_op
    }
    transform.yield %0 : !transform.any_op
  }
  transform.named_sequence @tile(%arg0: !transform.any_op {transform.consumed}) {
    %0 = transform.param.constant 4 : i64 -> !transform.param<i64>
    %tiled_linalg_op, %loops:2 = transform.structured.tile_using_for %arg0 tile_sizes [%0, 0, [8]] interchange = [1, 0] : (!transform.any_op, !transform.param<i64>) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    %tiled_op, %forall_op = transform.structured.tile_using_forall %tiled_linalg_op num_threads *(%0)(mapping = [#gpu.block<linear_dim_0>]) : (!transform.any_op, !transform.param<i64>) -> (!transform.any_op, !transform.any_op)
    %1 = transform.structured.split %tiled_op after %0  {dimension = 0 : i64} : !transform.any_op, !transform.param<i64>
    %low_size, %high_size, %split_point = transform.structured.multitile_sizes %1 {dimension = 0 : i64, target_size = 3 : i64} : (!transform.any_op) -> !transform.param<i64>
    %padded, %pad, %copy = transform.structured.pad %1 pad_to_multiple_of [2] {padding_dimensions = [0], padding_values = [0.000000e+00 : f32]} : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.structured.vectorize %padded vector_sizes [4, %0] {vectorize_nd_extract} : !transform.any_op, !transform.param<i64>
    transform.yield 
  }
  transform.named_sequence @main(%arg0: !transform.any_op {transform.consumed}) {
    %updated_root = transform.foreach_match restrict_root in %arg0 
        @is_product -> @tile : (!transform.any_op) -> !transform.any_op
    %0 = transform.structured.match ops{["scf.for"]} interface{LoopLikeInterface} attributes {demo.tag} in %updated_root : (!transform.any_op) -> !transform.op<"scf.for">
    transform.foreach %0 : !transform.op<"scf.for"> {
    ^bb0(%arg1: !transform.op<"scf.for">):
      transform.loop.unroll %arg1 {factor = 2 : i64} : !transform.op<"scf.for">
    }
    transform.apply_patterns to %updated_root {
      transform.apply_patterns.canonicalization
      transform.apply_patterns.vector.lower_transpose lowering_strategy = shuffle_1d
      transform.apply_patterns.vector.split_transfer_full_partial split_transfer_strategy = "vector-transfer"
    } {apply_cse} : !transform.any_op
    %1 = transform.num_associations %updated_root : (!transform.any_op) -> !transform.param<i64>
    %2 = transform.apply_registered_pass "canonicalize" with options = {"max-iterations" = %1, "top-down" = true} to %updated_root : (!transform.any_op, !transform.param<i64>) -> !transform.any_op
    transform.sequence %2, %1 : (!transform.any_op, !transform.param<i64>) failures(suppress) {
    ^bb0(%arg1: !transform.any_op, %arg2: !transform.param<i64>):
      annotate %arg1 "demo.count" = %arg2 : !transform.any_op, !transform.param<i64>
      alternatives %arg1 : !transform.any_op {
      ^bb0(%arg3: !transform.any_op):
        transform.include @tile failures(propagate) (%arg3) : (!transform.any_op) -> ()
      }, {
      ^bb0(%arg3: !transform.any_op):
        transform.debug.emit_remark_at %arg3, "left as it is" : !transform.any_op
      }
    }
    transform.yield 
  }
}
